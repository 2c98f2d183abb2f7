// The shared store in PostgreSQL: its format, its one lock, and transactions that outlive a connection.
import { randomUUID } from "node:crypto";
import { type CompiledQuery, Kysely, sql } from "kysely";
import type { QueryResult } from "pg";
import { unusable } from "./failures.js";
import { type Database, MIGRATIONS, type Store } from "./migrations/list.js";
import { type Conduct, postgresDialect } from "./postgres-dialect.js";
import { PostgresServer, SCHEMA } from "./postgres-server.js";
import { transactWith } from "./transaction.js";

/** Each statement must see what the last holder of the lock wrote, whatever the server's default. */
const BEGIN = "begin isolation level read committed";
/** "cordon" in ASCII. Before the first migration there is no table to lock. */
const MIGRATION_LOCK = 0x636f72646f6e;
/** One transaction in this many clears out the marks of those that nobody can still be asking about. */
const SWEEP_EVERY = 500;

const sharedMigrations = () => MIGRATIONS.filter(({ isShared }) => isShared);

/** It connects, and creates or upgrades its tables, at the first query. Close it with `.destroy()`. */
export function postgresStore(url: string, reconnectMs?: number): Store {
  const server = new PostgresServer(url, reconnectMs);
  let prepared: Promise<void> | undefined;
  const conduct: Conduct = {
    prepare() {
      prepared ??= migrate(server, conduct).catch((error: unknown) => {
        prepared = undefined;
        throw error;
      });
      return prepared;
    },
    // As in SQLite, one transaction runs at a time, so none can act on a stale check and none can deadlock.
    async begin(client) {
      const text = `${BEGIN}; lock table store_format in exclusive mode; select version from store_format`;
      const results = [await server.query(text, [], client)].flat() as QueryResult<{ version: number }>[];
      refuseNewer(server, results.at(-1)?.rows[0]?.version ?? 0);
    },
    writeAlone: <R>(query: CompiledQuery) =>
      exactlyOnce((transaction) => transaction.executeQuery(query as CompiledQuery<R>)),
  };
  const store = new Kysely<Database>({ dialect: postgresDialect(server, conduct) });
  let begun = 0;

  /** A connection can break after the commit and before its answer. The mark then shows that the work is done. */
  async function exactlyOnce<T>(work: (transaction: Store) => Promise<T>): Promise<T> {
    // A server that was never reached is reported at once, since its address is the likelier fault.
    await conduct.prepare();
    const id = randomUUID();
    const sweeps = begun++ % SWEEP_EVERY === 0;
    let done: { result: T } | undefined;
    return server.persist(() =>
      store.transaction().execute(async (transaction) => {
        const mark = await sql`insert into commits (id) values (${id}) on conflict do nothing`.execute(
          transaction,
        );
        if (done && !mark.numAffectedRows) return done.result;
        if (sweeps)
          await sql`delete from commits where time < now() - interval '1 hour'`.execute(transaction);
        done = { result: await work(transaction) };
        return done.result;
      }),
    );
  }
  transactWith(store, exactlyOnce);
  return store;
}

function refuseNewer({ name }: PostgresServer, version: number): void {
  const known = sharedMigrations().length;
  if (version <= known) return;
  const reason = `a newer Cordon wrote it (format ${version}; this one reads up to ${known})`;
  throw unusable(name, reason, "Upgrade Cordon on this machine.");
}

/** Undefined for a database that has no schema of Cordon's yet. */
async function formatVersion(
  server: PostgresServer,
  ask: (text: string) => Promise<{ rows: unknown[] }>,
): Promise<number | undefined> {
  const found = await ask(
    `select relname from pg_namespace n left join pg_class on relnamespace = n.oid where nspname = '${SCHEMA}'`,
  );
  if (found.rows.length === 0) return undefined;
  const tables = (found.rows as { relname: string | null }[]).flatMap(({ relname }) => relname ?? []);
  if (tables.length === 0) return 0;
  if (!tables.includes("store_format")) {
    throw unusable(server.name, `its schema ${SCHEMA} is another program's`, "Name another database.");
  }
  const [row] = (await ask(`select version from ${SCHEMA}.store_format`)).rows as { version: number }[];
  refuseNewer(server, row?.version ?? 0);
  return row?.version ?? 0;
}

async function migrate(server: PostgresServer, conduct: Conduct): Promise<void> {
  const migrations = sharedMigrations();
  if ((await formatVersion(server, (text) => server.query(text))) === migrations.length) return;
  const dialect = postgresDialect(server, {
    ...conduct,
    prepare: async () => {},
    async begin(client) {
      await server.query(`${BEGIN}; select pg_advisory_xact_lock(${MIGRATION_LOCK})`, [], client);
    },
  });
  await new Kysely<Database>({ dialect }).transaction().execute(async (transaction) => {
    const run = (text: string) => sql.raw(text).execute(transaction);
    // Read again under the lock: another machine may have got here first.
    const version = await formatVersion(server, run);
    if (version === undefined) await run(`create schema ${SCHEMA}`);
    if (!version) {
      await run("create table store_format as select 0 as version");
      await run("create table commits (id uuid primary key, time timestamptz not null default now())");
    }
    await run("lock table store_format in exclusive mode");
    for (const migration of migrations.slice(version)) await migration.apply(transaction);
    await run(`update store_format set version = ${migrations.length}`);
  });
}
