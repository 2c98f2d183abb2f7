// Work that an earlier release left in progress can be carried on.
import { execFile, execFileSync } from "node:child_process";
import { cpSync, existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { builtFile } from "../../src/config/index.js";
import { scratchFolder } from "../support/scratch.js";
import { startServer } from "../support/servers.js";

const FIXTURE = join(import.meta.dirname, "../fixtures/format-1-in-use");
const AN_HOUR_LATER = Date.parse("2026-12-30T07:14:00Z");
const RUNS = { applied: "my9qpl8w-5dbb33", held: "my9qpm98-0dd373", dry: "my9qpmlv-9099f0" };

/** Much of the state is keyed on the project's path, so each command sees the copy where the original was. */
const AT_ITS_PATH = 'mount --bind "$0" /srv && cd /srv/project && exec "$@"';

/** Requests and runs expire, so each command's clock is set back. */
const clockBehindBy = (ms) => `const now = Date.now;
Date.now = () => now() - ${ms};
globalThis.Date = new Proxy(Date, {
  construct: (date, given, type) => Reflect.construct(date, given.length > 0 ? given : [Date.now()], type),
});`;

function releasedUser() {
  const root = scratchFolder({ "home/clock.cjs": clockBehindBy(Date.now() - AN_HOUR_LATER) });
  cpSync(FIXTURE, root, { recursive: true, verbatimSymlinks: true });
  // Git keeps only the executable bit, and the umask of a checkout decides the rest.
  execFileSync("chmod", ["-R", "go=u,go-w", root]);
  const { PATH, CORDON_BUBBLEWRAP } = process.env;
  const env = { PATH, CORDON_BUBBLEWRAP, HOME: "/srv/home", CORDON_HOME: "/srv/state" };
  const node = [process.execPath, "--require", "/srv/home/clock.cjs", builtFile("cli.js")];
  const path = (name) => join(root, "project", name);
  async function cordon(name, ...rest) {
    const words = [name, "--json", ...rest];
    const command = ["--map-root-user", "--mount", "sh", "-c", AT_ITS_PATH, root, ...node, ...words];
    const { stdout, stderr } = await promisify(execFile)("unshare", command, { env }).catch((ended) => ended);
    expect(stdout, stderr).not.toBe("");
    return JSON.parse(stdout);
  }
  const read = (name) => (existsSync(path(name)) ? readFileSync(path(name), "utf8") : undefined);
  return { root, cordon, path, read };
}

function rowCounts(root) {
  const database = new DatabaseSync(join(root, "state/cordon.db"));
  const tables = database.prepare("select name from sqlite_schema where type = 'table'").all();
  const counts = tables.map(({ name }) => [name, database.prepare(`select * from ${name}`).all().length]);
  database.close();
  return Object.fromEntries(counts);
}

test("no table loses a row, and the log verifies", async () => {
  const { root, cordon } = releasedUser();
  const before = rowCounts(root);
  expect(before).toMatchObject({ proposals: 4, swarm_runs: 2, approval_requests: 3 });
  expect(await cordon("audit", "verify")).toMatchObject({ ok: true });
  const after = rowCounts(root);
  for (const [table, count] of Object.entries(before))
    expect(after[table], table).toBeGreaterThanOrEqual(count);
});

test("approved skills run unasked, with the state that they had", async () => {
  const { cordon } = releasedUser();
  expect(await cordon("run", "counter")).toMatchObject({ ok: true, output: 4 });
  expect(await cordon("run", "double", "--input", '{"n": 3}')).toMatchObject({ ok: true, output: 6 });
});

test("each waiting request can be approved, and then its call runs", async () => {
  const { cordon } = releasedUser();
  const { requests } = await cordon("approve");
  expect(requests.map(({ skill, action }) => skill?.name ?? action)).toEqual([
    "asking",
    "payer",
    "echo waiting",
  ]);
  for (const { id } of requests) expect(await cordon("approve", id)).toMatchObject({ approved: true });
  expect(await cordon("run", "asking")).toMatchObject({ output: "asked" });
  expect(await cordon("run", "payer", "--input", '{"amount": 5}')).toMatchObject({ output: 5 });
  expect(await cordon("exec", "--", "echo", "waiting")).toMatchObject({ stdout: "waiting\n" });
});

test("a waiting request can be rejected, and that is remembered", async () => {
  const { cordon } = releasedUser();
  const [asking] = (await cordon("approve")).requests;
  expect(await cordon("reject", asking.id)).toMatchObject({ approved: false });
  expect((await cordon("run", "asking")).error.message).toContain("This was rejected");
});

test("a declared secret and an allowed one reach their hosts, and an unused one is kept", async () => {
  const { cordon } = releasedUser();
  const server = await startServer();
  for (const skill of ["weather", "tides"])
    expect(await cordon("run", skill, "--input", JSON.stringify({ url: server.url }))).toMatchObject({
      output: 200,
    });
  expect(server.requests.map(({ headers }) => headers.authorization)).toEqual([
    "decoy-weather-value",
    "decoy-tides-value",
  ]);
  expect((await cordon("secret", "list")).secrets).toEqual(["SPARE_KEY", "TIDES_KEY", "WEATHER_KEY"]);
});

test("a run is undone", async () => {
  const { cordon, path, read } = releasedUser();
  expect(await cordon("undo", RUNS.applied)).toMatchObject({ conflicts: [] });
  expect(["notes.txt", "old/gone.txt"].map(read)).toEqual(["before\n", "old\n"]);
  expect(["new", "link"].filter((name) => existsSync(path(name)))).toEqual([]);
  expect(statSync(path("run.sh")).mode & 0o777).toBe(0o644);
});

test("held changes and a dry run apply, and are undone", async () => {
  const { cordon, read } = releasedUser();
  const files = ["AGENTS.md", ".vscode/tasks.json", "draft.txt", "plain.txt"];
  expect(await cordon("apply", RUNS.held, "AGENTS.md", ".vscode/tasks.json")).toMatchObject({
    conflicts: [],
  });
  expect(await cordon("apply", RUNS.dry)).toMatchObject({ conflicts: [] });
  expect(files.map(read)).toEqual(["rules\nmore\n", "{}\n", "draft\n", "plain\n"]);
  for (const id of [RUNS.dry, RUNS.held]) expect(await cordon("undo", id)).toMatchObject({ conflicts: [] });
  expect(files.map(read)).toEqual(["rules\n", undefined, undefined, undefined]);
});

test("a budget and the blackboard carry on", async () => {
  const { cordon } = releasedUser();
  await cordon("run", "counter", "--task-id", "report", "--agent", "analyst");
  expect(await cordon("guard", "budget-check", "--task-id", "report")).toMatchObject({
    max_tokens: 10_000,
    used_tokens: 300,
  });
  expect(await cordon("blackboard", "read", "task:report:input")).toMatchObject({ value: { month: "août" } });
});

test("a finished swarm is reported, and an interrupted one goes on from its second step", async () => {
  const { cordon, path } = releasedUser();
  const [interrupted, finished] = (await cordon("swarm", "list")).runs;
  expect(await cordon("swarm", "report", finished.id)).toMatchObject({
    verdict: "APPROVED",
    result: { first: 8 },
  });
  writeFileSync(path("go"), "");
  expect(await cordon("swarm", "run", "interrupted.yaml", "--resume", interrupted.id)).toMatchObject({
    id: interrupted.id,
    result: { first: 3, second: "went" },
  });
});

test("waiting proposals are decided, an applied one is rolled back, and a rejected one keeps its reason", async () => {
  const { cordon, read } = releasedUser();
  const { proposals } = await cordon("evolve", "list", "--all");
  const { reader, spare, double, unwanted } = Object.fromEntries(proposals.map((one) => [one.target, one]));
  expect(await cordon("evolve", "approve", reader.id)).toMatchObject({ status: "applied" });
  expect(await cordon("run", "reader")).toMatchObject({ output: "reader", permissions: { env: ["TZ"] } });
  expect(await cordon("evolve", "reject", spare.id)).toMatchObject({ status: "rejected" });
  expect(await cordon("evolve", "rollback", double.id)).toMatchObject({ status: "rolled_back" });
  expect(read(".agents/skills/double/tool.py")).toContain("n + n");
  expect(unwanted).toMatchObject({ status: "rejected", note: expect.stringContaining("Not needed") });
});
