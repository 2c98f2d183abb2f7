// What the meter and the ledger agree on. The meter knows the providers' formats, and the ledger knows the caps.
import * as z from "zod";
import type { CordonError } from "../errors.js";

/** @limit Tokens in a budget or charge */
export const MAX_BUDGET_TOKENS = 1_000_000_000;
/** @limit Dollars in a cap, to six decimals */
const MAX_BUDGET_DOLLARS = 1_000_000;
/** Money is counted in billionths of a US dollar, so that sums are exact. */
export const NANOS_PER_DOLLAR = 1e9;

export const inDollars = (nanos: number): number => nanos / NANOS_PER_DOLLAR;

/** To the cent, or to two digits for less, since a call may cost far less than a cent. */
export function formatDollars(dollars: number): string {
  const isSmall = dollars > 0 && dollars < 0.01;
  const digits = isSmall ? { maximumSignificantDigits: 2 } : {};
  return dollars.toLocaleString("en", { style: "currency", currency: "USD", ...digits });
}

export type Unit = "tokens" | "cost";

export interface Budget {
  unit: Unit;
  max: number;
}

function readBudget(text: string): Budget | undefined {
  if (/^\d+$/.test(text)) {
    const max = Number(text);
    return max >= 1 && max <= MAX_BUDGET_TOKENS ? { unit: "tokens", max } : undefined;
  }
  const dollars = Number(/^\$(\d+(?:\.\d{1,6})?)$/.exec(text)?.[1]);
  return dollars > 0 && dollars <= MAX_BUDGET_DOLLARS
    ? { unit: "cost", max: Math.round(dollars * NANOS_PER_DOLLAR) }
    : undefined;
}

/** A budget as a person writes it: `200000` tokens, or `$5`. */
export const budgetSchema = () =>
  z.union([z.number(), z.string()]).transform((written, context): Budget => {
    const budget = readBudget(String(written));
    if (budget) return budget;
    context.addIssue(
      `expected 1 to ${MAX_BUDGET_TOKENS} tokens, or up to ${MAX_BUDGET_DOLLARS} dollars in single quotes, as in '$5'`,
    );
    return z.NEVER;
  });

/** Tokens and what they cost. The cost is null if the model has no known price. */
export interface Amount {
  tokens: number;
  cost: number | null;
}

/** What the caps leave free. It is infinite in a unit that nothing caps. */
export type Room = Record<Unit, number>;

export const fitsIn = (amount: Amount, room: Amount): boolean =>
  amount.tokens <= room.tokens && (amount.cost ?? 0) <= (room.cost ?? Number.POSITIVE_INFINITY);

/** Who pays for model calls. It is fixed before the program starts, and no request can change it. */
export interface Payer {
  agent: string;
  taskId?: string;
  /** The run or the swarm's step that makes the calls. */
  source?: string;
  skill?: string;
}

/** A price that a person set, in dollars for a million tokens. */
export interface OwnPrice {
  input: number;
  cachedInput: number;
  output: number;
}

/** What a model call asks of the ledger before it is sent. */
export interface Quote {
  model: string;
  host: string;
  /** The ticket of the hold that an inner meter has taken for the same call. */
  innerTicket?: string;
  /** With the shortest reply that is worth asking for. */
  least: Amount;
  /** With a reply so long that waiting for more room is not worth it. */
  enough: Amount;
  /** What the call would reserve out of this much room, or undefined if even `least` does not fit. */
  within(room: Room): Amount | undefined;
}

/** What a model call is charged. Cached tokens are part of the input, and thinking is part of the output. */
export interface Bill extends Amount {
  model: string;
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
  /** `reported` is the provider's own count. A call is `unbilled` if the provider refused it or never got it. */
  basis: "reported" | "estimated" | "unbilled";
  /** The model whose prices were used, if this one is not listed. */
  pricedAs?: string;
}

export interface Hold {
  amount: Amount;
  /** Shows an outer meter that the call is counted, and for whom. */
  ticket: string;
  settle(bill: Bill): Promise<void>;
}

/** One payer's way to the ledger. */
export interface ModelLedger {
  isCapped(): Promise<boolean>;
  priceOf(model: string): Promise<OwnPrice | undefined>;
  /** Waits while other calls hold what this one needs. It throws a `CordonError` if the call may not be sent. */
  hold(quote: Quote, signal: AbortSignal): Promise<Hold>;
  logRefusal(host: string, refusal: CordonError): Promise<void>;
}
