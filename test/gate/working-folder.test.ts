import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, openFor, plainSkill, pythonSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const FILES = { ...plainSkill("s"), "top.txt": "top", "sub/in.txt": "sub" };

const cliIn = (user, folder, args) => cli({ ...user, project: join(user.project, folder) }, args);
const openIn = (user, folder, options = { yes: true }) =>
  openFor(user, { project: undefined, cwd: join(user.project, folder), ...options });
const sh = (line) => ({ skill: "s", command: ["sh", "-c", line] });

test("from a subfolder, a command starts there, has the whole project, and is undone from the top", async () => {
  const user = scratchUser(FILES);
  const line = "cat in.txt ../top.txt > out.txt";
  const { json } = await cliIn(user, "sub", ["exec", "s", "--yes", "--json", "--", "sh", "-c", line]);
  expect(json).toMatchObject({ ok: true, changes: [{ path: "sub/out.txt", kind: "added" }] });
  expect(readFileSync(join(user.project, "sub/out.txt"), "utf8")).toBe("subtop");
  expect((await cli(user, ["undo"])).code).toBe(0);
  expect(existsSync(join(user.project, "sub/out.txt"))).toBe(false);
});

test("the request says that the whole project is shared", async () => {
  const user = scratchUser(FILES);
  expect((await cliIn(user, "sub", ["exec", "s", "--", "true"])).code).toBe(2);
  expect((await cli(user, ["approve"])).stdout).toContain("read and change files in the project");
});

test("paths that are typed start from the subfolder, and skills are installed at the top", async () => {
  const user = scratchUser(FILES);
  writeTree(user.root, { "notes/a": "note" });
  for (const args of [
    ["init", "draft"],
    ["validate", "draft"],
    ["scan", "draft"],
    ["add", "./draft", "--yes"],
  ])
    expect(await cliIn(user, "sub", args)).toMatchObject({ code: 0 });
  expect(existsSync(join(user.project, ".agents/skills/draft"))).toBe(true);
  expect(readFileSync(join(user.project, "cordon.lock"), "utf8")).toContain("./sub/draft");
  const read = ["exec", "s", "--yes", "--read", "../../notes", "--", "cat", "../../notes/a"];
  expect((await cliIn(user, "sub", read)).stdout).toBe("note");
});

test("in a subfolder, the hint for a first skill makes it at the top", async () => {
  const user = scratchUser({ ".git/HEAD": "", "sub/a": "" });
  const { stderr } = await cliIn(user, "sub", ["list"]);
  await cliIn(user, "sub", /`cordon (.*)`/.exec(stderr)[1].split(" "));
  expect((await cli(user, ["list", "--json"])).json.skills).toMatchObject([{ name: "hello" }]);
});

test("the project's settings and protected paths hold in a subfolder", async () => {
  const user = scratchUser({ ...FILES, "cordon.yaml": "limits: { timeoutSeconds: 77 }\n", ".env": "DECOY" });
  const receipt = await (await openIn(user, "sub")).exec(sh("cat ../.env; echo > ../AGENTS.md"));
  expect(receipt).toMatchObject({ stdout: "", held: [{ path: "AGENTS.md" }] });
  expect(receipt.permissions.limits.timeoutSeconds).toBe(77);
});

test("a nested repository, and a folder outside any project, see nothing above them", async () => {
  const user = scratchUser({ ...FILES, "nested/.git/HEAD": "" });
  writeTree(user.root, { "loose/inner/a": "", "loose/top.txt": "top" });
  const call = { command: ["cat", "../top.txt"] };
  expect((await (await openIn(user, "sub")).exec(call)).stdout).toBe("top");
  for (const folder of ["nested", "../loose/inner"])
    expect(await (await openIn(user, folder)).exec(call)).toMatchObject({ ok: false, stdout: "" });
});

test("a skill's folder in the home folder does not open the agent's folder around it", async () => {
  const user = scratchUser();
  writeTree(join(user.home, ".claude"), {
    ".git/HEAD": "",
    "keys.json": "DECOY",
    "skills/s/SKILL.md": plainSkill("s")[".agents/skills/s/SKILL.md"],
  });
  const cordon = await openIn(user, "../home/.claude/skills/s");
  expect((await cordon.exec(sh("ls; cat ../../keys.json"))).stdout).toBe("SKILL.md\n");
});

