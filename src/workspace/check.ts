// Whether a set of changes fits the host as it is now. Nothing here writes.
import { accessSync, type BigIntStats, constants, existsSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { systemCodeOf } from "../errors.js";
import { type FileState, inspect, sameState, statsIn } from "./file-state.js";
import { obstacleAt } from "./guards.js";
import { type Change, type Journal, type Obstacle, otherSide, type Side } from "./journal.js";
import { listNames, onDisk } from "./names.js";
import { writerFinder } from "./open-files.js";
import { gitPathFinder } from "./repositories.js";
import { absolute, groupBy, type Placed } from "./together.js";

export interface ChangeRequest {
  changes: Change[];
  to: Side;
  /** Overwrites what someone else has changed, and keeps that for the way back. */
  force?: boolean;
  /** The run has only just ended, so a path that already has its new content got it from someone else. */
  fresh?: boolean;
}

export type Blocked = Omit<Change, "id" | "status"> & { reason: Obstacle };

/** A copy of a change, whose side on the host says what is there now. */
export interface Checked {
  change: Change;
  stats?: BigIntStats;
  /** The host is already as the change would leave it. */
  isDone: boolean;
}

/** What has been read from the host takes the place of what the journal expected, but stays the same hard link. */
function asFound(expected: FileState, current: FileState): FileState {
  if (current?.type !== "file") return current;
  return expected?.type === "file" && sameState(expected, current)
    ? { ...current, inode: expected.inode, twin: expected.twin }
    : { ...current, inode: `found ${current.inode}` };
}

/** Whether entries can be made in a folder, if need be by making it writable for a moment. */
export function accessTo(folder: string, stats: BigIntStats): "open" | "closed" | "refused" {
  try {
    accessSync(onDisk(folder), constants.W_OK | constants.X_OK);
    return "open";
  } catch (error) {
    return systemCodeOf(error) === "EACCES" && Number(stats.uid) === process.getuid?.()
      ? "closed"
      : "refused";
  }
}

export function checkChanges(
  journal: Journal,
  request: ChangeRequest,
): { checked: Checked[]; blocked: Blocked[] } {
  const { to, force = false, fresh = false } = request;
  const from = otherSide(to);
  const planned = new Map(request.changes.map((change) => [absolute(change), change]));
  const checked: Checked[] = [];
  const blocked: Blocked[] = [];
  const isBeingWritten = writerFinder();
  const roots = [...new Set(request.changes.map(({ root }) => root))];
  const moved = roots.filter((root) => !existsSync(root) || realpathSync.native(root) !== root);
  let nextId = journal.changes.reduce((most, { id }) => Math.max(most, id + 1), 0);

  /** Something that the journal lacks and that a forced change has to remove or make. */
  const addUnplanned = ({ root, path }: Placed, state: FileState, { group }: Change): void => {
    const change: Change = { id: nextId++, root, path, before: null, after: null, status: "pending", group };
    planned.set(absolute(change), { ...change, [to]: state });
  };

  const obstacleInFolders = (change: Change, current: FileState): Obstacle | undefined => {
    const { root, path } = change;
    if (current?.type === "folder" && change[to]?.type !== "folder") {
      for (const name of listNames(absolute(change))) {
        const entry = { root, path: join(path, name) };
        if (planned.get(absolute(entry))?.[to] === null) continue;
        const stats = statsIn(root, entry.path);
        if (stats && !(stats.isFile() || stats.isDirectory() || stats.isSymbolicLink())) return "unwritable";
        if (!force) return "conflict";
        addUnplanned(entry, null, change);
      }
    }
    if (current?.type === "folder" && change[to]?.type === "folder") return undefined;
    const parent = { root, path: dirname(path) };
    const stats = statsIn(root, parent.path);
    if (stats?.isDirectory())
      return accessTo(absolute(parent), stats) === "refused" ? "unwritable" : undefined;
    if (planned.get(absolute(parent))?.[to]?.type === "folder") return undefined;
    if (!force || stats) return "conflict";
    addUnplanned(parent, { type: "folder", mode: 0o755 }, change);
    return undefined;
  };

  const check = (change: Change): Obstacle | undefined => {
    if (moved.includes(change.root)) return "conflict";
    const { state: current, stats } = inspect(change.root, change.path);
    const [expected, wanted] = [change[from], change[to]];
    const isSwap = expected && wanted && (expected.type === "folder") !== (wanted.type === "folder");
    const isHalfway = change.status === "applying" && isSwap && current === null;
    const fits = (sameState(current, expected) && !(change.touched && to === "after")) || isHalfway;
    const isThere =
      sameState(current, wanted) && !((fresh || (change.touched && !force)) && wanted?.type === "file");
    if (change.dated || (isThere && !fits)) {
      const isKnown = change.dated || change.status === "applying";
      checked.push({ change: isKnown ? { ...change } : { ...change, [from]: wanted }, isDone: true });
      return undefined;
    }
    if (current?.type === "other" || wanted?.type === "other") return "unwritable";
    if (isBeingWritten(absolute(change), stats)) return "busy";
    if ((!fits || (change.shared && to === "before")) && !force) return "conflict";
    const isOwn = Number(stats?.uid) === process.getuid?.() || process.getuid?.() === 0;
    if (current?.type === "folder" && wanted?.type === "folder" && !isOwn) return "unwritable";
    checked.push({ change: { ...change, [from]: asFound(expected, current) }, stats, isDone: false });
    return obstacleInFolders(change, current);
  };

  for (const change of planned.values()) {
    const reason = check(change);
    if (reason) blocked.push({ ...change, reason });
  }

  const groups = groupBy(request.changes, ({ group }) => group);
  for (const guard of journal.guards ?? []) {
    const members = groups.get(guard.group) ?? [];
    if (members.length === 0 || moved.includes(guard.root)) continue;
    const gitPathOf = gitPathFinder(guard.root);
    const removesObjects = members.some(
      (change) => change[to] === null && gitPathOf(change.path)?.kind === "object",
    );
    const isTouched = to === "after" && members.some(({ touched }) => touched);
    const reason = obstacleAt(guard, members) ?? (isTouched && force ? "conflict" : undefined);
    // Nothing could bring back a commit whose objects are gone, so even force does not remove them.
    if (reason === undefined || (reason === "conflict" && force && !removesObjects)) continue;
    const { state } = inspect(guard.root, guard.path);
    if (blocked.some((one) => one.group === guard.group && one.reason === reason)) continue;
    blocked.push({
      root: guard.root,
      path: guard.path,
      before: state,
      after: state,
      group: guard.group,
      reason,
    });
  }
  return { checked, blocked };
}
