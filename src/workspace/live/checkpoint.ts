// The state of a folder before a live run, with a copy of each file. The copies are kept between runs under the
// file's identity and dates, so a later checkpoint copies only what has changed.

import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import {
  type BigIntStats,
  chmodSync,
  closeSync,
  fstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  readlinkSync,
  renameSync,
  rmSync,
  utimesSync,
} from "node:fs";
import { join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CordonError, messageOf, orUndefined, systemCodeOf } from "../../errors.js";
import { isWithin, PACKAGE_FOLDERS } from "../../policy/index.js";
import { type Attributes, copyContent, readAttributes } from "../attributes.js";
import { type FileState, inodeOf, statsIn } from "../file-state.js";
import { chargedBytes, entryStampOf } from "../layers.js";
import { tryLock } from "../libc.js";
import { onDisk, shownName } from "../names.js";
import type { Protection } from "../protection/index.js";
import { readOnlyTester } from "./read-only.js";
import { byDescriptor, openEntry, walkTree } from "./tree.js";

/** Two writes this close together can leave the same dates on a file. */
const SETTLING_MS = 2_000;
const RETRY_MS = 10;

export interface SavedEntry {
  stamp: string;
  /** A file's hash is left out until it is needed. */
  state: FileState;
  bytes: number;
  /** The name of a file's copy. */
  copy?: string;
  /** Its stamp may miss a change, so its content has to be compared. */
  isUnsettled?: boolean;
}

/** Plain data, since another process may have to finish the run. Paths are relative to `root`. */
export interface Checkpoint {
  root: string;
  /** The folder of the copies. */
  store: string;
  entries: Map<string, SavedEntry>;
  /** The protected entries, which the sandbox must mount read-only. */
  readOnly: string[];
  /** What is neither saved nor swept: those, and what other mounts cover. */
  leftOut: Set<string>;
  /** The paths that are protected wherever they are, even among installed packages. */
  guarded: string[];
}

export interface CheckpointRequest {
  home: string;
  run: string;
  root: string;
  /** The relative paths that the sandbox hides or covers with another mount. */
  covered: string[];
  protection: Protection;
  limitMb: number;
}

/** A folder's dates change with its entries, which are compared for themselves. */
export const stampFor = (stats: BigIntStats): string =>
  stats.isDirectory() ? `folder ${stats.mode}` : entryStampOf(stats);

/** The state of an entry without reading a file's content. `unread` stands for the hash, and equals no real one. */
export function unreadState(
  file: string,
  stats: BigIntStats,
  attributes: Attributes,
  unread: string,
): FileState {
  if (stats.isDirectory()) return { type: "folder", ...attributes };
  if (stats.isFile())
    return { type: "file", ...attributes, sha256: unread, size: Number(stats.size), inode: inodeOf(stats) };
  if (!stats.isSymbolicLink()) return { type: "other" };
  try {
    const target = readlinkSync(onDisk(file), "buffer");
    const bytes = isUtf8(target) ? undefined : target.toString("base64");
    return { type: "link", target: target.toString(), bytes, ...attributes };
  } catch {
    // It has just been replaced, and will be looked at again.
    return { type: "other" };
  }
}

/** The folder of installed packages that holds a path. What is in one is passed over, unless it is guarded. */
export function packagesAround({ guarded }: Checkpoint, path: string): string | undefined {
  const names = path.split("/").slice(0, -1);
  const depth = names.findIndex((name) => PACKAGE_FOLDERS.has(name));
  if (depth < 0) return undefined;
  const isOnTheWay = guarded.some((one) => `${one}/`.startsWith(`${path}/`) || path.startsWith(`${one}/`));
  return isOnTheWay ? undefined : names.slice(0, depth + 1).join("/");
}

const storeOf = (home: string, root: string): string =>
  join(home, "checkpoints", hash("sha256", root).slice(0, 24));

/** Returns whether the file could be read. */
function saveCopy(file: string, copy: string, run: string): boolean {
  let fd: number | undefined;
  try {
    fd = openEntry(file);
    if (fd === undefined || !fstatSync(fd).isFile()) return false;
    copyContent(byDescriptor(fd), `${copy}.${run}`);
    chmodSync(`${copy}.${run}`, 0o600);
    renameSync(`${copy}.${run}`, copy);
    return true;
  } catch (error) {
    if (systemCodeOf(error) === "EACCES") return false;
    throw error;
  } finally {
    if (fd !== undefined) closeSync(fd);
  }
}

function tooLarge(root: string, limitMb: number): CordonError {
  const message = `Nothing was run: the files in ${root} are over ${limitMb} MB, and a run that may stay up needs a copy of them for undo.`;
  return new CordonError("LIMIT_EXCEEDED", message, {
    fix: "Run from a smaller folder, or raise copyLimitMb in your settings.",
  });
}

