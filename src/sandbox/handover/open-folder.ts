// Works in a folder that someone else may be changing, without ever following a link that they put there.
import { type BigIntStats, closeSync, constants, fstatSync, lstatSync, openSync } from "node:fs";
import { copyFile } from "node:fs/promises";
import { setTimes } from "../../workspace/index.js";

const NO_LINK = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;

export const entryAt = (path: string): BigIntStats | undefined =>
  lstatSync(path, { bigint: true, throwIfNoEntry: false });

/** `work` gets a path that leads to the entry that was opened, whatever has its name by then. */
async function withOpen(
  path: string,
  flags: number,
  work: (fixed: string, stats: BigIntStats) => Promise<void>,
): Promise<void> {
  const fd = openSync(path, NO_LINK | flags);
  try {
    const stats = fstatSync(fd, { bigint: true });
    await work(
      process.platform === "darwin" ? `/.vol/${stats.dev}/${stats.ino}` : `/proc/self/fd/${fd}`,
      stats,
    );
  } finally {
    closeSync(fd);
  }
}

export const inFolder = (path: string, work: (fixed: string) => Promise<void>): Promise<void> =>
  withOpen(path, constants.O_DIRECTORY, work);

/** Copies a regular file, with its mode and date, to a new name in a folder that only Cordon has. */
export const copyRegularFile = (from: string, to: string): Promise<void> =>
  withOpen(from, 0, async (fixed, stats) => {
    if (!stats.isFile()) throw new Error("a file was replaced while it was being copied");
    await copyFile(fixed, to, constants.COPYFILE_EXCL | constants.COPYFILE_FICLONE);
    setTimes(to, stats.atimeNs, stats.mtimeNs);
  });
