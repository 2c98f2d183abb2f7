import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { sql } from "kysely";
import { describe, expect, test } from "vitest";
import { hashOf } from "../../src/audit/chain.js";
import { appendAudit, exportAudit, pruneAudit, queryAudit, verifyAudit } from "../../src/audit/index.js";
import { openStore } from "../../src/store/index.js";
import { onPostgres } from "../support/postgres.js";
import { scratchFolder } from "../support/scratch.js";
import { scratchStore } from "../support/store.js";

const day = (number) => new Date(Date.UTC(2026, 0, number, 12));

/** Entry N is written on day N, unless `dayOf` says otherwise. */
async function logOf(count, dayOf = (n) => n) {
  const store = await scratchStore();
  await store.transaction().execute(async (transaction) => {
    for (let n = 1; n <= count; n++) {
      const entry = {
        event: n % 2 ? "odd" : "even",
        skill: `skill-${n % 3}`,
        runId: `run-${n}`,
        details: { n },
      };
      await appendAudit(transaction, entry, day(dayOf(n)));
    }
  });
  return store;
}

async function exported(store) {
  const lines = [];
  for await (const line of exportAudit(store)) lines.push(line);
  return lines;
}

const numbers = async (store, filter) => (await queryAudit(store, filter)).map(({ seq }) => seq);

describe("appending", () => {
  test("an entry stands or falls with the caller's transaction", async () => {
    const store = await logOf(1);
    const failing = store.transaction().execute(async (transaction) => {
      await appendAudit(transaction, { event: "lost", details: {} });
      throw new Error("changed my mind");
    });
    await expect(failing).rejects.toThrow("changed my mind");
    await appendAudit(store, { event: "kept", details: {} });
    expect((await queryAudit(store)).map(({ event }) => event)).toEqual(["odd", "kept"]);
    expect(await verifyAudit(store)).toEqual({ ok: true, entries: 2 });
  });

  test("simultaneous appends form one chain, inside a transaction or not", async () => {
    const store = await scratchStore();
    const twenty = (target) =>
      Promise.all(Array.from({ length: 20 }, () => appendAudit(target, { event: "e", details: {} })));
    await Promise.all([twenty(store), store.transaction().execute(twenty)]);
    expect(await verifyAudit(store)).toEqual({ ok: true, entries: 40 });
  });

  test("a secret never reaches the disk", async () => {
    const home = scratchFolder();
    const store = await openStore(home);
    await appendAudit(store, {
      event: "e",
      skill: "token=decoy-1",
      details: { argv: ["x", "--password", "decoy-2"] },
    });
    await store.destroy();
    const disk = readdirSync(home).map((file) => readFileSync(join(home, file), "latin1"));
    expect(disk.join()).toContain("--password");
    expect(disk.join()).not.toContain("decoy-");
  });

  test("awkward text verifies, and exports without control characters", async () => {
    const store = await scratchStore();
    const text = "é\0\ud800\n\u001b[2J\u009b\u2028\u202e'\"";
    await appendAudit(store, { event: "e", skill: text, details: { text } });
    expect(await verifyAudit(store)).toEqual({ ok: true, entries: 1 });
    expect((await queryAudit(store, { skill: text }))[0].details).toEqual({ text });
    expect((await exported(store))[0]).toMatch(/^[^\p{C}\p{Zl}]+\n$/u);
  });

  test("long output is cut and the fields beside it survive", async () => {
    const store = await scratchStore();
    const details = { stdout: "x".repeat(100_000), changes: Array(500).fill("a.txt"), exitCode: 3 };
    await appendAudit(store, { event: "e", details });
    const [{ details: stored }] = await queryAudit(store);
    expect(stored.stdout).toBe(`${"x".repeat(4096)}[95904 more]`);
    expect(stored.changes.at(-1)).toBe("[400 more]");
    expect(stored.exitCode).toBe(3);
  });

  test("details of any shape stay within the size limit", async () => {
    const store = await scratchStore();
    await appendAudit(store, { event: "e", details: { ["\u0001語".repeat(50_000)]: 1 } });
    const { details } = await store.selectFrom("audit_log").select("details").executeTakeFirstOrThrow();
    expect(Buffer.byteLength(details)).toBeLessThanOrEqual(16_384);
    expect(JSON.parse(details).preview).toContain("語");
  });

  test.each(["delete from audit_head", "update audit_head set seq = 1"])(
    "is refused after: %s",
    async (edit) => {
      const store = await logOf(3);
      await sql.raw(edit).execute(store);
      await expect(appendAudit(store, { event: "e", details: {} })).rejects.toMatchObject({
        code: "AUDIT_BROKEN",
      });
    },
  );
});

