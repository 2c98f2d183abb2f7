import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test, vi } from "vitest";
import { cli, scratchCordon } from "../support/cordon.js";
import { onPostgres } from "../support/postgres.js";
import { JUSTIFICATION, withBudget } from "./support.js";

// Eight busy processes get a small share of a loaded machine. The limit only catches a hang.
vi.setConfig({ testTimeout: 900_000 });

/** Runs a spender, killing it after `killAfter` answers. Returns the spends that it was told were allowed. */
async function spender({ project, env }, agent, count, { mode = "spend", killAfter = -1 } = {}) {
  const args = [
    `${import.meta.dirname}/spender.mjs`,
    agent,
    String(count),
    mode,
    killAfter < 0 ? "exit" : "stay",
  ];
  const child = spawn(process.execPath, args, { cwd: project, env, stdio: ["ignore", "pipe", "inherit"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const closed = once(child, "close");
  const allowed = [];
  for await (const line of createInterface(child.stdout))
    if (allowed.push(line) === killAfter) child.kill("SIGKILL");
  expect(await closed).toEqual(killAfter < 0 ? [0, null] : [null, "SIGKILL"]);
  return allowed;
}

/** The names in the ledger, which must add up. */
async function ledgerOf({ cordon }) {
  const { summary, spending_log: log } = await cordon.guard.budgetReport({ taskId: "t" });
  expect(log.map((spend) => spend.running_total)).toEqual(log.map((_, index) => index + 1));
  expect(summary).toMatchObject({ used_tokens: log.length, reserved_tokens: 0 });
  expect((await cordon.verifyAudit()).ok).toBe(true);
  return log.map(({ reason }) => reason).sort();
}

const eight = async (start) =>
  (await Promise.all(Array.from({ length: 8 }, (_, index) => start(index)))).flat();

// A spend costs several times more on PostgreSQL, so there one load shows both sides of the cap.
test.each(onPostgres ? [7919] : [10_000, 7919])(
  "8 processes making 10,000 spends fill a cap of %d exactly",
  async (cap) => {
    const user = await withBudget(cap);
    const allowed = await eight((index) => spender(user, `p${index}`, 1250));
    expect(allowed).toHaveLength(cap);
    // No process was refused while there was room, so each has its first spends and no gap.
    const previous = (name) => name.replace(/\d+$/, (number) => Math.max(number - 1, 0));
    const names = new Set(allowed);
    expect(allowed.filter((name) => !names.has(previous(name)))).toEqual([]);
    expect(await ledgerOf(user)).toEqual(allowed.sort());
  },
);

test("processes that are killed lose no spend that was answered, and the cap holds", async () => {
  const cap = onPostgres ? 2000 : 10_000;
  const user = await withBudget(cap);
  // Four spend two fifths of it while the other four are killed in mid-spend, twice each. Then eight pass the cap.
  const first = await eight(async (index) => {
    if (index < 4) return spender(user, `steady${index}`, cap / 10);
    const life = (number) =>
      spender(user, `killed${index}-${number}`, cap / 20, { killAfter: 9 * number + index });
    return [...(await life(1)), ...(await life(2))];
  });
  const allowed = [...first, ...(await eight((index) => spender(user, `last${index}`, (cap * 2) / 25)))];
  const ledger = new Set(await ledgerOf(user));
  expect(ledger.size).toBe(cap);
  expect(allowed.filter((name) => !ledger.has(name))).toEqual([]);
  // A process may die between its commit and its answer.
  expect(allowed.length).toBeGreaterThanOrEqual(cap - 8);
});

test("a process that is killed and starts again under the same keys is charged once for each step", async () => {
  const user = await withBudget(1600);
  // Each has 200 steps of its own, so none can use up the budget before a slower one has started.
  await eight(async (index) => {
    await spender(user, `p${index}`, 200, { mode: "reserve", killAfter: 10 + index });
    return spender(user, `p${index}`, 200, { mode: "reserve" });
  });
  expect(new Set(await ledgerOf(user)).size).toBe(1600);
});

test("parallel commands take exactly the handoffs that are allowed, and share one signing key", async () => {
  const user = await scratchCordon();
  const handoffs = await eight(() =>
    cli(user, ["guard", "intercept-handoff", "-t", "t", "--from", "a", "--to", "b", "-m", "Go"]),
  );
  expect(handoffs.map(({ code }) => code).sort()).toEqual([0, 0, 0, 2, 2, 2, 2, 2]);
  await eight(() =>
    cli(user, ["permission", "request", "-a", "orchestrator", "-r", "EMAIL", "-j", JUSTIFICATION]),
  );
  expect((await user.cordon.permission.activeGrants()).total).toBe(8);
});
