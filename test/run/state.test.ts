import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fixFor, openFor, plainSkill, scratchCordon } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const SKILLS = { ...plainSkill("a", { "data/seed": "seed" }), ...plainSkill("b") };

async function setUp(files = SKILLS) {
  const scratch = await scratchCordon(files, { yes: true });
  const sh = (skill, script, options) =>
    scratch.cordon.exec({ skill, command: ["sh", "-c", script], ...options });
  return { ...scratch, sh };
}

const count = (folder) => `echo >> ${folder}/count; grep -c '' ${folder}/count`;

test.each(["$CORDON_STATE", "$TMPDIR"])("%s lasts for one skill in one project", async (folder) => {
  const { sh, root, env, project } = await setUp();
  const counts = [];
  for (const skill of ["a", "a", "b"]) counts.push((await sh(skill, count(folder))).stdout);
  const other = await openFor({ env, project: writeTree(join(root, "other"), {}) }, { yes: true });
  const skill = join(project, ".agents/skills/a");
  counts.push((await other.exec({ skill, command: ["sh", "-c", count(folder)] })).stdout);
  expect(counts.map(Number)).toEqual([1, 2, 1, 1]);
});

test.each(["$CORDON_STATE", "$TMPDIR"])("a dry run reads %s and leaves it alone", async (folder) => {
  const { sh } = await setUp();
  const counts = [];
  for (const dryRun of [false, true, false]) counts.push((await sh("a", count(folder), { dryRun })).stdout);
  expect(counts.map(Number)).toEqual([1, 2, 2]);
});

test("/tmp is emptied by --fresh and by age, and the home folder by neither", async () => {
  const { sh, env } = await setUp();
  const counts = async (options) =>
    (await sh("a", `mkdir -p ~/.own; ${count("$TMPDIR")}; ${count("~/.own")}`, options)).stdout;
  expect([await counts(), await counts(), await counts({ fresh: true })]).toEqual([
    "1\n1\n",
    "2\n2\n",
    "1\n3\n",
  ]);
  const scratch = join(env.CORDON_HOME, "scratch");
  for (const name of readdirSync(scratch)) utimesSync(join(scratch, name), 0, 0);
  expect(await counts()).toBe("1\n4\n");
});

test("a link left in /tmp cannot redirect the next run's mounts", async () => {
  const { sh, home } = await setUp();
  const root = mkdtempSync("/tmp/cordon-test-");
  onTestFinished(() => rmSync(root, { recursive: true }));
  const shared = writeTree(join(root, "shared"), { file: "text" });
  expect((await sh("a", `ln -s ${home} $TMPDIR/${basename(root)}`)).ok).toBe(true);
  expect((await sh("a", `cat ${shared}/file`, { read: [shared] })).stdout).toBe("text");
  expect(readdirSync(home)).toEqual([".config"]);
});

test("writes to the skill's folder are discarded, until the user maps that subfolder to state", async () => {
  const { cordon, sh, project } = await setUp();
  // As a skill's own script would, it does not name the file in the command. A named file is taken for the result.
  const script = `own=data; cat $SKILL_DIR/$own/seed; ${count("$SKILL_DIR/$own")}`;
  await sh("a", script);
  expect(await sh("a", script)).toMatchObject({
    stdout: "seed1\n",
    discarded: [{ path: "data/count", kind: "added" }],
    denials: [{ fix: fixFor("a", "state=data") }],
  });
  await cordon.allow("a", ["state=data"]);
  await sh("a", script);
  expect(await sh("a", script)).toMatchObject({ stdout: "seed2\n", discarded: [] });
  expect(existsSync(join(project, ".agents/skills/a/data/count"))).toBe(false);
});

test("one skill cannot change another", async () => {
  const { sh, project } = await setUp();
  const { held } = await sh("a", "echo planted >> .agents/skills/b/SKILL.md");
  expect(held).toMatchObject([{ reason: "protected" }]);
  expect(readFileSync(join(project, ".agents/skills/b/SKILL.md"), "utf8")).not.toContain("planted");
});

test("a stored snapshot that was tampered with is replaced, not run", async () => {
  const scratch = await setUp(plainSkill("a", { note: "original" }));
  const { digest } = await scratch.cordon.show("a");
  writeTree(join(scratch.env.CORDON_HOME, "snapshots", digest.replace(":", "-")), { note: "tampered" });
  expect((await scratch.sh("a", "cat $SKILL_DIR/note")).stdout).toBe("original");
});

test("a skill outside the workspace sees the sibling that it links to, and no other", async () => {
  const { sh, home } = await setUp({});
  const linking = "---\nname: a\ndescription: d\n---\nSee [b](../b/SKILL.md).\n";
  writeTree(home, { ...plainSkill("a", { "SKILL.md": linking }), ...plainSkill("b"), ...plainSkill("c") });
  expect((await sh("a", "ls $SKILL_DIR/..")).stdout).toBe("a\nb\n");
});

test.each([
  [["python", "scripts/hi.py"]],
  [["scripts/hi.py"]],
  [["python3", "{baseDir}/scripts/hi.py"]],
  [["python3", "$CLAUDE_SKILL_DIR/scripts/hi.py"]],
  [["python3", "-m", "scripts.hi"]],
])("%j finds the skill's script from the workspace", async (command) => {
  const { cordon } = await setUp(plainSkill("a", { "scripts/hi.py": '#!/usr/bin/env python3\nprint("hi")' }));
  expect((await cordon.exec({ skill: "a", command })).stdout).toBe("hi\n");
});
