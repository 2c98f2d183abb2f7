// Tells a protected file that git checked out from one that a run wrote itself. A checkout may bring back a version
// that the user committed. A run can commit too, so Cordon keeps a list of the commits that runs added, and checks
// every object that it reads against its id.

import { hash } from "node:crypto";
import { appendFileSync, mkdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative } from "node:path";
import { foldCase, isWithin } from "../../policy/index.js";
import type { Difference } from "../collect.js";
import type { FileState } from "../file-state.js";
import { askGit, type Git, inEmptyFolder, objectId } from "../host-git.js";
import type { GitJudge } from "./git-changes.js";
import { memoized, type TreeAfterRun } from "./outcome.js";

/** @limit Commits searched for your own version of a protected file */
const MAX_COMMITS = 2_000;
const MAX_LIST_BYTES = 2 ** 26;
const ID_BYTES = 20;
const PACK = /^(.*\/objects\/pack\/[^/]+)\.(idx|pack)$/is;
const REPLAYING = /\t(merge|pull|rebase|cherry-pick|revert)\b/;

/** Gives nothing once the list is too long to read, so that nothing is trusted on its word. */
function readList(file: string): Set<string> | undefined {
  const size = statSync(file, { throwIfNoEntry: false })?.size;
  if (size === undefined) return new Set();
  return size > MAX_LIST_BYTES ? undefined : new Set(readFileSync(file, "utf8").split("\n"));
}

function addToList(file: string, lines: string[]): void {
  if (lines.length > 0) appendFileSync(file, `\n${lines.join("\n")}`, { mode: 0o600, flush: true });
}

const commitsIn = (listed: Buffer | undefined) =>
  listed && (listed.toString().match(/^\w+(?= commit )/gm) ?? []);

function commitsAmong(program: string, objects: string): string[] | undefined {
  return inEmptyFolder((repository) => {
    mkdirSync(join(repository, "refs"));
    writeFileSync(join(repository, "HEAD"), "ref: refs/heads/main\n");
    const words = ["cat-file", "--batch-check", "--batch-all-objects", "--unordered"];
    return commitsIn(askGit({ program, repository }, words, { env: { GIT_OBJECT_DIRECTORY: objects } }));
  });
}

/** Lists every commit in a folder of objects as a run's. Returns false if git cannot tell which they are. */
export function listCommitsOfRun(program: string, objects: string, list: string): boolean {
  const commits = commitsAmong(program, objects);
  if (commits) addToList(list, commits);
  return commits !== undefined;
}

/**
 * The commits in a layer's `objects` folder that the host's repository lacks, or nothing if git cannot tell.
 * A clone copies the commits of the workspace's `own` repository, which does not make them a run's.
 */
function addedCommits(git: Git, own: string, objects: string): string[] | undefined {
  const written = commitsAmong(git.program, objects);
  if (!written?.length) return written;
  const knownIn = (repository: string): string[] =>
    commitsIn(askGit({ ...git, repository }, ["cat-file", "--batch-check"], { input: written.join("\n") })) ??
    [];
  const known = new Set([...new Set([git.repository, own])].flatMap(knownIn));
  return written.filter((id) => !known.has(id));
}

function readObjects(git: Git, type: string, ids: Iterable<string>): Map<string, Buffer> {
  const output = askGit(git, ["cat-file", "--batch"], { input: [...ids].join("\n") }) ?? Buffer.alloc(0);
  const objects = new Map<string, Buffer>();
  for (let at = 0, end = output.indexOf("\n"); end > 0; end = output.indexOf("\n", at)) {
    const [id = "", , size] = output.toString("latin1", at, end).split(" ");
    const bytes = output.subarray(end + 1, end + 1 + Number(size ?? 0));
    at = end + 1 + (size === undefined ? 0 : bytes.length + 1);
    if (objectId(type, bytes) === id) objects.set(id, bytes);
  }
  return objects;
}

