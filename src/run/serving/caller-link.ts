// The supervisor's side of its talk with the caller: the command's streams, and questions about new hosts.
import { Readable } from "node:stream";
import type { AskAboutHost } from "../../egress/index.js";
import type { HostAnswer } from "../../policy/index.js";
import type { Channel } from "./channel.js";
import type { Assignment, FromSupervisor, ToSupervisor } from "./messages.js";

export class CallerLink {
  readonly assignment: Promise<Assignment>;
  readonly stdin = new Readable({ read: () => void this.send({ type: "input-wanted" }) });
  readonly #cancelled = new AbortController();
  readonly #writes = new Map<string, (isBroken: boolean) => void>();
  readonly #answers = new Map<number, (answer?: HostAnswer) => void>();
  #asked = 0;
  #isDetached = false;
  #hasReturned = false;

  constructor(private readonly channel: Channel = process) {
    this.assignment = new Promise((resolve) => {
      channel.on("message", (message: ToSupervisor) => {
        if (message.type === "start") resolve(message.assignment);
        if (message.type === "input" && !this.#hasReturned) this.stdin.push(message.chunk ?? null);
        if (message.type === "output-written") this.#writes.get(message.stream)?.(message.isBroken);
        if (message.type === "host-answer") this.#answers.get(message.id)?.(message.answer);
        if (message.type === "cancel") this.#cancelled.abort();
        if (message.type === "detach") this.#isDetached = true;
      });
    });
    channel.on("disconnect", () => {
      if (!this.#isDetached) this.#cancelled.abort();
      this.release();
    });
  }

  /** Aborts if the caller cancels the run, or goes before it has the command's result. */
  get cancelled(): AbortSignal {
    return this.#cancelled.signal;
  }

  send(message: FromSupervisor): Promise<unknown> {
    return new Promise((sent) =>
      this.channel.connected ? this.channel.send?.(message, sent) : sent(undefined),
    );
  }

  /** From now on the run has no input, its output goes only to its log, and nobody is asked. */
  release(): void {
    if (!this.#hasReturned) this.stdin.push(null);
    this.#hasReturned = true;
    for (const written of this.#writes.values()) written(false);
    for (const answer of this.#answers.values()) answer();
  }

  /** Resolves when the caller has taken the chunk, and rejects if its reader has gone. */
  write(stream: "stdout" | "stderr", chunk: Buffer): Promise<void> | undefined {
    if (this.#hasReturned) return undefined;
    void this.send({ type: "output", stream, chunk });
    return new Promise((resolve, reject) => {
      this.#writes.set(stream, (isBroken) =>
        isBroken ? reject(new Error("the reader has gone")) : resolve(),
      );
    });
  }

  readonly askAboutHost: AskAboutHost = async (host, signal) => {
    if (this.#hasReturned) return undefined;
    const id = ++this.#asked;
    signal.addEventListener("abort", () => void this.send({ type: "host-question-withdrawn", id }));
    void this.send({ type: "host-question", id, host });
    return new Promise((resolve) => this.#answers.set(id, resolve));
  };
}
