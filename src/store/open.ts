import { accessSync, chmodSync, constants, existsSync, statSync, writeFileSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { Kysely, sql } from "kysely";
import { makeFolder } from "../config/index.js";
import { CordonError, isDiskFull, messageOf, systemCodeOf, toCordonError } from "../errors.js";
import { accessFix, inAgentSandbox, isUnwritable, moveAsideFix, unusable } from "./failures.js";
import { type Database, MIGRATIONS, type Store } from "./migrations/list.js";
import { flushWith } from "./sqlite-files.js";
import { pairStores } from "./transaction.js";

/** @stores cordon.db Approvals, requests, runs' output, coordination and the audit log. */
const STORE_FILE = "cordon.db";
/** Four times SQLite's default: each checkpoint waits for the disk, and one audit entry writes six pages. */
const CHECKPOINT_PAGES = 4000;
const STICKY_BIT = 0o1000;

/**
 * Opens the store in `home`, creating or upgrading it as needed. Close it with `.destroy()`.
 * Inside a transaction, use only the transaction: the store itself waits until that ends.
 * For a caller that `onlyReads`, it also opens where it cannot be written.
 */
export async function openStore(home: string, onlyReads = false): Promise<Store> {
  const file = resolve(home, STORE_FILE);
  let store: Store | undefined;
  try {
    prepareFile(file);
    const { SharedFileDialect } = await import("./sqlite-dialect.js");
    store = new Kysely<Database>({ dialect: new SharedFileDialect(file) });
    const version = await formatVersion(store, file);
    makePrivate(dirname(file), 0o700);
    makePrivate(file, 0o600);
    await sql`pragma journal_mode = wal`.execute(store);
    await sql`pragma synchronous = normal`.execute(store);
    flushWith(store, file);
    await sql`pragma secure_delete = on`.execute(store);
    await sql`pragma wal_autocheckpoint = ${sql.lit(CHECKPOINT_PAGES)}`.execute(store);
    if (version < MIGRATIONS.length) await migrate(store, file);
    return store;
  } catch (error) {
    await store?.destroy();
    if (error instanceof CordonError || isDiskFull(error)) throw toCordonError(error);
    const readable = onlyReads && isUnwritable(error) && (await openToRead(file));
    if (readable) return readable;
    throw inAgentSandbox(file, error) ?? unusable(file, messageOf(error), accessFix(file), error);
  }
}

/** Nothing means that the store would first have to be made, upgraded or recovered. */
async function openToRead(file: string): Promise<Store | undefined> {
  if (!existsSync(file)) return undefined;
  const { SharedFileDialect } = await import("./sqlite-dialect.js");
  const store = new Kysely<Database>({ dialect: new SharedFileDialect(file, true) });
  if ((await formatVersion(store, file).catch(() => 0)) === MIGRATIONS.length) return store;
  await store.destroy();
  return undefined;
}

/** The PostgreSQL store that takes the shared tables over from `local`. */
export async function openSharedStore(local: Store, url: string): Promise<Store> {
  const { postgresStore } = await import("./postgres.js");
  const shared = postgresStore(url);
  pairStores(local, shared);
  return shared;
}

function prepareFile(file: string): void {
  const home = dirname(file);
  makeFolder(home, 0o700);
  const { uid, mode } = statSync(home);
  // Whoever can write here can grant approvals, and a folder such as /tmp is not ours to make private.
  if (mode & STICKY_BIT || (process.geteuid && uid !== process.geteuid())) {
    throw unusable(file, "its folder is shared or belongs to another user", accessFix(file));
  }
  accessSync(home, constants.W_OK);
  try {
    // SQLite gives its side files this mode too. An existing file must not be opened here:
    // closing any descriptor of it drops the locks of every store that this process has open on it.
    if (!existsSync(file)) writeFileSync(file, "", { flag: "wx", mode: 0o600 });
  } catch (error) {
    if (systemCodeOf(error) !== "EEXIST") throw error;
  }
  // SQLite would open it read-only without a word, and fail in the middle of a run.
  accessSync(file, constants.R_OK | constants.W_OK);
}

function makePrivate(path: string, mode: number): void {
  if (statSync(path).mode & 0o077) chmodSync(path, mode);
}

async function formatVersion(store: Store, file: string): Promise<number> {
  const { rows } = await sql<{ version: number; objects: number }>`
    select user_version as version, (select count(*) from sqlite_schema) as objects from pragma_user_version
  `.execute(store);
  const { version = 0, objects = 0 } = rows[0] ?? {};
  if (version > MIGRATIONS.length) {
    throw unusable(
      file,
      `a newer Cordon wrote it (format ${version}; this one reads up to ${MIGRATIONS.length})`,
      "Upgrade Cordon, or set CORDON_HOME to another folder.",
    );
  }
  if (version < 0 || (version === 0 && objects > 0)) {
    throw unusable(file, "it is another program's database", moveAsideFix(file));
  }
  return version;
}

async function migrate(store: Store, file: string): Promise<void> {
  await store.transaction().execute(async (transaction) => {
    // Read again under the write lock: another process may have got here first.
    const version = await formatVersion(transaction, file);
    for (const migration of MIGRATIONS.slice(version)) await migration.apply(transaction);
    await sql`pragma user_version = ${sql.lit(MIGRATIONS.length)}`.execute(transaction);
  });
}
