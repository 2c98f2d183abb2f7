import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import { type BigIntStats, closeSync, openSync, readFileSync, readlinkSync, readSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { systemCodeOf } from "../errors.js";
import { type Attributes, readAttributes } from "./attributes.js";
import { hashIndexEntries, MAX_INDEX_BYTES } from "./git-index.js";
import { onDisk, statsAt } from "./names.js";

export interface RegularFile extends Attributes {
  type: "file";
  sha256: string;
  size?: number;
  /** Within one journal, files with the same `inode` are hard links to each other. */
  inode?: string;
  /** Another name of the same file, which the run left alone. */
  twin?: string;
  /** For git's index, a hash of what is staged. `git status` rewrites the rest of that file. */
  staged?: string;
}

/** What is at a path; `null` is nothing. */
export type FileState =
  | RegularFile
  /** `bytes` is the target in base64, when that is not UTF-8. */
  | ({ type: "link"; target: string; bytes?: string } & Attributes)
  | ({ type: "folder" } & Attributes)
  /** A socket, a FIFO, a device or a file that cannot be read. Never replaced, as it could not be put back. */
  | { type: "other" }
  | null;

/** Stands for the hash of a file that would take too long to read. Such a file is known by its size and its date. */
export const UNHASHED = "";

const chunk = Buffer.allocUnsafe(2 ** 18);

export function hashFile(path: string): string {
  const hash = createHash("sha256");
  const fd = openSync(onDisk(path), "r");
  try {
    for (let size = readSync(fd, chunk); size > 0; size = readSync(fd, chunk))
      hash.update(chunk.subarray(0, size));
  } finally {
    closeSync(fd);
  }
  return hash.digest("hex");
}

/** Whether every folder between `root` and `path` is a real folder, so that `path` cannot lead elsewhere. */
export function hasRealParents(root: string, path: string): boolean {
  const parent = dirname(path);
  return (
    parent === "." || (hasRealParents(root, parent) && statsAt(join(root, parent))?.isDirectory() === true)
  );
}

export const statsIn = (root: string, path: string): BigIntStats | undefined =>
  hasRealParents(root, path) ? statsAt(join(root, path)) : undefined;

export const inodeOf = ({ dev, ino }: BigIntStats): string => `${dev}:${ino}`;

/** Changes when the entry is written or replaced, and not when it is linked or renamed. */
export const stampOf = (stats: BigIntStats | undefined): string =>
  !stats
    ? "none"
    : stats.isDirectory()
      ? "folder"
      : `${stats.ino} ${stats.size} ${stats.mtimeNs} ${stats.mode}`;

/** The state at a path, and the facts from before it was read. */
export function inspect(root: string, path: string): { state: FileState; stats?: BigIntStats } {
  const file = join(root, path);
  try {
    const stats = statsIn(root, path);
    if (stats === undefined) return { state: null };
    const attributes = readAttributes(file, stats);
    if (stats.isDirectory()) return { stats, state: { type: "folder", ...attributes } };
    if (stats.isSymbolicLink()) {
      const target = readlinkSync(onDisk(file), "buffer");
      const bytes = isUtf8(target) ? undefined : target.toString("base64");
      return { stats, state: { type: "link", target: target.toString(), bytes, ...attributes } };
    }
    if (!stats.isFile()) return { stats, state: { type: "other" } };
    const content = { sha256: hashFile(file), size: Number(stats.size), inode: inodeOf(stats) };
    const isIndex = basename(path) === "index" && stats.size < MAX_INDEX_BYTES;
    const staged = isIndex ? hashIndexEntries(readFileSync(onDisk(file))) : undefined;
    return { stats, state: { type: "file", ...attributes, ...content, staged } };
  } catch (error) {
    if (["EACCES", "ENAMETOOLONG"].includes(systemCodeOf(error) ?? "")) return { state: { type: "other" } };
    throw error;
  }
}

export const readState = (root: string, path: string): FileState => inspect(root, path).state;

function sameContent(a: RegularFile, b: RegularFile): boolean {
  if (a.sha256 === UNHASHED || b.sha256 === UNHASHED) return a.size === b.size && a.mtime === b.mtime;
  return a.sha256 === b.sha256 || (a.staged !== undefined && a.staged === b.staged);
}

/** Dates and owners are not compared, so `touch` never stands in the way of an apply or an undo. */
export function sameState(a: FileState, b: FileState): boolean {
  if (a === null || b === null) return a === b;
  if (a.type === "other" || b.type !== a.type) return false;
  if (a.type === "link") return b.type === "link" && a.target === b.target && a.bytes === b.bytes;
  if (a.type === "file" && b.type === "file" && !sameContent(a, b)) return false;
  // Format 1 recorded no more than a file's permissions.
  if (a.mtime === undefined || b.mtime === undefined)
    return a.type === "folder" || (a.mode & 0o777) === (b.mode & 0o777);
  return a.mode === b.mode && a.gid === b.gid && JSON.stringify(a.xattrs) === JSON.stringify(b.xattrs);
}

export const dateOf = (state: FileState): string | undefined =>
  state && state.type !== "other" ? state.mtime : undefined;
