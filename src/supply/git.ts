// Fetches from a git repository, with none of its code run.

import { spawn } from "node:child_process";
import { devNull } from "node:os";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { CordonError, systemCodeOf } from "../errors.js";
import { type BadEntry, megabytes, SOURCE_LIMITS, TreeWriter } from "./tree-writer.js";

const MAX_OUTPUT_BYTES = 64 * 1024 * 1024;

/** The user's own settings stay, for credentials, proxies and mirrors. These override what could run code. */
const SETTINGS = [
  `core.hooksPath=${devNull}`,
  "core.fsmonitor=false",
  "protocol.ext.allow=never",
  "fetch.recurseSubmodules=false",
  "gc.auto=0",
  "maintenance.auto=false",
].flatMap((setting) => ["-c", setting]);

/** Set inside a git hook, where they would turn these commands on the user's own repository. */
const REPOSITORY_VARIABLES =
  /^GIT_(DIR|WORK_TREE|INDEX_FILE|COMMON_DIR|NAMESPACE|PREFIX|SHALLOW_FILE|(ALTERNATE_)?OBJECT_DIRECTOR(Y|IES))$/;

/** A bare repository of Cordon's own. Nothing is ever checked out, so no hook, filter or submodule runs. */
export interface Repository {
  url: string;
  folder: string;
  env: NodeJS.ProcessEnv;
  /** The remote's HEAD, branches and tags, with the commit of each. */
  refs: Map<string, string>;
}

const FULL_COMMIT = /^[0-9a-f]{40}$/;
const SHORT_COMMIT = /^[0-9a-f]{7,40}$/;

export async function openRepository(url: string, folder: string, env: NodeJS.ProcessEnv) {
  const repository = { url, folder, env, refs: new Map<string, string>() };
  await git(repository, ["init", "--quiet", "--bare", "--template=", "."]);
  const listing = await git(repository, ["ls-remote", "--", url, "HEAD", "refs/heads/*", "refs/tags/*"]);
  for (const [, commit = "", name = ""] of listing.matchAll(/^(\w+)\t(.+?)(?:\^\{\})?$/gm)) {
    repository.refs.set(name, commit);
  }
  return repository;
}

function namedRef({ refs }: Repository, ref: string): string | undefined {
  // A branch that is named like a commit must not stand in for that commit.
  if (FULL_COMMIT.test(ref)) return undefined;
  return [ref, `refs/tags/${ref}`, `refs/heads/${ref}`].find((name) => refs.has(name));
}

/** Splits `feature/x/skills/pdf` at the longest ref that the remote has. */
export function splitRefAndPath(repository: Repository, both: string): { ref: string; path?: string } {
  const segments = both.split("/");
  const last = segments.findLastIndex((_, end) => namedRef(repository, segments.slice(0, end + 1).join("/")));
  const length = Math.max(last + 1, 1);
  return { ref: segments.slice(0, length).join("/"), path: segments.slice(length).join("/") || undefined };
}

/** Fetches a branch, tag or commit, and returns the full commit id. */
export async function fetchCommit(repository: Repository, ref = "HEAD"): Promise<string> {
  const { url } = repository;
  const fetch = ["fetch", "--quiet", "--no-tags"];
  const find = async (name: string) =>
    (await runGit(repository, ["rev-parse", "--verify", `${name}^{commit}`])).stdout.trim();

  const name = namedRef(repository, ref);
  if (name || FULL_COMMIT.test(ref)) {
    const shallow = await runGit(repository, [...fetch, "--depth=1", "--", url, name ?? ref]);
    const commit = shallow.ok && (await find(name ? "FETCH_HEAD" : ref));
    if (commit) return commit;
  }
  // Short ids, and servers that refuse shallow fetches or single commits, need the history.
  if (name || SHORT_COMMIT.test(ref)) {
    const shallow = (await git(repository, ["rev-parse", "--is-shallow-repository"])).trim() === "true";
    const wanted = name ? [name] : ["+refs/heads/*:refs/all/heads/*", "+refs/tags/*:refs/all/tags/*"];
    await git(repository, [...fetch, ...(shallow ? ["--unshallow"] : []), "--", url, ...wanted]);
    const commit = await find(name ? "FETCH_HEAD" : ref);
    if (commit) return commit;
  }
  throw new CordonError("NOT_FOUND", `${url} has no branch, tag or commit ${ref}.`, {
    fix: `List what it has with \`git ls-remote ${url}\`.`,
  });
}

