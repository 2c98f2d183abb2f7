// The one way to a model: reserve, forward, read the provider's usage from the reply, and settle.
import { addAbortSignal, pipeline, Readable } from "node:stream";
import { CordonError } from "../../errors.js";
import { type Bill, formatTarget, type ModelLedger, type Target } from "../../policy/index.js";
import type { OutboundRequest, Reply } from "../exchange.js";
import { type Amendments, amend, backOff } from "./amendments.js";
import { decompressed, readWhole, streamOf } from "./bodies.js";
import { ModelCall } from "./call.js";
import { formatAt, isFree, isKnownModelHost, isOtherModelPath, nameOf, routeOf } from "./endpoints.js";
import type { Format, Json } from "./format.js";
import { METER_LIMITS } from "./limits.js";
import { pricingFor } from "./prices.js";
import { refusalReply } from "./refusal.js";
import { ReplyReader } from "./reply-reader.js";
import { carrying, jsonIn, type Received, without } from "./request.js";

const MODEL_NAME = /^[^\p{C}\p{Zl}\p{Zp}]{1,128}$/u;
const NOT_JSON = /^(multipart|message|image|audio|video)\//i;
const REJECTED = [400, 422];
/** A gateway gave up on the model, which may have gone on and been billed. */
const GATEWAY_TIMEOUTS = [504, 524];
/** By this header, a Cordon that runs under `cordon meter` tells that meter of the hold that it has taken. */
const TICKET_HEADER = "x-cordon-ticket";

export interface Metering {
  ledger: ModelLedger;
  /** Connections to models are read even where no secret goes. A run needs this if it starts under a cap. */
  readsTunnels: boolean;
  /** The program is the user's own, and may be a Cordon that meters its calls too. No sandbox is trusted with this. */
  takesTickets?: boolean;
}

/** Sends a request. For a model call, it calls `onSent` once the server may have got it, and so may bill it. */
export type Forward = (request: OutboundRequest, onSent?: () => void) => Promise<Reply>;

const uncountable = (what: string) =>
  new CordonError("BUDGET_EXCEEDED", `A budget applies, and the cost of ${what} cannot be counted.`, {
    fix: "Use a plain request to Messages, Chat Completions, Responses, Embeddings or generateContent.",
  });

function modelIn(format: Format, path: string, body: Json): string {
  const named = format.modelOf?.(routeOf(path)) ?? body.model;
  return typeof named === "string" && MODEL_NAME.test(named) ? named : "unknown";
}

export class Meter {
  readonly #ledger: ModelLedger;
  readonly #modelHosts: Set<string>;
  readonly readsTunnels: boolean;
  readonly #takesTickets: boolean;
  readonly #givesTickets: boolean;
  #heldBytes = 0;

  /** `gateways` serve models, besides the providers' own hosts. `env` is the user's. */
  constructor(
    { ledger, readsTunnels, takesTickets = false }: Metering,
    gateways: string[],
    env: NodeJS.ProcessEnv,
  ) {
    this.#ledger = ledger;
    this.#modelHosts = new Set(gateways);
    this.readsTunnels = readsTunnels;
    this.#takesTickets = takesTickets;
    this.#givesTickets = Boolean(env.CORDON_PROXY);
  }

  /** Under a cap, such a host gets only requests that are counted or free. */
  async servesModels(target: Target): Promise<boolean> {
    return this.#modelHosts.has(nameOf(target)) || (this.readsTunnels && isKnownModelHost(target));
  }

