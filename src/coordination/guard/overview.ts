// Budgets for someone who watches them. Nothing here takes a lock or writes.
import { sql } from "kysely";
import { inDollars } from "../../policy/index.js";
import { holdsText, type Page, type PageQuery, type Store } from "../../store/index.js";
import { selectIn } from "../rows.js";
import { type Space, timeIn } from "../space.js";
import { balanceOf, budgetStatus, shutdownOf, WARNING_PERCENTAGE } from "./budget.js";
import { asOf, dayIn, describeCap, showCap } from "./caps.js";
import { COMPLETED, findTask, SHUT_DOWN, type Task, withBudget } from "./task.js";

/** @limit Points in a budget's history */
const MAX_CURVE_POINTS = 200;
/** @limit Agents and operations shown for a budget */
const MAX_SHARES = 1000;
/** @limit Caps shown */
const MAX_CAPS = 200;

/** A lapsed reservation stays in a task's row until the next write frees it. */
async function withoutLapsed(space: Space, task: Task): Promise<Task> {
  if (task.reserved_tokens === 0) return task;
  const { held } = await selectIn(space, "reservations", { task_id: task.task_id })
    .select(({ fn }) => fn.sum("tokens").as("held"))
    .where("expires_at", "<=", timeIn(space))
    .executeTakeFirstOrThrow();
  return { ...task, reserved_tokens: Math.max(0, task.reserved_tokens - Number(held)) };
}

const summaryOf = (task: Task) => ({
  task_id: task.task_id,
  description: task.description,
  created_at: task.budget_at ?? "",
  status: task.status === SHUT_DOWN ? ("SHUT_DOWN" as const) : budgetStatus(task),
  spends: task.spends,
  handoffs: task.handoffs,
  shutdown: shutdownOf(task),
  ...balanceOf(task),
});

const summarise = async (space: Space, task: Task) => summaryOf(await withoutLapsed(space, task));

/** The newest first. */
export async function listBudgets(
  space: Space,
  { text, offset, limit }: PageQuery,
): Promise<Page<ReturnType<typeof summaryOf>>> {
  const tasks = selectIn(space, "tasks")
    .where("budget_at", "is not", null)
    .where(holdsText(sql`task_id || ' ' || description`, text));
  const { total } = await tasks.select(({ fn }) => fn.countAll().as("total")).executeTakeFirstOrThrow();
  const newest = tasks.selectAll().orderBy("budget_at", "desc").orderBy("task_id");
  const rows = await newest.limit(limit).offset(offset).execute();
  return { items: await Promise.all(rows.map((task) => summarise(space, task))), total: Number(total) };
}

/** The unfinished tasks that are shut down, or that are near their budget and have spent since a time. */
export async function lowBudgets(space: Space, since: Date, limit: number) {
  const hasSpent = sql<boolean>`exists (select 1 from spends where spends.scope = tasks.scope
    and spends.task_id = tasks.task_id and spends.seq = tasks.spends and spends."timestamp" >= ${since.toISOString()})`;
  const isNear = sql<boolean>`used_tokens * 100 >= max_tokens * ${sql.lit(WARNING_PERCENTAGE)}`;
  const tasks = selectIn(space, "tasks")
    .where("budget_at", "is not", null)
    .where("status", "<>", COMPLETED)
    .where((is) => is.or([is("status", "=", SHUT_DOWN), is.and([isNear, hasSpent])]));
  const { total } = await tasks.select(({ fn }) => fn.countAll().as("total")).executeTakeFirstOrThrow();
  const rows = await tasks.selectAll().orderBy("budget_at", "desc").limit(limit).execute();
  return { items: await Promise.all(rows.map((task) => summarise(space, task))), total: Number(total) };
}

/** The caps on model calls, those that were used last first. */
export async function listCaps(space: Space) {
  const rows = await selectIn(space, "caps").selectAll().orderBy("day", "desc").limit(MAX_CAPS).execute();
  const isNear = (used: number, max: number | null) => max !== null && used * 100 >= max * WARNING_PERCENTAGE;
  return rows
    .map((row) => asOf(row, dayIn(space)))
    .map((cap) => ({
      ...showCap(cap),
      name: describeCap(cap),
      isNear: isNear(cap.tokens, cap.max_tokens) || isNear(cap.cost, cap.max_cost),
    }));
}

/** What a run's finished model calls were charged, in whichever project and environment. */
export async function modelSpending(store: Store, runId: string) {
  const { calls, tokens, cost } = await store
    .selectFrom("model_calls")
    .select(({ fn }) => [fn.countAll().as("calls"), fn.sum("tokens").as("tokens"), fn.sum("cost").as("cost")])
    .where("source", "=", runId)
    .where("expires_at", "is", null)
    .executeTakeFirstOrThrow();
  return { calls: Number(calls), tokens: Number(tokens), usd: inDollars(Number(cost)) };
}

/** A budget with its running total, at evenly spaced spends, and its largest shares. */
export async function budgetHistory(space: Space, taskId: string) {
  const task = withBudget(await findTask(space, taskId), taskId);
  const spends = selectIn(space, "spends", { task_id: taskId });
  const points = Math.min(task.spends, MAX_CURVE_POINTS);
  const sampled = Array.from({ length: points }, (_, index) =>
    Math.ceil(((index + 1) * task.spends) / points),
  );
  const curve = await spends
    .select(["timestamp", "running_total"])
    .where("seq", "in", [0, ...sampled])
    .orderBy("seq")
    .execute();
  async function sharesBy(column: "agent_id" | "operation") {
    const rows = await spends
      .select(({ fn, ref }) => [ref(column).as("name"), fn.sum("tokens").as("spent")])
      .groupBy(column)
      .orderBy("spent", "desc")
      .orderBy("name")
      .limit(MAX_SHARES)
      .execute();
    return rows.map(({ name, spent }) => ({ name, tokens: Number(spent) }));
  }
  return {
    ...(await summarise(space, task)),
    curve,
    by_agent: await sharesBy("agent_id"),
    by_operation: await sharesBy("operation"),
  };
}

/** Differs after a spend or a reservation, neither of which writes the audit log. */
export async function ledgerStamp(space: Space): Promise<string> {
  const sums = await selectIn(space, "tasks")
    .select(({ fn }) => [fn.sum("spends").as("spends"), fn.sum("reserved_tokens").as("reserved")])
    .executeTakeFirstOrThrow();
  return `${sums.spends}/${sums.reserved}`;
}
