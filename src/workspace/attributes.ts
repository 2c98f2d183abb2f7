// What a file has besides its content, and copies that keep all of it.
import {
  type BigIntStats,
  chmodSync,
  closeSync,
  constants,
  copyFileSync,
  ftruncateSync,
  lchownSync,
  linkSync,
  lstatSync,
  openSync,
  readSync,
  writeSync,
} from "node:fs";
import { isDiskFull, systemCodeOf } from "../errors.js";
import { copyMacAccessList, getXattr, IS_MAC, listXattrs, removeXattr, setTimes, setXattr } from "./libc.js";
import { onDisk } from "./names.js";

/** A journal of format 1 has only the mode. */
export interface Attributes {
  mode: number;
  /** In nanoseconds. */
  mtime?: string;
  uid?: number;
  gid?: number;
  /** Extended attributes in base64, sorted by name. Linux keeps access lists in them. */
  xattrs?: Record<string, string>;
}

const CARRIED = IS_MAC
  ? /^(?!com\.apple\.(provenance|macl|lastuseddate))/
  : /^(user\.(?!overlay\.)|system\.posix_acl_)/;
/** A run must not leave these on a file: the overlay's own marks, and capabilities. */
const STRIPPED = /^(user\.overlay\.|security\.capability$)/;
const LABEL = "security.selinux";
const BLOCK_BYTES = 4096;
const ZEROS = Buffer.alloc(BLOCK_BYTES);

export function readAttributes(path: string, stats: BigIntStats): Attributes {
  const names = stats.isSymbolicLink() ? [] : listXattrs(path).filter((name) => CARRIED.test(name));
  const values = names.sort().map((name) => [name, getXattr(path, name)?.toString("base64") ?? ""]);
  return {
    mode: Number(stats.mode & 0o7777n),
    mtime: String(stats.mtimeNs),
    uid: Number(stats.uid),
    gid: Number(stats.gid),
    ...(names.length > 0 && { xattrs: Object.fromEntries(values) }),
  };
}

/** Not every file system has every attribute, and only root can give a file away. */
export function ifPossible(work: () => void): boolean {
  try {
    work();
    return true;
  } catch (error) {
    if (["ENOTSUP", "EPERM", "EINVAL", "EACCES", "ENOSYS"].includes(systemCodeOf(error) ?? "")) return false;
    throw error;
  }
}

export function setAttributes(path: string, wanted: Attributes, atimeNs?: bigint): void {
  const file = onDisk(path);
  const stats = lstatSync(file, { bigint: true });
  const { uid = Number(stats.uid), gid = Number(stats.gid), xattrs = {} } = wanted;
  const changesOwner = uid !== Number(stats.uid) || gid !== Number(stats.gid);
  if (changesOwner && !ifPossible(() => lchownSync(file, uid, gid)))
    ifPossible(() => lchownSync(file, -1, gid));

  if (!stats.isSymbolicLink()) {
    const unwanted = listXattrs(path).filter(
      (name) => STRIPPED.test(name) || (CARRIED.test(name) && !Object.hasOwn(xattrs, name)),
    );
    const missing = Object.entries(xattrs).filter(
      ([name, value]) => getXattr(path, name)?.toString("base64") !== value,
    );
    const changesXattrs = unwanted.length + missing.length > 0;
    if (changesXattrs) ifPossible(() => chmodSync(file, Number(stats.mode & 0o777n) | 0o200));
    for (const name of unwanted) ifPossible(() => removeXattr(path, name));
    // An access list sets the mode, which can take away the right to set the others. Its name sorts before theirs.
    for (const [name, value] of missing.reverse())
      ifPossible(() => setXattr(path, name, Buffer.from(value, "base64")));
    if (changesOwner || changesXattrs || Number(stats.mode & 0o7777n) !== wanted.mode)
      ifPossible(() => chmodSync(file, wanted.mode));
  }
  if (wanted.mtime !== undefined && wanted.mtime !== String(stats.mtimeNs))
    ifPossible(() => setTimes(path, atimeNs ?? stats.atimeNs, BigInt(wanted.mtime ?? 0)));
}

/** A file that was made in Cordon's folder has that folder's SELinux label. */
export function copyLabel(from: string, to: string): void {
  const label = IS_MAC ? undefined : getXattr(from, LABEL);
  if (label) ifPossible(() => setXattr(to, LABEL, label));
}

function copyWithHoles(from: string, to: string): void {
  const block = Buffer.allocUnsafe(256 * BLOCK_BYTES);
  const source = openSync(onDisk(from), "r");
  try {
    const target = openSync(onDisk(to), "wx", 0o600);
    try {
      let position = 0;
      for (let size = readSync(source, block); size > 0; position += size, size = readSync(source, block)) {
        for (let at = 0; at < size; at += BLOCK_BYTES) {
          const part = block.subarray(at, Math.min(at + BLOCK_BYTES, size));
          if (part.equals(ZEROS.subarray(0, part.length))) continue;
          for (let done = 0; done < part.length; )
            done += writeSync(target, part, done, part.length - done, position + at + done);
        }
      }
      ftruncateSync(target, position);
    } finally {
      closeSync(target);
    }
  } finally {
    closeSync(source);
  }
}

/** Copies a file's content to a path where there is nothing. Holes stay holes. */
export function copyContent(from: string, to: string): void {
  const { size, blocks } = lstatSync(onDisk(from));
  if (blocks * 512 + BLOCK_BYTES <= size) copyWithHoles(from, to);
  else copyFileSync(onDisk(from), onDisk(to), constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL);
  copyMacAccessList(from, to);
}

/** Some file systems have no hard links, and Linux allows none to a file that one may not write. */
export function tryLink(from: string, to: string): boolean {
  try {
    linkSync(onDisk(from), onDisk(to));
    return true;
  } catch (error) {
    if (isDiskFull(error)) throw error;
    return false;
  }
}