test("what was stored for a subfolder as a project opens once it has a cordon.yaml", async () => {
  const user = scratchUser(FILES);
  const before = await openFor({ ...user, project: join(user.project, "sub") }, { yes: true });
  const skill = join(user.project, ".agents/skills/s");
  await before.exec({ ...sh("echo 7 > $CORDON_STATE/n; touch made"), skill });
  const read = { ...sh("cat $CORDON_STATE/n"), skill };
  expect((await (await openIn(user, "sub")).exec(read)).ok).toBe(false);

  writeFileSync(join(user.project, "sub/cordon.yaml"), "");
  const after = await openIn(user, "sub");
  expect((await after.exec(read)).stdout).toBe("7\n");
  expect((await after.undo()).changes).toEqual([{ path: "made", kind: "added" }]);
});

test("a yes to a command with no skill covers neither another folder nor a wider project", async () => {
  const user = scratchUser(FILES);
  const call = { command: ["touch", "a"] };
  const narrow = { ...user, project: join(user.project, "sub") };
  await (await openFor(narrow, { ask: async () => true })).exec(call);
  expect((await (await openFor(narrow)).exec(call)).ok).toBe(true);
  for (const folder of ["sub", "."])
    await expect((await openIn(user, folder, {})).exec(call)).rejects.toMatchObject({
      code: "APPROVAL_REQUIRED",
    });
});

test("a tool that reads the project starts in the subfolder, warm too", async () => {
  const source = "def main():\n    return open('in.txt').read()\n";
  const user = scratchUser({
    ...FILES,
    ...pythonSkill("t", source, { permissions: { filesystem: "read" } }),
  });
  const cordon = await openIn(user, "sub");
  for (let call = 0; call < 3; call++) expect((await cordon.run({ skill: "t" })).output).toBe("sub");
});

test("a working folder outside the project is refused until it is shared", async () => {
  const user = scratchUser(FILES);
  const cwd = writeTree(join(user.root, "elsewhere"), {});
  const cordon = await openFor(user, { cwd, yes: true });
  await expect(cordon.exec(sh("touch a"))).rejects.toMatchObject({
    code: "PROTECTED_PATH",
    fix: expect.stringContaining(`/skills/s write=${cwd}`),
  });
  await cordon.allow("s", [`write=${cwd}`]);
  await cordon.exec(sh("touch a"));
  expect(existsSync(join(cwd, "a"))).toBe(true);
});

test.each([".git/hooks", ".agents/skills/s/__pycache__"])(
  "%s, which a run cannot see, is refused as a working folder",
  async (folder) => {
    const user = scratchUser(FILES);
    mkdirSync(join(user.project, folder), { recursive: true });
    await expect((await openIn(user, folder)).exec(sh("true"))).rejects.toMatchObject({
      code: "PROTECTED_PATH",
      message: expect.stringContaining(`${folder} is not visible`),
    });
  },
);

test("a working folder that does not exist is named as such", async () => {
  await expect(openIn(scratchUser(), "absent")).rejects.toThrow(/working folder .*absent cannot be opened/);
});

test.each([
  ".opencode/plugin/a.js",
  "opencode.json",
  "opencode.jsonc",
  ".openclaw/a",
  "sub/.github/skills/a/b",
])("a change to %s, which an agent program would load, is held back", async (path) => {
  const cordon = await openIn(scratchUser(FILES), ".");
  const { held } = await cordon.exec(sh(`mkdir -p "$(dirname ${path})"; touch ${path}`));
  expect(held).toMatchObject([{ path, reason: "protected" }]);
});

test.each(["CLAUDE_CONFIG_DIR", "CODEX_HOME"])("the folder that %s names is protected", async (name) => {
  const user = scratchUser({ ...FILES, "agent/a": "" });
  user.env[name] = join(user.project, "agent");
  const receipt = await (await openIn(user, ".")).exec(sh("touch agent/settings.json b"));
  expect(receipt).toMatchObject({ held: [{ path: "agent/settings.json" }], changes: [{ path: "b" }] });
});

test("a skill with no workspace is reached by its path from the current folder", async () => {
  const manifest = { "skill.yaml": "permissions: {execute: true}", "go.sh": 'echo ran "$1"' };
  const cordon = await openIn(scratchUser({ ...FILES, ...plainSkill("s", manifest) }), "sub");
  for (const command of [
    ["sh", "../.agents/skills/s/go.sh", "s"],
    ["sh", "-c", "true && sh '../.agents/skills/s/go.sh' s | cat"],
    ["sh", "-c", "cd ../.agents/skills/s; sh go.sh s"],
  ])
    expect(await cordon.exec({ skill: "s", command })).toMatchObject({ ok: true, stdout: "ran s\n" });
});
