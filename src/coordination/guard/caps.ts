// Caps on model calls, and the prices that a person sets. A task's tokens are capped by its own row instead.
// The statements that every model call waits for are plain SQL, which costs much less than built queries.
import { sql } from "kysely";
import { CordonError, shellWord } from "../../errors.js";
import {
  type Amount,
  type Budget,
  inDollars,
  MAX_BUDGET_TOKENS,
  NANOS_PER_DOLLAR,
  type OwnPrice,
} from "../../policy/index.js";
import { type MeterTables, withTransaction } from "../../store/index.js";
import { deleteIn, selectIn, updateIn, upsertIn } from "../rows.js";
import { record, type Space, timeIn } from "../space.js";
import { openBudget } from "./budget.js";
import { changeMaximum } from "./reservations.js";
import { findTask, lockOrCreateTask } from "./task.js";

export type Cap = MeterTables["caps"];
export type CapKey = Pick<Cap, "task_id" | "agent_id" | "period">;
type Spender = Pick<Cap, "task_id" | "agent_id">;
export type InnerSpender = Pick<MeterTables["model_calls"], "inner_task_id" | "inner_agent_id">;

export interface CapTarget {
  taskId?: string;
  agent?: string;
  daily?: boolean;
}

export const dayIn = (space: Space): string => timeIn(space).slice(0, "YYYY-MM-DD".length);

export const capKeyFor = ({ taskId = "", agent = "", daily }: CapTarget): CapKey => ({
  task_id: taskId,
  agent_id: agent,
  period: daily ? "day" : "total",
});

/** The values that the calls under a cap have. */
export const callsUnder = ({ task_id, agent_id, period }: CapKey, day: string) => ({
  ...(task_id && { task_id }),
  ...(agent_id && { agent_id }),
  ...(period === "day" && { day }),
});

/** The calls that have these values. One that two meters have charged to the same payer is there once. */
export function selectCalls(space: Space, match: Partial<Spender & { day: string }>) {
  const { task_id, agent_id } = match;
  return selectIn(space, "model_calls", match).where((where) =>
    where.or([
      where("inner_agent_id", "is", null),
      ...(task_id ? [where("inner_task_id", "<>", task_id)] : []),
      ...(agent_id ? [where("inner_agent_id", "<>", agent_id)] : []),
    ]),
  );
}

/** A daily cap starts each day empty. */
export const asOf = (cap: Cap, day: string): Cap =>
  cap.period === "day" && cap.day < day ? { ...cap, day, tokens: 0, cost: 0 } : cap;

export async function capsOver(space: Space, { task_id, agent_id }: Spender): Promise<Cap[]> {
  const { rows: caps } = await sql<Cap>`
    select * from caps where scope = ${space.scope} and task_id in ('', ${task_id}) and agent_id in ('', ${agent_id})
  `.execute(space.store);
  return caps.map((cap) => asOf(cap, dayIn(space)));
}

/** The caps that a call is added to: those over its payer, but for any that an inner meter has added it to. */
export async function capsCounting(space: Space, call: Spender & InnerSpender): Promise<Cap[]> {
  const hasCounted = ({ task_id, agent_id }: Cap) =>
    call.inner_agent_id !== null &&
    ["", call.inner_task_id].includes(task_id) &&
    ["", call.inner_agent_id].includes(agent_id);
  return (await capsOver(space, call)).filter((cap) => !hasCounted(cap));
}

/** Adds to the sums of caps that were read in this transaction. A call counts on the day on which it began. */
export async function addToCaps(space: Space, caps: Cap[], day: string, added: Amount): Promise<void> {
  for (const cap of caps.filter((cap) => cap.period !== "day" || cap.day <= day)) {
    await sql`
      update caps set "day" = ${cap.day}, tokens = ${cap.tokens + added.tokens}, cost = ${cap.cost + (added.cost ?? 0)}
      where scope = ${space.scope} and task_id = ${cap.task_id} and agent_id = ${cap.agent_id} and period = ${cap.period}
    `.execute(space.store);
  }
}

export function describeCap({ task_id, agent_id, period }: CapKey): string {
  const owners = [agent_id && `the agent ${agent_id}`, task_id && `the task ${task_id}`].filter(Boolean);
  return `${period === "day" ? "daily " : ""}budget of ${owners.join(" in ") || "the project"}`;
}

/** The start of a `cordon guard` command in this space's environment. */
export function guardCommand({ scope }: Space, name: string): string {
  const [, environment] = scope.split(".");
  return `cordon guard ${name}${environment ? ` --env ${environment}` : ""}`;
}

export const priceCommand = (space: Space, model: string): string =>
  `${guardCommand(space, "price-set")} --model ${shellWord(model)} --input DOLLARS --output DOLLARS`;

export function raiseCommand(
  space: Space,
  { task_id, agent_id, period }: CapKey,
  { unit, max }: Budget,
): string {
  const exact = inDollars(max);
  const dollars = exact > 1 ? Math.ceil(exact) : Math.ceil(exact * 100) / 100;
  return [
    guardCommand(space, "budget-set"),
    task_id && `--task-id ${shellWord(task_id)}`,
    agent_id && `--agent ${shellWord(agent_id)}`,
    period === "day" && "--daily",
    `--budget ${unit === "tokens" ? Math.min(max, MAX_BUDGET_TOKENS) : `'$${dollars}'`}`,
  ]
    .filter(Boolean)
    .join(" ");
}

