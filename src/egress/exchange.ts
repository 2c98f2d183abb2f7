import { once } from "node:events";
import { type IncomingHttpHeaders, type IncomingMessage, type OutgoingHttpHeaders, request } from "node:http";
import type { Socket } from "node:net";
import { pipeline, Readable, type Transform } from "node:stream";
import { createBrotliDecompress, createUnzip } from "node:zlib";
import { formatTarget, isLoopback, type Target } from "../policy/index.js";
import type { EgressLimits } from "./limits.js";
import { Mask } from "./masking.js";
import type { Meter } from "./meter/meter.js";
import { declineWebSocket, type ModelAccess, modelSecrets, modelsAt } from "./model-keys.js";
import { Refusal } from "./record.js";
import { type CallRegistries, loginSecrets, loginsAt, withLogin } from "./registry-logins.js";
import { type Cleared, checkRules } from "./rule-check.js";
import { misplacedSecret, type RequestHead, type Secret, secretsFor, substitute } from "./substitution.js";
import type { Route, Upstream } from "./upstream.js";

export interface OutboundRequest extends RequestHead {
  scheme: "http" | "https";
  target: Target;
  method: string;
  body?: Readable | Buffer;
  signal: AbortSignal;
  /** It is a WebSocket's handshake. */
  opensWebSocket?: boolean;
}

/** A reply with every secret masked. */
export interface Reply {
  status: number;
  statusText: string;
  headers: IncomingHttpHeaders;
  body: Readable;
  /** For a WebSocket that the server accepted, where the client's frames go. `body` then has the server's. */
  webSocket?: Socket;
}

export interface ExchangeContext {
  upstream: Upstream;
  secrets: Secret[];
  models: ModelAccess[];
  /** The rules among the permissions, without those for registries. Only these say where a secret may go. */
  ownRules: string[];
  registries: Pick<CallRegistries, "rules" | "logins">;
  /** The values of variables that the skill sees, which are kept out of the record. */
  hiddenValues: string[];
  meter?: Meter;
  limits: EgressLimits;
}

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect)$/;
const RESHAPES_REPLY = /^((if-|request-|x-ms-)?range|accept-charset|sec-websocket-extensions)$/;
const TO_WEBSOCKET = { connection: "Upgrade", upgrade: "websocket" };
const WIDE_TEXT = /charset="?(utf-?(16|32)|ucs-?[24])/i;
const DECODERS = new Map<string, () => Transform>([
  ["gzip", createUnzip],
  ["x-gzip", createUnzip],
  ["deflate", createUnzip],
  ["br", createBrotliDecompress],
]);

function endToEnd<T extends object>(headers: T): T {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !HOP_BY_HOP.test(name))) as T;
}

function hostHeader({ scheme, target }: OutboundRequest): string {
  return target.port === (scheme === "https" ? 443 : 80) ? target.host : formatTarget(target);
}

function outgoingHeaders(outbound: OutboundRequest, masked: boolean): OutgoingHttpHeaders {
  // The Host is Cordon's: on a shared front end, the skill's own could steer a secret to another tenant.
  const headers: OutgoingHttpHeaders = { ...endToEnd(outbound.headers), host: hostHeader(outbound) };
  if (outbound.headers["transfer-encoding"]) headers["transfer-encoding"] = "chunked";
  if (outbound.opensWebSocket) Object.assign(headers, TO_WEBSOCKET);
  if (!masked) return headers;
  // A value that comes back in slices, or in an encoding that Cordon cannot read, would pass the mask.
  const whole = Object.entries(headers).filter(([name]) => !RESHAPES_REPLY.test(name));
  return { ...Object.fromEntries(whole), "accept-encoding": "identity" };
}

async function maskReply(reply: Reply, mask: Mask, method: string, limits: EgressLimits): Promise<Reply> {
  const hasBody = method !== "HEAD" && reply.status !== 204 && reply.status !== 304 && !reply.webSocket;
  const encoding = reply.headers["content-encoding"]?.toLowerCase() ?? "identity";
  const encoded = hasBody && encoding !== "identity" && reply.headers["content-length"] !== "0";
  const decoder = encoded ? DECODERS.get(encoding) : undefined;
  const hasExtension = reply.webSocket && reply.headers["sec-websocket-extensions"];
  if (
    (encoded && !decoder) ||
    hasExtension ||
    (hasBody && WIDE_TEXT.test(reply.headers["content-type"] ?? ""))
  ) {
    reply.body.destroy();
    throw new Error("the reply is in an encoding that cannot be checked for secrets");
  }
  const headers = Object.entries(reply.headers)
    // No range is passed on, so none is offered.
    .filter(([name]) => name !== "accept-ranges")
    .filter(([name]) => !hasBody || (name !== "content-length" && name !== "content-encoding"))
    .map(([name, value = ""]) => [
      mask.text(name),
      typeof value === "string" ? mask.text(value) : value.map((each) => mask.text(each)),
    ]);
  const body = reply.webSocket
    ? (await import("./websocket-frames.js")).maskFrames(mask, limits)
    : mask.stream();
  // A failure destroys `body` with the error, which is where its reader learns of it.
  pipeline([reply.body, ...(decoder ? [decoder()] : []), body], () => {});
  return { ...reply, statusText: mask.text(reply.statusText), headers: Object.fromEntries(headers), body };
}