  /** Takes any request. One that is no model call is forwarded as it is, and a refusal is a reply. */
  async pass(request: OutboundRequest, forward: Forward): Promise<Reply> {
    let held = 0;
    const onBytes = (bytes: number): void => {
      held += bytes;
      this.#heldBytes += bytes;
      if (this.#heldBytes <= METER_LIMITS.heldBytes) return;
      throw new CordonError("SOURCE_UNAVAILABLE", "Too many large requests are waiting.", {
        fix: "Try again.",
      });
    };
    let hasForwarded = false;
    try {
      const sorted = await this.#sort(request, onBytes);
      const send: Forward = (...sent) => {
        hasForwarded = true;
        return forward(...sent);
      };
      return await ("format" in sorted ? this.#call(sorted, send) : send(sorted));
    } catch (error) {
      if (hasForwarded || !(error instanceof CordonError)) throw error;
      if (request.body instanceof Readable) request.body.resume();
      await this.#ledger.logRefusal(formatTarget(request.target), error).catch(() => {});
      return refusalReply(error, request.opensWebSocket);
    } finally {
      this.#heldBytes -= held;
    }
  }

  /** Gives a model call, or a request to forward uncounted. It throws for what a cap does not allow. */
  async #sort(
    request: OutboundRequest,
    onBytes: (bytes: number) => void,
  ): Promise<Received | OutboundRequest> {
    const { method, path, target, headers, opensWebSocket } = request;
    if (!opensWebSocket && isFree(method, target, path)) return request;
    const servesModels = await this.servesModels(target);
    const refuseUnderCap = async (what: string): Promise<void> => {
      if (await this.#ledger.isCapped()) throw uncountable(what);
    };
    const format = method === "POST" ? formatAt(path) : undefined;
    if (!format || NOT_JSON.test(String(headers["content-type"]))) {
      if (servesModels || isOtherModelPath(path))
        await refuseUnderCap(opensWebSocket ? "a WebSocket" : "a request to this endpoint");
      return request;
    }

    const { body: given = Buffer.alloc(0) } = request;
    const whole = { ...request, body: given instanceof Readable ? await readWhole(given, onBytes) : given };
    const body = await jsonIn(whole, onBytes);
    // Other APIs have paths such as /messages too.
    const isCall =
      body && (servesModels || (format.promptField in body && (format.modelOf || "model" in body)));
    if (!body || !isCall) {
      if (servesModels || (!body && headers["content-encoding"]))
        await refuseUnderCap("a request that is not JSON, or is in an unknown encoding,");
      return whole;
    }
    const extra = format.uncountable?.(body, modelIn(format, path, body));
    if (extra) await refuseUnderCap(extra);
    return { request: whole, format, body };
  }

  async #call(received: Received, forward: Forward): Promise<Reply> {
    const { request, format, body } = received;
    const { scheme, target, path, signal } = request;
    const model = modelIn(format, path, body);
    const url = `${scheme}://${target.host}${routeOf(path)}`;
    const pricing = await pricingFor(url, model, body, await this.#ledger.priceOf(model));
    const call = new ModelCall(format, body, model, pricing);
    const innerTicket = this.#takesTickets ? request.headers[TICKET_HEADER]?.toString() : undefined;
    const hold = await this.#ledger.hold({ ...call.quote(formatTarget(target)), innerTicket }, signal);
    const headers = {
      ...without(request.headers, TICKET_HEADER),
      ...(this.#givesTickets && { [TICKET_HEADER]: hold.ticket }),
    };
    const held = { ...received, request: { ...request, headers } };
    // A call that cannot be settled stays reserved, and is later charged in full as a lost one.
    const settle = (bill: Bill) => hold.settle(bill).catch(() => {});
    const allotted = call.allot(hold.amount);
    const startedAt = performance.now();

    let added: Amendments = {
      limit: call.limitFor(allotted),
      asksForUsage: format.askingForUsage?.(body) !== undefined,
    };
    let mayBeBilled = false;
    try {
      for (;;) {
        signal.throwIfAborted();
        const amended = amend(format, body, target.host, added);
        const reply = await forward(carrying(held, amended), () => (mayBeBilled = true));
        const isSuccess = reply.status < 300;
        mayBeBilled = isSuccess || GATEWAY_TIMEOUTS.includes(reply.status);
        const plain = decompressed(reply.body, reply.headers["content-encoding"]);
        if (!plain) {
          await settle(mayBeBilled ? call.bill(format, allotted) : call.unbilled());
          return reply;
        }
        const head = { ...reply, headers: without(reply.headers, "content-encoding", "content-length") };
        if (isSuccess) {
          this.#modelHosts.add(nameOf(target));
          const reader = new ReplyReader(format, added.asksForUsage, (seen) =>
            settle(call.bill(format, allotted, { ...seen, seconds: (performance.now() - startedAt) / 1000 })),
          );
          return { ...head, body: pipeline(plain, addAbortSignal(signal, reader), () => {}) };
        }
        const complaint = await readWhole(plain).finally(() => plain.destroy());
        const next = REJECTED.includes(reply.status) && backOff(format, body, added, complaint.toString());
        if (!next) {
          await settle(mayBeBilled ? call.bill(format, allotted) : call.unbilled());
          return { ...head, body: streamOf(complaint) };
        }
        added = next;
      }
    } catch (error) {
      await settle(mayBeBilled ? call.bill(format, allotted) : call.unbilled());
      throw error;
    }
  }
}
