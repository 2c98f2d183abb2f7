import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fixFor, openFor, plainSkill, pythonSkill, scratchCordon, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

test.each([
  ["reads a host file", "open(home + '/notes/a').close()", "read=HOME/notes/a"],
  ["reads the workspace", "open('input.txt').close()", "filesystem=read"],
  ["writes a host folder", "open(home + '/notes/b', 'w').close()", "write=HOME/notes"],
  ["starts a program", "subprocess.run(['true'], check=True)", "execute=true"],
  ["reads a variable", "os.environ['SHOP_REGION']", "env=SHOP_REGION"],
])("a tool that %s is told the narrowest fix, as a guess, and the fix works", async (_, line, permission) => {
  const source = `import os, subprocess\ndef main(home):\n    ${line}\n`;
  const user = scratchUser({ ...pythonSkill("s", source), "input.txt": "" }, { SHOP_REGION: "north" });
  writeTree(user.home, { "notes/a": "" });
  const cordon = await openFor(user, { yes: true });
  const call = { skill: "s", input: { home: user.home } };
  const allowed = permission.replace("HOME", user.home);

  const { denials, error } = await cordon.run(call);
  expect(denials).toMatchObject([{ fix: fixFor("s", `${allowed}`), guess: true }]);
  expect(error.fix).toContain("a guess");
  await cordon.allow("s", [allowed]);
  expect((await cordon.run(call)).error).toBeUndefined();
});

test.each(["curl", "git"])("%s is masked until it is named", async (program) => {
  const { cordon } = await scratchCordon(plainSkill("s"), { yes: true });
  const fix = fixFor("s", `execute=${program}`);
  const direct = { skill: "s", command: [program, "--version"] };
  expect((await cordon.exec(direct)).denials).toEqual([{ kind: "execute", target: program, fix }]);
  const inShell = await cordon.exec({ skill: "s", command: ["sh", "-c", `${program} --version`] });
  expect(inShell.denials).toMatchObject([{ fix, guess: true }]);
  await cordon.allow("s", [`execute=${program}`]);
  expect((await cordon.exec(direct)).stdout).toContain(`${program} `);
});

test("git is not masked at level 2", async () => {
  const { cordon } = await scratchCordon({}, { yes: true, level: 2 });
  expect((await cordon.exec({ command: ["git", "--version"] })).ok).toBe(true);
});

test("error output cannot talk the user into sharing a private path", async () => {
  const { cordon, home } = await scratchCordon({}, { yes: true });
  const key = join(writeTree(home, { ".ssh/id_rsa": "DECOY" }), ".ssh/id_rsa");
  const script = `echo "No such file or directory: '$(cat)'" >&2; false`;
  const { denials } = await cordon.exec({ command: ["sh", "-c", script], stdin: key });
  expect(denials).toMatchObject([{ target: key, fix: expect.stringContaining("never visible") }]);
});

test("an ordinary failure blames no permission", async () => {
  const { cordon } = await scratchCordon({}, { yes: true });
  expect((await cordon.exec({ command: ["cat", "missing.txt"] })).denials).toEqual([]);
  expect(await cordon.exec({ command: ["no-such-program"] })).toMatchObject({ exitCode: 127, denials: [] });
});

test("Python's name for an error is not taken for a path", async () => {
  const { cordon, root } = await scratchCordon({}, { yes: true });
  const line = "echo \"OSError: [Errno 30] Read-only file system: '../out.txt'\" >&2; false";
  const { denials } = await cordon.exec({ command: ["sh", "-c", line] });
  expect(denials.map(({ target }) => target)).toEqual([join(root, "out.txt")]);
});

test.each(["sh", "bash"])("the line number that %s prints is not taken for a path", async (shell) => {
  const { cordon } = await scratchCordon({}, { yes: true });
  const { denials, stderr } = await cordon.exec({ command: [shell, "-c", "echo r >/usr/o"] });
  expect(
    denials.map(({ target }) => target),
    stderr,
  ).toEqual(["/usr/o"]);
});

test.each([
  ["node", "-e", 'fs.renameSync("pk", "pk2")'],
  ["python3", "-c", 'import os; os.rename("pk", "pk2")'],
])("a folder that %s cannot rename in an overlay gets a fix that works", async (...command) => {
  const user = scratchUser({ "pk/a": "a" });
  const runIn = async (mode) => {
    const env = { ...user.env, CORDON_WORKSPACE_MODE: mode };
    return (await openFor({ ...user, env }, { yes: true })).exec({ command });
  };
  expect((await runIn("overlay")).denials).toMatchObject([{ fix: "CORDON_WORKSPACE_MODE=copy cordon …" }]);
  expect((await runIn("copy")).ok).toBe(true);
  expect(readFileSync(join(user.project, "pk2/a"), "utf8")).toBe("a");
});
