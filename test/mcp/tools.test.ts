import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as z from "zod";
import { openFor, plainSkill, pythonSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { connect, YES } from "./clients.js";

const ECHO = plainSkill("echo", {
  "SKILL.md": "---\nname: echo\ndescription: Repeats its input\n---\nRun scripts/main.py.\n",
  "scripts/main.py": "import json, sys\nprint(json.dumps(json.load(sys.stdin)))",
  "references/a b.md": "\ufeffnotes\r\n",
});
const UNSAFE = pythonSkill("unsafe", "def main(text): return eval(text)");

test("lists, describes and runs skills with SkillLite's tools", async () => {
  const { call } = await connect(scratchUser({ ...ECHO, ".agents/skills/broken/skill.yaml": "tools: 3" }));
  const listed = await call("list_skills");
  expect(listed.skills).toEqual([
    { name: "echo", description: "Repeats its input", version: null, tools: ["main"] },
  ]);
  expect(listed.problems[0].file).toContain("broken");
  expect(await call("get_skill_info", { skill_name: "echo" })).toMatchObject({
    instructions: expect.stringContaining("Run scripts/main.py."),
    tools: [{ mcpName: "echo__main" }],
    risk: "none",
  });
  const ran = await call("run_skill", { skill_name: "echo", input: { word: "é" } });
  expect(ran).toEqual({ ok: true, id: expect.any(String), exitCode: 0, output: { word: "é" } });
  expect((await call("run_skill", {})).error.message).toMatch(/skill_name/);
});

test.each(["stdio 2026", "stdio v1"])("%s lists tools although one schema has booleans", async (kind) => {
  const input_schema = { type: "object", properties: { any: true, never: false, n: { type: "integer" } } };
  const user = scratchUser(pythonSkill("loose", "def main(any): return any", { tool: { input_schema } }));
  const { client, call } = await connect(user, { kind });
  const { inputSchema } = (await client.listTools()).tools.find(({ name }) => name === "loose__main");
  expect(inputSchema.properties).toEqual({ any: {}, never: { not: {} }, n: { type: "integer" } });
  expect((await call("loose__main", { any: [1] })).output).toEqual([1]);
});

test("takes a skill only by its installed name", async () => {
  const user = scratchUser({ "loose/SKILL.md": "---\nname: loose\ndescription: Not installed\n---\n" });
  const { call } = await connect(user);
  for (const skill_name of ["loose", "./loose", join(user.project, "loose")])
    expect((await call("get_skill_info", { skill_name })).error.code).toBe("NOT_FOUND");
});

test("runs a skill as it is now, not as it was listed", async () => {
  const user = scratchUser(pythonSkill("one", "def main(): return 1"));
  const { call } = await connect(user);
  expect((await call("one__main")).output).toBe(1);
  writeTree(user.project, { ".agents/skills/one/tool.py": "def main(text=''): return eval(text)" });
  expect(await call("one__main")).toMatchObject({ has_critical: true, error: { code: "CRITICAL_FINDING" } });
});

test("gives a model no text of a skill that can never run", async () => {
  const { client, call, toolNames } = await connect(scratchUser(UNSAFE));
  expect(await toolNames()).not.toContain("unsafe__main");
  expect((await call("list_skills")).skills).toEqual([{ name: "unsafe", refused: "CRITICAL_FINDING" }]);
  expect((await call("get_skill_info", { skill_name: "unsafe" })).error.code).toBe("CRITICAL_FINDING");
  expect((await client.listResources()).resources).toEqual([]);
  await expect(client.readResource({ uri: "skill://unsafe/tool.py" })).rejects.toThrow();
});

test("runs code with no project files, and with no question when it is clean", async () => {
  const user = scratchUser({ "decoy.txt": "private" });
  const { call } = await connect(user, { answer: () => YES });
  expect((await call("execute_code", { language: "python", code: "print(6 * 7)" })).stdout).toBe("42\n");
  expect((await call("execute_code", { language: "javascript", code: "console.log(7)" })).stdout).toBe("7\n");
  const cordon = await openFor(user);
  expect(await cordon.audit({ event: "confirmation_requested" })).toEqual([]);

  const decoy = join(user.project, "decoy.txt");
  const read = await call("execute_code", { language: "python", code: `print(open("${decoy}").read())` });
  expect(read).toMatchObject({ ok: false, stderr: expect.stringMatching(/FileNotFoundError|not permitted/) });
  for (const word of ["one", "two"]) {
    const code = `find $TMPDIR -maxdepth 1 -type f; touch $TMPDIR/${word}; test -e ${decoy} || echo ${word} | tr a-z A-Z`;
    expect((await call("execute_code", { language: "bash", code })).stdout).toBe(`${word.toUpperCase()}\n`);
  }
  expect(await cordon.audit({ event: "confirmation_requested" })).toHaveLength(1);
});

test("scans code without running it", async () => {
  const { call } = await connect(scratchUser());
  const code = "import pickle, sys\npickle.loads(sys.stdin.buffer.read())";
  expect(await call("scan_code", { language: "python", code })).toMatchObject({
    risk: "high",
    has_critical: false,
    requires_confirmation: true,
    code_hash: createHash("sha256").update(code).digest("hex"),
  });
  expect(await call("scan_code", { language: "python", code: "eval(input())" })).toMatchObject({
    has_critical: true,
  });
});

test("runs an agent's command or code under a skill's permissions", async () => {
  const script = "import sys\nopen(sys.argv[1], 'w').write(sys.stdin.read())";
  const user = scratchUser({
    ...plainSkill("notes", { "scripts/save.py": script }),
    ...pythonSkill("bare", "", { permissions: {} }),
  });
  const { call } = await connect(user, { answer: () => YES });
  const run = (input) => call("run_command", { skill_name: "notes", ...input });
  const saved = await run({ command: "python scripts/save.py 'a b.txt'", stdin: "kept" });
  expect(saved).toMatchObject({ ok: true, applied: true, changes: [{ path: "a b.txt" }] });
  expect(readFileSync(join(user.project, "a b.txt"), "utf8")).toBe("kept");
  const dry = await run({ command: "echo x | python {baseDir}/scripts/save.py c.txt", dry_run: true });
  expect(dry).toMatchObject({ ok: true, applied: false, changes: [{ path: "c.txt" }] });
  expect(existsSync(join(user.project, "c.txt"))).toBe(false);

  const look = { language: "python", code: `import os; print(os.path.exists("${user.project}/a b.txt"))` };
  expect((await run(look)).stdout).toBe("True\n");
  expect((await run({ ...look, skill_name: "bare" })).stdout).toBe("False\n");
  expect((await run({ ...look, command: "ls" })).error.code).toBe("BAD_INPUT");
});

test("cuts long output, and says so", async () => {
  const source = "def main():\n  print('a' * 200000 + 'END')\n  return ['b' * 99] * 2000";
  const { call } = await connect(scratchUser(pythonSkill("long", source)));
  const { stdout, output } = await call("long__main");
  expect(stdout).toMatch(/^a+\n\[Cordon cut 150004 of 200004 characters here.*\]\na+END\n$/);
  expect(output).toContain("[Cordon cut");
  expect(output.length).toBeLessThan(51_000);
});

test("gives both ends of a huge output, and its true size", async () => {
  const source = "def main():\n  print('START' + 'a' * 20_000_000 + 'END')\n  return 1";
  const permissions = { limits: { outputMb: 32 } };
  const { call } = await connect(
    scratchUser(pythonSkill("huge", source, { permissions }), { CORDON_AUTO_APPROVE: "1" }),
  );
  const { stdout } = await call("huge__main");
  expect(stdout).toMatch(/^STARTa+\n\[Cordon cut \d+ of 20000009 bytes here.*\]\na+END\n$/);
});

test("serves prompt templates", async () => {
  const files = {
    ...pythonSkill("stock", ""),
    ".agents/skills/stock/prompts/reorder.yaml": "description: Reorder\ntemplate: Order more {{item}}.",
  };
  const { client } = await connect(scratchUser(files));
  expect((await client.listPrompts()).prompts).toEqual([
    { name: "stock__reorder", description: "Reorder", arguments: [{ name: "item", required: true }] },
  ]);
  const { messages } = await client.getPrompt({ name: "stock__reorder", arguments: { item: "nails" } });
  expect(messages[0].content.text).toBe("Order more nails.");
  await expect(client.getPrompt({ name: "stock__reorder" })).rejects.toThrow(/item is missing/);
});

test("serves skills through the Skills extension, with digests that match the files", async () => {
  const user = scratchUser({ ...ECHO, ...pythonSkill("stock", "def main(): pass"), "decoy.txt": "private" });
  writeTree(user.project, { ".agents/skills/echo/logo.bin": Buffer.from([0xff, 0, 0xfe]) });
  const { client } = await connect(user);
  expect(client.getServerCapabilities().extensions).toHaveProperty(["io.modelcontextprotocol/skills"]);
  const { skills } = await client.request({ method: "skills/list", params: {} }, z.any());
  expect(skills.map(({ frontmatter, resources }) => [frontmatter.name, resources.length])).toEqual([
    ["echo", 4],
    ["stock", 3],
  ]);
  for (const { uri, digest, size } of skills.flatMap(({ resources }) => resources)) {
    const [{ text, blob }] = (await client.readResource({ uri })).contents;
    const bytes = text === undefined ? Buffer.from(blob, "base64") : Buffer.from(text);
    expect([`sha256:${createHash("sha256").update(bytes).digest("hex")}`, bytes.length]).toEqual([
      digest,
      size,
    ]);
  }
  const typeOf = async (path) =>
    (await client.readResource({ uri: `skill://echo/${path}` })).contents[0].mimeType;
  expect(await Promise.all(["SKILL.md", "scripts/main.py", "logo.bin"].map(typeOf))).toEqual([
    "text/markdown",
    "text/plain",
    "application/octet-stream",
  ]);
  const got = await client.request(
    { method: "skills/get", params: { uri: "skill://echo/SKILL.md" } },
    z.any(),
  );
  expect(got.skill).toEqual(skills[0]);
  for (const path of ["..%2F..%2F..%2Fdecoy.txt", "../../../decoy.txt", "%zz"])
    await expect(client.readResource({ uri: `skill://echo/${path}` })).rejects.toThrow();
});
