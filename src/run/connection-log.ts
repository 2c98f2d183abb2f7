// Writes a run's connections to the audit log while it runs, so that a killed Cordon leaves them on record.
import { type Actor, appendAudit } from "../audit/index.js";
import { type Connection, connectionKey } from "../egress/index.js";
import { inTransaction } from "../store/index.js";
import { connectionDenials, forReceipt } from "./denials/network.js";
import type { Services } from "./services.js";

/** Repeats are counted and written together, less often as a run goes on, so that a busy one cannot flood the log. */
const REPEATS_MS = { first: 1000, longest: 60_000 };

export class ConnectionLog {
  /** The first entry of each kind, which its repeats wait for too. */
  readonly #firsts = new Map<string, Promise<void>>();
  readonly #repeats = new Map<string, Connection>();
  /** How many connections are in the log, by outcome and target. */
  readonly #written = new Map<string, number>();
  #writing: Promise<unknown> = Promise.resolve();
  #waitMs = REPEATS_MS.first;
  #timer?: NodeJS.Timeout;
  #isFinished = false;

  constructor(
    private readonly services: Services,
    private readonly runId: string,
    private readonly workload: { reference?: string; skill?: { name: string } },
    private readonly actor: Actor,
  ) {}

  /** Resolves once the log shows this target, with this outcome and these secrets. */
  readonly add = (connection: Connection): Promise<void> => {
    if (this.#isFinished) return Promise.resolve();
    const kind = `${connectionKey(connection)} ${connection.secrets ?? ""} ${connection.withheld?.name ?? ""}`;
    const first = this.#firsts.get(kind);
    if (first) {
      this.#repeats.set(kind, { ...connection, count: (this.#repeats.get(kind)?.count ?? 0) + 1 });
      this.#timer ??= setTimeout(() => this.#writeRepeats(), this.#waitMs).unref();
      return first;
    }
    const written = this.#write([connection]);
    this.#firsts.set(kind, written);
    written.catch(() => this.#firsts.delete(kind));
    return written;
  };

  /** Writes what the log still lacks of the call's whole record. */
  async finish(connections: Connection[]): Promise<void> {
    this.#isFinished = true;
    clearTimeout(this.#timer);
    await this.#writing;
    const rest = connections.map((one) => ({
      ...one,
      count: one.count - (this.#written.get(connectionKey(one)) ?? 0),
    }));
    await this.#write(rest.filter(({ count }) => count > 0));
  }

  #writeRepeats(): void {
    // If this fails, `finish` writes them, or reports that it cannot.
    this.#write([...this.#repeats.values()]).catch(() => {});
    this.#repeats.clear();
    this.#timer = undefined;
    this.#waitMs = Math.min(2 * this.#waitMs, REPEATS_MS.longest);
  }

  #write(connections: Connection[]): Promise<void> {
    if (connections.length === 0) return Promise.resolve();
    const { services, runId, workload, actor } = this;
    const written = inTransaction(services.store, async (store) => {
      for (const connection of connections) {
        const event = `connection_${connection.outcome}` as const;
        const { fix, permission } = connectionDenials(workload, [connection])[0] ?? {};
        const details = { ...forReceipt(connection), fix, permission };
        await appendAudit(
          store,
          { event, skill: workload.skill?.name, runId, actor, details },
          services.now(),
        );
      }
    }).then(() => {
      for (const one of connections)
        this.#written.set(connectionKey(one), (this.#written.get(connectionKey(one)) ?? 0) + one.count);
    });
    this.#writing = Promise.allSettled([this.#writing, written]).then(() => {});
    return written;
  }
}
