// Walks a folder that a sandbox is writing to. The sandbox can swap any folder for a link at any moment, so each
// folder is opened, checked to be where it should be, and then used only through its descriptor. That needs Linux.
import { type BigIntStats, chmodSync, closeSync, constants, openSync, readlinkSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { systemCodeOf } from "../../errors.js";
import { listNames, onDisk, statsAt } from "../names.js";

const O_PATH = 0o10000000;
const GONE = ["ENOENT", "ENOTDIR", "ELOOP"];
const OWNER_ALL = 0o700;

export const byDescriptor = (fd: number): string => `/proc/self/fd/${fd}`;

/** Gives nothing if the entry has gone, or has become a link. It never waits, as opening a FIFO would. */
export function openEntry(path: string, flags: number = constants.O_RDONLY): number | undefined {
  try {
    return openSync(onDisk(path), flags | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  } catch (error) {
    if (GONE.includes(systemCodeOf(error) ?? "")) return undefined;
    throw error;
  }
}

/** Calls `work` with a name for a real folder that no link can redirect. Gives nothing if there is no such folder. */
export function inFolder<T>(folder: string, work: (at: string) => T): T | undefined {
  const fd = openEntry(folder, O_PATH | constants.O_DIRECTORY);
  if (fd === undefined) return undefined;
  try {
    const at = byDescriptor(fd);
    return readlinkSync(at, "buffer").equals(Buffer.from(onDisk(folder))) ? work(at) : undefined;
  } finally {
    closeSync(fd);
  }
}

/** The same, but a folder that the run has closed to its owner is opened again, so that it hides nothing. */
export function inOpenedFolder<T>(folder: string, work: (at: string) => T): T | undefined {
  return inFolder(folder, (at) => {
    try {
      return work(at);
    } catch (error) {
      if (systemCodeOf(error) !== "EACCES") throw error;
      chmodSync(at, (Number(statsAt(folder)?.mode ?? 0n) & 0o777) | OWNER_ALL);
      return work(at);
    }
  });
}

/** Calls `work` with such a name for an entry, which need not exist. */
export const atEntry = <T>(root: string, path: string, work: (file: string) => T): T | undefined =>
  inOpenedFolder(dirname(join(root, path)), (at) => work(`${at}/${basename(path)}`));

/** `path` is relative to the root, and `file` is good only during the call. Returns whether to go into a folder. */
export type Visit = (path: string, stats: BigIntStats, file: string) => boolean;

/** Visits what is below `start`, parents first, and pauses after each folder. One that cannot be read is passed to `failed`. */
export function* walkInSteps(
  root: string,
  start: string,
  visit: Visit,
  failed: (folder: string, error: unknown) => void,
): Generator<void> {
  const pending = [start];
  for (const folder of pending) {
    try {
      inOpenedFolder(join(root, folder), (at) => {
        for (const name of listNames(at)) {
          const [path, file] = [folder === "." ? name : `${folder}/${name}`, `${at}/${name}`];
          const stats = statsAt(file);
          if (stats && visit(path, stats, file) && stats.isDirectory()) pending.push(path);
        }
      });
    } catch (error) {
      if (!GONE.includes(systemCodeOf(error) ?? "")) failed(folder, error);
    }
    yield;
  }
}

export function walkTree(...walk: Parameters<typeof walkInSteps>): void {
  for (const _ of walkInSteps(...walk));
}
