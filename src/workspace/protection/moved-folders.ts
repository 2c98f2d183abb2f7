// A layer records a moved folder as a removal and an addition. This pairs them up again.
import { join, relative } from "node:path";
import type { Difference } from "../collect.js";
import { foldersAbove, memoized, type TreeAfterRun } from "./outcome.js";

/** More files with one content than this say nothing about where a folder went. */
const MAX_TWINS = 64;

interface Move {
  from: string;
  to: string;
}

export const isRemovedFolder = (change: Difference | undefined): boolean =>
  change?.before?.type === "folder" && change.after === null;

export const isNewFolder = (change: Difference | undefined): boolean =>
  change?.before === null && change.after?.type === "folder";

export const movedPath = ({ from, to }: Move, path: string): string => join(to, relative(from, path));

function groupByEach<T>(items: T[], keysOf: (item: T) => string[]): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    for (const key of keysOf(item)) groups.get(key)?.push(item) ?? groups.set(key, [item]);
  }
  return groups;
}

/** Gives the move that took a removed path along: one new folder has every file that the run saw in the old one. */
export function moveFinder(
  { differences, changed }: TreeAfterRun,
  wasSeen: (path: string) => boolean,
): (path: string) => Move | undefined {
  let index: { removed: Map<string, Difference[]>; added: Map<string, Difference[]> } | undefined;

  const moveOf = memoized((from): Move | undefined => {
    index ??= {
      removed: groupByEach(differences, ({ path, before, after }) =>
        after === null && before?.type !== "folder" && wasSeen(path) ? foldersAbove(path) : [],
      ),
      added: groupByEach(differences, ({ before, after }) =>
        !before && after?.type === "file" ? [after.sha256] : [],
      ),
    };
    const files = index.removed.get(from) ?? [];
    const candidates = new Set<string>();
    for (const { path, before } of files) {
      const ending = path.slice(from.length);
      const twins = (before?.type === "file" && index.added.get(before.sha256)) || [];
      for (const twin of twins.length > MAX_TWINS ? [] : twins)
        if (twin.path.endsWith(ending)) candidates.add(twin.path.slice(0, -ending.length));
    }
    const [move, ...others] = [...candidates]
      .filter((to) => isNewFolder(changed.get(to)))
      .filter((to) => files.every(({ path }) => changed.get(to + path.slice(from.length))?.after));
    return move === undefined || others.length > 0 ? undefined : { from, to: move };
  });

  return (path) => {
    for (const folder of foldersAbove(path).reverse()) {
      const move = isRemovedFolder(changed.get(folder)) ? moveOf(folder) : undefined;
      if (move) return move;
    }
    return undefined;
  };
}
