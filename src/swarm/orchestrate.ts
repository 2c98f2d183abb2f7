// The whole protocol: decompose, delegate, verify, synthesize.

import { type Caller, currentSettings } from "../consent/index.js";
import { findContext, OPERATIONS, type Space, spaceOf, withSettings } from "../coordination/index.js";
import { CordonError } from "../errors.js";
import { parseJson } from "../json.js";
import type { Services } from "../run/index.js";
import { functionNamed } from "./agents/function-agent.js";
import { conclude, tooManyAgents } from "./conclude.js";
import { approvePlan } from "./consent.js";
import { type Swarm, type SwarmEvent, schedule } from "./delegate.js";
import { abortedBy, keepBeating } from "./liveness.js";
import { type LoadedPlan, loadPlan } from "./load-plan.js";
import { performStep } from "./perform-step.js";
import { ORCHESTRATOR, type SwarmPlan } from "./plan-schema.js";
import { reportOn } from "./report.js";
import { closeRun, forgetOldRuns, openRun, renewRun } from "./runs.js";
import {
  type AgentFunction,
  boardKey,
  checkFits,
  type Dispatch,
  type Elsewhere,
  inRun,
  keptSeconds,
  type Shared,
  writePayload,
} from "./step.js";
import { stepKey, stepsOf } from "./step-record.js";

export interface SwarmCall {
  /** The path of a YAML file, or the same as an object. */
  plan: string | SwarmPlan;
  /** The plan's `function` agents, by name. */
  functions?: Record<string, AgentFunction>;
  /** Approves what would have been shown about the plan and its skills. */
  yes?: boolean;
  /** The run to go on with. By default, this plan's latest run if an interruption or an outage stopped it. */
  resume?: string;
  /** Starts a new run even so. */
  fresh?: boolean;
  /** Has `cordon worker` processes perform the steps. It needs a shared store. */
  workers?: boolean;
  /** The coordination environment. */
  env?: string;
  /** Interrupts the run, which can then be resumed. */
  signal?: AbortSignal;
  /** Is told of each step. */
  onProgress?(event: SwarmEvent): void;
}

async function historyOf(space: Space, runId: string): Promise<Swarm["history"]> {
  const rows = await stepsOf(space, runId)
    .select(["agent", "attempt", "outcome"])
    .orderBy("ended_at")
    .execute();
  return new Map(
    rows.flatMap(({ agent, attempt, outcome }) =>
      outcome ? [[stepKey(runId, agent, attempt), { agent, outcome: parseJson(outcome) }] as const] : [],
    ),
  );
}

/** Runs a plan. `elsewhere` has steps performed by others; those of functions always stay in this process. */
export async function runSwarm(services: Services, caller: Caller, call: SwarmCall, elsewhere?: Elsewhere) {
  return runPlan(services, caller, await loadPlan(services, caller, call.plan), call, elsewhere);
}

export async function runPlan(
  services: Services,
  caller: Caller,
  plan: LoadedPlan,
  call: Omit<SwarmCall, "plan">,
  elsewhere?: Elsewhere,
) {
  using stop = abortedBy(services.closing, call.signal);
  if (stop.signal.aborted)
    throw new CordonError("CANCELLED", "The run was cancelled before it began.", { fix: "Run it again." });
  const { functions, yes } = call;
  for (const { agent } of plan.members)
    if (agent.kind === "function") functionNamed(functions, agent.function);
  const project = await withSettings(spaceOf(services, caller, call.env));
  const projectContext = (await findContext(project))
    ? (await OPERATIONS.context.inject.run(project, {})).markdown
    : "";
  const input: Shared = { goal: plan.goal, input: plan.input, projectContext };
  checkFits(input, "The plan's input, with its files,");
  for (const { file } of plan.members) if (file) checkFits(file, file.path);
  const digests = await approvePlan(services, caller, plan, { yes, signal: stop.signal });

  const { settings } = await currentSettings(services, caller);
  const ttl = keptSeconds(settings);
  const { heartbeatSeconds = settings.heartbeatSeconds } = plan.guard;
  await forgetOldRuns(project, ttl);
  const { run, resumed } = await openRun(project, plan, call);
  const runId = run.id;
  const space = inRun(project, runId);
  const foregone = resumed ? undefined : tooManyAgents(plan);
  if (foregone) await closeRun(space, run, foregone);
  if (run.verdict || foregone) return reportOn(space, runId);

  const emit: Swarm["emit"] = (event) => call.onProgress?.({ runId, ...event });
  const dispatch: Dispatch = (step, signal) => {
    if (elsewhere && step.agent.kind !== "function") return elsewhere(step, signal, digests);
    const onNote = (note: string) =>
      emit({ type: "working", agent: step.agent.name, attempt: step.attempt, note });
    return performStep(services, caller, step, signal, { functions, yes, onNote });
  };
  const beat = async () => {
    if (!(await renewRun(space, run))) stop.abort();
    await OPERATIONS.guard.heartbeat.run(space, { agent: ORCHESTRATOR, taskId: runId, status: "active" });
  };
  const stopBeating = keepBeating(heartbeatSeconds, beat);
  try {
    await beat();
    emit({ type: resumed ? "resumed" : "begun", note: run.goal });
    for (const note of plan.warnings) emit({ type: "warning", note });
    const key = boardKey(runId, "input");
    const shared = await writePayload(space, { key, value: input, agent: ORCHESTRATOR, ttl });
    const history = await historyOf(space, runId);
    const swarm = { space, runId, plan, shared, ttl, heartbeatSeconds, history, dispatch, emit };
    const outcomes = await schedule(swarm, stop.signal);
    await stopBeating();
    await closeRun(space, run, stop.signal.aborted ? undefined : await conclude(swarm, outcomes));
  } catch (error) {
    await stopBeating();
    // If the store is what failed, the first error says so.
    await closeRun(space, run).catch(() => {});
    throw error;
  }
  return reportOn(space, runId);
}