describe("querying", () => {
  test("filters combine, and a limit keeps the latest entries", async () => {
    const store = await logOf(12);
    expect(await numbers(store, { skill: "skill-0", event: "even" })).toEqual([6, 12]);
    expect(await numbers(store, { runId: "run-7" })).toEqual([7]);
    expect(await numbers(store, { since: day(10) })).toEqual([10, 11, 12]);
    expect(await numbers(store, { limit: 2 })).toEqual([11, 12]);
    expect(await numbers(store, { skill: "' or 1=1 --" })).toEqual([]);
  });

  test.each([{ limit: 0 }, { limit: 1.5 }, { limit: 10_001 }, { since: new Date("soon") }])(
    "%o is bad input",
    async (filter) => {
      await expect(queryAudit(await scratchStore(), filter)).rejects.toMatchObject({ code: "BAD_INPUT" });
    },
  );

  test("an unreadable entry is reported as damage", async () => {
    const store = await logOf(1);
    await store.updateTable("audit_log").set({ details: "{" }).execute();
    await expect(queryAudit(store)).rejects.toMatchObject({ code: "AUDIT_BROKEN" });
  });
});

describe("verifying", () => {
  test("an empty log is not intact, since it may have been deleted", async () => {
    expect(await verifyAudit(await scratchStore())).toMatchObject({ ok: false, entries: 0 });
  });

  test.each([
    ...["time", "event", "skill", "run_id", "details", "prev", "hash"].map((column) => [
      `update audit_log set ${column} = '{}' where seq = 3`,
      3,
    ]),
    ["delete from audit_log where seq = 1", 1],
    ["delete from audit_log where seq = 3", 3],
    ["delete from audit_log where seq > 3", 4],
    ["delete from audit_log", 1],
    [
      "update audit_log set seq = -seq where seq in (2, 3); update audit_log set seq = 5 + seq where seq < 0",
      2,
    ],
    [
      "insert into audit_log select 0, time, event, skill, run_id, details, prev, hash, agent, task, swarm from audit_log limit 1",
      0,
    ],
    ["update audit_head set seq = 4", 5],
    ["delete from audit_head", 5],
  ])("notices: %s", async (edits, seq) => {
    const store = await logOf(5);
    for (const edit of edits.split(";")) await sql.raw(edit).execute(store);
    expect(await verifyAudit(store)).toMatchObject({ ok: false, firstBroken: { seq } });
  });

  test.each([
    [3, 4],
    [5, 5],
  ])("notices entry %i edited together with its own hash", async (edited, seq) => {
    const store = await logOf(5);
    const row = await store.selectFrom("audit_log").selectAll().where("seq", "=", edited).executeTakeFirst();
    const change = { details: "{}", hash: hashOf({ ...row, details: "{}" }) };
    await store.updateTable("audit_log").set(change).where("seq", "=", edited).execute();
    expect(await verifyAudit(store)).toMatchObject({ ok: false, firstBroken: { seq } });
  });

  test("a cut tail still shows after more is appended", async () => {
    const store = await logOf(5);
    await store.deleteFrom("audit_log").where("seq", "=", 5).execute();
    await appendAudit(store, { event: "later", details: {} });
    expect(await verifyAudit(store)).toMatchObject({ ok: false, entries: 4, firstBroken: { seq: 5 } });
  });

  test("pruning and appending meanwhile raise no false alarm", async () => {
    const store = await logOf(3200, () => 1);
    const [verdict, removed] = await Promise.all([
      verifyAudit(store),
      pruneAudit(store, { retentionDays: 1, now: day(9) }),
      appendAudit(store, { event: "e", details: {} }, day(9)),
    ]);
    expect([verdict.ok, removed]).toEqual([true, 3200]);
  });
});

