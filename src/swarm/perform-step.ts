// One agent's work and its charging, on whichever machine takes the step.

import type { Caller } from "../consent/index.js";
import { type Space, spaceOf, withSettings } from "../coordination/index.js";
import { CordonError } from "../errors.js";
import type { Services } from "../run/index.js";
import { functionNamed, runFunctionAgent } from "./agents/function-agent.js";
import { runSkillAgent } from "./agents/skill-agent.js";
import { approveStep } from "./consent.js";
import { abortedBy, keepBeating } from "./liveness.js";
import { type AgentAnswer, answerOf, failureOf, noteOf } from "./outcome.js";
import {
  type AgentFunction,
  type Brief,
  readPayload,
  type Shared,
  type Step,
  type StepOutcome,
  swarmActor,
} from "./step.js";
import { StepRecord, storedOutcome } from "./step-record.js";

const MAX_WARNINGS = 10;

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
  /** Reasons to doubt the result, each as `CODE: text`. Any one keeps the run from being approved. */
  issues: string[];
  /** Says what it is doing now. */
  tell(note: string): void;
}

/** What only the orchestrator's own process has. None of it travels with a step. */
interface LocalOptions {
  functions?: Record<string, AgentFunction>;
  yes?: boolean;
  /** Throws to fail the step before its agent starts. */
  check?(caller: Caller): Promise<void>;
  onNote?(note: string): void;
}

const firstFew = (notes: string[]) => [...new Set(notes)].slice(0, MAX_WARNINGS).map(noteOf);

async function answer(work: Work, { functions, yes }: LocalOptions): Promise<AgentAnswer> {
  const { agent } = work.step;
  if (agent.kind === "function") return runFunctionAgent(work, functionNamed(functions, agent.function));
  if (agent.kind === "skill")
    return answerOf(await runSkillAgent(work, { skill: agent.skill, tool: agent.tool, yes }));
  return (await import("./agents/model-agent.js")).runModelAgent(work, agent);
}

async function attempt(
  taken: Pick<Work, "services" | "caller" | "space" | "step" | "record">,
  cancel: AbortSignal,
  local: LocalOptions,
): Promise<StepOutcome> {
  const { services, caller, space, step } = taken;
  using stop = abortedBy(cancel, services.closing);
  const timer = setTimeout(stop.abort, step.timeoutSeconds * 1000);
  const isCancelled = () => cancel.aborted || services.closing.aborted;
  try {
    if (isCancelled()) return { status: "cancelled" };
    await local.check?.(caller);
    await approveStep(services, caller, step);
    const shared = await readPayload<Shared>(space, step.shared, step.agent.name);
    const brief = await readPayload<Brief>(space, step.brief, step.agent.name);
    const [warnings, issues]: [string[], string[]] = [[], []];
    const tell = (note: string) => local.onNote?.(noteOf(note));
    const given = await answer(
      { ...taken, shared, brief, signal: stop.signal, warnings, issues, tell },
      local,
    );
    return { status: "succeeded", ...given, warnings: firstFew(warnings), issues: firstFew(issues) };
  } catch (error) {
    if (isCancelled()) return { status: "cancelled" };
    if (stop.signal.aborted) {
      const fix = "Raise timeoutSeconds in the plan.";
      return failureOf(
        new CordonError("LIMIT_EXCEEDED", `Timed out after ${step.timeoutSeconds} s.`, { fix }),
      );
    }
    // Trouble with the store is not the agent's failure. The step stays open, to be performed again.
    if (!(error instanceof CordonError) || error.code === "STORE_UNUSABLE") throw error;
    return failureOf(error);
  } finally {
    clearTimeout(timer);
  }
}

/** What the guard is shown. The failure of an agent that the run can do without is no result, and blocks nothing. */
function resultOf({ agent }: Step, outcome: StepOutcome) {
  if (outcome.status === "succeeded")
    return { status: "success", output: outcome.output, confidence: outcome.confidence };
  if (outcome.status === "failed" && agent.required)
    return { status: "error", error: outcome.error.message, output: null, confidence: 0 };
  return undefined;
}

/**
 * Performs a step, or gives the outcome that it already has. A step whose performer died is taken up under
 * the same reservation. It rejects only if the store fails, or another performer has taken the step over.
 */
export async function performStep(
  services: Services,
  performer: Caller,
  step: Step,
  signal: AbortSignal,
  local: LocalOptions = {},
): Promise<StepOutcome> {
  const caller = performer.loggedAs({ ...swarmActor(step.runId), agent: step.agent.name });
  const space: Space = { ...(await withSettings(spaceOf(services, caller))), scope: step.scope };
  const record = await StepRecord.claim(space, step);
  if (!record) return (await storedOutcome(space, step)) ?? { status: "cancelled" };

  const stopBeating = keepBeating(step.heartbeatSeconds, () => record.beat());
  const outcome = await attempt({ services, caller, space, step, record }, signal, local).finally(
    stopBeating,
  );
  try {
    return await record.end(outcome, resultOf(step, outcome));
  } catch (error) {
    const stored =
      error instanceof CordonError && error.code === "CONFLICT" && (await storedOutcome(space, step));
    if (stored) return stored;
    throw error;
  }
}
