// Connections to a PostgreSQL server, and what its failures mean.
import { setTimeout as sleep } from "node:timers/promises";
import pg from "pg";
import { CordonError, messageOf, systemCodeOf } from "../errors.js";
import { unusable } from "./failures.js";

export const SCHEMA = "cordon";
/** @limit A process's database connections, besides the queue's */
const MAX_CONNECTIONS = 5;
const CONNECT_MS = 10_000;
/** @limit Waiting for another machine's transaction */
const LOCK_WAIT_MS = 60_000;
/**
 * A machine that freezes in a transaction holds up every other until the server ends its session.
 * @limit A transaction whose machine is silent
 */
const IDLE_TRANSACTION_MS = 20_000;
/** A server that vanishes sends no error, so silence past the longest wait for a lock counts as one. */
const ANSWER_MS = LOCK_WAIT_MS + 30_000;
/** @limit Retrying after a lost connection */
const RECONNECT_MS = 60_000;
const MAX_RETRY_PAUSE_MS = 1000;

/** The server is going down or coming up, has no room, ended an idle session, or has become a standby. */
const PASSING_STATES = /^(08|57P0|53300|25P03|25006)/;
/** Logging in, privileges, a missing database, resources, a lock that is never freed, or damage. */
const SERVER_STATES = /^(28|42501|3D|53|55P03|58|XX)/;

// These come as text by default. Cordon stores no number that a double cannot hold.
const NUMBERS: number[] = [pg.types.builtins.INT8, pg.types.builtins.NUMERIC];
const types: pg.CustomTypesConfig = {
  getTypeParser: (id, format) => (NUMBERS.includes(id) ? Number : pg.types.getTypeParser(id, format)),
};

/** pg takes these modes for `verify-full`, and prints nine lines to say that its next version will not. */
const withExactTls = (url: string): string =>
  /[?&]uselibpqcompat=true/.test(url)
    ? url
    : url.replace(/(?<=[?&]sslmode=)(prefer|require|verify-ca)(?=&|$)/, "verify-full");

/** A connection that leaves the machine is encrypted, unless the address or `PGSSLMODE` says otherwise. */
function tlsByDefault(url: string): pg.PoolConfig {
  const { host } = new pg.Client(url);
  const isLocal = /^(\/|localhost$|127(\.\d+){3}$|\[?::1\]?$)/.test(host);
  return isLocal || process.env.PGSSLMODE ? {} : { ssl: true };
}

/** When pg itself gives up a login, as it does without a password, it leaves the socket open and the process alive. */
class ClosingClient extends pg.Client {
  constructor(config?: pg.ClientConfig) {
    super(config);
    this.connection.on("error", () => this.connection.stream.destroy());
  }
}

/**
 * Has each of a client's transactions begin with `settings`, which end with it. Nothing is set for the session, since
 * a pooler such as PgBouncer lends that to other clients between transactions. DBOS writes its own `BEGIN`.
 */
function setInTransactions(client: pg.ClientBase, settings: Record<string, string | number>): void {
  const statements = Object.entries(settings).map(([name, value]) => `; set local ${name} = ${value}`);
  const amended = (text: unknown): unknown =>
    typeof text === "string" ? text.replace(/^begin\b[^;]*/i, `$&${statements.join("")}`) : text;
  client.query = new Proxy(client.query, {
    apply: (query, _, [text, ...rest]: unknown[]) => Reflect.apply(query, client, [amended(text), ...rest]),
  });
}

export function poolFor(
  url: string,
  config: pg.PoolConfig = {},
  settings: Record<string, string> = {},
): pg.Pool {
  const pool = new pg.Pool({
    ...tlsByDefault(withExactTls(url)),
    connectionString: withExactTls(url),
    Client: ClosingClient,
    fallback_application_name: "cordon",
    max: MAX_CONNECTIONS,
    connectionTimeoutMillis: CONNECT_MS,
    query_timeout: ANSWER_MS,
    keepAlive: true,
    allowExitOnIdle: true,
    ...config,
    onConnect: (client) => {
      // Unheard, these end the process. The query that meets the broken connection reports it.
      client.on("error", () => {});
      setInTransactions(client, {
        lock_timeout: LOCK_WAIT_MS,
        idle_in_transaction_session_timeout: IDLE_TRANSACTION_MS,
        ...settings,
      });
    },
  });
  return pool.on("error", () => {});
}

