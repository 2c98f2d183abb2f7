// Commands as skills' instructions write them, which name the skill's files by other paths than their own.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { openFor, plainSkill, scratchUser, withoutScan } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const SKILL = plainSkill("kit", {
  "SKILL.md": "---\nname: kit\ndescription: A test\n---\nRun `python3 scripts/show.py assets/sample.txt`.\n",
  "scripts/hello.py": "print('hello')\n",
  "scripts/show.py": "import sys\nprint(open(sys.argv[1]).read())\n",
  "scripts/echo.py": "import sys\nprint(sys.argv[1])\n",
  "scripts/save.py": "import sys\nopen(sys.argv[1], 'w').write('saved')\n",
  "assets/sample.txt": "bundled",
  "assets/other.txt": "other",
});

async function setUp(files = {}) {
  const user = withoutScan(scratchUser({ ...SKILL, ...files }));
  const cordon = await openFor(user, { yes: true });
  const exec = (...words) =>
    cordon.exec({ skill: "kit", command: words.map((word) => word.replace("@", user.home)) });
  return { ...user, exec };
}

test.each([
  ["python3", "@/.claude/skills/kit/scripts/hello.py"],
  ["python3", "~/.codex/skills/kit/scripts/hello.py"],
  ["python3", "skills/kit/scripts/hello.py"],
  ["python3", "/mnt/skills/user/kit/scripts/hello.py"],
  ["env", "A=1", "python3", ".claude/skills/kit/scripts/hello.py"],
  ["sh", "-c", "true && A=1 python3 ~/.claude/skills/kit/scripts/hello.py | cat"],
  ["bash", "-c", 'python3 "$HOME/.claude/skills/kit/scripts/hello.py"'],
])("a script is found by the place where its author keeps it: %s %s", async (...command) => {
  const run = await (await setUp()).exec(...command);
  expect(run, run.stderr).toMatchObject({ ok: true, stdout: "hello\n", denials: [] });
});

test("another skill's path, a way out of the skill and a copy that the user has are left alone", async () => {
  const user = await setUp({ "skills/kit/scripts/hello.py": "print('mine')\n" });
  writeTree(user.home, { ".codex/skills/kit/scripts/hello.py": "print('unapproved')\n" });
  expect((await user.exec("python3", "skills/kit/scripts/hello.py")).stdout).toBe("mine\n");
  for (const path of [
    "@/.claude/skills/other/scripts/hello.py",
    "/mnt/skills/kit/../../../skills/kit/scripts/hello.py",
    "@/.codex/skills/kit/scripts/hello.py",
  ])
    expect(await user.exec("python3", path)).toMatchObject({ ok: false, stdout: "" });
});

test("a path that is only text stays as it was typed", async () => {
  const { exec } = await setUp();
  const path = "/mnt/skills/kit/scripts/hello.py";
  expect((await exec("sh", "-c", `echo ${path}`)).stdout).toBe(`${path}\n`);
  expect((await exec("sh", "-c", `cat <<END\n${path}\nEND`)).stdout).toBe(`${path}\n`);
  expect((await exec("python3", "scripts/echo.py", path)).stdout).toBe(`${path}\n`);
  expect((await exec("python3", "scripts/echo.py", "assets/other.txt")).stdout).toBe("assets/other.txt\n");
});

test("an input that the instructions name is found in the skill", async () => {
  const run = await (await setUp()).exec("python3", "scripts/show.py", "assets/sample.txt");
  expect(run, run.stderr).toMatchObject({ ok: true, stdout: "bundled\n" });
});

test("the same path is the project's if the project has its folder", async () => {
  const { exec, project } = await setUp({ "assets/logo.txt": "" });
  expect((await exec("python3", "scripts/save.py", "assets/sample.txt")).ok).toBe(true);
  expect(readFileSync(join(project, "assets/sample.txt"), "utf8")).toBe("saved");
});

test("writing to a bundled input fails aloud", async () => {
  const run = await (await setUp()).exec("python3", "scripts/save.py", "assets/sample.txt");
  expect(run.error.message).toContain("was written in the skill's own folder");
});