/** Writes a commit's files, or those under `only`, byte for byte as they were committed. */
export async function unpackCommit(
  repository: Repository,
  commit: string,
  folder: string,
  only: string[] = [],
): Promise<BadEntry[]> {
  const listing = await git(repository, ["ls-tree", "-rlz", commit, "--", ...only]);
  const tree = new TreeWriter(folder);
  const blobs = [...listing.matchAll(/(\d+) (\w+) (\w+) +(\S+)\t([^\0]*)\0/g)].flatMap(
    ([, mode, type, id, size, path = ""]) => {
      tree.count(Number(size) || 0);
      if (type === "blob") return [{ mode, id, path, size: Number(size) }];
      tree.reject(path, "a submodule, which Cordon does not fetch");
      return [];
    },
  );

  const reader = startGit(repository, ["cat-file", "--batch"]);
  try {
    // If git dies, the short read below reports it.
    reader.stdin.on("error", () => {}).end(blobs.map(({ id }) => `${id}\n`).join(""));
    const take = byteTaker(reader.stdout);
    for (const { mode, id, path, size } of blobs) {
      const header = `${id} blob ${size}\n`;
      if ((await text(take(header.length))) !== header) throw new Error(`git could not read ${path}.`);
      if (mode !== "120000") await tree.file(path, mode === "100755", take(size));
      else tree.link(path, (await text(take(size))).slice(0, SOURCE_LIMITS.linkTargetBytes - 1));
      await text(take(1));
    }
  } finally {
    reader.kill();
  }
  return tree.finish();
}

function byteTaker(stream: Readable): (count: number) => AsyncGenerator<Buffer> {
  const chunks: AsyncIterator<Buffer> = stream[Symbol.asyncIterator]();
  let rest: Buffer = Buffer.alloc(0);
  return async function* (count) {
    for (let left = count; left > 0; ) {
      if (rest.length === 0) {
        const next = await chunks.next();
        if (next.done) throw new Error("git stopped before it had sent every file.");
        rest = next.value;
      }
      const piece = rest.subarray(0, left);
      rest = rest.subarray(piece.length);
      left -= piece.length;
      yield piece;
    }
  };
}

async function git(repository: Repository, args: string[]): Promise<string> {
  const { url } = repository;
  const { ok, stdout, complaint } = await runGit(repository, args);
  if (ok) return stdout;
  throw new CordonError("SOURCE_UNAVAILABLE", `Could not read ${url}: ${complaint}`, {
    fix: `Check the address and your access with \`git ls-remote ${url}\`.`,
  });
}

function startGit({ folder, env }: Repository, args: string[]) {
  const inherited = Object.entries(env).filter(([name]) => !REPOSITORY_VARIABLES.test(name));
  return spawn("git", [...SETTINGS, "--literal-pathspecs", "--no-replace-objects", "--git-dir=.", ...args], {
    cwd: folder,
    env: { ...Object.fromEntries(inherited), GIT_TERMINAL_PROMPT: "0", GIT_NO_LAZY_FETCH: "1", LC_ALL: "C" },
    timeout: SOURCE_LIMITS.fetchSeconds * 1000,
  });
}

/** `complaint` is why it failed, in git's words. */
async function runGit(repository: Repository, args: string[]) {
  const git = startGit(repository, args);
  git.stdin.end();
  let stopped = `no answer in ${SOURCE_LIMITS.fetchSeconds} seconds`;
  const chunks: Buffer[] = [];
  let size = 0;
  git.stdout.on("data", (chunk: Buffer) => {
    size += chunk.length;
    if (size <= MAX_OUTPUT_BYTES) chunks.push(chunk);
    else {
      stopped = `its listing is over ${megabytes(MAX_OUTPUT_BYTES)}`;
      git.kill();
    }
  });
  const [code, stderr] = await Promise.all([
    new Promise<number | null>((resolve, reject) => git.on("error", reject).on("close", resolve)),
    text(git.stderr),
  ]).catch((error: unknown) => {
    if (systemCodeOf(error) !== "ENOENT") throw error;
    throw new CordonError("REQUIREMENT_MISSING", "This source needs git, which is not on PATH.", {
      fix: "Install git, or add the skill from an archive.",
    });
  });
  const said = /^(?:fatal|error): (.*)/m.exec(stderr)?.[1] ?? stderr.trim();
  const ok = code === 0 && size <= MAX_OUTPUT_BYTES;
  return { ok, stdout: Buffer.concat(chunks).toString(), complaint: git.killed ? stopped : said };
}
