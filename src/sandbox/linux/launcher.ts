// The host's half of guest/launch.pl.
import { join } from "node:path";
import { CordonError } from "../../errors.js";
import type { SandboxPlan } from "../plan.js";
import { noExecFilter, systemCallFilter } from "./seccomp.js";
import { architecture, type Syscall } from "./syscalls.js";

export type LauncherMessage =
  | { event: "ready" }
  | { event: "listener"; port: number }
  | { event: "dialled"; id: number; connected: boolean }
  | { event: "unhidden"; hex: string }
  | { event: "broken"; hex: string }
  | { event: "unstartable"; errno: number }
  | { event: "exit"; status: number; peakKb: number };

const LAUNCHER_CALLS: Syscall[] = [
  ...(["capset", "close", "dup3", "execve", "getrandom", "getrusage", "mount"] as const),
  ...(["prctl", "prlimit64", "seccomp", "sendmsg", "setsid", "unshare", "write"] as const),
];
const RESOURCE = { cpu: 0, fileSize: 1, core: 4, processes: 6 };

export function launcherSettings(
  plan: SandboxPlan,
  options: { result: boolean; reports: boolean; sealDevices: boolean; cgroupFds: number[] },
): string {
  const arch = architecture();
  const { limits, command, env } = plan;
  const [program = ""] = command;
  const noExec = plan.programs ? undefined : noExecFilter(arch);
  const fileBytes = limits.fileMb * 2 ** 20;
  // The kernel's CPU limit is for a process's whole life, and a worker's spans many calls.
  const cpu = options.reports ? 0 : Math.ceil(limits.cpuSeconds ?? 0);

  const settings: Record<string, (string | number)[]> = {
    ...Object.fromEntries(LAUNCHER_CALLS.map((name) => [`syscall.${name}`, [arch.number(name)]])),
    filter: [systemCallFilter(arch, { unixSockets: plan.programs }).toString("hex")],
    noExecFilter: noExec ? [noExec.program.toString("hex")] : [],
    keyOffset: noExec?.keyOffsets ?? [],
    rlimit: [
      // A core limit of 1, unlike 0, also stops the kernel from piping a dump to a program on the host.
      `${RESOURCE.core} 1 1`,
      `${RESOURCE.fileSize} ${fileBytes} ${fileBytes}`,
      // One more, for the launcher.
      `${RESOURCE.processes} ${limits.processes + 1} ${limits.processes + 1}`,
      // A backstop: the watcher, which sums the whole tree, comes first.
      ...(cpu > 0 ? [`${RESOURCE.cpu} ${cpu + 1} ${cpu + 2}`] : []),
    ],
    cgroup: options.cgroupFds,
    result: [Number(options.result)],
    reports: [Number(options.reports)],
    sealDevices: [Number(options.sealDevices)],
    listen: plan.listenPorts,
    cwd: [plan.cwd],
    program: program.includes("/")
      ? [program]
      : (env.PATH ?? "").split(":").map((folder) => join(folder, program)),
    argument: command,
    variable: Object.entries(env).map(([name, value]) => `${name}=${value}`),
  };
  const lines = Object.entries(settings).flatMap(([key, values]) => values.map((value) => `${key}=${value}`));
  if (lines.some((line) => line.includes("\0"))) {
    throw new CordonError("BAD_INPUT", "An argument or a variable holds a NUL character.", {
      fix: "Remove it.",
    });
  }
  return lines.join("\0");
}
