// Decides whether a model call goes now, waits for others to settle, or is refused.
import { CordonError } from "../../errors.js";
import { fitsIn, formatDollars, inDollars, type Quote, type Room, type Unit } from "../../policy/index.js";
import { selectIn } from "../rows.js";
import type { Space } from "../space.js";
import { shutdownMessage } from "./budget.js";
import {
  type Cap,
  type CapKey,
  callsUnder,
  capKeyFor,
  capsCounting,
  describeCap,
  priceCommand,
  raiseCommand,
  selectCalls,
} from "./caps.js";
import { closeLostCalls, type ModelCall, type NewCall, OPEN, openCall } from "./model-calls.js";
import { MODEL_CALL, overrunsOf } from "./reservations.js";
import { lockTask, SHUT_DOWN, type Task, withBudget } from "./task.js";

/** These reservations are flat charges, held while the code that makes the model call runs. They never come free. */
const FLAT_CHARGES = ["skill_call", "function_call"];

/** One cap in one unit. */
interface Limit {
  key: CapKey;
  unit: Unit;
  max: number;
  /** What is used or reserved. */
  taken: number;
  /** How much of that may come free, and how much of this is held by model calls, which end soon. */
  held(): Promise<{ all: number; byCalls: number }>;
}

const sum = (numbers: (number | null)[]) => numbers.reduce<number>((total, each) => total + (each ?? 0), 0);

function limitOfTask(space: Space, task: Task): Limit {
  const { task_id, max_tokens: max } = task;
  async function held() {
    const open = await selectIn(space, "reservations", { task_id })
      .select(["tokens", "operation"])
      .where("expires_at", "is not", null)
      .where("operation", "not in", FLAT_CHARGES)
      .execute();
    const calls = open.filter(({ operation }) => operation === MODEL_CALL);
    return { all: sum(open.map(({ tokens }) => tokens)), byCalls: sum(calls.map(({ tokens }) => tokens)) };
  }
  const taken = task.used_tokens + task.reserved_tokens;
  return { key: capKeyFor({ taskId: task_id }), unit: "tokens", max, taken, held };
}

function limitsOfCap(space: Space, cap: Cap): Limit[] {
  return (["tokens", "cost"] as const).flatMap((unit) => {
    const max = cap[`max_${unit}`];
    async function held() {
      const open = await selectCalls(space, callsUnder(cap, cap.day))
        .where("basis", "=", OPEN)
        .select(["tokens", "cost"])
        .where("expires_at", "is not", null)
        .execute();
      const all = sum(open.map((call) => call[unit]));
      return { all, byCalls: all };
    }
    return max === null ? [] : { key: cap, unit, max, taken: cap[unit], held };
  });
}

function roomUnder(limits: Limit[]): Room {
  const least = (unit: Unit) =>
    Math.min(...limits.filter((limit) => limit.unit === unit).map(({ max, taken }) => max - taken));
  return { tokens: least("tokens"), cost: least("cost") };
}

function usedUp(space: Space, { key, unit, max, taken }: Limit, needed: number): CordonError {
  const shown = (amount: number) => (unit === "cost" ? formatDollars(inDollars(amount)) : `${amount} tokens`);
  const left = `${shown(Math.max(0, max - taken))} left of ${shown(max)}`;
  const message = `The ${describeCap(key)} has ${left}, and this call could take ${shown(needed)} or more.`;
  const command = raiseCommand(space, key, { unit, max: 2 * Math.max(max, taken + needed) });
  return new CordonError("BUDGET_EXCEEDED", message, { fix: `A person can raise it: ${command}` });
}

async function shutDownError(space: Space, task: Task, needed: number): Promise<CordonError> {
  const overrun = sum((await overrunsOf(space, task)).map(({ tokens }) => tokens));
  const budget = { unit: "tokens", max: 2 * (task.max_tokens + overrun + needed) } as const;
  return new CordonError("BUDGET_EXCEEDED", shutdownMessage(task), {
    fix: `A person can raise its budget: ${raiseCommand(space, capKeyFor({ taskId: task.task_id }), budget)}`,
  });
}

function unpriced(space: Space, { key }: Limit, model: string): CordonError {
  const message = `The ${describeCap(key)} is in dollars, and ${model} has no known price.`;
  return new CordonError("BUDGET_EXCEEDED", message, {
    fix: `A person can give its price for a million tokens: ${priceCommand(space, model)}`,
  });
}

/**
 * Call it in a transaction. A refusal is given and not thrown, so that lost calls stay charged. Without `mayWait`,
 * a call that fits at all goes, however short its reply must be.
 */
export async function admit(
  space: Space,
  call: NewCall,
  quote: Quote,
  mayWait: boolean,
): Promise<ModelCall | CordonError | "wait"> {
  const task =
    call.reservation === null ? undefined : withBudget(await lockTask(space, call.task_id), call.task_id);
  if (task?.status === SHUT_DOWN) return shutDownError(space, task, quote.least.tokens);
  const caps = await capsCounting(space, call);
  const limits = [
    ...(task ? [limitOfTask(space, task)] : []),
    ...caps.flatMap((cap) => limitsOfCap(space, cap)),
  ];
  const inMoney = limits.find(({ unit }) => unit === "cost");
  if (inMoney && quote.least.cost === null) return unpriced(space, inMoney, call.model);

  const now = quote.within(roomUnder(limits));
  if (now && fitsIn(quote.enough, now)) return openCall(space, call, now, caps);
  if (await closeLostCalls(space)) return admit(space, call, quote, mayWait);

  const [afterCalls, afterAll]: [Limit[], Limit[]] = [[], []];
  for (const limit of limits) {
    const { all, byCalls } = await limit.held();
    afterCalls.push({ ...limit, taken: limit.taken - byCalls });
    afterAll.push({ ...limit, taken: limit.taken - all });
  }
  const short = afterAll.find(({ unit, max, taken }) => taken + (quote.least[unit] ?? 0) > max);
  if (short) return usedUp(space, short, quote.least[short.unit] ?? 0);
  const later = mayWait && quote.within(roomUnder(afterCalls));
  return now && (!later || fitsIn(later, now)) ? openCall(space, call, now, caps) : "wait";
}
