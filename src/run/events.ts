// What happens in a run, in order. The audit log and the receipt are both made from these.

import type { Connection, Gateway } from "../egress/index.js";
import type { CordonError } from "../errors.js";
import type { SandboxRequest, SandboxRun } from "../sandbox/index.js";
import type { ChangeReport } from "../workspace/index.js";
import type { MissingPackages } from "./authorization.js";
import type { HomeFile } from "./home-output.js";
import type { AskedHost, Receipt } from "./receipt.js";
import type { PublishedPort } from "./serving/records.js";
import type { ServerAnswer, Workload } from "./workload.js";

/** Of a run that has a supervisor of its own, which has logged its connections. */
export interface Supervised {
  connections: Connection[];
  /** Present if the run is still up. */
  ports?: PublishedPort[];
  /** The run in whose sandbox it ran, if that was not its own. */
  joined?: string;
}

export interface ProcessExit {
  kind: "process";
  sandbox: SandboxRun;
  request: SandboxRequest;
  /** When its home and lasting /tmp were made ready, on the file system's clock. */
  readyAt: number;
  answer?: ServerAnswer;
  supervised?: Supervised;
  /** For an agent: what its parts had to say, and why Cordon was told to stop it. */
  agent?: { warnings: string[]; stoppedFor?: string };
  warning?: string;
}

export interface TmpOutput {
  /** Results besides the named paths, which are handed over too. */
  more: string[];
  /** A result that cannot be handed over fails the run. */
  error?: CordonError;
  warnings: string[];
}

/** An OpenAPI operation has been answered, or has `thrown`. */
export interface HttpExit {
  kind: "http";
  wallMs: number;
  result?: unknown;
  error?: CordonError;
  thrown?: unknown;
}

export type Exit = ProcessExit | HttpExit;

/** A workload that has ended, with what it still holds. */
export interface Execution {
  exit: Exit;
  gateway?: Gateway;
  dispose(): Promise<void>;
}

export type RunEvent =
  | { type: "warning"; text: string }
  | { type: "started"; workload: Workload }
  /** Sent as each connection is made. These are not kept, since `exited` has their totals. */
  | { type: "connection"; connection: Connection }
  /** The gate has logged the answer. */
  | { type: "host-asked"; asked: AskedHost }
  | { type: "exited"; exit: Exit; connections: Connection[] }
  | { type: "packages-missing"; missing: MissingPackages }
  | { type: "changes-applied"; changeReport: ChangeReport; homeFiles: HomeFile[]; inTmp?: TmpOutput }
  | { type: "finished"; receipt: Receipt }
  | { type: "failed"; error: CordonError };

export const eventsOfType = <T extends RunEvent["type"]>(events: RunEvent[], type: T) =>
  events.filter((event): event is Extract<RunEvent, { type: T }> => event.type === type);
