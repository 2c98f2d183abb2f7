// Reaches a path in a workspace through open folders. An agent keeps running while a skill's changes are applied, and
// could otherwise make a folder a link to anywhere between the moment when a path is checked and when it is used.
import { closeSync, constants, openSync } from "node:fs";
import { basename, dirname, relative } from "node:path";
import { isWithin } from "../policy/index.js";
import { onDisk } from "./names.js";

/** Opens a name without reading it, so it needs no permission and releases no lock. */
const O_PATH = 0o10000000;
const FOLDER = O_PATH | constants.O_DIRECTORY | constants.O_NOFOLLOW;

/** `work` gets a path to the folder that stays right whatever is renamed, and is itself a link. A link below `root` gives `ENOTDIR`. */
export function inRealFolder<T>(root: string, folder: string, work: (fixed: string) => T): T {
  // Only Linux has live runs.
  if (process.platform !== "linux" || folder === root || !isWithin(folder, root)) return work(folder);
  const opened: number[] = [];
  let fixed = root;
  try {
    for (const name of relative(root, folder).split("/")) {
      opened.push(openSync(onDisk(`${fixed}/${name}`), FOLDER));
      fixed = `/proc/self/fd/${opened.at(-1)}`;
    }
    return work(fixed);
  } finally {
    for (const descriptor of opened) closeSync(descriptor);
  }
}

/** As `inRealFolder`, for an entry in one. `work` must not follow a link at the entry itself. */
export const atRealPath = <T>(root: string, path: string, work: (fixed: string) => T): T =>
  inRealFolder(root, dirname(path), (folder) => work(`${folder}/${basename(path)}`));
