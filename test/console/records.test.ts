// What the console reads from the shared store. This file runs on PostgreSQL too.
import { sql } from "kysely";
import { expect, test } from "vitest";
import { listRuns } from "../../src/api/inspect/runs.js";
import { storeRevision } from "../../src/api/inspect/store-revision.js";
import { appendAudit, auditEventNames, searchAudit, verifyAudit } from "../../src/audit/index.js";
import { SEARCH_WINDOW } from "../../src/audit/search.js";
import { browseBoards, budgetHistory, listBudgets } from "../../src/coordination/index.js";
import { spaceOf } from "../../src/coordination/perform.js";
import { openFor, scratchUser, servicesFor } from "../support/cordon.js";

async function opened() {
  const user = scratchUser();
  const { services, caller } = await servicesFor(user);
  const log = (event, fields = {}, time = new Date()) =>
    appendAudit(services.shared, { event, details: {}, ...fields }, time);
  return { services, log, space: spaceOf(services, caller), cordon: await openFor(user) };
}

/** Every entry, from however many pages. */
async function follow(read) {
  const pages = [await read(undefined)];
  while (pages.at(-1).next !== undefined) pages.push(await read(pages.at(-1).next));
  return pages.flatMap(({ entries }) => entries);
}

test("a search finds words in either case, takes wildcards literally, and filters by label and time", async () => {
  const { services, log } = await opened();
  await log("one", { skill: "Pdf", details: { note: 'C:\\docs "Q4" 100%' } }, new Date("2026-03-01"));
  await log("two", { skill: "pdf", details: { note: "1000 pages" } }, new Date("2026-01-01"));
  await log("two", { runId: "r-1", details: { ok: false } }, new Date("2026-02-01"));
  const found = async (search) =>
    (await follow((before) => searchAudit(services.shared, { limit: 1, before, ...search }))).map(
      ({ seq }) => seq,
    );
  expect(await found({})).toEqual([3, 2, 1]);
  expect(await found({ text: "PDF" })).toEqual([2, 1]);
  expect(await found({ text: "pages  pdf" })).toEqual([2]);
  for (const text of ["100%", "c:\\docs", '"q4"']) expect(await found({ text })).toEqual([1]);
  expect(await found({ text: '"ok":false' })).toEqual([3]);
  for (const text of ["_", "!", "' or 1=1 --"]) expect(await found({ text })).toEqual([]);
  expect(await found({ event: "two", skill: "pdf" })).toEqual([2]);
  expect(await found({ runId: "r-1" })).toEqual([3]);
  expect(await found({ since: new Date("2026-02-01") })).toEqual([3, 1]);
  expect(await found({ until: new Date("2026-02-01") })).toEqual([2]);
  expect(await auditEventNames(services.shared)).toEqual(["one", "two"]);
});

test("a search reads a window at a time, and misses nothing at a window's edge", async () => {
  const { services } = await opened();
  const last = 2 * SEARCH_WINDOW + 2;
  const marked = [last, SEARCH_WINDOW + 3, SEARCH_WINDOW + 2, 3, 2, 1];
  await sql`with recursive n(i) as (select 1 union all select i + 1 from n where i < ${sql.lit(last)})
    insert into audit_log select i, '', 'filler', null, null, '{}', '', '', null, null, null from n`.execute(
    services.shared,
  );
  await services.shared
    .updateTable("audit_log")
    .set({ skill: "needle" })
    .where("seq", "in", marked)
    .execute();
  const read = (before) => searchAudit(services.shared, { text: "needle", limit: 50, before });
  expect((await read(undefined)).entries).toHaveLength(2);
  expect((await follow(read)).map(({ seq }) => seq)).toEqual(marked);

  const among = (before) =>
    searchAudit(services.shared, { text: "needle", event: "filler", limit: 50, before });
  expect((await among(undefined)).entries).toHaveLength(2);
  expect((await follow(among)).map(({ seq }) => seq)).toEqual(marked);
  const rare = await searchAudit(services.shared, { skill: "needle", event: "filler", limit: 50 });
  expect([rare.entries.map(({ seq }) => seq), rare.next]).toEqual([marked, undefined]);
});

test("verifying the chain lets a server answer others meanwhile", async () => {
  const { services, log } = await opened();
  await log("filler");
  let hasHadTurn = false;
  setImmediate(() => {
    hasHadTurn = true;
  });
  expect(await verifyAudit(services.shared)).toMatchObject({ ok: true, entries: 1 });
  expect(hasHadTurn).toBe(true);
});

test("each run is listed once, newest first, at any page size", async () => {
  const { services, log } = await opened();
  const story =
    "a started, b refused, c started, d started, c failed, a completed, e failed, f refused, g started, g completed";
  for (const [runId, step] of story.split(", ").map((pair) => pair.split(" ")))
    await log(`execution_${step}`, {
      runId,
      skill: runId,
      details: step === "completed" ? { ok: runId === "a" } : {},
    });
  for (const limit of [1, 2, 3, 50]) {
    const runs = await follow((before) => listRuns(services, { limit, before }));
    expect(runs.map(({ id, status }) => `${id} ${status}`).join(", ")).toBe(
      "g failed, f refused, e failed, d started, c failed, b refused, a ok",
    );
  }
  expect((await listRuns(services, { skill: "c", limit: 50 })).entries).toMatchObject([{ id: "c" }]);
});

test("budgets are listed with their shares, and a spend changes the store's revision", async () => {
  const { services, space, cordon } = await opened();
  const stamp = async () => (await storeRevision(services, space)).stamp;
  await cordon.guard.budgetInit({ taskId: "report", budget: 100, description: "Quarterly" });
  await cordon.guard.budgetInit({ taskId: "elsewhere", env: "staging" });
  const before = await stamp();
  expect(await stamp()).toBe(before);
  for (const [agent, tokens] of [
    ["a", 10],
    ["b", 50],
    ["a", 20],
  ])
    await cordon.guard.budgetSpend({ taskId: "report", agent, tokens, reason: "A call" });
  expect(await stamp()).not.toBe(before);

  const listed = (text) => listBudgets(space, { text, offset: 0, limit: 5 });
  expect(await listed("")).toMatchObject({ total: 1, items: [{ used_tokens: 80, status: "WARNING" }] });
  expect([(await listed("QUARTER")).total, (await listed("%")).total]).toEqual([1, 0]);
  expect(await budgetHistory(space, "report")).toMatchObject({
    curve: [10, 60, 80].map((running_total) => ({ running_total })),
    by_agent: [
      { name: "b", tokens: 50 },
      { name: "a", tokens: 30 },
    ],
  });
});

test("every board is paged, with its values redacted", async () => {
  const { space, cordon } = await opened();
  await cordon.blackboard.write({ key: "api_key", value: "decoy" });
  await cordon.blackboard.write({ key: "job", value: { n: 4 }, path: "team.md" });
  const page = (query) => browseBoards(space, { text: "", offset: 0, limit: 1, ...query });
  expect(await page({})).toMatchObject({ total: 2, items: [{ key: "api_key", value: "[REDACTED]" }] });
  for (const query of [{ offset: 1 }, { text: "JOB" }])
    expect((await page(query)).items).toMatchObject([{ board: "team.md", value: { n: 4 } }]);
});
