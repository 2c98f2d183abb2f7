// Operations on single files and folders that Node has no call for.

import { randomBytes } from "node:crypto";
import {
  accessSync,
  chmodSync,
  constants,
  existsSync,
  lstatSync,
  mkdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";

/** Unlike `existsSync`, it counts a link that leads nowhere. */
export const isPresent = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

export function isProgram(path: string): boolean {
  // Most candidates are missing, and an exception for each would be slow.
  if (!existsSync(path) || !statSync(path).isFile()) return false;
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}

/** Makes a folder and those above it. Left to itself, Node reports a read-only disk as a missing file. */
export function makeFolder(path: string, mode?: number): void {
  let parent = path;
  while (!existsSync(parent) && parent !== dirname(parent)) parent = dirname(parent);
  if (parent !== path) accessSync(parent, constants.W_OK);
  mkdirSync(path, { recursive: true, mode });
}

/**
 * Readers find the old content or the new, never part of either. `mode` is exact, whatever the umask.
 *
 * The packages `write-file-atomic` and `atomically` cannot do this job. When the disk fills they put a truncated
 * file in place and report success, and they write through a link, which a project could point anywhere.
 */
export function replaceFile(path: string, content: string, mode?: number): void {
  const partial = `${path}.${randomBytes(6).toString("hex")}`;
  mkdirSync(dirname(path), { recursive: true });
  try {
    writeFileSync(partial, content, { flag: "wx", mode });
    if (mode !== undefined) chmodSync(partial, mode);
    renameSync(partial, path);
  } catch (error) {
    rmSync(partial, { force: true });
    throw error;
  }
}
