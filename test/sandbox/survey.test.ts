import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, renameSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { survey } from "../../src/sandbox/host/shared-folders.js";
import { cli, scratchUser } from "../support/cordon.js";
import { scratchFolder, writeTree } from "../support/scratch.js";

const STRICT = { strict: true, gitAllowed: false };
const hiddenIn = (root, hiding = STRICT) =>
  survey(root, hiding, scratchFolder())
    .hidden.map(({ path }) => relative(root, path))
    .sort();

/** A project that has been walked often enough, and long enough after its last change, to be remembered. */
function remembered(hiding = STRICT) {
  const root = writeTree(scratchFolder(), { "a/b/file": "", "c/.env": "", "d/file": "" });
  execFileSync("sleep", ["0.05"]);
  const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + 60_000);
  onTestFinished(() => clock.mockRestore());
  for (let walk = 0; walk < 3; walk++) survey(root, hiding, scratchFolder());
  return root;
}

it("hides a secret or a FIFO that appears deep in a project it has walked before", () => {
  const root = remembered();
  writeTree(root, { "a/b/.env.local": "" });
  execFileSync("mkfifo", [join(root, "d/pipe")]);
  expect(hiddenIn(root)).toEqual(["a/b/.env.local", "c/.env", "d/pipe"]);
});

it("follows folders that change places", () => {
  const root = remembered();
  renameSync(join(root, "d"), join(root, "e"));
  renameSync(join(root, "c"), join(root, "d"));
  expect(hiddenIn(root)).toEqual(["d/.env"]);
});

it("protects the target of a new link with a protected name", () => {
  const root = remembered();
  symlinkSync("file", join(root, "a/b/AGENTS.md"));
  expect(survey(root, STRICT, scratchFolder()).protectedTargets).toContain(join(root, "a/b/file"));
});

it("protects the folder that a link really leads to, and not only the one that its text suggests", () => {
  const root = writeTree(scratchFolder(), { "a/b/file": "", "a/d/file": "", "d/file": "" });
  symlinkSync("a/b", join(root, "short"));
  symlinkSync("short/../d", join(root, ".vscode"));
  symlinkSync("../short", join(root, "d/.idea"));
  const { protectedTargets } = survey(root, STRICT, scratchFolder());
  expect(protectedTargets).toEqual(expect.arrayContaining([join(root, "a/d"), join(root, "a/b")]));
});

it("hides at level 3 what earlier walks at level 2 showed", () => {
  const relaxed = { strict: false, gitAllowed: true };
  const root = remembered(relaxed);
  expect([hiddenIn(root, relaxed), hiddenIn(root)]).toEqual([[], ["c/.env"]]);
});

it("hides what has changed since the last command in a large project, even if the saved names are damaged", async () => {
  const many = Array.from({ length: 500 }, (_, n) => [`src/a-file-with-a-long-name-${n}.txt`, ""]);
  const files = { "a/b/file": "", "c/.env": "decoy", "d/id_rsa": "none yet", "e/.env": "decoy" };
  const user = scratchUser({ ...Object.fromEntries(many), ...files });
  const found = async () => {
    const { stdout, code } = await cli(user, ["exec", "--yes", "--", "sh", "-c", "grep -rl decoy .; ls a/b"]);
    return [code, stdout];
  };
  // A folder that has only just changed is not saved.
  execFileSync("sleep", ["2.1"]);
  expect(await found()).toEqual([0, "file\n"]);
  const folder = join(user.env.CORDON_HOME, "listings");
  const saved = join(folder, readdirSync(folder)[0]);
  const { ino } = statSync(saved);

  writeTree(user.project, { "a/b/.env": "decoy", "d/id_rsa": "-----BEGIN PRIVATE KEY-----\ndecoy" });
  execFileSync("touch", ["-r", "c", "a/b"], { cwd: user.project });
  expect(await found()).toEqual([0, "file\n"]);
  expect(statSync(saved).ino).toBe(ino);

  writeFileSync(saved, readFileSync(saved, "utf8").replaceAll(".env", ".end"));
  expect(await found()).toEqual([0, "file\n"]);
  expect(statSync(saved).ino).not.toBe(ino);
});
