// How a step's model calls pass the meter.
import { budgetError, PayerLedger } from "../../coordination/index.js";
import { loadMeter } from "../../egress/index.js";
import type { Hold, Quote } from "../../policy/index.js";
import type { Work } from "../perform-step.js";

const UNLIMITED = { tokens: Number.POSITIVE_INFINITY, cost: Number.POSITIVE_INFINITY };

export const payerOf = ({ step }: Work) => ({ agent: step.agent.name, taskId: step.runId, source: step.key });

/** A model agent's ledger. Its step holds the task's tokens, so that a call is settled with its conversation. */
export class StepLedger extends PayerLedger {
  /** How far the latest call's output limit was lowered. */
  lowered = 0;

  constructor(private readonly work: Work) {
    super(work.space, payerOf(work), true);
  }

  override async hold(quote: Quote, signal: AbortSignal): Promise<Hold> {
    const { record, step, warnings } = this.work;
    const [least, most] = [quote.least.tokens, (quote.within(UNLIMITED) ?? quote.least).tokens];
    const terms = { operation: "model_call", reason: quote.model, seconds: step.timeoutSeconds };
    const held = await record.hold({ least, most, ...terms }, signal);
    if (held < least) throw budgetError(step.runId, `It needs ${least} tokens, and holds ${held}.`);
    const within: Quote["within"] = (room) => quote.within({ ...room, tokens: Math.min(room.tokens, held) });
    const { amount, ticket, settle } = await super.hold({ ...quote, within }, signal);
    this.lowered = most - amount.tokens;
    // Until the provider says otherwise, it may have used all of it.
    record.owed = amount.tokens;
    return {
      amount,
      ticket,
      settle(bill) {
        record.owed = bill.tokens;
        if (bill.basis === "estimated")
          warnings.push("The provider reported no usage, so an estimate was charged.");
        return settle(bill);
      },
    };
  }
}

/** A `fetch` through the meter. `close` ends its open calls, and resolves when all of them are charged. */
export function fetchThrough(
  { caller }: Work,
  ledger: PayerLedger,
  send: typeof fetch,
  endpoints: { url: string }[] = [],
) {
  const stop = new AbortController();
  let loading: Promise<typeof fetch> | undefined;
  const metered: typeof fetch = async (...request) => {
    loading ??= loadMeter().then(({ meteredFetch }) =>
      meteredFetch(ledger, send, stop.signal, caller.env, endpoints),
    );
    return (await loading)(...request);
  };
  async function close(): Promise<void> {
    stop.abort();
    await ledger.settled();
  }
  return { fetch: metered, close };
}