export const showCap = (cap: Cap) => ({
  task_id: cap.task_id || null,
  agent_id: cap.agent_id || null,
  period: cap.period,
  max_tokens: cap.max_tokens,
  used_tokens: cap.tokens,
  max_usd: cap.max_cost === null ? null : inDollars(cap.max_cost),
  used_usd: inDollars(cap.cost),
});

async function sumCallsUnder(space: Space, key: CapKey) {
  const day = dayIn(space);
  const sums = await selectCalls(space, callsUnder(key, day))
    .select(({ fn }) => [fn.sum("tokens").as("tokens"), fn.sum("cost").as("cost")])
    .executeTakeFirstOrThrow();
  return { day, tokens: Number(sums.tokens), cost: Number(sums.cost) };
}

async function storeCap(space: Space, key: CapKey, { unit, max }: Budget): Promise<void> {
  await upsertIn(space, "caps", key, {
    ...(await sumCallsUnder(space, key)),
    [`max_${unit}`]: max,
  }).execute();
}

/** For calls that were stored without passing a meter. */
export async function recountCaps(space: Space): Promise<void> {
  for (const key of await selectIn(space, "caps").select(["task_id", "agent_id", "period"]).execute())
    await updateIn(space, "caps", key)
      .set(await sumCallsUnder(space, key))
      .execute();
}

const isWholeTask = (key: CapKey) => key.task_id !== "" && key.agent_id === "" && key.period === "total";

/** Whether setting this budget would let more be spent than can be now. */
export async function wouldRaise(space: Space, taskId: string, { unit, max }: Budget): Promise<boolean> {
  const task = await findTask(space, taskId);
  if (!task?.budget_at) return false;
  if (unit === "tokens") return max > task.max_tokens;
  const cap = await selectIn(space, "caps", capKeyFor({ taskId })).select("max_cost").executeTakeFirst();
  return max > (cap?.max_cost ?? max);
}

/** Sets, raises or lowers a cap in one unit, and leaves its cap in the other as it is. */
export function setBudget(outer: Space, input: CapTarget & { budget?: Budget; remove?: boolean }) {
  const { taskId, agent, daily, budget, remove = false } = input;
  if ((taskId === undefined && agent === undefined && !daily) || remove === (budget !== undefined)) {
    const message = "A budget needs --task-id, --agent or --daily, and either --budget or --remove.";
    throw new CordonError("BAD_INPUT", message, { fix: "cordon guard budget-set --daily --budget '$20'" });
  }
  const key = capKeyFor(input);
  return withTransaction(outer, async (space) => {
    const task = budget && taskId !== undefined ? await lockOrCreateTask(space, taskId) : undefined;
    const taskTokens = isWholeTask(key) && budget?.unit === "tokens" ? budget.max : undefined;
    if (task && !task.budget_at) await openBudget(space, task, taskTokens ?? MAX_BUDGET_TOKENS, "");
    else if (task && taskTokens) await changeMaximum(space, task, taskTokens);
    if (!budget) await removeCap(space, key);
    else if (!taskTokens) await storeCap(space, key, budget);
    const result = {
      ...{ task_id: taskId ?? null, agent_id: agent ?? null, period: key.period },
      ...(budget?.unit === "tokens" && { max_tokens: budget.max }),
      ...(budget?.unit === "cost" && { max_usd: inDollars(budget.max) }),
      ...(remove && { removed: true }),
    };
    await record(space, "budget_set", result);
    return result;
  });
}

async function removeCap(space: Space, key: CapKey): Promise<void> {
  if ((await deleteIn(space, "caps", key).executeTakeFirstOrThrow()).numDeletedRows > 0) return;
  throw new CordonError("NOT_FOUND", `The ${describeCap(key)} has no cap that can be removed.`, {
    fix: "See the caps with: cordon guard bill",
  });
}

export function setPrice(
  outer: Space,
  given: { model: string } & Omit<OwnPrice, "cachedInput"> & Partial<OwnPrice>,
) {
  const { model, input, output, cachedInput: cached_input = input } = given;
  const nanos = (dollars: number) => Math.round(dollars * NANOS_PER_DOLLAR);
  return withTransaction(outer, async (space) => {
    const stored = { input: nanos(input), cached_input: nanos(cached_input), output: nanos(output) };
    await upsertIn(space, "model_prices", { model }, stored).execute();
    const result = { model, input, cached_input, output };
    await record(space, "price_set", result);
    return result;
  });
}

export async function ownPriceOf(space: Space, model: string): Promise<OwnPrice | undefined> {
  const {
    rows: [row],
  } = await sql<MeterTables["model_prices"]>`
    select * from model_prices where scope = ${space.scope} and model = ${model}
  `.execute(space.store);
  return (
    row && {
      input: inDollars(row.input),
      cachedInput: inDollars(row.cached_input),
      output: inDollars(row.output),
    }
  );
}
