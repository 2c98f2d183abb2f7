import { sql } from "kysely";
import pg from "pg";
import { expect, onTestFinished, test } from "vitest";
import { appendAudit, verifyAudit } from "../../../src/audit/index.js";
import { MIGRATIONS } from "../../../src/store/migrations/list.js";
import { scratchDatabase } from "../../support/postgres.js";
import { storeAt } from "../../support/store.js";

const append = (store) => appendAudit(store, { event: "e", details: {} });

async function administer(url, text) {
  const client = new pg.Client(url);
  await client.connect();
  return (await client.query(text).finally(() => client.end())).rows;
}

function addMigration(isShared, apply) {
  MIGRATIONS.push({ isShared, apply });
  onTestFinished(() => void MIGRATIONS.pop());
}

const createTable = (name) => (store) =>
  store.schema.createTable(name).addColumn("word", "text").addColumn("n", "integer").execute();

const tablesIn = async (url) =>
  (await administer(url, "select tablename from pg_tables where schemaname = 'cordon'")).map(
    ({ tablename }) => tablename,
  );

test("machines that upgrade together apply each shared migration once, and no local one", async () => {
  const url = scratchDatabase();
  await append(storeAt(url));
  addMigration(true, createTable("for_all"));
  addMigration(false, createTable("for_one"));
  await Promise.all(Array.from({ length: 6 }, () => append(storeAt(url))));
  const tables = await tablesIn(url);
  expect(["for_all", "for_one", "approvals"].filter((name) => tables.includes(name))).toEqual(["for_all"]);
  expect(await verifyAudit(storeAt(url))).toEqual({ ok: true, entries: 7 });
});

test("a migration that fails leaves nothing behind", async () => {
  const url = scratchDatabase();
  addMigration(true, () => Promise.reject(new Error("halfway")));
  await expect(append(storeAt(url))).rejects.toThrow("halfway");
  expect(await tablesIn(url)).toEqual([]);
});

test("a newer format is refused, even by a process that was already running", async () => {
  const url = scratchDatabase();
  const running = storeAt(url);
  await append(running);
  await administer(url, "update cordon.store_format set version = version + 1");
  const refusal = { code: "STORE_UNUSABLE", message: expect.stringContaining("a newer Cordon wrote it") };
  await expect(append(running)).rejects.toMatchObject(refusal);
  await expect(verifyAudit(storeAt(url))).rejects.toMatchObject(refusal);
  expect(await administer(url, "select seq::int from cordon.audit_log")).toEqual([{ seq: 1 }]);
});

test("another program's tables are left alone", async () => {
  const url = scratchDatabase();
  await administer(
    url,
    "create table tasks (id int); create schema cordon; create table cordon.notes (id int)",
  );
  await expect(append(storeAt(url))).rejects.toThrow("another program's");
  await administer(url, "drop table cordon.notes");
  await append(storeAt(url));
  expect(await administer(url, "select id from public.tasks")).toEqual([]);
});

test("a role needs no more than a schema of its own, and is told if it has none", async () => {
  const url = scratchDatabase();
  const role = `r${url.slice(-16)}`;
  await administer(url, `create role ${role} login password 'decoy'`);
  const limited = url.replace(/\/\/.*@/, `//${role}:decoy@`);
  await expect(append(storeAt(limited))).rejects.toMatchObject({
    code: "STORE_UNUSABLE",
    message: expect.stringContaining("permission denied"),
  });
  await administer(url, `create schema cordon authorization ${role}`);
  await append(storeAt(limited));
  expect(await verifyAudit(storeAt(url))).toEqual({ ok: true, entries: 1 });
});

test("as in SQLite, integers have 64 bits and come as numbers, and text sorts by its bytes", async () => {
  addMigration(true, createTable("words"));
  const store = storeAt(scratchDatabase());
  await sql`insert into words values ('a', ${2 ** 40})`.execute(store);
  const { rows } =
    await sql`select n, sum(n) over () as total, collation for (word) as sorts from words`.execute(store);
  expect(rows).toEqual([{ n: 2 ** 40, total: 2 ** 40, sorts: '"C"' }]);
});
