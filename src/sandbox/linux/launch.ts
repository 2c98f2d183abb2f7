import { constants } from "node:os";
import { getSystemErrorName } from "node:util";
import { CordonError, messageOf } from "../../errors.js";
import { sampleProcesses, signalProcess, type WatchedProcess } from "../host/processes.js";
import type { JobControl } from "../job.js";
import type { Attempt, Loopback } from "../request.js";
import { collectAttempts } from "./attempts.js";
import { createCgroup, type KernelLimit } from "./cgroup.js";
import { controlJob } from "./job-control.js";
import { type Joinable, joinable } from "./join.js";
import { attachLoopback } from "./loopback.js";
import { explainKill } from "./obstacles.js";
import { type PinChannel, pinChannel } from "./pins.js";
import { reap } from "./spawn.js";
import { type Start, type Started, startBubblewrap } from "./start.js";

export interface Ending {
  /** The command's wait status. */
  status: number;
  peakKb: number;
  /** The error code of a command that could not start. */
  unstartable?: string;
  /** Why the launcher could not confine the command, and so did not start it. */
  broken?: string;
  survivors?: string[][];
}

type WriteListener = (path: Buffer, isTree: boolean) => void;

/** A sandbox whose launcher is up. */
export interface Launched extends Pick<Started, "openPipes"> {
  /** The launcher passes SIGTERM on to every process, and when it is killed the kernel kills the rest. */
  signal(name: "SIGTERM" | "SIGKILL"): void;
  sample(): WatchedProcess[];
  /** Present if the channels ask for it. */
  job?: JobControl;
  /** Takes a file out of an overlay's view, by removing it there. */
  hide?(path: string, onFailure: () => void): void;
  /** Takes what process 1 has seen fail since this was last called. */
  takeAttempts?(): Attempt[];
  /** Passes on each path that the run changes in a live folder, from its first. It is absent if runs cannot be watched. */
  followWrites?(listener: WriteListener): void;
  /** Lets the writes go on that wait for the checkpoint. */
  releaseWrites?(): void;
  /** Present when the kernel enforces memory and processes. */
  cgroup?: { reached(): KernelLimit[] };
  /** In a sandbox that outlasts its command, gives the wait status of a command that has left processes behind. */
  returned?: Promise<number>;
  /** Present in such a sandbox, to start more commands there. */
  later?: Joinable;
  /** Present with a live workspace, whose process 1 then waits for answers. */
  pins?: PinChannel;
  /** Resolves when no process that ran the command's code is alive. */
  ended: Promise<Ending>;
  /** Resolves when the kernel has let go of the sandbox's mounts, which can be later. */
  gone: Promise<void>;
  /** Whether this sandbox keeps the host's event loop running, as it does at first. */
  holdHost(held: boolean): void;
}

const SETUP_SECONDS = 30;

/** What a sandbox that was started ahead still needs. */
export interface Command {
  /** Its settings for the launcher. */
  hex: string;
  loopback?: Loopback;
}

export interface LaunchOptions extends Omit<Start, "cgroup" | "waits"> {
  loopback?: Loopback;
  /**
   * With this, the sandbox waits for its command, and does not keep the host running meanwhile. It is called once the
   * mounts are made or have failed. If it gives nothing, the sandbox is ended.
   */
  awaitCommand?(): Promise<Command | undefined>;
}

