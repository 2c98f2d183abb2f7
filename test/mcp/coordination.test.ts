import { expect, test, vi } from "vitest";
import { OPERATIONS } from "../../src/coordination/index.js";
import { coordinationTools } from "../../src/mcp/coordination-tools.js";
import { apiFor, cli, openFor, pythonSkill, scratchUser } from "../support/cordon.js";
import { connect, declineAfterReading, startHttp, YES } from "./clients.js";

const ANALYST = ["--agent", "data_analyst"];
const WHY = "Need to read the Q4 invoice records for the quarterly revenue report task";
const DATABASE = { resource: "DATABASE", scope: "read:invoices", justification: WHY };
const LEDGER = pythonSkill("ledger", "def main(): return 7", {
  permissions: { resources: ["DATABASE"] },
  tool: { category: "read" },
});

test("offers every operation, and none takes the acting agent or the environment", async () => {
  const user = scratchUser();
  const { client, call } = await connect(user, { args: ANALYST });
  const { tools } = await client.listTools();
  const offered = tools.filter(({ name }) => /^(guard|blackboard|context|permission)_/.test(name));
  expect(offered).toHaveLength(Object.values(OPERATIONS).flatMap(Object.keys).length);
  const taking = (key) =>
    offered.filter(({ inputSchema }) => key in inputSchema.properties).map(({ name }) => name);
  expect([...taking("env"), ...taking("from")]).toEqual([]);
  expect(taking("agent")).toEqual([
    "guard_budget_set",
    "guard_health_check",
    "guard_validate_result",
    "permission_active_grants",
  ]);
  expect((await call("permission_request", { ...DATABASE, agent: "orchestrator" })).error.code).toBe(
    "BAD_INPUT",
  );
});

test.each([
  [[], false],
  [["--coordination"], true],
  [["--task-id", "t"], true],
  [ANALYST, true],
  [[...ANALYST, "--no-coordination"], false],
])("with the flags %j, offering them is %s", async (args, offered) => {
  const { toolNames } = await connect(scratchUser(), { args });
  expect((await toolNames()).includes("guard_budget_init")).toBe(offered);
});

test("charges the agent that the token names, and reports a no as an error", async () => {
  const user = scratchUser();
  const server = await startHttp(user, ["--agent", "one", "--agent", "two"]);
  const one = await connect(user, { kind: "http 2026", server, agent: "one" });
  const two = await connect(user, { kind: "http v1", server, agent: "two" });
  await one.call("guard_budget_init", { task_id: "t", budget: 100 });
  await one.call("guard_budget_spend", { task_id: "t", tokens: 10, reason: "work" });
  await two.call("guard_budget_spend", { task_id: "t", tokens: 20, reason: "work" });
  expect(JSON.stringify(await one.call("guard_budget_report", { task_id: "t" }))).toMatch(
    /"one":10,"two":20|"two":20,"one":10/,
  );
  expect((await one.call("guard_budget_spend", { task_id: "t", tokens: -1, reason: "x" })).error.code).toBe(
    "BAD_INPUT",
  );
  await one.call("guard_budget_init", { task_id: "t", budget: 9999 });
  expect(await two.send("guard_budget_spend", { task_id: "t", tokens: 500, reason: "work" })).toMatchObject({
    isError: true,
    structuredContent: { allowed: false, error: { code: "BUDGET_EXCEEDED" } },
  });

  const waiting = two.call("blackboard_wait", { key: "done" });
  await one.call("blackboard_write", { key: "done", value: { n: 4 } });
  expect(await waiting).toMatchObject({ value: { n: 4 }, source_agent: "one" });
});

