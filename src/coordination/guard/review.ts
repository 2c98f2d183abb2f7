// Judges a task's work: whether its agents are alive, each one's result, and the whole.

import { isNumeric } from "../../json.js";
import type { GuardLimits } from "../../policy/index.js";
import { isRecord } from "../../skill/index.js";
import { type CoordinationTables, withTransaction } from "../../store/index.js";
import { insertIn, selectIn } from "../rows.js";
import { excerpt, record, type Space, secondsSince, timeIn } from "../space.js";
import { budgetStatus, budgetWarning } from "./budget.js";
import {
  COMPLETED,
  changeTask,
  findTask,
  limitsOf,
  lockTask,
  rowsOf,
  SHUT_DOWN,
  type Task,
  unknownTask,
} from "./task.js";

const REQUIRED_FIELDS = ["status", "output", "confidence"];
const MIN_CONFIDENCE = 0.7;
const LONG_RUNNING_SECONDS = 300;
const MIN_EFFICIENCY = 0.5;

type AgentRow = CoordinationTables["agents"];

/** An agent that has said it is finished has no reason to go on sending heartbeats. */
const hasFinished = ({ status }: AgentRow): boolean => /^(completed?|done|finished)$/i.test(status);

export async function heartbeat(space: Space, input: { agent: string; taskId?: string; status: string }) {
  const timestamp = timeIn(space);
  const failures = Number(/^(failed|error)$/i.test(input.status));
  const state = { last_heartbeat: timestamp, current_task: input.taskId ?? null, status: input.status };
  await insertIn(space, "agents", {
    agent_id: input.agent,
    first_seen: timestamp,
    heartbeats: 1,
    failures,
    ...state,
  })
    .onConflict((conflict) =>
      conflict.columns(["scope", "agent_id"]).doUpdateSet((column) => ({
        ...state,
        heartbeats: column("agents.heartbeats", "+", 1),
        failures: column("agents.failures", "+", failures),
      })),
    )
    .execute();
  return { agent_id: input.agent, recorded: true, timestamp };
}

const findAgent = (space: Space, agent_id: string): Promise<AgentRow | undefined> =>
  selectIn(space, "agents", { agent_id }).selectAll().executeTakeFirst();

/** `busySince` is when the agent was last given work. Having finished before then does not count. */
function healthOf(space: Space, agent: AgentRow | undefined, limitSeconds: number, busySince = "") {
  const unhealthy = <Reason extends string>(reason: Reason, recommendation: string) =>
    ({ healthy: false, reason, recommendation }) as const;
  if (!agent) return unhealthy("UNKNOWN_AGENT", "Check the agent's name, and that it has started.");
  if (!agent.last_heartbeat) return unhealthy("NO_HEARTBEAT", "Have the agent send a heartbeat.");
  const silence = secondsSince(space, agent.last_heartbeat);
  const state = { status: agent.status, current_task: agent.current_task, seconds_since_heartbeat: silence };
  if (silence <= limitSeconds || (hasFinished(agent) && agent.last_heartbeat >= busySince)) {
    return { healthy: true, ...state } as const;
  }
  const advice = "Treat the agent as failed, and do not use results that it has yet to deliver.";
  return { ...unhealthy("STALE_HEARTBEAT", advice), ...state, timeout_threshold: limitSeconds };
}

export async function checkHealth(space: Space, input: { agent: string }) {
  const agent = await findAgent(space, input.agent);
  const task = agent?.current_task ? await findTask(space, agent.current_task) : undefined;
  const { heartbeatSeconds } = limitsOf(task, await space.settings());
  return { agent_id: input.agent, ...healthOf(space, agent, heartbeatSeconds) };
}

function faultsOf(result: Record<string, unknown>): string[] {
  const { status, output, confidence, error = "no reason given" } = result;
  const isEmpty = (output ?? "") === "" || (isRecord(output) && Object.keys(output).length === 0);
  const isConfidence = isNumeric(confidence) && Number(confidence) >= 0 && Number(confidence) <= 1;
  return [
    ...REQUIRED_FIELDS.map(
      (field) => result[field] === undefined && `MISSING_FIELD: the result has no ${field}`,
    ),
    confidence !== undefined && !isConfidence && "INVALID_CONFIDENCE: expected a number from 0 to 1",
    status === "error" && `ERROR_STATUS: the agent reported an error: ${excerpt(error)}`,
    isEmpty && "EMPTY_OUTPUT: the result holds no output",
  ].filter((fault) => fault !== false);
}

export async function validateResult(
  outer: Space,
  input: { taskId: string; agent: string; result: Record<string, unknown> },
) {
  const { taskId, agent, result } = input;
  const settings = await outer.settings();
  return withTransaction(outer, async (space) => {
    const task = await lockTask(space, taskId);
    if (!task) throw unknownTask(taskId);
    const given = await selectIn(space, "handoffs", { task_id: taskId, receiver: agent })
      .select("timestamp")
      .orderBy("seq", "desc")
      .limit(1)
      .executeTakeFirst();
    const { heartbeatSeconds } = limitsOf(task, settings);
    const health = healthOf(space, await findAgent(space, agent), heartbeatSeconds, given?.timestamp);
    const issues = [...(health.healthy ? [] : [`UNHEALTHY_AGENT: ${health.reason}`]), ...faultsOf(result)];
    const valid = issues.length === 0;
    const { confidence } = result;
    const isUnsure = isNumeric(confidence) && Number(confidence) < MIN_CONFIDENCE;

    await changeTask(space, task, { validations: task.validations + 1 });
    const subject = { task_id: taskId, agent_id: agent };
    const place = { seq: task.validations, timestamp: timeIn(space), after_handoff: task.handoffs };
    const verdict = { valid: Number(valid), issues: JSON.stringify(issues) };
    await insertIn(space, "validations", { ...subject, ...place, ...verdict }).execute();
    await record(space, valid ? "result_validated" : "result_rejected", { ...subject, issues });
    return {
      ...{ task_id: taskId, agent_id: agent, valid, usable: valid, issues },
      warnings: isUnsure ? [`LOW_CONFIDENCE: ${confidence} is under ${MIN_CONFIDENCE}`] : [],
      recommendation: valid
        ? "APPROVED: other agents can use this result."
        : "BLOCKED: do not pass this result on.",
    };
  });
}

