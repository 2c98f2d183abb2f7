import { sql } from "kysely";
import { expect, test } from "vitest";
import { pythonSkill } from "../support/cordon.js";
import { onPostgres } from "../support/postgres.js";
import { scratchStore } from "../support/store.js";
import { spend, stopClock, withBudget } from "./support.js";

const task = { taskId: "t" };

test("a reservation that nobody settles is freed after an hour, or its own TTL", async () => {
  const wait = stopClock();
  const { guard, audit } = (await withBudget(500)).cordon;
  await guard.budgetReserve(spend(300, { key: "long" }));
  await guard.budgetReserve(spend(200, { key: "short", ttl: 10 }));
  wait(9.999);
  expect((await guard.budgetSpend(spend(200))).reason).toBe("BUDGET_RESERVED");
  wait(0.001);
  expect(await guard.budgetSpend(spend(200))).toMatchObject({ allowed: true, reserved_tokens: 300 });
  wait(3590);
  expect(await guard.budgetReport(task)).toMatchObject({
    summary: { available_tokens: 300 },
    reservations: [],
  });
  expect(await audit({ event: "reservation_lapsed" })).toHaveLength(2);
});

test("work that settles late is still charged, and never past the cap", async () => {
  const wait = stopClock();
  const { guard } = (await withBudget(500)).cordon;
  for (const key of ["a", "b"]) await guard.budgetReserve(spend(250, { key, ttl: 1 }));
  wait(1);
  await guard.budgetSpend(spend(200));
  expect(await guard.budgetSettle({ ...task, key: "a", tokens: 250 })).toMatchObject({
    allowed: true,
    used_tokens: 450,
    reserved_tokens: 0,
  });
  expect(await guard.budgetSettle({ ...task, key: "b", tokens: 250 })).toMatchObject({
    reason: "SAFETY_SHUTDOWN",
    used_tokens: 500,
  });
});

test("a lapsed key holds tokens again only if they are free, and a settled one never lapses", async () => {
  const wait = stopClock();
  const { guard } = (await withBudget(500)).cordon;
  const reserve = (tokens, key = "step") => guard.budgetReserve(spend(tokens, { key, ttl: 1 }));
  await reserve(400);
  wait(1);
  await guard.budgetSpend(spend(200));
  expect((await reserve(400)).reason).toBe("BUDGET_EXCEEDED");
  expect(await reserve(100)).toMatchObject({ repeated: false, reserved_tokens: 100 });
  await guard.budgetSettle({ ...task, key: "step", tokens: 100 });
  await reserve(50, "other");
  wait(1);
  expect(await guard.budgetCheck(task)).toMatchObject({ used_tokens: 300, reserved_tokens: 0 });
});

test("a call that ran and then failed is charged, and leaves nothing reserved", async () => {
  const { cordon, env } = await withBudget(500, { files: pythonSkill("one", "def main(): return 1") });
  const refuseReceipts = onPostgres
    ? sql`alter table audit_log add constraint "no room" check (event <> 'execution_completed')`
    : sql`
      create trigger full_log before insert on audit_log when new.event = 'execution_completed'
      begin select raise(abort, 'no room'); end
    `;
  await refuseReceipts.execute(await scratchStore(env.CORDON_HOME));
  await expect(cordon.run({ skill: "one", ...task })).rejects.toThrow("no room");
  expect(await cordon.guard.budgetCheck(task)).toMatchObject({ used_tokens: 150, reserved_tokens: 0 });
});

test("an agent cannot settle its own running call at nothing", async () => {
  const source = "import time\ndef main():\n    time.sleep(25)\n";
  const { guard, run } = (await withBudget(500, { files: pythonSkill("slow", source) })).cordon;
  const stop = new AbortController();
  const running = run({ skill: "slow", ...task, agent: "a", signal: stop.signal }).catch(() => {});
  const held = async () => (await guard.budgetReport(task)).reservations;
  await expect.poll(held, { timeout: 60_000 }).toHaveLength(1);
  const [{ key }] = await held();
  await expect(guard.budgetSettle({ ...task, key, agent: "a", tokens: 0 })).rejects.toMatchObject({
    code: "CONFLICT",
  });
  stop.abort();
  await running;
  expect(await held()).toEqual([]);
});
