// Makes PostgreSQL behave as the SQLite store does, so that one body of queries and migrations serves both.
import { setImmediate } from "node:timers/promises";
import {
  type ColumnDefinitionNode,
  type CompiledQuery,
  type DatabaseConnection,
  DataTypeNode,
  type Dialect,
  type Driver,
  PostgresAdapter,
  PostgresIntrospector,
  PostgresQueryCompiler,
  type QueryResult,
  RawNode,
} from "kysely";
import type { PoolClient } from "pg";
import { refuseNul } from "./failures.js";
import type { PostgresServer } from "./postgres-server.js";

/** As in SQLite, numbers have 64 bits and text sorts by its bytes, whatever the database's locale. */
const COLUMN_TYPES: Record<string, string> = {
  text: 'text collate "C"',
  integer: "bigint",
  real: "double precision",
};

class PortableCompiler extends PostgresQueryCompiler {
  protected override visitColumnDefinition(node: ColumnDefinitionNode): void {
    const type = DataTypeNode.is(node.dataType) && COLUMN_TYPES[node.dataType.dataType];
    super.visitColumnDefinition(type ? { ...node, dataType: RawNode.createWithSql(type) } : node);
  }
}

export interface Conduct {
  /** Awaited before every query or transaction. */
  prepare(): Promise<void>;
  /** Begins a transaction, and waits until it is the only one. */
  begin(client: PoolClient): Promise<void>;
  /** Runs a statement that writes and is in no transaction. */
  writeAlone<R>(query: CompiledQuery): Promise<QueryResult<R>>;
}

/** Holds one of the pool's connections only for the length of a transaction. */
class Session implements DatabaseConnection {
  private client?: PoolClient;

  constructor(
    private readonly server: PostgresServer,
    private readonly conduct: Conduct,
  ) {}

  async executeQuery<R>(query: CompiledQuery): Promise<QueryResult<R>> {
    refuseNul(query.parameters);
    const { server, client } = this;
    if (!client) await this.conduct.prepare();
    if (!client && !/^\s*select\b/i.test(query.sql)) return this.conduct.writeAlone(query);
    const send = () => server.query(query.sql, query.parameters, client);
    const { command, rowCount, rows } = await (client ? send() : server.persist(send));
    return { rows, numAffectedRows: command === "SELECT" ? undefined : BigInt(rowCount ?? 0) };
  }

  async *streamQuery<R>(query: CompiledQuery): AsyncIterableIterator<QueryResult<R>> {
    yield await this.executeQuery(query);
  }

  async begin(): Promise<void> {
    await this.conduct.prepare();
    this.client = await this.server.connect();
    await this.conduct.begin(this.client);
  }

  async end(statement: "commit" | "rollback"): Promise<void> {
    const { command } = await this.server.query(statement, [], this.client);
    this.client?.release();
    this.client = undefined;
    // After a statement has failed, PostgreSQL answers a commit by rolling back, without an error.
    if (command !== statement.toUpperCase()) throw new Error("The transaction failed and was rolled back.");
  }

  /** Closing a connection undoes whatever transaction it still has. */
  discard(): void {
    this.client?.release(true);
    this.client = undefined;
  }
}

export function postgresDialect(server: PostgresServer, conduct: Conduct): Dialect {
  const open = new Map<Session, { ended: Promise<void>; end(): void }>();
  const driver: Driver = {
    init: async () => {},
    async acquireConnection() {
      const session = new Session(server, conduct);
      let end = () => {};
      const ended = new Promise<void>((resolve) => {
        end = resolve;
      });
      open.set(session, { ended, end });
      return session;
    },
    beginTransaction: (session: Session) => session.begin(),
    commitTransaction: (session: Session) => session.end("commit"),
    // The error that led here is the one to report.
    rollbackTransaction: (session: Session) => session.end("rollback").catch(() => {}),
    async releaseConnection(session: Session) {
      session.discard();
      open.get(session)?.end();
      open.delete(session);
    },
    /** Lets work that is under way finish first. */
    async destroy() {
      // Kysely takes a few turns to ask for its first connection.
      await setImmediate();
      while (open.size > 0) await Promise.all([...open.values()].map(({ ended }) => ended));
      await server.end();
    },
  };
  return {
    createDriver: () => driver,
    createAdapter: () => new PostgresAdapter(),
    createQueryCompiler: () => new PortableCompiler(),
    createIntrospector: (store) => new PostgresIntrospector(store),
  };
}