/** The mode and id of a name in a tree, or "" if it has none. */
function entryIn(tree: Buffer, name: Buffer): string {
  for (let at = 0, end = tree.indexOf(0); end > 0; at = end + 1 + ID_BYTES, end = tree.indexOf(0, at)) {
    const space = tree.indexOf(" ", at);
    if (tree.subarray(space + 1, end).equals(name))
      return `${tree.toString("latin1", at, space)} ${tree.toString("hex", end + 1, end + 1 + ID_BYTES)}`;
  }
  return "";
}

/** The latest commits of a repository on the host. A version is a mode and an id, as in a tree. */
function commitHistory(git: Git, isByRun: (commit: string) => boolean) {
  const listed =
    askGit(git, ["rev-list", "--all", `--max-count=${MAX_COMMITS}`])
      ?.toString()
      .split("\n") ?? [];
  const commits = [...readObjects(git, "commit", listed.filter(Boolean))].map(([id, bytes]) => {
    const [header = ""] = bytes.toString("latin1").split("\n\n");
    return { id, tree: header.slice(5, 45), parents: header.match(/(?<=^parent )\w+/gm) ?? [] };
  });

  const treesAt = memoized((path) => {
    const ids = [...versionsOf(path).values()].flatMap((version) => /^40000 (\w+)/.exec(version)?.[1] ?? []);
    return readObjects(git, "tree", new Set(ids));
  });
  /** By commit. One whose trees cannot be read is left out. */
  const versionsOf: (path: string) => Map<string, string> = memoized((path) => {
    if (path === "") return new Map(commits.map(({ id, tree }) => [id, `40000 ${tree}`]));
    const slash = path.lastIndexOf("/");
    const [folder, name] = [path.slice(0, Math.max(slash, 0)), Buffer.from(path.slice(slash + 1))];
    const versionBelow = memoized((parent) => {
      const tree = treesAt(folder).get(parent.slice(6));
      return parent.startsWith("40000 ") ? tree && entryIn(tree, name) : "";
    });
    const versions = new Map<string, string>();
    for (const [commit, parent] of versionsOf(folder)) {
      const version = versionBelow(parent);
      if (version !== undefined) versions.set(commit, version);
    }
    return versions;
  });

  return {
    /** A commit of the user's on top of a run's inherits the run's versions, so it must have brought this one in. */
    userCommitted(path: string, version: string): boolean {
      const versions = versionsOf(path);
      const lacks = (parent: string): boolean =>
        versions.has(parent) ? versions.get(parent) !== version : !isByRun(parent);
      return commits.some(
        ({ id, parents }) => versions.get(id) === version && !isByRun(id) && parents.every(lacks),
      );
    },
    /** Whether the path is absent from this commit, which is the user's or continues one of theirs that lacks it. */
    userLacks(path: string, commit: string): boolean {
      const parents = new Map(commits.map(({ id, parents }) => [id, parents[0]]));
      let id: string | undefined = commit;
      while (id !== undefined && versionsOf(path).get(id) === "" && isByRun(id)) id = parents.get(id);
      return id !== undefined && versionsOf(path).get(id) === "";
    },
  };
}

function versionOf(state: FileState, bytes: Buffer | undefined): string | undefined {
  if (state?.type === "link") return `120000 ${objectId("blob", Buffer.from(state.target))}`;
  if (state?.type !== "file" || bytes === undefined) return undefined;
  return `${state.mode & 0o100 ? "100755" : "100644"} ${objectId("blob", bytes)}`;
}

/** Lists the commits that a run adds. Gives the objects that could hide one from that list. */
export function listAddedCommits(
  outcome: TreeAfterRun,
  judge: GitJudge,
  program: string,
  list: string,
): string[] {
  const byRepository = new Map<string, string[]>();
  const unlisted: string[] = [];
  for (const { path, after } of outcome.differences) {
    if (after?.type !== "file") continue;
    for (const repository of judge.repositoriesAround(dirname(path))) {
      if (!foldCase(relative(repository, path)).startsWith("objects/")) continue;
      byRepository.get(repository)?.push(path) ?? byRepository.set(repository, [path]);
      // Git sees nothing in half of a pack, and a later run could bring the other half.
      const [, name, half] = PACK.exec(`/${path}`) ?? [];
      const other = name && `${name.slice(1)}.${half === "idx" ? "pack" : "idx"}`;
      if (other && !outcome.changed.get(other)?.after && !outcome.changed.get(path)?.before)
        unlisted.push(path);
    }
  }
  for (const [repository, paths] of byRepository) {
    const git = { program, repository: join(outcome.root, repository) };
    const commits = addedCommits(
      git,
      join(outcome.root, ".git"),
      join(outcome.layerFolder, repository, "objects"),
    );
    if (commits) addToList(list, commits);
    else unlisted.push(...paths);
  }
  return unlisted;
}