/** Starts a plan under bubblewrap. With `setupError`, nothing was run and nothing is left. */
export async function launch(options: LaunchOptions): Promise<Launched | { setupError: string }> {
  const cgroup = options.workarounds.includes("withoutCgroup")
    ? undefined
    : createCgroup(options.plan.limits);
  let started: Started;
  try {
    started = startBubblewrap({
      ...options,
      cgroup,
      waits: options.awaitCommand !== undefined,
    });
  } catch (error) {
    cgroup?.remove();
    if (error instanceof CordonError) throw error;
    return { setupError: messageOf(error) };
  }
  const { control, complaints } = started;
  if (options.loopback) attachLoopback(control, options.loopback);
  const job = options.channels.job && controlJob(control);
  let takeAttempts = collectAttempts(control);
  const pins = options.plan.live && pinChannel(control);

  const earlyWrites: Parameters<WriteListener>[] = [];
  let onWrite: WriteListener = (...write) => earlyWrites.push(write);
  let followWrites: Launched["followWrites"] = (listener) => {
    onWrite = listener;
    for (const write of earlyWrites.splice(0)) listener(...write);
  };
  control.onMessage((message) => {
    if (message.event === "wrote") onWrite(Buffer.from(message.hex, "hex"), message.isTree);
    if (message.event === "ready" && !message.watched) followWrites = undefined;
  });

  let setupError = "";
  complaints.setEncoding("utf8").on("data", (text: string) => {
    setupError += text;
  });
  const sockets = [control.socket, complaints];
  const closed = Promise.all(sockets.map((socket) => new Promise((resolve) => socket.on("close", resolve))))
    .then(() => reap(started.pid))
    .then(() => undefined);

  const ending: Ending = { status: constants.signals.SIGKILL, peakKb: 0 };
  let markReady = (_pid: number): void => {};
  const ready = new Promise<number>((resolve) => {
    markReady = resolve;
  });
  const exited = new Promise<void>((resolve) => {
    control.onMessage((message) => {
      if (message.event === "unstartable") ending.unstartable = getSystemErrorName(-message.errno);
      if (message.event === "broken") ending.broken = Buffer.from(message.hex, "hex").toString().trim();
      if (message.event === "survivor")
        ending.survivors = [
          ...(ending.survivors ?? []),
          Buffer.from(message.hex, "hex").toString().split("\0"),
        ];
      if (message.event === "ready" && !message.watched)
        takeAttempts = () => [{ action: "unwatched", target: "" }];
      if (message.event === "ready") markReady(started.launcherPid());
      if (message.event !== "exit") return;
      Object.assign(ending, { status: message.status, peakKb: message.peakKb });
      control.socket.end();
      resolve();
    });
  });

  const returned = new Promise<number>((resolve) => {
    control.onMessage((message) => message.event === "returned" && resolve(message.status));
  });

  // Until the launcher is up there is only the process group to kill; killing bubblewrap alone can orphan it.
  let isLate = false;
  const abandon = (): void => {
    isLate = true;
    signalProcess(-started.pid, "SIGKILL");
  };
  const holdHost = (held: boolean): void => {
    for (const socket of sockets) socket[held ? "ref" : "unref"]();
  };
  const unlessStuck = <T>(step: Promise<T>): Promise<T | undefined> => {
    const timer = setTimeout(abandon, SETUP_SECONDS * 1000);
    return Promise.race([step, closed]).finally(() => clearTimeout(timer));
  };
  if (options.awaitCommand) {
    await unlessStuck(
      new Promise((resolve) => control.onMessage(({ event }) => event === "waiting" && resolve(true))),
    );
    holdHost(false);
    const command = await Promise.race([closed, options.awaitCommand()]);
    holdHost(true);
    if (command?.loopback) attachLoopback(control, command.loopback);
    if (command) control.send({ command: command.hex });
    else {
      setupError ||= "It ended before it had a command.";
      if (!control.socket.destroyed) abandon();
    }
  }
  const pid = await unlessStuck(ready);
  const release = (): void => {
    started.close();
    cgroup?.remove();
  };
  if (pid === undefined) {
    for (const pipe of Object.values(started.openPipes())) pipe?.destroy();
    release();
    if (setupError !== "") return { setupError: setupError.trim() };
    // The command may have begun, so it must not be tried again with another kind of layer.
    if (!isLate) throw explainKill();
    throw new CordonError("SANDBOX_UNAVAILABLE", `The sandbox did not start in ${SETUP_SECONDS} seconds.`, {
      fix: "Try again when the machine is less busy, and check that no network drive in the sandbox's view has hung.",
    });
  }

  // Once it has ended, its process id may be another's and its cgroup is about to go.
  let reachedAtEnd: KernelLimit[] | undefined;
  const ended = Promise.race([exited, closed]).then(() => {
    reachedAtEnd = cgroup?.reached() ?? [];
    return ending;
  });
  return {
    openPipes: started.openPipes,
    signal: (name) => void (reachedAtEnd ?? signalProcess(pid, name)),
    takeAttempts,
    followWrites,
    releaseWrites: () => control.send({ saved: true }),
    job,
    hide(path, onFailure) {
      const hex = Buffer.from(path).toString("hex");
      control.onMessage((message) => message.event === "unhidden" && message.hex === hex && onFailure());
      control.send({ hide: hex });
    },
    sample: () =>
      sampleProcesses(`/proc/${pid}/root/proc`).filter(({ folder }) => !folder.endsWith("/proc/1")),
    cgroup: cgroup && { reached: () => reachedAtEnd ?? cgroup.reached() },
    returned,
    later: options.plan.outlastsCommand ? joinable(control, pid, ended) : undefined,
    pins,
    ended,
    gone: ended.then(() => closed).then(release),
    holdHost,
  };
}
