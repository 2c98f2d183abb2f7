// Decides which agents work when. Each gets one handoff through the guard, then the attempts that the plan allows.

import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { OPERATIONS, record, type Space } from "../coordination/index.js";
import { CordonError } from "../errors.js";
import { withTransaction } from "../store/index.js";
import { abortedBy } from "./liveness.js";
import type { LoadedPlan } from "./load-plan.js";
import { byAgent, type Member } from "./members.js";
import { failureOf, isOutage } from "./outcome.js";
import { ORCHESTRATOR } from "./plan-schema.js";
import { type Brief, boardKey, type Dispatch, type Payload, type StepOutcome, writePayload } from "./step.js";
import { stepKey } from "./step-record.js";

const FIRST_BACKOFF_MS = 250;
/** @limit The pause before a retry, which doubles each time */
const LONGEST_BACKOFF_MS = 10_000;
/** @limit A `Retry-After`; a longer one fails the agent */
const LONGEST_WAIT_MS = 120_000;
/**
 * Cancelled attempts, and outages before a run was resumed, use up no retries. So they need a bound of their
 * own.
 * @limit An agent's attempts, with interrupted ones
 */
const MAX_ATTEMPTS = 100;

export interface SwarmEvent {
  runId: string;
  /** `begun`, `resumed` and `warning` are of the run, and have no agent. */
  type: "begun" | "resumed" | "warning" | "started" | "working" | "waiting" | "kept" | StepOutcome["status"];
  agent?: string;
  attempt?: number;
  note: string;
}

/** A run in progress. */
export interface Swarm {
  space: Space;
  runId: string;
  plan: LoadedPlan;
  shared: Payload;
  /** How long the run's working entries stay on the blackboard, in seconds. */
  ttl: number;
  heartbeatSeconds: number;
  /** What steps had ended in before the run was resumed, by key, earliest first. */
  history: Map<string, { agent: string; outcome: StepOutcome }>;
  dispatch: Dispatch;
  emit(event: Omit<SwarmEvent, "runId">): void;
}

type Fed = Pick<Brief, "previous" | "results" | "missing">;

const cannotPay = (message: string) =>
  new CordonError("BUDGET_EXCEEDED", message, { fix: "Raise `budget` in the plan." });

async function handOff({ space, runId, plan, ttl }: Swarm, member: Member, fed: Fed): Promise<Payload> {
  const { name, instruction = plan.goal, constraints, expectedOutput, format, input, file } = member;
  const value: Brief = { instruction, constraints, expectedOutput, format, input, file, ...fed };
  const key = boardKey(runId, name, "brief");
  const handoff = { taskId: runId, key: name, from: ORCHESTRATOR, to: name, message: key, artifactKey: key };
  const { brief, answer } = await withTransaction(space, async (locked) => {
    const brief = await writePayload(locked, { key, value, agent: ORCHESTRATOR, ttl });
    const answer = await OPERATIONS.guard.interceptHandoff.run(locked, handoff);
    // Such a refusal shuts the task down. Throwing takes that back, so that what the others have done still counts.
    if (!answer.allowed && answer.reason === "BUDGET_EXCEEDED" && !member.agent.required)
      throw cannotPay("The budget has too few tokens left for its handoff.");
    return { brief, answer };
  }).catch(async (error) => {
    if (error instanceof CordonError && error.code === "BUDGET_EXCEEDED")
      await record(space, "handoff_blocked", {
        task_id: runId,
        from: ORCHESTRATOR,
        to: name,
        reason: error.code,
      });
    throw error;
  });
  if (answer.allowed) return brief;
  throw answer.reason === "HANDOFF_TAX_EXCEEDED"
    ? new CordonError("TASK_BLOCKED", answer.message, { fix: "Raise that limit under `guard` in the plan." })
    : cannotPay(answer.message);
}

async function attempts(
  swarm: Swarm,
  member: Member,
  brief: Payload,
  signal: AbortSignal,
): Promise<StepOutcome> {
  const { space, runId, plan, shared, heartbeatSeconds } = swarm;
  const { agent, name, retries = plan.retries, timeoutSeconds = plan.timeoutSeconds } = member;
  const run = { runId, scope: space.scope, planDigest: plan.digest, heartbeatSeconds, shared };
  for (let attempt = 1, failures = 0; attempt <= MAX_ATTEMPTS; attempt++) {
    const key = stepKey(runId, name, attempt);
    const step = { ...run, key, agent, attempt, timeoutSeconds, brief };
    const emit = (type: SwarmEvent["type"], note = "") => swarm.emit({ type, agent: name, attempt, note });
    const earlier = swarm.history.get(key)?.outcome;
    if (!earlier && signal.aborted) break;
    if (!earlier) emit("started");
    const outcome =
      earlier ??
      (await swarm.dispatch(step, signal).catch((error): StepOutcome => {
        if (signal.aborted) return { status: "cancelled" };
        throw error;
      }));
    if (!earlier) emit(outcome.status, outcome.status === "failed" ? outcome.error.message : "");
    if (outcome.status === "succeeded") {
      if (earlier) emit("kept");
      return outcome;
    }
    if (outcome.status === "cancelled" || (earlier && isOutage(outcome.error))) continue;

    const backoff = Math.min(FIRST_BACKOFF_MS * 2 ** failures, LONGEST_BACKOFF_MS) * (1 - Math.random() / 4);
    const wait = outcome.retryAfterMs ?? backoff;
    if (!outcome.retryable || ++failures > retries || wait > LONGEST_WAIT_MS) return outcome;
    if (earlier) continue;
    emit("waiting", `retry ${failures} of ${retries} in ${(wait / 1000).toFixed(1)} s`);
    await sleep(wait, undefined, { signal }).catch(() => {});
  }
  return { status: "cancelled" };
}

