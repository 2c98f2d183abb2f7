// Asks the host's git about a repository. No hook, monitor or download that the repository names is started.
import { spawnSync } from "node:child_process";
import { hash } from "node:crypto";
import { mkdtempSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { orUndefined } from "../errors.js";

/** @limit A call to git to judge a change; it is then held back */
const TIMEOUT_MS = 60_000;
const MAX_OUTPUT_BYTES = 2 ** 28;
const MAX_POINTER_BYTES = 8192;
const OVERRIDES = [
  ...["core.fsmonitor=false", "core.hooksPath=/dev/null", "core.splitIndex=false"],
  ...["core.commitGraph=false", "core.multiPackIndex=false"],
].flatMap((setting) => ["-c", setting]);
const VARIABLES = {
  GIT_CONFIG_NOSYSTEM: "1",
  GIT_ALLOW_PROTOCOL: "none",
  GIT_NO_LAZY_FETCH: "1",
  GIT_NO_REPLACE_OBJECTS: "1",
  GIT_LITERAL_PATHSPECS: "1",
};

export interface Git {
  program: string;
  /** The repository's own folder, such as `.git`. */
  repository: string;
}

/** What git printed, or nothing if it failed. */
export function askGit(
  { program, repository }: Git,
  words: string[],
  { input, env }: { input?: string | Buffer; env?: Record<string, string> } = {},
): Buffer | undefined {
  const { status, stdout } = spawnSync(program, [...OVERRIDES, ...words], {
    input,
    cwd: env?.GIT_WORK_TREE ?? "/",
    env: { ...VARIABLES, GIT_DIR: repository, GIT_WORK_TREE: "/", ...env },
    timeout: TIMEOUT_MS,
    killSignal: "SIGKILL",
    maxBuffer: MAX_OUTPUT_BYTES,
  });
  return status === 0 ? stdout : undefined;
}

export function inEmptyFolder<T>(work: (folder: string) => T): T {
  const folder = mkdtempSync(join(tmpdir(), "cordon-git-"));
  try {
    return work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** An id of 64 characters is from a repository that uses SHA-256. */
export const objectId = (type: string, bytes: Buffer, length = 40): string =>
  hash(length === 64 ? "sha256" : "sha1", Buffer.concat([Buffer.from(`${type} ${bytes.length}\0`), bytes]));

/** An index in which git is told, or no longer told, to leave alone those of the files that it lists. */
export function withSkipBits(git: Git, index: Buffer, names: string[], skip: boolean): Buffer | undefined {
  return inEmptyFolder((folder) => {
    const env = { GIT_INDEX_FILE: join(folder, "index"), GIT_WORK_TREE: mkdtempSync(join(folder, "tree")) };
    writeFileSync(env.GIT_INDEX_FILE, index);
    // Before git saves an index, it reads each file that is newer than that through the repository's filter program.
    // A run can list any path in an index, and git skips this step for one that has no date.
    utimesSync(env.GIT_INDEX_FILE, 0, 0);
    const wanted = new Set(names);
    const listed = askGit(git, ["ls-files", "-t", "-z"], { env })?.toString().split("\0");
    const input = listed?.flatMap((line) =>
      line[0] === (skip ? "H" : "S") && wanted.has(line.slice(2)) ? `${line.slice(2)}\0` : [],
    );
    if (!input?.length) return input && index;
    const words = ["update-index", skip ? "--skip-worktree" : "--no-skip-worktree", "-z", "--stdin"];
    return askGit(git, words, { env, input: input.join("") }) && readFileSync(env.GIT_INDEX_FILE);
  });
}

/** The path in the text of a `.git`, `commondir` or `gitdir` file. */
export const pointerIn = (text: string): string | undefined =>
  /^(?:gitdir: )?([^\0\r\n]+)\n?$/.exec(text)?.[1];

/** Where such a file on the host leads. */
export function followPointer(file: string): string | undefined {
  return orUndefined(() => {
    const stats = statSync(file);
    const path = stats.isFile() && stats.size < MAX_POINTER_BYTES && pointerIn(readFileSync(file, "utf8"));
    return path ? resolve(dirname(file), path) : undefined;
  });
}
