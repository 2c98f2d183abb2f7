import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { request } from "node:http";
import { connect, isIP, type LookupFunction, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { messageOf, systemCodeOf } from "../errors.js";
import {
  bareHost,
  canonicalHost,
  decideRoute,
  formatTarget,
  hostPatterns,
  isLocalhost,
  mayGoUnresolved,
  type NetworkPolicy,
  namingPattern,
  patternFor,
  type Resolver,
  type RouteDecision,
  type Target,
} from "../policy/index.js";
import type { CompanyProxy } from "./company-proxy.js";
import { readsInto } from "./direct-reads.js";
import { type AskAboutHost, HostQuestions } from "./host-questions.js";
import { IdleConnections } from "./idle-connections.js";
import type { EgressLimits } from "./limits.js";
import { type Connection, ConnectionRecord, Refusal, type SecretUse } from "./record.js";
import { trustedRoots } from "./trusted-roots.js";

const NEXT_ADDRESS_MS = 1000;
const LOOKUP_KEPT_MS = 30_000;
const ENDED = "the call ended";
const UNANSWERED = "no network permission covers it, and the run ended before anyone answered";
const DECLINED = "no network permission covers it, and the answer was no";

/** A target that the policy allows, and the way to it. */
export interface Route {
  target: Target;
  addresses: string[];
  proxy?: CompanyProxy;
  /** Already connected to a server of the sandbox's own. No secret goes there, and it is not recorded. */
  inside?: Socket;
}

export interface UpstreamOptions extends NetworkPolicy {
  /** The user's environment, for a company proxy and extra certificate authorities. */
  env: Record<string, string | undefined>;
  limits: EgressLimits;
  resolve?: Resolver;
  reachesAll?: true;
  onConnection?: (connection: Connection) => Promise<void>;
  askAboutHost?: AskAboutHost;
  /** Connects to a port on the sandbox's own loopback, if anything listens there. */
  connectInside: (port: number) => Promise<Socket | undefined>;
}

async function systemResolver(name: string): Promise<string[]> {
  const found = await lookup(name, { all: true }).catch(() => []);
  return found.map(({ address }) => address);
}

/** The only place where Cordon opens a connection for a skill. */
export class Upstream {
  readonly record: ConnectionRecord;
  readonly idle = new IdleConnections();
  private readonly questions: HostQuestions;
  /** The targets that were denied because the call ended while a question about them was open. */
  private readonly unanswered = new Set<string>();
  private readonly lookups = new Map<string, Promise<string[]>>();
  private readonly sockets = new Set<Socket>();
  closed = false;

  constructor(private readonly options: UpstreamOptions) {
    this.record = new ConnectionRecord(options.limits.targets, options.onConnection);
    this.questions = new HostQuestions(options, options.limits, options.askAboutHost);
  }

  get policy(): NetworkPolicy {
    return this.options;
  }

  /** Whether the policy is to block all. */
  get offline(): boolean {
    return hostPatterns(this.options.network).length === 0;
  }

  /** Runs one connection attempt. Whatever goes wrong is recorded and comes out as a `Refusal`. */
  async attempt<T>(target: Target, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (error) {
      const reason = messageOf(error) || (systemCodeOf(error) ?? "unknown error");
      const refusal = error instanceof Refusal ? error : new Refusal("failed", target, reason);
      this.questions.spendPass(target);
      if (!this.unanswered.has(formatTarget(target))) await this.record.refused(refusal);
      throw refusal;
    }
  }

  /** Applies the policy. A name is resolved once in a call, so it cannot be rebound after the check. */
  async route(target: Target, scheme: "http" | "https"): Promise<Route> {
    const { env, limits } = this.options;
    if (!this.record.reserve(target)) {
      throw new Refusal("denied", target, `one call may contact at most ${limits.targets} targets`);
    }
    let policy = this.questions.policyFor(target);
    let decision = await this.decide(policy, target);
    if (!decision.allowed) {
      const own = await this.routeInside(target);
      if (own) return own;
      const widened = await this.questions.ask(target);
      if (widened) [policy, decision] = [widened, await this.decide(widened, target)];
    }
    if (!decision.allowed) {
      // The sandbox may have started its own server while the question was open.
      const own = this.options.askAboutHost && !this.closed && (await this.routeInside(target));
      if (own) return own;
      const reason = decision.pattern && this.questions.isDeclined(target) ? DECLINED : decision.reason;
      throw new Refusal("denied", target, reason, decision.pattern);
    }

    const { companyProxyFor } = await import("./company-proxy.js");
    const proxy = companyProxyFor(env, scheme, target, decision.addresses);
    if (decision.addresses.length > 0) return { target, addresses: decision.addresses, proxy };
    // Behind a company proxy, outside names often resolve only there.
    if (proxy && (this.options.reachesAll || mayGoUnresolved(policy, target)))
      return { target, addresses: [], proxy };
    if (proxy) {
      const reason = "it looks like an intranet name, and no permission names it";
      throw new Refusal("denied", target, reason, namingPattern(this.options, target, patternFor(target)));
    }
    this.lookups.delete(target.host);
    throw new Refusal("failed", target, "the name did not resolve");
  }

  /** Whether connections to the target are waiting for a person's answer. */
  isAsking(target: Target): boolean {
    return this.questions.isAsking(target);
  }

  /** Call it when the sandbox starts to listen on a port. Connections that wait for an answer about it go there. */
  listensInside(port: number): void {
    // Earlier tries were the skill waiting for its own server to start.
    for (const host of ["localhost", "127.0.0.1", "[::1]"]) this.record.withdraw({ host, port });
    this.questions.withdrawLocalPort(port);
  }

  /** A byte stream to the target. Name the socket that it will be piped to, if any, for a faster path. */
  async open({ target, addresses, proxy, inside }: Route, pipedTo?: Socket): Promise<Socket> {
    if (inside) return inside;
    if (proxy) return this.tunnelThrough(await this.openProxy(proxy), proxy, target);
    const checked = addresses.map(bareHost).map((address) => ({ address, family: isIP(address) }));
    const pinned: LookupFunction = (_name, _options, done) => process.nextTick(done, null, checked);
    const socket: Socket = connect({
      host: bareHost(target.host),
      port: target.port,
      lookup: pinned,
      autoSelectFamily: true,
      autoSelectFamilyAttemptTimeout: NEXT_ADDRESS_MS,
      allowHalfOpen: true,
      noDelay: true,
      onread: pipedTo && readsInto(pipedTo, () => socket.resume()),
    });
    // Nothing may reach the client before the proxy's own answer.
    if (pipedTo) socket.pause();
    return this.established(socket, "connect");
  }

  /** A connection that cannot be logged is closed unused. */
  async recordAllowed(socket: Socket, target: Target, secrets?: SecretUse): Promise<void> {
    this.questions.spendPass(target);
    try {
      await this.record.allowed(target, secrets);
    } catch (error) {
      socket.destroy();
      throw error;
    }
  }

  async openTls(route: Route): Promise<Socket> {
    return this.secure(await this.open(route), bareHost(route.target.host));
  }

  async openProxy({ host, port, secure }: CompanyProxy): Promise<Socket> {
    const socket = await this.established(connect({ host, port, noDelay: true }), "connect");
    return secure ? this.secure(socket, host) : socket;
  }

  close(): void {
    this.closed = true;
    for (const target of this.questions.close()) {
      this.unanswered.add(formatTarget(target));
      void this.record.refused(new Refusal("denied", target, UNANSWERED, patternFor(target)));
    }
    for (const socket of this.sockets) socket.destroy(new Error(ENDED));
  }

  private async decide(policy: NetworkPolicy, target: Target): Promise<RouteDecision> {
    const decision: RouteDecision = this.options.reachesAll
      ? { allowed: true, addresses: await this.resolveForAWhile(target.host) }
      : await decideRoute(policy, target, (name) => this.resolveOnce(name));
    if (this.closed) throw new Error(ENDED);
    return decision;
  }

  /** The way to the sandbox's own server, if the target is on localhost and it has one there. */
  private async routeInside(target: Target): Promise<Route | undefined> {
    const inside = isLocalhost(target.host) ? await this.options.connectInside(target.port) : undefined;
    if (inside === undefined) return undefined;
    this.track(inside);
    this.listensInside(target.port);
    return { target, addresses: [], inside };
  }

  private resolveOnce(name: string): Promise<string[]> {
    const found = this.lookups.get(name) ?? (this.options.resolve ?? systemResolver)(name);
    this.lookups.set(name, found);
    return found;
  }

  /** Where no address is refused, a name may move. */
  private async resolveForAWhile(host: string): Promise<string[]> {
    if (!this.lookups.has(host)) {
      this.lookups.set(host, systemResolver(bareHost(host)));
      setTimeout(() => this.lookups.delete(host), LOOKUP_KEPT_MS).unref();
    }
    return (await this.resolveOnce(host)).flatMap((address) => canonicalHost(address) ?? []);
  }

  private secure(socket: Socket, host: string): Promise<Socket> {
    socket.allowHalfOpen = false;
    const secured = connectTls({
      socket,
      host,
      servername: isIP(host) ? undefined : host,
      secureContext: trustedRoots(this.options.env).context(),
      // Stated, so that NODE_TLS_REJECT_UNAUTHORIZED cannot hand a secret to an impostor.
      rejectUnauthorized: true,
    });
    return this.established(secured, "secureConnect");
  }

  private async tunnelThrough(socket: Socket, proxy: CompanyProxy, target: Target): Promise<Socket> {
    const path = formatTarget(target);
    const headers = { host: path, ...proxy.headers };
    const asked = request({ method: "CONNECT", path, headers, createConnection: () => socket }).end();
    const [{ statusCode }, , early] = await this.inTime(socket, once(asked, "connect"));
    if (statusCode !== 200) {
      socket.destroy();
      throw new Error(`your proxy answered ${statusCode}`);
    }
    socket.unshift(early);
    return socket;
  }

  private track(socket: Socket): void {
    this.sockets.add(socket);
    socket.on("close", () => this.sockets.delete(socket)).on("error", () => socket.destroy());
    if (this.closed) socket.destroy(new Error(ENDED));
  }

  private async established(socket: Socket, event: string): Promise<Socket> {
    this.track(socket);
    await this.inTime(socket, once(socket, event));
    return socket;
  }

  private inTime<T>(socket: Socket, step: Promise<T>): Promise<T> {
    const { handshakeMs } = this.options.limits;
    const timer = setTimeout(
      () => socket.destroy(new Error(`no answer in ${handshakeMs / 1000} s`)),
      handshakeMs,
    );
    return step.finally(() => clearTimeout(timer));
  }
}
