// The meter as a `fetch`, for model calls that are made in Cordon's own process.
import { Readable } from "node:stream";
import type { ReadableStream } from "node:stream/web";
import { systemCodeOf } from "../../errors.js";
import { type ModelLedger, targetOfUrl } from "../../policy/index.js";
import type { OutboundRequest } from "../exchange.js";
import { gatewaysOf } from "./endpoints.js";
import { type Forward, Meter } from "./meter.js";

const NEVER_SENT =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT)$|CERT|TLS|SSL/;

function wasNeverSent(error: unknown): boolean {
  return NEVER_SENT.test(systemCodeOf(error) ?? "") || (error instanceof Error && wasNeverSent(error.cause));
}

/** `send` makes the requests. `stop` ends every call, also one whose reply nobody reads. */
export function meteredFetch(
  ledger: ModelLedger,
  send: typeof fetch,
  stop: AbortSignal,
  env: NodeJS.ProcessEnv,
  endpoints: { url: string }[],
): typeof fetch {
  const meter = new Meter({ ledger, readsTunnels: true }, gatewaysOf({}, endpoints), env);
  return async (input, init) => {
    const given = new Request(input, init);
    const url = new URL(given.url);
    const target = targetOfUrl(url);
    if (!target) return send(given);
    const request: OutboundRequest = {
      ...{ scheme: url.protocol === "https:" ? "https" : "http", target, path: url.pathname + url.search },
      ...{ method: given.method, headers: Object.fromEntries(given.headers) },
      body: given.body ? Buffer.from(await given.arrayBuffer()) : undefined,
      signal: AbortSignal.any([stop, init?.signal ?? given.signal]),
    };
    let uncounted: Response | undefined;
    const forward: Forward = async (sent, onSent) => {
      const { "content-length": _, ...headers } = sent.headers as Record<string, string>;
      const options = { method: sent.method, headers, signal: sent.signal, redirect: given.redirect };
      const response = await send(given.url, { ...options, body: sent.body as Buffer | undefined }).catch(
        (error) => {
          if (!wasNeverSent(error)) onSent?.();
          throw error;
        },
      );
      const { status, statusText, body } = response;
      uncounted = sent === request ? response : undefined;
      // `fetch` has decompressed the body.
      const { "content-encoding": _encoding, ...rest } = Object.fromEntries(response.headers);
      const stream = body && !uncounted ? Readable.fromWeb(body as ReadableStream) : Readable.from([]);
      return { status, statusText, headers: rest, body: stream };
    };
    const { status, statusText, headers, body } = await meter.pass(request, forward);
    const head = { status, statusText, headers: headers as Record<string, string> };
    return uncounted ?? new Response([204, 205, 304].includes(status) ? null : Readable.toWeb(body), head);
  };
}
