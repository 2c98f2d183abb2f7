import { existsSync, readdirSync, readFileSync, readlinkSync, renameSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, plainSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const CONNECT = ["connect", "claude", "--yes"];
const LINK = ".claude/skills/notes";

function userWithSource(files = {}) {
  const user = scratchUser(files);
  const source = join(writeTree(join(user.root, "source"), plainSkill("notes")), ".agents/skills/notes");
  return { ...user, add: ["add", source, "--yes"] };
}

test.each([["before"], ["after"]])(
  "a skill added %s connecting is linked, listed once, and unlinked when removed",
  async (order) => {
    const user = userWithSource();
    const elsewhere = { ...user, project: writeTree(join(user.root, "elsewhere"), {}) };
    const steps = [() => cli(user, user.add), () => cli(elsewhere, CONNECT)];
    for (const step of order === "before" ? steps : steps.toReversed()) expect((await step()).code).toBe(0);
    expect(readlinkSync(join(user.project, LINK))).toBe("../../.agents/skills/notes");
    const listed = await cli(user, ["list"]);
    expect([listed.stdout.match(/notes/g).length, listed.stderr]).toEqual([1, ""]);
    await cli(user, ["remove", "notes"]);
    expect(readdirSync(user.project)).not.toContain(".claude");
  },
);

test("a global skill is linked in CLAUDE_CONFIG_DIR, also by a command that runs without that variable", async () => {
  const user = userWithSource();
  await cli({ ...user, env: { ...user.env, CLAUDE_CONFIG_DIR: join(user.home, "work") } }, CONNECT);
  await cli(user, [...user.add, "--global"]);
  expect(existsSync(join(user.home, "work/skills/notes/SKILL.md"))).toBe(true);
  expect(existsSync(join(user.home, ".claude"))).toBe(false);
});

test("nothing is linked for a user who has not connected Claude Code, or by a dry run", async () => {
  const user = userWithSource();
  await cli(user, ["connect", "codex", "--yes"]);
  await cli(user, user.add);
  await cli(user, [...CONNECT, "--dry-run"]);
  expect(readdirSync(user.project)).not.toContain(".claude");
});

test("a new skill from init is linked", async () => {
  const user = userWithSource();
  await cli(user, CONNECT);
  await cli(user, ["init", ".agents/skills/notes"]);
  expect(existsSync(join(user.project, LINK, "SKILL.md"))).toBe(true);
});

test("the user's own skill of the same name is kept, and the clash is reported", async () => {
  const user = userWithSource({ [`${LINK}/SKILL.md`]: "mine" });
  await cli(user, CONNECT);
  expect((await cli(user, user.add)).stderr).toContain(`${LINK} is in the way`);
  await cli(user, ["remove", "notes"]);
  expect(readFileSync(join(user.project, LINK, "SKILL.md"), "utf8")).toBe("mine");
});

test("a link that the user made outlasts disconnecting", async () => {
  const user = userWithSource({ ...plainSkill("notes"), ".claude/skills/.keep": "" });
  symlinkSync("../../.agents/skills/notes", join(user.project, LINK));
  await cli(user, CONNECT);
  await cli(user, [...CONNECT, "--remove"]);
  expect(existsSync(join(user.project, LINK, "SKILL.md"))).toBe(true);
});

test("a repository cannot have links made outside itself", async () => {
  const user = userWithSource();
  const outside = writeTree(join(user.root, "outside"), {});
  symlinkSync(outside, join(user.project, ".claude"));
  await cli(user, CONNECT);
  expect((await cli(user, user.add)).stderr).toContain("leads out of the project");
  expect(readdirSync(outside)).toEqual([]);
});

test("a link still works after the project has moved, and goes with its skill", async () => {
  const user = userWithSource();
  await cli(user, CONNECT);
  await cli(user, user.add);
  const moved = { ...user, project: join(user.root, "moved") };
  renameSync(user.project, moved.project);
  expect(existsSync(join(moved.project, LINK, "SKILL.md"))).toBe(true);
  await cli(moved, ["remove", "notes"]);
  expect(readdirSync(moved.project)).not.toContain(".claude");
});
