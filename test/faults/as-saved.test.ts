// Files as editors save them, in folders as people name them, under other locales.
import { cpSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { handoff, request } from "../coordination/support.js";
import { modeVariables, WORKSPACE_MODES } from "../sandbox/harness.js";
import { filesIn } from "../supply/sources.js";
import { cli, firstTimeUser, openFor } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { DOUBLE } from "../swarm/support.js";

const CLEAN = {
  "cordon.yaml": "# Réglages\ndeniedHosts:\n  - a.invalid\nlimits:\n  timeoutSeconds: 20.5\n",
  "tool/skill.yaml": `name: tool\ndescription: |\n  Café\n  menus\npermissions:\n  filesystem: write
tools:\n  - name: go\n    description: Goes\n    handler: données/t.py:go\n`,
  "tool/données/t.py": 'def go(text):\n    open("é.txt", "w").write(text)\n    return text.upper()\n',
  "notes/SKILL.md":
    "---\nname: notes\ndescription: Résumés, when: asked\nallowed-tools: Bash(wc:*)\n---\nUse it.\n",
};
const SAVED = {
  "a byte order mark and CRLF": (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`,
  "no final line break": (text) => text.trimEnd(),
};
const savedAs = (save, files) =>
  Object.fromEntries(Object.entries(files).map(([path, text]) => [path, save(text)]));

async function meaningOf(files) {
  const cordon = await openFor(firstTimeUser(files), { yes: true });
  const shown = await Promise.all(["./tool", "./notes"].map((skill) => cordon.show(skill)));
  const { output, permissions } = await cordon.run({ skill: "./tool", input: { text: "é" } });
  const described = shown.map(({ name, description, tools, allowedTools }) => [
    name,
    description,
    tools,
    allowedTools,
  ]);
  return { described, output, permissions };
}

test.each(Object.entries(SAVED))("manifests and settings with %s mean the same", async (_, save) => {
  const clean = await meaningOf(CLEAN);
  expect(clean).toMatchObject({ output: "É", permissions: { limits: { timeoutSeconds: 20.5 } } });
  expect(await meaningOf(savedAs(save, CLEAN))).toEqual(clean);
});

test("Network-AI's files with a byte order mark and CRLF import the same", async () => {
  const user = firstTimeUser();
  const cordon = await openFor(user);
  await cordon.guard.interceptHandoff(handoff({ taskId: "résumé" }));
  await cordon.guard.heartbeat({ agent: "data_analyst" });
  await cordon.blackboard.propose({ id: "c", key: "k", value: "août" });
  await cordon.permission.request(request("EMAIL"));
  await cordon.exportData("data");

  const clean = filesIn(join(user.project, "data"));
  const other = firstTimeUser();
  writeTree(join(other.project, "data"), savedAs(SAVED["a byte order mark and CRLF"], clean));
  const imported = await openFor(other);
  expect((await imported.importData("data")).warnings).toEqual([]);
  await imported.exportData("again");
  const again = filesIn(join(other.project, "again"));
  const records = (text) => JSON.parse(text, (key, value) => (key === "_sig" ? undefined : value));
  for (const file of ["task_tracking", "agent_health", "active_grants", "pending_changes/c.pending"])
    expect(records(again[`${file}.json`])).toEqual(records(clean[`${file}.json`]));
});

const utf16 = (text) => Buffer.from(`\ufeff${text}`, "utf16le");

test.each([
  ["cordon.yaml", utf16("level: 3\n"), /cordon.yaml.*utf-8/i],
  ["cordon.yaml", "level:\u00a03\nmaxHandoffs: 2\n", /cordon.yaml:1: .*no-break space/],
  ["cordon.yaml", "```yaml\nlevel: 3\n```\n", /cordon.yaml:1: .*code fence/],
  ["cordon.yaml", "minActionRatio: 0,5\n", /cordon.yaml:1: minActionRatio: .*expected number/],
  ["cordon.lock", utf16('{"version": 1, "skills": {}}'), /cordon.lock.*not UTF-8/],
  ["notes/SKILL.md", Buffer.from(CLEAN["notes/SKILL.md"], "latin1"), /SKILL.md:3: .*not UTF-8/],
])("a %s that cannot be read names the cause (%#)", async (file, content, cause) => {
  const cordon = await openFor(firstTimeUser({ ...CLEAN, [file]: content }));
  await expect(cordon.add("./notes", { yes: true })).rejects.toThrow(cause);
});

test("front matter that was mended for a no-break space says so, since quotes would not help", async () => {
  const pasted = "---\nname: notes\ndescription:\u00a0Takes notes\n---\n";
  const cordon = await openFor(firstTimeUser({ "notes/SKILL.md": pasted }));
  expect(await cordon.show("./notes")).toMatchObject({
    description: "Takes notes",
    warnings: [expect.stringMatching(/SKILL.md:3: .*no-break space/)],
  });
});

test("a plan with a byte order mark and CRLF runs the same", async () => {
  const plan = "goal: Résumé\ninput:\n  n: 2\nagents:\n  - name: a\n    skill: double\n";
  const saved = SAVED["a byte order mark and CRLF"](plan);
  const cordon = await openFor(firstTimeUser({ ...DOUBLE, "a plan.yaml": plan, "é.yaml": saved }));
  const resultOf = async (file) => {
    const { goal, verdict, result } = await cordon.swarmRun({ plan: file, yes: true });
    return { goal, verdict, result };
  };
  const clean = await resultOf("a plan.yaml");
  expect(clean).toMatchObject({ goal: "Résumé", verdict: "APPROVED" });
  expect(await resultOf("é.yaml")).toEqual(clean);
});

test("an awkward folder and another locale give the same lock and the same run", async () => {
  const resultIn = async (name, variables) => {
    const { root, project: source, env } = firstTimeUser(CLEAN, variables);
    const project = join(root, name, "project");
    cpSync(source, project, { recursive: true });
    const user = { project, env: { ...env, CORDON_HOME: join(root, name, "state") } };
    await cli(user, ["add", "./tool", "--yes"]);
    const { json } = await cli(user, ["run", "tool", "--input", '{"text": "iğ"}', "--json"]);
    return [
      json.output,
      json.changes,
      ...["é.txt", "cordon.lock"].map((file) => readFileSync(join(project, file), "utf8")),
    ];
  };
  const plain = await resultIn("plain", { LC_ALL: "C" });
  expect(plain.slice(0, 3)).toEqual(["IĞ", [{ path: "é.txt", kind: "added" }], "iğ"]);
  const turkish = { LC_ALL: "tr_TR.ISO-8859-9", TZ: "Asia/Kathmandu" };
  expect(await resultIn("Zoë's 100% #1, (a:b) e\u0301 日本", turkish)).toEqual(plain);
});

const inLatin1 = (folder, name) => Buffer.concat([Buffer.from(`${folder}/`), Buffer.from(name, "latin1")]);

test.each(WORKSPACE_MODES)("with %s, a file named in Latin-1 is read, removed and restored", async (mode) => {
  const user = firstTimeUser({ "old/sub/a.txt": "a" });
  Object.assign(user.env, modeVariables(user, mode));
  const file = inLatin1(join(user.project, "old/sub"), "café");
  writeFileSync(file, "mine");
  const cordon = await openFor(user, { yes: true });
  const receipt = await cordon.exec({ command: ["sh", "-c", "cat old/sub/c*; rm -r old; echo new > old"] });
  expect(receipt).toMatchObject({ ok: true, stdout: "mine", held: [], warnings: [] });
  expect(readFileSync(join(user.project, "old"), "utf8")).toBe("new\n");
  await cordon.undo();
  expect(readFileSync(file, "utf8")).toBe("mine");
});

test("a project named in Latin-1 is not called missing", async () => {
  const user = firstTimeUser();
  const project = join(user.root, "link");
  mkdirSync(inLatin1(user.root, "café"));
  symlinkSync(inLatin1(user.root, "café"), project);
  await expect(openFor({ ...user, project })).rejects.toThrow(/caf.*is not UTF-8/);
});
