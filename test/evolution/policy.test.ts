import { existsSync, mkdirSync, readdirSync, renameSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { declineIn } from "../../src/evolution/trend.js";
import { openStore } from "../../src/store/index.js";
import { openFor } from "../support/cordon.js";
import { BRITTLE, DOUBLE, draft, EXAMPLES, evolving, installed } from "./support.js";

const DAY_MS = 86_400_000;
const version = (n) => draft({ code: `${DOUBLE}# ${n}\n` });

/** Moves the clock to noon on a day counted from one in the past, so that no file looks expired. It goes on ticking. */
function onDay(day) {
  vi.useFakeTimers({ toFake: ["Date"], shouldAdvanceTime: true });
  vi.setSystemTime(Date.UTC(2020, 0, 1, 12) + day * DAY_MS);
}
afterEach(() => vi.useRealTimers());

describe("the daily budget", () => {
  test("is five, holds under concurrent proposals, and the queue moves the next day", async () => {
    onDay(0);
    const { evolve, folder, ...user } = await evolving();
    const other = await openFor(user);
    const proposals = await Promise.all(
      [..."abcdefg"].map((name, index) => (index % 2 ? evolve : other.evolve).propose(draft({ name }))),
    );
    const queued = proposals.filter(({ status }) => status === "queued");
    expect([queued.length, readdirSync(folder("")).length]).toEqual([2, 5]);
    expect(await evolve.check()).toEqual([]);
    onDay(1);
    expect((await evolve.check()).map(({ status }) => status)).toEqual(["applied", "applied"]);
    expect(readdirSync(folder(""))).toHaveLength(7);
  });

  test("a rollback gives none of it back, and a person's approval takes none", async () => {
    onDay(0);
    const { evolve } = await evolving({}, { variables: { SKILLLITE_EVO_RISK_BUDGET_LOW_PER_DAY: "1" } });
    await evolve.approve((await evolve.propose(draft({ name: "a", tool: { timeout: 90 } }))).id);
    await evolve.rollback((await evolve.propose(draft({ name: "b" }))).id);
    expect((await evolve.propose(draft({ name: "c" }))).status).toBe("queued");
  });

  test("the queue pauses once over a fifth of recent changes were rolled back", async () => {
    const { evolve } = await evolving({}, { settings: "evolutionsPerDay: 50" });
    const ids = [];
    for (const name of "abcde") ids.push((await evolve.propose(draft({ name }))).id);
    for (const id of ids.slice(0, 2)) await evolve.rollback(id);
    expect(await evolve.propose(draft())).toMatchObject({
      status: "queued",
      note: expect.stringContaining("2 of the 5"),
    });
  });

  test("waiting proposals are ranked by risk and size", async () => {
    const { evolve } = await evolving({}, { settings: "evolutionsPerDay: 0" });
    await evolve.propose(draft({ name: "long", code: DOUBLE + "# more\n".repeat(200) }));
    await evolve.propose(draft({ name: "high", permissions: { execute: true } }));
    await evolve.propose(draft({ name: "low" }));
    expect((await evolve.list()).map(({ target, rank }) => [target, rank])).toEqual([
      ["low", 1],
      ["high", 0.55],
      ["long", 0.0493],
    ]);
  });
});

describe("settings", () => {
  test("with the policy off nothing is applied, and neither a project nor a variable turns it on", async () => {
    const options = { settings: "evolution: off", variables: { CORDON_EVOLUTION: "auto" } };
    const { cordon, evolve, folder } = await evolving({ "cordon.yaml": "evolution: auto" }, options);
    await cordon.trust("cordon.yaml");
    const { id, status } = await evolve.propose(draft());
    expect([status, await evolve.check(), existsSync(folder())]).toEqual(["waiting", [], false]);
    expect((await evolve.approve(id)).status).toBe("applied");
  });

  test("turning the policy off during a trial stops that proposal too", async () => {
    const { cordon, evolve, home } = await evolving();
    const code = `import time\ntime.sleep(2)\n${DOUBLE}`;
    const proposing = evolve.propose(draft({ code, examples: EXAMPLES }));
    await vi.waitUntil(async () => (await cordon.audit({ event: "execution_started" })).length > 0, 60_000);
    writeFileSync(join(home, ".config/cordon/cordon.yaml"), "evolution: off");
    expect((await proposing).status).toBe("waiting");
  });

  test("a project cannot raise the budget", async () => {
    const { cordon, evolve } = await evolving(
      { "cordon.yaml": "evolutionsPerDay: 9" },
      { settings: "evolutionsPerDay: 0" },
    );
    await cordon.trust("cordon.yaml");
    expect((await evolve.propose(draft())).status).toBe("queued");
  });

  test("under approvals: interactive, approving, rolling back and raising the budget need a terminal", async () => {
    const { evolve, ...user } = await evolving(
      {},
      { settings: "approvals: interactive\nevolutionsPerDay: 1" },
    );
    const applied = await evolve.propose(draft({ name: "a" }));
    const queued = await evolve.propose(draft({ name: "b" }));
    const raised = await openFor({ ...user, env: { ...user.env, CORDON_EVO_RISK_BUDGET_LOW_PER_DAY: "9" } });
    for (const step of [
      () => evolve.approve(queued.id),
      () => evolve.rollback(applied.id),
      raised.evolve.check,
    ])
      await expect(step()).rejects.toMatchObject({ code: "TERMINAL_REQUIRED" });
  });
});

describe("snapshots", () => {
  test("go back in order, ten deep, and never over a later edit", async () => {
    const { evolve, code, folder } = await evolving(installed(), { settings: "evolutionsPerDay: 50" });
    const ids = [];
    for (let n = 0; n < 11; n++) ids.unshift((await evolve.propose(version(n))).id);
    await expect(evolve.rollback(ids[1])).rejects.toMatchObject({ code: "CONFLICT" });
    for (const id of ids.slice(0, 10)) await evolve.rollback(id);
    expect(code()).toBe(`${DOUBLE}# 0\n`);
    await expect(evolve.rollback(ids[10])).rejects.toThrow(/latest 10 snapshots/);

    const { id } = await evolve.approve((await evolve.propose(version("last"))).id);
    writeFileSync(join(folder(), "notes.txt"), "mine");
    await expect(evolve.rollback(id)).rejects.toMatchObject({ code: "CONFLICT" });
  });

  test("the copies that a killed review left are dropped after a day, and a waiting proposal's are not", async () => {
    const { evolve, env } = await evolving({}, { settings: "evolution: off" });
    const { id } = await evolve.propose(draft());
    const place = (name = "") => join(env.CORDON_HOME, "evolution", name);
    for (const name of ["left", "recent"]) mkdirSync(place(name));
    for (const name of ["left", id]) utimesSync(place(name), 0, 0);
    await evolve.propose(draft());
    expect(readdirSync(place()).sort()).toEqual([id, "mutex", "recent"]);
  });

  test("a change that was cut short between its two renames is finished", async () => {
    const { evolve, env, folder, code } = await evolving(installed(), { settings: "evolution: off" });
    const { id } = await evolve.propose(version(1));
    const store = await openStore(env.CORDON_HOME);
    const { record } = await store.selectFrom("proposals").select("record").executeTakeFirstOrThrow();
    const cutShort = {
      ...JSON.parse(record),
      status: "applying",
      appliedBy: "person",
      appliedAt: new Date(),
    };
    await store
      .updateTable("proposals")
      .set({ status: "applying", record: JSON.stringify(cutShort) })
      .execute();
    await store.destroy();
    const work = folder(`.double-${id}/node_modules`);
    mkdirSync(join(work, "new"), { recursive: true });
    renameSync(folder(), join(work, "old"));
    await evolve.check();
    expect([(await evolve.show(id)).status, code(), readdirSync(folder(""))]).toEqual([
      "applied",
      `${DOUBLE}# 1\n`,
      ["double"],
    ]);
  });
});

describe("automatic rollback", () => {
  async function runs(cordon, ...inputs) {
    const receipts = [];
    for (const n of inputs) receipts.push(await cordon.run({ skill: "double", input: { n } }));
    return receipts;
  }

  test("restores the old version once five runs show the new one failing", async () => {
    const { cordon, evolve, code } = await evolving(installed(), { trusting: true });
    const { id } = await evolve.propose(draft({ code: BRITTLE, examples: EXAMPLES }));
    await runs(cordon, 2, 2, 2, 3);
    expect(code()).toBe(BRITTLE);
    const [last, next] = await runs(cordon, 3, 3);
    expect(last.warnings.join()).toContain(
      `The change ${id} to double was rolled back: 60% of its runs succeeded`,
    );
    expect([next.output, (await evolve.show(id)).status]).toEqual([6, "rolled_back"]);
  });

  test("counts runs that were undone", async () => {
    const { cordon, evolve, folder } = await evolving();
    const code = 'def main(n):\n    open(f"{n}.txt", "w").write("x")\n    return n\n';
    await evolve.approve((await evolve.propose(draft({ code, permissions: { filesystem: "write" } }))).id);
    const receipts = await runs(cordon, 1, 2, 3, 4, 5);
    await cordon.undo(receipts[0].id);
    expect(existsSync(folder())).toBe(true);
    await cordon.undo(receipts[1].id);
    expect(existsSync(folder())).toBe(false);
  });

  test("accepts a change after three good days, and one bad day then leaves it in place", async () => {
    onDay(0);
    const { cordon, evolve, code } = await evolving();
    const { id } = await evolve.propose(draft({ code: BRITTLE }));
    await runs(cordon, 2, 2, 2, 2, 2);
    onDay(4);
    await runs(cordon, 3, 3, 3, 3, 3);
    expect([(await evolve.show(id)).status, code()]).toEqual(["accepted", BRITTLE]);
  });

  test("takes back a context entry after which the project's runs fail", async () => {
    const { cordon, evolve } = await evolving(installed({ code: BRITTLE }), { trusting: true });
    await cordon.context.init({ name: "Ledger" });
    await runs(cordon, 2, 2, 2, 2, 2);
    await evolve.propose({ files: { "proposal.yaml": "context: [{section: goals, add: Use odd numbers}]" } });
    expect((await cordon.context.show()).goals).toHaveLength(1);
    await runs(cordon, 3, 3, 3, 3, 3);
    expect((await cordon.context.show()).goals).toEqual([]);
  });

  /** A hundred runs a day, with these percentages succeeding and undone. */
  const days = (succeeded, undone = []) =>
    succeeded.flatMap((good, day) =>
      Array.from({ length: 100 }, (_, index) => ({
        time: new Date(day * DAY_MS).toISOString(),
        ok: index < good,
        undone: index < (undone[day] ?? 0),
      })),
    );
  const rate = (succeeded) => ({ runs: 100, succeeded, corrected: 0 });

  test.each([
    [days([100, 89, 78, 67]), undefined, false, /fell on three days in a row: 100%, 89%, 78%, 67%/],
    [days([89, 78, 67]), rate(100), true, /fell on three days/],
    [days([100, 90, 79, 68]), undefined, false, /^$/],
    [days([100, 80, 80, 60]), undefined, false, /^$/],
    [days([100, 100, 100, 100], [0, 21, 42, 63]), undefined, false, /undone on three days/],
    [days([100, 100, 100, 100], [0, 20, 41, 62]), undefined, false, /^$/],
    [days([70]), rate(100), true, /^$/],
    [days([69]), rate(100), true, /69% of its runs/],
    [days([50]), rate(40), true, /^$/],
  ])("the thresholds are exact: %#", (history, baseline, onProbation, verdict) => {
    expect(declineIn(history, baseline, onProbation) ?? "").toMatch(verdict);
  });
});
