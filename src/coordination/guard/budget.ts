// The ledger. A task's used tokens are the sum of its spends, and never pass its maximum. What work used beyond the
// maximum stays on its reservation as an overrun.
import { sql } from "kysely";
import { redact } from "../../audit/index.js";
import { CordonError, shellWord } from "../../errors.js";
import type { GuardLimits } from "../../policy/index.js";
import { withTransaction } from "../../store/index.js";
import { excerpt, record, type Space, timeIn } from "../space.js";
import {
  changeTask,
  currentTask,
  lockOrCreateTask,
  lockTask,
  rowsOf,
  SHUT_DOWN,
  type Task,
  withBudget,
} from "./task.js";

export const DEFAULT_BUDGET = 50_000;
export const WARNING_PERCENTAGE = 75;

export interface Spend {
  tokens: number;
  reason: string;
  agent?: string;
  operation?: string;
}

type Ledger = Pick<Task, "task_id" | "status" | "max_tokens" | "used_tokens" | "reserved_tokens" | "spends">;

/** What passing this much text to or from an agent costs. */
export const costOf = (characters: number): number => 150 + Math.floor(characters / 4);

export const available = (task: Ledger): number =>
  Math.max(0, task.max_tokens - task.used_tokens - task.reserved_tokens);

export const balanceOf = (task: Ledger) => ({
  max_tokens: task.max_tokens,
  used_tokens: task.used_tokens,
  remaining_tokens: task.max_tokens - task.used_tokens,
  reserved_tokens: task.reserved_tokens,
  available_tokens: available(task),
  usage_percentage: task.max_tokens > 0 ? (task.used_tokens * 100) / task.max_tokens : 100,
});

export function budgetStatus(task: Ledger): "OK" | "WARNING" | "EXHAUSTED" {
  if (task.status === SHUT_DOWN || task.used_tokens >= task.max_tokens) return "EXHAUSTED";
  return task.used_tokens * 100 >= task.max_tokens * WARNING_PERCENTAGE ? "WARNING" : "OK";
}

export function budgetWarning(task: Ledger): string | null {
  const used = Math.floor(balanceOf(task).usage_percentage);
  return budgetStatus(task) === "OK" ? null : `BUDGET_WARNING: ${used}% of the budget is used`;
}

export async function openBudget(
  space: Space,
  task: Task,
  tokens: number,
  description: string,
): Promise<void> {
  await changeTask(space, task, {
    budget_at: timeIn(space),
    max_tokens: tokens,
    description: redact(description),
  });
  await record(space, "budget_initialized", {
    task_id: task.task_id,
    max_tokens: tokens,
    description: excerpt(description),
  });
}

export function initBudget(
  outer: Space,
  input: { taskId: string; budget: number; description: string } & Partial<GuardLimits>,
) {
  const { taskId, budget, description, ...limits } = input;
  return withTransaction(outer, async (space) => {
    const task = await lockOrCreateTask(space, taskId);
    if (task.budget_at) {
      throw new CordonError("ALREADY_EXISTS", `The task ${taskId} already has a budget.`, {
        fix: `cordon guard budget-check --task-id ${shellWord(taskId)}`,
      });
    }
    await changeTask(space, task, { limits: JSON.stringify(limits) });
    await openBudget(space, task, budget, description);
    return {
      initialized: true,
      task_id: taskId,
      max_tokens: budget,
      message: `The budget is ${budget} tokens.`,
    };
  });
}

// Every spend runs this and the update in `spendIfFree`. As plain SQL they cost much less than built queries.
async function logSpend(space: Space, task: Ledger, spend: Spend): Promise<void> {
  const { tokens, reason, agent = "unknown", operation = "unknown" } = spend;
  await sql`
    insert into spends (scope, task_id, seq, "timestamp", tokens, reason, agent_id, operation, running_total)
    values (${space.scope}, ${task.task_id}, ${task.spends}, ${timeIn(space)}, ${tokens}, ${redact(reason)},
      ${agent}, ${operation}, ${task.used_tokens})
  `.execute(space.store);
}

/** The usual spend: one statement checks that it fits, locks the task and adds it. */
async function spendIfFree(space: Space, taskId: string, spend: Spend): Promise<Ledger | undefined> {
  const { rows } = await sql<Ledger>`
    update tasks set used_tokens = used_tokens + ${spend.tokens}, spends = spends + 1
    where scope = ${space.scope} and task_id = ${taskId} and status <> ${SHUT_DOWN}
      and reserved_tokens = 0 and used_tokens + ${spend.tokens} <= max_tokens
    returning task_id, status, max_tokens, used_tokens, reserved_tokens, spends
  `.execute(space.store);
  if (rows[0]) await logSpend(space, rows[0], spend);
  return rows[0];
}

