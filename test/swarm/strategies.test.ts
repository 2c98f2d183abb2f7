import { expect, test, vi } from "vitest";
import { cli, openFor, pythonSkill, scratchCordon, scratchUser } from "../support/cordon.js";
import { SILENCE, says, startModel } from "./providers.js";
import { DOUBLE, fails, never, statuses, team } from "./support.js";

const sure = (output, confidence) => () => ({ output, confidence });

test("merge labels the outputs of a skill, a model and a function, and puts them on the blackboard", async () => {
  const { cordon } = await scratchCordon(DOUBLE, { yes: true });
  const { model } = await startModel([says("fine")]);
  const agents = [
    { name: "tool", skill: "double" },
    { name: "mind", model },
    { name: "code", function: "sum", needs: ["tool"], input: { m: 1 } },
  ];
  const report = await cordon.swarmRun({
    plan: { goal: "Test", input: { n: 4, unnamed: true }, agents },
    functions: { sum: ({ input, results }) => input.n + input.m + results.tool.n },
  });
  const result = { tool: { n: 8 }, mind: "fine", code: 13 };
  expect(report).toMatchObject({ verdict: "APPROVED", status: "finished", result, issues: [] });

  const board = await cordon.blackboard.snapshot();
  expect(board[`task:${report.id}:final`].value.result).toEqual(result);
  expect(board[`task:${report.id}:mind`]).toMatchObject({
    source_agent: "mind",
    value: { status: "success", output: "fine", confidence: 0.9 },
  });
  const taskId = report.id;
  expect(await cordon.guard.checkHandoff({ taskId })).toMatchObject({
    handoffs: 3,
    artifacts_produced: 3,
    status: "completed",
  });
  const { summary, by_agent } = await cordon.guard.budgetReport({ taskId });
  expect(summary).toMatchObject({ used_tokens: report.tokens.used, reserved_tokens: 0 });
  expect(by_agent).toEqual({
    orchestrator: report.tokens.handoffs,
    ...Object.fromEntries(report.agents.map(({ name, tokens }) => [name, tokens])),
  });
});

test("vote takes the highest confidence, not the longest output, and a tie goes to the earlier agent", async () => {
  const { cordon } = await scratchCordon();
  const voters = { a: sure("a very long answer", 0.8), b: sure("b", 0.9), c: sure("c", 0.9) };
  expect(await cordon.swarmRun(team(voters, { strategy: "vote" }))).toMatchObject({
    verdict: "APPROVED",
    result: "b",
  });
});

test.each([
  [["no", "Yes", " yes"], "Yes", "APPROVED"],
  [[{ x: 0 }, { x: 1, y: 2 }, { y: 2, x: 1 }], { x: 1, y: 2 }, "APPROVED"],
  [[1, 2, 3], 1, "WARNING"],
])("a majority vote among %j gives %j", async ([a, b, c], result, verdict) => {
  const { cordon } = await scratchCordon();
  const voters = { a: sure(a, 1), b: sure(b, 0.7), c: sure(c, 0.7) };
  const report = await cordon.swarmRun(team(voters, { strategy: "vote", voteBy: "majority" }));
  expect(report).toMatchObject({ verdict, result });
});

test("first-success stops a sandbox and a model call that are under way, and holds no tokens afterwards", async () => {
  const slow = pythonSkill("slow", "import time\ndef main():\n    time.sleep(25)\n    return 1\n");
  const { cordon } = await scratchCordon(slow, { yes: true });
  const { model, calls } = await startModel([SILENCE]);
  const agents = [
    { name: "slow", skill: "slow" },
    { name: "mute", model },
    { name: "quick", function: "quick" },
  ];
  const started = async () => calls.length === 1 && (await cordon.audit({ skill: "slow" })).length > 0;
  const quick = () => vi.waitUntil(started, 20_000).then(() => "won");
  const report = await cordon.swarmRun({
    plan: { goal: "Test", strategy: "first-success", agents },
    functions: { quick },
  });
  expect(report).toMatchObject({ verdict: "APPROVED", result: "won" });
  expect(statuses(report).sort()).toEqual(["mute cancelled", "quick succeeded", "slow cancelled"]);
  expect(await cordon.guard.budgetCheck({ taskId: report.id })).toMatchObject({ reserved_tokens: 0 });
});

