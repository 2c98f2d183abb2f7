// Joins the user's terminal to the one in an agent's sandbox.
import { once } from "node:events";
import { openSync } from "node:fs";
import type { Duplex } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { isatty, WriteStream } from "node:tty";
import type { JobControl } from "../../api/index.js";
import { orUndefined } from "../../errors.js";
import { isInForeground } from "../host-prompt.js";
import { enterRawMode, type RawMode } from "./raw-mode.js";
import { ScreenFilter } from "./screen-filter.js";
import { PLAIN_TEXT } from "./screen-modes.js";

const FOREGROUND_POLL_MS = 500;
/** Long enough for a program to see one size before it is given the next. */
const REDRAW_MS = 100;
/** For the terminal's last answers: the silence that ends the wait, the wait for the first, and the whole wait. */
const ANSWERS_MS = { quiet: 30, first: 500, all: 5_000 };
const STATUS = { question: "\x1b[5n", answer: "\x1b[0n" };
/** @limit Typing that the agent has not read; more is dropped, so a question can always be answered */
const MAX_UNREAD_BYTES = 16 * 2 ** 20;
const SCREEN = { second: "\x1b[?1049h", first: "\x1b[?1049l", clear: "\x1b[H\x1b[2J" };

/** The terminal, while Cordon has borrowed it from the agent. */
export interface BorrowedScreen {
  write(text: string): void;
  /** Passes on an answer of the terminal's, for which the agent may be waiting. */
  passOn(text: string): void;
  giveBack(): void;
}

export class TerminalRelay {
  readonly filter = new ScreenFilter();
  readonly #screen: WriteStream;
  #job?: JobControl;
  #inside?: Duplex;
  #raw?: RawMode;
  #poll?: NodeJS.Timeout;
  /** Takes the keys in the agent's place. */
  #takeKeys?: (keys: Buffer) => void;
  #borrowed?: BorrowedScreen;

  private constructor(screen: WriteStream) {
    this.#screen = screen;
  }

  /** Gives nothing unless the input is a terminal. */
  static open(): TerminalRelay | undefined {
    if (!isatty(0)) return undefined;
    const screen =
      [process.stdout, process.stderr].find(({ isTTY }) => isTTY) ??
      orUndefined(() => new WriteStream(openSync("/dev/tty", "w")));
    return screen && new TerminalRelay(screen.on("error", () => {}));
  }

  get size(): { rows: number; columns: number } {
    return { rows: this.#screen.rows ?? 0, columns: this.#screen.columns ?? 0 };
  }

  /** Gives the function that shows the last of the output and hands the terminal back. */
  attach(job: JobControl, inside: Duplex): () => Promise<void> {
    [this.#job, this.#inside] = [job, inside];
    const ended = once(inside, "end");
    inside.on("data", (chunk: Buffer) => {
      this.#screen.write(this.filter.push(chunk));
      this.#raw?.ifKilled(this.filter.modes.leave());
    });
    this.#screen.on("resize", () => job.resize(this.size));
    // A terminal that was closed gives an error, and SIGHUP then ends the run.
    process.stdin.on("error", () => {});
    process.stdin.pause().on("data", (keys: Buffer) => {
      if (this.#takeKeys) this.#takeKeys(keys);
      else if (inside.writable && inside.writableLength < MAX_UNREAD_BYTES) inside.write(keys);
    });
    this.take();
    return async () => {
      this.#borrowed?.giveBack();
      await ended;
      await this.release();
      inside.destroy();
    };
  }

  /** A job in the background leaves the keyboard to the shell, until it is brought to the foreground. */
  take(): void {
    if (this.#raw) return;
    if (!isInForeground()) {
      this.#poll = setTimeout(() => this.take(), FOREGROUND_POLL_MS);
      return;
    }
    this.#raw = enterRawMode(this.#screen === process.stdout);
    this.#raw.ifKilled(this.filter.modes.leave());
    this.#screen.write(this.filter.modes.comeBack());
    process.stdin.resume();
    // A stopped process gets no word of a new size.
    process.emit("SIGWINCH", "SIGWINCH");
    this.#job?.resize(this.size);
    if (this.filter.modes.isOnSecondScreen) this.#redraw();
  }

  async release(): Promise<void> {
    clearTimeout(this.#poll);
    this.#borrowed?.giveBack();
    const raw = this.#raw;
    this.#raw = undefined;
    this.#screen.write(this.filter.modes.leave());
    if (raw === undefined) return;
    if (this.filter.modes.mayAnswer) await this.#dropAnswers();
    process.stdin.pause();
    raw.end();
  }

  /** Holds the agent's output and takes its keys, on a clean screen. Gives nothing if Cordon has no keyboard. */
  borrow(takeKeys: (keys: Buffer) => void, onTakenBack: () => void): BorrowedScreen | undefined {
    const inside = this.#inside;
    if (!this.#raw || !inside || this.#borrowed) return undefined;
    const { modes } = this.filter;
    const write = (text: string): void => void this.#screen.write(text);
    inside.pause();
    this.#takeKeys = takeKeys;
    // The terminal itself keeps the first screen while the second is shown. There is no third to keep the second.
    write(modes.off() + (modes.isOnSecondScreen ? "\x1b7" : SCREEN.second) + PLAIN_TEXT + SCREEN.clear);
    this.#raw.ifKilled(modes.isOnSecondScreen ? modes.leave() : SCREEN.first + modes.leave());
    const borrowed: BorrowedScreen = {
      write,
      passOn: (text) => void (inside.writable && inside.write(text)),
      giveBack: () => {
        if (this.#borrowed !== borrowed) return;
        this.#borrowed = this.#takeKeys = undefined;
        write(SCREEN.clear + (modes.isOnSecondScreen ? "\x1b8" : SCREEN.first) + modes.on());
        this.#raw?.ifKilled(modes.leave());
        if (modes.isOnSecondScreen) this.#redraw();
        inside.resume();
        onTakenBack();
      },
    };
    this.#borrowed = borrowed;
    return borrowed;
  }

  /** A full-screen program draws everything again when its size changes, and many do nothing if it has not. */
  #redraw(): void {
    const { rows, columns } = this.size;
    this.#job?.resize({ rows, columns: Math.max(columns - 1, 0) });
    setTimeout(() => this.#job?.resize(this.size), REDRAW_MS).unref();
  }

  /** An answer that came after Cordon's end would be typed into the user's shell. A terminal answers in order. */
  async #dropAnswers(): Promise<void> {
    const since = performance.now();
    let [latest, tail, isAnswered] = [since, "", false];
    this.#takeKeys = (keys) => {
      latest = performance.now();
      tail = tail.slice(-STATUS.answer.length) + keys.toString("latin1");
      isAnswered ||= tail.includes(STATUS.answer);
    };
    this.#screen.write(STATUS.question);
    const isOver = (now: number): boolean =>
      now - since > ANSWERS_MS.all || now - latest > (isAnswered ? ANSWERS_MS.quiet : ANSWERS_MS.first);
    while (!isOver(performance.now())) await sleep(ANSWERS_MS.quiet / 3);
    this.#takeKeys = undefined;
  }
}
