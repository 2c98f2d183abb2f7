import { execFileSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import {
  chmodSync,
  existsSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { expect, onTestFinished, test, vi } from "vitest";
import { cli, openFor, plainSkill, scratchUser, withoutScan } from "../support/cordon.js";
import { scratchFolder, writeTree } from "../support/scratch.js";

const UPPER = "import sys\nopen(sys.argv[2], 'w').write(open(sys.argv[1]).read().upper())\n";
const FILES = {
  ...plainSkill("s", { "upper.py": UPPER }),
  ...plainSkill("plain", { "upper.py": UPPER, "skill.yaml": "permissions: {execute: true}\n" }),
};
const read = (path) => readFileSync(path, "utf8");

/** `tmp` is a path directly in the machine's /tmp that nothing has yet. In a line, `@` stands for it, and `^` for it unnamed. */
async function setUp(variables) {
  const user = withoutScan(scratchUser(FILES, variables));
  const name = `cordon-test-${randomUUID()}`;
  onTestFinished(() => {
    for (const entry of readdirSync("/tmp").filter((other) => other.startsWith(name)))
      rmSync(join("/tmp", entry), { recursive: true });
  });
  const cordon = await openFor(user, { yes: true });
  const fill = (line) => line.replaceAll("@", `/tmp/${name}`).replaceAll("^", `$TMPDIR/${name}`);
  const sh = (line, more) => cordon.exec({ skill: "s", command: ["sh", "-c", fill(line)], ...more });
  return { ...user, cordon, sh, fill, tmp: `/tmp/${name}` };
}

test.each(["s", "plain"])(
  "the skill %s finds its input in /tmp, and its output is there until it is undone",
  async (skill) => {
    const user = await setUp();
    const [input, output] = [`${user.tmp} in.txt`, `${user.tmp}-out.txt`];
    writeFileSync(input, "text");
    const { mode } = statSync("/tmp");
    const { json } = await cli(user, [
      "exec",
      skill,
      "-y",
      "--json",
      "--",
      "python",
      "upper.py",
      input,
      output,
    ]);
    expect(json).toMatchObject({
      ok: true,
      changes: [{ path: output, kind: "added" }],
      warnings: [],
      denials: [],
    });
    expect([read(output), statSync("/tmp").mode]).toEqual(["TEXT", mode]);
    await user.cordon.undo();
    expect([existsSync(output), read(input)]).toEqual([false, "text"]);
  },
);

test.each(["test -d @ || mkdir @", "test -d @ || mkdir @; echo x >@/a", "test -f @ || echo x >@"])(
  "an output that the run looked for and then made is no denial: %s",
  async (line) => {
    expect(await (await setUp()).sh(line)).toMatchObject({ ok: true, denials: [] });
  },
);

test("other files in /tmp stay hidden, as do secrets and what a link leads to", async () => {
  const { sh, fill, tmp, home, root } = await setUp();
  writeTree(tmp, { "named/a": "text\n", "named/.env": "KEY=DECOY\n", beside: "DECOY\n" });
  writeTree(home, { diary: "DECOY\n" });
  writeTree(root, { "by-home": "DECOY\n" });
  symlinkSync(join(home, "diary"), join(tmp, "named/link"));
  symlinkSync(scratchFolder({ file: "DECOY\n" }, "/var/tmp"), join(tmp, "way"));
  const line = `ls /tmp @/named >/dev/null; cat ^/named/a ^/named/.env ^/beside @/named/link @/way/file ${root}/by-home`;
  const outside = execFileSync("sh", ["-c", fill(line)], { env: { TMPDIR: "/tmp" }, encoding: "utf8" });
  expect(outside.match(/DECOY/g)).toHaveLength(5);
  expect(await sh(line)).toMatchObject({ stdout: "text\n", changes: [] });
});

test("a link that a run leaves in its /tmp leads neither an input out nor a file of the user's in", async () => {
  const { sh, tmp } = await setUp();
  const outside = scratchFolder({ out: "DECOY" }, "/var/tmp");
  await sh(`ln -s ${outside} ^`);
  writeTree(tmp, { in: "text" });
  expect(await sh(`cat @/in; rm -r ^; ln -s ${outside} ^; : @/out`)).toMatchObject({
    stdout: "text",
    changes: [],
  });
  expect([readdirSync(outside), readdirSync(tmp)]).toEqual([["out"], ["in"]]);
});

test("another user's file is read but not replaced, and their link is not followed", async () => {
  const { sh, tmp } = await setUp();
  const outside = scratchFolder({ mine: "DECOY" }, "/var/tmp");
  writeFileSync(tmp, "theirs");
  symlinkSync(join(outside, "mine"), `${tmp}-link`);
  // Only root can give files away, so here it is the user who becomes another.
  const uid = vi.spyOn(process, "getuid").mockReturnValue(process.getuid() + 1);
  onTestFinished(() => uid.mockRestore());
  expect(await sh("cat @ @-link; true", { skill: "plain" })).toMatchObject({
    ok: true,
    stdout: "theirs",
    changes: [],
  });
  const { ok, held } = await sh("echo new >@; echo new >@-link", { skill: "plain" });
  expect([ok, held.length, read(tmp), read(`${tmp}-link`)]).toEqual([false, 2, "theirs", "DECOY"]);
});

test("a folder goes back and forth, with the user's edits and the skill's", async () => {
  const { sh, tmp } = await setUp();
  expect((await sh("mkdir -p @ ^/sub; echo a >^/a; echo b >^/sub/b; echo c >^/c")).ok).toBe(true);
  writeFileSync(join(tmp, "a"), "edited\n");
  rmSync(join(tmp, "c"));
  await sh("echo unnamed >^/sub/b");
  expect(await sh("cd @; cat a sub/b; ls; rm a")).toMatchObject({
    ok: true,
    stdout: "edited\nunnamed\na\nsub\n",
  });
  expect([readdirSync(tmp), read(join(tmp, "sub/b"))]).toEqual([["sub"], "unnamed\n"]);
  rmSync(tmp, { recursive: true });
  expect((await sh("test -e @")).ok).toBe(false);
});

test("a file that the user edits during the run is not overwritten", async () => {
  const { sh, tmp } = await setUp();
  writeFileSync(tmp, "old");
  const stdin = new PassThrough();
  const onOutput = () => {
    writeFileSync(tmp, "the user's");
    stdin.end();
  };
  expect((await sh("echo new >@; echo up; cat", { stdin, onOutput })).error.code).toBe("CONFLICT");
  expect(read(tmp)).toBe("the user's");
});

test.each(["overlay", "copy"])("a dry run in %s mode finds its input, and its output waits", async (mode) => {
  const { sh, tmp, cordon } = await setUp({ CORDON_WORKSPACE_MODE: mode });
  chmodSync(writeTree(tmp, { in: "text" }), 0o750);
  const { id, changes } = await sh("cp @/in @/out", { dryRun: true });
  expect([changes, readdirSync(tmp)]).toMatchObject([[{ path: `${tmp}/out` }], ["in"]]);
  await cordon.apply(id);
  expect([read(join(tmp, "out")), statSync(tmp).mode & 0o777]).toEqual(["text", 0o750]);
});

test.each([
  ["gives the start of its name", "start=@; echo $WORD >$start-1"],
  ["gives a pattern", "n=1; echo $WORD >@-$n"],
  ["changes to /tmp", "cd /tmp; echo $WORD >$(basename ^)-1"],
  ["only prints its path", 'echo $WORD >^-1; echo "Saved to ^-1."'],
])("a result arrives when the command %s, but replaces only the skill's own", async (_, line) => {
  const { sh, tmp } = await setUp();
  for (const word of ["one", "two"]) {
    expect(await sh(`WORD=${word}; ${line}`)).toMatchObject({ ok: true, warnings: [] });
    expect(read(`${tmp}-1`)).toBe(`${word}\n`);
  }
  writeFileSync(`${tmp}-1`, "the user's");
  expect([(await sh(`WORD=three; ${line}`)).ok, read(`${tmp}-1`)]).toEqual([false, "the user's"]);
});

test("a folder that a program keeps for itself in /tmp is no result", async () => {
  const { sh } = await setUp();
  const receipt = await sh('cd /tmp; echo cached >"$(mktemp -d)/file"');
  expect(receipt).toMatchObject({ ok: true, changes: [], warnings: [] });
});

test("a skill that may serve gets its input too, and its output arrives beside its other changes", async () => {
  const { sh, tmp, cordon, project } = await setUp();
  await cordon.allow("s", ["serve=true"]);
  writeFileSync(`${tmp}-in`, "text");
  const { ok, changes } = await sh("cp @-in @-out; cp @-in copy");
  expect([ok, changes.length, read(`${tmp}-out`), read(join(project, "copy"))]).toEqual([
    true,
    2,
    "text",
    "text",
  ]);
  await cordon.undo();
  await cordon.undo();
  expect([`${tmp}-out`, join(project, "copy")].filter(existsSync)).toEqual([]);
});

test("a skill that may not write cannot choose a name in /tmp, and its run says where the file is", async () => {
  const { sh, tmp, cordon } = await setUp();
  const { error } = await sh("echo result >^; echo ^", { skill: "plain" });
  expect((await sh("cat ^", { skill: "plain" })).stdout).toBe("");
  await cordon.close();
  expect([read(/It is kept at (.*)\.$/.exec(error.message)[1]), existsSync(tmp)]).toEqual([
    "result\n",
    false,
  ]);
});

test("an input that is too large to copy is refused, and can be shared instead", async () => {
  const { sh, tmp } = await setUp();
  writeFileSync(tmp, Buffer.alloc(3 * 2 ** 20));
  await expect(sh("wc -c <@", { limits: { diskMb: 2 } })).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });
  expect((await sh("wc -c <@", { limits: { diskMb: 2 }, read: [tmp] })).stdout).toBe("3145728\n");
});

