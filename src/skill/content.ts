// Lists a skill's files and hashes them, so that what is read later is what the digest covers.
import { isUtf8 } from "node:buffer";
import { createHash } from "node:crypto";
import {
  type BigIntStats,
  closeSync,
  constants,
  fstatSync,
  lstatSync,
  openSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  readSync,
  realpathSync,
} from "node:fs";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import { CordonError, messageOf, systemCodeOf } from "../errors.js";
import { sha256Hex } from "../hash.js";
import { onWindows } from "../policy/index.js";
import { OMITTED_NAMES, readLink, resolveInside } from "./links.js";
import { invalidSkill } from "./problems.js";
import type { OmittedPath, SkillContent, SkillFile } from "./skill.js";

/** @limit Files and folders in a skill */
const MAX_ENTRIES = 50_000;
/** @limit A skill */
const MAX_TOTAL_MIB = 1024;
/** @limit Folder depth in a skill */
const MAX_DEPTH = 40;
const MAX_CACHED_HASHES = 100_000;
const CHUNK_BYTES = 1024 * 1024;
/** Longer than one tick of a file system's clock: most tick every few milliseconds, FAT every 2 s. */
const SETTLE_MS = { fineClock: 100, wholeSeconds: 3000 };

interface Listing {
  root: string;
  found: { path: string; stats: BigIntStats }[];
  omitted: OmittedPath[];
  entries: number;
  bytes: number;
}

function refuse(listing: Listing, path: string, message: string): never {
  throw invalidSkill(listing.root, [{ file: join(listing.root, path), line: 1, message }]);
}

function listFolder(listing: Listing, folder: string, depth: number): void {
  if (depth > MAX_DEPTH) refuse(listing, folder, `a skill's folders may nest at most ${MAX_DEPTH} deep`);
  for (const rawName of readdirSync(join(listing.root, folder), "buffer")) {
    const name = rawName.toString();
    const path = folder ? `${folder}/${name}` : name;
    // Two such names could decode to the same text, and one file would hide behind the other.
    if (!isUtf8(rawName)) refuse(listing, path, "the file's name is not UTF-8; rename it");
    if (++listing.entries > MAX_ENTRIES) {
      refuse(listing, "", `a skill may hold at most ${MAX_ENTRIES} files and folders`);
    }
    const reason = OMITTED_NAMES.get(name);
    if (reason) listing.omitted.push({ path, reason });
    else listEntry(listing, path, depth);
  }
}

function listEntry(listing: Listing, path: string, depth: number): void {
  const absolute = `${listing.root}/${path}`;
  const stats = lstatSync(absolute, { bigint: true });
  if (stats.isDirectory()) {
    listFolder(listing, path, depth + 1);
  } else if (stats.isFile()) {
    listing.bytes += Number(stats.size);
    if (listing.bytes > MAX_TOTAL_MIB * 1024 * 1024) {
      refuse(listing, path, `a skill's files may add up to at most ${MAX_TOTAL_MIB} MiB`);
    }
    listing.found.push({ path, stats });
  } else if (stats.isSymbolicLink()) {
    if (!isUtf8(readlinkSync(absolute, "buffer"))) refuse(listing, path, "the link's target is not UTF-8");
    const resolution = resolveInside(listing.root, path);
    if ("refused" in resolution) listing.omitted.push({ path, reason: resolution.refused });
    else listing.found.push({ path, stats });
  } else {
    listing.omitted.push({ path, reason: "special file" });
  }
}

function describeFile(root: string, path: string, stats: BigIntStats): SkillFile {
  if (stats.isSymbolicLink()) {
    const link = readLink(`${root}/${path}`);
    return { path, size: Buffer.byteLength(link), sha256: sha256Hex(link), executable: false, link };
  }
  const sha256 = cachedHash(`${root}/${path}`, stats);
  return { path, size: Number(stats.size), sha256, executable: (stats.mode & 0o100n) !== 0n };
}

/**
 * The digest is SHA-256 over `KIND NUL PATH NUL HASH NUL` for each entry, sorted by the path's UTF-16 code
 * units. `KIND` is `file` or `link`, and `HASH` is the hex SHA-256 of the bytes or the link's target. Modes
 * are left out, since Windows has none.
 */
export function digestOf(files: Pick<SkillFile, "link" | "path" | "sha256">[]): string {
  const records = files.map((file) => `${file.link ? "link" : "file"}\0${file.path}\0${file.sha256}\0`);
  return `sha256:${sha256Hex(records.join(""))}`;
}

export const byPath = (a: { path: string }, b: { path: string }) => (a.path < b.path ? -1 : 1);

export function realFolder(path: string): string {
  try {
    // The trailing dot makes a file fail too.
    return realpathSync.native(`${path}/.`);
  } catch (error) {
    const missing = ["ENOENT", "ENOTDIR"].includes(systemCodeOf(error) ?? "");
    throw new CordonError("NOT_FOUND", missing ? `There is no folder at ${path}.` : messageOf(error), {
      fix: "Give the path of a folder that you can read.",
      cause: error,
    });
  }
}

/**
 * A skill's content is every file in its folder, except `.git`, `__pycache__`, special files, and links that
 * are absolute, loop or lead outside it. Limits are checked before the first file is opened.
 */
export function readContent(folder: string): SkillContent {
  const root = realFolder(folder);
  const listing: Listing = { root, found: [], omitted: [], entries: 0, bytes: 0 };
  try {
    listFolder(listing, "", 0);
    const files = listing.found.sort(byPath).map(({ path, stats }) => describeFile(root, path, stats));
    return { root, digest: digestOf(files), files, omitted: listing.omitted.sort(byPath) };
  } catch (error) {
    if (error instanceof CordonError) throw error;
    const file = error instanceof Error && "path" in error ? String(error.path) : root;
    throw invalidSkill(root, [{ file, line: 1, message: `cannot be read: ${messageOf(error)}` }]);
  }
}

/** The bytes of a regular file, proven to be the ones that the digest covers. */
export function readSkillFile(content: Pick<SkillContent, "root">, file: SkillFile): Buffer {
  const path = join(content.root, file.path);
  const bytes = withRegularFile(path, (descriptor, stats) =>
    Number(stats.size) === file.size ? readFileSync(descriptor) : undefined,
  );
  if (!bytes || sha256Hex(bytes) !== file.sha256) throw changedWhileRead(path);
  return bytes;
}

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
function cachedHash(path: string, stats: BigIntStats): string {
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
