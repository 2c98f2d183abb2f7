import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { Socket } from "node:net";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { TLSSocket } from "node:tls";
import { systemCodeOf } from "../errors.js";
import {
  decideRequest,
  formatTarget,
  isLocalhost,
  parseTarget,
  type Target,
  targetOfUrl,
} from "../policy/index.js";
import { type ExchangeContext, exchange, type OutboundRequest } from "./exchange.js";
import { hasLogin } from "./login.js";
import { modelsAt } from "./model-keys.js";
import { opensWithHttp } from "./plain-http.js";
import { Refusal } from "./record.js";
import { loginsAt } from "./registry-logins.js";
import { readBytes, readSocksRequest, SOCKS_VERSION, socksReply } from "./socks.js";
import { secretsFor } from "./substitution.js";
import { finishUploads, type Tunnel } from "./uploads.js";
import { ProxyRequest, responseTo } from "./websocket-handshake.js";

const TLS_HANDSHAKE = 0x16;
const HTTP_PORT = 80;
const HTTPS_PORT = 443;
/** What Node's parser says of bytes that do not begin an HTTP/1 request. */
const NOT_HTTP = /^HPE_(INVALID_(METHOD|URL|CONSTANT|VERSION)|PAUSED_H2_UPGRADE)$/;

const LOGIN_NEEDED =
  'HTTP/1.1 407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm="cordon"\r\n' +
  "Content-Length: 0\r\nConnection: close\r\n\r\n";

type Origin = Pick<OutboundRequest, "scheme" | "target">;

/** Tells a client, in its own protocol, whether its tunnel is open. */
type Answer = (refusal?: Refusal) => string | Buffer;

const statusOf = (refusal: Refusal) => (refusal.outcome === "denied" ? 403 : 502);

// Clients show the reason phrase of a failed CONNECT and drop its body.
const reasonPhrase = (refusal: Refusal) => refusal.message.replace(/[^ -~]/g, " ");

const connectAnswer: Answer = (refusal) =>
  refusal
    ? `HTTP/1.1 ${statusOf(refusal)} ${reasonPhrase(refusal)}\r\nContent-Length: 0\r\n\r\n`
    : "HTTP/1.1 200 Connection established\r\n\r\n";

async function firstByte(socket: Socket): Promise<number> {
  const byte = await readBytes(socket, 1);
  socket.unshift(byte);
  return byte.readUInt8();
}

