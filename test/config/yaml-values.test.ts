import { join } from "node:path";
import { expect, test } from "vitest";
import { stringifyJson } from "../../src/json.js";
import { findProject } from "../../src/skill/project.js";
import { cli, openFor, plainSkill, scratchCordon, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

/** What a function agent is given by a plan with these lines, and the run's warnings. */
async function given(lines) {
  const { cordon } = await scratchCordon(
    { "plan.yaml": `${lines}\nagents: [{name: a, function: a}]\n` },
    { yes: true },
  );
  const warnings = [];
  const { result } = await cordon.swarmRun({
    plan: "plan.yaml",
    functions: { a: ({ goal, input }) => ({ goal, ...input }) },
    onProgress: ({ type, note }) => type === "warning" && warnings.push(note),
  });
  return { ...result.a, warnings };
}

test("a plan's identifiers stay text, and its numbers stay numbers", async () => {
  const read = await given(`goal: Fix issue #42 today  # a comment
input:
  postcode: 01234
  phone: +4915112345678
  address: 0x52908400098527886E0F7030069857D2E4169EE7
  id: 1234567890123456789
  version: 1.10
  007: bond
  numbers: [0, -0.5, .5, 1., +3, 0x1F, 1e3, 2.0] # a comment
  city: Paris # a comment
  amount: 0.1000000000000000055511`);
  expect({ ...read, amount: stringifyJson(read.amount) }).toEqual({
    goal: "Fix issue #42 today",
    postcode: "01234",
    phone: "+4915112345678",
    address: "0x52908400098527886E0F7030069857D2E4169EE7",
    id: 1234567890123456789n,
    version: "1.10",
    "007": "bond",
    numbers: [0, -0.5, 0.5, 1, 3, 31, 1000, 2],
    city: "Paris",
    amount: "0.1000000000000000055511",
    warnings: [],
  });
});

test.each(["colour: #ff0000", "subject: Order #42"])(
  "a plan is refused where %s would lose its end",
  async (line) => {
    await expect(given(`goal: Test\ninput:\n  ${line}`)).rejects.toThrow(
      /plan\.yaml:3: "#\w+" was read as a comment; put/,
    );
  },
);

test("a value that can be read in two ways is read as YAML says, with a warning", async () => {
  expect(await given("goal: Count the # of words\ninput: {python: 3.10}")).toEqual({
    goal: "Count the",
    python: 3.1,
    warnings: [
      expect.stringMatching(/:1: "# of words" was/),
      expect.stringMatching(/:2: .* or "3.10" for text/),
    ],
  });
});

test("a skill's schema, command and description keep what was written", async () => {
  const { cordon } = await scratchCordon({
    ".agents/skills/s/t.py": "def main(**given): return given",
    ".agents/skills/s/skill.yml": `name: s
description: Posts to #general and #random
mcp: [python, t.py, 3.10, 007, 1234567890123456789]
tools:
  - name: main
    description: #1 among tools
    handler: t.py:main
    input_schema:
      properties:
        zip: {type: string, enum: [01234, 10115, 1.10]}
        count: {type: integer, default: 010, maximum: 9223372036854775807}
        rate: {type: number, minimum: 0.50}`,
  });
  const shown = await cordon.show("s");
  expect(shown).toMatchObject({ description: "Posts to #general and #random", warnings: [] });
  expect(shown.mcp.command.slice(2)).toEqual(["3.10", "007", "1234567890123456789"]);
  expect(shown.tools[0].description).toBe("#1 among tools");
  expect(shown.tools[0].inputSchema.properties).toEqual({
    zip: { type: "string", enum: ["01234", "10115", "1.10"] },
    count: { type: "integer", default: 10, maximum: 9223372036854775807n },
    rate: { type: "number", minimum: 0.5 },
  });
});

const withTop = (top, fields = "") =>
  plainSkill("s", { "SKILL.md": `${top}---\nname: s\ndescription: Meant\n${fields}---\nThe body.\n` });

test("a comment never becomes a permission", async () => {
  const { cordon } = await scratchCordon(withTop("", "allowed-tools: Bash(git:*) #Bash(rm:*)\n"));
  const { warnings, frontMatter, ...shown } = await cordon.show("s");
  expect(stringifyJson([frontMatter, shown])).not.toContain("rm:");
  expect(warnings).toEqual([expect.stringContaining("was read as a comment")]);
});

test.each(["<!-- Licence\n  notice -->\n\n", "# yaml-language-server: $schema=x\n"])(
  "front matter is read below %j",
  async (top) => {
    const { cordon } = await scratchCordon(withTop(top));
    expect(await cordon.show("s")).toMatchObject({ description: "Meant", instructions: "The body.\n" });
  },
);

test("front matter below other text is not read, and a warning says why", async () => {
  const { cordon } = await scratchCordon(withTop("Some text.\n"));
  const { description, warnings } = await cordon.show("s");
  expect(description).not.toBe("Meant");
  expect(warnings.join()).toContain("SKILL.md:2: this looks like front matter");
});

const SHORT_NAMES = ["cordon.yml", "cordon-rules.yml", ".cordon-rules.yml", ".skilllite-rules.yml"];

test.each(SHORT_NAMES)("%s is read, marks a project, and is guarded by the hook", async (name) => {
  const user = scratchUser({ [name]: "mistyped: 1\n", "deep/file": "", ...plainSkill("s") });
  const cordon = await openFor(user, { yes: true });
  await expect(cordon.exec({ skill: "s", command: ["true"] })).rejects.toThrow(`${name}:1: mistyped`);
  const marked = writeTree(join(user.root, "marked"), { [name]: "", "deep/file": "" });
  expect(findProject(join(marked, "deep"), user.home, {})).toBe(marked);
  const tool_input = { file_path: join(user.project, name), content: "" };
  const payload = { hook_event_name: "PreToolUse", tool_name: "Write", tool_input, cwd: user.project };
  expect((await cli(user, ["hook", "claude"], JSON.stringify(payload))).stdout).toContain(
    "Cordon's settings",
  );
});

test("a run cannot create any of them", async () => {
  const { cordon } = await scratchCordon({}, { yes: true });
  const { held } = await cordon.exec({
    command: ["touch", ...SHORT_NAMES],
    permissions: { filesystem: "write" },
  });
  expect(held.map(({ path }) => path).sort()).toEqual(SHORT_NAMES.toSorted());
});

test("both spellings of the settings file at once are refused", async () => {
  const { cordon } = await scratchCordon({ "cordon.yaml": "", "cordon.yml": "" });
  await expect(cordon.exec({ command: ["true"] })).rejects.toThrow(
    /Both .*cordon\.yaml and .*cordon\.yml exist/,
  );
});
