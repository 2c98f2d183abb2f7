// A task's row. Whatever checks and then changes a task does so while holding it.
import { sql } from "kysely";
import { CordonError, shellWord } from "../../errors.js";
import type { GuardLimits } from "../../policy/index.js";
import { type CoordinationTables, withTransaction } from "../../store/index.js";
import { insertIn, selectIn, updateIn } from "../rows.js";
import { record, type Space, timeIn } from "../space.js";

export type Task = CoordinationTables["tasks"];

export const SHUT_DOWN = "budget_terminated";
export const COMPLETED = "completed";

export const newTask = (taskId: string) => ({
  ...{ task_id: taskId, status: "active", limits: "{}", description: "" },
  ...{ budget_at: null, max_tokens: 0, used_tokens: 0, reserved_tokens: 0, spends: 0 },
  ...{ started_at: null, handoffs: 0, artifacts: 0, validations: 0, shutdown: null },
});

export async function findTask({ store, scope }: Space, taskId: string): Promise<Task | undefined> {
  return (await sql<Task>`select * from tasks where scope = ${scope} and task_id = ${taskId}`.execute(store))
    .rows[0];
}

/** Writes before it reads, which makes writers queue even on a database that locks only rows. */
export async function lockTask(space: Space, taskId: string): Promise<Task | undefined> {
  const locked =
    await sql`update tasks set status = status where scope = ${space.scope} and task_id = ${taskId}`.execute(
      space.store,
    );
  const task = locked.numAffectedRows ? await findTask(space, taskId) : undefined;
  if (task && task.reserved_tokens > 0) await freeLapsed(space, task);
  return task;
}

/** A caller that was killed must not hold tokens for good. Its reservation stays, empty, for a late settlement. */
async function freeLapsed(space: Space, task: Task): Promise<void> {
  const ofTask = { task_id: task.task_id };
  const isLapsed = sql<boolean>`expires_at <= ${timeIn(space)}`;
  const lapsed = await selectIn(space, "reservations", ofTask)
    .select(["key", "tokens", "agent_id"])
    .where(isLapsed)
    .execute();
  if (lapsed.length === 0) return;
  await updateIn(space, "reservations", ofTask)
    .set({ tokens: 0, expires_at: null })
    .where(isLapsed)
    .execute();
  const freed = lapsed.reduce((sum, { tokens }) => sum + tokens, 0);
  await changeTask(space, task, { reserved_tokens: task.reserved_tokens - freed });
  for (const held of lapsed) await record(space, "reservation_lapsed", { ...ofTask, ...held });
}

/** A task to report on, which counts no lapsed reservation as held. */
export async function currentTask(space: Space, taskId: string): Promise<Task | undefined> {
  const task = await findTask(space, taskId);
  return task?.reserved_tokens ? withTransaction(space, (locked) => lockTask(locked, taskId)) : task;
}

export async function lockOrCreateTask(space: Space, taskId: string): Promise<Task> {
  const existing = await lockTask(space, taskId);
  if (existing) return existing;
  return insertIn(space, "tasks", newTask(taskId))
    .onConflict((conflict) =>
      conflict.columns(["scope", "task_id"]).doUpdateSet(({ ref }) => ({ status: ref("tasks.status") })),
    )
    .returningAll()
    .executeTakeFirstOrThrow();
}

/** Changes a locked task, in the store and in `task`. */
export async function changeTask(space: Space, task: Task, changes: Partial<Task>): Promise<void> {
  await updateIn(space, "tasks", { task_id: task.task_id }).set(changes).execute();
  Object.assign(task, changes);
}

export function unknownTask(taskId: string, lacks = "does not exist"): CordonError {
  return new CordonError("NOT_FOUND", `The task ${taskId} ${lacks}.`, {
    fix: `Check its id and --env, or start it with: cordon guard budget-init --task-id ${shellWord(taskId)}`,
  });
}

export function withBudget(task: Task | undefined, taskId: string): Task {
  if (task?.budget_at) return task;
  throw unknownTask(taskId, "has no budget");
}

export const limitsOf = (task: Task | undefined, settings: GuardLimits): GuardLimits => ({
  ...settings,
  ...JSON.parse(task?.limits ?? "{}"),
});

/** The rows that belong to a task, in order. */
export function rowsOf<Table extends "spends" | "handoffs" | "validations">(
  space: Space,
  table: Table,
  task: Task,
): Promise<CoordinationTables[Table][]> {
  // Up to the task's own count, so that they agree with it even if others have written since it was read.
  return selectIn<"spends" | "handoffs" | "validations">(space, table, { task_id: task.task_id })
    .selectAll()
    .where("seq", "<=", task[table])
    .orderBy("seq")
    .execute() as Promise<CoordinationTables[Table][]>;
}
