// What a live run has changed in the end, and which of that undo can take back.
import { hash } from "node:crypto";
import { basename, dirname, join } from "node:path";
import { orUndefined } from "../../errors.js";
import { readAttributes } from "../attributes.js";
import type { Difference } from "../collect.js";
import { type FileState, hashFile, readState, sameState, statsIn, UNHASHED } from "../file-state.js";
import { hashIndexEntries, MAX_INDEX_BYTES } from "../git-index.js";
import { statsAt } from "../names.js";
import { foldersAbove } from "../protection/outcome.js";
import { MAX_CHANGES } from "../read-layer.js";
import { gitPathFinder } from "../repositories.js";
import { groupBy } from "../together.js";
import { type Checkpoint, sizeOf, stateOf, unreadState } from "./checkpoint.js";
import { hasGoodChecksum, readCopy } from "./copies.js";

/** Past these, a new file is known by its size and its date, so that a build's output does not hold up the run's end. */
const HASHED = {
  /** @limit New files that undo compares by content; others go by size and date */
  files: 2_000,
  /** @limit One such file */
  fileBytes: 8 * 2 ** 20,
  /** @limit Those files together */
  bytes: 128 * 2 ** 20,
};

/** A file that was edited in place has one inode on both sides, which an undo would take for the same content. */
export const onSide = (state: FileState, side: string): FileState =>
  state?.type === "file" ? { ...state, inode: `${side} ${state.inode}` } : state;

/** A file with no good copy is `UNHASHED`. */
export function savedState({ entries, store }: Checkpoint, path: string): FileState {
  const entry = entries.get(path);
  const state = stateOf(entry);
  if (state?.type !== "file" || entry?.copy === undefined) return state;
  const read = (): FileState => {
    if (entry.isLinked && !hasGoodChecksum(store, entry)) return state;
    const isIndex = basename(path) === "index" && sizeOf(entry) < MAX_INDEX_BYTES;
    const bytes = isIndex || entry.at !== undefined ? readCopy(store, entry) : undefined;
    const sha256 = bytes ? hash("sha256", bytes) : hashFile(join(store, entry.copy ?? ""));
    return onSide(
      { ...state, sha256, staged: isIndex && bytes ? hashIndexEntries(bytes) : undefined },
      "before",
    );
  };
  return orUndefined(read) ?? state;
}

export const isUnsaved = (state: FileState): boolean => state?.type === "file" && state.sha256 === UNHASHED;

/** Reads both sides of what a sweep has glimpsed, and leaves out what turns out to be the same. */
export function readDifferences(checkpoint: Checkpoint, glimpsed: Difference[]): Difference[] {
  const left = { ...HASHED };
  const readAfter = ({ path, before, after }: Difference, saved: FileState): FileState => {
    if (after?.type !== "file") return after && readState(checkpoint.root, path);
    const size = after.size ?? 0;
    const mayBeSame = before?.type === "file" && before.size === size && !isUnsaved(saved);
    const isCheap = left.files > 0 && size <= Math.min(left.fileBytes, left.bytes) && !isUnsaved(saved);
    if (mayBeSame || isCheap || basename(path) === "index") {
      Object.assign(left, { files: left.files - 1, bytes: left.bytes - size });
      return readState(checkpoint.root, path);
    }
    const file = join(checkpoint.root, path);
    const stats = orUndefined(() => statsAt(file));
    return stats ? unreadState(file, stats, readAttributes(file, stats), UNHASHED) : { type: "other" };
  };
  return glimpsed.flatMap((difference) => {
    const { path } = difference;
    const before = savedState(checkpoint, path);
    const state = readAfter(difference, before);
    // A file that cannot be read is still judged by its name.
    const after = state?.type === "other" ? difference.after : onSide(state, "after");
    // Nothing shows that a file with no copy is the same, if it has been written.
    const isKnown = !isUnsaved(before) && !isUnsaved(after);
    const isSame =
      (isKnown && sameState(before, after)) || (before?.type === "other" && state?.type === "other");
    return isSame ? [] : { path, before, after, touched: false };
  });
}

