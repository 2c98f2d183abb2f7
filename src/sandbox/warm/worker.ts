// A sandbox that waits for calls: the host's half of guest/worker.py and guest/worker.mjs, or a skill's MCP server.
import type { Socket } from "node:net";
import { setImmediate as afterPolling } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { LimitName, Limits } from "../../policy/index.js";
import { NO_CHANGES } from "../../workspace/index.js";
import { openSandbox } from "../backend.js";
import type { Ending } from "../linux/launch.js";
import type { OpenSandbox } from "../opened.js";
import { OUTPUTS, type OutputName, type Supervision } from "../output-and-timeout.js";
import { removeTree } from "../remove-tree.js";
import type { Attempt, Host, SandboxRequest, Streams } from "../request.js";
import type { SandboxRun } from "../run.js";
import { ranToItsEnd, superviseCall } from "../supervisor.js";
import { type Watcher, watch } from "../watcher.js";
import { layerStamp } from "./view-stamp.js";

/** A call's wait status, its peak memory in kB, and whether the worker can serve another. */
const REPORT = /^(\d{1,5}) (\d{1,12}) ([01])\n$/;
/** @limit CPU time of a server or worker between calls */
const IDLE_CPU_SECONDS = 1;
const NO_DISK = { folders: [], baseMb: 0 };

/** @limit Waiting for a server to end once its input has */
export const SERVER_EXIT_MS = 2_000;

/** One process for one call, a process forked for each, one process for them all, or a server that speaks for itself. */
export type WorkerMode = "once" | "fork" | "reuse" | "server";

type Report = Ending & { more: boolean };

