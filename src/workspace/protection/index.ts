// Decides which of a run's changes could make the host run something, and so wait for the person.
import { accessSync, constants, realpathSync, statSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import {
  type EntryType,
  foldCase,
  isProtectedName,
  isWithin,
  PACKAGE_FOLDERS,
  type ProtectedGroup,
  pathMatcher,
  protectedGroups,
} from "../../policy/index.js";
import type { Difference } from "../collect.js";
import type { FileState } from "../file-state.js";
import type { Layer } from "../layers.js";
import { checkoutTester, copyTester, listAddedCommits } from "./checkouts.js";
import { gitJudge } from "./git-changes.js";
import { isNewFolder, isRemovedFolder, movedPath, moveFinder } from "./moved-folders.js";
import { foldersAbove, memoized, outcomeOf } from "./outcome.js";

export interface Protection {
  /** Absolute paths that no run changes, whatever the change. */
  paths: string[];
  /** The same, as absolute patterns. */
  globs: string[];
  /** The host's git. Without one, no change to git's settings can be judged, and each is held back. */
  git?: string;
  /** The file that lists the commits which runs made, and the versions of protected files which they replaced. */
  historyFile: string;
}

/** These say what an agent or a skill may do, so even going back to an earlier version is the person's choice. */
const GUARDS: ProtectedGroup[] = ["agents", "cordon"];
/** In a new repository these start nothing: it has no hooks installed, and no service runs its workflows. */
const INERT_IN_A_CLONE: ProtectedGroup[] = ["ci", "hookManagers", "instructions"];
const PYTHON = /^(python|pypy)[\d.]*[a-z]?$|^𝜋thon$/i;

const sameContent = (a: FileState | undefined, b: FileState): boolean =>
  a?.type === "file" && b?.type === "file" && a.sha256 === b.sha256 && !(b.mode & ~a.mode & 0o111);

function isPython(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile() && PYTHON.test(basename(realpathSync(path)));
  } catch {
    return false;
  }
}

/** A test of the paths that stay protected whatever is done to them. */
export function fixedPathTester(root: string, { paths, globs }: Protection) {
  const [folded, isDenied] = [paths.map(foldCase), pathMatcher(globs)];
  return (path: string, type: EntryType): boolean => {
    const absolute = foldCase(join(root, path));
    const covers = (other: string) =>
      isWithin(absolute, other) || (type === "link" && isWithin(other, absolute));
    return folded.some(covers) || isDenied(join(root, path));
  };
}

