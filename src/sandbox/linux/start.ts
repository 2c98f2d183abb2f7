import { closeSync, openSync, readSync, statSync } from "node:fs";
import { Socket } from "node:net";
import { resolve } from "node:path";
import { builtFile } from "../../config/index.js";
import type { Layer } from "../../workspace/index.js";
import { INSIDE, type SandboxPlan } from "../plan.js";
import { AS_ROOT, bubblewrapArguments, type LayerMode, premountCommand } from "./bubblewrap.js";
import type { Cgroup } from "./cgroup.js";
import { Control } from "./control.js";
import { type Channels, launcherSettings } from "./launcher.js";
import { memoryFile, pipe, socketPair } from "./libc.js";
import type { SandboxPrograms } from "./requirements.js";
import { spawn } from "./spawn.js";
import { architecture } from "./syscalls.js";
import type { Workaround } from "./workarounds.js";

export type { Channels };

export interface Start {
  plan: SandboxPlan;
  layers: Layer[];
  mode: LayerMode;
  programs: SandboxPrograms;
  cgroup?: Cgroup;
  workarounds: Workaround[];
  channels: Channels;
  /** The launcher is not given the plan's command, and waits to be sent one. */
  waits: boolean;
}

export interface Started {
  /** bubblewrap's process id, which is also its group's. */
  pid: number;
  control: Control;
  /** What bubblewrap and the launcher say when they cannot set up. It closes when bubblewrap ends. */
  complaints: Socket;
  /** Call once. A socket starts reading when it is made, so its listeners must be attached in the same tick. */
  openPipes(): { stdin: Socket; stdout: Socket; stderr: Socket; result?: Socket; reports?: Socket };
  /** The launcher's process id on the host. Known once it reports ready. */
  launcherPid(): number;
  /** Call when bubblewrap has ended. */
  close(): void;
}

/** The first descriptor after those that guest/launch.pl expects at fixed numbers. */
const FIRST_FREE_FD = 10;

/** These count only in the sandbox's own namespaces, and the command gets none of them. */
const LAUNCHER_CAPABILITIES = ["SYS_ADMIN", "NET_ADMIN", "NET_BIND_SERVICE", "SYS_PTRACE"];
const SET_USER_ID = 0o4000;

/** The programs that prepare something and then become the next, of which the last is bubblewrap. */
function wordsBefore({ layers, mode, programs, cgroup, workarounds }: Start, bubblewrap: string): string[] {
  const words = [...(cgroup?.entry ?? [])];
  if (workarounds.includes("sealDevicesFirst")) {
    const calls = (["unshare", "mount"] as const).map((name) => String(architecture().number(name)));
    words.push(programs.perl, builtFile("guest", "seal_devices.pl"), ...calls);
  }
  if (mode === "premounted overlay" && programs.premount) {
    const { unshare, mount } = programs.premount;
    const asRoot = workarounds.includes("premountInBubblewrap")
      ? [bubblewrap, ...AS_ROOT]
      : [unshare, "-Urm"];
    words.push(...asRoot, ...premountCommand(layers, mount));
  }
  return words;
}

/** Starts bubblewrap in a process group of its own, with no variables and only the descriptors listed here. */
export function startBubblewrap(options: Start): Started {
  const { plan, layers, mode, programs, channels, waits, workarounds } = options;
  const joinFds = options.cgroup?.joinFds ?? [];
  const theirs: number[] = [...joinFds];
  const ours: number[] = [];
  const extra: number[] = [];
  const pass = (fd: number): number => FIRST_FREE_FD + extra.push(fd) - 1;
  const owned = (list: number[], fd: number): number => list[list.push(fd) - 1] ?? fd;
  const channel = (towards: "command" | "host"): { child: number; host: number } => {
    const { read, write } = pipe();
    const [child, host] = towards === "command" ? [read, write] : [write, read];
    return { child: owned(theirs, child), host: owned(ours, host) };
  };
  const pair = (type: Parameters<typeof socketPair>[0]): { child: number; host: number } => {
    const [child, host] = socketPair(type);
    return { child: owned(theirs, child), host: owned(ours, host) };
  };

  try {
    const [stdin, stdout, stderr] = [channel("command"), channel("host"), channel("host")];
    const result = channels.result ? channel("host") : undefined;
    const reports = channels.reports ? channel("host") : undefined;
    const info = owned(ours, memoryFile(""));
    const ownsDevices = statSync("/dev/null").uid === process.getuid?.();
    const sealDevices = ownsDevices && !workarounds.includes("sealDevicesFirst");
    const cgroupFds = joinFds.map(pass);
    const settings = owned(
      theirs,
      memoryFile(launcherSettings(plan, { ...channels, sealDevices, cgroupFds, waits })),
    );
    const share = (content: string | Buffer): number => pass(owned(theirs, memoryFile(content)));
    const bubblewrap = resolve("/", programs.bubblewrap);
    // Such a bubblewrap gives capabilities to nobody but root.
    const isSetuid = (statSync(bubblewrap).mode & SET_USER_ID) !== 0;
    const command = [
      ...bubblewrapArguments({ plan, layers, mode, share }),
      ...(isSetuid && !ownsDevices
        ? []
        : LAUNCHER_CAPABILITIES.flatMap((name) => ["--cap-add", `CAP_${name}`])),
      ...["--info-fd", String(pass(info)), "--", programs.perl, `${INSIDE.guest}/launch.pl`],
    ];
    // The command's streams are not bubblewrap's own, which it would hold open and mix its errors into.
    const [handed, lines, complaints] = [pair("packets"), pair("stream"), channel("host")];
    const nowhere = owned(theirs, openSync("/dev/null", "w"));
    const pid = spawn(
      [...wordsBefore(options, bubblewrap), bubblewrap, ...command],
      [
        ...[handed.child, nowhere, complaints.child, result?.child, lines.child, settings],
        ...[stdin.child, stdout.child, stderr.child, reports?.child, ...extra],
      ],
    );
    const reader = (fd: number): Socket => new Socket({ fd, readable: true, writable: false });
    return {
      pid,
      control: new Control(lines.host, handed.host),
      complaints: reader(complaints.host),
      openPipes: () => ({
        stdin: new Socket({ fd: stdin.host, readable: false, writable: true }),
        stdout: reader(stdout.host),
        stderr: reader(stderr.host),
        result: result && reader(result.host),
        reports: reports && reader(reports.host),
      }),
      launcherPid() {
        const text = Buffer.alloc(1024);
        return JSON.parse(text.toString("utf8", 0, readSync(info, text, 0, text.length, 0)))["child-pid"];
      },
      close: () => [info, handed.host].forEach(closeSync),
    };
  } catch (error) {
    for (const fd of ours) closeSync(fd);
    throw error;
  } finally {
    for (const fd of theirs) closeSync(fd);
  }
}
