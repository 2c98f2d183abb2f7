// Ends a run: the guard reviews it and, if nothing blocks it, the agents' outputs become one result.
import { isDeepStrictEqual } from "node:util";
import { jsonValue, OPERATIONS, SHUT_DOWN } from "../coordination/index.js";
import type { ErrorReport } from "../errors.js";
import type { Outcomes, Swarm } from "./delegate.js";
import type { LoadedPlan } from "./load-plan.js";
import { byAgent, type Member } from "./members.js";
import { type AgentAnswer, isOutage } from "./outcome.js";
import { ORCHESTRATOR, type Plan } from "./plan-schema.js";
import type { Conclusion } from "./runs.js";
import { boardKey, writePayload } from "./step.js";
import { StepRecord, stepsOf } from "./step-record.js";

type Success = AgentAnswer & { member: Member };

/** Ties go to the earlier item. */
const highest = <T>(items: T[], score: (item: T) => number): T =>
  items.reduce((best, item) => (score(item) > score(best) ? item : best));

/** Models vary in case and spacing where they agree. */
const ballot = ({ output }: Success): unknown =>
  typeof output === "string" ? output.trim().toLowerCase() : output;

/** @issue NO_MAJORITY No output has over half of the votes. */
function byMajority(successes: Success[]) {
  const votesFor = (one: Success) =>
    successes.filter((other) => isDeepStrictEqual(ballot(one), ballot(other))).length;
  const { winner, votes } = highest(
    successes.map((success) => ({ winner: success, votes: votesFor(success) })),
    (count) => count.votes,
  );
  const issues =
    2 * votes > successes.length ? [] : [`NO_MAJORITY: the result has ${votes} of ${successes.length} votes`];
  return { result: winner.output, issues };
}

/** `successes` is in the plan's order, and not empty. `first` is the one that ended first. */
export function synthesize(
  { strategy, voteBy }: Pick<Plan, "strategy" | "voteBy">,
  successes: Success[],
  first: AgentAnswer,
): { result: unknown; issues: string[] } {
  if (voteBy === "majority") return byMajority(successes);
  const results = {
    merge: () => successes.find(({ member }) => member.synthesizes)?.output ?? byAgent(successes),
    vote: () => highest(successes, ({ confidence }) => confidence).output,
    "first-success": () => first.output,
    chain: () => successes.at(-1)?.output,
  };
  return { result: results[strategy](), issues: [] };
}

function blocked(issues: string[], cause: Pick<ErrorReport, "fix"> & Partial<ErrorReport>): Conclusion {
  const code = cause.code === "BUDGET_EXCEEDED" ? cause.code : "TASK_BLOCKED";
  const message = `${(cause.message ?? issues.join("; ")).replace(/[^.!?]$/, "$&.")} The swarm is blocked, and has no result.`;
  return { verdict: "BLOCKED", result: null, issues, error: { code, message, fix: cause.fix } };
}

/** A plan whose own limit is too low would be stopped at its last agents, after the others had been paid for. */
export function tooManyAgents({ members, strategy, guard }: LoadedPlan) {
  const { maxHandoffs = members.length } = guard;
  if (strategy === "first-success" || members.length <= maxHandoffs) return undefined;
  const issue = `HANDOFF_TAX: its ${members.length} agents need a handoff each, and the limit is ${maxHandoffs}`;
  return blocked([issue], { fix: "Remove maxHandoffs from the plan." });
}

/** Whether running the plan afresh would repeat a step, or a model's turn. */
async function hasFinishedWork({ space, runId }: Swarm): Promise<boolean> {
  const finished = stepsOf(space, runId)
    .select("agent")
    .where((is) => is.or([is("status", "=", "succeeded"), is("transcript", "is not", null)]));
  return (await finished.limit(1).executeTakeFirst()) !== undefined;
}

/** The guard blocks a task that has no tokens left. One that reached its budget without passing it needs no more. */
async function isOnlyUsedUp({ space, runId: taskId }: Swarm, issues: string[]): Promise<boolean> {
  // The review lists what blocks before what warns, and the budget last of those.
  if (!issues[0]?.startsWith("BUDGET_EXCEEDED:")) return false;
  return (await OPERATIONS.guard.checkHandoff.run(space, { taskId })).status !== SHUT_DOWN;
}