export function findProtected(
  layer: Layer,
  differences: Difference[],
  protection: Protection,
): Map<string, "protected" | "link"> {
  const outcome = outcomeOf(layer, differences);
  const { root, changed } = outcome;
  const { git: program, historyFile } = protection;
  const git = gitJudge(outcome, program);
  const hidden = layer.mount.hidden.map((path) => join(root, path));
  const isFixed = fixedPathTester(root, { ...protection, paths: [...protection.paths, ...hidden] });
  // A live run's commits are already among the user's, so the history vouches for nothing.
  const hasHistory = program !== undefined && layer.before === undefined;
  const unlisted = new Set(hasHistory ? listAddedCommits(outcome, git, program, historyFile) : []);
  const isCheckedOut = hasHistory
    ? checkoutTester(outcome, git, program, historyFile)
    : copyTester(outcome, git, layer.before?.shared);

  const isInPackages = (path: string): boolean => path.split("/").some((name) => PACKAGE_FOLDERS.has(name));
  /** Names mean nothing among installed packages, and a repository's own files have their own rules. */
  const groupsOf = (path: string, type: EntryType): ProtectedGroup[] => {
    const names = path.split("/");
    const end = names.findIndex((name) => PACKAGE_FOLDERS.has(name) || foldCase(name) === ".git");
    if (foldCase(basename(root)) === ".git") return [];
    if (end >= 0) return protectedGroups(root, names.slice(0, end).join("/"), "folder");
    const groups = protectedGroups(root, path, type);
    return git.isNamedBySettings(path, type === "link") ? [...groups, "git"] : groups;
  };
  const isOrdinaryFolder = memoized(
    (folder) =>
      folder !== "." &&
      !isProtectedName(root, folder, "link") &&
      !git.isNamedBySettings(folder, true) &&
      git.repositoriesAround(dirname(folder)).length === 0,
  );

  /** Settings and hooks govern the folder that holds them, so they may go when that folder or its checkout does. */
  const goesWithItsFolder = ({ path, after }: Difference): boolean =>
    after === null &&
    foldersAbove(path).some((folder) => {
      const dotGit = changed.get(join(folder, ".git"));
      const endsCheckout = dotGit?.before?.type === "file" && dotGit.after === null;
      return (isRemovedFolder(changed.get(folder)) || endsCheckout) && isOrdinaryFolder(folder);
    });

  const moveOf = moveFinder(outcome, () => true);
  let origins: Map<string, Difference> | undefined;
  /** For the same reason, they may move with it. */
  const cameWithItsFolder = ({ path, before, after }: Difference): boolean => {
    origins ??= new Map(
      differences.flatMap((change) => {
        const move = change.after === null && !isInPackages(change.path) ? moveOf(change.path) : undefined;
        const isPlain = move && isOrdinaryFolder(move.from) && isOrdinaryFolder(move.to);
        return isPlain ? [[movedPath(move, change.path), change] as const] : [];
      }),
    );
    const origin = before === null ? origins.get(path)?.before : undefined;
    if (after?.type === "link") return origin?.type === "link" && origin.target === after.target;
    return foldCase(basename(path)) !== ".git" && sameContent(origin, after);
  };

  const isInNewCheckout = (path: string): boolean => {
    const folder = git.checkoutOf(dirname(path))?.folder ?? ".";
    return folder !== "." && changed.get(join(folder, ".git"))?.before === null && isOrdinaryFolder(folder);
  };
  const isInClone = (path: string): boolean => {
    const checkout = git.checkoutOf(dirname(path));
    const isNew = (folder: string) => isNewFolder(changed.get(folder));
    return isInNewCheckout(path) && checkout !== undefined && isNew(relative(root, checkout.repository));
  };

  const parents = new Set(differences.map(({ path }) => dirname(path)));
  const isProtectedByName = (change: Difference): boolean => {
    const { path, before, after } = change;
    const types = [before, after].flatMap((state) => (state && state.type !== "other" ? state.type : []));
    const groups = types.flatMap((type) => groupsOf(path, type));
    // A folder that comes or goes with its entries follows them.
    if (groups.length === 0 || (types.join() === "folder" && parents.has(path))) return false;
    if (groups.every((group) => group === "submodules") && git.settingsAreInert(change)) return false;
    const isAdded = before === null;
    if (isAdded && groups.every((group) => INERT_IN_A_CLONE.includes(group)) && isInClone(path)) return false;
    if (groups.some((group) => GUARDS.includes(group)) && !(isAdded && isInNewCheckout(path))) return true;
    return !isCheckedOut(change, isAdded && isInClone(path));
  };

  const isSafeLink = (path: string): boolean => {
    const end = outcome.destination(path);
    if (end === undefined) return false;
    if (!isWithin(end, root)) {
      // uv makes a virtual environment's links before its pyvenv.cfg.
      const isMarked = outcome.isUnfinished || outcome.mayExist(join(path, "../../pyvenv.cfg"));
      const isInVenv = basename(dirname(path)) === "bin" && isMarked;
      return isInVenv && PYTHON.test(basename(path)) && isPython(end);
    }
    const target = relative(root, end) || ".";
    if (git.repositoriesAround(target).length > 0) return false;
    const isProtected = isFixed(target, "file") || groupsOf(target, "file").length > 0;
    // What a protected name leads to must be protected too, or the run could have written it.
    if (groupsOf(path, "link").length > 0) return isProtected;
    // Through a link, a package's files would be outside the folder that excuses their names.
    return !isProtected && (isInPackages(path) || !isInPackages(target));
  };

  const reasonFor = (change: Difference): "protected" | "link" | undefined => {
    const { path, before, after } = change;
    if ([before, after].some((state) => state && state.type !== "other" && isFixed(path, state.type)))
      return "protected";
    if (unlisted.has(path)) return "protected";
    const isActive = !goesWithItsFolder(change) && (git.steersGit(change) || isProtectedByName(change));
    if (isActive && !cameWithItsFolder(change)) return "protected";
    return after?.type === "link" && !isSafeLink(path) ? "link" : undefined;
  };

  return new Map(
    differences.flatMap((change) => {
      const reason = reasonFor(change);
      return reason ? [[change.path, reason] as const] : [];
    }),
  );
}
