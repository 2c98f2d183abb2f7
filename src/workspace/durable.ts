// Writes that survive a power cut.
import { closeSync, openSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { flush, IS_MAC } from "./libc.js";
import { onDisk, statsAt } from "./names.js";

/** Past this many, it is quicker to write out the whole file system. */
const MAX_SINGLE_FLUSHES = 64;

export function flushAll(paths: Iterable<string>): void {
  const all = [...new Set(paths)];
  const extent = all.length > MAX_SINGLE_FLUSHES && !IS_MAC ? "syncfs" : "fsync";
  const flushed = new Set<bigint>();
  for (const path of all) {
    const stats = statsAt(path);
    if (!stats || stats.isSymbolicLink() || !(stats.mode & 0o400n) || flushed.has(stats.dev)) continue;
    const fd = openSync(onDisk(path), "r");
    try {
      flush(fd, extent);
    } finally {
      closeSync(fd);
    }
    if (extent === "syncfs") flushed.add(stats.dev);
  }
}

/** `meanwhile` runs once the content is on disk, before anyone can read it. Writers with no lock each give a `tag`. */
export function writeDurably(path: string, content: string | Buffer, meanwhile?: () => void, tag = ""): void {
  const partial = `${path}.partial${tag}`;
  try {
    writeFileSync(partial, content, { flush: true });
    meanwhile?.();
    renameSync(partial, path);
  } catch (error) {
    rmSync(partial, { force: true });
    throw error;
  }
  flushAll([dirname(path)]);
}