function readFolder({ home, run, root, covered, protection, limitMb }: CheckpointRequest): Checkpoint {
  const store = storeOf(home, root);
  const guarded = protection.paths.flatMap((path) => (isWithin(path, root) ? relative(root, path) : []));
  const checkpoint: Checkpoint = {
    root,
    store,
    entries: new Map(),
    readOnly: [],
    leftOut: new Set(covered),
    guarded,
  };
  const { entries, readOnly, leftOut } = checkpoint;
  const isReadOnly = readOnlyTester(root, protection);
  const stored = new Set(readdirSync(store));
  const settledNs = BigInt(Date.now() - SETTLING_MS) * 1_000_000n;
  let bytes = 0;

  const save = (path: string, stats: BigIntStats, file: string): void => {
    const state = unreadState(file, stats, readAttributes(file, stats), "saved");
    const entry: SavedEntry = { stamp: stampFor(stats), state, bytes: chargedBytes(stats) };
    entries.set(path, entry);
    if (!stats.isFile()) return;
    bytes += entry.bytes;
    if (bytes > limitMb * 2 ** 20) throw tooLarge(root, limitMb);
    entry.isUnsettled = stats.ctimeNs > settledNs;
    entry.copy = `${stats.dev} ${entry.stamp}${entry.isUnsettled ? ` ${run}` : ""}`;
    if (stored.has(entry.copy) || saveCopy(file, join(store, entry.copy), run)) stored.add(entry.copy);
    else entries.set(path, { stamp: entry.stamp, state: { type: "other" }, bytes: entry.bytes });
  };
  const visit = (path: string, stats: BigIntStats, file: string): boolean => {
    if (leftOut.has(path) || packagesAround(checkpoint, path)) return false;
    const type = stats.isDirectory() ? "folder" : stats.isFile() ? "file" : undefined;
    const isProtected = type !== undefined && isReadOnly(path, type);
    if (isProtected) readOnly.push(path);
    if (isProtected) leftOut.add(path);
    else save(path, stats, file);
    return !leftOut.has(path);
  };
  walkTree(root, ".", visit, (folder, cause) => {
    if (cause instanceof CordonError) throw cause;
    const message = `Nothing was run: ${shownName(join(root, folder))} could not be saved for undo. ${messageOf(cause)}`;
    throw new CordonError("SYSTEM_ERROR", message, { fix: "Put that right, then try again.", cause });
  });
  return checkpoint;
}

/** A second name of a protected file is another way to write to it. */
function addHardLinks({ root, entries, readOnly, leftOut }: Checkpoint): void {
  const linked = new Set<string | undefined>();
  const note = (_path: string, stats: BigIntStats | undefined): boolean => {
    if (stats?.isFile() && stats.nlink > 1) linked.add(inodeOf(stats));
    return true;
  };
  for (const path of readOnly) {
    note(path, statsIn(root, path));
    walkTree(root, path, note, () => {});
  }
  for (const [path, { state }] of linked.size > 0 ? entries : [])
    if (state?.type === "file" && linked.has(state.inode)) readOnly.push(path);
  for (const path of readOnly) {
    entries.delete(path);
    leftOut.add(path);
  }
}

/** The copies stay until `release` is called, or the process ends. */
export async function takeCheckpoint(
  request: CheckpointRequest,
): Promise<{ checkpoint: Checkpoint; release(): void }> {
  const store = storeOf(request.home, request.root);
  mkdirSync(store, { recursive: true, mode: 0o700 });
  utimesSync(store, new Date(), new Date());
  const lock = openSync(store, "r");
  try {
    // Only a run that is alone may remove the copies that it does not need.
    const isAlone = tryLock(lock, "exclusive");
    while (!isAlone && !tryLock(lock, "shared")) await sleep(RETRY_MS);
    const checkpoint = readFolder(request);
    const needed = new Set([...checkpoint.entries.values()].map(({ copy }) => copy));
    for (const name of isAlone ? readdirSync(store) : []) if (!needed.has(name)) rmSync(join(store, name));
    while (!tryLock(lock, "shared")) await sleep(RETRY_MS);
    addHardLinks(checkpoint);
    return { checkpoint, release: () => closeSync(lock) };
  } catch (error) {
    closeSync(lock);
    throw error;
  }
}

/** Removes the copies that are kept for a folder's next checkpoint, or for every folder's, unless a run is using them. */
export function removeCheckpointCopies(home: string, root?: string): void {
  const all = orUndefined(() => readdirSync(join(home, "checkpoints"))) ?? [];
  for (const store of all.map((name) => join(home, "checkpoints", name))) {
    if (root !== undefined && store !== storeOf(home, root)) continue;
    const lock = openSync(store, "r");
    try {
      for (const name of tryLock(lock, "exclusive") ? readdirSync(store) : []) rmSync(join(store, name));
    } finally {
      closeSync(lock);
    }
  }
}
