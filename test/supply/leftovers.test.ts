// What `add` says of load-time code, and what `remove` leaves in a project.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli } from "../support/cordon.js";
import { scratchFolder, writeTree } from "../support/scratch.js";
import { skillMd } from "./sources.js";
import { newUser, YES } from "./user.js";

const source = (name) => scratchFolder({ "SKILL.md": skillMd(name) });

test("add names the code that runs when a skill loads", async () => {
  const user = await newUser();
  const text = "---\nname: one\ndescription: One.\nhooks:\n  Stop: echo stopped\n---\nToday is !`date -u`.\n";
  const { stderr } = await cli(user, ["add", scratchFolder({ "SKILL.md": text }), "--yes"]);
  expect(stderr).toMatch(/Claude Code runs.*echo stopped.*On loading: date -u/s);
  expect((await cli(user, ["add", source("two"), "--yes"])).stderr).not.toContain("Claude Code");
});

test.each([[[]], [["--global"]]])("removing the last skill with %j leaves nothing behind", async (flags) => {
  const user = await newUser();
  for (const name of ["one", "two"]) await cli(user, ["add", source(name), "--yes", ...flags]);
  expect((await cli(user, ["remove", "one", "--yes", ...flags])).code).toBe(0);
  expect((await cli(user, ["verify", ...flags])).stdout).toContain("two");
  expect((await cli(user, ["remove", "two", ...flags])).code).toBe(0);
  expect([readdirSync(user.project), existsSync(join(user.home, ".agents"))]).toEqual([[], false]);
});

test("what is the user's stays", async () => {
  const { cordon, project } = await newUser({
    ".agents/.gitattributes": "* text\n",
    ".agents/skills/mine/a": "",
  });
  await cordon.add(source("one"), YES);
  writeTree(project, { ".agents/skills/one/edit.txt": "mine" });
  const [{ setAside }] = (await cordon.remove(["one"])).removed;
  expect(readdirSync(setAside)).toContain("edit.txt");
  expect(readdirSync(join(project, ".agents")).sort()).toEqual([".cordon", ".gitattributes", "skills"]);
  expect(existsSync(join(project, ".agents/.cordon/.gitignore"))).toBe(true);
});

test("an add that meets the removal of the last skill is installed whole", async () => {
  const { cordon, lock } = await newUser();
  await cordon.add(source("one"), YES);
  await Promise.all([cordon.remove(["one"]), cordon.add(source("two"), YES)]);
  expect(Object.keys(lock())).toEqual(["two"]);
});
