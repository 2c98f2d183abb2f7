// Validating one agent's result, and reviewing a whole task.

import { isNumeric } from "../../json.js";
import type { GuardLimits } from "../../policy/index.js";
import { isRecord } from "../../skill/index.js";
import { atomically, excerpt, record, type Space, secondsSince, timeIn } from "../space.js";
import { budgetStatus, budgetWarning } from "./budget.js";
import { findAgent, healthOf } from "./health.js";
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
  return atomically(outer, async (space) => {
    const task = await lockTask(space, taskId);
    if (!task) throw unknownTask(taskId);
    const given = await space.store
      .selectFrom("handoffs")
      .select("timestamp")
      .where((is) => is.and({ scope: space.scope, task_id: taskId, receiver: agent }))
      .orderBy("seq", "desc")
      .limit(1)
      .executeTakeFirst();
    const health = healthOf(
      space,
      await findAgent(space, agent),
      limitsOf(task, settings).heartbeatSeconds,
      given?.timestamp,
    );
    const issues = [...(health.healthy ? [] : [`UNHEALTHY_AGENT: ${health.reason}`]), ...faultsOf(result)];
    const valid = issues.length === 0;
    const { confidence } = result;
    const isUnsure = isNumeric(confidence) && Number(confidence) < MIN_CONFIDENCE;

    await changeTask(space, task, { validations: task.validations + 1 });
    await space.store
      .insertInto("validations")
      .values({
        ...{ scope: space.scope, task_id: taskId, seq: task.validations, timestamp: timeIn(space) },
        ...{
          agent_id: agent,
          valid: Number(valid),
          issues: JSON.stringify(issues),
          after_handoff: task.handoffs,
        },
      })
      .execute();
    await record(space, valid ? "result_validated" : "result_rejected", {
      task_id: taskId,
      agent_id: agent,
      issues,
    });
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

async function review(space: Space, taskId: string, task: Task | undefined, settings: GuardLimits) {
  const issues: string[] = [];
  const recommendations: string[] = [];
  if (!task || (task.handoffs === 0 && task.status !== SHUT_DOWN)) {
    return { task_id: taskId, found: false, verdict: "UNKNOWN_TASK", issues, recommendations } as const;
  }
  const note = (applies: boolean, issue: string, recommendation: string) => {
    if (!applies) return;
    issues.push(issue);
    recommendations.push(recommendation);
  };
  const { handoffs, artifacts } = task;
  const { failed, unhealthy } = await agentsAtFault(space, task, limitsOf(task, settings));
  const budget = task.budget_at || task.status === SHUT_DOWN ? budgetStatus(task) : "OK";
  note(
    failed.length > 0,
    `VALIDATION_FAILURES: ${failed.join(", ")}`,
    "Run those agents again, and validate their new results.",
  );
  note(
    unhealthy.length > 0,
    `UNHEALTHY_AGENTS: ${unhealthy.join(", ")}`,
    "Do not rely on agents that have gone silent.",
  );
  note(
    budget === "EXHAUSTED",
    `BUDGET_EXCEEDED: ${task.used_tokens} of ${task.max_tokens} tokens are used, and no more can be`,
    "Stop the task.",
  );
  const isBlocked = issues.length > 0;

  const age = task.started_at ? secondsSince(space, task.started_at) : 0;
  note(
    task.status === "active" && age > LONG_RUNNING_SECONDS,
    `LONG_RUNNING: active for ${Math.round(age)} s`,
    "Finish the task, or step in.",
  );
  note(
    artifacts < handoffs * MIN_EFFICIENCY,
    `INEFFICIENT: ${artifacts} of ${handoffs} handoffs carried an artifact`,
    "Hand over results rather than plans.",
  );
  note(budget === "WARNING", budgetWarning(task) ?? "", "Finish the task soon.");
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
  return atomically(outer, async (space) => {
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