test("a high-risk grant needs a person's yes each time, and then opens the tool to that agent alone", async () => {
  const user = scratchUser(LEDGER);
  await cli(user, ["trust", ".agents/skills/ledger"]);
  const { call } = await connect(user, { args: ANALYST });
  expect((await call("ledger__main")).error.code).toBe("GRANT_REQUIRED");
  expect((await call("permission_request", DATABASE)).granted).toBe(false);
  const confirmed = { ...DATABASE, confirm_high_risk: true };
  const { scan_id, token: none } = await call("permission_request", confirmed);
  expect(none).toBeUndefined();
  expect((await cli(user, ["approve", scan_id])).stdout).toContain("read:invoices");
  expect((await call("permission_request", { ...confirmed, scope: "read:all" })).requires_confirmation).toBe(
    true,
  );
  const { token } = await call("permission_request", confirmed);
  expect((await call("ledger__main")).output).toBe(7);
  expect((await call("permission_request", confirmed)).requires_confirmation).toBe(true);

  const other = await connect(user, { args: ["--agent", "orchestrator"] });
  expect((await other.call("run_skill", { skill_name: "ledger", grants: [token] })).error.code).toBe(
    "GRANT_REQUIRED",
  );
});

test("whatever the table keeps for a person is put to one", async () => {
  const answer = vi.fn(() => YES);
  const { call } = await connect(scratchUser({}, { CORDON_APPROVALS: "interactive" }), {
    args: ANALYST,
    answer,
  });
  expect((await call("permission_request", { ...DATABASE, confirm_high_risk: true })).granted).toBe(true);
  answer.mockImplementation(declineAfterReading);
  for (const [tool, input] of [
    ["guard_budget_init", { task_id: "t", max_handoffs: 99 }],
    ["guard_intercept_handoff", { task_id: "t", to: "b", message: "m", artifact: true }],
    ["context_inject", { force: true }],
    ["context_remove", { place: "goals.0" }],
  ])
    expect((await call(tool, input)).error.code).toBe("APPROVAL_DECLINED");
});

test("the server's task pays for every run, whatever task a call names", async () => {
  const user = scratchUser(pythonSkill("one", "def main(): return 1"));
  const cordon = await openFor(user);
  for (const taskId of ["fixed", "other"]) await cordon.guard.budgetInit({ taskId, env: "dev" });
  const { call } = await connect(user, { args: ["--task-id", "fixed", "--env", "dev"] });
  expect((await call("one__main")).charge.taskId).toBe("fixed");
  expect((await call("run_skill", { skill_name: "one", task_id: "other" })).charge.taskId).toBe("fixed");
});

test("does not start a wait for a call that was cancelled on its way in", async () => {
  const { project, env } = scratchUser();
  const api = await apiFor({ project, env }, {}, "mcp");
  const caller = { api, options: { agent: "mcp", signal: AbortSignal.abort() } };
  const waiting = new Map(coordinationTools()).get("blackboard_wait").call(caller, { key: "a", timeout: 1 });
  await expect(waiting).rejects.toMatchObject({ code: "CANCELLED" });
});

test("an agent that is tied to a task changes no other task, and revokes no other agent's grant", async () => {
  const user = scratchUser();
  const { guard, permission } = await openFor(user);
  for (const taskId of ["mine", "theirs"]) await guard.budgetInit({ taskId, budget: 1000 });
  const request = { resource: "EMAIL", scope: "send:team", justification: WHY };
  const theirs = await permission.request({ ...request, agent: "orchestrator" });
  const { call } = await connect(user, { args: [...ANALYST, "--task-id", "mine"] });
  const own = await call("permission_request", request);

  const spend = { tokens: 5000, reason: "work" };
  for (const [tool, input] of [
    ["guard_budget_spend", { task_id: "theirs", ...spend }],
    ["guard_budget_reserve", { task_id: "theirs", ...spend }],
    ["guard_budget_init", { task_id: "another", budget: 9999 }],
    ["guard_complete_task", { task_id: "theirs" }],
    ["permission_revoke", { token: theirs.token.slice(0, 16) }],
  ])
    expect([tool, (await call(tool, input)).error.code]).toEqual([tool, "PERMISSION_DENIED"]);
  expect(await call("guard_budget_check", { task_id: "theirs" })).toMatchObject({ remaining_tokens: 1000 });
  expect((await permission.validate({ token: theirs.token })).valid).toBe(true);

  expect((await call("permission_revoke", { token: own.token })).revoked).toBe(true);
  expect((await call("guard_budget_spend", { task_id: "mine", ...spend })).error.code).toBe(
    "BUDGET_EXCEEDED",
  );
});
