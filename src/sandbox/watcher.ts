import { lstatSync, readdirSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { setImmediate as nextTurn } from "node:timers/promises";
import { systemCodeOf } from "../errors.js";
import type { LimitName, Limits } from "../policy/index.js";
import { chargedBytes } from "../workspace/index.js";
import { proportionalMb, residentMb, type WatchedProcess } from "./host/processes.js";

const TICK_MS = { alone: 10, besideCgroup: 100, background: 100, idle: 500 };
const DISK_WALK_MS = 250;
/** No disk fills faster than this, so a large allowance needs fewer walks. */
const FASTEST_MB_PER_MS = 16;
/** After this many entries, a walk lets the host's other calls go on. */
const ENTRIES_PER_TURN = 500;
/** A run that has used its allowance is stopped before it leaves the host less than this. */
const DISK_RESERVE_MB = 512;
const MB = 2 ** 20;

/** Host folders that a run writes to, and what they held for other reasons when it started. */
export interface DiskUse {
  folders: string[];
  baseMb: number;
}

async function measure(folders: string[], stopAtMb: number): Promise<{ mb: number; complete: boolean }> {
  const pending = [...folders];
  let [bytes, entries, complete] = [0, 0, true];
  for (let folder = pending.pop(); folder !== undefined && bytes <= stopAtMb * MB; folder = pending.pop()) {
    try {
      for (const name of readdirSync(folder, "buffer")) {
        if (++entries % ENTRIES_PER_TURN === 0) await nextTurn();
        const stats = lstatSync(Buffer.concat([Buffer.from(`${folder}/`), name]), { throwIfNoEntry: false });
        bytes += stats ? chargedBytes(stats) : 0;
        if (stats?.isDirectory()) pending.push(join(folder, name.toString()));
        if (stats?.isDirectory() && name.toString().includes("\uFFFD")) complete = false;
      }
    } catch (error) {
      if (systemCodeOf(error) !== "ENOENT") complete = false;
    }
  }
  return { mb: bytes / MB, complete };
}

function diskChecker({ folders, baseMb }: DiskUse, limitMb: number): () => Promise<boolean> {
  const [first] = folders;
  if (first === undefined) return async () => false;
  const freeMb = (): number => {
    try {
      const { bavail, bsize } = statfsSync(first);
      return (bavail * bsize) / MB;
    } catch {
      // The folder was removed under the run. That ends the run, where throwing from a timer would end the host.
      return 0;
    }
  };
  const freeAtStart = freeMb();
  return async () => {
    const { mb, complete } = await measure(folders, baseMb + limitMb);
    const free = freeMb();
    // Unreadable folders and deleted files that are still open escape the walk, but not the free space.
    const hiddenUse = freeAtStart - free > limitMb && (!complete || free < DISK_RESERVE_MB);
    return mb - baseMb > limitMb || hiddenUse;
  };
}

/** For a sandbox that may outlast its command, and is then polled less often. */
export interface Background {
  begins: Promise<unknown>;
  onPeak(memoryMb: number): void;
}

export interface Watcher {
  /** Stops watching, with no last look. */
  stop(): void;
  /** Stops watching. `overDisk` is a last look, which catches a run that was quicker than the walks. */
  finish(): Promise<{ peakMemoryMb: number; overDisk: boolean; wallMs: number }>;
}

/** Polls a process tree and its folders, and calls `exceeded` when the whole passes a limit. */
export function watch(options: {
  limits: Limits;
  /** Present when the kernel enforces memory and processes. */
  cgroup?: { reached(): LimitName[] };
  disk: DiskUse;
  /** When the run began, by `performance.now()`. */
  since: number;
  /** For a worker, whose processes used CPU time before this. Between its calls, polling is slow. */
  worker?: "busy" | "idle";
  background?: Background;
  sample: () => WatchedProcess[];
  exceeded: (limit: LimitName) => void;
}): Watcher {
  const { limits, cgroup, exceeded } = options;
  const overDisk = diskChecker(options.disk, limits.diskMb);
  let peakMemoryMb = 0;
  let nextWalk = 0;
  let earlierCpuMs = options.worker ? undefined : 0;
  let isStopped = false;

  const walk = async (): Promise<void> => {
    const started = performance.now();
    nextWalk = Number.POSITIVE_INFINITY;
    if ((await overDisk()) && !isStopped) exceeded("diskMb");
    // A large tree is walked less often, so that walking takes a tenth of the host's time at most.
    nextWalk =
      started + Math.max(DISK_WALK_MS, limits.diskMb / FASTEST_MB_PER_MS, 10 * (performance.now() - started));
  };

  const tick = (): void => {
    const processes = options.sample();
    const total = (of: (sample: WatchedProcess) => number): number =>
      processes.reduce((sum, p) => sum + of(p), 0);
    let memoryMb = total(residentMb);
    if (memoryMb > limits.memoryMb) memoryMb = total(proportionalMb);
    peakMemoryMb = Math.max(peakMemoryMb, memoryMb);
    options.background?.onPeak(peakMemoryMb);

    // The kernel kills only one process, and the others might wait for it until their time is up.
    if (cgroup ? cgroup.reached().includes("memoryMb") : memoryMb > limits.memoryMb) exceeded("memoryMb");
    if (!cgroup && total((p) => p.threads) > limits.processes) exceeded("processes");
    const cpuMs = total((p) => p.cpuMs);
    earlierCpuMs ??= cpuMs;
    if ((cpuMs - earlierCpuMs) / 1000 > (limits.cpuSeconds ?? Number.POSITIVE_INFINITY))
      exceeded("cpuSeconds");

    if (performance.now() >= nextWalk) void walk();
  };

  nextWalk = performance.now() + DISK_WALK_MS;
  let timer =
    options.worker === "idle"
      ? setInterval(tick, TICK_MS.idle).unref()
      : setInterval(tick, cgroup ? TICK_MS.besideCgroup : TICK_MS.alone);
  void options.background?.begins.then(() => {
    clearInterval(timer);
    if (!isStopped) timer = setInterval(tick, TICK_MS.background);
  });
  const stop = (): void => {
    isStopped = true;
    clearInterval(timer);
  };
  return {
    stop,
    async finish() {
      stop();
      const wallMs = Math.round(performance.now() - options.since);
      return { peakMemoryMb, overDisk: await overDisk(), wallMs };
    },
  };
}
