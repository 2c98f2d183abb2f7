import { mkdirSync } from "node:fs";
import type { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { CordonError } from "../errors.js";
import { runGit, startGit } from "./git-process.js";
import { SOURCE_LIMITS } from "./limits.js";
import { type BadEntry, TreeWriter } from "./tree-writer.js";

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

export async function openRepository(
  url: string,
  folder: string,
  env: NodeJS.ProcessEnv,
): Promise<Repository> {
  mkdirSync(folder, { recursive: true });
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
  const { url, folder, env } = repository;
  const fetch = ["fetch", "--quiet", "--no-tags"];
  const find = async (name: string) =>
    (await runGit(["--git-dir=.", "rev-parse", "--verify", `${name}^{commit}`], folder, env)).stdout.trim();

  const name = namedRef(repository, ref);
  if (name || FULL_COMMIT.test(ref)) {
    const shallow = await runGit(["--git-dir=.", ...fetch, "--depth=1", "--", url, name ?? ref], folder, env);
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

  const reader = startGit(["--git-dir=.", "cat-file", "--batch"], repository.folder, repository.env);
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

async function git({ url, folder, env }: Repository, args: string[]): Promise<string> {
  const { ok, stdout, complaint } = await runGit(["--git-dir=.", ...args], folder, env);
  if (ok) return stdout;
  throw new CordonError("SOURCE_UNAVAILABLE", `Could not read ${url}: ${complaint}`, {
    fix: `Check the address and your access with \`git ls-remote ${url}\`.`,
  });
}
