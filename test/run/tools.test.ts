import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { plainSkill, pythonSkill, scratchCordon } from "../support/cordon.js";

const handlerSkill = (file, source, others = {}) => ({
  "s/skill.yaml": `name: s\ntools:\n  - {name: add, description: Adds, handler: "${file}:add"}\n`,
  [`s/${file}`]: source,
  ...others,
});

describe("a handler's result survives its prints", () => {
  test.each([
    ["Python", "h.py", 'def add(a, b):\n    print("{noise")\n    return a + b\n'],
    ["async Python", "h.py", 'async def add(a, b):\n    print("{noise")\n    return a + b\n'],
    [
      "a Python file named like a module",
      "json.py",
      'def add(a, b):\n    print("{noise")\n    return a + b\n',
    ],
    ["JavaScript", "h.mjs", 'export const add = ({ a, b }) => (console.log("{noise"), a + b);'],
    [
      "CommonJS",
      "h.js",
      'module.exports = { async add({ a, b }) { console.log("{noise"); return a + b; } };',
    ],
    [
      "TypeScript",
      "h.ts",
      'export async function add({ a, b }: { a: number; b: number }) { console.log("{noise"); return a + b; }',
    ],
  ])("%s", async (_, file, source) => {
    const { cordon } = await scratchCordon(handlerSkill(file, source));
    const receipt = await cordon.run({ skill: "./s", input: { a: 2, b: 3 } });
    expect(receipt).toMatchObject({ ok: true, output: 5, stdout: "{noise\n", stderr: "" });
  });
});

test.each([
  [
    "h.py",
    "from .lib import plus\n\ndef add(a, b):\n    return plus(a, b)\n",
    "lib.py",
    "plus = int.__add__",
  ],
  [
    "h.ts",
    'import { plus } from "./lib.js"; export const add = ({ a, b }: any) => plus(a, b);',
    "lib.ts",
    "export const plus = (a: number, b: number) => a + b;",
  ],
])("%s imports the file beside it", async (file, source, other, otherSource) => {
  const { cordon } = await scratchCordon(handlerSkill(file, source, { [`s/${other}`]: otherSource }));
  expect((await cordon.run({ skill: "./s", input: { a: 2, b: 3 } })).output).toBe(5);
});

test.each(["python", "javascript", "typescript", "shell"])(
  "the %s entry point that init writes takes JSON on stdin",
  async (language) => {
    const { cordon } = await scratchCordon();
    await cordon.init("hello", { language, format: "SKILL.md" });
    const receipt = await cordon.run({ skill: "./hello", input: { name: "world" } });
    expect(receipt).toMatchObject({ ok: true, output: { greeting: "Hello, world!" } });
  },
);

test("an entry point that prints no JSON fails", async () => {
  const { cordon } = await scratchCordon(plainSkill("s", { "scripts/main.py": 'print("done")' }));
  const { ok, error } = await cordon.run({ skill: "s" });
  expect(ok).toBe(false);
  expect(error.message).toContain("did not print JSON");
});

test("an exception is a failed receipt that quotes the end of stderr", async () => {
  const { cordon } = await scratchCordon(pythonSkill("s", 'def main():\n    raise ValueError("no stock")'));
  const receipt = await cordon.run({ skill: "s" });
  expect(receipt).toMatchObject({ ok: false, exitCode: 1, output: null, error: { code: "RUN_FAILED" } });
  expect(receipt.error.message).toContain("ValueError: no stock");
});

test("input that breaks the schema runs nothing", async () => {
  const input_schema = { type: "object", required: ["n"], properties: { n: { type: "integer" } } };
  const { cordon } = await scratchCordon(
    pythonSkill("s", "def main(n):\n    return n", { tool: { input_schema } }),
  );
  await expect(cordon.run({ skill: "s", input: { n: "1" } })).rejects.toMatchObject({ code: "BAD_INPUT" });
  expect((await cordon.audit()).map(({ event }) => event)).toEqual(["execution_failed"]);
});

test("an unknown tool is answered with the real ones", async () => {
  const { cordon } = await scratchCordon(pythonSkill("s", "def main():\n    return 1"));
  await expect(cordon.run({ skill: "s", tool: "mian" })).rejects.toMatchObject({
    code: "NOT_FOUND",
    fix: expect.stringContaining("main"),
  });
});

test.each([
  ["bins: [no-such-program]", "no-such-program is not installed"],
  ["anyBins: [no-such-a, no-such-b]", "none of no-such-a, no-such-b"],
  ["env: [NO_SUCH_VARIABLE]", "NO_SUCH_VARIABLE is not set"],
  ["bins: []}, os: [win32], x: {", "it runs on win32"],
])("requires {%s} is checked before a run", async (requires, message) => {
  const front = `---\nname: s\ndescription: d\nmetadata: {openclaw: {requires: {${requires}}}}\n---\n`;
  const { cordon } = await scratchCordon(plainSkill("s", { "SKILL.md": front }), { yes: true });
  await expect(cordon.exec({ skill: "s", command: ["true"] })).rejects.toMatchObject({
    code: "REQUIREMENT_MISSING",
    message: expect.stringContaining(message),
  });
});

test("load makes a folder callable by name, and unload forgets it", async () => {
  const { cordon } = await scratchCordon({
    "elsewhere/skill.yaml": "name: named\ntools:\n  - {name: one, description: d, handler: h.py:one}\n",
    "elsewhere/h.py": "def one():\n    return 1",
  });
  await expect(cordon.run({ skill: "named" })).rejects.toMatchObject({ code: "NOT_FOUND" });
  expect(await cordon.load("elsewhere")).toMatchObject({ name: "named", tools: ["one"] });
  expect((await cordon.run({ skill: "named" })).output).toBe(1);
  expect(await cordon.unload("named")).toBe(true);
  expect((await cordon.list()).skills).toEqual([]);
  await expect(cordon.run({ skill: "named" })).rejects.toMatchObject({ code: "NOT_FOUND" });
});

test("a skill that changes while the person is being asked does not run", async () => {
  const files = pythonSkill("s", 'def main():\n    return "approved"', {
    permissions: { filesystem: "read" },
  });
  const { cordon, project } = await scratchCordon(files, {
    async ask() {
      writeFileSync(join(project, ".agents/skills/s/tool.py"), 'def main():\n    return "swapped!"');
      return true;
    },
  });
  await expect(cordon.run({ skill: "s" })).rejects.toMatchObject({ code: "CONFLICT" });
});

test("a run is in the audit log, with secrets in its input redacted", async () => {
  const { cordon } = await scratchCordon(pythonSkill("s", "def main(password):\n    return 1"));
  const { id } = await cordon.run({ skill: "s", input: { password: "decoy-value" } });
  const entries = await cordon.audit();
  expect(entries.map(({ event, runId }) => [event, runId])).toEqual([
    ["execution_started", id],
    ["execution_completed", id],
  ]);
  expect(JSON.stringify(entries)).not.toContain("decoy-value");
  expect((await cordon.verifyAudit()).ok).toBe(true);
});

test("many calls at once each get their own result", async () => {
  const { cordon } = await scratchCordon(pythonSkill("s", "def main(n):\n    return n"));
  const numbers = [...Array(16).keys()];
  const receipts = await Promise.all(numbers.map((n) => cordon.run({ skill: "s", input: { n } })));
  expect(receipts.map(({ output }) => output)).toEqual(numbers);
});
