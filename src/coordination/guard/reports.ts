// Where the tokens and the money went.
import { sql } from "kysely";
import { inDollars } from "../../policy/index.js";
import { selectIn } from "../rows.js";
import { type Space, timeIn } from "../space.js";
import { balanceOf, shutdownOf, spendingLog } from "./budget.js";
import { asOf, dayIn, selectCalls, showCap } from "./caps.js";
import { closeLostCalls } from "./model-calls.js";
import { overrunsOf } from "./reservations.js";
import { currentTask, withBudget } from "./task.js";

const DAY_MS = 86_400_000;

/** The settled model calls, added up by one column. `cost_usd` leaves out the unpriced ones, and is null if all are. */
async function billBy(
  space: Space,
  column: "model" | "agent_id" | "task_id" | "day",
  { since = "", ...match }: { task_id?: string; since?: string },
) {
  const rows = await selectCalls(space, match)
    .where("day", ">=", since)
    .where("basis", "in", ["reported", "estimated"])
    .select(({ fn, ref }) => [
      ref(column).as("name"),
      fn.countAll().as("calls"),
      fn.count("cost").as("priced"),
      fn.sum(sql`case when basis = 'estimated' then 1 else 0 end`).as("estimated"),
      fn.sum("input_tokens").as("input"),
      fn.sum("cached_tokens").as("cached"),
      fn.sum("output_tokens").as("output"),
      fn.sum("tokens").as("tokens"),
      fn.sum("cost").as("cost"),
    ])
    .groupBy(column)
    .orderBy(column)
    .execute();
  return rows.map((row) => ({
    name: row.name || null,
    calls: Number(row.calls),
    input_tokens: Number(row.input),
    cached_tokens: Number(row.cached),
    output_tokens: Number(row.output),
    tokens: Number(row.tokens),
    cost_usd: Number(row.priced) > 0 ? inDollars(Number(row.cost)) : null,
    estimated_calls: Number(row.estimated),
    unpriced_calls: Number(row.calls) - Number(row.priced),
  }));
}

function totalOf(lines: Awaited<ReturnType<typeof billBy>>) {
  const sum = (field: "calls" | "tokens" | "cost_usd" | "unpriced_calls") =>
    lines.reduce((total, line) => total + (line[field] ?? 0), 0);
  return {
    model_calls: sum("calls"),
    model_tokens: sum("tokens"),
    cost_usd: Number(sum("cost_usd").toFixed(9)),
    unpriced_calls: sum("unpriced_calls"),
  };
}

async function capsIn(space: Space, tasks?: string[]) {
  const all = selectIn(space, "caps").selectAll().orderBy("task_id").orderBy("agent_id").orderBy("period");
  const caps = await (tasks ? all.where("task_id", "in", tasks) : all).execute();
  return caps.map((cap) => showCap(asOf(cap, dayIn(space))));
}

export async function reportBudget(space: Space, { taskId }: { taskId: string }) {
  await closeLostCalls(space);
  const task = withBudget(await currentTask(space, taskId), taskId);
  const log = await spendingLog(space, task);
  const totalsBy = (field: "operation" | "agent_id"): Record<string, number> => {
    const totals = new Map<string, number>();
    for (const spend of log) totals.set(spend[field], (totals.get(spend[field]) ?? 0) + spend.tokens);
    return Object.fromEntries(totals);
  };
  const reservations = await selectIn(space, "reservations", { task_id: taskId, charged: null })
    .select(["key", "tokens", "agent_id", "reason", "expires_at"])
    .where("tokens", ">", 0)
    .orderBy("key")
    .execute();
  const overruns = await overrunsOf(space, task);
  const overrun_tokens = overruns.reduce((sum, { tokens }) => sum + tokens, 0);
  const by_model = await billBy(space, "model", { task_id: taskId });
  return {
    task_id: taskId,
    summary: { ...balanceOf(task), overrun_tokens, ...totalOf(by_model) },
    shutdown: shutdownOf(task),
    overruns,
    caps: await capsIn(space, ["", taskId]),
    by_model,
    models_by_agent: await billBy(space, "agent_id", { task_id: taskId }),
    by_operation: totalsBy("operation"),
    by_agent: totalsBy("agent_id"),
    spending_log: log,
    reservations,
    created_at: task.budget_at,
  };
}

export async function reportBill(space: Space, { days }: { days: number }) {
  await closeLostCalls(space);
  const since = timeIn(space, (1 - days) * DAY_MS).slice(0, dayIn(space).length);
  const by_day = await billBy(space, "day", { since });
  return {
    since,
    summary: totalOf(by_day),
    caps: await capsIn(space),
    by_day,
    by_task: await billBy(space, "task_id", { since }),
    by_agent: await billBy(space, "agent_id", { since }),
    by_model: await billBy(space, "model", { since }),
  };
}
