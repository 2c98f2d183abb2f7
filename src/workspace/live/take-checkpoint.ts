// Reads a folder into a checkpoint. There may be no room for all of it, so what is hardest to get back is saved first.
import { type BigIntStats, closeSync, fstatSync, statfsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { CordonError, isDiskFull, messageOf, systemCodeOf } from "../../errors.js";
import { PACKAGE_FOLDERS } from "../../policy/index.js";
import { readAttributes } from "../attributes.js";
import { readAhead } from "../libc.js";
import { shownName, statsAt } from "../names.js";
import type { Protection } from "../protection/index.js";
import { foldersAbove } from "../protection/outcome.js";
import { groupBy } from "../together.js";
import {
  type Checkpoint,
  packagesAround,
  type SavedEntry,
  type Scope,
  sizeOf,
  stampFor,
  unreadState,
} from "./checkpoint.js";
import { type Copies, MAX_PACKED_BYTES } from "./copies.js";
import { protectionTests, SET_ID } from "./read-only.js";
import { atEntry, openEntry, walkTree } from "./tree.js";

/** Two writes this close together can leave the same dates on a file. */
const SETTLING_MS = 2_000;
const READ_AT_ONCE = 256;
/** A folder with one of these says that a tool can make it again. It is saved only if it is small. */
const MARKS_OF_A_CACHE = new Set(["CACHEDIR.TAG", "pyvenv.cfg"]);
const MAX_CACHE_BYTES = 32 * 2 ** 20;
/** These usually hold what a build made, so they get the room that is left. */
const IN_BUILD_FOLDER = /(^|\/)(target|build|dist|out|\.(next|nuxt|gradle|cache|tox|turbo|terraform))\//;
const GIT_PACK = /(^|\/)objects\/pack\/pack-\w+\.(pack|idx|rev)$/;
const GIT_STEPS = /(^|\/)(rebase-\w+\/|sequencer\/|bisect_names$)/i;

export interface CheckpointRequest {
  scope: Scope;
  protection: Protection;
  copies: Copies;
  limitMb: number;
  /** When the run could first have written, on the file system's clock. */
  startedNs: bigint;
  /** Is told of each folder before it is listed. */
  enter(path: string, stats: BigIntStats): void;
  /** Is told of each entry that is left for the first sweep to judge as new. */
  skipped(path: string): void;
}

function cannotSave(path: string, cause: unknown): CordonError {
  const message = `The run was not started or was stopped, since ${shownName(path)} could not be saved for undo. ${messageOf(cause)}`;
  const fix = isDiskFull(cause) ? "Free some space, or lower copyLimitMb in your settings." : undefined;
  return new CordonError("SYSTEM_ERROR", message, { fix: fix ?? "Put that right, then try again.", cause });
}

export function takeCheckpoint(request: CheckpointRequest): Checkpoint {
  const { scope, copies, startedNs } = request;
  const { root, leftOut } = scope;
  const entries = new Map<string, SavedEntry>();
  const rebuildable = new Map<string, bigint>();
  const late = new Set<string>();
  const tests = protectionTests(root, request.protection);
  const settledNs = BigInt(Date.now() - SETTLING_MS) * 1_000_000n;
  const caches = new Map<string, string>();
  const postponed: string[] = [];
  let room = request.limitMb * 2 ** 20;
  // New copies leave half of the disk's free space to the run.
  const { bavail, bsize } = statfsSync(copies.store);
  let free = (bavail * bsize) / 2;

  const opened: { path: string; entry: SavedEntry; fd: number }[] = [];
  /** Gives the entry a copy, if there is room. */
  const copyOpened = ({ path, entry, fd }: (typeof opened)[number]): void => {
    try {
      const stats = fstatSync(fd, { bigint: true });
      const isSame = stampFor(stats) === entry.stamp;
      if (!isSame) late.add(path);
      if (!stats.isFile() || stats.size > Math.min(room, free)) return;
      if (!isSame) Object.assign(entry, { stamp: stampFor(stats), isUnsettled: true });
      Object.assign(entry, copies.add(fd, Number(stats.size)));
      room -= Number(stats.size);
      free -= Number(stats.size);
    } catch (error) {
      throw cannotSave(join(root, path), error);
    } finally {
      closeSync(fd);
    }
  };
  const copyAllOpened = (): void => opened.splice(0).forEach(copyOpened);

  /** The disk reads many small files at once far faster than one after another, so each is asked for in advance. */
  const copy = (path: string, entry: SavedEntry, file: string, stats = statsAt(file)): void => {
    try {
      const fd = openEntry(file);
      if (fd === undefined) late.add(path);
      else {
        readAhead(fd, MAX_PACKED_BYTES);
        opened.push({ path, entry, fd });
      }
      const xattrs = stats && readAttributes(file, stats).xattrs;
      if (xattrs) entry.xattrs = xattrs;
    } catch (error) {
      if (systemCodeOf(error) !== "EACCES") throw cannotSave(join(root, path), error);
    }
    if (opened.length >= READ_AT_ONCE || sizeOf(entry) > MAX_PACKED_BYTES) copyAllOpened();
  };

  const reuse = (path: string, { stamp }: SavedEntry): boolean => {
    const earlier = copies.earlier(path, stamp);
    const bytes = earlier && !earlier.isLinked ? sizeOf(earlier) : 0;
    if (earlier === undefined || bytes > room) return false;
    entries.set(path, earlier);
    room -= bytes;
    return true;
  };

  /** The read-only mounts were chosen earlier, and what has come since must not pass for the user's own. */
  const mayBePlanted = (path: string, stats: BigIntStats): boolean => {
    const isActive = stats.isSymbolicLink() || (stats.isFile() && Number(stats.mode) & SET_ID);
    if (stats.ctimeNs > startedNs && (isActive || (stats.isFile() && GIT_STEPS.test(path)))) return true;
    const type = stats.isDirectory() ? "folder" : stats.isFile() ? "file" : undefined;
    return type !== undefined && tests.isNotable(path) && tests.isReadOnly(path, type);
  };

  const visit = (path: string, stats: BigIntStats, file: string): boolean => {
    if (leftOut.has(path) || packagesAround(scope, path)) return false;
    if (stats.ctimeNs > startedNs) late.add(path);
    if (mayBePlanted(path, stats)) {
      request.skipped(path);
      return false;
    }
    const entry: SavedEntry = { stamp: stampFor(stats) };
    entries.set(path, entry);
    if (!stats.isFile()) entry.state = unreadState(file, stats, readAttributes(file, stats), "");
    else if (stats.ctimeNs > settledNs) entry.isUnsettled = true;
    const folder = dirname(path);
    if (stats.isDirectory()) {
      const isCache = caches.has(folder) || [...MARKS_OF_A_CACHE].some((mark) => hasEntry(`${file}/${mark}`));
      if (isCache) caches.set(path, caches.get(folder) ?? path);
      if (PACKAGE_FOLDERS.has(basename(path))) rebuildable.set(path, stats.ctimeNs);
      request.enter(path, stats);
    } else if (stats.isFile()) {
      if (stats.size > MAX_PACKED_BYTES || caches.has(folder) || IN_BUILD_FOLDER.test(path))
        postponed.push(path);
      else if (!reuse(path, entry)) copy(path, entry, file, stats);
    }
    return true;
  };

  walkTree(root, ".", visit, (folder, cause) => {
    throw cause instanceof CordonError ? cause : cannotSave(join(root, folder), cause);
  });

  copyAllOpened();
  const sizeAt = (path: string): number => sizeOf(entries.get(path) ?? { stamp: "" });
  for (const [cache, paths] of groupBy(postponed, (path) => caches.get(dirname(path))))
    if (paths.reduce((sum, path) => sum + sizeAt(path), 0) > MAX_CACHE_BYTES) rebuildable.set(cache, 0n);
  const queue = postponed
    .filter((path) => !rebuildable.has(caches.get(dirname(path)) ?? ""))
    .map((path) => {
      const isBuilt = caches.has(dirname(path)) || IN_BUILD_FOLDER.test(path);
      return { path, size: sizeAt(path), rank: isBuilt ? 1 : 0 };
    })
    .sort((a, b) => a.rank - b.rank || a.size - b.size);
  for (const { path, size } of queue) {
    const entry = entries.get(path);
    if (entry === undefined || reuse(path, entry)) continue;
    if (size <= Math.min(room, free)) atEntry(root, path, (file) => copy(path, entry, file));
    else if (GIT_PACK.test(path)) atEntry(root, path, (file) => link(copies, entry, file));
  }
  copyAllOpened();
  copies.flush();

  if ((statsAt(root)?.ctimeNs ?? 0n) > startedNs) late.add(".");
  // A folder is listed only when no entry explains its change, which means that one was removed.
  for (const path of [...late]) for (const folder of foldersAbove(path)) late.delete(folder);
  return { ...scope, store: copies.store, entries, rebuildable, late: [...late] };
}

function hasEntry(file: string): boolean {
  try {
    return statsAt(file) !== undefined;
  } catch {
    return false;
  }
}

function link(copies: Copies, entry: SavedEntry, file: string): void {
  const linked = copies.link(file);
  // The new name has changed the file's stamp.
  const stats = linked && statsAt(join(copies.store, linked.copy ?? ""));
  if (stats?.isFile()) Object.assign(entry, linked, { stamp: stampFor(stats), isUnsettled: undefined });
}
