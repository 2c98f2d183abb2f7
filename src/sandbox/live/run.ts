// Runs a command in a live sandbox, which goes on for as long as the processes that the command leaves behind.
import { setTimeout as sleep } from "node:timers/promises";
import type { ChangeReport } from "../../workspace/index.js";
import type { LayerMode } from "../linux/bubblewrap.js";
import { connectPipes, type OutputName, type Supervision } from "../output-and-timeout.js";
import { OutputBuffer } from "../output-buffer.js";
import type { SandboxPlan } from "../plan.js";
import type { Host, Outcome, SandboxRequest, Streams } from "../request.js";
import { RunClock } from "../run-clock.js";
import { superviseCall } from "../supervisor.js";
import { type LiveSandbox, openLiveSandbox } from "./open.js";

/** Output that was written before the command ended is waited for in this many short turns at most. */
const DRAIN = { turns: 20, ms: 10 };

/** How a command ended, and what the run has changed up to then. It is plain data. */
export interface LiveResult {
  outcome: Outcome;
  changeReport: ChangeReport;
  plan?: SandboxPlan;
  layerMode?: LayerMode;
}

export interface LiveStreams extends Streams {
  onHeld(path: string): void;
  onNote(text: string): void;
  /** Resolves when a command that has left processes behind may return, as when one of them listens. */
  settled(): Promise<unknown>;
}

export interface LiveRun {
  /** Resolves when the command has ended and other processes run on. It gives nothing if the run ends first. */
  returned: Promise<LiveResult | undefined>;
  /** Resolves once no process is left, the journal is written and the sandbox is freed. */
  ended: Promise<LiveResult>;
  sandbox: LiveSandbox;
  /** Whether its last process has ended. */
  isOver(): boolean;
  peakMemoryMb(): number;
  /** Takes the output of what a later command has left running, as the run's own. */
  takeOutput: Supervision["take"];
}

export async function runLive(host: Host, request: SandboxRequest, streams: LiveStreams): Promise<LiveRun> {
  const since = performance.now();
  const { limits } = request.permissions;
  const clock = streams.clock ?? new RunClock();
  let supervision: Supervision | undefined;
  let isStopping = false;
  const sandbox = await openLiveSandbox(
    host,
    request,
    { result: streams.result === true, reports: false },
    { held: streams.onHeld, note: streams.onNote, exceeded: (limit) => supervision?.stop(limit) },
  );
  const { launched, plan, layerMode } = sandbox;
  const { returned = new Promise<number>(() => {}) } = launched;
  const buffer = () => new OutputBuffer(limits.outputMb * 2 ** 20);
  let early: Record<OutputName, OutputBuffer> | undefined = {
    stdout: buffer(),
    stderr: buffer(),
    result: buffer(),
  };
  let [room, writing]: [number, unknown] = [limits.outputMb * 2 ** 20, undefined];
  let peakMemoryMb = 0;

  const supervised = superviseCall(
    {
      ...sandbox,
      launched: {
        ...launched,
        signal(name) {
          isStopping = true;
          launched.signal(name);
        },
      },
    },
    { ...streams, clock },
    {
      ...{ limits, since },
      background: { begins: returned, onPeak: (mb) => (peakMemoryMb = mb) },
      begin(own) {
        supervision = own;
        const take: Supervision["take"] = (name, chunk) => {
          room -= chunk.length;
          if (room >= 0) early?.[name].add(chunk);
          const taken = own.take(name, chunk);
          writing = taken?.catch(() => {});
          return taken;
        };
        return {
          ended: launched.ended,
          drain: connectPipes(launched.openPipes(), streams.stdin, { ...own, take }),
        };
      },
    },
  );

  async function end(): Promise<LiveResult> {
    try {
      // The last sweep is owed even if the sandbox turns out to have been broken.
      await supervised.catch(() => {});
      const changeReport = await sandbox.applyChanges(true);
      const outcome = { ...(await supervised), failure: sandbox.stoppedFor()?.toJSON() };
      return { outcome, changeReport, plan, layerMode };
    } finally {
      await sandbox.dispose();
    }
  }

  let isOver = false;
  const over = launched.ended.then((): undefined => {
    isOver = true;
  });

  async function giveBack(): Promise<LiveResult | undefined> {
    const status = await Promise.race([returned, over]);
    if (status === undefined) return undefined;
    // The time limit is the command's, and does not apply to what it leaves running.
    void clock.pausedFor(() => supervised.catch(() => {}));
    const wallMs = Math.round(performance.now() - since);
    await Promise.race([streams.settled(), over]);
    for (let turn = 0, seen = -1; turn < DRAIN.turns && seen !== room; turn++) {
      seen = room;
      await writing;
      await sleep(DRAIN.ms);
    }
    const changeReport = await sandbox.changesSoFar();
    const output = early;
    early = undefined;
    if (isOver || isStopping || sandbox.stoppedFor() || !output) return undefined;
    const outcome: Outcome = {
      ...{ exitCode: status >> 8, signalled: false, outOfProcesses: false },
      stdout: output.stdout.takeText(streams.endsSuffice),
      stderr: output.stderr.takeText(streams.endsSuffice),
      result: output.result.takeText(),
      attempts: launched.takeAttempts?.(),
      usage: { wallMs, peakMemoryMb: Math.ceil(peakMemoryMb) },
      limitsBy: launched.cgroup ? "cgroup" : "watcher",
    };
    return { outcome, changeReport, plan, layerMode };
  }

  return {
    ...{ returned: giveBack(), ended: end(), sandbox },
    isOver: () => isOver,
    peakMemoryMb: () => peakMemoryMb,
    takeOutput: (name, chunk) => supervision?.take(name, chunk),
  };
}
