// Which of a live workspace's existing entries are mounted read-only: those to which a change could be held back.
import type { BigIntStats } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { orUndefined } from "../../errors.js";
import {
  foldCase,
  gitFileRole,
  isProtectedName,
  isWithin,
  pathMatcher,
  startsProtectedPath,
} from "../../policy/index.js";
import { inodeOf, statsIn } from "../file-state.js";
import type { Layer, Listings } from "../layers.js";
import { statsAt } from "../names.js";
import { gitJudge } from "../protection/git-changes.js";
import { fixedPathTester, type Protection } from "../protection/index.js";
import { foldersAbove, memoized, outcomeOf, readPlainFile } from "../protection/outcome.js";
import { packagesAround, type Scope } from "./checkpoint.js";
import { walkTree } from "./tree.js";

export const SET_ID = 0o6000;

const GIT_BULK = /(^|\/)\.git\/(objects\/[\da-f]{2}(\/(tmp_obj_\w+|[\da-f]+))?|index(\.lock)?)$/;
/** The names that make a folder a repository, that git would act on in one, or that excuse a link to Python. */
const MEANINGFUL =
  /^(head|objects|commondir|gitdir|config(\.worktree)?|hooks|rebase-\w+|sequencer|remotes|branches|modules|worktrees|bisect_names|pyvenv\.cfg)$/;

/** The rules for changes take a layer. In a live workspace, that is the folder itself. */
export const layerOf = (root: string, before?: Layer["before"]): Layer => ({
  mount: { kind: "layer", path: root, source: root, changes: "live", hidden: [] },
  ...{ folder: root, made: new Map(), copiedMb: 0, logs: new Map(), before },
});

export function protectionTests(root: string, protection: Protection, listings?: Listings) {
  const has = (path: string): boolean => {
    const folder = dirname(path);
    const names = path === "." ? undefined : listings?.get(folder === "." ? root : `${root}/${folder}`);
    return (
      names?.includes(`/${basename(path)}/`) ?? orUndefined(() => statsAt(join(root, path))) !== undefined
    );
  };
  const layer = layerOf(root, { has, bytes: (path) => readPlainFile(root, path), shared: new Set() });
  const git = gitJudge(outcomeOf(layer, []), protection.git);
  const isFixed = fixedPathTester(root, protection);
  const isDotGit = (path: string): boolean => foldCase(basename(path === "." ? root : path)) === ".git";

  const isReadOnly = (path: string, type: "file" | "folder"): boolean => {
    if (isFixed(path, type)) return true;
    if (isDotGit(path)) return type === "file";
    const repositories = git.repositoriesAround(dirname(path));
    const [innermost] = repositories;
    const name = innermost === undefined ? "" : foldCase(relative(innermost, path));
    const role = innermost === undefined ? "unknown" : gitFileRole(name);
    if (role === "unknown" && !repositories.some(isDotGit))
      return isProtectedName(root, path, type) || git.isNamedBySettings(path, false);
    if (role === "nested") return type === "file";
    return name === "hooks" || (role !== "data" && role !== "state");
  };

  const isDenied = pathMatcher(protection.globs);
  const isTelling = (name: string): boolean => startsProtectedPath(name) || name.toLowerCase() === "head";
  const isMeaningful = (name: string): boolean =>
    startsProtectedPath(name) || MEANINGFUL.test(foldCase(name));
  /** Whether a protected path that no name gives away may be in or below a folder. */
  const leadsToNamed: (folder: string) => boolean = memoized((folder) => {
    if (folder === "." || git.checkoutOf(folder)?.folder === folder) return true;
    return leadsToNamed(dirname(folder)) && (isFixed(folder, "link") || git.isNamedBySettings(folder, true));
  });
  const isBelowProtected: (folder: string) => boolean = memoized((folder) =>
    folder === "."
      ? root.split("/").some(startsProtectedPath)
      : startsProtectedPath(basename(folder)) || isBelowProtected(dirname(folder)),
  );
  const isBelowMeaningful: (folder: string) => boolean = memoized(
    (folder) => folder !== "." && (isMeaningful(basename(folder)) || isBelowMeaningful(dirname(folder))),
  );
  const isNamed = (path: string, folder: string): boolean =>
    isDenied(`${root}/${path}`) ||
    (leadsToNamed(folder) && (isFixed(path, "link") || git.isNamedBySettings(path, true)));

  /** A quick test of a path, which every file or folder that matters to protection passes. */
  const isNotable = (path: string): boolean => {
    const folder = dirname(path);
    const bulk = GIT_BULK.exec(path);
    if (bulk) return isBelowProtected(path.slice(0, bulk.index) || ".") || isNamed(path, folder);
    return (
      isMeaningful(basename(path)) ||
      isBelowProtected(folder) ||
      isBelowMeaningful(folder) ||
      isNamed(path, folder)
    );
  };

  /** Of a folder's names, those that could be read-only now. It is quicker still, for a project's many plain folders. */
  const candidatesIn = (folder: string, names: string[]): string[] => {
    const isPlain = !isBelowProtected(folder) && !isBelowMeaningful(folder) && !leadsToNamed(folder);
    const paths = isPlain && protection.globs.length === 0 && !names.some(isTelling) ? [] : names;
    return paths.map((name) => (folder === "." ? name : `${folder}/${name}`)).filter(isNotable);
  };
  return { isReadOnly, isNotable, candidatesIn };
}

