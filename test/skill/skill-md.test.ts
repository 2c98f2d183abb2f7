import { join } from "node:path";
import { describe, expect, it } from "vitest";
import { loadSkill, validateSkill } from "../../src/skill/index.js";
import { scratchFolder } from "../support/scratch.js";
import { asLines, demoFolder, errorOf, like, markdown, refusals } from "./skill-folder.js";

const folderOf = (text, files = {}) => demoFolder({ "SKILL.md": text, ...files });
const withFields = (lines, files) => loadSkill(folderOf(markdown("demo", `${lines}\n`), files));

describe("front matter", () => {
  it.each([
    ["Use when: it rains\n  or: it snows", "Use when: it rains or: it snows"],
    ["\n  Use when: it rains\n  or snows", "Use when: it rains or snows"],
    ["'It's dry'", "It's dry"],
    ["[beta] Sorts", "[beta] Sorts"],
    ["`sort` for people", "`sort` for people"],
    ["**Sorts** things", "**Sorts** things"],
    ["{{name}} sorts", "{{name}} sorts"],
  ])("recovers the description %j", (written, meant) => {
    const skill = loadSkill(folderOf(`---\ndescription: ${written}\nname: demo\n---\n`));
    expect(skill).toMatchObject({
      name: "demo",
      description: meant,
      warnings: like(/:2: description is not valid/),
    });
  });

  it("recovers a nested value without losing its neighbours", () => {
    const skill = withFields("metadata:\n  hint: Use when: asked\n  openclaw:\n    os: [macOS]");
    expect(skill).toMatchObject({
      frontMatter: { metadata: { hint: "Use when: asked" } },
      requires: { os: ["darwin"] },
    });
  });

  it.each([
    ["", /^SKILL.md:1: the file is empty/],
    ["---\nname: demo\n", /:1: .*no closing/],
    ["---\n- a\n---\n", /:2: .*`key: value`/],
    ["---\nname: demo\ntags: [a, b\n---\n", /:3: invalid YAML/],
    ["---\ndescription: a: b\nname: x\nname: y\n---\n", /:4: .*"name" is given twice/],
    [Buffer.from("---\nname: caf\xe9\n---\n", "latin1"), /:2: .*not UTF-8/],
    [Buffer.from(markdown("demo"), "utf16le"), /:1: .*not UTF-8/],
  ])("gives the line and cause for %j", (text, cause) => {
    expect(refusals(folderOf(text))).toEqual(like(cause));
  });

  const doubling = (first, next) =>
    [
      `k0: &k0 ${first}`,
      ...Array.from({ length: 20 }, (_, i) => `k${i + 1}: &k${i + 1} ${next(`*k${i}`)}`),
    ].join("\n");

  it.each([
    ["aliases that double", doubling("[]", (alias) => `[${alias}, ${alias}]`), /too large/],
    ["merges that double", doubling("{a: 1}", (alias) => `{<<: [${alias}, ${alias}]}`), /too large/],
    ["a value inside itself", "a: &a [*a]", /at most 64 deep/],
    ["many aliases", `a: &a 1\nb: [${"*a,".repeat(101)}]`, /at most 100 aliases/],
    ["a long list", `a: [${"1,".repeat(1001)}]`, /at most 1000 entries/],
    ["deep nesting", `a: ${"[".repeat(5000)}${"]".repeat(5000)}`, /invalid YAML/],
    ["too much text", `a: ${"x".repeat(300_000)}`, /limit of 262144/],
  ])("refuses %s", (_, yaml, cause) => {
    expect(refusals(demoFolder({ "skill.yaml": yaml }))[0]).toMatch(cause);
  });

  it("says so when there is no folder or no manifest", () => {
    const folder = demoFolder({ "SKILL.md/x": "" });
    expect(refusals(folder)).toEqual(like(/has no SKILL.md or skill.yaml/));
    expect(errorOf(() => loadSkill(`${folder}/none`)).code).toBe("NOT_FOUND");
    expect(errorOf(() => validateSkill(`${folder}/none`)).code).toBe("NOT_FOUND");
  });
});