/** The agents whose latest result failed, and those that went silent with work still to deliver. */
async function agentsAtFault(space: Space, task: Task, limits: GuardLimits) {
  const latest = new Map((await rowsOf(space, "validations", task)).map((row) => [row.agent_id, row]));
  const handoffs = await rowsOf(space, "handoffs", task);
  const given = new Map(handoffs.map((handoff) => [handoff.receiver, handoff]));
  const unhealthy: string[] = [];
  for (const agent of new Set(handoffs.flatMap(({ sender, receiver }) => [sender, receiver]))) {
    const [result, work] = [latest.get(agent), given.get(agent)];
    if (task.status === COMPLETED || (result?.valid && result.after_handoff >= (work?.seq ?? 0))) continue;
    const since = work?.timestamp ?? handoffs[0]?.timestamp;
    if (!healthOf(space, await findAgent(space, agent), limits.heartbeatSeconds, since).healthy)
      unhealthy.push(agent);
  }
  return { failed: [...latest.values()].flatMap((row) => (row.valid ? [] : row.agent_id)), unhealthy };
}

/**
 * A result needs a `status` that is not an error, an `output`, and a `confidence` from 0 to 1; under 0.7
 * warns with `LOW_CONFIDENCE`. The review is `BLOCKED` if an agent's latest result is invalid, an unhealthy
 * agent has delivered none, or the budget is exhausted. It is `WARNING` if it has only lesser issues, and
 * otherwise `APPROVED`.
 * @issue LONG_RUNNING The task took over 300 seconds.
 * @issue INEFFICIENT Under half of the handoffs carried an artifact.
 * @issue BUDGET_WARNING 75% of the budget is used.
 */
async function review(space: Space, taskId: string, task: Task | undefined, settings: GuardLimits) {
  const issues: string[] = [];
  const recommendations: string[] = [];
  if (!task || (task.handoffs === 0 && task.status !== SHUT_DOWN)) {
    return { task_id: taskId, found: false, verdict: "UNKNOWN_TASK", issues, recommendations } as const;
  }
  const note = (issue: string, recommendation: string) => {
    issues.push(issue);
    recommendations.push(recommendation);
  };
  const { handoffs, artifacts } = task;
  const { failed, unhealthy } = await agentsAtFault(space, task, limitsOf(task, settings));
  const budget = task.budget_at || task.status === SHUT_DOWN ? budgetStatus(task) : "OK";
  if (failed.length > 0)
    note(
      `VALIDATION_FAILURES: ${failed.join(", ")}`,
      "Run those agents again, and validate their new results.",
    );
  if (unhealthy.length > 0)
    note(`UNHEALTHY_AGENTS: ${unhealthy.join(", ")}`, "Do not rely on agents that have gone silent.");
  if (budget === "EXHAUSTED") {
    const used = `${task.used_tokens} of ${task.max_tokens} tokens are used`;
    note(`BUDGET_EXCEEDED: ${used}, and no more can be`, "Stop the task.");
  }
  const isBlocked = issues.length > 0;

  const age = task.started_at ? secondsSince(space, task.started_at) : 0;
  if (task.status === "active" && age > LONG_RUNNING_SECONDS)
    note(`LONG_RUNNING: active for ${Math.round(age)} s`, "Finish the task, or step in.");
  if (artifacts < handoffs * MIN_EFFICIENCY) {
    const issue = `INEFFICIENT: ${artifacts} of ${handoffs} handoffs carried an artifact`;
    note(issue, "Hand over results rather than plans.");
  }
  if (budget === "WARNING") note(budgetWarning(task) ?? "", "Finish the task soon.");
  const verdict = isBlocked ? "BLOCKED" : issues.length > 0 ? "WARNING" : "APPROVED";
  const status = { BLOCKED: "critical", WARNING: "degraded", APPROVED: "healthy" }[verdict];
  return {
    task_id: taskId,
    found: true,
    verdict,
    status,
    age_seconds: age,
    handoffs,
    artifacts,
    issues,
    recommendations,
  } as const;
}

export async function reviewTask(space: Space, { taskId }: { taskId: string }) {
  return review(space, taskId, await findTask(space, taskId), await space.settings());
}

/** Reviews a task and, unless that blocks it, marks it finished, so that the verdict does not decay with time. */
export async function completeTask(outer: Space, { taskId }: { taskId: string }) {
  const settings = await outer.settings();
  return withTransaction(outer, async (space) => {
    const task = await lockTask(space, taskId);
    const outcome = await review(space, taskId, task, settings);
    const completed = outcome.verdict === "APPROVED" || outcome.verdict === "WARNING";
    if (task && completed && task.status !== COMPLETED) {
      await changeTask(space, task, { status: COMPLETED });
      await record(space, "task_completed", { task_id: taskId, verdict: outcome.verdict });
    }
    return { ...outcome, completed };
  });
}
