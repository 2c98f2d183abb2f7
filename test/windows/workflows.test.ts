// Windows' path rules in swarms, proposals and the console, with stand-ins for the files that they would read.
import { cpSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { withCode } from "../../src/api/inspect/skills.js";
import { copySkill } from "../../src/evolution/copies.js";
import { loadPlan } from "../../src/swarm/load-plan.js";

vi.mock("node:path", async (original) => (await original()).win32);
vi.mock("node:fs", async (original) => ({ ...(await original()), cpSync: vi.fn() }));
vi.mock("../../src/consent/index.js", async (original) => ({
  ...(await original()),
  currentSettings: vi.fn(),
}));
vi.mock("../../src/run/index.js", async (original) => ({ ...(await original()), hostOf: vi.fn() }));
vi.mock("../../src/skill/index.js", async (original) => ({
  ...(await original()),
  readSkillFile: () => Buffer.from("eval(text)\n"),
}));

const load = (plan) =>
  loadPlan(
    {},
    { project: "C:\\work" },
    { goal: "Test", agents: [{ name: "a", skill: "./team/a" }], ...plan },
  );

test.each(["../notes.txt", "..\\notes.txt", "D:\\notes.txt", "C:\\Users\\me\\notes.txt"])(
  "a plan cannot read %s",
  (notes) => expect(load({ files: { notes } })).rejects.toThrow("it is outside C:\\work"),
);

test("a plan's skills are spelt as a worker on Linux reads them", async () => {
  expect((await load()).members[0].agent.skill).toBe("./team/a");
});

test("a proposal's copy leaves out what the digest does, at any depth", () => {
  copySkill({ root: "C:\\kit", omitted: [{ path: "lib/__pycache__" }] }, "C:\\copy");
  const [, , { filter }] = cpSync.mock.lastCall;
  expect(["C:\\kit\\lib", "C:\\kit\\lib\\__pycache__"].filter(filter)).toEqual(["C:\\kit\\lib"]);
});

test("a finding in a subfolder is shown with its code", () => {
  const skill = { root: "C:\\kit", siblings: [], files: [{ path: "scripts/main.py", size: 11 }] };
  expect(JSON.stringify(withCode(skill, [{ file: "scripts/main.py", line: 1 }]))).toContain("eval(text)");
});
