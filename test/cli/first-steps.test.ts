import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { newUser } from "../supply/user.js";
import { cordonCalls } from "../support/command-tree.js";
import { cli, pythonSkill } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

test("a skill made beside the project's files is listed as not installed, until the step that init names", async () => {
  const user = await newUser();
  const steps = cordonCalls((await cli(user, ["init", "hello"])).stdout);
  expect(steps).toEqual(["run", "trust", "add"].map((command) => [command, "./hello"]));
  expect((await cli(user, ["list"])).stderr).toContain("cordon add ./hello");
  expect((await cli(user, ["list", "--json"])).json).toMatchObject({ skills: [], notInstalled: ["./hello"] });

  await cli(user, [...steps[2], "--yes"]);
  expect(await cli(user, ["list"])).toMatchObject({ stdout: expect.stringMatching(/^hello /), stderr: "" });
  expect((await cli(user, ["init", "skills/other"])).stdout).not.toContain("cordon add");
});

test("a clean skill's first run says why it needs approval, and how its author stops being asked", async () => {
  const user = await newUser();
  await cli(user, ["init", "skills/my notes/hello"]);
  const { code, stderr } = await cli(user, ["run", "hello"]);
  expect(code).toBe(2);
  expect(stderr).toContain("It asks for no files, network or programs");

  await cli(user, cordonCalls(/cordon trust .*/.exec(stderr)[0])[0]);
  appendFileSync(join(user.project, "skills/my notes/hello/scripts/main.py"), "# edited\n");
  expect((await cli(user, ["run", "hello"])).code).toBe(0);
});

test.each([
  ["wants more", pythonSkill("s", "def main(): pass", { permissions: { network: true } }), "asks for no"],
  ["has a finding", pythonSkill("s", "import pickle, sys\npickle.load(sys.stdin)"), "clean"],
])("a skill that %s is not called harmless", async (_, files, reassurance) => {
  const { code, stderr } = await cli(await newUser(files), ["run", "s"]);
  expect(code).toBe(2);
  expect(stderr).not.toContain(reassurance);
});

test.each([
  [["run", "s", '{"a": 1}'], /^cordon run s --input '\{"a": 1\}'$/],
  [["exec", "s", "python", "tool.py"], / -- COMMAND/],
  [["trust", "s"], /^cordon trust '.*\/\.agents\/skills\/s'$/],
  [["validate", "s"], /^cordon validate '.*\/\.agents\/skills\/s'$/],
])("the slip %j gets the command that was meant", async (words, fix) => {
  const { code, json } = await cli(await newUser(pythonSkill("s", "def main(): pass")), [...words, "--json"]);
  expect([code, json.error.fix]).toEqual([1, expect.stringMatching(fix)]);
});

test("trusting a folder says in plain words and units what it may do", async () => {
  const user = await newUser();
  writeTree(user.project, {
    "skills/notes/SKILL.md": "---\nname: notes\ndescription: Keeps notes\n---\n",
    "skills/notes/scripts/main.py": "print(1)\n",
  });
  const { stdout } = await cli(user, ["trust", "skills/notes"]);
  expect(stdout).toContain("  read and change files in the project\n");
  expect(stdout).toContain("  use up to 2 GB of memory, 2 minutes");
  expect(stdout).not.toMatch(/\w=\w/);
});
