// Which files are open. A program that is writing a file would go on writing to the old one if it were replaced.
import { type BigIntStats, closeSync, constants, fstatSync, openSync, readdirSync, statSync } from "node:fs";
import { orUndefined } from "../errors.js";
import { inodeOf } from "./file-state.js";
import { callLibc, IS_MAC, isLeaseRefused } from "./libc.js";
import { onDisk, statsAt } from "./names.js";

/** Sizes and offsets in a Mac's `struct proc_fdinfo` and `struct vnode_fdinfo`. */
const DESCRIPTORS = { flavor: 1, most: 65_536, file: 1 };
const FILE_INFO = { flavor: 1, bytes: 176, writing: 2, deviceAt: 24, inodeAt: 32 };
const MAX_PROCESSES = 32_768;

/** Processes and descriptors come and go while they are listed, and other users' cannot be read. */
const orNothing = <T>(list: () => T[]): T[] => orUndefined(list) ?? [];

function writtenOnLinux(): string[] {
  const ofProcess = (folder: string): string[] =>
    readdirSync(folder).flatMap((fd) =>
      // The mode of the link in /proc says how the file was opened.
      orNothing(() =>
        (statsAt(`${folder}/${fd}`)?.mode ?? 0n) & 0o200n
          ? [inodeOf(statSync(`${folder}/${fd}`, { bigint: true }))]
          : [],
      ),
    );
  const pids = readdirSync("/proc").filter(Number);
  return pids.flatMap((pid) => orNothing(() => ofProcess(`/proc/${pid}/fd`)));
}

function writtenOnMac(): string[] {
  const pids = new Int32Array(MAX_PROCESSES);
  const descriptors = new Int32Array(2 * DESCRIPTORS.most);
  const info = Buffer.alloc(FILE_INFO.bytes);
  const written: string[] = [];
  for (const pid of pids.subarray(0, Math.max(callLibc("listProcesses", pids, pids.byteLength), 0))) {
    const bytes = callLibc("processInfo", pid, DESCRIPTORS.flavor, 0, descriptors, descriptors.byteLength);
    for (let at = 0; at < bytes / descriptors.BYTES_PER_ELEMENT; at += 2) {
      if (descriptors[at + 1] !== DESCRIPTORS.file) continue;
      const filled = callLibc("descriptorInfo", pid, descriptors[at], FILE_INFO.flavor, info, info.length);
      if (filled > 0 && info.readUInt32LE(0) & FILE_INFO.writing)
        written.push(`${info.readInt32LE(FILE_INFO.deviceAt)}:${info.readBigUInt64LE(FILE_INFO.inodeAt)}`);
    }
  }
  return written;
}

/** Tells whether any process has a file open for writing. Without leases, it lists all processes' files once. */
export function writerFinder(): (path: string, stats: BigIntStats | undefined) => boolean {
  let written: Set<string> | undefined;
  return (path, stats) => {
    if (!stats?.isFile()) return false;
    const [fd] = IS_MAC
      ? []
      : orNothing(() => [openSync(onDisk(path), constants.O_RDONLY | constants.O_NONBLOCK)]);
    const isRefused = fd === undefined ? undefined : isLeaseRefused(fd);
    if (fd !== undefined) closeSync(fd);
    if (isRefused !== undefined) return isRefused;
    written ??= new Set(IS_MAC ? writtenOnMac() : writtenOnLinux());
    return written.has(inodeOf(stats));
  };
}

/** The files that this process has open. Closing another descriptor of one would release its locks on it. */
export const ownOpenFiles = (): Set<string> =>
  new Set(
    readdirSync(IS_MAC ? "/dev/fd" : "/proc/self/fd").flatMap((fd) =>
      orNothing(() => [inodeOf(fstatSync(Number(fd), { bigint: true }))]),
    ),
  );
