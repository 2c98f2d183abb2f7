import { truncateSync } from "node:fs";
import { join, relative } from "node:path";
import { describe, expect, it } from "vitest";
import { searchFolders } from "../../src/skill/folder-search.js";
import { discoverSkills, findSkill, findSkillFolders } from "../../src/skill/index.js";
import { scratchFolder } from "../support/scratch.js";
import { asLines, errorOf, like, link, makeFifo, markdown } from "./skill-folder.js";

/** `skills` maps a folder under `project/` or `home/` to the name of the skill in it. */
function machine(skills, files = {}) {
  const manifests = Object.entries(skills).map(([folder, name]) => [`${folder}/SKILL.md`, markdown(name)]);
  const root = scratchFolder({ ...Object.fromEntries(manifests), ...files });
  return { root, project: join(root, "project"), home: join(root, "home") };
}
const names = (bases) => discoverSkills(bases).skills.map(({ name }) => name);

describe("discovery", () => {
  it("looks in every listed folder", () => {
    const inBoth = [".agents", ".claude", ".codex", ".cursor", ".gemini"];
    const places = [
      ...[...inBoth, ".github", ".opencode"].map((agent) => `project/${agent}/skills`),
      ...["project/.skills", "project/skills"],
      ...[...inBoth, ".copilot", ".config/opencode", ".openclaw"].map((agent) => `home/${agent}/skills`),
    ];
    const bases = machine(
      Object.fromEntries(places.map((place, index) => [`${place}/s${index}`, `s${index}`])),
    );
    expect(names(bases)).toHaveLength(places.length);
  });

  it("lets the project override home, with a warning", () => {
    const bases = machine({ "project/skills/other": "pdf", "home/.agents/skills/pdf": "pdf" });
    const path = join(bases.project, "skills/other");
    expect(discoverSkills(bases)).toMatchObject({
      skills: [{ path }],
      warnings: like(/project.* overrides .*home/),
    });
    expect(findSkill("pdf", bases).path).toBe(path);
  });

  it("does not let a neighbour take a skill's name", () => {
    const bases = machine({
      "project/skills/a": "pdf",
      "project/skills/a/pdf": "pdf",
      "project/skills/pdf": "pdf",
    });
    const path = join(bases.project, "skills/pdf");
    expect([discoverSkills(bases).skills[0].path, findSkill("pdf", bases).path]).toEqual([path, path]);
  });

  it("finds nested and linked skills once each, and survives a loop", () => {
    const bases = machine({
      "project/skills/a": "a",
      "project/skills/a/b": "b",
      "away/c": "c",
      "pack/d": "d",
      "project/skills/node_modules/e": "e",
    });
    link(bases.project, "skills/c", "../../away/c");
    link(bases.project, "skills/pack", "../../pack");
    link(bases.project, "skills/loop", ".");
    link(bases.home, ".claude/skills", "../../project/skills");
    expect(names(bases)).toEqual(["a", "b", "c", "d"]);
    expect(discoverSkills(bases)).toMatchObject({ warnings: [], problems: [] });
    expect(findSkill("c", bases)).toMatchObject({
      path: join(bases.project, "skills/c"),
      root: join(bases.root, "away/c"),
    });
  });

  it("reports each bad skill and still lists the good", () => {
    const bases = machine(
      { "project/skills/good": "good" },
      { "project/skills/bad/SKILL.md": "---\na: [\n---\n", "project/skills/fifo/x": "" },
    );
    makeFifo(join(bases.project, "skills/fifo/SKILL.md"));
    link(bases.project, "skills/gone", "none");
    expect(names(bases)).toEqual(["good"]);
    expect(asLines(discoverSkills(bases).problems)).toEqual(
      like(/^gone:1: .*nowhere/, /:2: invalid YAML/, /special file/),
    );
    expect(errorOf(() => findSkill("fifo", bases)).message).toMatch(/special file/);
    expect(errorOf(() => findSkill("gone", bases)).message).toMatch(/leads nowhere/);
  });
});

describe("finding one skill", () => {
  it("goes by name, then by folder name, and takes a path", () => {
    const bases = machine({ "home/.agents/skills/margins": "print-margins", "project/mine": "mine" });
    const found = ["print-margins", "margins", "mine", "./mine", join(bases.project, "mine/SKILL.md")];
    expect(found.map((text) => findSkill(text, bases).name)).toEqual([
      "print-margins",
      "print-margins",
      "mine",
      "mine",
      "mine",
    ]);
  });

  it("is not held up by a neighbour too large to hash", () => {
    const bases = machine(
      { "project/skills/a": "a", "project/skills/z": "wanted" },
      { "project/skills/a/big": "" },
    );
    truncateSync(join(bases.project, "skills/a/big"), 2 ** 31);
    expect(findSkill("wanted", bases).name).toBe("wanted");
  });

  it.each(["pdf", "other"])(
    "reports a broken skill in the folder %s rather than run one behind it",
    (folder) => {
      const files = { [`project/skills/${folder}/SKILL.md`]: "---\nname: pdf\na: [\n---\n" };
      const error = errorOf(() => findSkill("pdf", machine({ "home/.agents/skills/pdf": "pdf" }, files)));
      expect(error).toMatchObject({ code: "INVALID_SKILL", details: { problems: [{ line: 3 }] } });
    },
  );

  it("suggests near names", () => {
    const bases = machine({ "project/skills/x": "tea-timer", "project/skills/stamps": "stamps" });
    expect(errorOf(() => findSkill("tea-tmier", bases))).toMatchObject({
      code: "NOT_FOUND",
      message: expect.stringContaining("Did you mean tea-timer?"),
    });
  });
});

describe("searching a tree", () => {
  it("enters dot folders, and follows a link only straight to a skill", () => {
    const { root } = machine(
      { "tree/.hidden/a": "a", "tree/.git/b": "b", "away/c": "c", "away/d": "d" },
      { "tree/y/skill.yaml": "" },
    );
    link(root, "tree/away", "../away");
    link(root, "tree/c", "../away/c");
    link(root, "tree/.hidden/a/d", "../../../away/d");
    const tree = join(root, "tree");
    expect(findSkillFolders(tree).map((folder) => relative(tree, folder))).toEqual([".hidden/a", "c", "y"]);
  });

  it("says when it meets a bound", () => {
    const { root } = machine({ [`${"d/".repeat(41)}a`]: "a" });
    expect(errorOf(() => findSkillFolders(root)).code).toBe("LIMIT_EXCEEDED");
    expect(asLines(searchFolders(root, 5, () => false).gaps)).toEqual(like(/limit of 5 folders/));
  });
});