/**
 * A failure or timeout, a malformed reply, a lost connection, and status 408, 409, 429 or most 5xx are
 * retried. A refusal, such as a bad key or a skill that is not approved, fails the agent. A model call that
 * times out or breaks off is charged all that it reserved, and one that the provider refuses is charged
 * nothing.
 */
export async function delegate(
  swarm: Swarm,
  member: Member,
  fed: Fed,
  signal: AbortSignal,
): Promise<StepOutcome> {
  const { space, runId, ttl } = swarm;
  const agent = member.name;
  let brief: Payload;
  try {
    brief = await handOff(swarm, member, fed);
  } catch (error) {
    if (!(error instanceof CordonError) || error.code === "STORE_UNUSABLE") throw error;
    swarm.emit({ type: "failed", agent, note: error.message });
    return failureOf(error);
  }
  const outcome = await attempts(swarm, member, brief, signal);
  if (outcome.status === "succeeded") {
    const value = { status: "success", output: outcome.output, confidence: outcome.confidence };
    await writePayload(space, { key: boardKey(runId, agent), value, agent, ttl });
  } else {
    // Nothing more is expected of it, so its silence from now on is no fault.
    await OPERATIONS.guard.heartbeat.run(space, { agent, taskId: runId, status: "finished" });
  }
  return outcome;
}

/** By agent, in the order in which they ended. One that never started is absent. */
export type Outcomes = Map<string, StepOutcome>;

/** What an agent gets from those that it waits for. Undefined if it cannot do without what is missing. */
function fedTo(member: Member, needed: Member[], outcomes: Outcomes, isChain: boolean): Fed | undefined {
  const given = needed.flatMap((other) => {
    const outcome = outcomes.get(other.name);
    return outcome?.status === "succeeded" ? { member: other, output: outcome.output } : [];
  });
  const missing = needed.filter(({ name }) => outcomes.get(name)?.status !== "succeeded");
  const canDoWithout = member.synthesizes && given.length > 0 && !missing.some(({ agent }) => agent.required);
  if (missing.length > 0 && !canDoWithout) return undefined;
  if (isChain) return { previous: given[0]?.output };
  return {
    ...(given.length > 0 && { results: byAgent(given) }),
    ...(missing.length > 0 && { missing: missing.map(({ name }) => name) }),
  };
}

export async function schedule(swarm: Swarm, interrupt: AbortSignal): Promise<Outcomes> {
  const { strategy, members, concurrency } = swarm.plan;
  using enough = abortedBy(interrupt);
  setMaxListeners(0, enough.signal);
  const outcomes: Outcomes = new Map();
  const named = new Map(members.map((member) => [member.name, member]));
  const started = new Map<string, Promise<void>>();

  async function take(member: Member, before: Member | undefined): Promise<void> {
    const needs = strategy === "chain" && before ? [before.name] : member.needs;
    for (const name of needs) await started.get(name);
    const needed = needs.flatMap((name) => named.get(name) ?? []);
    const fed = fedTo(member, needed, outcomes, strategy === "chain");
    if (!fed || enough.signal.aborted) return;
    const outcome = await delegate(swarm, member, fed, enough.signal);
    outcomes.set(member.name, outcome);
    const isFatal = outcome.status === "failed" && member.agent.required;
    if (isFatal || (strategy === "first-success" && outcome.status === "succeeded")) enough.abort();
  }

  // A race that was won before an interruption is not run again.
  const won =
    strategy === "first-success" &&
    [...swarm.history.values()].find((step) => step.outcome.status === "succeeded");
  // Agents start in the plan's order and need only earlier ones, so none waits for one that has no lane.
  const waiting = (won ? members.filter(({ name }) => name === won.agent) : members).entries();
  async function lane(): Promise<void> {
    for (const [index, member] of waiting) {
      const taken = take(member, members[index - 1]);
      started.set(member.name, taken);
      await taken.catch((error) => {
        enough.abort();
        throw error;
      });
    }
  }
  const lanes = await Promise.allSettled(Array.from({ length: concurrency }, lane));

  for (const ended of lanes) if (ended.status === "rejected") throw ended.reason;
  return outcomes;
}
