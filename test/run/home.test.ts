import { execFileSync } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { existsSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { describe, expect, test } from "vitest";
import {
  cli,
  fixFor,
  openFor,
  plainSkill,
  pythonSkill,
  scratchUser,
  withoutScan,
} from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const COUNT = "mkdir -p ~/.cache/a; echo >>~/.cache/a/count; grep -c '' ~/.cache/a/count";
const TOOL = `import os
def main(path="~/.cache/a/count"):
    path = os.path.expanduser(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "a") as file: file.write("\\n")
    return len(open(path).read())`;

/** As for most people, the project and Cordon's own folder are in the home folder. */
async function setUp(files = { ...plainSkill("a"), ...plainSkill("b") }) {
  const scratch = withoutScan(scratchUser());
  const user = { ...scratch, project: writeTree(join(scratch.home, "code/project"), files) };
  writeTree(user.home, {
    "notes/deep/today": "milk\n",
    "Documents/old": "",
    ".ssh/key": "DECOY",
    diary: "DECOY",
  });
  const cordon = await openFor(user, { yes: true });
  const sh = (skill, line, more) => cordon.exec({ skill, command: ["sh", "-c", line], ...more });
  /** Starts a run that waits for its input to end. */
  async function hold(line, more) {
    const stdin = new PassThrough();
    const output = new EventEmitter();
    const receipt = sh("a", `echo up; ${line}`, { ...more, stdin, onOutput: () => void output.emit("up") });
    await once(output, "up");
    return () => stdin.end() && receipt;
  }
  return { ...user, cordon, sh, hold };
}

test("a skill's home is at the real path, lasts for that skill and project, and is not the user's", async () => {
  const { sh, home, root, env, project } = await setUp();
  const counts = [];
  for (const [skill, dryRun] of [["a"], ["a", true], ["a"], ["b"], [], []])
    counts.push((await sh(skill, COUNT, { dryRun })).stdout);
  const other = await openFor({ env, project: writeTree(join(root, "other"), {}) }, { yes: true });
  counts.push(
    (await other.exec({ skill: join(project, ".agents/skills/a"), command: ["sh", "-c", COUNT] })).stdout,
  );
  expect(counts.map(Number)).toEqual([1, 2, 2, 1, 1, 1, 1]);
  expect(await sh("a", "echo ~; echo ~sandbox")).toMatchObject({
    stdout: `${home}\n${home}\n`,
    warnings: [],
  });
  expect(existsSync(join(home, ".cache"))).toBe(false);
});

test("nothing of the user's home is in it, with Cordon's folder there too", async () => {
  const { home, project, env } = await setUp();
  const user = { project, env: { ...env, CORDON_HOME: join(home, ".local/state/cordon") } };
  const cordon = await openFor(user, { yes: true });
  await cordon.exec({ skill: "b", command: ["sh", "-c", "echo DECOY >~/.login"] });
  const line = "grep -rh DECOY ~; true";
  const outside = execFileSync("sh", ["-c", "grep -srhIx DECOY ~; true"], { env, encoding: "utf8" });
  expect(outside).toBe("DECOY\n".repeat(3));
  expect((await cordon.exec({ skill: "a", command: ["sh", "-c", line] })).stdout).toBe("");
});

test("what is shared is found through ~, and leaves no trace once it is not", async () => {
  const { sh, home } = await setUp();
  const shared = { read: ["~/notes/deep/today"], write: ["~/Documents"] };
  expect(await sh("a", "cp ~/notes/deep/today ~/Documents/new", shared)).toMatchObject({
    ok: true,
    warnings: [],
  });
  expect(readFileSync(join(home, "Documents/new"), "utf8")).toBe("milk\n");
  expect((await sh("a", "ls ~")).stdout).toBe("code\n");
});

test("with the whole home shared, ~ is the user's, and programs still have a place for caches", async () => {
  const { sh } = await setUp();
  const line = 'cat ~/notes/deep/today ~/.ssh/key; mkdir -p "$XDG_CACHE_HOME/b" && ls "$XDG_CACHE_HOME"';
  await sh("a", COUNT);
  expect((await sh("a", line, { read: ["~"] })).stdout).toBe("milk\na\nb\n");
});

describe("a link in the home does not lead out", () => {
  const plant = (outside) => `rm -rf ~/notes; ln -s /oldroot${outside} ~/notes`;

  test("when an earlier run left it", async () => {
    const { sh, root, cordon } = await setUp();
    const outside = writeTree(join(root, "outside"), {});
    await sh("a", `ln -s ${outside} ~/notes`);
    // The control: making the mount point by its path goes through the link.
    execFileSync("mkdir", ["-p", join((await cordon.home("a")).path, "notes/deep")]);
    rmSync(join(outside, "deep"), { recursive: true });
    for (const dryRun of [false, true]) {
      expect((await sh("a", plant(outside))).ok).toBe(true);
      expect((await sh("a", "cat ~/notes/deep/today", { read: ["~/notes/deep"], dryRun })).stdout).toBe(
        "milk\n",
      );
    }
    expect(readdirSync(outside)).toEqual([]);
  });

  test("when a run that is still going has it, for which the new run gets an empty home", async () => {
    const { sh, hold, root } = await setUp();
    const outside = writeTree(join(root, "outside"), {});
    await sh("a", `${COUNT}; ${plant(outside)}`);
    const end = await hold("cat");
    expect(await sh("a", `cat ~/notes/deep/today; ${COUNT}`, { read: ["~/notes/deep"] })).toMatchObject({
      stdout: "milk\n1\n",
      warnings: expect.arrayContaining([expect.stringContaining("empty home folder")]),
    });
    await end();
    expect(readdirSync(outside)).toEqual([]);
  });

  test("since runs that share it cannot move each other's mount points, nor see what is mounted there", async () => {
    const { sh, hold } = await setUp();
    const end = await hold(`cat; ${COUNT}`, { read: ["~/notes/deep"] });
    const moves =
      "for at in code code/project notes notes/deep .cache; do perl -e 'exit !rename shift, shift' ~/$at ~/$at.moved && echo $at; done";
    const receipt = await sh("a", `${COUNT}; cat ~/notes/deep/today; ${moves}; mv ~/.cache.moved ~/.cache`);
    expect(receipt).toMatchObject({ stdout: "1\n.cache\n", warnings: [] });
    expect((await end()).stdout).toBe("up\n2\n");
  });
});

test("code that one run leaves among Python's user packages does not run in the next", async () => {
  const { sh } = await setUp();
  const plant =
    'at=$(/usr/bin/python3 -m site --user-site); mkdir -p $at; echo "print(1)" >$at/usercustomize.py';
  expect((await sh("a", `${plant}; /usr/bin/python3 -c pass`)).stdout).toBe("1\n");
  expect((await sh("a", "/usr/bin/python3 -c pass")).stdout).toBe("");
});

test("warm calls, fresh calls and commands have the same home", async () => {
  const { cordon, sh } = await setUp(pythonSkill("a", TOOL));
  const receipts = [];
  for (const _ of [1, 2, 3]) receipts.push(await cordon.run({ skill: "a" }));
  expect(receipts.map(({ output, sandbox }) => [output, sandbox.warm])).toEqual([
    [1, undefined],
    [2, true],
    [3, true],
  ]);
  expect(await sh("a", COUNT, { read: ["~/notes"] })).toMatchObject({ stdout: "4\n", warnings: [] });
  expect((await cordon.run({ skill: "a" })).output).toBe(5);
  await cordon.home("a", { clear: true });
  expect((await cordon.run({ skill: "a" })).output).toBe(1);
});

test("a result under ~ fails its own run only, and is kept", async () => {
  const { cordon, sh, home } = await setUp(pythonSkill("a", TOOL));
  const { error } = await sh("a", "printf result >~/out.txt");
  expect(readFileSync(/It is kept at (.*)\.$/.exec(error.message)[1], "utf8")).toBe("result");
  expect(await sh("a", "cat ~/out.txt")).toMatchObject({ ok: true, stdout: "result", warnings: [] });
  expect((await cordon.run({ skill: "a", input: { path: join(home, "report") } })).ok).toBe(false);

  const unnamed = "cd; mkdir -p Documents; printf result >Documents/new";
  expect((await sh("a", unnamed)).error.fix).toEqual(fixFor("a", `write=${home}/Documents`));
  await cordon.allow("a", ["write=~/Documents"]);
  expect((await sh("a", unnamed)).ok).toBe(true);
  expect(readFileSync(join(home, "Documents/new"), "utf8")).toBe("result");
});

test("a folder, link, empty file or dot file that the command makes under ~ does not vanish", async () => {
  const { sh, home } = await setUp();
  writeTree(home, { ".claude/agents/old": "" });
  for (const [line, path] of [
    ["mkdir -p ~/.claude/commands", ".claude/commands"],
    ["ln -s /usr ~/.claude/link", ".claude/link"],
    ["touch ~/.claude/flag", ".claude/flag"],
    ["mkdir -p ~/Documents; echo a >~/Documents/.list", "Documents/.list"],
    ["mkdir ~/reports", "reports"],
  ]) {
    const { error } = await sh("a", line);
    expect(error?.message, line).toContain(`~/${path} was written in the sandbox's private home`);
    if (path.startsWith(".claude")) execFileSync("sh", ["-c", error.fix]);
  }
  expect(readdirSync(join(home, ".claude")).sort()).toEqual(["agents", "commands", "flag", "link"]);
  const own = "mkdir -p ~/.claude/agents ~/.cache/a ~/.own; touch ~/.own/lock";
  expect(await sh("a", own)).toMatchObject({ ok: true, warnings: [] });
});

test("the fix for a worktree beside the project is the one that makes the whole of it", async () => {
  const { cordon, sh, home, project, env } = await setUp();
  const commit = "git init -q; git add a.txt; git -c user.name=A -c user.email=a@a.invalid commit -qm First";
  execFileSync("sh", ["-c", `echo a >a.txt; ${commit}`], { cwd: project, env });
  await cordon.allow("a", ["execute=git"]);
  const line = "git worktree add -qb side ../side";
  expect((await sh("a", line)).error.fix).toEqual(fixFor("a", `write=${home}/code`));
  await cordon.allow("a", ["write=~/code"]);
  expect((await sh("a", line)).ok).toBe(true);
  expect(readFileSync(join(home, "code/side/a.txt"), "utf8")).toBe("a\n");
});

test("the home counts towards diskMb across runs, and can be inspected and cleared", async () => {
  const user = await setUp();
  const { cordon, sh, hold } = user;
  const fill = (name) =>
    sh("a", `mkdir -p ~/.cache; head -c 3000000 /dev/zero >~/.cache/${name}`, { limits: { diskMb: 4 } });
  expect((await fill("one")).ok).toBe(true);
  expect(await fill("two")).toMatchObject({
    error: { code: "LIMIT_EXCEEDED" },
    warnings: [expect.stringContaining("--clear")],
  });
  expect((await cli(user, ["home", "a"])).stdout).toMatch(/MB in .*\n +~\/.cache\/one +3 MB/);
  const end = await hold("cat");
  await expect(cordon.home("a", { clear: true })).rejects.toMatchObject({ code: "CONFLICT" });
  await end();
  await cordon.home("a", { clear: true });
  expect((await fill("two")).ok).toBe(true);
});

test("a run that is stopped by what an earlier one left in /tmp is told how to empty it", async () => {
  const { sh } = await setUp();
  const limits = { diskMb: 4 };
  await sh("a", "head -c 3000000 /dev/zero | tee /tmp/one >/tmp/two", { limits });
  expect(await sh("a", "true", { limits })).toMatchObject({
    error: { code: "LIMIT_EXCEEDED" },
    warnings: [expect.stringContaining("--fresh")],
  });
  expect((await sh("a", "true", { limits, fresh: true })).ok).toBe(true);
});

test("a skill's settings are there for its next job, and go when it is removed", async () => {
  const { cordon, root, project } = await setUp({});
  const source = writeTree(join(root, "greeter"), {
    "SKILL.md": "---\nname: greeter\ndescription: Greets\n---\n",
    "setup.sh": 'mkdir -p ~/.config/greeter; echo "$1" >~/.config/greeter/name\n',
    "greet.sh": 'echo "Hello, $(cat ~/.config/greeter/name)" >greeting.txt\n',
  });
  await cordon.add(source, { yes: true });
  for (const command of [
    ["sh", "setup.sh", "Ada"],
    ["sh", "greet.sh"],
  ])
    expect(await cordon.exec({ skill: "greeter", command })).toMatchObject({ ok: true, denials: [] });
  expect(readFileSync(join(project, "greeting.txt"), "utf8")).toBe("Hello, Ada\n");
  const { path, entries } = await cordon.home("greeter");
  expect(entries).toEqual([{ path: ".config/greeter", bytes: 4 }]);
  await cordon.remove(["greeter"]);
  expect(existsSync(path)).toBe(false);
});
