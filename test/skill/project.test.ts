import { chmodSync, chownSync, mkdirSync, symlinkSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, test } from "vitest";
import { findProject, installedNames } from "../../src/skill/index.js";
import { scratchFolder } from "../support/scratch.js";

const skill = (folder) => ({
  [`${folder}/SKILL.md`]: `---\nname: ${folder.split("/").at(-1)}\ndescription: A test\n---\n`,
});
const git = (folder) => ({ [`${folder}/.git/HEAD`]: "" });

/** The project of `start`, with every path relative to a scratch folder whose `home` is the home folder. */
function projectOf(start, files, prepare = (_root) => ({})) {
  const root = scratchFolder({ "home/.profile": "", ...files });
  mkdirSync(join(root, start), { recursive: true });
  const env = prepare(root) ?? {};
  return relative(root, findProject(join(root, start), join(root, "home"), env));
}

test.each([
  "cordon.yaml",
  "cordon.lock",
  "cordon-rules.yaml",
  ".skilllite-rules.yaml",
  ".cordon/skill-denylist.txt",
  ".git",
  ".agents/skills/a/SKILL.md",
  ".claude/skills/a/SKILL.md",
  ".skills/a/SKILL.md",
  "skills/a/SKILL.md",
])("the nearest folder with %s is the project, inside a repository too", (marker) => {
  const files = { ...git("home/repo"), [`home/repo/app/${marker}`]: "" };
  expect(projectOf("home/repo/app", files)).toBe("home/repo/app");
  expect(projectOf("home/repo/app/src/deep", files)).toBe("home/repo/app");
  expect(projectOf("home/repo/docs", files)).toBe("home/repo");
});

test("a folder with nothing above it is its own project", () => {
  expect(projectOf("home/notes/2026", {})).toBe("home/notes/2026");
});

test("a folder named skills makes no project without a skill in it, and never widens one", () => {
  expect(projectOf("home/r/src", { ...git("home/r"), "home/r/src/skills/a.ts": "" })).toBe("home/r");
  expect(projectOf("home/Documents/taxes", skill("home/Documents/skills/a"))).toBe("home/Documents/taxes");
});

test("the home folder and those above it are never found, even through a link", () => {
  expect(projectOf("home/notes", { ...git("home"), ...git("."), ...skill("home/.claude/skills/a") })).toBe(
    "home/notes",
  );
  const root = scratchFolder({ ...git("real"), "real/notes/a": "" });
  symlinkSync("real", join(root, "home"));
  expect(findProject(join(root, "real/notes"), join(root, "home"), {})).toBe(join(root, "real/notes"));
});

test("an installed skill belongs to its project, even if it is a clone", () => {
  const files = { ...skill("home/p/.agents/skills/a"), ...git("home/p/.agents/skills/a") };
  for (const start of [".agents", ".agents/skills", ".agents/skills/a/scripts"])
    expect(projectOf(`home/p/${start}`, files)).toBe("home/p");
});

test.each(["home/.claude", "home/.openclaw", "home/.config/opencode", "moved"])(
  "the agent's own folder %s is not the project of a skill in it",
  (folder) => {
    const start = `${folder}/skills/a`;
    const moved = (root) => ({ CODEX_HOME: join(root, "moved") });
    expect(projectOf(start, { ...git(folder), ...skill(start) }, moved)).toBe(start);
  },
);

const sharedFolders = [["shared like /tmp", (folder) => chmodSync(folder, 0o1777)]];
// Only root can give a folder away.
if (process.getuid() === 0) sharedFolders.push(["someone else's", (folder) => chownSync(folder, 4242, 4242)]);

test.each(sharedFolders)("a folder that is %s gives neither a project nor skills", (_, share) => {
  const root = scratchFolder({ ...git("top"), ...skill("top/.agents/skills/planted"), "top/mine/a": "" });
  const [home, mine] = [join(root, "home"), join(root, "top/mine")];
  expect(findProject(mine, home, {})).toBe(join(root, "top"));
  expect(installedNames({ project: mine, home })).toEqual(["planted"]);
  share(join(root, "top"));
  expect(findProject(mine, home, {})).toBe(mine);
  expect(installedNames({ project: mine, home })).toEqual([]);
});

test("a project sees the skills above it up to the top of its repository, and no further", () => {
  const root = scratchFolder({
    ...skill(".agents/skills/outside"),
    ...git("repo"),
    ...skill("repo/.claude/skills/top"),
    ...skill("repo/app/.agents/skills/own"),
    ...git("repo/vendored"),
    "loose/a": "",
  });
  const names = (project) => installedNames({ project: join(root, project), home: join(root, "home") });
  expect(names("repo/app")).toEqual(["own", "top"]);
  expect(names("repo/vendored")).toEqual([]);
  expect(names("loose")).toEqual([]);
});
