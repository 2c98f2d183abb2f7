import { execSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  cli,
  fixFor,
  openFor,
  plainSkill,
  pythonSkill,
  scratchCordon,
  scratchUser,
} from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const WRITER = `import os, sys
path = sys.argv[1] if len(sys.argv) > 1 else "out.txt"
os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
open(path, "w").write("result")
`;
const FILES = plainSkill("s", { "scripts/w.py": WRITER });
const DECLARING = { ...FILES, ".agents/skills/s/skill.yaml": "permissions: {}\n" };

const write = (...words) => ({ skill: "s", command: ["python", "scripts/w.py", ...words] });
const sh = (line) => ({ skill: "s", command: ["sh", "-c", line] });
const openInSkill = (user) => openFor(user, { cwd: join(user.project, ".agents/skills/s"), yes: true });

function expectKept({ ok, error, discarded }, path) {
  expect([ok, discarded]).toMatchObject([false, [{ path }]]);
  expect(error.message).toContain(discarded[0].keptAt);
  expect(readFileSync(discarded[0].keptAt, "utf8")).toBe("result");
}

test("started in the skill's folder, a command fails and says where its file is", async () => {
  const user = scratchUser(FILES);
  const project = join(user.project, ".agents/skills/s");
  const { code, stderr } = await cli({ ...user, project }, ["exec", "s", "-y", "--", ...write().command]);
  expect(code).toBe(1);
  expect(readFileSync(/It is kept at (.*)\.\n/.exec(stderr)[1], "utf8")).toBe("result");
  expect(existsSync(join(project, "out.txt"))).toBe(false);
});

test.each([
  ["a placeholder", write("{baseDir}/out.txt"), "out.txt"],
  ["a path from the project", write(".agents/skills/s/out.txt"), "out.txt"],
  ["cd", sh('cd "$SKILL_DIR" && python scripts/w.py'), "out.txt"],
  ["its folder", sh('d=$SKILL_DIR/out; python $SKILL_DIR/scripts/w.py "$d"/a.txt; touch log'), "out/a.txt"],
])("a result sent to the skill's folder by %s fails the run, and is kept", async (_, call, path) => {
  const { cordon } = await scratchCordon(FILES, { yes: true });
  const receipt = await cordon.exec(call);
  expectKept(receipt, path);
  expect(receipt.denials).toEqual([{ kind: "write", target: path, fix: receipt.error.fix }]);
});

test("a skill with no workspace is told the permission that gets its result to the project", async () => {
  const { cordon, project } = await scratchCordon(DECLARING, { yes: true });
  const receipt = await cordon.exec(write("out/a.txt"));
  expectKept(receipt, "out/a.txt");
  expect(receipt.error.fix).toEqual(fixFor("s", "filesystem=write"));
  await cordon.allow("s", ["filesystem=write"]);
  expect((await cordon.exec(write("out/a.txt"))).ok).toBe(true);
  expect(readFileSync(join(project, "out/a.txt"), "utf8")).toBe("result");
});

test("a skill that is itself the project is told to run from another folder", async () => {
  const user = scratchUser({ "SKILL.md": FILES[".agents/skills/s/SKILL.md"], "scripts/w.py": WRITER });
  const receipt = await (await openFor(user, { yes: true })).exec({ ...write(), skill: "." });
  expectKept(receipt, "out.txt");
  expect(receipt.error.fix).toContain(`naming it as ${user.project}`);
});

test("a tool that may write the project keeps what it wrote in the skill's folder", async () => {
  const source = "def main():\n    open('out.txt', 'w').write('result')\n    return 1\n";
  const user = scratchUser(pythonSkill("s", source, { permissions: { filesystem: "write" } }));
  expectKept(await (await openInSkill(user)).run({ skill: "s" }), "out.txt");
});

test("a cache or a log beside the real result does not fail the run", async () => {
  const cordon = await openInSkill(scratchUser(FILES));
  expect(await cordon.exec(sh("python -c \"open('.' + 'cache', 'w')\"; echo 42"))).toMatchObject({
    ok: true,
    discarded: [{ path: ".cache" }],
  });
  const beside = "python -c \"open('a' + '.log', 'w')\"; python scripts/w.py ../../../out.txt";
  expect(await cordon.exec(sh(beside))).toMatchObject({
    ok: true,
    changes: [{ path: "out.txt" }],
    discarded: [{ path: "a.log" }],
  });
});

test.each([
  ["printf result > ~/out.txt", false],
  ['python scripts/w.py "$HOME/Desktop/new/out.txt"', false],
  ['cd; printf result > out.txt; echo "Saved to $PWD/out.txt."', false],
  ["cd; mkdir a; printf result > a/out.txt; chmod 0 a .", true],
])("with no skill, a file in the sandbox's home folder is kept after %s", async (line, ok) => {
  const { cordon } = await scratchCordon(FILES, { yes: true });
  const receipt = await cordon.exec({
    command: sh(line.replace("scripts/", ".agents/skills/s/scripts/")).command,
  });
  expect(receipt.ok).toBe(ok);
  const [, keptAt] = /It is kept at (.*)\.$/.exec(ok ? receipt.warnings[0] : receipt.error.message);
  expect(readFileSync(keptAt, "utf8")).toBe("result");
  expect((await cordon.exec({ command: sh("ls ~").command })).stdout).toBe("");
});

test("caches and links in the home folder are neither kept nor reported", async () => {
  const { cordon, project } = await scratchCordon({ ...FILES, "mine.txt": "mine" }, { yes: true });
  const receipt = await cordon.exec(sh(`mkdir ~/.cache; echo a > ~/.cache/a; ln -s ${project} ~/link`));
  expect(receipt).toMatchObject({ ok: true, warnings: [] });
});

test("a file for another program's dot folder fails the run, and the advice puts it there", async () => {
  const user = scratchUser(FILES);
  writeTree(user.home, { ".editor/themes/dark": "" });
  const cordon = await openFor(user, { yes: true });
  const install = (folder) =>
    sh(`d=~/${folder}/new; mkdir -p $d; echo theme > $d/file; echo Installed in $d`);
  const { ok, denials } = await cordon.exec(install(".editor/themes"));
  expect([ok, denials.map(({ permission }) => permission)]).toEqual([
    false,
    [`write=${user.home}/.editor/themes`],
  ]);
  execSync((await cordon.exec(install(".codex/skills"))).error.fix);
  expect(readFileSync(join(user.home, ".codex/skills/new/file"), "utf8")).toBe("theme\n");
  for (const own of [".cache", ".only-this-skill"])
    expect(await cordon.exec(install(own))).toMatchObject({
      ok: true,
      warnings: [expect.stringContaining("kept at")],
    });
  await cordon.allow("s", [denials[0].permission]);
  expect((await cordon.exec(install(".editor/themes"))).ok).toBe(true);
  expect(readFileSync(join(user.home, ".editor/themes/new/file"), "utf8")).toBe("theme\n");
});
