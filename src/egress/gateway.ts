import { randomBytes } from "node:crypto";
import type { Server, Socket } from "node:net";
import { hostPatterns, isRule, type Permissions } from "../policy/index.js";
import { DirectConnections } from "./direct.js";
import type { CallNetworkPolicy, Egress } from "./egress.js";
import { type GuestSetup, type Places, type Ports, proxyVariables, sandboxPorts } from "./guest-setup.js";
import { EGRESS_LIMITS } from "./limits.js";
import type { Connection } from "./record.js";

interface Call {
  policy: CallNetworkPolicy;
  loading?: Promise<Egress>;
  egress?: Egress;
}

/**
 * One sandbox's way out: its listeners and placeholders, which last as long as it does. What is allowed, the
 * secrets' values and the record belong to a call, and between calls nothing passes.
 */
export class Gateway {
  /** Where the launcher must listen, on the sandbox's loopback. */
  readonly ports: Ports;
  /** What stands in for each secret, by name. */
  readonly placeholders: Record<string, string>;
  readonly direct: DirectConnections;
  private readonly listeners: Server[] = [];
  private dial?: (port: number) => Promise<Socket | undefined>;
  private call?: Call;
  private password?: string;

  constructor(
    private readonly network: Permissions["network"],
    secretNames: string[],
    /** Connections to models are opened for the meter, so clients must trust Cordon's authority. */
    private readonly metersTls = false,
  ) {
    this.ports = sandboxPorts(network);
    this.direct = new DirectConnections(network, () => this.egress());
    this.placeholders = Object.fromEntries(
      secretNames.map((name) => [name, `cordon-secret-${randomBytes(12).toString("hex")}`]),
    );
  }

  /** The variables and files that the sandbox needs. `env` is the user's. With `mayAsk`, a yes can add a host. */
  async guest(
    places: Places,
    env: CallNetworkPolicy["env"],
    mayAsk = false,
    hasModels = false,
  ): Promise<GuestSetup> {
    const hasSecrets = Object.keys(this.placeholders).length > 0;
    // With nothing to reach, the proxy is there only to name what it refuses.
    if (!hasSecrets && !mayAsk && hostPatterns(this.network).length === 0)
      return { files: {}, env: proxyVariables(places) };
    const { fullSetup } = await import("./client-setup.js");
    const setup = await fullSetup(
      places,
      env,
      hasSecrets || hasModels || this.metersTls || hostPatterns(this.network).some(isRule),
    );
    return { ...setup, env: { ...setup.env, ...this.placeholders } };
  }

  /** From now on, serves only clients that give the password that this returns. */
  requirePassword(): string {
    this.password = randomBytes(24).toString("hex");
    return this.password;
  }

  /** Takes over a listener: the proxy's, or that of a forwarded port. */
  serve(listener: Server, port = this.ports.proxy): void {
    const forwardTo = port === this.ports.proxy ? undefined : { host: "localhost", port };
    this.listeners.push(listener);
    listener.maxConnections = EGRESS_LIMITS.connections;
    // A failed accept, as when descriptors run out, costs one client and must not end the host.
    listener.on("error", () => {});
    listener.on("connection", (client) => {
      client.on("error", () => client.destroy());
      client.allowHalfOpen = true;
      this.egress().then(
        (egress) => egress.accept(client, forwardTo),
        () => client.destroy(),
      );
    });
  }

  /** Lets requests for a localhost port that no permission names reach the sandbox's own server. */
  reachInsideWith(dial: (port: number) => Promise<Socket | undefined>): void {
    const { proxy, forwarded } = this.ports;
    // Dialling one of Cordon's own listeners would only come back here.
    this.dial = async (port) => (port === proxy || forwarded.includes(port) ? undefined : dial(port));
  }

  onListening(port: number): void {
    this.call?.loading?.then(
      (egress) => egress.listensInside(port),
      () => {},
    );
  }

  beginCall(policy: CallNetworkPolicy): void {
    if (this.call) throw new Error("a gateway serves one call at a time");
    this.call = { policy };
  }

  /** The present call's traffic. Most calls make none, so the proxy is loaded for the first connection. */
  async egress(): Promise<Egress> {
    const { call, placeholders } = this;
    if (!call) throw new Error("no call is in progress");
    call.loading ??= import("./egress.js").then(({ Egress }) => {
      if (this.call !== call) throw new Error("the call ended");
      const connectInside = async (port: number) =>
        (await this.dial?.(port)) ?? call.policy.connectBeside?.(port);
      call.egress = new Egress(call.policy, placeholders, connectInside, this.password);
      return call.egress;
    });
    return call.loading;
  }

  /** Lets what the call wrote to its sockets arrive, unless one of `signals` aborts. */
  async finishUploads(staysUp: boolean, signals: AbortSignal[]): Promise<void> {
    await this.call?.egress?.finishUploads(staysUp, signals);
  }

  connectionsSoFar(): Connection[] {
    return this.call?.egress?.connections() ?? [];
  }

  /** Closes what the call left open, so that none of its traffic is counted to the next, and gives its record. */
  endCall(): Connection[] {
    const connections = this.call?.egress?.end() ?? [];
    this.call = undefined;
    return connections;
  }

  close(): void {
    for (const listener of this.listeners.splice(0)) listener.close();
    this.direct.close();
    this.endCall();
  }
}
