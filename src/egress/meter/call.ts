// The arithmetic of one model call: what it reserves, how long its reply may be, and what it is charged.
// The meter has no provider's tokenizer and cannot stop a call halfway, so a call can use more than it reserved:
// - Text that tokenizes badly, such as random letters, can take twice the prompt's estimate.
// - An image can count as more tokens than the estimate allows for one.
// - Input that the request only refers to, such as a stored conversation or a search's results, has no known size.
// - A server may take no output limit, or leave thinking out of it. A request with no limit may get a very long
//   reply.
// - A reply can have a higher price than the request shows, by the account's tier or region, or by a fallback model.
// Calls that run together can each do so. The real use is charged, and later calls are refused.
import type { Amount, Bill, Quote, Room } from "../../policy/index.js";
import { estimateInput } from "./estimate.js";
import type { Format, Json, Reading } from "./format.js";
import { METER_LIMITS } from "./limits.js";
import { highestRates, type Pricing, totalOf } from "./prices.js";

const { leastOutput, ampleOutput, assumedOutput, unseenInput, unsentOutput, thinkingPerSecond } =
  METER_LIMITS;

/** How a reservation is shared out. `output` is for each reply that the request asks for. */
export interface Allotment {
  output: number;
  unseen: number;
}

/** What was seen of a reply. */
export interface Observed extends Reading {
  /** It came to its proper end. */
  isWhole: boolean;
  isStream: boolean;
  /** At most this many tokens of the model's writing were in it. */
  written: number;
  ranProviderTools: boolean;
  seconds: number;
}

export class ModelCall {
  readonly #input: number;
  readonly #replies: number;
  /** The limit that holds if the request is sent as it is. */
  readonly #ownLimit: number;
  readonly #hasLimit: boolean;
  readonly #least: number;
  readonly #hasUnseenInput: boolean;
  readonly #unseen: number;
  readonly #rates: ReturnType<typeof highestRates>;

  constructor(
    format: Format,
    body: Json,
    private readonly model: string,
    private readonly pricing: Pricing,
  ) {
    const { tokens, hasAttachments, cachesForAnHour } = estimateInput(body);
    const { limit, least = leastOutput, replies = 1 } = format.outputOf(body);
    this.#input = tokens;
    this.#replies = replies;
    this.#hasLimit = limit !== undefined;
    this.#ownLimit = limit ?? assumedOutput;
    this.#least = format.withLimit ? Math.min(least, this.#ownLimit) : this.#ownLimit;
    this.#hasUnseenInput = hasAttachments || format.usesStoredInput?.(body) === true;
    this.#unseen = this.#hasUnseenInput || format.usesProviderTools?.(body) ? unseenInput : 0;
    this.#rates = highestRates(pricing, tokens + this.#unseen, cachesForAnHour);
  }

  quote(host: string): Quote {
    return {
      ...{ model: this.model, host },
      least: this.#amountOf({ output: this.#least, unseen: 0 }),
      enough: this.#amountOf({ output: Math.min(this.#ownLimit, ampleOutput), unseen: this.#unseen }),
      within: (room) =>
        this.#outputWithin(room) < this.#least ? undefined : this.#amountOf(this.allot(room)),
    };
  }

  /** The reply comes first, and input that cannot be seen gets what is left. */
  allot(amount: Amount): Allotment {
    const room = { tokens: amount.tokens, cost: amount.cost ?? Number.POSITIVE_INFINITY };
    const fitting = this.#outputWithin(room);
    const lowered = this.#hasLimit ? fitting : Math.min(fitting, ampleOutput);
    const output = fitting >= this.#ownLimit ? this.#ownLimit : lowered;
    const unseen = this.#tokensWithin(room, { output, unseen: 0 }, this.#rates?.input);
    return { output, unseen: Math.max(0, Math.min(unseen, this.#unseen)) };
  }

  /** The limit to put in the request, unless its own will do. */
  limitFor({ output }: Allotment): number | undefined {
    return output < this.#ownLimit ? output : undefined;
  }

  unbilled(): Bill {
    return {
      model: this.model,
      basis: "unbilled",
      inputTokens: 0,
      cachedTokens: 0,
      outputTokens: 0,
      tokens: 0,
      cost: 0,
    };
  }

  /** `seen` is absent if the request was sent and no reply came. */
  bill(format: Format, allotted: Allotment, seen?: Observed): Bill {
    const parts = format.usagesOf(seen?.usage ?? {});
    const sum = (field: "input_tokens" | "output_tokens" | "cache_read_tokens") =>
      parts.reduce((total, { usage }) => total + (usage[field] ?? 0), 0);
    const [input, output] = [sum("input_tokens"), sum("output_tokens")];
    const isReported = input > 0 && (seen?.isFinal === true || seen?.isWhole === true);
    const moreInput = isReported ? 0 : this.#missingInput(allotted, input, seen);
    const moreOutput = isReported ? 0 : Math.max(0, this.#outputAtMost(allotted, seen) - output);

    const prices = parts.map(({ model = seen?.model, usage }, index) => {
      const added = {
        input_tokens: usage.input_tokens + moreInput,
        output_tokens: usage.output_tokens + moreOutput,
      };
      return this.pricing(index === 0 ? { ...usage, ...added } : usage, {
        model,
        serviceTier: seen?.serviceTier,
        region: seen?.usage.inference_geo,
      });
    });
    const known = prices.filter((price) => price !== undefined);
    return {
      model: this.model,
      basis: isReported ? "reported" : "estimated",
      ...{
        inputTokens: input + moreInput,
        cachedTokens: sum("cache_read_tokens"),
        outputTokens: output + moreOutput,
      },
      tokens: input + moreInput + output + moreOutput,
      cost: known.length < prices.length ? null : known.reduce((total, price) => total + totalOf(price), 0),
      pricedAs: known.find(({ pricedAs }) => pricedAs)?.pricedAs,
    };
  }

  #missingInput({ unseen }: Allotment, reported: number, seen?: Observed): number {
    const mayHaveRunTools = !seen?.isStream || seen.ranProviderTools;
    if (reported > 0) return mayHaveRunTools ? unseen : 0;
    return this.#input + (mayHaveRunTools || this.#hasUnseenInput ? unseen : 0);
  }

  /** A provider stops a stream when its client leaves. A reply that is not streamed may be written to its limit. */
  #outputAtMost({ output }: Allotment, seen?: Observed): number {
    if (!seen || !(seen.isStream || seen.isWhole)) return output * this.#replies;
    const unseen = unsentOutput + Math.ceil(seen.seconds * thinkingPerSecond);
    return Math.min(output * this.#replies, seen.written + unseen * this.#replies);
  }

  #amountOf({ output, unseen }: Allotment): Amount {
    const [input, written, rates] = [this.#input + unseen, output * this.#replies, this.#rates];
    const cost =
      rates && Math.ceil(input * rates.input) + Math.ceil(written * rates.output) + Math.ceil(rates.fees);
    return { tokens: input + written, cost: cost ?? null };
  }

  #outputWithin(room: Room): number {
    return Math.floor(
      this.#tokensWithin(room, { output: 0, unseen: 0 }, this.#rates?.output) / this.#replies,
    );
  }

  /** How many more tokens at this rate fit beside `taken`. It is negative if `taken` itself does not fit. */
  #tokensWithin(room: Room, taken: Allotment, rate = 0): number {
    const { tokens, cost } = this.#amountOf(taken);
    const money = room.cost - (cost ?? 0);
    if (money < 0) return -1;
    return Math.min(room.tokens - tokens, rate > 0 ? Math.floor(money / rate) : Number.POSITIVE_INFINITY);
  }
}
