// Tells a protected file that git checked out from one that a run wrote itself.
import { hash } from "node:crypto";
import { basename, dirname, join, relative } from "node:path";
import { foldCase, isWithin } from "../../policy/index.js";
import type { Difference } from "../collect.js";
import type { FileState } from "../file-state.js";
import { objectId } from "../host-git.js";
import type { GitJudge } from "./git-changes.js";
import { addedCommits, addToList, historyOf, readList } from "./history.js";
import { memoized, type TreeAfterRun } from "./outcome.js";

const PACK = /^(.*\/objects\/pack\/[^/]+)\.(idx|pack)$/is;
const REPLAYING = /\t(merge|pull|rebase|cherry-pick|revert)\b/;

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

/** Gives a test of whether git made a change, by going to a version that is the user's own. */
export function checkoutTester(outcome: TreeAfterRun, judge: GitJudge, program: string, list: string) {
  const { root, differences, bytesBefore, bytesAfter } = outcome;
  const listed = memoized(readList);
  const history = memoized((repository) =>
    historyOf({ program, repository }, (id) => listed(list)?.has(id) ?? true),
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
