// Budgets for someone who watches them. Nothing here takes a lock, so a lapsed reservation counts until it is freed.
import { sql } from "kysely";
import { holdsText, type Page, type PageQuery } from "../../store/index.js";
import { selectIn } from "../rows.js";
import type { Space } from "../space.js";
import { balanceOf, budgetStatus } from "./budget.js";
import { findTask, SHUT_DOWN, type Task, withBudget } from "./task.js";

const MAX_CURVE_POINTS = 200;
const MAX_SHARES = 12;

const summarise = (task: Task) => ({
  task_id: task.task_id,
  description: task.description,
  created_at: task.budget_at ?? "",
  status: task.status === SHUT_DOWN ? ("SHUT_DOWN" as const) : budgetStatus(task),
  spends: task.spends,
  handoffs: task.handoffs,
  ...balanceOf(task),
});

/** The newest first. */
export async function listBudgets(
  space: Space,
  { text, offset, limit }: PageQuery,
): Promise<Page<ReturnType<typeof summarise>>> {
  const tasks = selectIn(space, "tasks")
    .where("budget_at", "is not", null)
    .where(holdsText(sql`task_id || ' ' || description`, text));
  const { total } = await tasks.select(({ fn }) => fn.countAll().as("total")).executeTakeFirstOrThrow();
  const newest = tasks.selectAll().orderBy("budget_at", "desc").orderBy("task_id");
  return { items: (await newest.limit(limit).offset(offset).execute()).map(summarise), total: Number(total) };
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
    ...summarise(task),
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