/** A file with no copy that was only moved can be moved back. Both sides then name the same inode. */
function pairMoves(differences: Difference[]): Set<Difference> {
  const keyOf = (state: FileState): string =>
    state?.type === "file" ? `${state.inode?.replace("after ", "")} ${state.size} ${state.mtime}` : "";
  const gone = new Map(
    differences.flatMap((one) => (isUnsaved(one.before) && !one.after ? [[keyOf(one.before), one]] : [])),
  );
  const moved = new Set<Difference>();
  for (const difference of gone.size > 0 ? differences : []) {
    const origin = gone.get(keyOf(difference.after));
    if (origin?.before?.type !== "file" || difference.after?.type !== "file" || isUnsaved(difference.before))
      continue;
    difference.after.inode = origin.before.inode;
    moved.add(origin);
  }
  return moved;
}

/** The largest new folders, as many as it takes to bring the other changes within a journal's limit. */
function foldersTooLarge(differences: Difference[]): string[] {
  if (differences.length <= MAX_CHANGES) return [];
  const added = new Set(differences.flatMap(({ path, before }) => (before === null ? path : [])));
  const sizes = [...groupBy(differences, ({ path }) => foldersAbove(path).findLast((one) => added.has(one)))];
  let left = differences.length;
  return sizes
    .sort(([, a], [, b]) => b.length - a.length)
    .flatMap(([folder, members]) => {
      if (left <= MAX_CHANGES) return [];
      left -= members.length;
      return folder;
    });
}

export interface Restorable {
  /** What goes in the journal. */
  undoable: Difference[];
  /** The files whose earlier content was not saved. */
  lost: string[];
  /** The folders of packages and build output that have changed, and that undo leaves as they are. */
  left: string[];
}

export function findRestorable(checkpoint: Checkpoint, differences: Difference[]): Restorable {
  const { root, rebuildable } = checkpoint;
  const tooLarge = new Set(foldersTooLarge(differences));
  const left = new Set<string>();
  for (const [folder, ctimeNs] of rebuildable)
    if (ctimeNs !== 0n && statsIn(root, folder)?.ctimeNs !== ctimeNs) left.add(folder);
  const moved = pairMoves(differences);
  const lost: string[] = [];
  const kept = differences.filter((difference) => {
    const { path, before } = difference;
    const folder = [path, ...foldersAbove(path)].findLast((one) => rebuildable.has(one) || tooLarge.has(one));
    if (folder !== undefined) left.add(folder);
    else if (isUnsaved(before) && !moved.has(difference)) lost.push(path);
    else return true;
    return false;
  });
  // Git may have moved what a lost pack held into a new one, which must then stay.
  const gitPathOf = gitPathFinder(root);
  const repacked = new Set(
    lost.map(gitPathOf).flatMap((place) => (place?.kind === "object" ? place.repository : [])),
  );
  return { undoable: keepObjects(root, kept, repacked), lost, left: [...left] };
}

/** Leaves the objects that were added to some repositories out of an undo. Git prunes those that nothing needs. */
export function keepObjects(
  root: string,
  differences: Difference[],
  repositories: Set<string>,
): Difference[] {
  if (repositories.size === 0) return differences;
  const gitPathOf = gitPathFinder(root);
  return differences.filter(({ path, before }) => {
    const place = before === null ? gitPathOf(path) : undefined;
    return !(place?.kind === "object" && repositories.has(place.repository));
  });
}

/** An undo cannot remove a new folder in which something stays. */
export function withoutFoldersInUse(undoable: Difference[], all: Difference[]): Difference[] {
  if (undoable.length === all.length) return undoable;
  const undone = new Set(undoable.map(({ path }) => path));
  const inUse = new Set(all.flatMap(({ path, after }) => (after && !undone.has(path) ? dirname(path) : [])));
  for (const folder of inUse) inUse.add(dirname(folder));
  return undoable.filter(({ path, before }) => before !== null || !inUse.has(path));
}
