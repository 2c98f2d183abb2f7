// Caps, prices and model calls, which Network-AI has no files for. Costs are in billionths of a US dollar.
import * as z from "zod";
import { name, wholeNumber } from "../fields.js";
import { selectIn } from "../rows.js";
import type { Space } from "../space.js";

const amount = wholeNumber(0, Number.MAX_SAFE_INTEGER);
/** What a provider or a client called something. The store refuses a NUL in it. */
const text = z.string();
const nameOrNone = z.union([z.literal(""), name]);

export const meterFormat = z.object({
  caps: z.array(
    z.object({
      ...{ task_id: nameOrNone, agent_id: nameOrNone, period: z.enum(["day", "total"]) },
      ...{ max_tokens: amount.nullable(), max_cost: amount.nullable() },
    }),
  ),
  prices: z.array(z.object({ model: text, input: amount, cached_input: amount, output: amount })),
  calls: z.array(
    z.object({
      ...{ id: name, task_id: nameOrNone, agent_id: text, source: text, day: z.iso.date() },
      ...{ host: text, model: text, basis: z.enum(["open", "reported", "estimated", "unbilled"]) },
      ...{ input_tokens: amount, cached_tokens: amount, output_tokens: amount, tokens: amount },
      ...{ cost: amount.nullable(), reservation: text.nullable(), expires_at: z.iso.datetime().nullable() },
      ...{ inner_task_id: text.nullable(), inner_agent_id: text.nullable() },
    }),
  ),
});

export type MeterData = z.infer<typeof meterFormat>;

/** A cap's sums are left out, since they follow from the calls. */
export async function readMeterData(space: Space) {
  const withoutScope = <Row extends { scope: string }>({ scope: _scope, ...row }: Row) => row;
  const caps = await selectIn(space, "caps")
    .select(["task_id", "agent_id", "period", "max_tokens", "max_cost"])
    .orderBy("task_id")
    .orderBy("agent_id")
    .orderBy("period")
    .execute();
  const prices = await selectIn(space, "model_prices").selectAll().orderBy("model").execute();
  const calls = await selectIn(space, "model_calls").selectAll().orderBy("day").orderBy("id").execute();
  return { caps, prices: prices.map(withoutScope), calls: calls.map(withoutScope) };
}
