import { execFile } from "node:child_process";
import { rm, rmdir } from "node:fs/promises";
import { promisify } from "node:util";
import { onWindows } from "../policy/index.js";
import { SYSTEM_PATH } from "../system-path.js";
import { ON_MACOS } from "./platform.js";

/** On a Mac, a file's owner can also lock it with a flag or an access list. */
const UNLOCK = ON_MACOS ? 'chflags -R nouchg,nouappnd "$1"; chmod -RN "$1"; ' : "";

/** Removes a folder that a run wrote to, even if it left entries unreadable or nested deeper than a path can be. */
export async function removeTree(path: string): Promise<void> {
  try {
    await rm(path, { recursive: true, force: true });
  } catch (error) {
    if (onWindows()) throw error;
    await promisify(execFile)("/bin/sh", ["-c", `${UNLOCK}chmod -R u+rwX "$1"; rm -rf "$1"`, "sh", path], {
      env: { PATH: SYSTEM_PATH },
    });
  }
}

/** The quick way for a folder that is probably empty, as an overlay's work folder is. Its mode is 000. */
export const removeIfEmpty = (path: string): Promise<boolean> =>
  rmdir(path).then(
    () => true,
    () => false,
  );