test("first-success, one at a time, falls back and starts no more than it needs", async () => {
  const { cordon } = await scratchCordon();
  const report = await cordon.swarmRun(
    team({ a: fails, b: () => "b", c: never }, { strategy: "first-success", concurrency: 1 }),
  );
  expect(report).toMatchObject({ verdict: "WARNING", result: "b" });
  expect(report.agents.map(({ status }) => status)).toEqual(["failed", "succeeded", "skipped"]);
});

test("chain feeds each output to the next agent, and returns the last", async () => {
  const { cordon } = await scratchCordon(DOUBLE, { yes: true });
  const { model, calls } = await startModel([says({ n: 7 })]);
  const agents = [
    { name: "a", skill: "double" },
    { name: "b", model },
    { name: "c", skill: "double" },
  ];
  const report = await cordon.swarmRun({
    plan: { goal: "Test", strategy: "chain", input: { n: 3 }, agents },
  });
  expect(calls[0].body.messages[1].content).toContain('previous agent: {"n":6}');
  expect(report).toMatchObject({ verdict: "APPROVED", result: { n: 14 } });
});

test("no more agents work at once than the plan says", async () => {
  const { cordon } = await scratchCordon({}, { yes: true });
  let [working, most] = [0, 0];
  async function work() {
    most = Math.max(most, ++working);
    await vi.waitUntil(() => most > 1, 20_000);
    return working--;
  }
  const five = Object.fromEntries([..."abcde"].map((name) => [name, work]));
  const report = await cordon.swarmRun(team(five, { concurrency: 2, guard: { maxHandoffs: 5 } }));
  expect([report.verdict, most]).toEqual(["APPROVED", 2]);
});

const BROKEN = pythonSkill("broken", 'def main(**given):\n    raise ValueError("\\x1b[2Jno data")\n');

test.each([
  ["WARNING", 0, false, { a: { n: 2 } }],
  ["BLOCKED", 2, true, null],
])("the command reports %s with exit code %i", async (verdict, exitCode, required, result) => {
  const agents = [
    { name: "a", skill: "double" },
    { name: "b", skill: "broken", required },
  ];
  const plan = JSON.stringify({ goal: "Test", input: { n: 1 }, retries: 0, agents });
  const user = scratchUser({ ...DOUBLE, ...BROKEN, "plan.yaml": plan });
  const { code, stdout, stderr } = await cli(user, ["swarm", "run", "plan.yaml"]);
  expect(code).toBe(exitCode);
  expect(stdout).toMatch(new RegExp(`^${verdict} .*AGENT_FAILED: b: .*no data`, "s"));
  expect(stdout + stderr).not.toContain("\x1b");
  const { json } = await cli(user, ["swarm", "report", /swarm-\w+/.exec(stdout)[0], "--json"]);
  expect([json.verdict, json.result]).toEqual([verdict, result]);
});

test.each([
  [false, [false, true, true]],
  [true, [true, true, true]],
])("with reuse: %s, agents share a warm sandbox only if it keeps no memory", async (reuse, warm) => {
  const source = "seen = []\ndef main():\n    seen.append(1)\n    return len(seen)\n";
  const cordon = await openFor(scratchUser(pythonSkill("count", source, { tool: { reuse } })), { yes: true });
  const agents = ["a", "b", "c"].map((name) => ({ name, skill: "count" }));
  const { result } = await cordon.swarmRun({ plan: { goal: "Test", concurrency: 1, agents } });
  const runs = await cordon.audit({ event: "execution_completed" });
  expect([result, runs.map(({ details }) => details.sandbox.warm === true)]).toEqual([
    { a: 1, b: 1, c: 1 },
    warm,
  ]);
});
