// The system calls that guest/watch.pl is told of, and how it reads each.
import type { Architecture, OlderSyscall, Syscall } from "./syscalls.js";

type Action =
  | ("open" | "write" | "stat" | "lstat" | "execute" | "mkdir" | "remove" | "rename")
  | ("connect" | "listen" | "fork" | "sigaction" | "setitimer")
  | ("link" | "make" | "chmod" | "truncate" | "touch");

/** `folder`, `name` and `flags` are the places of those arguments, or -1 where the call has none. */
export interface WatchedCall {
  number: number;
  action: Action;
  folder: number;
  name: number;
  flags: number;
}

type Reading = [action: Action, flags?: number];

/** These take a folder's descriptor, and then a name. */
const IN_A_FOLDER: Partial<Record<Syscall, Reading>> = {
  openat: ["open", 2],
  openat2: ["open"],
  newfstatat: ["stat", 3],
  statx: ["stat", 2],
  faccessat: ["stat"],
  faccessat2: ["stat", 3],
  execveat: ["execute"],
  mkdirat: ["mkdir"],
  unlinkat: ["remove"],
  renameat: ["rename"],
  renameat2: ["rename"],
};

const OTHERS: Partial<Record<Syscall, Reading>> = {
  chdir: ["stat"],
  execve: ["execute"],
  connect: ["connect"],
  listen: ["listen"],
  clone: ["fork"],
  setitimer: ["setitimer"],
  rt_sigaction: ["sigaction"],
};

const OLDER: Partial<Record<OlderSyscall, Reading>> = {
  open: ["open", 1],
  creat: ["write"],
  stat: ["stat"],
  lstat: ["lstat"],
  access: ["stat"],
  mkdir: ["mkdir"],
  rmdir: ["remove"],
  unlink: ["remove"],
  rename: ["rename"],
  fork: ["fork"],
  vfork: ["fork"],
};

/** The other calls that make or change an entry by its name, which are followed in a live workspace. */
function guardedCalls({ number, older }: Architecture): WatchedCall[] {
  const calls: [number: number | undefined, action: Action, folder: number, name: number][] = [
    [number("linkat"), "link", 0, 1],
    [older.link, "link", -1, 0],
    [number("symlinkat"), "make", 1, 2],
    [older.symlink, "make", -1, 1],
    [number("mknodat"), "make", 0, 1],
    [older.mknod, "make", -1, 0],
    [number("fchmodat"), "chmod", 0, 1],
    [number("fchmodat2"), "chmod", 0, 1],
    [older.chmod, "chmod", -1, 0],
    [number("truncate"), "truncate", -1, 0],
    [number("utimensat"), "touch", 0, 1],
  ];
  return calls.flatMap(([number, action, folder, name]) =>
    number === undefined ? [] : { number, action, folder, name, flags: -1 },
  );
}

/** New processes are watched only for their limit, so not where a cgroup reports that. */
export function watchedCalls(
  arch: Architecture,
  { hasCgroup, isLive }: { hasCgroup: boolean; isLive?: boolean },
): WatchedCall[] {
  const from = <Name extends string>(
    table: Partial<Record<Name, Reading>>,
    numberOf: (name: Name) => number | undefined,
    folder: number,
  ): WatchedCall[] =>
    (Object.entries(table) as [Name, Reading][]).flatMap(([call, [action, flags = -1]]) => {
      const number = numberOf(call);
      const isWatched = number !== undefined && !(action === "fork" && hasCgroup);
      return isWatched ? { number, action, folder, name: folder + 1, flags } : [];
    });
  return [
    ...from(IN_A_FOLDER, arch.number, 0),
    ...from(OTHERS, arch.number, -1),
    ...from(OLDER, (call) => arch.older[call], -1),
    ...(isLive ? guardedCalls(arch) : []),
  ];
}
