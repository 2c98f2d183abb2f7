// The system calls on files that Node does not offer. Unless it says so, none follows a link at the end of a path.
import { constants, statSync } from "node:fs";
import { createRequire } from "node:module";
import { constants as system } from "node:os";
import { getSystemErrorName } from "node:util";
import type Koffi from "koffi";
import { onDisk } from "./names.js";

export const IS_MAC = process.platform === "darwin";

const AT_FDCWD = IS_MAC ? -2 : -100;
const AT_SYMLINK_NOFOLLOW = IS_MAC ? 0x20 : 0x100;
const MKNODAT = process.arch === "x64" ? 259 : 33;
const STATX = { call: process.arch === "x64" ? 332 : 291, inodeAndChangeTime: 0x180 };
const LOCK = { shared: 1, exclusive: 2, withoutWaiting: 4 };
const LEASE = { setSignal: 10, set: 1024, read: 0 };
const XATTR_NOFOLLOW = 1;
const COPYFILE_ACL = 1;

/** A Mac's calls on attributes take more arguments, which Linux ignores. */
const CALLS = {
  list: `long ${IS_MAC ? "" : "l"}listxattr(const char *path, void *names, size_t size, int options)`,
  get: `long ${IS_MAC ? "" : "l"}getxattr(const char *path, const char *name, void *value, size_t size, int at, int options)`,
  set: `int ${IS_MAC ? "" : "l"}setxattr(const char *path, const char *name, void *value, size_t size, int at, int options)`,
  remove: `int ${IS_MAC ? "" : "l"}removexattr(const char *path, const char *name, int options)`,
  utimensat: "int utimensat(int folder, const char *path, void *times, int flags)",
  flock: "int flock(int fd, int operation)",
  prctl: "int prctl(int option, long argument)",
  advise: "int posix_fadvise(int fd, long offset, long length, int advice)",
  fsync: "int fsync(int fd)",
  syncfs: "int syncfs(int fd)",
  fcntl: "int fcntl(int fd, int command, long argument)",
  // Older C libraries export no mknod symbol.
  mknodat: "long syscall(long number, long folder, const char *path, long mode, long device)",
  statx: "long syscall(long number, long folder, const char *path, long flags, long mask, void *result)",
  copyfile: "int copyfile(const char *from, const char *to, void *state, uint32_t flags)",
  listProcesses: "int proc_listallpids(void *pids, int size)",
  processInfo: "int proc_pidinfo(int pid, int flavor, uint64_t argument, void *info, int size)",
  descriptorInfo: "int proc_pidfdinfo(int pid, int fd, int flavor, void *info, int size)",
};

let koffi: typeof Koffi | undefined;
const bound = new Map<string, (...values: unknown[]) => number>();

export function callLibc(name: keyof typeof CALLS, ...values: unknown[]): number {
  const loaded: typeof Koffi = koffi ?? createRequire(import.meta.url)("koffi");
  koffi = loaded;
  const work = bound.get(name) ?? loaded.load(null).func(CALLS[name]);
  bound.set(name, work);
  return work(...values);
}

const lastError = (): string => getSystemErrorName(-(koffi?.errno() ?? 0));

function checked(result: number, what: string): void {
  if (result >= 0) return;
  const code = lastError();
  throw Object.assign(new Error(`${what} failed: ${code}`), { code });
}

function cString(path: string): string | Buffer {
  const bytes = onDisk(path);
  return typeof bytes === "string" ? bytes : Buffer.concat([bytes, Buffer.alloc(1)]);
}

/** These calls give the size when they are given no room. */
function sized(read: (room: Buffer | null, size: number) => number): Buffer | undefined {
  const size = read(null, 0);
  if (size <= 0) return size === 0 ? Buffer.alloc(0) : undefined;
  const room = Buffer.alloc(size);
  const filled = read(room, size);
  return filled < 0 ? undefined : room.subarray(0, filled);
}

export const listXattrs = (path: string): string[] =>
  (sized((room, size) => callLibc("list", cString(path), room, size, XATTR_NOFOLLOW)) ?? "")
    .toString()
    .split("\0")
    .filter(Boolean);

export const getXattr = (path: string, name: string): Buffer | undefined =>
  sized((room, size) => callLibc("get", cString(path), name, room, size, 0, XATTR_NOFOLLOW));

