// Which changes make sense only together.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { Change, Side } from "./journal.js";
import { onDisk } from "./names.js";

/** @limit A file that is recognised after it was moved and edited */
const MAX_COMPARED_BYTES = 2 ** 20;

export type Placed = Pick<Change, "root" | "path">;

export const absolute = ({ root, path }: Placed): string => join(root, path);

export function groupBy<T, K>(items: Iterable<T>, keyOf: (item: T) => K | undefined): Map<K, T[]> {
  const groups = new Map<K, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (key !== undefined && !groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

/** Gives the changes in each set one `group`, merging the sets that overlap. */
export function joinGroups(sets: Change[][]): void {
  const leaders = new Map<Change, Change>();
  const leaderOf = (change: Change): Change => {
    let leader = change;
    for (let next = leaders.get(leader); next; next = leaders.get(leader)) leader = next;
    if (leader !== change) leaders.set(change, leader);
    return leader;
  };
  for (const [first, ...rest] of sets)
    for (const change of rest)
      if (first && leaderOf(change) !== leaderOf(first)) leaders.set(leaderOf(change), leaderOf(first));
  for (const change of sets.flat()) change.group = leaderOf(change).id;
}

function contentOf(change: Change, side: Side): string | undefined {
  const state = change[side];
  if (change.dated) return undefined;
  if (state?.type === "link") return `${state.target} ${state.mtime}`;
  if (state?.type === "folder") return change.before && change.after ? undefined : `folder ${state.mtime}`;
  // All empty files are alike, and a move keeps the date.
  return state?.type === "file" ? (state.size === 0 ? `empty ${state.mtime}` : state.sha256) : undefined;
}

/** Content that leaves one path and arrives at another, and the names of one file. */
export function movesAndLinks(changes: Change[]): Change[][] {
  const moving = changes.filter((change) => contentOf(change, "before") !== contentOf(change, "after"));
  const arriving = groupBy(moving, (change) => contentOf(change, "after"));
  const moves = [...groupBy(moving, (change) => contentOf(change, "before"))].flatMap(([content, from]) =>
    arriving.has(content) ? [[...from, ...(arriving.get(content) ?? [])]] : [],
  );
  const names = groupBy(changes, ({ root, after }) =>
    after?.type === "file" ? `${root} ${after.inode}` : undefined,
  );
  return [...moves, ...[...names.values()].filter((set) => set.length > 1)];
}

/** A file that was removed, when most of its lines are in one that is held back: it was moved and edited. */
export function editedMoves(changes: Change[], newContent: (change: Change) => string): Change[][] {
  const linesOf = (change: Change, side: Side): string[] => {
    const state = change[side];
    if (state?.type !== "file" || (state.size ?? 0) > MAX_COMPARED_BYTES) return [];
    const file = side === "after" ? newContent(change) : absolute(change);
    return readFileSync(onDisk(file), "latin1").split("\n").filter(Boolean);
  };
  const held = changes.filter(({ status }) => status === "held");
  const holders = new Map(
    held.flatMap((change) => linesOf(change, "after").map((line) => [line, change] as const)),
  );
  const bytesOf = (lines: string[]): number => lines.reduce((sum, line) => sum + line.length, 0);
  return changes.flatMap((change) => {
    const lines =
      holders.size > 0 && change.after === null && !change.touched ? linesOf(change, "before") : [];
    const kept = lines.filter((line) => holders.has(line));
    const isMoved = kept.length > 0 && 2 * bytesOf(kept) >= bytesOf(lines);
    return isMoved ? [[change, ...new Set(kept.flatMap((line) => holders.get(line) ?? []))]] : [];
  });
}

/**
 * `chosen` and all that it needs, or all that needs it. A change needs its group, an entry needs the new
 * folder that it is in, and the removal of a folder needs the removal of its entries.
 */
export function withRelated(changes: Change[], chosen: Change[], related: "needed" | "needing"): Change[] {
  const groups = groupBy(changes, ({ group }) => group);
  const byPath = new Map(changes.map((change) => [absolute(change), change]));
  const needs = changes.flatMap((change): [Change, Change][] => {
    const parent = byPath.get(dirname(absolute(change)));
    const [was, is] = [parent?.before?.type === "folder", parent?.after?.type === "folder"];
    return !parent || was === is ? [] : [is ? [change, parent] : [parent, change]];
  });
  const [from, to] = related === "needed" ? ([0, 1] as const) : ([1, 0] as const);
  const edges = groupBy(needs, (pair) => pair[from]);

  const found = new Set(chosen);
  for (const change of found) {
    for (const pair of edges.get(change) ?? []) found.add(pair[to]);
    for (const member of groups.get(change.group ?? -1) ?? []) found.add(member);
    groups.delete(change.group ?? -1);
  }
  return changes.filter((change) => found.has(change));
}

/** Holds back whatever needs a held change, and the new folders that would then be left empty. */
export function holdTogether(changes: Change[]): void {
  const hold = (change: Change): void => {
    if (change.status === "pending") Object.assign(change, { status: "held", reason: "together" });
  };
  const held = changes.filter(({ status }) => status === "held");
  if (held.length === 0) return;
  withRelated(changes, held, "needing").forEach(hold);
  const entries = groupBy(changes, (change) => dirname(absolute(change)));
  for (const change of changes.toReversed()) {
    const isShell =
      change.before === null && entries.get(absolute(change))?.every(({ status }) => status === "held");
    if (isShell && change.group === undefined) hold(change);
  }
}
