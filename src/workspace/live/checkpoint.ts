// The state of a folder before a live run. A project may have a million entries, so each is kept small.
import { isUtf8 } from "node:buffer";
import { type BigIntStats, readlinkSync } from "node:fs";
import { PACKAGE_FOLDERS } from "../../policy/index.js";
import type { Attributes } from "../attributes.js";
import { type FileState, inodeOf, UNHASHED } from "../file-state.js";
import { onDisk } from "../names.js";

export interface SavedEntry {
  stamp: string;
  /** The state of anything but a file. A file's is in its stamp. */
  state?: FileState;
  xattrs?: Attributes["xattrs"];
  /** The name of the file in the store that has its content. Without one, undo cannot restore it. */
  copy?: string;
  /** Where the content starts, if that file is a pack of many. */
  at?: number;
  /** The copy is a hard link to a pack of git's, and so is good only if its checksum is. */
  isLinked?: boolean;
  /** Its stamp may miss a change, so its content has to be compared. */
  isUnsettled?: boolean;
}

/** A writable folder, and what is known of it before the run starts. Paths are relative to `root`. */
export interface Scope {
  root: string;
  /** What is neither saved nor swept: read-only entries, and what other mounts cover. */
  leftOut: Set<string>;
  /** The paths that are protected wherever they are, even among installed packages. */
  guarded: string[];
}

/** Plain data, since another process may have to finish the run. */
export interface Checkpoint extends Scope {
  /** The folder of the copies. */
  store: string;
  entries: Map<string, SavedEntry>;
  /** Folders whose content was not saved, since tools can make it again. Each has its change time. */
  rebuildable: Map<string, bigint>;
  /** What changed between the run's start and the moment when it was saved. */
  late: string[];
  /** Is filled while the run lasts, as a layer's `before.shared`. */
  shared?: Set<string>;
}

/** A folder's dates change with its entries, which are compared for themselves. */
export function stampFor(stats: BigIntStats): string {
  if (stats.isDirectory()) return `folder ${stats.mode}`;
  const { size, dev, ino, mode, mtimeNs, uid, gid, ctimeNs } = stats;
  return [size, dev, ino, mode, mtimeNs, uid, gid, ctimeNs].join(" ");
}

export const sizeOf = ({ stamp }: SavedEntry): number => Number.parseInt(stamp, 10) || 0;

/** A file's hash is left out until it is needed. */
export function stateOf(entry: SavedEntry | undefined): FileState {
  if (entry === undefined || entry.state) return entry?.state ?? null;
  const [size, dev, ino, mode, mtime, uid, gid] = entry.stamp.split(" ");
  return {
    ...{ type: "file", sha256: UNHASHED, size: Number(size), inode: `${dev}:${ino}` },
    ...{ mode: Number(mode) & 0o7777, mtime, uid: Number(uid), gid: Number(gid) },
    ...(entry.xattrs && { xattrs: entry.xattrs }),
  };
}

/** The state of an entry without reading a file's content. `unread` stands for the hash, and equals no real one. */
export function unreadState(
  file: string,
  stats: BigIntStats,
  attributes: Attributes,
  unread: string,
): FileState {
  if (stats.isDirectory()) return { type: "folder", ...attributes };
  if (stats.isFile())
    return { type: "file", ...attributes, sha256: unread, size: Number(stats.size), inode: inodeOf(stats) };
  if (!stats.isSymbolicLink()) return { type: "other" };
  try {
    const target = readlinkSync(onDisk(file), "buffer");
    const bytes = isUtf8(target) ? undefined : target.toString("base64");
    return { type: "link", target: target.toString(), bytes, ...attributes };
  } catch {
    // It has just been replaced, and will be looked at again.
    return { type: "other" };
  }
}

const IN_PACKAGES = new RegExp(`^(.*?/)??(${[...PACKAGE_FOLDERS].join("|")})(?=/)`, "s");

/** The folder of installed packages that holds a path. What is in one is passed over, unless it is guarded. */
export function packagesAround({ guarded }: Scope, path: string): string | undefined {
  const folder = IN_PACKAGES.exec(path)?.[0];
  if (folder === undefined) return undefined;
  const isOnTheWay = guarded.some((one) => `${one}/`.startsWith(`${path}/`) || path.startsWith(`${one}/`));
  return isOnTheWay ? undefined : folder;
}
