// The one supervisor: it holds a command, or one call of a sandbox that stays up, to its limits.
import { constants } from "node:os";
import type { Limits } from "../policy/index.js";
import type { Ending, Launched } from "./linux/launch.js";
import { explainSetupError } from "./linux/obstacles.js";
import type { OpenSandbox } from "./opened.js";
import { type Supervision, supervise } from "./output-and-timeout.js";
import type { Outcome, Streams } from "./request.js";
import { type Background, type Watcher, watch } from "./watcher.js";

const LIMIT_SIGNALS: Record<number, Outcome["stoppedBy"]> = {
  [constants.signals.SIGXCPU]: "cpuSeconds",
  [constants.signals.SIGXFSZ]: "fileMb",
};

/** How a sandboxed command ended, from what the launcher, the kernel, the supervision and the watcher saw. */
function outcomeOf(
  { cgroup }: Launched,
  { status, peakKb, unstartable, survivors }: Ending,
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
    survivors,
    usage: { wallMs, peakMemoryMb: Math.ceil(Math.max(peakMemoryMb, peakKb / 1024)) },
    limitsBy: cgroup ? "cgroup" : "watcher",
  };
}

/** A command that was cut off may have left files half-written. */
export const ranToItsEnd = ({ signalled, stoppedBy }: Outcome): boolean =>
  !signalled && stoppedBy === undefined;

interface Supervised {
  limits: Limits;
  /** When the call began, by `performance.now()`. */
  since: number;
  /** The sandbox's processes were already running before this call. */
  staysUp?: true;
  background?: Background;
  /** Joins the pipes to the supervision. `drain` is called at the end, to read the rest of the output. */
  begin(supervision: Supervision): { ended: Promise<Ending>; drain(): Promise<unknown> };
}

export async function superviseCall(
  sandbox: OpenSandbox,
  streams: Streams,
  { limits, since, staysUp, background, begin }: Supervised,
): Promise<Outcome> {
  const { launched, disk } = sandbox;
  const supervision = supervise(limits, streams, launched.signal);
  const { ended, drain } = begin(supervision);
  const watcher = watch({
    ...launched,
    limits,
    disk,
    since,
    worker: staysUp && "busy",
    background,
    exceeded: supervision.stop,
  });
  const ending = await ended;
  supervision.end();
  const watched = await watcher.finish();
  await drain();
  if (ending.broken) throw explainSetupError(ending.broken);
  const outcome = outcomeOf(launched, ending, supervision.collected(), watched);
  if (outcome.signalled) outcome.exposed = sandbox.exposed();
  return { ...outcome, attempts: await sandbox.attempts?.(outcome) };
}
