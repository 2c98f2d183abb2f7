// The host's half of guest/worker.py and guest/worker.mjs: a sandbox that waits for calls.
import type { Socket } from "node:net";
import { setImmediate as afterPolling } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { NOTHING_TO_SETTLE } from "../../workspace/index.js";
import type { Ending } from "../linux/launch.js";
import { openSandbox } from "../open.js";
import type { OpenSandbox } from "../opened.js";
import { outcomeOf, ranToItsEnd } from "../outcome.js";
import { removeTree } from "../remove-tree.js";
import type { Host, SandboxRequest, Streams } from "../request.js";
import type { SandboxRun } from "../run.js";
import { OUTPUTS, type Supervision, supervise } from "../supervise.js";
import { type Watcher, watch } from "../watcher.js";
import { layerStamp } from "./view-stamp.js";

/** A call's wait status, its peak memory in kB, and whether the worker can serve another. */
const REPORT = /^(\d{1,5}) (\d{1,12}) ([01])\n$/;
/** What a worker may use between calls before it is ended. */
const IDLE_CPU_SECONDS = 1;
const NO_DISK = { folders: [], baseMb: 0 };

/** One process for one call, a process forked for each, or one process for them all. */
export type WorkerMode = "once" | "fork" | "reuse";

type Report = Ending & { more: boolean };

export class Worker {
  /** False once it has ended, or is ending. */
  usable = true;
  /** Resolves when it has ended and left nothing behind. */
  readonly gone: Promise<void>;
  private readonly stdin: Socket;
  private readonly pipes: Socket[];
  private listener?: { supervision: Supervision; reported(report: Report): void };
  private ending?: Ending;
  private idleWatcher?: Watcher;
  private cleanLayers: string[][] = [];
  /** A call in progress still needs the layers. */
  private inUse: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly sandbox: OpenSandbox,
    private readonly mode: WorkerMode,
  ) {
    const { launched } = sandbox;
    const pipes = launched.openPipes();
    this.stdin = pipes.stdin;
    this.pipes = Object.values(pipes).map((pipe) => pipe.on("error", () => {}));
    // What is written between calls belongs to none. A slow reader holds nothing up: output is capped anyway.
    for (const name of OUTPUTS)
      pipes[name]?.on("data", (chunk) => this.listener?.supervision.take(name, chunk)?.catch(() => {}));
    // One short write is never split, so anything but one whole report per call is a broken worker.
    pipes.reports?.on("data", (chunk) => {
      const [, status, peakKb, more] = REPORT.exec(chunk.toString()) ?? [];
      if (status === undefined || this.listener === undefined) this.end();
      else this.listener.reported({ status: Number(status), peakKb: Number(peakKb), more: more === "1" });
    });
    this.gone = launched.ended.then(async (ending) => {
      this.ending = ending;
      this.end();
      this.listener?.reported({ ...ending, more: false });
      await this.inUse;
      for (const pipe of this.pipes) pipe.destroy();
      await sandbox.dispose();
    });
  }

  /** Starts the request's command as a worker. Gives nothing if it does not get ready within the limits. */
  static async start(
    host: Host,
    request: SandboxRequest,
    mode: WorkerMode,
    signals: AbortSignal[],
  ): Promise<Worker | undefined> {
    const sandbox = await openSandbox(host, request, { result: true, reports: true }).catch(async (error) => {
      await removeTree(request.folder);
      throw error;
    });
    const worker = new Worker(sandbox, mode);
    const { more } = await worker.untilReport({ signals });
    try {
      if (more)
        worker.cleanLayers = sandbox.layers.map(({ folder }) => layerStamp(folder, Number.POSITIVE_INFINITY));
      else worker.end();
    } catch {
      worker.end();
    }
    if (worker.usable) return worker.rest();
    await worker.gone;
    return undefined;
  }

  /** Makes one call, whose input is `streams.stdin`. The caller must dispose of the run before the next. */
  async call(streams: Streams & { stdin: string }): Promise<SandboxRun> {
    const { sandbox } = this;
    let dispose = (): void => {};
    this.inUse = new Promise<void>((resolve) => {
      dispose = resolve;
    });
    this.wake();
    // JSON may hold these two as they are, and newer versions of Node's readline end a line at them.
    this.stdin.write(`${streams.stdin.replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029")}\n`);
    const { more, outcome } = await this.untilReport(streams).catch((error: unknown) => {
      dispose();
      throw error;
    });

    const wrote = this.hasWrittenToLayers();
    // A call that shares the worker's process can report what it likes.
    if (!more || wrote || this.mode === "once") this.end();
    else this.rest();
    // The layers are read, and a stopped call is reported, only when nothing of it is alive.
    if (wrote || outcome.stoppedBy) await sandbox.launched.ended;
    const whole = ranToItsEnd(outcome);
    return {
      outcome,
      plan: sandbox.plan,
      layerMode: sandbox.layerMode,
      warm: true,
      settle: async () =>
        wrote && outcome.stoppedBy !== "diskMb"
          ? sandbox.settle(whole)
          : { ...NOTHING_TO_SETTLE, applied: whole },
      dispose: async () => dispose(),
    };
  }

  /** Kills it. */
  end(): void {
    this.usable = false;
    this.wake();
    this.sandbox.launched.signal("SIGKILL");
  }

  private async untilReport(streams: Streams): Promise<Pick<SandboxRun, "outcome"> & { more: boolean }> {
    const { launched, plan, disk } = this.sandbox;
    const { limits } = plan;
    const supervision = supervise(limits, streams, launched.signal);
    const since = performance.now();
    const watcher = watch({ ...launched, limits, disk, since, worker: "busy", exceeded: supervision.stop });
    const report = await new Promise<Report>((reported) => {
      this.listener = { supervision, reported };
      if (this.ending) reported({ ...this.ending, more: false });
    });
    supervision.end();
    // The call's output was written before its report, so this turn of the event loop has the rest of it.
    await afterPolling();
    this.listener = undefined;
    const outcome = outcomeOf(launched, report, supervision.collected(), await watcher.finish());
    if (outcome.signalled) outcome.exposed = this.sandbox.exposed();
    const troubled = outcome.stoppedBy !== undefined || outcome.signalled || outcome.outOfProcesses;
    return { outcome, more: report.more && !troubled && this.usable };
  }

  private hasWrittenToLayers(): boolean {
    try {
      return this.sandbox.layers.some(({ folder }, index) => {
        const clean = this.cleanLayers[index] ?? [];
        return !isDeepStrictEqual(layerStamp(folder, clean.length), clean);
      });
    } catch {
      return true;
    }
  }

  /** An idle worker is still held to its limits, and does not keep the host from exiting. */
  private rest(): this {
    const { launched, plan, disk } = this.sandbox;
    this.idleWatcher = watch({
      ...launched,
      limits: { ...plan.limits, cpuSeconds: IDLE_CPU_SECONDS },
      // Only there is the skill's code alive between calls.
      disk: this.mode === "reuse" ? disk : NO_DISK,
      since: 0,
      worker: "idle",
      exceeded: () => this.end(),
    });
    launched.holdHost(false);
    for (const pipe of this.pipes) pipe.unref();
    return this;
  }

  private wake(): void {
    this.idleWatcher?.stop();
    this.sandbox.launched.holdHost(true);
  }
}