describe("names", () => {
  it.each(["..", ".", "../x", "a/b", "a\\b", "-rf", ".git", "a\nb", "a\u001b[2J"])("refuses %j", (name) => {
    expect(refusals(folderOf(markdown(JSON.stringify(name))))).toEqual(like(/:2: name .* must not/));
  });

  it.each(["Q&A helper", "$(id)", "x --yes", "a\u202eb", "x".repeat(201)])(
    "uses the folder's name for %j",
    (name) => {
      expect(loadSkill(folderOf(markdown(JSON.stringify(name)))).name).toBe("demo");
    },
  );

  it.each(["PDF Tools", "café", "节气", "007", "team:review"])("keeps %j", (name) => {
    expect(loadSkill(folderOf(markdown(name))).name).toBe(name);
  });

  it("does not let a folder's name bring in a flag", () => {
    expect(refusals(`${demoFolder({ "-rf/SKILL.md": "Text." })}/-rf`)).toEqual(like(/cannot stand in/));
  });
});

describe("OpenClaw metadata", () => {
  it("takes the first alias that says something, and summarises it", () => {
    const skill = withFields(
      "metadata: {openclaw: {emoji: x, install: []}, clawdis: {primaryEnv: KEY, requires: {bins: jq, env: [KEY]}}}",
    );
    expect(skill).toMatchObject({
      primaryEnv: "KEY",
      compatibility: "Requires programs: jq; variables: KEY",
    });
  });

  it("reads JSON kept in quotes", () => {
    expect(withFields(`metadata:\n  openclaw: '{"requires": {"bins": ["jq"]}}'`).requires.bins).toEqual([
      "jq",
    ]);
  });

  it("warns of a requirement that it cannot read", () => {
    expect(withFields("metadata:\n  openclaw:\n    requires: {bins: 3}").warnings).toEqual(
      like(/:6: .*requires.bins/),
    );
  });
});

describe("the entry point", () => {
  it.each([
    [["main.sh", "main.js", "main.py", "index.py"], "scripts/main.py"],
    [["main.sh", "index.py"], "scripts/main.sh"],
    [["a.py", "index.ts"], "scripts/index.ts"],
    [["a.py", "test_a.py", "a.test.js", "__init__.py", "notes.txt", "lib/b.py"], "scripts/a.py"],
    [["a.py", "b.py"], undefined],
  ])("among %j is %s", (names, file) => {
    const { tools } = withFields("", Object.fromEntries(names.map((name) => [`scripts/${name}`, ""])));
    expect(tools.map((tool) => [tool.name, tool.file, tool.function])).toEqual(
      file ? [["main", file, undefined]] : [],
    );
  });

  it("is the one declared, which must be a script inside the skill", () => {
    const files = { "go.js": "", "scripts/main.py": "", "a.txt": "", "../out.py": "" };
    expect(withFields("entry_point: ./go.js", files).tools).toMatchObject([
      { file: "go.js", language: "javascript" },
    ]);
    const refusal = (path) => refusals(folderOf(markdown("demo", `entry_point: ${path}\n`), files));
    expect(refusal("../out.py")).toEqual(like(/:4: .*outside the skill/));
    expect(refusal("none.py")).toEqual(like(/not a file in the skill/));
    expect(refusal("a.txt")).toEqual(like(/not one of .py/));
  });
});

describe("validation", () => {
  it("lists every departure from the specification, none of which stops a load", () => {
    const folder = folderOf(
      `---\nname: Bad--name\ndescription: ${"d".repeat(1025)}\ncompatibility: ${"c".repeat(501)}\nversion: 1\nallowed-tools: [Read]\nmetadata:\n  tags: [a]\npermissions: {network: true}\n---\n`,
    );
    expect(asLines(validateSkill(folder))).toEqual(
      like(
        /:2: .*lower-case/,
        /:2: .*differs/,
        /:3: .*1024/,
        /:4: .*500/,
        /:5: "version"/,
        /:6: allowed-tools/,
        /:8: metadata.tags/,
        /:9: permissions/,
      ),
    );
    expect(loadSkill(folder).permissions).toBeUndefined();
  });
});

it.each([
  ["отчёт", true],
  ["报告", true],
  ["résumé-2", true],
  ["Отчёт", false],
  ["a→b", false],
])("the name %s is valid: %s, however its folder's name is encoded", (name, isValid) => {
  const folder = name.normalize("NFD");
  const root = scratchFolder({ [`${folder}/SKILL.md`]: `---\nname: ${name}\ndescription: A test\n---\n` });
  expect(validateSkill(join(root, folder)).length === 0).toBe(isValid);
});
