import { createHash } from "node:crypto";
import { type BigIntStats, closeSync, constants, fstatSync, openSync, readSync } from "node:fs";
import { LRUCache } from "lru-cache";
import { CordonError } from "../errors.js";
import { onWindows } from "../policy/index.js";

const MAX_CACHED_HASHES = 100_000;
const CHUNK_BYTES = 1024 * 1024;
/** Longer than one tick of a file system's clock: most tick every few milliseconds, FAT every 2 s. */
const SETTLE_MS = { fineClock: 100, wholeSeconds: 3000 };

// With `max`, the cache would allocate room for every entry as each command starts.
const hashes = new LRUCache<string, { stamp: string; sha256: string }>({
  maxSize: MAX_CACHED_HASHES,
  sizeCalculation: () => 1,
});

export function changedWhileRead(path: string): CordonError {
  return new CordonError("CONFLICT", `${path} changed while it was being read.`, {
    fix: "Wait for whatever is writing to the skill to finish, then try again.",
  });
}

/** Opens a regular file. The flags keep a link or FIFO swapped in from being followed or waited on. */
export function withRegularFile<T>(path: string, use: (descriptor: number, stats: BigIntStats) => T): T {
  const descriptor = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
  try {
    const stats = fstatSync(descriptor, { bigint: true });
    if (!stats.isFile()) throw changedWhileRead(path);
    return use(descriptor, stats);
  } finally {
    closeSync(descriptor);
  }
}

function stampOf(stats: BigIntStats): string {
  // On Windows, some releases of Node give a path and its open file different device numbers.
  return `${onWindows() ? "" : stats.dev}:${stats.ino}:${stats.size}:${stats.mtimeNs}:${stats.ctimeNs}`;
}

/** A file changed in the current tick can change again and keep its stamp, so its hash is not kept. */
function hasSettled(stats: BigIntStats): boolean {
  const wait = stats.ctimeNs % 1_000_000_000n === 0n ? SETTLE_MS.wholeSeconds : SETTLE_MS.fineClock;
  return Date.now() - Number(stats.ctimeMs) > wait;
}

/** The hash of the file that `stats` describes. An unchanged file is read only once. */
export function hashFile(path: string, stats: BigIntStats): string {
  const stamp = stampOf(stats);
  const known = hashes.get(path);
  if (known?.stamp === stamp) return known.sha256;

  const settled = hasSettled(stats);
  const sha256 = withRegularFile(path, (descriptor) => {
    const hash = createHash("sha256");
    let left = Number(stats.size);
    const chunk = Buffer.allocUnsafe(Math.min(left, CHUNK_BYTES));
    while (left > 0) {
      const count = readSync(descriptor, chunk);
      if (count === 0) break;
      hash.update(chunk.subarray(0, count));
      left -= count;
    }
    if (left !== 0 || stampOf(fstatSync(descriptor, { bigint: true })) !== stamp)
      throw changedWhileRead(path);
    return hash.digest("hex");
  });
  if (settled) hashes.set(path, { stamp, sha256 });
  return sha256;
}
