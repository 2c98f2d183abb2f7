import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { DatabaseSync, type DatabaseSyncInstance } from "@photostructure/sqlite";
import {
  CompiledQuery,
  type DatabaseConnection,
  type Driver,
  type QueryResult,
  type SqliteDatabase,
  SqliteDialect,
  SqliteDriver,
  type SqliteStatement,
} from "kysely";
import { LRUCache } from "lru-cache";
import { explainFailure, isLocked, refuseNul } from "./failures.js";

/**
 * SQLite waits for a lock by blocking the thread, which would stall sandbox watchers, and would deadlock
 * against another store in this process. So it waits only briefly, and the long wait is asynchronous.
 */
const BLOCKING_WAIT_MS = 5;
/** @limit Waiting for another writer */
const LOCK_WAIT_MS = 60_000;
const MAX_RETRY_PAUSE_MS = 20;
const MAX_CACHED_STATEMENTS = 256;
const BEGIN = CompiledQuery.raw("begin immediate");

/** Kysely's SQLite driver, which gives its one connection to one caller at a time, made safe between processes. */
class SharedFileDriver extends SqliteDriver {
  constructor(
    private readonly database: SqliteDatabase,
    private readonly file: string,
  ) {
    super({ database });
  }

  override async acquireConnection(): Promise<DatabaseConnection> {
    const connection = await super.acquireConnection();
    return {
      executeQuery: (query) => this.executeWhenUnlocked(connection, query),
      streamQuery: (query, chunkSize) => connection.streamQuery(query, chunkSize),
    };
  }

  /** A plain `begin` locks at its first write, and fails there if anyone else wrote since it read. */
  override async beginTransaction(connection: DatabaseConnection): Promise<void> {
    await connection.executeQuery(BEGIN);
  }

  /** On a full disk SQLite has rolled back by itself, and a second try would hide the cause. */
  override async rollbackTransaction(connection: DatabaseConnection): Promise<void> {
    if (this.database.inTransaction) await super.rollbackTransaction(connection);
  }

  /** Lets work that is under way finish first. */
  override async destroy(): Promise<void> {
    await super.acquireConnection();
    await super.destroy().finally(() => this.releaseConnection());
  }

  private async executeWhenUnlocked<R>(
    connection: DatabaseConnection,
    query: CompiledQuery,
  ): Promise<QueryResult<R>> {
    refuseNul(query.parameters);
    const deadline = performance.now() + LOCK_WAIT_MS;
    const canRetry = !this.database.inTransaction;
    for (;;) {
      try {
        return await connection.executeQuery<R>(query);
      } catch (error) {
        if (!canRetry || !isLocked(error) || performance.now() > deadline) {
          throw explainFailure(error, this.file) ?? error;
        }
      }
      await sleep(Math.random() * MAX_RETRY_PAUSE_MS);
    }
  }
}

function prepare(database: DatabaseSyncInstance, sql: string): SqliteStatement {
  const statement = database.prepare(sql);
  return {
    reader: statement.columns().length > 0,
    all: (parameters) => statement.all(...parameters),
    run: (parameters) => statement.run(...parameters),
    // An iterator that is left early would keep a cached statement, and its read lock, open.
    iterate: (parameters) => database.prepare(sql).iterate(...parameters),
  };
}

/**
 * The binding cannot finalize a statement, so SQLite's own checkpoint on closing would wait for the garbage
 * collector. This one puts what was written safely on disk now. It never waits for another process.
 */
function checkpointAndClose(database: DatabaseSyncInstance): void {
  try {
    const hasWritten = database.prepare("select total_changes() as changes").get().changes > 0;
    if (hasWritten) database.exec("pragma wal_checkpoint(passive)");
  } catch {
    // Every commit is still in the write-ahead log, which the next open reads.
  }
  database.close();
}

function withStatementCache(database: DatabaseSyncInstance): SqliteDatabase {
  const statements = new LRUCache<string, SqliteStatement>({ max: MAX_CACHED_STATEMENTS });
  return {
    get inTransaction() {
      return database.isTransaction;
    },
    close() {
      statements.clear();
      checkpointAndClose(database);
    },
    prepare(sql) {
      const cached = statements.get(sql);
      if (cached) return cached;
      const statement = prepare(database, sql);
      statements.set(sql, statement);
      return statement;
    },
  };
}

export class SharedFileDialect extends SqliteDialect {
  private readonly driver: Driver;

  constructor(file: string, readOnly = false) {
    // With no write-ahead log there is no writer, and SQLite would fail in trying to make one.
    const location = readOnly && !existsSync(`${file}-wal`) ? `${pathToFileURL(file)}?immutable=1` : file;
    const database = withStatementCache(new DatabaseSync(location, { timeout: BLOCKING_WAIT_MS, readOnly }));
    super({ database });
    this.driver = new SharedFileDriver(database, file);
  }

  override createDriver(): Driver {
    return this.driver;
  }
}
