// The ledger as one payer's meter uses it.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { CordonError } from "../../errors.js";
import { sha256Hex } from "../../hash.js";
import type { Bill, Hold, ModelLedger, Payer, Quote } from "../../policy/index.js";
import { inTransaction } from "../../store/index.js";
import { record, type Space } from "../space.js";
import { admit } from "./admission.js";
import { capsOver, guardCommand, ownPriceOf, priceCommand } from "./caps.js";
import { closeCall, innerSpenderOf, LEASE_MS, type ModelCall, renewCall } from "./model-calls.js";
import { METER_KEY } from "./reservations.js";

/**
 * Less than the five minutes after which some clients give up on a silent server.
 * @limit Waiting for other calls' reservations
 */
const MAX_WAIT_MS = 240_000;
const POLL_MS = { first: 2, longest: 100 };
/** @limit Different refusals that one run logs */
const MAX_LOGGED_REFUSALS = 100;
const MAX_PRICE_WARNINGS = 10;

/** Agents can read a call's id in reports, and must not learn its ticket from that. */
const idFor = (ticket: string): string => sha256Hex(ticket).slice(0, 32);

export class PayerLedger implements ModelLedger {
  /** Calls are admitted in the order of their arrival, so that a large one is not passed over for ever. */
  #queue: Promise<unknown> = Promise.resolve();
  readonly #unsettled = new Set<Promise<unknown>>();
  readonly #refusals = new Set<string>();
  readonly #spender: Pick<ModelCall, "task_id" | "agent_id">;
  /** What the calls through this ledger have been charged. */
  readonly charged = { calls: 0, tokens: 0, cost: 0, unpricedCalls: 0 };
  /** One for each model that was charged at another's prices. */
  readonly warnings = new Set<string>();
  /** Why the latest call was refused, if it was. */
  refusal?: CordonError;

  /** With `stepHoldsTokens`, a swarm's step reserves and settles the task's tokens, and this does all else. */
  constructor(
    private readonly space: Space,
    private readonly payer: Payer,
    private readonly stepHoldsTokens = false,
  ) {
    this.#spender = { task_id: payer.taskId ?? "", agent_id: payer.agent };
  }

  async isCapped(): Promise<boolean> {
    return this.payer.taskId !== undefined || (await capsOver(this.space, this.#spender)).length > 0;
  }

  priceOf(model: string) {
    return ownPriceOf(this.space, model);
  }

  hold(quote: Quote, signal: AbortSignal): Promise<Hold> {
    const deadline = performance.now() + MAX_WAIT_MS;
    const held = this.#queue.then(async () => {
      const ticket = randomUUID();
      return { ticket, ...this.#keepOpen(await this.#admit(idFor(ticket), quote, signal, deadline)) };
    });
    this.#queue = held.catch(() => {});
    return held;
  }

  /** A client that keeps trying is logged once for each reason. */
  async logRefusal(host: string, refusal: CordonError): Promise<void> {
    this.refusal = refusal;
    const reason = refusal.message;
    if (this.#refusals.has(reason) || this.#refusals.size >= MAX_LOGGED_REFUSALS) return;
    this.#refusals.add(reason);
    const { taskId: task_id, agent: agent_id, source, skill } = this.payer;
    await record(this.space, "model_call_refused", { task_id, agent_id, skill, source, host, reason });
  }

  /** Resolves when every call has been charged. Close their connections first. */
  async settled(): Promise<void> {
    await this.#queue;
    await Promise.all(this.#unsettled);
  }

  /** The commit outlasts a crash of Cordon without a wait for the disk, which would delay the call. */
  #transact<T>(work: (space: Space) => Promise<T>): Promise<T> {
    return inTransaction(this.space.store, (store) => work({ ...this.space, store }), { flush: false });
  }

  async #admit(id: string, quote: Quote, signal: AbortSignal, deadline: number): Promise<ModelCall> {
    const { taskId, source = "" } = this.payer;
    const { host, model, innerTicket } = quote;
    const inner = await innerSpenderOf(this.space, innerTicket && idFor(innerTicket));
    const needsNone = taskId === undefined || this.stepHoldsTokens || taskId === inner.inner_task_id;
    const call = {
      id,
      ...this.#spender,
      ...inner,
      source,
      host,
      model,
      reservation: needsNone ? null : METER_KEY + id,
    };
    for (let pause = POLL_MS.first; ; pause = Math.min(2 * pause, POLL_MS.longest)) {
      signal.throwIfAborted();
      const mayWait = performance.now() < deadline;
      const answer = await this.#transact((space) => admit(space, call, quote, mayWait));
      if (answer instanceof CordonError) throw answer;
      if (answer !== "wait") return answer;
      if (!mayWait) {
        throw new CordonError("SOURCE_UNAVAILABLE", "Other work has reserved what is left of the budget.", {
          fix: `Try again, or see the budgets with: ${guardCommand(this.space, "bill")}`,
        });
      }
      await sleep(pause, undefined, { signal });
    }
  }

  #keepOpen(call: ModelCall): Omit<Hold, "ticket"> {
    this.refusal = undefined;
    const renewal = setInterval(() => renewCall(this.space, call).catch(() => {}), LEASE_MS / 4).unref();
    let done = (): void => {};
    const unsettled = new Promise<void>((resolve) => (done = resolve));
    this.#unsettled.add(unsettled);
    const settle = async (bill: Bill): Promise<void> => {
      clearInterval(renewal);
      try {
        await this.#transact((space) => closeCall(space, call, bill, this.payer.skill));
        if (bill.basis === "unbilled") return;
        this.charged.calls += 1;
        this.charged.tokens += bill.tokens;
        this.charged.cost += bill.cost ?? 0;
        if (bill.cost === null) this.charged.unpricedCalls += 1;
        if (bill.pricedAs && this.warnings.size < MAX_PRICE_WARNINGS)
          this.warnings.add(
            `${bill.model} is not in the price list yet, so it was charged as ${bill.pricedAs}, its dearest version. Its real cost may be lower. To give its price for a million tokens: ${priceCommand(this.space, bill.model)}`,
          );
      } finally {
        this.#unsettled.delete(unsettled);
        done();
      }
    };
    return { amount: { tokens: call.tokens, cost: call.cost }, settle };
  }
}