/** Adds a spend that is known to fit to a locked task. */
export async function charge(space: Space, task: Task, spend: Spend): Promise<void> {
  await changeTask(space, task, { used_tokens: task.used_tokens + spend.tokens, spends: task.spends + 1 });
  await logSpend(space, task, spend);
}

export const refusal = <Reason extends string>(task: Task, reason: Reason, message: string) =>
  ({ allowed: false, blocked: true, task_id: task.task_id, reason, message, ...balanceOf(task) }) as const;

/** The spend that shut a task down. */
export interface Shutdown {
  timestamp: string;
  agent_id: string;
  operation: string;
  purpose: string;
  tokens: number;
  reason: string;
}

export const shutdownOf = (task: Task): Shutdown | null => JSON.parse(task.shutdown ?? "null");

export function shutdownMessage(task: Task): string {
  const cause = shutdownOf(task);
  const why = cause ? `The cause was ${cause.agent_id}: ${cause.reason}` : "Its budget was exceeded earlier";
  return `The task ${task.task_id} is shut down. ${why}.`;
}

/** Stops a locked task until a person raises its budget. The first cause is the one that is kept. */
export async function shutDown(space: Space, task: Task, spend: Spend) {
  const { tokens, agent = "unknown", operation = "unknown" } = spend;
  const isFirst = task.status !== SHUT_DOWN;
  const reason = isFirst
    ? `${tokens} more tokens would pass its budget (${task.used_tokens} of ${task.max_tokens} used)`
    : "Its budget was exceeded earlier";
  const cause = { agent_id: agent, operation, purpose: excerpt(spend.reason), tokens, reason };
  const kept: Shutdown = { timestamp: timeIn(space), ...cause };
  if (isFirst) await changeTask(space, task, { status: SHUT_DOWN, shutdown: JSON.stringify(kept) });
  await record(space, "safety_shutdown", { task_id: task.task_id, ...cause });
  return {
    ...refusal(task, "SAFETY_SHUTDOWN", shutdownMessage(task)),
    action_required: "Stop work on this task and tell its supervisor.",
  };
}

/** Says why a locked task cannot pay, if it cannot. Only passing the maximum itself shuts it down. */
export async function refuseSpend(space: Space, task: Task, spend: Spend) {
  const { tokens } = spend;
  if (task.status === SHUT_DOWN || task.used_tokens + tokens > task.max_tokens)
    return shutDown(space, task, spend);
  if (tokens <= available(task)) return undefined;
  const message = `Only ${available(task)} tokens are free, since other work has reserved ${task.reserved_tokens}.`;
  return refusal(task, "BUDGET_RESERVED", message);
}

/**
 * A spend that would pass the budget charges nothing and stops the task, with `SAFETY_SHUTDOWN`. One that
 * only reservations leave no room for gets `BUDGET_RESERVED`, and the task carries on. A higher budget lifts
 * a shutdown.
 */
export function spendBudget(outer: Space, { taskId, ...spend }: Spend & { taskId: string }) {
  const spent = (task: Ledger) =>
    ({
      allowed: true,
      task_id: taskId,
      tokens_spent: spend.tokens,
      reason: spend.reason,
      ...balanceOf(task),
      warning: budgetWarning(task),
    }) as const;
  return withTransaction(outer, async (space) => {
    const ledger = await spendIfFree(space, taskId, spend);
    if (ledger) return spent(ledger);
    const task = withBudget(await lockTask(space, taskId), taskId);
    const refused = await refuseSpend(space, task, spend);
    if (refused) return refused;
    await charge(space, task, spend);
    return spent(task);
  });
}

export async function checkBudget(space: Space, { taskId }: { taskId: string }) {
  const task = withBudget(await currentTask(space, taskId), taskId);
  const status = budgetStatus(task);
  const standing = { status, can_continue: status !== "EXHAUSTED", spending_count: task.spends };
  return { task_id: taskId, initialized: true, ...balanceOf(task), ...standing };
}

export async function spendingLog(space: Space, task: Task) {
  const rows = await rowsOf(space, "spends", task);
  return rows.map(({ scope: _scope, task_id: _task, seq: _seq, ...spend }) => spend);
}