/**
 * @issue AGENT_FAILED An agent gave no result.
 * @issue AGENTS_SKIPPED Some agents did not run.
 * @issue FILE_LEFT_OUT A file that matches `forEach` is a link or a secret, and has no agent.
 */
export async function conclude(swarm: Swarm, outcomes: Outcomes): Promise<Conclusion> {
  const { space, runId: taskId, plan } = swarm;
  const { guard } = OPERATIONS;
  await StepRecord.closeAbandoned(space, taskId);
  const ends = plan.members.map((member) => ({ member, outcome: outcomes.get(member.name) }));
  const successes = ends.flatMap(({ member, outcome }) =>
    outcome?.status === "succeeded" ? { ...outcome, member } : [],
  );
  // Among these are the agents that a resumed race did not start again.
  for (const { member } of plan.strategy === "first-success" ? ends.filter(({ outcome }) => !outcome) : [])
    await guard.heartbeat.run(space, { agent: member.name, taskId, status: "finished" });
  await guard.heartbeat.run(space, { agent: ORCHESTRATOR, taskId, status: "completed" });

  // The first to fail may have brought the others down, and a required agent's failure is what blocks a run.
  const isRequired = new Set(plan.members.flatMap(({ name, agent }) => (agent.required ? name : [])));
  const failures = [...outcomes]
    .flatMap(([name, outcome]) =>
      outcome.status === "failed"
        ? { ...outcome.error, message: `${name}: ${outcome.error.message}`, fatal: isRequired.has(name) }
        : [],
    )
    .sort((a, b) => Number(b.fatal) - Number(a.fatal));
  const unheard = ends
    .filter(({ outcome }) => !outcome || outcome.status === "cancelled")
    .map(({ member }) => member);
  const missed = unheard.filter(({ agent }) => agent.required || plan.strategy !== "first-success");
  const own = [
    ...failures.map(({ message }) => `AGENT_FAILED: ${message}`),
    ...(missed.length > 0 ? [`AGENTS_SKIPPED: ${missed.map(({ name }) => name).join(", ")}`] : []),
    ...successes.flatMap(({ member, issues = [] }) =>
      issues.map((issue) => issue.replace(": ", () => `: ${member.name}: `)),
    ),
    ...plan.leftOut.map((why) => `FILE_LEFT_OUT: ${why}`),
  ];
  const first = [...outcomes.values()].find((outcome) => outcome.status === "succeeded");
  const fatal = failures.filter((failure) => failure.fatal);
  if (!first || fatal.length > 0 || missed.some(({ agent }) => agent.required)) {
    const { issues } = await guard.supervisorReview.run(space, { taskId });
    const causes = fatal.length > 0 ? fatal : failures;
    const [cause = { fix: "Run the plan again." }] = causes;
    if (causes.length === 0 || !causes.every(isOutage) || !(await hasFinishedWork(swarm)))
      return blocked([...own, ...issues], cause);
    const fix = `${cause.fix} Unchanged, the plan goes on from its finished steps.`;
    return { ...blocked([...own, ...issues], { ...cause, fix }), resumable: true };
  }

  const review = await guard.completeTask.run(space, { taskId });
  if (!review.completed && !(await isOnlyUsedUp(swarm, review.issues))) {
    const overrun = failures.find(({ code }) => code === "BUDGET_EXCEEDED");
    const cause = { message: review.issues.join("; "), fix: review.recommendations.join(" ") };
    return blocked(overrun ? [...own, ...review.issues] : [...review.issues, ...own], overrun ?? cause);
  }
  const { result, issues: doubts } = synthesize(plan, successes, first);
  const issues = [...own, ...review.issues, ...doubts];
  const verdict = issues.length > 0 ? "WARNING" : "APPROVED";
  const whole = { verdict, issues, result };
  const value = jsonValue.safeParse(whole).success
    ? whole
    : { verdict, keys: successes.map(({ member }) => boardKey(taskId, member.name)) };
  await writePayload(space, { key: boardKey(taskId, "final"), value, agent: ORCHESTRATOR });
  return { verdict, result, issues };
}