function openFor(upstream: Upstream, route: Route, scheme: string): Promise<Socket> {
  if (scheme === "https") return upstream.openTls(route);
  return route.proxy ? upstream.openProxy(route.proxy) : upstream.open(route);
}

async function send(socket: Socket, outbound: OutboundRequest, limits: EgressLimits): Promise<Reply> {
  const { method, path, headers, body, signal } = outbound;
  const maxHeaderSize = limits.headerBytes;
  const sent = request({ method, path, headers, signal, maxHeaderSize, createConnection: () => socket });
  sent.on("error", () => socket.destroy());
  socket.setTimeout(limits.idleMs, () => socket.destroy(new Error(`silent for ${limits.idleMs / 1000} s`)));
  let isWebSocket = false;
  sent.on("upgrade", (response: IncomingMessage, _socket, early: Buffer) => {
    isWebSocket = outbound.opensWebSocket === true && response.headers.upgrade?.toLowerCase() === "websocket";
    if (!isWebSocket) return void sent.emit("error", new Error("the server switched protocols unasked"));
    socket.unshift(early);
    sent.emit("response", response);
  });
  if (body instanceof Readable) body.pipe(sent);
  else sent.end(body);
  const [response] = (await once(sent, "response")) as [IncomingMessage];
  const { statusCode: status = 502, statusMessage: statusText = "" } = response;
  const head = { status, statusText, headers: endToEnd(response.headers) };
  if (isWebSocket)
    return { ...head, headers: { ...head.headers, ...TO_WEBSOCKET }, body: socket, webSocket: socket };
  // Node frees a socket that was to be kept alive once the whole reply has been read.
  response.on("close", () => (response.readableEnded && sent.shouldKeepAlive) || socket.destroy());
  return { ...head, body: response };
}

/** Puts secrets in on the way out, and masks them on the way back. A model call comes with `onSent`, which is called when it leaves. */
async function forward(
  context: ExchangeContext,
  cleared: Cleared,
  outbound: OutboundRequest,
  onSent?: () => void,
): Promise<Reply> {
  const { upstream, secrets, limits } = context;
  const { target, scheme } = outbound;
  const { route, withheld } = cleared;
  // A host may give back what an earlier request sent, so its replies are masked whatever this one carries.
  const logins = route.inside ? [] : loginsAt(context.registries.logins, target);
  const models = route.inside ? [] : modelsAt(context.models, target);
  const modelKeys = await modelSecrets(models, outbound);
  const declined = models.length > 0 && declineWebSocket(outbound);
  if (declined) return declined;
  const masked = [...secrets, ...loginSecrets(logins), ...modelKeys.masked];
  const isMasked =
    masked.length > secrets.length || (!route.inside && secretsFor(secrets, target).length > 0);
  const signed = withLogin(logins, outbound);
  const head = substitute({ path: signed.path, headers: outgoingHeaders(signed, isMasked) }, [
    ...cleared.secrets,
    ...modelKeys.used,
  ]);
  // A model's key goes as the user's own base URL says, as it does without Cordon.
  if (head.used.length > modelKeys.used.length && scheme === "http" && !isLoopback(target.host)) {
    throw new Refusal("denied", target, `${head.used.join(" and ")} would travel unencrypted; use https`);
  }
  const way = [scheme, formatTarget(target), ...route.addresses].join(" ");
  const socket = (onSent && upstream.idle.take(way)) ?? (await openFor(upstream, route, scheme));
  if (onSent) socket.once("free", () => upstream.idle.keep(way, socket));
  const misplaced = misplacedSecret(head, cleared.secrets);
  if (!route.inside)
    await upstream.recordAllowed(socket, target, { secrets: head.used, misplaced, withheld });
  const viaProxy = scheme === "http" ? route.proxy : undefined;
  const path = viaProxy ? `http://${hostHeader(outbound)}${head.path}` : head.path;
  const headers = {
    ...head.headers,
    ...viaProxy?.headers,
    connection: onSent ? "keep-alive" : (head.headers.connection ?? "close"),
  };
  onSent?.();
  const reply = await send(socket, { ...outbound, path, headers }, limits).catch((error) => {
    socket.destroy();
    throw error;
  });
  return isMasked ? maskReply(reply, new Mask(masked, head.rewritten), outbound.method, limits) : reply;
}

/** Sends one HTTP request under the policy, and through the meter. */
export function exchange(context: ExchangeContext, given: OutboundRequest): Promise<Reply> {
  const { upstream, meter } = context;
  return upstream.attempt(given.target, async () => {
    const cleared = await checkRules(context, await upstream.route(given.target, given.scheme), given);
    const outbound = { ...given, path: cleared.path };
    if (!meter || cleared.route.inside) return forward(context, cleared, outbound);
    const reply = await meter.pass(outbound, (request, onSent) => forward(context, cleared, request, onSent));
    // A call that the meter refused opened no connection, and is not one that failed.
    upstream.record.answered(given.target);
    return reply;
  });
}
