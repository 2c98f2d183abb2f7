// A model call's row. It is opened with all that the call may use, and closed with what it did use.
import { sql } from "kysely";
import { type Amount, type Bill, inDollars } from "../../policy/index.js";
import { type MeterTables, withTransaction } from "../../store/index.js";
import { selectIn, updateIn } from "../rows.js";
import { record, type Space, timeIn } from "../space.js";
import { addToCaps, type Cap, capsCounting, dayIn, type InnerSpender } from "./caps.js";
import { MODEL_CALL, reserveForModel, settleReservation } from "./reservations.js";

export type ModelCall = Omit<MeterTables["model_calls"], "scope">;
export type NewCall = Pick<
  ModelCall,
  "id" | "task_id" | "agent_id" | "source" | "host" | "model" | "reservation" | keyof InnerSpender
>;

/** A call whose meter has been silent for this long was lost with it. */
export const LEASE_MS = 60_000;
export const OPEN = "open";

/** Call it in the transaction that found room for `amount` under `caps`. */
export async function openCall(
  space: Space,
  given: NewCall,
  amount: Amount,
  caps: Cap[],
): Promise<ModelCall> {
  const { id, task_id, agent_id, source, host, model, reservation: key } = given;
  if (key !== null) await reserveForModel(space, { task_id, agent_id, key, model, tokens: amount.tokens });
  const call = {
    ...{ ...given, ...amount, day: dayIn(space), basis: OPEN, expires_at: timeIn(space, LEASE_MS) },
    ...{ input_tokens: 0, cached_tokens: 0, output_tokens: 0 },
  };
  await sql`
    insert into model_calls (scope, id, task_id, agent_id, source, "day", host, model, basis, input_tokens,
      cached_tokens, output_tokens, tokens, cost, reservation, inner_task_id, inner_agent_id, expires_at)
    values (${space.scope}, ${id}, ${task_id}, ${agent_id}, ${source}, ${call.day}, ${host}, ${model}, ${OPEN}, 0,
      0, 0, ${call.tokens}, ${call.cost}, ${key}, ${call.inner_task_id}, ${call.inner_agent_id}, ${call.expires_at})
  `.execute(space.store);
  await addToCaps(space, caps, call.day, amount);
  return call;
}

/** Who pays for the open call with this id, if there is one. */
export async function innerSpenderOf(space: Space, id: string | undefined): Promise<InnerSpender> {
  const inner =
    id === undefined
      ? undefined
      : await selectIn(space, "model_calls", { id, basis: OPEN })
          .select(["task_id as inner_task_id", "agent_id as inner_agent_id"])
          .executeTakeFirst();
  return inner ?? { inner_task_id: null, inner_agent_id: null };
}

export const renewCall = (space: Space, { id }: ModelCall) =>
  updateIn(space, "model_calls", { id, basis: OPEN })
    .set({ expires_at: timeIn(space, LEASE_MS) })
    .execute();

/** Charges and logs a call, in a transaction. A call that has been closed already stays as it was charged. */
export async function closeCall(space: Space, call: ModelCall, bill: Bill, skill?: string): Promise<void> {
  const { id, task_id, agent_id, reservation: key } = call;
  const { model, basis, tokens, cost } = bill;
  const counts = {
    input_tokens: bill.inputTokens,
    cached_tokens: bill.cachedTokens,
    output_tokens: bill.outputTokens,
  };
  const { numUpdatedRows } = await updateIn(space, "model_calls", { id, basis: OPEN })
    .set({ model, basis, ...counts, tokens, cost, expires_at: null })
    .executeTakeFirstOrThrow();
  if (!numUpdatedRows) return;
  if (key !== null) await settleReservation(space, { taskId: task_id, key, tokens });
  const change = { tokens: tokens - call.tokens, cost: (cost ?? 0) - (call.cost ?? 0) };
  await addToCaps(space, await capsCounting(space, call), call.day, change);
  await record(space, call.inner_agent_id === null ? MODEL_CALL : "model_call_relayed", {
    ...{
      task_id: task_id || undefined,
      agent_id,
      skill,
      source: call.source || undefined,
      host: call.host,
      model,
    },
    ...{
      ...counts,
      tokens,
      cost_usd: cost === null ? null : inDollars(cost),
      basis,
      priced_as: bill.pricedAs,
    },
  });
}

/** Charges each call whose meter was killed all that it had reserved. True if there were any. */
export async function closeLostCalls(outer: Space): Promise<boolean> {
  const lost = await selectIn(outer, "model_calls")
    .selectAll()
    .where("expires_at", "<=", timeIn(outer))
    .execute();
  const unknown = { inputTokens: 0, cachedTokens: 0, outputTokens: 0, basis: "estimated" } as const;
  for (const call of lost)
    await withTransaction(outer, (space) => closeCall(space, call, { ...call, ...unknown }));
  return lost.length > 0;
}
