import type { Readable, Writable } from "node:stream";
import type { Limits } from "../policy/index.js";
import { OutputBuffer } from "./output-buffer.js";
import type { Outcome, Streams } from "./request.js";
import { RunClock } from "./run-clock.js";

const GRACE_MS = 2_000;

export const OUTPUTS = ["stdout", "stderr", "result"] as const;
export type OutputName = (typeof OUTPUTS)[number];

export interface Pipes {
  stdin: Writable;
  stdout: Readable;
  stderr: Readable;
  result?: Readable;
}

export interface Supervision {
  /** Ends the command, politely first for a timeout or a cancellation. The first reason is kept. */
  stop(reason: NonNullable<Outcome["stoppedBy"]>): void;
  /** Takes some of the command's output. While a returned promise is pending, the caller's reader is busy. */
  take(name: OutputName, chunk: Buffer): Promise<void> | undefined;
  /** The same, for output that is neither kept nor limited. */
  pass: Supervision["take"];
  /** Call once the command has ended. */
  end(): void;
  /** Call it once, when all the output has been taken. */
  collected(): Pick<Outcome, OutputName | "stoppedBy">;
}

/** Collects a command's output, and stops it at its time and output limits or on request. */
export function supervise(
  limits: Limits,
  streams: Streams,
  signal: (name: "SIGTERM" | "SIGKILL") => void,
): Supervision {
  let stoppedBy: Outcome["stoppedBy"];
  let running = true;
  let room = limits.outputMb * 2 ** 20;
  const kept = {
    stdout: new OutputBuffer(room),
    stderr: new OutputBuffer(room),
    result: new OutputBuffer(room),
  };
  /** The writes that wait for a busy reader. They go on once the command has been told to stop. */
  const waiting = new Set<() => void>();

  const { clock = new RunClock() } = streams;
  const cancelTimeout = clock.after(limits.timeoutSeconds * 1000, () => stop("timeoutSeconds"));
  let grace: NodeJS.Timeout | undefined;
  const stop: Supervision["stop"] = (reason) => {
    const polite = reason === "timeoutSeconds" || reason === "cancel";
    if (running && polite && stoppedBy === undefined) {
      signal("SIGTERM");
      grace = setTimeout(() => signal("SIGKILL"), GRACE_MS);
    } else if (running && !polite) signal("SIGKILL");
    stoppedBy ??= reason;
    for (const release of waiting) release();
  };
  const cancel = (): void => stop("cancel");
  const { signals = [] } = streams;
  for (const abort of signals) abort.addEventListener("abort", cancel);
  if (signals.some(({ aborted }) => aborted)) cancel();

  const text = (name: OutputName): string => kept[name].takeText(streams.endsSuffice && name !== "result");
  const pass: Supervision["pass"] = (name, chunk) => {
    const written = name === "result" ? undefined : streams.onOutput?.(name, chunk);
    if (!(written instanceof Promise)) return undefined;
    if (stoppedBy) return void written.catch(() => {});
    return new Promise((resolve, reject) => {
      waiting.add(resolve);
      written.then(resolve, reject).finally(() => waiting.delete(resolve));
    });
  };
  return {
    stop,
    pass,
    take(name, whole) {
      const chunk = whole.subarray(0, Math.max(room, 0));
      room -= whole.length;
      if (room < 0) stop("outputMb");
      if (chunk.length === 0) return undefined;
      kept[name].add(chunk);
      return pass(name, chunk);
    },
    end() {
      running = false;
      cancelTimeout();
      clearTimeout(grace);
      for (const abort of signals) abort.removeEventListener("abort", cancel);
    },
    collected: () => ({ stdout: text("stdout"), stderr: text("stderr"), result: text("result"), stoppedBy }),
  };
}

/** Joins a command's pipes to its input and its supervision. Call the result once it has ended, to read the rest. */
export function connectPipes(
  pipes: Pipes,
  stdin: Streams["stdin"],
  supervision: Supervision,
): () => Promise<unknown> {
  const read = (name: OutputName): Promise<void> =>
    new Promise((resolve) => {
      const pipe = pipes[name];
      // A pipe of Node's own making reads from the start, and may have found its end already.
      if (pipe === undefined || pipe.destroyed) return resolve();
      pipe.on("data", (chunk: Buffer) => {
        const written = supervision.take(name, chunk);
        if (written === undefined) return;
        // A slow reader slows the command, and one that has gone breaks its pipe, as in a shell.
        pipe.pause();
        written.then(
          () => pipe.resume(),
          () => pipe.destroy(),
        );
      });
      pipe.on("error", () => {}).on("close", () => resolve());
    });
  const output = Promise.all(OUTPUTS.map(read));

  // A command need not read its input.
  pipes.stdin.on("error", () => {});
  if (typeof stdin === "object") stdin.pipe(pipes.stdin);
  else pipes.stdin.end(stdin ?? "");

  return () => {
    if (typeof stdin === "object") stdin.unpipe(pipes.stdin);
    pipes.stdin.destroy();
    return output;
  };
}