describe("exporting", () => {
  test("a reader can check every line with SHA-256 alone", async () => {
    const lines = await exported(await logOf(1005));
    expect(lines).toHaveLength(1005);
    let previous = "0".repeat(64);
    for (const line of lines) {
      const { prev, hash } = JSON.parse(line);
      const hashed = line.replace(/,"hash":"\w{64}"}\n$/, "}");
      expect([prev, hash]).toEqual([previous, createHash("sha256").update(hashed).digest("hex")]);
      previous = hash;
    }
  });

  test("fails, rather than leave a gap, when pruning overtakes it", async () => {
    const store = await logOf(1005, () => 1);
    const slowReader = async () => {
      for await (const _ of exportAudit(store)) await pruneAudit(store, { retentionDays: 1, now: day(9) });
    };
    await expect(slowReader()).rejects.toMatchObject({ code: "CONFLICT" });
  });
});

describe("pruning", () => {
  test("removes old entries, logs itself and leaves a chain that verifies", async () => {
    const store = await logOf(10);
    expect(await pruneAudit(store, { retentionDays: 5, now: day(10) })).toBe(4);
    expect(await numbers(store, {})).toEqual([5, 6, 7, 8, 9, 10, 11]);
    const [record] = await queryAudit(store, { event: "audit_pruned" });
    expect(record.details).toMatchObject({ removed: 4, throughSeq: 4 });
    expect(await verifyAudit(store)).toEqual({ ok: true, entries: 7 });

    expect(await pruneAudit(store, { retentionDays: 5, now: day(99) })).toBe(7);
    expect(await verifyAudit(store)).toEqual({ ok: true, entries: 1 });
  });

  test("writes nothing when nothing is old enough", async () => {
    const store = await logOf(3);
    const counter = onPostgres ? sql`select count(*) as n from commits` : sql`select total_changes() as n`;
    const changes = async () => (await counter.execute(store)).rows[0].n;
    const before = await changes();
    expect(await pruneAudit(store, { retentionDays: 36_500, now: day(4) })).toBe(0);
    expect(await changes()).toBe(before);
  });

  test("removing more than was pruned shows, even with the record adjusted", async () => {
    const store = await logOf(10);
    await pruneAudit(store, { retentionDays: 5, now: day(10) });
    const [fifth] = await queryAudit(store, { runId: "run-5" });
    await store.deleteFrom("audit_log").where("seq", "=", 5).execute();
    expect(await verifyAudit(store)).toMatchObject({ ok: false, firstBroken: { seq: 5 } });
    const details = JSON.stringify({ throughSeq: 5, throughHash: fifth.hash });
    await store.updateTable("audit_log").set({ details }).where("event", "=", "audit_pruned").execute();
    expect(await verifyAudit(store)).toMatchObject({ ok: false, firstBroken: { seq: 11 } });
  });

  test("stops at a damaged entry, so that it stays in evidence", async () => {
    const store = await logOf(10);
    await store.updateTable("audit_log").set({ details: "{}" }).where("seq", "=", 3).execute();
    expect(await pruneAudit(store, { retentionDays: 1, now: day(99) })).toBe(2);
    expect(await verifyAudit(store)).toMatchObject({ ok: false, firstBroken: { seq: 3 } });
  });

  test("an entry written under a wrong clock takes no newer ones with it", async () => {
    const store = await logOf(3, (n) => [1, 50, 1][n - 1]);
    expect(await pruneAudit(store, { retentionDays: 5, now: day(51) })).toBe(1);
  });

  test.each([0, -1, Number.NaN])("a retention of %d days is bad input", async (retentionDays) => {
    await expect(pruneAudit(await logOf(1), { retentionDays })).rejects.toMatchObject({ code: "BAD_INPUT" });
  });
});
