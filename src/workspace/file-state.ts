import { createHash } from "node:crypto";
import { closeSync, lstatSync, openSync, readlinkSync, readSync } from "node:fs";
import { dirname, join } from "node:path";
import { systemCodeOf } from "../errors.js";

/** What is at a path; `null` is nothing. */
export type FileState =
  | { type: "file"; mode: number; sha256: string }
  | { type: "link"; target: string }
  | { type: "folder"; mode: number }
  /** A socket, a FIFO, a device or a file that cannot be read. Never replaced, as it could not be put back. */
  | { type: "other" }
  | null;

const chunk = Buffer.allocUnsafe(2 ** 18);

function hashFile(path: string): string {
  const hash = createHash("sha256");
  const fd = openSync(path, "r");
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
  if (parent === ".") return true;
  return (
    hasRealParents(root, parent) &&
    lstatSync(join(root, parent), { throwIfNoEntry: false })?.isDirectory() === true
  );
}

export function readState(root: string, path: string): FileState {
  const file = join(root, path);
  try {
    const stats = hasRealParents(root, path) ? lstatSync(file, { throwIfNoEntry: false }) : undefined;
    if (stats === undefined) return null;
    if (stats.isSymbolicLink()) return { type: "link", target: readlinkSync(file) };
    if (stats.isDirectory()) return { type: "folder", mode: stats.mode & 0o777 };
    return stats.isFile()
      ? { type: "file", mode: stats.mode & 0o777, sha256: hashFile(file) }
      : { type: "other" };
  } catch (error) {
    if (["EACCES", "ENAMETOOLONG"].includes(systemCodeOf(error) ?? "")) return { type: "other" };
    throw error;
  }
}

/** A folder's mode is not compared: a run cannot change the mode of a folder that exists. */
export function sameState(a: FileState, b: FileState): boolean {
  if (a?.type === "folder") return b?.type === "folder";
  return a?.type !== "other" && JSON.stringify(a) === JSON.stringify(b);
}
