// Carries this project's rows between a program's SQLite database and the agent's copy, which has no others.
// The copy is opened only while no sandbox has it, and nothing but rows of the listed tables is taken from it.
import { existsSync, lstatSync } from "node:fs";
import { join } from "node:path";
import { type DatabaseSyncInstance as Database, DatabaseSync } from "@photostructure/sqlite";
import { sha256Hex } from "../hash.js";
import { stringifyJson } from "../json.js";
import { isWithin } from "../policy/index.js";
import { clearPath } from "./private-folder.js";
import type { FolderRules } from "./profile.js";

type DatabaseRules = FolderRules["databases"][number];
type TableRules = DatabaseRules["tables"][number];
type Row = Record<string, null | number | bigint | string | Uint8Array>;

const DATABASE_ENDINGS = ["", "-wal", "-shm", "-journal"];
const BUSY_WAIT_MS = 5_000;

interface Sides {
  /** The user's folder, and the agent's copy of it. */
  user: string;
  agent: string;
  project: string;
}

const quoted = (name: string): string => `"${name.replaceAll('"', '""')}"`;
const digestOf = (table: string, row: Row): string => sha256Hex(stringifyJson([table, row])).slice(0, 20);

/** A table's `where` can call `in_project(path)`. Closing without a commit takes everything back. */
function withDatabase<T>(file: string, project: string, work: (database: Database) => T): T {
  const database = new DatabaseSync(file, { timeout: BUSY_WAIT_MS, enableForeignKeyConstraints: false });
  try {
    database.exec("pragma trusted_schema = off; begin");
    database.function("in_project", (path: unknown) =>
      Number(typeof path === "string" && path.startsWith("/") && isWithin(path, project)),
    );
    const result = work(database);
    database.exec("commit");
    return result;
  } finally {
    database.close();
  }
}

/** A view of that name could run for ever, so only an ordinary table is read. */
function rowsOf(database: Database, table: string, where = "true"): Row[] {
  const { type } = database.prepare("select type from pragma_table_list(?)").get(table) ?? {};
  return type === "table" ? database.prepare(`select * from ${quoted(table)} where ${where}`).all() : [];
}

function insert(database: Database, table: string, row: Row): void {
  const columns = Object.keys(row).map(quoted);
  const sql = `insert into ${quoted(table)} (${columns}) values (${columns.map(() => "?")})`;
  database.prepare(sql).run(...Object.values(row));
}

/** Makes the copy afresh, and gives a digest of each row in it. The user's database must exist. */
export function copyRowsIn({ path, versionTables, tables }: DatabaseRules, sides: Sides): string[] {
  for (const ending of DATABASE_ENDINGS) clearPath(sides.agent, path + ending);
  return withDatabase(join(sides.user, path), sides.project, (user) =>
    withDatabase(join(sides.agent, path), sides.project, (copy) => {
      const schema =
        "select sql from sqlite_schema where sql not null and name not like 'sqlite%' order by rowid";
      for (const { sql } of user.prepare(schema).all()) copy.exec(sql);
      for (const name of versionTables) for (const row of rowsOf(user, name)) insert(copy, name, row);
      return tables.flatMap(({ name, where }) =>
        rowsOf(user, name, where).map((row) => {
          insert(copy, name, row);
          return digestOf(name, row);
        }),
      );
    }),
  );
}

/** Adds or updates one row, if it is this project's both before and after. */
function saveRow(
  user: Database,
  { name, where, reset, keepsExisting }: TableRules,
  row: Row,
  keys: string[],
): void {
  const [table, same] = [quoted(name), keys.map((key) => `${quoted(key)} = ?`).join(" and ")];
  const id = keys.map((key) => row[key] ?? null);
  const isOurs = () => user.prepare(`select (${where}) as ours from ${table} where ${same}`).get(...id)?.ours;
  const before = isOurs();
  if (before !== undefined && (!before || keepsExisting)) return;
  user.exec("savepoint one_row");
  if (before === undefined) insert(user, name, { ...row, ...reset });
  else {
    const changed = Object.entries(row).filter(([column]) => !(column in reset));
    const sql = `update ${table} set ${changed.map(([column]) => `${quoted(column)} = ?`)} where ${same}`;
    user.prepare(sql).run(...changed.map(([, value]) => value), ...id);
  }
  user.exec(`${isOurs() ? "" : "rollback to one_row;"} release one_row`);
}

/** Saves the rows that are not among `known`, and gives the digests of all. Nothing is removed. */
export function copyRowsOut(rules: DatabaseRules, sides: Sides, known: string[]): string[] {
  const [file, copyFile] = [join(sides.user, rules.path), join(sides.agent, rules.path)];
  // The agent's tables and triggers cannot be trusted to start a database of the user's.
  if (!existsSync(file) || !existsSync(copyFile)) return known;
  const entries = DATABASE_ENDINGS.map((ending) => lstatSync(copyFile + ending, { throwIfNoEntry: false }));
  if (entries.some((stats) => stats && !stats.isFile())) return known;
  // A rollback journal can name another file, which SQLite deletes once it has played the journal back.
  if (entries[DATABASE_ENDINGS.indexOf("-journal")]?.size)
    throw new Error("it was left in the middle of a write, so start the program once more inside Cordon");
  const [had, digests] = [new Set(known), [] as string[]];
  const changed = withDatabase(copyFile, sides.project, (copy) => ({
    versions: rules.versionTables.map((name) => rowsOf(copy, name).length),
    rows: rules.tables.map((table) =>
      rowsOf(copy, table.name).filter((row) => {
        digests.push(digestOf(table.name, row));
        return !had.has(digests.at(-1) ?? "");
      }),
    ),
  }));
  if (changed.rows.flat().length === 0) return digests;
  withDatabase(file, sides.project, (user) => {
    if (rules.versionTables.some((name, index) => rowsOf(user, name).length !== changed.versions[index]))
      throw new Error(
        "another version of the program made it, so start that once outside Cordon and once inside",
      );
    for (const [index, table] of rules.tables.entries()) {
      const columns: { name: string; pk: number }[] = user
        .prepare("select name, pk from pragma_table_info(?)")
        .all(table.name);
      const keys = columns.flatMap(({ name, pk }) => (pk ? name : []));
      for (const row of changed.rows[index] ?? []) {
        // SQLite ignores the case of a name, so another spelling would get a value past `reset`.
        if (Object.keys(row).some((given) => !columns.some(({ name }) => name === given)))
          throw new Error(`its table ${table.name} has a column that yours lacks`);
        saveRow(user, table, row, keys);
      }
    }
  });
  return digests;
}