export const setXattr = (path: string, name: string, value: Buffer): void =>
  checked(callLibc("set", cString(path), name, value, value.length, 0, XATTR_NOFOLLOW), `Setting ${name}`);

export const removeXattr = (path: string, name: string): void =>
  checked(callLibc("remove", cString(path), name, XATTR_NOFOLLOW), `Removing ${name}`);

/** Whether the file system of a folder that the caller owns has users' extended attributes. */
export function hasUserXattrs(folder: string): boolean {
  try {
    setXattr(folder, "user.cordon", Buffer.alloc(1));
    return true;
  } catch {
    return false;
  }
}

/** Node's own call rounds to a microsecond. */
export function setTimes(path: string, atimeNs: bigint, mtimeNs: bigint): void {
  const second = 1_000_000_000n;
  const split = (ns: bigint): bigint[] => {
    const rest = ((ns % second) + second) % second;
    return [(ns - rest) / second, rest];
  };
  const times = BigInt64Array.from([...split(atimeNs), ...split(mtimeNs)]);
  checked(callLibc("utimensat", AT_FDCWD, cString(path), times, AT_SYMLINK_NOFOLLOW), "Setting a date");
}

const statxWords = new Uint32Array(64);

/** Takes half the time of `statSync`, which makes four dates for each call. Like that, it follows a link. */
export function changeStamp(path: string): { dev: number; ino: number; ctimeMs: number } {
  const wanted = STATX.inodeAndChangeTime;
  const word = (offset: number): number => statxWords[offset / 4] ?? 0;
  const hasFailed = IS_MAC || callLibc("statx", STATX.call, AT_FDCWD, path, 0, wanted, statxWords) < 0;
  if (hasFailed || (word(0) & wanted) !== wanted) return statSync(path);
  return {
    dev: word(136) * 2 ** 20 + word(140),
    ino: word(32) + word(36) * 2 ** 32,
    ctimeMs: (word(96) + word(100) * 2 ** 32) * 1000 + word(104) / 1e6,
  };
}

/** A Mac's access lists are not extended attributes. */
export function copyMacAccessList(from: string, to: string): void {
  if (IS_MAC) callLibc("copyfile", cString(from), cString(to), null, COPYFILE_ACL);
}

/** Creates the marker with which an overlay hides a lower entry. */
export const makeWhiteout = (path: string): void =>
  checked(callLibc("mknodat", MKNODAT, AT_FDCWD, cString(path), constants.S_IFCHR, 0), "mknod");

/** Has Linux start to read the first bytes of a file, without waiting for them. */
export function readAhead(fd: number, bytes: number): void {
  const WILL_NEED = 3;
  callLibc("advise", fd, 0, bytes, WILL_NEED);
}

/** Has Linux kill this process when its parent ends. */
export function dieWithParent(): void {
  const SET_PARENT_DEATH_SIGNAL = 1;
  checked(callLibc("prctl", SET_PARENT_DEATH_SIGNAL, system.signals.SIGKILL), "prctl");
}

/** The kernel drops the lock when the descriptor is closed, or its process is killed. */
export function tryLock(fd: number, kind: "shared" | "exclusive"): boolean {
  const result = callLibc("flock", fd, LOCK[kind] | LOCK.withoutWaiting);
  if (result < 0 && lastError() === "EAGAIN") return false;
  checked(result, "Locking");
  return true;
}

/** Linux refuses a read lease on a file that is open for writing. Gives nothing where leases cannot be had. */
export function isLeaseRefused(fd: number): boolean | undefined {
  // Whoever opens the file during the lease sends this process a signal, and the default one would end it.
  if (IS_MAC || callLibc("fcntl", fd, LEASE.setSignal, system.signals.SIGURG) < 0) return undefined;
  if (callLibc("fcntl", fd, LEASE.set, LEASE.read) === 0) return false;
  return lastError() === "EAGAIN" ? true : undefined;
}

/** On a Mac, Node's own `fsync` also empties the drive's cache, which is too slow to do for every file. */
export function flush(fd: number, extent: "fsync" | "syncfs"): void {
  const result = callLibc(extent, fd);
  if (result < 0 && !["EINVAL", "ENOTSUP"].includes(lastError())) checked(result, "Writing to disk");
}