/** A second name of a protected file is another way to write to it. There seldom is one, and only then is it sought. */
function findHardLinks(scope: Scope, readOnly: string[]): string[] {
  const linked = new Set<string>();
  const note = (_path: string, stats: BigIntStats | undefined): boolean => {
    if (stats?.isFile() && stats.nlink > 1) linked.add(inodeOf(stats));
    return true;
  };
  for (const path of readOnly) {
    note(path, statsIn(scope.root, path));
    walkTree(scope.root, path, note, () => {});
  }
  const found: string[] = [];
  const visit = (path: string, stats: BigIntStats): boolean => {
    if (scope.leftOut.has(path) || packagesAround(scope, path)) return false;
    if (stats.isFile() && linked.has(inodeOf(stats))) found.push(path);
    return true;
  };
  if (linked.size > 0) walkTree(scope.root, ".", visit, () => {});
  return found;
}

/** With the listings from the search for secrets, no folder has to be read a second time. */
export function findReadOnly(
  { root, covered, listings }: { root: string; covered: string[]; listings?: Listings },
  protection: Protection,
): { scope: Scope; readOnly: string[] } {
  const guarded = protection.paths.flatMap((path) => (isWithin(path, root) ? relative(root, path) : []));
  const scope: Scope = { root, leftOut: new Set(covered), guarded };
  const readOnly: string[] = [];
  const { isReadOnly, isNotable, candidatesIn } = protectionTests(root, protection, listings);
  const visit = (path: string, stats: BigIntStats | undefined): boolean => {
    if (scope.leftOut.has(path) || packagesAround(scope, path)) return false;
    const type = stats?.isDirectory() ? "folder" : stats?.isFile() ? "file" : undefined;
    if (type === undefined || !isNotable(path) || !isReadOnly(path, type)) return true;
    readOnly.push(path);
    scope.leftOut.add(path);
    return false;
  };
  const isInView = (path: string): boolean => !foldersAbove(path).some((one) => scope.leftOut.has(one));
  const walk = (folder: string): void => walkTree(root, folder, visit, () => {});

  for (const [absolute, names] of listings ?? []) {
    const folder = absolute.slice(root.length + 1) || ".";
    // The listings lack what is below a name that is not UTF-8.
    if (names.includes("\uFFFD") && isInView(join(folder, "entry"))) walk(folder);
    for (const path of candidatesIn(folder, names.split("/").filter(Boolean)))
      if (isInView(path)) visit(path, statsIn(root, path));
  }
  if (listings === undefined) walk(".");
  // They also lack installed packages.
  else
    for (const path of guarded.toSorted())
      if (path !== "" && isInView(path)) visit(path, statsIn(root, path));
  for (const path of findHardLinks(scope, readOnly)) {
    readOnly.push(path);
    scope.leftOut.add(path);
  }
  return { scope, readOnly };
}
