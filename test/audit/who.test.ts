import { expect, test } from "vitest";
import { appendAudit, queryAudit, searchAudit, verifyAudit } from "../../src/audit/index.js";
import { cli, openFor, scratchUser } from "../support/cordon.js";
import { scratchStore } from "../support/store.js";
import { DOUBLE } from "../swarm/support.js";

const events = (entries) => entries.map(({ event }) => event);

test("runs, refusals, coordination and swarms are found by their agent, task and swarm", async () => {
  const user = scratchUser(DOUBLE);
  const cordon = await openFor(user, { yes: true });
  await cordon.guard.budgetInit({ taskId: "monthly", budget: 1000 });
  const asClerk = { skill: "double", agent: "clerk", taskId: "monthly" };
  await cordon.run({ ...asClerk, input: { n: 1 } });
  await expect(cordon.run({ ...asClerk, input: {} })).rejects.toThrow();
  await cordon.guard.budgetSpend({ taskId: "monthly", agent: "spender", tokens: 5000, reason: "A call" });
  const agents = ["a", "b"].map((name) => ({ name, skill: "double" }));
  const { id } = await cordon.swarmRun({ plan: { goal: "Double", input: { n: 2 }, agents } });

  const { json } = await cli(user, ["audit", "--agent", "clerk", "--task-id", "monthly", "--json"]);
  expect(events(json.entries).slice(-3)).toEqual([
    "execution_started",
    "execution_completed",
    "execution_failed",
  ]);
  expect(await cordon.audit({ event: "safety_shutdown" })).toMatchObject([
    { agent: "spender", task: "monthly", swarm: null },
  ]);
  const all = await cordon.audit({ limit: 1000 });
  const ofSwarm = all.slice(events(all).lastIndexOf("budget_initialized"));
  expect(await cordon.audit({ swarm: id, task: id })).toEqual(ofSwarm);
  expect(await cordon.audit({ runId: id })).toEqual(ofSwarm);
  expect(events(await cordon.audit({ swarm: id, agent: "b" }))).toEqual(
    expect.arrayContaining([
      "execution_started",
      "execution_completed",
      "result_validated",
      "blackboard_write",
    ]),
  );
  expect((await cordon.verifyAudit()).ok).toBe(true);
});

test.each(["agent", "task", "swarm"])("an entry's %s is searched and covered by its hash", async (field) => {
  const store = await scratchStore();
  await appendAudit(store, { event: "nameless", details: {} });
  await appendAudit(store, { event: "named", actor: { [field]: "ada" }, details: {} });
  expect(events(await queryAudit(store, { [field]: "ada" }))).toEqual(["named"]);
  for (const search of [{ [field]: "ada" }, { text: "ada" }])
    expect(events((await searchAudit(store, { ...search, limit: 9 })).entries)).toEqual(["named"]);
  for (const [seq, name] of [
    [2, null],
    [1, "ada"],
  ] as const) {
    await store
      .updateTable("audit_log")
      .set({ [field]: name })
      .where("seq", "=", seq)
      .execute();
    expect((await verifyAudit(store)).firstBroken?.seq).toBe(seq);
  }
});
