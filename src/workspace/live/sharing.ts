// Sorts a live run's changes from those that other runs and the user made meanwhile.
import { basename, join } from "node:path";
import type { Difference } from "../collect.js";
import { statsAt } from "../names.js";
import { gitPathFinder } from "../repositories.js";
import { groupBy } from "../together.js";
import type { Author, Authors } from "./authors.js";
import { packagesAround, type Scope } from "./checkpoint.js";

export interface Sharing {
  /** All but what only another run changed. */
  listed: Difference[];
  /** Of those, the paths that someone else changed too. An undo takes them back only by force. */
  shared: Set<string>;
  /** The repositories that someone else used. Their commits may need the objects that this run added. */
  usedByOthers: Set<string>;
}

/** `git status` rewrites an index, so a write to one shows nothing. */
const isIndex = ({ path }: Difference): boolean => basename(path) === "index";

export function sortByAuthor(scope: Scope, differences: Difference[], authors: Authors): Sharing {
  const { root } = scope;
  const authorOf = new Map<Difference, Author>();
  for (const difference of differences) {
    const { path, after } = difference;
    const isFollowed = after?.type === "file" && !isIndex(difference) && !packagesAround(scope, path);
    const stats = isFollowed ? statsAt(join(root, path)) : undefined;
    const writtenMs = stats && Math.min(Number(stats.mtimeMs), Number(stats.ctimeMs));
    authorOf.set(difference, authors.authorOf(join(root, path), writtenMs));
  }

  const usedByOthers = new Set<string>();
  const gitPathOf = gitPathFinder(root);
  const isBy =
    (...kinds: Author[]) =>
    (one: Difference) =>
      kinds.includes(authorOf.get(one) ?? "unknown");
  const setAll = (members: Difference[], author: Author): void => {
    for (const member of members) authorOf.set(member, author);
  };
  for (const [repository, members] of groupBy(differences, ({ path }) => gitPathOf(path)?.repository)) {
    const work = members.filter((one) => !isIndex(one));
    const pointers = members.filter(({ path }) => gitPathOf(path)?.kind === "pointer");
    if (work.length === 0) continue;
    if (work.every(isBy("other"))) setAll(members, "other");
    else if (work.every(isBy("own"))) setAll(members.filter(isBy("both")), "own");
    else {
      usedByOthers.add(repository);
      // A branch, its log and the index are right only together.
      if (pointers.some(isBy("both", "unknown"))) setAll(pointers, "both");
    }
  }
  const listed = differences.filter(isBy("own", "both", "unknown"));
  const shared = listed.filter(isBy("both", "unknown"));
  return { listed, shared: new Set(shared.map(({ path }) => path)), usedByOthers };
}
