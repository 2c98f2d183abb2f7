import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import { expect, test } from "vitest";
import { scratchPostgres } from "../../support/postgres.js";
import { charged, fleet, squares, startWorker, stepsThat, until } from "./fleet.js";

/** Kills a worker at a moment when it holds a step and that step holds tokens. */
async function killMidStep(store, { child, id }) {
  await until(async () => {
    child.kill("SIGSTOP");
    const { rows } = await sql`
      select 1 from cordon_queue.workflow_status join reservations on workflow_uuid || ':0' = scope || ':' || key
      where executor_id = ${id} and status = 'PENDING' and charged is null
    `.execute(store);
    return child.kill(rows.length > 0 ? "SIGKILL" : "SIGCONT") && rows.length > 0;
  });
}

async function runsOnQueue(store) {
  const { rows } = await sql`
    select distinct split_part(workflow_uuid, ':', 2) from cordon_queue.workflow_status
    where status in ('ENQUEUED', 'PENDING')
  `.execute(store);
  return rows.length;
}

test("200 tasks outlive a killed worker and a crashed database, each charged once and within the cap", {
  timeout: 600_000,
}, async () => {
  const server = await scratchPostgres();
  const { cordon, machine, run, store } = await fleet({ variables: { CORDON_STORE: server.url } });
  const workers = await Promise.all([1, 2, 3].map(() => startWorker(machine(), "--yes")));

  const plan = squares(200, { budget: 100_000, concurrency: 16, retries: 0 }, { seconds: 0.05 });
  const running = run(plan);
  const progress = (count) => until(async () => (await stepsThat(store, "succeeded")).length >= count);
  await progress(30);
  await killMidStep(store, workers[0]);
  await progress(80);
  // A second run has tokens for about half of its steps, so that workers race for the last of them.
  const short = run(squares(20, { budget: 3200, concurrency: 8 }));
  // The crash comes while both runs have work on the queue.
  await until(async () => (await runsOnQueue(store)) === 2);
  server.stop();
  await sleep(1000);
  server.start();
  expect((await stepsThat(store, "succeeded")).length).toBeLessThan(200);

  const report = await running;
  expect(report).toMatchObject({ issues: [], verdict: "APPROVED" });
  expect(report.result).toEqual(
    Object.fromEntries(plan.agents.map(({ name }, n) => [name, { square: n * n }])),
  );
  expect(await charged(store, report.id)).toEqual(plan.agents.map(({ name }) => name).sort());
  expect(await cordon.guard.budgetCheck({ taskId: report.id })).toMatchObject({
    used_tokens: report.agents.reduce((sum, { tokens }) => sum + tokens, report.tokens.handoffs),
    reserved_tokens: 0,
  });
  expect((await cordon.audit({ event: "step_requeued" })).length).toBeGreaterThan(0);

  const capped = await short;
  // None of its agents is required, so the finished ones' results are kept.
  expect([capped.verdict, capped.issues.join()]).toEqual(["WARNING", expect.stringMatching(/budget/i)]);
  const paid = await charged(store, capped.id);
  expect(paid).toEqual([...new Set(paid)]);
  expect(paid.length).toBeGreaterThan(0);
  const { rows } = await sql`
    select used_tokens = sum(tokens) and used_tokens <= max_tokens as sound
    from tasks join spends using (scope, task_id) group by task_id, used_tokens, max_tokens
  `.execute(store);
  expect(rows).toEqual(Array(2).fill({ sound: true }));
  expect((await cordon.verifyAudit()).ok).toBe(true);
  for (const { child, stderr } of workers.slice(1)) {
    expect(child.exitCode).toBeNull();
    expect(stderr).toContain("succeeded");
    expect(stderr).not.toContain(server.password);
  }
});

test("a worker that was taken for dead and wakes up cannot charge its step again", async () => {
  const { machine, run, store } = await fleet();
  const frozen = await startWorker(machine(), "--yes");
  const running = run(squares(1, {}, { seconds: 2 }));
  const started = store.selectFrom("audit_log").select("seq").where("event", "=", "execution_started");
  await until(() => started.executeTakeFirst());
  frozen.child.kill("SIGSTOP");
  await startWorker(machine(), "--yes");
  const report = await running;
  frozen.child.kill("SIGCONT");
  await until(() => frozen.stderr.includes(":a0:1"));
  expect([report.verdict, await charged(store, report.id)]).toEqual(["APPROVED", ["a0"]]);
  expect(await started.execute()).toHaveLength(2);
});
