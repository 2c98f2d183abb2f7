// The host's half of guest/launch.pl.
import { join } from "node:path";
import { CordonError } from "../../errors.js";
import type { TerminalRequest } from "../job.js";
import type { SandboxPlan } from "../plan.js";
import type { Attempt } from "../request.js";
import { watchSettings } from "./attempts.js";
import { type PinMessage, type PinRequest, pinSettings } from "./pins.js";
import { commandFilter, systemCallFilter } from "./seccomp.js";
import { architecture, type Syscall } from "./syscalls.js";
import { type WatchedCall, watchedCalls } from "./watched-calls.js";

/** The command's pipes to the host besides its standard streams. */
export interface Channels {
  /** Descriptor 3. */
  result: boolean;
  /** Descriptor 9, on which a worker says that it is ready or that a call is over. */
  reports: boolean;
  /** The caller controls the command as a shell does a job, and the sandbox ends with it. */
  job?: { terminal?: TerminalRequest };
}

type CommandMessage =
  | { event: "attempt"; action: Attempt["action"]; hex: string; by: string }
  | { event: "broken"; hex: string }
  | { event: "unstartable"; errno: number };

type JoinedMessage =
  | CommandMessage
  | { event: "pipe" | "started" | "refused" | "gone" }
  | { event: "ended"; status: number; isLast: boolean };

export type LauncherMessage =
  | CommandMessage
  | { event: "joined"; id: number; message: JoinedMessage }
  | { event: "ready"; watched: boolean }
  | { event: "connect"; id: number; hex: string; port: number }
  | { event: "listening"; port: number }
  | { event: "nameServer" }
  | { event: "waiting" }
  | { event: "terminal" | "suspended" }
  | { event: "listener"; port: number }
  | { event: "dialled"; id: number; connected: boolean }
  | { event: "unhidden"; hex: string }
  | { event: "survivor"; hex: string }
  | { event: "returned"; status: number }
  | { event: "wrote"; hex: string; isTree: boolean }
  | PinMessage
  | { event: "exit"; status: number; peakKb: number };

/** The launcher matches these as text, so the order of their keys counts. */
export type LauncherRequest =
  | { dial: number; id: number }
  | { command: string }
  | { hide: string }
  | { answer: number; connected: boolean }
  | { forget: true }
  | { saved: true }
  | PinRequest
  | { rows: number; columns: number }
  | { signal: number }
  | { suspended: boolean }
  | { join: number; pipes: number; hex: string }
  | { signal: "TERM" | "KILL"; id: number };

const LAUNCHER_CALLS: Syscall[] = [
  ...(["capset", "close", "dup3", "execve", "getrandom", "getrusage", "mount"] as const),
  ...(["prctl", "prlimit64", "seccomp", "sendmsg", "setsid", "unshare", "write"] as const),
  ...(["faccessat", "ioctl", "pidfd_getfd", "pidfd_open", "ppoll", "recvmsg", "statfs"] as const),
  ...(["process_vm_readv", "process_vm_writev", "ptrace", "setitimer", "tkill"] as const),
  ...(["lgetxattr", "llistxattr", "lremovexattr", "lsetxattr", "statx", "utimensat"] as const),
];
const FIRST_UNPRIVILEGED_PORT = 1024;
const RESOURCE = { cpu: 0, fileSize: 1, core: 4, processes: 6 };

type Settings = Record<string, (string | number)[]>;

const assignments = (variables = {}) => Object.entries(variables).map(([name, value]) => `${name}=${value}`);

/** The settings of one command. A sandbox that was started ahead, or that takes later commands, is sent these. */
export function commandSettings({ command, cwd, env }: SandboxPlan): Settings {
  const [program = ""] = command;
  return {
    cwd: [cwd],
    program: program.includes("/")
      ? [program]
      : (env.PATH ?? "").split(":").map((folder) => join(folder, program)),
    argument: command,
    variable: assignments(env),
  };
}

