import type { Caller } from "../../consent/index.js";
import type { Space } from "../../coordination/index.js";
import type { Services } from "../../run/index.js";
import type { Brief, Shared, Step } from "../step.js";
import type { StepRecord } from "../step-record.js";

/** What an agent of any kind works with, for one attempt. */
export interface Work {
  services: Services;
  caller: Caller;
  space: Space;
  step: Step;
  record: StepRecord;
  shared: Shared;
  brief: Brief;
  /** Aborts on cancellation, and at the step's time limit. */
  signal: AbortSignal;
  /** Shown with the result. */
  warnings: string[];
  /** Says what it is doing now. */
  tell(note: string): void;
}