/** Inside a tunnel the destination is already fixed; otherwise the request line names it. */
function destinationOf(line: string, origin?: Origin): (Origin & { path: string }) | undefined {
  if (origin) return line.startsWith("/") ? { ...origin, path: line } : undefined;
  const [, base = "", rest = ""] = /^(https?:\/\/[^/?#]+)([^#]*)/i.exec(line.replace(/^ws/i, "http")) ?? [];
  const target = URL.canParse(base) ? targetOfUrl(new URL(base)) : undefined;
  const scheme = /^https/i.test(base) ? "https" : "http";
  return target && { scheme, target, path: rest.startsWith("/") ? rest : `/${rest}` };
}

/** Joins a client to an open WebSocket, until the server has no more to send or either side fails. */
async function carryFrames(client: Socket, fromServer: Readable, server: Socket): Promise<void> {
  client.pipe(server);
  try {
    await pipeline(fromServer, client);
  } finally {
    server.destroy();
    // Closing with bytes unread would reset the connection, and could lose the last frames.
    client.unpipe(server).resume();
  }
}

/** Serves HTTP, CONNECT and SOCKS5 to one sandbox. Everything that arrives here is untrusted. */
export class EgressProxy {
  private readonly http;
  private readonly clients = new Set<Socket>();
  private readonly tunnels = new Map<Socket, Tunnel>();
  private readonly origins = new WeakMap<Socket, Origin>();
  private readonly deadlines = new WeakMap<Socket, NodeJS.Timeout>();
  private inFlight = 0;

  constructor(
    private readonly context: ExchangeContext,
    private readonly password?: string,
  ) {
    this.http = createServer({
      IncomingMessage: ProxyRequest,
      maxHeaderSize: context.limits.headerBytes,
      requireHostHeader: false,
    })
      .on("request", (request, response) => this.relay(request, response).catch(() => response.destroy()))
      .on("upgrade", (request: IncomingMessage, _socket, early) => {
        request.socket.unshift(early);
        this.relay(request, responseTo(request), true).catch(() => request.socket.destroy());
      })
      .on("connect", (request: IncomingMessage, _socket, early) => {
        const { url = "", socket } = request;
        if (!this.admits(request)) return void socket.end(LOGIN_NEEDED, () => socket.destroy());
        const target = this.origins.has(socket) ? undefined : parseTarget(url);
        if (!target) return void socket.end("HTTP/1.1 400 Expected CONNECT host:port\r\n\r\n");
        socket.unshift(early);
        this.tunnel(socket, target, connectAnswer).catch(() => socket.destroy());
      });
    // `expectRequest` bounds the wait between requests.
    this.http.keepAliveTimeout = 0;
  }

  accept(client: Socket, forwardTo?: Target, onAnswer?: (connected: boolean) => void): void {
    const { upstream, limits } = this.context;
    if (client.destroyed || upstream.closed) return void client.destroy();
    if (this.clients.size >= limits.connections) return void this.turnAway(client, forwardTo);
    this.clients.add(client);
    client.setNoDelay().on("close", () => {
      this.clients.delete(client);
      this.tunnels.delete(client);
    });
    const answer: Answer = (refusal) => {
      onAnswer?.(refusal === undefined);
      return "";
    };
    const served = forwardTo ? this.tunnel(client, forwardTo, answer) : this.dispatch(client);
    served.catch(() => client.destroy());
  }

  /** Call when a call's command has ended. What cannot be delivered in time is recorded as a failure. */
  async finishUploads(staysUp: boolean, signals: AbortSignal[]): Promise<void> {
    const { upstream, limits } = this.context;
    const deadline = performance.now() + limits.uploadMs;
    const giveUp = () => performance.now() > deadline || signals.some(({ aborted }) => aborted);
    const allowed = [...this.tunnels.values()].filter(({ target }) => !upstream.isAsking(target));
    for (const { target } of await finishUploads(allowed, staysUp, giveUp))
      await upstream.record.refused(new Refusal("failed", target, "not all that the run sent was delivered"));
  }

  dropClients(): void {
    for (const client of this.clients) client.destroy();
  }

  private turnAway(client: Socket, target?: Target): void {
    const { upstream, limits } = this.context;
    const reason = `a run may have at most ${limits.connections} connections open`;
    if (target) void upstream.record.refused(new Refusal("failed", target, reason));
    client.destroy();
  }

  /** A request inside a tunnel was admitted with the tunnel. */
  private admits({ socket, headers }: IncomingMessage): boolean {
    const { password } = this;
    return !password || this.origins.has(socket) || hasLogin(headers["proxy-authorization"], password);
  }

  /** A deadline rather than an idle timer, which a client could reset with one byte at a time. */
  private expectRequest(client: Socket, onLate?: () => void): void {
    if (!this.deadlines.has(client)) client.once("close", () => this.requestArrived(client));
    this.requestArrived(client);
    const giveUp = () => {
      onLate?.();
      client.destroy();
    };
    this.deadlines.set(client, setTimeout(giveUp, this.context.limits.handshakeMs).unref());
  }

  private requestArrived(client: Socket): void {
    clearTimeout(this.deadlines.get(client));
  }

  private async dispatch(client: Socket): Promise<void> {
    this.expectRequest(client);
    if ((await firstByte(client)) !== SOCKS_VERSION) return void this.http.emit("connection", client);
    const target = await readSocksRequest(client, this.password);
    if (target) await this.tunnel(client, target, (refusal) => socksReply(refusal?.outcome ?? "allowed"));
  }

  private async tunnel(client: Socket, target: Target, answer: Answer): Promise<void> {
    const { upstream, secrets, registries, models, limits, meter } = this.context;
    // A client that leaves frees its own place, but the connection that it asked for is still being opened.
    if (this.inFlight >= limits.connections) return this.turnAway(client, target);
    this.requestArrived(client);
    const tunnel: Tunnel = { client, target };
    this.tunnels.set(client, tunnel);
    this.inFlight += 1;
    const hasSecret =
      [secretsFor(secrets, target), loginsAt(registries.logins, target), modelsAt(models, target)].flat()
        .length > 0;
    const scheme = target.port === HTTP_PORT ? "http" : "https";
    let hasOnlyRules = false;
    let servesModels = false;
    /** A model on a host that nobody named is still metered if it is called without TLS. */
    let mayCarryCalls = false;
    const remote = await upstream
      .attempt(target, async () => {
        const route = await upstream.route(target, scheme);
        if (route.inside) return route.inside;
        const unread = await decideRequest(upstream.policy, route, []);
        hasOnlyRules = !unread.allowed;
        servesModels = meter?.readsTunnels === true && (await meter.servesModels(target));
        mayCarryCalls = meter?.readsTunnels === true && target.port !== HTTPS_PORT;
        // Node tunnels even plain HTTP, and company proxies commonly refuse a tunnel to its port.
        if (!unread.allowed || hasSecret || servesModels || (route.proxy && scheme === "http"))
          return undefined;
        const socket = await upstream.open(
          { ...route, addresses: unread.addresses },
          mayCarryCalls ? undefined : client,
        );
        await upstream.recordAllowed(socket, target);
        return socket;
      })
      .catch((refusal: Refusal) => refusal);
    this.inFlight -= 1;
    if (remote && !(remote instanceof Refusal)) tunnel.remote = remote;
    else this.tunnels.delete(client);
    if (remote instanceof Refusal) return void client.end(answer(remote), () => client.destroy());
    client.write(answer());
    if (!remote || (mayCarryCalls && (await opensWithHttp(client, remote)))) {
      remote?.destroy();
      this.tunnels.delete(client);
      return this.readAsHttp(client, target, {
        opensTls: hasSecret || hasOnlyRules || servesModels,
        hasOnlyRules,
      });
    }

    client.setTimeout(limits.idleMs, () => client.destroy());
    // Each direction ends by itself, so a client that has finished sending still gets its reply.
    await Promise.all([pipeline(client, remote), pipeline(remote, client)]).finally(() => remote.destroy());
  }

  /** A host with a secret, with only rules or with models gets no opaque tunnel, so that its requests can be read. */
  private async readAsHttp(
    client: Socket,
    target: Target,
    { opensTls, hasOnlyRules }: { opensTls: boolean; hasOnlyRules: boolean },
  ): Promise<void> {
    const reason = "only rules allow this host, and the client sent no HTTP/1 request";
    const recordNotHttp = () => {
      if (hasOnlyRules)
        void this.context.upstream.record.refused(
          new Refusal("denied", target, reason, formatTarget(target)),
        );
    };
    this.expectRequest(client, recordNotHttp);
    let stream = client;
    if ((await firstByte(client)) === TLS_HANDSHAKE && opensTls) {
      const { processAuthority } = await import("./authority.js");
      const secureContext = await (await processAuthority()).contextFor(target.host);
      if (client.destroyed) return;
      stream = new TLSSocket(client, { isServer: true, secureContext, ALPNProtocols: ["http/1.1"] });
      stream.on("error", () => client.destroy());
      this.requestArrived(client);
      this.expectRequest(stream, recordNotHttp);
    }
    stream.on("error", (error) => NOT_HTTP.test(systemCodeOf(error) ?? "") && recordNotHttp());
    this.origins.set(stream, { scheme: stream === client ? "http" : "https", target });
    this.http.emit("connection", stream);
  }

  private async relay(
    request: IncomingMessage,
    response: ServerResponse,
    opensWebSocket = false,
  ): Promise<void> {
    const { socket, headers, method = "GET", url = "" } = request;
    if (!this.admits(request)) return void socket.end(LOGIN_NEEDED, () => socket.destroy());
    const destination = destinationOf(url, this.origins.get(socket));
    if (!destination)
      return void response.writeHead(400, { connection: "close" }).end("Expected a full URL\n");
    // Pipelining would otherwise turn one connection into any number of upstream ones.
    if (this.inFlight >= this.context.limits.connections) return void socket.destroy();

    this.requestArrived(socket);
    this.inFlight += 1;
    const left = new AbortController();
    const leave = () => left.abort();
    socket.setMaxListeners(0).once("close", leave);
    try {
      const body = opensWebSocket ? undefined : request;
      const outbound = { ...destination, method, headers, body, opensWebSocket, signal: left.signal };
      const reply = await exchange(this.context, outbound);
      response.writeHead(reply.status, reply.statusText, reply.headers).flushHeaders();
      if (reply.webSocket) await carryFrames(socket, reply.body, reply.webSocket);
      else await pipeline(reply.body, response, { signal: left.signal });
    } catch (error) {
      leave();
      if (!(error instanceof Refusal)) throw error;
      // A script that checks for a network, or for its own server, would take even a 403 to mean that it is up.
      const unanswered = this.context.upstream.offline || isLocalhost(error.target.host);
      if (error.outcome === "denied" && unanswered && !error.request) return void socket.destroy();
      response
        .writeHead(statusOf(error), reasonPhrase(error), { connection: "close" })
        .end(`${error.message}\n`);
    } finally {
      this.inFlight -= 1;
      socket.off("close", leave);
      this.expectRequest(socket);
    }
  }
}
