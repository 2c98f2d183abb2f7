import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { existsSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { withSkipBits } from "../../src/workspace/index.js";
import { scratchFolder, writeTree } from "../support/scratch.js";

const FUTURE = 4_000_000_000;

/** Git itself would refuse to add an absolute path. Each entry is for a file of one byte, dated `FUTURE`. */
function indexOf(names) {
  const numbers = (...values) => Buffer.from(new Uint32Array(values).buffer).swap32();
  const entries = names.map((name) => {
    const entry = Buffer.alloc((62 + name.length + 8) & ~7);
    numbers(0, 0, FUTURE, 0, 0, 0, 0o100644, 0, 0, 1).copy(entry);
    entry.fill(1, 40, 60).writeUInt16BE(name.length, 60);
    entry.write(name, 62);
    return entry;
  });
  const body = Buffer.concat([Buffer.from("DIRC"), numbers(2, names.length), ...entries]);
  return Buffer.concat([body, hash("sha1", body, "buffer")]);
}

test("rewriting an index starts no filter program of a repository that a run made", () => {
  const root = scratchFolder({ file: "x" });
  const [marker, file, repository] = ["ran-outside", "file", ".git"].map((name) => join(root, name));
  const git = (...words) => execFileSync("git", words, { cwd: root, env: { PATH: process.env.PATH } });
  git("init", "-q");
  writeTree(repository, {
    config: `[core]\ncheckStat = minimal\ntrustctime = false\n[filter "x"]\nclean = touch ${marker}\n`,
    "info/attributes": "* filter=x\n",
  });
  utimesSync(file, FUTURE, FUTURE);
  const index = indexOf([file, ".env"]);
  const rewritten = withSkipBits({ program: "/usr/bin/git", repository }, index, [".env"], true);
  expect([rewritten.equals(index), existsSync(marker)]).toEqual([false, false]);
  // The control: git starts the filter for the same change to the same index.
  writeFileSync(join(repository, "index"), index);
  git("update-index", "--skip-worktree", ".env");
  expect(existsSync(marker)).toBe(true);
});