/** A failure after which the same work may succeed. */
class ConnectionLost extends CordonError {}

export class PostgresServer {
  /** The server and database, for messages. It has no password. */
  readonly name: string;
  private readonly pool: pg.Pool;

  constructor(
    url: string,
    private readonly reconnectMs = RECONNECT_MS,
  ) {
    this.name = nameOf(url);
    this.pool = poolFor(url, { types }, { search_path: SCHEMA });
  }

  connect(): Promise<pg.PoolClient> {
    return this.explained(this.pool.connect());
  }

  /** `client` must be in a transaction. Without one, the statement gets a transaction of its own. */
  query(text: string, values: readonly unknown[] = [], client?: pg.PoolClient): Promise<pg.QueryResult> {
    return this.explained(client ? client.query(text, [...values]) : this.queryAlone(text, [...values]));
  }

  /** Tries `work` again while the server is away, for a limited time. */
  async persist<T>(work: () => Promise<T>): Promise<T> {
    let deadline: number | undefined;
    for (let pause = 25; ; pause = Math.min(pause * 2, MAX_RETRY_PAUSE_MS)) {
      try {
        return await work();
      } catch (error) {
        deadline ??= performance.now() + this.reconnectMs;
        if (!(error instanceof ConnectionLost) || performance.now() > deadline || this.pool.ending)
          throw error;
      }
      await sleep(pause);
    }
  }

  end(): Promise<void> {
    return this.pool.end();
  }

  private async queryAlone(text: string, values: unknown[]): Promise<pg.QueryResult> {
    const client = await this.pool.connect();
    try {
      await client.query("begin isolation level read committed");
      const result = await client.query(text, values);
      await client.query("commit");
      client.release();
      return result;
    } catch (error) {
      client.release(true);
      throw error;
    }
  }

  /** A fault in a query, such as a broken constraint, is left as it is. No cause is kept: pg's can hold the URL. */
  private async explained<T>(work: Promise<T>): Promise<T> {
    try {
      return await work;
    } catch (error) {
      const state = error instanceof pg.DatabaseError ? (error.code ?? "") : undefined;
      const reason = messageOf(error) || systemCodeOf(error) || "the connection failed";
      // pg raises these itself, so they have no state.
      if (reason.includes("client password must be"))
        throw unusable(this.name, "the server asks for a password", "Put the password in the store's URL.");
      if (state === undefined && /SSL connections|certificate/i.test(reason))
        throw unusable(
          this.name,
          reason,
          "Check the server's TLS, and `sslrootcert` in its URL. On a network that you trust, `sslmode=disable` does without.",
        );
      if (state === undefined || PASSING_STATES.test(state)) {
        throw new ConnectionLost("STORE_UNUSABLE", `The store ${this.name} cannot be reached: ${reason}.`, {
          fix: "Start PostgreSQL, or correct the address in CORDON_STORE or the `store` setting.",
        });
      }
      if (!SERVER_STATES.test(state)) throw error;
      throw unusable(this.name, reason, "Check the server, and the user, password and database in its URL.");
    }
  }
}

function nameOf(url: string): string {
  try {
    const { host, port, database } = new pg.Client({ connectionString: withExactTls(url) });
    return `postgres://${host}:${port}/${database}`;
  } catch (error) {
    throw new CordonError("INVALID_SETTINGS", `The store's URL cannot be used: ${messageOf(error)}.`, {
      fix: "Correct CORDON_STORE or the `store` setting.",
    });
  }
}
