// Makes the `cordon agent` process behave as the agent itself would: its streams, its signals and its job control.
import { setTimeout as sleep } from "node:timers/promises";
import { isatty } from "node:tty";
import type { AgentStreams, HostAnswer, HostQuestion, JobControl } from "../../api/index.js";
import { writeThrough } from "../call-options.js";
import { wantsJson } from "../define.js";
import { askAboutHost } from "../host-prompt.js";
import { inline, tell } from "../terminal.js";
import { askOnOwnScreen } from "./host-question.js";
import { TerminalRelay } from "./relay.js";

/** These go to the agent, which decides what they mean. */
const PASSED_ON = ["SIGINT", "SIGQUIT", "SIGUSR2"] as const;
/** For the agent's last output before it is suspended, and for Cordon's own stop to take effect. */
const SETTLE_MS = 50;
const CLIPBOARD =
  "The agent tried to use the clipboard through the terminal, which Cordon does not pass on. Select the text to copy it.";

export class AgentSession {
  readonly #relay = TerminalRelay.open();
  readonly #stop = new AbortController();
  readonly #ended = new AbortController();
  readonly #notes: string[] = [];
  #job?: JobControl;
  #question?: Promise<unknown>;
  #isStoppedFromOutside = false;

  constructor() {
    // A closed terminal can hang up more than once. A second SIGTERM does not wait for the run to be recorded.
    process.on("SIGHUP", () => this.#stop.abort()).once("SIGTERM", () => this.#stop.abort());
    for (const name of PASSED_ON)
      process.on(name, () => (this.#job ? this.#job.signal(name) : this.#stop.abort()));
    // With the terminal closed, the run must still be recorded.
    for (const stream of [process.stdout, process.stderr])
      stream.removeAllListeners("error").on("error", () => {});
  }

  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** What could not be said while the agent had the screen. */
  get notes(): string[] {
    return [...this.#notes, ...(this.#relay?.filter.triedClipboard ? [CLIPBOARD] : [])];
  }

  streams(): AgentStreams {
    const relay = this.#relay;
    return {
      stdin: relay ? "" : process.stdin,
      terminal: relay && { ...relay.size, descriptors: [0, 1, 2].filter(isatty) },
      onOutput: async (name, chunk) => {
        await this.#question;
        // With --json, stdout is the receipt's.
        await writeThrough?.(wantsJson() ? "stderr" : name, chunk);
      },
      onNote: (text) => (relay ? this.#notes.push(text) : tell(`Cordon: ${inline(text)}`)),
      onStart: (job) => {
        this.#job = job;
        process.on("SIGTSTP", this.#askToSuspend);
        job.onSuspended(() => void this.#suspend(job));
        const detach = job.terminal && relay?.attach(job, job.terminal);
        return async () => {
          this.#job = undefined;
          this.#ended.abort();
          process.off("SIGTSTP", this.#askToSuspend);
          await detach?.();
        };
      },
    };
  }

  askHost = (question: HostQuestion, withdrawn: AbortSignal): Promise<HostAnswer | "pending"> => {
    const signal = AbortSignal.any([withdrawn, this.#ended.signal]);
    const answer = this.#relay
      ? askOnOwnScreen(this.#relay, question, signal)
      : askAboutHost(question, signal);
    this.#question = answer;
    return answer;
  };

  #askToSuspend = (): void => {
    this.#isStoppedFromOutside = true;
    this.#job?.suspend();
  };

  /** Every process inside has stopped. Cordon now stops too, so that the user's shell takes over until `fg`. */
  async #suspend(job: JobControl): Promise<void> {
    await sleep(SETTLE_MS);
    if (this.#job === undefined) return;
    await this.#relay?.release();
    process.off("SIGTSTP", this.#askToSuspend);
    // In raw mode the terminal has stopped nobody, and Ctrl-Z means the whole pipeline.
    process.kill(this.#isStoppedFromOutside ? process.pid : 0, "SIGTSTP");
    await sleep(SETTLE_MS);
    this.#isStoppedFromOutside = false;
    if (this.#job === undefined) return;
    process.on("SIGTSTP", this.#askToSuspend);
    this.#relay?.take();
    job.resume();
  }
}