export function launcherSettings(
  plan: SandboxPlan,
  options: Channels & { sealDevices: boolean; cgroupFds: number[]; waits: boolean },
): string {
  const arch = architecture();
  const { limits, loopback } = plan;
  const isLive = plan.live !== undefined;
  const hasCgroup = options.cgroupFds.length > 0;
  // A cgroup counts refusals for the whole sandbox, which says nothing about one command of several.
  const calls = watchedCalls(arch, { hasCgroup: hasCgroup && !plan.outlastsCommand, isLive });
  // One more, for the launcher. The kernel checks this limit before the cgroup's, and only the cgroup records a
  // refusal. So beside a cgroup it is a backstop, with room for every task to be starting another at once.
  const tasks = limits.processes * (hasCgroup ? 2 : 1) + 1;
  const filterFor = (name: string, watched: WatchedCall[]) => {
    const { program, keyOffsets } = commandFilter(arch, { programs: plan.programs, watched });
    return { [`${name}.filter`]: [program.toString("hex")], [`${name}.keyOffset`]: keyOffsets };
  };
  const terminal = options.job?.terminal;
  const fileBytes = limits.fileMb * 2 ** 20;
  // The kernel's CPU limit is for a process's whole life, and a worker's spans many calls.
  const cpu = options.reports ? 0 : Math.ceil(limits.cpuSeconds ?? 0);

  return formatSettings({
    ...Object.fromEntries(LAUNCHER_CALLS.map((name) => [`syscall.${name}`, [arch.number(name)]])),
    filter: [systemCallFilter(arch, { unixSockets: plan.programs, isLive }).toString("hex")],
    ...filterFor("watched", calls),
    ...filterFor("unwatched", []),
    watch: calls.map(({ number, action, folder, name, flags }) =>
      [number, action, folder, name, flags].join(" "),
    ),
    ...watchSettings(plan),
    rlimit: [
      // A core limit of 1, unlike 0, also stops the kernel from piping a dump to a program on the host.
      `${RESOURCE.core} 1 1`,
      `${RESOURCE.fileSize} ${fileBytes} ${fileBytes}`,
      `${RESOURCE.processes} ${tasks} ${tasks}`,
      // A backstop: the watcher, which sums the whole tree, comes first.
      ...(cpu > 0 ? [`${RESOURCE.cpu} ${cpu + 1} ${cpu + 2}`] : []),
    ],
    cgroup: options.cgroupFds,
    result: [Number(options.result)],
    reports: [Number(options.reports)],
    sealDevices: [Number(options.sealDevices)],
    outlastsCommand: [Number(plan.outlastsCommand === true && !options.job)],
    job: [Number(options.job !== undefined)],
    terminal: terminal ? [`${terminal.rows} ${terminal.columns}`] : [],
    terminalDescriptor: terminal?.descriptors ?? [],
    ...pinSettings(plan, arch),
    liveFolder: plan.live?.folders ?? [],
    isSaving: [Number(plan.live?.isSaving === true)],
    listen: loopback ? [loopback.proxyPort] : [],
    ownAddress: loopback ? [loopback.ownAddress] : [],
    hostPort: loopback?.hostPorts ?? [],
    "unwatched.listen": loopback?.hostPorts.filter((port) => port >= FIRST_UNPRIVILEGED_PORT) ?? [],
    "unwatched.variable": assignments(loopback?.unwatchedEnv),
    ...(!options.waits && commandSettings(plan)),
  });
}

export function formatSettings(settings: Settings): string {
  const lines = Object.entries(settings).flatMap(([key, values]) => values.map((value) => `${key}=${value}`));
  if (lines.some((line) => line.includes("\0"))) {
    throw new CordonError("BAD_INPUT", "An argument or a variable holds a NUL character.", {
      fix: "Remove it.",
    });
  }
  return lines.join("\0");
}
