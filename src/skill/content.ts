import { isUtf8 } from "node:buffer";
import { type BigIntStats, lstatSync, readdirSync, readFileSync, readlinkSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { CordonError, messageOf, systemCodeOf } from "../errors.js";
import { sha256Hex } from "../hash.js";
import { changedWhileRead, hashFile, withRegularFile } from "./file-hash.js";
import { OMITTED_NAMES, readLink, resolveInside } from "./links.js";
import { invalidSkill } from "./problems.js";
import type { OmittedPath, SkillContent, SkillFile } from "./skill.js";

const MAX_ENTRIES = 50_000;
const MAX_TOTAL_MIB = 1024;
const MAX_DEPTH = 40;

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
  const sha256 = hashFile(`${root}/${path}`, stats);
  return { path, size: Number(stats.size), sha256, executable: (stats.mode & 0o100n) !== 0n };
}

/** No path holds a NUL, so the fields cannot run together. Windows has no executable bit to cover. */
function digestOf(files: SkillFile[]): string {
  const records = files.map((file) => `${file.link ? "link" : "file"}\0${file.path}\0${file.sha256}\0`);
  return `sha256:${sha256Hex(records.join(""))}`;
}

const byPath = (a: { path: string }, b: { path: string }) => (a.path < b.path ? -1 : 1);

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

/** Lists and hashes a folder. Limits are checked before the first file is opened. */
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
