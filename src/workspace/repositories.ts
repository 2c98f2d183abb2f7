// A git repository's refs, logs and index point at its objects, so none of them may change behind another's back.
import { createHash } from "node:crypto";
import { dirname, join, relative } from "node:path";
import { readState, statsIn } from "./file-state.js";
import { listNames, statsAt } from "./names.js";

const DATA = /^(objects|refs|logs|reftable|index|packed-refs|shallow|(?!FETCH_)\w*HEAD)(\/|$)/;

export interface GitPath {
  /** The repository's own folder, such as `.git`. */
  repository: string;
  kind: "object" | "pointer";
}

/** Finds the repository whose objects or pointers a path is among. `created` holds the paths that a run adds. */
export function gitPathFinder(
  root: string,
  created = new Set<string>(),
): (path: string) => GitPath | undefined {
  const known = new Map<string, boolean>();
  const has = (path: string): boolean => created.has(path) || statsIn(root, path) !== undefined;
  const isRepository = (folder: string): boolean => {
    const is = known.get(folder) ?? (has(join(folder, "objects")) && has(join(folder, "HEAD")));
    known.set(folder, is);
    return is;
  };
  return (path) => {
    for (let repository = path; repository !== "."; ) {
      repository = dirname(repository);
      const inner = repository === "." ? path : path.slice(repository.length + 1);
      if ((DATA.test(inner) || /^worktrees\/./.test(inner)) && isRepository(repository))
        return { repository, kind: /^objects(\/|$)/.test(inner) ? "object" : "pointer" };
    }
    return undefined;
  };
}

/** The files that point at objects, relative to `root`. */
function pointersOf(root: string, repository: string): string[] {
  const below = (path: string): string[] =>
    statsAt(join(root, path))?.isDirectory()
      ? listNames(join(root, path)).flatMap((name) => {
          const inner = relative(repository, join(path, name)).replace(/^worktrees\/[^/]+\//, "");
          const counts = /^worktrees(\/[^/]+)?$/.test(inner) || (DATA.test(inner) && inner !== "objects");
          return counts && !name.endsWith(".lock") ? below(join(path, name)) : [];
        })
      : [path];
  return below(repository);
}

/** Changes when a ref, a log or what is staged does. */
export function fingerprintRepository(root: string, repository: string): string {
  const digest = createHash("sha256");
  for (const path of pointersOf(root, repository)) {
    const state = readState(root, path);
    if (state?.type === "file") digest.update(`${path}\0${state.staged ?? state.sha256}\0`);
  }
  return digest.digest("hex");
}

/** The pointers that were written after a time on the file system's clock. */
export const pointersWrittenSince = (root: string, repository: string, sinceNs: bigint): string[] =>
  pointersOf(root, repository).filter((path) => (statsAt(join(root, path))?.ctimeNs ?? 0n) > sinceNs);