export class Worker {
  /** False once it has ended, or is ending. */
  usable = true;
  /** Resolves when it has ended and left nothing behind. */
  readonly gone: Promise<void>;
  readonly stdin: Socket;
  private readonly pipes: Socket[];
  private listener?: { supervision: Supervision; reported(report: Report): void };
  /** Receives what a server writes to stdout between calls, such as a ping. Other idle output is dropped. */
  onIdleStdout?: (chunk: Buffer) => void;
  /** The limit that ended it between calls. */
  idleLimit?: LimitName;
  /** It got an empty home folder, since another run had the lasting one. The next worker may get that. */
  private lacksHome = false;
  private ending?: Ending;
  private idleBytes = 0;
  /** What its imports tried, which a fresh run would report with every call. */
  private attemptsAtStart: Attempt[] = [];
  private idleWatcher?: Watcher;
  private cleanLayers: string[][] = [];
  /** A call in progress still needs the layers. */
  private inUse: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly sandbox: OpenSandbox,
    private readonly mode: WorkerMode,
    private readonly limits: Limits,
  ) {
    const { launched } = sandbox;
    const pipes = launched.openPipes();
    this.stdin = pipes.stdin;
    this.pipes = Object.values(pipes).flatMap((pipe) => pipe?.on("error", () => {}) ?? []);
    // A slow reader holds nothing up: output is capped anyway.
    for (const name of OUTPUTS)
      pipes[name]?.on("data", (chunk) =>
        this.listener
          ? this.listener.supervision.take(name, chunk)?.catch(() => {})
          : this.takeIdle(name, chunk),
      );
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
    const isHandler = mode !== "server";
    const sandbox = await openSandbox(host, request, { result: isHandler, reports: isHandler }).catch(
      async (error) => {
        await removeTree(request.folder);
        throw error;
      },
    );
    const worker = new Worker(sandbox, mode, request.permissions.limits);
    const started = isHandler ? await worker.untilReport({ signals }).catch(() => undefined) : undefined;
    const more = !isHandler || started?.more;
    // A server would lose what it holds in memory, so only a handler's worker makes way for another run.
    for (const claim of isHandler ? (sandbox.claims ?? []) : []) claim.onWanted(() => worker.makeWay());
    worker.lacksHome = isHandler && request.homeLasts === true && sandbox.claims?.length === 0;
    worker.attemptsAtStart = started?.outcome.attempts ?? [];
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

  /**
   * Makes one call. A handler gets `streams.stdin` and reports its own end, and a server's call is over once it has
   * `answered`. The caller must dispose of the run before the next.
   */
  async call(streams: Streams, answered?: Promise<unknown>): Promise<SandboxRun> {
    const { sandbox } = this;
    let dispose = (): void => {};
    this.inUse = new Promise<void>((resolve) => {
      dispose = resolve;
    });
    this.wake();
    // JSON may hold these two as they are, and newer versions of Node's readline end a line at them.
    if (typeof streams.stdin === "string")
      this.stdin.write(`${streams.stdin.replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029")}\n`);
    const { more, outcome } = await this.untilReport(streams, answered).catch((error: unknown) => {
      dispose();
      throw error;
    });

    const wrote = this.hasWrittenToLayers();
    // A call that shares the worker's process can report what it likes.
    if (!more || wrote || this.mode === "once" || this.lacksHome) this.retire();
    else this.rest();
    // The layers are read, and a stopped call is reported, only when nothing of it is alive.
    if (wrote || outcome.stoppedBy) await sandbox.launched.ended;
    const whole = ranToItsEnd(outcome);
    return {
      outcome: { ...outcome, attempts: [...this.attemptsAtStart, ...(outcome.attempts ?? [])] },
      plan: sandbox.plan,
      layerMode: sandbox.layerMode,
      warm: true,
      applyChanges: async () =>
        wrote && outcome.stoppedBy !== "diskMb"
          ? sandbox.applyChanges(whole)
          : { ...NO_CHANGES, applied: whole },
      dispose: async () => dispose(),
    };
  }

  /** Ends it. A server is first given time to save its state, as it would be by any client. */
  retire(): void {
    if (this.mode !== "server" || this.ending) return void this.end();
    this.usable = false;
    this.sandbox.launched.holdHost(true);
    this.stdin.end();
    setTimeout(() => this.end(), SERVER_EXIT_MS).unref();
  }

  /** Ends it now if it is idle, and otherwise after its call. */
  private makeWay(): void {
    this.usable = false;
    if (this.listener === undefined) this.end();
  }

  /** Kills it. */
  end(): void {
    this.usable = false;
    this.wake();
    this.sandbox.launched.signal("SIGKILL");
  }

  private async untilReport(
    streams: Streams,
    answered?: Promise<unknown>,
  ): Promise<Pick<SandboxRun, "outcome"> & { more: boolean }> {
    let reported = (_: Report): void => {};
    const report = new Promise<Report>((resolve) => {
      reported = resolve;
    });
    if (this.ending) reported({ ...this.ending, more: false });
    answered?.then(() => reported({ status: 0, peakKb: 0, more: true }));
    const begin = (supervision: Supervision) => {
      this.listener = { supervision, reported };
      // The call's output was written before its report, so this turn of the event loop has the rest of it.
      const drain = () =>
        afterPolling().then(() => {
          this.listener = undefined;
        });
      return { ended: report, drain };
    };
    const outcome = await superviseCall(this.sandbox, streams, {
      limits: this.limits,
      since: performance.now(),
      staysUp: true,
      begin,
    });
    const troubled = outcome.stoppedBy !== undefined || outcome.signalled || outcome.outOfProcesses;
    return { outcome, more: (await report).more && !troubled && this.usable };
  }

  private takeIdle(name: OutputName, chunk: Buffer): void {
    if (name !== "stdout" || this.onIdleStdout === undefined) return;
    this.idleBytes += chunk.length;
    if (this.idleBytes > this.limits.outputMb * 2 ** 20) this.endAt("outputMb");
    else this.onIdleStdout(chunk);
  }

  private endAt(limit: LimitName): void {
    this.idleLimit = limit;
    this.end();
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
    const { launched, disk } = this.sandbox;
    this.idleWatcher = watch({
      ...launched,
      limits: { ...this.limits, cpuSeconds: IDLE_CPU_SECONDS },
      // Only these run a skill's code while idle, so only they need disk checks.
      disk: this.mode === "reuse" || this.mode === "server" ? disk : NO_DISK,
      since: 0,
      worker: "idle",
      exceeded: (limit) => this.endAt(limit),
    });
    this.idleBytes = 0;
    launched.holdHost(false);
    for (const pipe of this.pipes) pipe.unref();
    return this;
  }

  private wake(): void {
    this.idleWatcher?.stop();
    this.sandbox.launched.holdHost(true);
  }
}
