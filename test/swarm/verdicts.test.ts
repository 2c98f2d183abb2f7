// A verdict goes by what happened, and not by what a model says.
import { expect, test } from "vitest";
import { causeFirst } from "../../src/run/error-output.js";
import { openFor, pythonSkill, scratchCordon, scratchUser } from "../support/cordon.js";
import { says, startModel } from "./providers.js";
import { DOUBLE, fails, team } from "./support.js";

const SKILLS = {
  ...DOUBLE,
  ...pythonSkill("pay", 'def main():\n    return "paid"\n', { tool: { requires_approval: true } }),
  ...pythonSkill("long", 'def main():\n    return "x" * 30000\n'),
  ...pythonSkill("broken", 'def main():\n    raise ValueError("no rows")\n'),
};
const OVERLOADED = { status: 529, headers: { "retry-after": "0" } };

async function calling(skills, ...between) {
  const calls = skills.map((skill) => [`${skill}__main`, skill === "double" ? { n: 1 } : {}]);
  const { model } = await startModel([{ calls }, ...between, says("Done")]);
  const cordon = await openFor(scratchUser(SKILLS), { yes: true });
  const plan = { goal: "Test", model, skills, budget: 200_000, agents: [{ name: "a" }] };
  return { cordon, report: await cordon.swarmRun({ plan }) };
}

test("a run whose only action was refused is blocked, and says how to approve it", async () => {
  const { cordon, report } = await calling(["pay"]);
  const [{ id }] = await cordon.requests();
  expect(report).toMatchObject({
    verdict: "BLOCKED",
    result: null,
    error: {
      message: expect.stringMatching(/^a: pay needs a person's approval/),
      fix: `cordon approve ${id}`,
    },
  });
});

test("refusals, cuts and tools that never worked are issues, also after a retry", async () => {
  const { report } = await calling(["double", "pay", "long", "broken"], OVERLOADED);
  expect(report).toMatchObject({ verdict: "WARNING", result: { a: "Done" }, agents: [{ attempts: 2 }] });
  expect(report.issues).toEqual([
    expect.stringMatching(/^ACTION_REFUSED: a: pay needs .* cordon approve \w+$/),
    expect.stringMatching(/^TOOL_FAILED: a: broken main: .*code 1: ValueError: no rows/),
    "RESULT_CUT: a: the model saw 20000 of the 30002 characters of a result of long main",
  ]);
});

test.each([
  ["its handoff", 400],
  ["its work", 550],
])("an optional agent that has no room for %s costs the run nothing of its result", async (_, budget) => {
  const { cordon } = await scratchCordon();
  const call = team({ a: () => 1, b: () => 2 }, { budget, concurrency: 1 }, { a: { required: true } });
  const report = await cordon.swarmRun(call);
  expect([report.verdict, report.result]).toEqual(["WARNING", { a: 1 }]);
  expect(report.issues[0]).toMatch(/^AGENT_FAILED: b: .*budget/);
  expect(await cordon.audit({ event: "safety_shutdown" })).toEqual([]);
});

test("a run that uses exactly its budget keeps its result", async () => {
  const { cordon } = await scratchCordon();
  const { tokens } = await cordon.swarmRun(team({ a: () => 1 }));
  const report = await cordon.swarmRun(team({ a: () => 1 }, { budget: tokens.used }));
  expect([report.verdict, report.result]).toEqual(["WARNING", { a: 1 }]);
});

test("a blocked run names the failure that blocked it first", async () => {
  const { cordon } = await scratchCordon();
  const b = () => Promise.reject(new Error("No ledger"));
  const { error, issues } = await cordon.swarmRun(
    team({ a: fails, b }, { concurrency: 1 }, { b: { required: true } }),
  );
  expect(error.message).toMatch(/^b: The function threw: No ledger\./);
  expect(issues[0]).toContain("No ledger");
});

test("a plan's agents pass the default limit on handoffs, and ask to pass one that the user chose", async () => {
  const four = team({ a: () => 1, b: () => 2, c: () => 3, d: () => 4 });
  expect((await (await scratchCordon()).cordon.swarmRun(four)).verdict).toBe("APPROVED");
  const { cordon } = await scratchCordon({ "cordon.yaml": "maxHandoffs: 2" });
  await cordon.trust("cordon.yaml");
  await expect(cordon.swarmRun(four)).rejects.toThrow("maxHandoffs from 2 to 4");
  expect((await cordon.swarmRun({ ...four, yes: true })).verdict).toBe("APPROVED");
});

const frames = "    at parse (file:///skill/main.mjs:2:32)\n".repeat(30);
test.each([
  [`file:///a.mjs:2\nthrow e\n^\n\nError: bad row\n${frames}\nNode.js v22`, "Error: bad row\n    at parse"],
  [`TypeError [ERR_X]: one\ntwo\n${frames}  code: 'ERR_X'\n}`, "TypeError [ERR_X]: one\ntwo\n    at parse"],
  [
    `Traceback:\n${'  File "a.py", line 3, in f\n    f()\n'.repeat(30)}Refused: no`,
    'Refused: no\n  File "a.py"',
  ],
  [`Error: token=decoy-value\n${frames}`, "Error: token=[REDACTED]"],
  [`${"noise\n".repeat(200)}last`, "noise"],
])("error output %# starts with its cause", (stderr, start) => {
  const said = causeFirst(stderr, 496);
  expect([said.slice(0, start.length), said.length <= 496]).toEqual([start, true]);
});
