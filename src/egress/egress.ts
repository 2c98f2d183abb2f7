import type { Socket } from "node:net";
import { valuesToMask } from "../audit/index.js";
import { hostPatterns, isRule, type Permissions, type Resolver, type Target } from "../policy/index.js";
import { type ExchangeContext, exchange, type OutboundRequest, type Reply } from "./exchange.js";
import { withRegistries } from "./guest-setup.js";
import { EGRESS_LIMITS, type EgressLimits } from "./limits.js";
import { gatewaysOf } from "./meter/endpoints.js";
import { Meter, type Metering } from "./meter/meter.js";
import { loadPrices } from "./meter/prices.js";
import type { ModelAccess } from "./model-keys.js";
import { EgressProxy } from "./proxy.js";
import type { Connection } from "./record.js";
import type { CallRegistries } from "./registry-logins.js";
import type { Secret } from "./substitution.js";
import { Upstream, type UpstreamOptions } from "./upstream.js";

/** What one call may reach, and with which secrets. */
export interface CallNetworkPolicy {
  permissions: Pick<Permissions, "network" | "secrets"> & { env?: string[] };
  secretValues: Record<string, string>;
  registries?: CallRegistries;
  /** An agent's model endpoints, with the keys that it holds placeholders for. */
  models?: ModelAccess[];
  deniedHosts: string[];
  /** The user's environment, for a company proxy and extra certificate authorities. */
  env: Record<string, string | undefined>;
  resolve?: Resolver;
  /** Who pays for model calls. Without it, they pass as any request does. */
  metering?: Metering;
  /** For a program of the user's own that is only metered: no address is refused. */
  reachesAll?: true;
  limits?: Partial<EgressLimits>;
  /** Is told of each connection. Nothing is sent on an allowed one until this resolves. */
  onConnection?: UpstreamOptions["onConnection"];
  /** Without it, a host that no permission covers is denied at once. */
  askAboutHost?: UpstreamOptions["askAboutHost"];
  /** Connects to a port of localhost that another sandbox of the same skill serves, if one does. */
  connectBeside?: UpstreamOptions["connectInside"];
}

/** The traffic of one call. */
export class Egress {
  private readonly context: ExchangeContext;
  private readonly proxy: EgressProxy;

  constructor(
    { permissions, secretValues, registries, metering, ...policy }: CallNetworkPolicy,
    readonly placeholders: Record<string, string>,
    connectInside: UpstreamOptions["connectInside"],
    password?: string,
  ) {
    const limits = { ...EGRESS_LIMITS, ...policy.limits };
    const secrets = Object.entries(secretValues).flatMap(([name, value]): Secret[] => {
      const [binding, placeholder] = [permissions.secrets[name], placeholders[name]];
      return binding && placeholder ? [{ ...binding, name, value, placeholder }] : [];
    });
    const network = withRegistries(permissions.network, registries);
    const upstream = new Upstream({
      ...policy,
      network,
      registryRules: registries?.rules,
      limits,
      connectInside,
    });
    const hiddenValues = valuesToMask(permissions.env ?? [], policy.env);
    const ownRules = hostPatterns(permissions.network).filter(isRule);
    this.context = {
      upstream,
      secrets,
      models: policy.models ?? [],
      ownRules,
      registries: registries ?? { rules: [], logins: [] },
      hiddenValues,
      meter: metering && new Meter(metering, gatewaysOf(policy.env, policy.models), policy.env),
      limits,
    };
    this.proxy = new EgressProxy(this.context, password);
  }

  /** Serves a connection from the sandbox. With `forwardTo`, it is a tunnel to that target. */
  accept(client: Socket, forwardTo?: Target, onAnswer?: (connected: boolean) => void): void {
    this.proxy.accept(client, forwardTo, onAnswer);
  }

  /** Sends a request from the host, exactly as if the sandbox had. */
  request(outbound: OutboundRequest): Promise<Reply> {
    return exchange(this.context, outbound);
  }

  /** Loads now what the first model call would otherwise wait for. */
  async prepareMeter(): Promise<void> {
    await loadPrices();
  }

  isAsking(target: Target): boolean {
    return this.context.upstream.isAsking(target);
  }

  listensInside(port: number): void {
    this.context.upstream.listensInside(port);
  }

  finishUploads(staysUp: boolean, signals: AbortSignal[]): Promise<void> {
    return this.proxy.finishUploads(staysUp, signals);
  }

  connections(): Connection[] {
    return this.context.upstream.record.connections();
  }

  end(): Connection[] {
    this.context.upstream.close();
    this.proxy.dropClients();
    return this.connections();
  }
}
