import { formatTarget, isLocalhost, type Target } from "../policy/index.js";

/** The connections of one call that went to one place with one outcome. */
export interface Connection {
  /** `host:port`. */
  target: string;
  /** For a request that the host's rules refused, its method and path, with no query and no secret. */
  request?: string;
  /** `failed` means allowed, but the other end was not reached or not trusted. */
  outcome: "allowed" | "denied" | "failed";
  /** Tunnels and HTTP requests. */
  count: number;
  /** The names of the secrets that were sent. */
  secrets?: string[];
  reason?: string;
  /** For a denial, the network permission that would lift it. */
  pattern?: string;
  /** It was denied, and went to a package registry. */
  isRegistry?: true;
  /** A secret whose placeholder went where it is not bound, spelled as the binding that would cover that. */
  misplaced?: string;
  withheld?: Withheld;
}

/** A secret that was left out of an allowed request because no rule matched, and the rule that would match. */
export interface Withheld {
  name: string;
  pattern?: string;
}

/** What became of the secrets in one request. */
export type SecretUse = Pick<Connection, "secrets" | "misplaced" | "withheld">;

/** Connections with the same key are counted together. */
export const connectionKey = ({ outcome, target, request }: Omit<Connection, "count">): string =>
  [outcome, target, request].filter(Boolean).join(" ");

/** Why a connection was not made. The message is safe to show to the skill. */
export class Refusal extends Error {
  constructor(
    readonly outcome: "denied" | "failed",
    readonly target: Target,
    readonly reason: string,
    readonly pattern?: string,
    readonly request?: string,
  ) {
    const verb = outcome === "denied" ? "denied" : "could not complete";
    super(`Cordon ${verb} the ${request ? "request" : "connection"} to ${formatTarget(target)}: ${reason}`);
  }
}

const OVERFLOW = "(further targets)";
/** @limit Different refused requests listed for a run; more are counted together */
const MAX_REFUSED_REQUESTS = 100;
const FURTHER_REQUESTS = {
  request: "(further requests)",
  reason: `rules refused more than ${MAX_REFUSED_REQUESTS} different requests`,
  pattern: undefined,
};

export class ConnectionRecord {
  private readonly entries = new Map<string, Connection>();
  private readonly targets = new Set<string>();
  private readonly answeredTargets = new Set<string>();
  private readonly refusedRequests = new Set<string>();

  constructor(
    private readonly maxTargets: number,
    private readonly log?: (connection: Connection) => Promise<void>,
  ) {}

  /** Makes room for a target, or says that there is none. */
  reserve(target: Target): boolean {
    if (this.targets.size < this.maxTargets) this.targets.add(formatTarget(target));
    return this.targets.has(formatTarget(target));
  }

  /** Await this before sending anything: it throws if the connection cannot be logged. */
  async allowed(target: Target, { secrets = [], misplaced, withheld }: SecretUse = {}): Promise<void> {
    const connection = { target: formatTarget(target), outcome: "allowed" } as const;
    await this.log?.({
      ...connection,
      count: 1,
      misplaced,
      withheld,
      ...(secrets.length > 0 && { secrets }),
    });
    const entry = this.count(connection);
    if (misplaced) entry.misplaced ??= misplaced;
    if (withheld) entry.withheld ??= withheld;
    if (secrets.length > 0) entry.secrets = [...new Set([...(entry.secrets ?? []), ...secrets])];
  }

  async refused({ target, outcome, reason, pattern, request }: Refusal): Promise<void> {
    const connection = this.reserve(target)
      ? this.bounded({ target: formatTarget(target), outcome, reason, pattern, ...(request && { request }) })
      : { target: OVERFLOW, outcome, reason };
    this.count(connection);
    // The skill may be waiting for a server of its own, which only the end of the call shows.
    if (outcome === "denied" && !request && isLocalhost(target.host)) return;
    // The refusal stands whether or not it can be logged now.
    await this.log?.({ ...connection, count: 1 }).catch(() => {});
  }

  /** Notes that a request to the target was answered, though perhaps with no connection. */
  answered(target: Target): void {
    this.answeredTargets.add(formatTarget(target));
  }

  /** Forgets a target that has turned out to be inside the sandbox. */
  withdraw(target: Target): void {
    this.entries.delete(`denied ${formatTarget(target)}`);
    this.targets.delete(formatTarget(target));
  }

  connections(): Connection[] {
    const entries = [...this.entries.values()].map((entry) => ({ ...entry }));
    const settled = new Set(entries.map(({ target }) => target));
    // A lookup or a first packet may have left the machine although nothing had answered yet.
    const unanswered = [...this.targets]
      .filter((target) => !settled.has(target) && !this.answeredTargets.has(target))
      .map(
        (target): Connection => ({
          target,
          outcome: "failed",
          reason: "it was not completed when the call ended",
          count: 1,
        }),
      );
    return [...entries, ...unanswered];
  }

  private bounded(connection: Omit<Connection, "count">): Omit<Connection, "count"> {
    if (!connection.request) return connection;
    const key = connectionKey(connection);
    if (this.refusedRequests.size < MAX_REFUSED_REQUESTS) this.refusedRequests.add(key);
    return this.refusedRequests.has(key) ? connection : { ...connection, ...FURTHER_REQUESTS };
  }

  private count(connection: Omit<Connection, "count">): Connection {
    const key = connectionKey(connection);
    const entry = this.entries.get(key) ?? { ...connection, count: 0 };
    this.entries.set(key, entry);
    entry.count += 1;
    return entry;
  }
}
