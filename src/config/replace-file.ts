import { randomBytes } from "node:crypto";
import { chmodSync, mkdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";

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