/**
 * Gives a test of whether a file in a linked worktree is the same as the main checkout's. An empty one passes too, since
 * git may be about to fill it.
 */
export function copyTester(
  { root, bytesBefore, bytesAfter }: TreeAfterRun,
  judge: GitJudge,
  shared = new Set<string>(),
) {
  return ({ path, after }: Difference): boolean => {
    const checkout = judge.checkoutOf(dirname(path));
    if (checkout === undefined || after?.type !== "file" || basename(checkout.repository) !== ".git")
      return false;
    const main = relative(root, join(dirname(checkout.repository), relative(checkout.folder, path)));
    const copy = main !== path && !main.startsWith("../") ? bytesAfter(path) : undefined;
    if (copy === undefined) return false;
    const [original, version] = [bytesBefore(main), `${main}\0${hash("sha256", copy)}`];
    if (original?.equals(copy)) shared.add(version);
    return shared.has(version) || (original !== undefined && copy.length === 0);
  };
}

/** Gives a test of whether git made a change, by going to a version that is the user's own. */
export function checkoutTester(outcome: TreeAfterRun, judge: GitJudge, program: string, list: string) {
  const { root, differences, bytesBefore, bytesAfter } = outcome;
  const listed = memoized(readList);
  const history = memoized((repository) =>
    commitHistory({ program, repository }, (id) => listed(list)?.has(id) ?? true),
  );
  /** What the run added to the log of each `HEAD`. */
  const logged = memoized((repository) =>
    differences
      .filter(
        ({ path, after }) =>
          after && isWithin(join(root, path), repository) && /(^|\/)logs\/HEAD$/.test(path),
      )
      .map(({ path }) => bytesAfter(path)?.subarray(bytesBefore(path)?.length ?? 0))
      .join("\n"),
  );

  return ({ path, before, after }: Difference, isInClone: boolean): boolean => {
    const checkout = judge.checkoutOf(dirname(path));
    if (checkout === undefined || !judge.wasCheckedOut(checkout.repository)) return false;
    const { folder, repository } = checkout;
    const name = relative(folder, path);
    const [earlier, later] = [versionOf(before, bytesBefore(path)), versionOf(after, bytesAfter(path))];
    const lineFor = (version: string): string => hash("sha256", `${repository}\0${name}\0${version}`);
    // The version that is replaced was in the user's folder, so a later run may bring it back, as `git stash pop` does.
    if (earlier && !listed(list)?.has(lineFor(earlier))) addToList(list, [lineFor(earlier)]);

    if (after === null) {
      const visited = logged(repository).match(/(?<=^\w{40} )\w{40}/gm) ?? [];
      if (visited.some((id) => history(repository).userLacks(name, id))) return true;
      // These make a new commit, which takes the file's absence from an earlier one.
      const isReplayed = REPLAYING.test(logged(repository)) && earlier !== undefined;
      return (
        isReplayed &&
        history(repository).userCommitted(name, earlier) &&
        history(repository).userCommitted(name, "")
      );
    }
    if (later === undefined) return false;
    // A new clone has no history on the host, so it is compared with the checkout around it.
    const source = (isInClone && judge.checkoutOf(dirname(folder))?.repository) || repository;
    const main = basename(source) === ".git" ? relative(root, join(dirname(source), name)) : path;
    const isCopy = main !== path && !main.startsWith("../") && after.type === "file" && bytesBefore(main);
    if (isCopy && versionOf(after, isCopy) === later) return true;
    return listed(list)?.has(lineFor(later)) === true || history(source).userCommitted(name, later);
  };
}