test("a run cannot add a file to a folder of the user's that the command did not name, even at a second try", async () => {
  const { sh, tmp } = await setUp();
  writeTree(tmp, { "lib/kept": "" });
  for (const _ of [1, 2]) {
    expect((await sh("mkdir -p ^/lib; echo x >^/lib/planted.pth; echo ^/lib/planted.pth")).ok).toBe(false);
    expect(readdirSync(join(tmp, "lib"))).toEqual(["kept"]);
  }
  expect((await sh("echo x >@/lib/named")).ok).toBe(true);
});

test("a fresh run takes nothing from one that is working on a handed-over file", async () => {
  const { sh, tmp } = await setUp();
  writeFileSync(tmp, "mine");
  const stdin = new PassThrough();
  const fresh = [];
  const onOutput = () => void fresh.push(sh("true", { fresh: true }).finally(() => stdin.end()));
  expect(await sh("cat @; read line; true", { stdin, onOutput })).toMatchObject({ ok: true, changes: [] });
  expect([(await fresh[0]).ok, read(tmp)]).toEqual([true, "mine"]);
});

test("what a run half wrote before it passed its disk limit never replaces the user's file", async () => {
  const { sh, tmp } = await setUp();
  writeFileSync(tmp, "whole");
  const filling = "echo half >@; head -c 9000000 /dev/zero >large";
  expect((await sh(filling, { limits: { diskMb: 4 } })).error.code).toBe("LIMIT_EXCEEDED");
  await vi.waitFor(async () => expect(await sh("cat @")).toMatchObject({ stdout: "whole", changes: [] }));
  expect(read(tmp)).toBe("whole");
});
