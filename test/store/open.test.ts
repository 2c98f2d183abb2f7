import { chmodSync, chownSync, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { openStore } from "../../src/store/index.js";
import { MIGRATIONS } from "../../src/store/migrations/list.js";
import { scratchFolder } from "../support/scratch.js";
import { scratchStore } from "../support/store.js";

const modeOf = (path) => statSync(path).mode & 0o7777;
// The -shm file is only SQLite's table of locks, which any reader changes.
const contents = (home) =>
  ["cordon.db", "cordon.db-wal"]
    .map((file) => join(home, file))
    .map((path) => (existsSync(path) ? readFileSync(path, "hex") : ""));
const pragma = async (store, name) =>
  Object.values((await sql.raw(`pragma ${name}`).execute(store)).rows[0])[0];

async function closedStore() {
  const home = scratchFolder();
  await (await openStore(home)).destroy();
  return home;
}

function edit(home, statements) {
  const database = new DatabaseSync(join(home, "cordon.db"));
  database.exec(statements);
  database.close();
}

async function expectRefusal(home, message, fix) {
  const before = [modeOf(home), contents(home)];
  await expect(openStore(home)).rejects.toMatchObject({
    code: "STORE_UNUSABLE",
    message: expect.stringMatching(message),
    fix: expect.stringMatching(fix),
  });
  expect([modeOf(home), contents(home)]).toEqual(before);
}

test("a new store is private, current and in WAL mode", async () => {
  const home = join(scratchFolder(), "état 100% ?#", "cordon");
  const store = await scratchStore(home);
  expect(modeOf(home)).toBe(0o700);
  expect(readdirSync(home).map((file) => [file, modeOf(join(home, file))])).toEqual([
    ["cordon.db", 0o600],
    ["cordon.db-shm", 0o600],
    ["cordon.db-wal", 0o600],
  ]);
  expect(await pragma(store, "journal_mode")).toBe("wal");
  expect(await pragma(store, "synchronous")).toBe(1);
  expect(await pragma(store, "user_version")).toBe(MIGRATIONS.length);
});

test("once a store is closed, its main file holds everything", async () => {
  const copy = scratchFolder({ "cordon.db": readFileSync(join(await closedStore(), "cordon.db")) });
  const database = new DatabaseSync(join(copy, "cordon.db"));
  expect(database.prepare("select seq from audit_head").all()).toEqual([{ seq: 0 }]);
  database.close();
});

test("a store that others could read is made private", async () => {
  const home = await closedStore();
  chmodSync(home, 0o755);
  chmodSync(join(home, "cordon.db"), 0o644);
  await scratchStore(home);
  expect(modeOf(home)).toBe(0o700);
  expect(new Set(readdirSync(home).map((file) => modeOf(join(home, file))))).toEqual(new Set([0o600]));
});

test("a current store opens while another holds the write lock", async () => {
  const home = scratchFolder();
  const writer = await scratchStore(home);
  const version = await writer
    .transaction()
    .execute(async () => pragma(await scratchStore(home), "user_version"));
  expect(version).toBe(MIGRATIONS.length);
});

describe("an older store", () => {
  async function withMigration(migration, work) {
    MIGRATIONS.push({ isShared: false, apply: migration });
    await work().finally(() => MIGRATIONS.pop());
  }
  const addTable = (store) => sql`create table later (a)`.execute(store);

  test("gets only the migrations that it lacks", async () => {
    const home = await closedStore();
    await withMigration(addTable, async () => {
      const store = await scratchStore(home);
      expect(await store.selectFrom("later").selectAll().execute()).toEqual([]);
      expect(await pragma(store, "user_version")).toBe(MIGRATIONS.length);
    });
  });

  test("stays as it was when a migration fails", async () => {
    const home = await closedStore();
    const failing = (store) => addTable(store).then(() => addTable(store));
    await withMigration(failing, () => expectRefusal(home, /already exists/, /./));
  });
});

describe("is refused and left untouched", () => {
  test("a newer store", async () => {
    const home = await closedStore();
    edit(home, "pragma user_version = 999");
    await expectRefusal(home, /newer Cordon.*999/, /Upgrade/);
  });

  test("a file that is no database", async () => {
    await expectRefusal(scratchFolder({ "cordon.db": "notes\n".repeat(500) }), /not a database/, /backup/);
  });

  test("a store that was cut short", async () => {
    const whole = readFileSync(join(await closedStore(), "cordon.db"));
    const home = scratchFolder({ "cordon.db": whole.subarray(0, 5000) });
    await expectRefusal(home, /malformed/, /backup/);
  });

  test("another program's database", async () => {
    const home = scratchFolder();
    edit(home, "create table recipes (name)");
    await expectRefusal(home, /another program/, /aside/);
  });

  test("a folder shared as /tmp is", async () => {
    const home = scratchFolder();
    chmodSync(home, 0o1777);
    await expectRefusal(home, /shared/, /CORDON_HOME/);
  });

  test("a store that is not this user's to write", async () => {
    const home = await closedStore();
    // File modes do not bind root, so for root the case is a folder that someone else owns.
    if (process.geteuid() === 0) chownSync(home, 65534, 65534);
    else chmodSync(join(home, "cordon.db"), 0o400);
    await expectRefusal(home, /another user|permission denied/, /CORDON_HOME/);
  });
});

test("a file in the folder's place is reported", async () => {
  const home = join(scratchFolder({ home: "" }), "home");
  await expect(openStore(home)).rejects.toMatchObject({ code: "STORE_UNUSABLE" });
});

test("a full disk is explained, and the store works afterwards", async () => {
  const store = await scratchStore();
  await sql`create table counter as select 0 as n`.execute(store);
  await sql`pragma max_page_count = 1`.execute(store);
  const set = (value) =>
    store.transaction().execute((transaction) => sql`update counter set n = ${value}`.execute(transaction));
  await expect(set(sql`zeroblob(1000000)`)).rejects.toMatchObject({
    code: "STORE_UNUSABLE",
    fix: expect.stringMatching(/Free space/),
  });
  await set(1);
  expect((await sql`select n from counter`.execute(store)).rows).toEqual([{ n: 1 }]);
});
