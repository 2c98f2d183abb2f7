// Which agents work when, and when the rest are no longer wanted.
import { setMaxListeners } from "node:events";
import { abortedBy } from "./aborts.js";
import { delegate, type Fed, type Swarm } from "./delegate.js";
import type { Member } from "./load-plan.js";
import type { StepOutcome } from "./step.js";

/** By agent, in the order in which they ended. One that never started is absent. */
export type Outcomes = Map<string, StepOutcome>;

/** Whether no other agent's success can make up for this outcome. */
export function isFatal({ plan }: Swarm, member: Member, outcome: StepOutcome | undefined): boolean {
  if (outcome?.status !== "failed") return false;
  const isStopped = ["TASK_BLOCKED", "BUDGET_EXCEEDED"].includes(outcome.error.code);
  return member.agent.required || (isStopped && plan.strategy !== "first-success");
}

export async function schedule(swarm: Swarm, interrupt: AbortSignal): Promise<Outcomes> {
  const { strategy, members, concurrency } = swarm.plan;
  const enough = abortedBy(interrupt);
  setMaxListeners(0, enough.signal);
  const outcomes: Outcomes = new Map();
  const started = new Map<string, Promise<void>>();

  async function take(member: Member, before: Member | undefined): Promise<void> {
    const needs = strategy === "chain" && before ? [before.name] : member.needs;
    const results: [string, unknown][] = [];
    for (const name of needs) {
      await started.get(name);
      const outcome = outcomes.get(name);
      if (outcome?.status !== "succeeded") return;
      results.push([name, outcome.output]);
    }
    if (enough.signal.aborted) return;
    const fed: Fed =
      strategy === "chain"
        ? { previous: results[0]?.[1] }
        : needs[0]
          ? { results: Object.fromEntries(results) }
          : {};
    const outcome = await delegate(swarm, member, fed, enough.signal);
    outcomes.set(member.name, outcome);
    if (isFatal(swarm, member, outcome) || (strategy === "first-success" && outcome.status === "succeeded"))
      enough.abort();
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
  enough.release();
  for (const ended of lanes) if (ended.status === "rejected") throw ended.reason;
  return outcomes;
}
