// A line for each thing that happens and, at a terminal, a last line that shows who is at work.
import type { Cordon } from "../api/index.js";
import { inline, paint, seconds, tell, warn } from "./terminal.js";

type SwarmEvent = Parameters<NonNullable<Parameters<Cordon["swarmRun"]>[0]["onProgress"]>>[0];

const REDRAW_MS = 200;
const COLOURS: Partial<Record<SwarmEvent["type"], "green" | "red" | "yellow">> = {
  succeeded: "green",
  kept: "green",
  failed: "red",
  waiting: "yellow",
};

export class SwarmProgress {
  readonly #working = new Map<string, number>();
  readonly #isLive = process.stderr.isTTY && process.env.TERM !== "dumb";
  readonly #timer = setInterval(() => this.#draw(), REDRAW_MS).unref();
  #began = performance.now();
  #questions: Promise<unknown> = Promise.resolve();
  /** The lines that wait while a question is on the screen. */
  #held: string[] | undefined;

  constructor(private readonly shown: boolean) {}

  show({ runId, type, agent, attempt = 1, note }: SwarmEvent): void {
    if (type === "warning") warn([note]);
    if (type === "warning" || !this.shown) return;
    const now = performance.now();
    if (agent === undefined) this.#began = now;
    else if (type === "started") this.#working.set(agent, now);
    else if (type !== "working") this.#working.delete(agent);
    const what = paint(COLOURS[type] ?? "dim", type.padEnd(9));
    const who = (agent ?? runId) + (attempt > 1 ? ` (attempt ${attempt})` : "");
    const line = `${seconds(now - this.#began).padStart(7)}  ${what}  ${inline(note ? `${who}: ${note}` : who)}`;
    if (this.#held) this.#held.push(line);
    else {
      this.#erase();
      tell(line);
      this.#draw();
    }
  }

  /** Agents work at once, and a person answers one question at a time. */
  pausedFor<T>(question: () => Promise<T>): Promise<T> {
    const answered = this.#questions.then(async () => {
      const held: string[] = [];
      this.#held = held;
      this.#erase();
      try {
        return await question();
      } finally {
        this.#held = undefined;
        tell(...held);
      }
    });
    this.#questions = answered.catch(() => {});
    return answered;
  }

  stop(): void {
    clearInterval(this.#timer);
    this.#erase();
  }

  #erase(): void {
    if (this.#isLive) process.stderr.write("\r\x1b[K");
  }

  #draw(): void {
    if (!this.#isLive || this.#held || this.#working.size === 0) return;
    const busy = [...this.#working].map(([name, since]) => `${name} ${seconds(performance.now() - since)}`);
    this.#erase();
    // With wrapping off, the terminal cuts the line at its edge, so one erase removes it.
    process.stderr.write(`\x1b[?7l${paint("dim", inline(`at work: ${busy.join(", ")}`))}\x1b[?7h`);
  }
}
