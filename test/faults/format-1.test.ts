// What the first release stored must open whole in every later one.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, onTestFinished, test, vi } from "vitest";
import { coordinationCalls } from "../../src/api/coordination.js";
import { parseLockedDependencies } from "../../src/dependencies/locked.js";
import { formatLock, readLock } from "../../src/skill/index.js";
import { skillFiles } from "../evolution/support.js";
import { openFor, servicesFor } from "../support/cordon.js";
import { scratchFolder } from "../support/scratch.js";

const FIXTURE = join(import.meta.dirname, "../fixtures/format-1");
const PROJECT = "/home/user/project";
const A_MOMENT_LATER = new Date("2026-12-26T07:22:00Z");

function withDatabase({ env }, use) {
  const database = new DatabaseSync(join(env.CORDON_HOME, "cordon.db"));
  try {
    return use(database);
  } finally {
    database.close();
  }
}

function releasedUser() {
  vi.useFakeTimers({ toFake: ["Date"], now: A_MOMENT_LATER });
  onTestFinished(() => void vi.useRealTimers());
  const root = scratchFolder();
  cpSync(FIXTURE, root, { recursive: true });
  const env = { PATH: process.env.PATH, HOME: join(root, "home"), CORDON_HOME: join(root, "state") };
  return { project: join(root, "project"), env };
}

/** Points what is stored by path at the copy of the project. */
function relocated(user) {
  const columns = {
    installs: "root",
    allowances: "skill_root",
    approvals: "skill_root",
    trusted_files: "path",
  };
  withDatabase(user, (database) => {
    for (const [table, column] of Object.entries(columns))
      database.prepare(`update ${table} set ${column} = replace(${column}, ?, ?)`).run(PROJECT, user.project);
  });
  const runs = join(user.env.CORDON_HOME, "runs");
  const journal = join(runs, readdirSync(runs)[0], "changes.json");
  writeFileSync(journal, readFileSync(journal, "utf8").replaceAll(PROJECT, user.project));
  return user;
}

const rowsOf = (database) =>
  Object.fromEntries(
    database
      .prepare("select name from sqlite_schema where type = 'table'")
      .all()
      .map(({ name }) => [
        name,
        database
          .prepare(`select * from ${name}`)
          .all()
          .map((row) => ({ ...row })),
      ]),
  );

test("every row of every table outlasts the migrations", async () => {
  const user = releasedUser();
  const before = withDatabase(user, rowsOf);
  expect(Object.values(before).filter((rows) => rows.length > 0)).toHaveLength(22);
  const cordon = await openFor(user);
  expect(await cordon.verifyAudit()).toMatchObject({ ok: true, entries: 45 });
  await cordon.close();
  expect(withDatabase(user, rowsOf)).toMatchObject(before);
});

test("approvals, allowances, requests, secrets and a run's journal still hold", async () => {
  const user = relocated(releasedUser());
  const cordon = await openFor(user);
  expect(await cordon.requests()).toMatchObject([{ skill: { name: "asking" } }]);
  expect(await cordon.secrets()).toMatchObject({ secrets: ["API_KEY"] });
  expect((await cordon.scan("./vendor/loader")).skills[0].findings[0].accepted).toBe(true);
  expect((await cordon.undo()).changes).toEqual([{ path: "notes.txt", kind: "modified" }]);
  expect(readFileSync(join(user.project, "notes.txt"), "utf8")).toBe("before\n");
  expect(await cordon.run({ skill: "report" })).toMatchObject({
    ok: true,
    permissions: { filesystem: "write", env: ["TZ"] },
    warnings: [],
  });
  expect(await cordon.verifyAudit()).toMatchObject({ ok: true });
});

test("budgets, the blackboard, the context and grants carry on", async () => {
  const { services, caller } = await servicesFor(releasedUser());
  // Grants are signed for their project's path, which need not exist.
  const {
    guard,
    blackboard,
    permission,
    context: notes,
  } = coordinationCalls(services, caller.at({ project: PROJECT }));
  const taskId = "report";
  expect(await guard.budgetCheck({ taskId })).toMatchObject({ used_tokens: 1155, reserved_tokens: 2000 });
  await guard.budgetSettle({ taskId, key: "open", tokens: 45 });
  expect(await guard.budgetCheck({ taskId })).toMatchObject({ used_tokens: 1200, reserved_tokens: 0 });
  expect(await guard.healthCheck({ agent: "data_analyst" })).toMatchObject({ healthy: true });
  await blackboard.validate({ id: "change-1" });
  await blackboard.commit({ id: "change-1" });
  expect(await blackboard.snapshot({})).toMatchObject({
    "task:report:input": { value: { month: "août" } },
    "task:report:output": { value: { total: 3 } },
  });
  expect(await notes.show({})).toMatchObject({ goals: ["Close the quarter"] });
  const token = "grant_b9bedeeee85dd2371a0f43e5eec34028";
  expect(await permission.validate({ token })).toMatchObject({ valid: true });
});

test("the lock is written back byte for byte, verifies its skills and restores one", async () => {
  const user = relocated(releasedUser());
  const file = join(user.project, "cordon.lock");
  const { skills } = readLock(file);
  expect(formatLock(skills)).toBe(readFileSync(file, "utf8"));
  expect(parseLockedDependencies(skills.tables.dependencies)).toEqual(skills.tables.dependencies);
  const cordon = await openFor(user);
  const verified = await cordon.verify();
  expect([verified.ok, verified.skills.length]).toEqual([true, 6]);

  rmSync(join(user.project, ".agents/skills/zipped"), { recursive: true });
  await cordon.install({ skipPackages: true });
  expect(readFileSync(join(user.project, ".agents/skills/zipped/données/é.txt"), "utf8")).toBe("é\n");
});

test("proposals and swarms, which came later, work on it", async () => {
  const user = relocated(releasedUser());
  const cordon = await openFor(user);
  const { status } = await cordon.evolve.propose({ files: skillFiles() });
  const plan = { goal: "Test", agents: [{ name: "a", skill: "double" }] };
  expect([status, (await cordon.swarmRun({ plan, yes: true })).verdict]).toEqual(["applied", "APPROVED"]);
  expect(await cordon.verifyAudit()).toMatchObject({ ok: true });
});
