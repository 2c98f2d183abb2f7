import { constants } from "node:os";
import type { Ending, Launched } from "./linux/launch.js";
import type { Outcome } from "./request.js";
import type { Supervision } from "./supervise.js";
import type { Watcher } from "./watcher.js";

const LIMIT_SIGNALS: Record<number, Outcome["stoppedBy"]> = {
  [constants.signals.SIGXCPU]: "cpuSeconds",
  [constants.signals.SIGXFSZ]: "fileMb",
};

/** How a sandboxed command ended, from what the launcher, the kernel, the supervision and the watcher saw. */
export function outcomeOf(
  { cgroup }: Launched,
  { status, peakKb, unstartable }: Ending,
  { stoppedBy, ...output }: ReturnType<Supervision["collected"]>,
  { peakMemoryMb, overDisk, wallMs }: Awaited<ReturnType<Watcher["finish"]>>,
): Outcome {
  const signal = status & 0x7f;
  const reached = cgroup?.reached() ?? [];
  return {
    ...output,
    exitCode: signal ? 128 + signal : status >> 8,
    signalled: signal !== 0,
    stoppedBy:
      stoppedBy ??
      (reached.includes("memoryMb") ? "memoryMb" : undefined) ??
      LIMIT_SIGNALS[signal] ??
      (overDisk ? "diskMb" : undefined),
    outOfProcesses: reached.includes("processes"),
    unstartable,
    usage: { wallMs, peakMemoryMb: Math.ceil(Math.max(peakMemoryMb, peakKb / 1024)) },
    limitsBy: cgroup ? "cgroup" : "watcher",
  };
}

/** A command that was cut off may have left files half-written. */
export const ranToItsEnd = ({ signalled, stoppedBy }: Outcome): boolean =>
  !signalled && stoppedBy === undefined;
