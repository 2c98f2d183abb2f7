import { existsSync, mkdirSync, openSync, readFileSync, rmdirSync } from "node:fs";
import { join } from "node:path";
import type { Limits } from "../../policy/index.js";
import { findProgram, STANDARD_PATH } from "../host/programs.js";
import { type CgroupParents, prepareCgroupParents, writeSetting } from "./cgroup-parents.js";

export type KernelLimit = "memoryMb" | "processes";

/** Kernel-enforced limits on memory and tasks for one sandbox. */
export interface Cgroup {
  /** Descriptors to which a process writes "0" to join. The caller closes them. */
  joinFds: number[];
  /** The words to put before bubblewrap's, without which its processes could not join. */
  entry: string[];
  /** The limits that the kernel had to enforce. */
  reached(): KernelLimit[];
  remove(): void;
}

const FILES = {
  1: {
    join: "tasks",
    memory: "memory.limit_in_bytes",
    swap: "memory.memsw.limit_in_bytes",
    events: "memory.oom_control",
  },
  2: { join: "cgroup.procs", memory: "memory.max", swap: "memory.swap.max", events: "memory.events" },
};

function removeQuietly(folder: string): void {
  try {
    rmdirSync(folder);
  } catch {
    // Still draining, or never made. A later process sweeps it.
  }
}

/** A group whose controller has been taken away enforces nothing, so that counts as reaching its limit. */
function counted(path: string, event: RegExp): boolean {
  try {
    return event.test(readFileSync(path, "utf8"));
  } catch {
    return true;
  }
}

const ENTER = `said=$("$1" --system --timeout=10 --allow-interactive-authorization=no call org.freedesktop.systemd1 \\
  /org/freedesktop/systemd1 org.freedesktop.systemd1.Manager AttachProcessesToUnit ssau "$2" "$3" 1 $$ 2>&1) ||
  { echo "entering the cgroup: $said" >&2; exit 1; }
shift 3 && exec "$@"`;

/** A command that has systemd move it to a group in a unit of the user's, and then becomes the rest of its words. */
function entryInto(unit: string, group: string): string[] {
  const busctl = findProgram("busctl", STANDARD_PATH);
  if (busctl === undefined) throw new Error("busctl was not found");
  return ["/bin/sh", "-c", ENTER, "sh", busctl, unit, `/${group}`];
}

let usable: CgroupParents | null | undefined;
let serial = 0;

/** Returns nothing where this user cannot have a cgroup; the watcher then enforces the limits alone. */
export function createCgroup(limits: Limits): Cgroup | undefined {
  if (usable === null) return undefined;
  const made: string[] = [];
  try {
    usable ??= prepareCgroupParents(readFileSync("/proc/self/cgroup", "utf8")) ?? null;
    if (usable === null) return undefined;
    const files = FILES[usable.version];
    const name = `cordon-${process.pid}-${serial++}`;
    const [memory, pids] = [join(usable.memory, name), join(usable.pids, name)];
    for (const folder of new Set([memory, pids])) {
      mkdirSync(folder);
      made.push(folder);
    }
    const bytes = limits.memoryMb * 2 ** 20;
    writeSetting(join(memory, files.memory), bytes);
    if (existsSync(join(memory, files.swap)))
      writeSetting(join(memory, files.swap), usable.version === 1 ? bytes : 0);
    writeSetting(join(pids, "pids.max"), limits.processes);

    let entry: string[] = [];
    if (usable.unit) {
      // bubblewrap and process 1 get a group beside the command's, since they do not count towards its limits.
      const beside = `cordon-${process.pid}-${serial++}`;
      entry = entryInto(usable.unit, beside);
      mkdirSync(join(usable.memory, beside));
      made.push(join(usable.memory, beside));
    }

    return {
      joinFds: [...new Set([memory, pids])].map((folder) => openSync(join(folder, files.join), "r+")),
      entry,
      reached: () => [
        ...(counted(join(memory, files.events), /^oom_kill [1-9]/m) ? (["memoryMb"] as const) : []),
        ...(counted(join(pids, "pids.events"), /^max [1-9]/m) ? (["processes"] as const) : []),
      ],
      remove: () => made.forEach(removeQuietly),
    };
  } catch {
    made.forEach(removeQuietly);
    usable = null;
    return undefined;
  }
}
