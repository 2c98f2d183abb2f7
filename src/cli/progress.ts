// One line at a terminal that says what a slow command is doing. It leaves no trace, and a pipe never gets it.
import { watchSteps } from "../steps.js";
import { askAtTerminal } from "./approval-prompt.js";
import { wantsJson } from "./define.js";
import { invocation } from "./invocation.js";
import { clip, inline, paint } from "./terminal.js";

/** A command that is done within this time shows nothing. */
const QUIET_MS = 500;
const REDRAW_MS = 100;
const TEXT_WIDTH = 70;
const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const ERASE = "\x1b[K";

/**
 * Draws after the cursor, without wrapping, and puts the cursor back. So an unfinished line of a skill's output, or
 * ssh's question about a passphrase, stays on the screen.
 */
const afterCursor = (text: string): string => `\x1b7\x1b[?7l${text}${ERASE}\x1b[?7h\x1b8`;

function isWatched(): boolean {
  const { stdout, stderr, inside } = invocation();
  return (
    !inside && !wantsJson() && process.env.TERM !== "dumb" && stdout.isTTY === true && stderr.isTTY === true
  );
}

/** Shows the steps of this process's work until it is disposed of. */
export class Progress {
  readonly #began = performance.now();
  readonly #unwatch = isWatched() ? watchSteps((text) => this.#show(text)) : undefined;
  #step?: { text: string; since: number };
  #timer?: NodeJS.Timeout;
  #isDrawn = false;
  #isAsking = false;

  /** Asks for approval, with the line out of the way. */
  ask: typeof askAtTerminal = async (request) => {
    this.#isAsking = true;
    this.#erase();
    return askAtTerminal(request).finally(() => (this.#isAsking = false));
  };

  [Symbol.dispose](): void {
    this.#unwatch?.();
    this.#show(undefined);
  }

  #show(text: string | undefined): void {
    clearInterval(this.#timer);
    this.#step = text === undefined ? undefined : { text, since: performance.now() };
    if (text === undefined) this.#erase();
    else {
      this.#timer = setInterval(() => this.#draw(), REDRAW_MS).unref();
      this.#draw();
    }
  }

  #draw(): void {
    const now = performance.now();
    if (this.#step === undefined || this.#isAsking || now - this.#began < QUIET_MS) return;
    const mark = SPINNER[Math.floor(now / REDRAW_MS) % SPINNER.length];
    const waited = Math.floor((now - this.#step.since) / 1000);
    const line = `${mark} ${inline(clip(this.#step.text, TEXT_WIDTH))}${waited > 0 ? ` (${waited} s)` : ""}`;
    process.stderr.write(afterCursor(paint("dim", line)));
    this.#isDrawn = true;
  }

  #erase(): void {
    if (this.#isDrawn) process.stderr.write(ERASE);
    this.#isDrawn = false;
  }
}
