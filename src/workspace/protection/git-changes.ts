// Judges changes to git's own files by what they could make git do on the host.
import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve } from "node:path";
import {
  areSettingsInert,
  foldCase,
  type GitSetting,
  gitFileRole,
  isProtectedName,
  isStateInert,
  isWithin,
} from "../../policy/index.js";
import type { Difference } from "../collect.js";
import { askGit, followPointer, pointerIn } from "../host-git.js";
import { climbsMidway, foldersAbove, memoized, type TreeAfterRun } from "./outcome.js";

/** With these, git takes a folder of any name for a repository. */
const MARKS = new Set(["head", "objects", "commondir"]);
/** What git would act on in a folder that becomes a repository. */
const STEERING =
  /^(config(\.worktree)?|commondir|hooks|objects|rebase-\w+|sequencer|remotes|branches|modules)$/;
const NAMES_A_FILE = /^(core\.hookspath|include\.path|includeif\..*\.path)$/s;

export interface Checkout {
  folder: string;
  /** The absolute path of the repository that has its objects and settings. */
  repository: string;
}

export type GitJudge = ReturnType<typeof gitJudge>;

export function gitJudge(outcome: TreeAfterRun, program: string | undefined) {
  const { root, changed, mayExist, existed, bytesBefore, bytesAfter } = outcome;
  const isDotGit = (path: string): boolean => foldCase(basename(join(root, path))) === ".git";
  const isMarked = (folder: string, has: (path: string) => boolean): boolean =>
    has(join(folder, "HEAD")) && (has(join(folder, "objects")) || has(join(folder, "commondir")));
  /** A live run's worktree is seen while git is still making it, before it has its marks. */
  const isWorktree = (folder: string): boolean =>
    basename(dirname(folder)) === "worktrees" && isDotGit(dirname(dirname(folder)));
  const isRepository = memoized(
    (folder) => isDotGit(folder) || isWorktree(folder) || isMarked(folder, mayExist),
  );
  /** Git fills a submodule's repository, and points to it, before it has its marks. Until then git does not act on it. */
  const mayBecomeSubmodule = (path: string): boolean =>
    outcome.isUnfinished && /(^|\/)\.git\/modules\/./.test(path) && !existed(path);
  /** Innermost first, and with `folder` itself. */
  const repositoriesAround: (folder: string) => string[] = memoized((folder) => [
    ...(isRepository(folder) ? [folder] : []),
    ...(folder === "." ? [] : repositoriesAround(dirname(folder))),
  ]);

  const parse = memoized((text): GitSetting[] | undefined => {
    if (text === "" || program === undefined) return text === "" ? [] : undefined;
    const words = ["config", "--file", "-", "--no-includes", "--list", "-z"];
    const listed = askGit({ program, repository: "/dev/null" }, words, {
      input: Buffer.from(text, "latin1"),
    });
    return listed
      ?.toString()
      .split("\0")
      .filter(Boolean)
      .map((entry) => [entry.split("\n")[0] ?? "", entry.split("\n").slice(1).join("\n")]);
  });

  /** Where a path that is written in a file of `folder` leads, if that is inside and through no link. */
  const inside = (folder: string, target: string | undefined): string | undefined => {
    if (target === undefined || climbsMidway(target) || target.includes("\uFFFD")) return undefined;
    const path = resolve(root, folder, target);
    return isWithin(path, root) && outcome.destination(relative(root, path)) === path
      ? relative(root, path) || "."
      : undefined;
  };
  const pointerAfter = (path: string): string | undefined =>
    inside(dirname(path), pointerIn(bytesAfter(path)?.toString() ?? ""));

  const settingsAreInert = ({ path, before, after }: Difference): boolean => {
    const [earlier, later] = [before && bytesBefore(path), after && bytesAfter(path)].map((bytes) =>
      bytes === undefined ? undefined : parse(bytes?.toString("latin1") ?? ""),
    );
    const mayCheckOutIn = (target: string): boolean => {
      const folder = inside(dirname(path), target);
      return (
        folder !== undefined &&
        folder !== "." &&
        repositoriesAround(folder).length === 0 &&
        !isProtectedName(root, folder, "link")
      );
    };
    return earlier !== undefined && later !== undefined && areSettingsInert(earlier, later, mayCheckOutIn);
  };

  /** A worktree's folder in a repository may name only that repository, and a checkout inside the workspace. */
  const pointerIsInert = (path: string, name: string): boolean => {
    const [target, worktrees] = [pointerAfter(path), dirname(dirname(path))];
    if (target === undefined || basename(worktrees) !== "worktrees") return false;
    if (name === "commondir") return target === dirname(worktrees) && isRepository(target);
    return basename(target) === ".git" && !isProtectedName(root, dirname(target), "link");
  };

  const isInertIn = (repository: string, change: Difference, isInnermost: boolean): boolean => {
    const { path, after } = change;
    const name = foldCase(relative(repository, path));
    const role = gitFileRole(name);
    // Beside a bare repository's own files there may be any others.
    if (role === "unknown" && !repositoriesAround(repository).some(isDotGit)) return true;
    if (after?.type === "link") return false;
    switch (role) {
      case "data":
        return true;
      case "settings":
        return settingsAreInert(change);
      case "state":
        return after === null || isStateInert(name, bytesAfter(path)?.toString() ?? "\0");
      case "pointer":
        return after === null || pointerIsInert(path, name);
      case "nested":
        return !isInnermost || after === null || after.type === "folder" || mayBecomeSubmodule(path);
      case "unknown":
        return after === null || after.type === "folder";
      case "active":
        return false;
    }
  };

  /** What an earlier run left in an ordinary folder must not become a repository's settings. */
  const awakensSettings = ({ path, before }: Difference): boolean => {
    const folder = dirname(path);
    if (before !== null || !MARKS.has(foldCase(basename(path)))) return false;
    if (isDotGit(folder) || !isRepository(folder) || isMarked(folder, existed) || !existed(folder))
      return false;
    try {
      return readdirSync(join(root, folder)).some((name) => STEERING.test(foldCase(name)));
    } catch {
      return true;
    }
  };

  /** A run cannot see a worktree outside the workspace, so `git worktree prune` would take it for gone. */
  const isUnseenWorktree = memoized((folder) => {
    if (basename(dirname(folder)) !== "worktrees" || changed.get(folder)?.after !== null) return false;
    const checkout = followPointer(join(root, folder, "gitdir"));
    return checkout !== undefined && !isWithin(checkout, root) && existsSync(checkout);
  });

  /** A `.git` file may lead only to a repository whose settings are the user's own, or were judged here. */
  const dotGitIsInert = ({ path, before, after }: Difference): boolean => {
    if (after?.type === "folder") return before === null || before.type === "folder";
    if (dirname(path) === "." || after?.type === "link") return false;
    const target = after && pointerAfter(path);
    if (target === null) return before?.type !== "folder";
    if (target === undefined) return false;
    if (!isRepository(target)) return mayBecomeSubmodule(target);
    return !existed(target) || repositoriesAround(dirname(target)).length > 0;
  };

  const checkoutOf: (folder: string) => Checkout | undefined = memoized((folder) => {
    const dotGit = join(folder, ".git");
    if (!mayExist(dotGit)) return folder === "." ? undefined : checkoutOf(dirname(folder));
    const target = pointerIn((bytesAfter(dotGit) ?? bytesBefore(dotGit))?.toString() ?? ".git") ?? ".git";
    return { folder, repository: resolve(root, folder, target).replace(/\/worktrees\/[^/]+$/, "") };
  });

  const filesNamedIn = memoized((repository) => {
    const text = isWithin(repository, root)
      ? bytesBefore(relative(root, join(repository, "config")))
      : undefined;
    const settings = text && /hookspath|include/i.test(text.toString()) ? parse(text.toString("latin1")) : [];
    return settings?.filter(([key, value]) => NAMES_A_FILE.test(key) && value !== "") ?? [];
  });

  return {
    repositoriesAround,
    checkoutOf,
    settingsAreInert,

    /** Whether a change is to a repository's own files, and could start a program or break the repository. */
    steersGit(change: Difference): boolean {
      const { path, after } = change;
      if (path === ".") return false;
      const repositories = repositoriesAround(dirname(path));
      if (isDotGit(path) && !dotGitIsInert(change)) return true;
      if (after === null && repositories.some(isUnseenWorktree)) return true;
      return (
        awakensSettings(change) || repositories.some((each, depth) => !isInertIn(each, change, depth === 0))
      );
    },

    /** Whether the user's settings make git take hooks or more settings from this path. */
    isNamedBySettings(path: string, isLink: boolean): boolean {
      const checkout = checkoutOf(dirname(path));
      if (checkout === undefined) return false;
      const absolute = foldCase(join(root, path));
      return filesNamedIn(checkout.repository).some(([key, value]) => {
        const base = key === "core.hookspath" ? join(root, checkout.folder) : checkout.repository;
        const named = foldCase(isAbsolute(value) ? value : join(base, value)).replace(/\/$/, "");
        // Hooks at the top of a checkout are its files that have no extension.
        if (named === foldCase(base)) return dirname(absolute) === named && !basename(absolute).includes(".");
        return isWithin(absolute, named) || (isLink && isWithin(named, absolute));
      });
    },

    /** Whether git itself rewrote this checkout's files, as `checkout`, `rebase` and `stash` do. */
    wasCheckedOut: memoized((repository) =>
      outcome.differences.some(
        ({ path, after }) =>
          after && basename(path) === "index" && foldersAbove(path).includes(relative(root, repository)),
      ),
    ),
  };
}
