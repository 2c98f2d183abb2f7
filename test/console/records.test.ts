// What the console reads from the shared store. This file runs on PostgreSQL too.
import { sql } from "kysely";
import { expect, test } from "vitest";
import { listRuns } from "../../src/api/inspect/find-runs.js";
import { storeRevision } from "../../src/api/inspect/store-revision.js";
import { appendAudit, auditEventNames, searchAudit, verifyAudit } from "../../src/audit/index.js";
import { SEARCH_WINDOW } from "../../src/audit/search.js";
import {
  browseBoards,
  budgetHistory,
  listBudgets,
  listCaps,
  lowBudgets,
  modelSpending,
} from "../../src/coordination/index.js";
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

test("a damaged entry is listed as such, among the others", async () => {
  const { services, log } = await opened();
  for (const runId of ["a", "b", "c", "d"]) await log("execution_started", { runId });
  for (const [seq, details] of [
    [2, "edited by hand"],
    [3, "null"],
  ])
    await services.shared.updateTable("audit_log").set({ details }).where("seq", "=", seq).execute();
  const { entries } = await searchAudit(services.shared, { limit: 50 });
  expect(entries.map(({ unreadable }) => unreadable)).toEqual([
    undefined,
    "null",
    "edited by hand",
    undefined,
  ]);
  expect((await listRuns(services, { limit: 50 })).entries).toHaveLength(4);
});

test("runs are found once each by file, outcome, project, agent and task, at any page size", async () => {
  const { services, log } = await opened();
  const runs = { a: "ledger.txt", b: "notes.txt", c: "old/Ledger.txt" };
  const labels = (runId) => ({ runId, actor: { agent: `agent-${runId}`, task: `task-${runId}` } });
  for (const id of "abc")
    await log("execution_started", {
      ...labels(id),
      details: { project: `/${id}`, command: ["edit", id === "a" ? runs.a : ""] },
    });
  for (const [id, path] of Object.entries(runs)) {
    const details = { ok: id !== "b", applied: id !== "c", changeCount: 1, changes: [{ path }] };
    await log("execution_completed", { ...labels(id), details });
  }
  const searches = [
    [{ text: "ledger" }, "ca"],
    [{ file: "ledger" }, "ca"],
    [{ file: "edit" }, ""],
    [{ outcome: "failed" }, "b"],
    [{ outcome: "unapplied" }, "c"],
    [{ project: "/a" }, "a"],
    [{ agent: "agent-b" }, "b"],
    [{ task: "task-c", file: "ledger" }, "c"],
  ];
  for (const limit of [1, 50])
    for (const [search, ids] of searches) {
      const found = await follow((before) => listRuns(services, { ...search, limit, before }));
      expect(found.map(({ id }) => id).join(""), JSON.stringify(search)).toBe(ids);
    }
});

test("a budget frees what has lapsed, says what shut it down, and lists every agent", async () => {
  const { space, cordon } = await opened();
  const { guard } = cordon;
  for (const taskId of ["held", "many", "over"]) await guard.budgetInit({ taskId, budget: 100 });
  await guard.budgetReserve({ taskId: "held", tokens: 100, reason: "A call", ttl: 60 });
  const later = { ...space, now: () => new Date(Date.now() + 120_000) };
  expect((await budgetHistory(space, "held")).available_tokens).toBe(0);
  expect((await budgetHistory(later, "held")).available_tokens).toBe(100);
  expect((await listBudgets(later, { text: "held", offset: 0, limit: 5 })).items).toMatchObject([
    { reserved_tokens: 0 },
  ]);

  for (let n = 0; n < 16; n++)
    await guard.budgetSpend({ taskId: "many", agent: `a${n}`, tokens: 5, reason: "A call" });
  expect((await budgetHistory(space, "many")).by_agent).toHaveLength(16);
  await guard.budgetSpend({ taskId: "over", agent: "greedy", tokens: 999, reason: "Read everything" });
  expect((await budgetHistory(space, "over")).shutdown).toMatchObject({ agent_id: "greedy", tokens: 999 });

  const low = async (since) => (await lowBudgets(space, since, 5)).items.map(({ task_id }) => task_id).sort();
  expect([await low(new Date(0)), await low(later.now())]).toEqual([["many", "over"], ["over"]]);
  await guard.budgetSet({ daily: true, budget: "$5" });
  expect(await listCaps(space)).toMatchObject([{ max_usd: 5, isNear: false }]);
  expect(await modelSpending(space.store, "none")).toEqual({ calls: 0, tokens: 0, usd: 0 });
});
