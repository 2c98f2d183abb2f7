// The signals and the terminal of a command that a person works with, as every back end gives them.
import { readSync, writeSync } from "node:fs";
import { Duplex } from "node:stream";
import { ReadStream } from "node:tty";
import { orUndefined, systemCodeOf } from "../errors.js";

const RETRY_WRITE_MS = 10;
const READ_BYTES = 4096;

export interface TerminalSize {
  rows: number;
  columns: number;
}

export interface TerminalRequest extends TerminalSize {
  /** Which of the descriptors 0, 1 and 2 are the terminal. */
  descriptors: number[];
}

export interface JobControl {
  /** What is written to it is typed, and what is read from it is the screen's. Destroy it when the run has ended. */
  terminal?: Duplex;
  resize(size: TerminalSize): void;
  /** Signals the command's process group. */
  signal(name: NodeJS.Signals): void;
  /** Stops every process. */
  suspend(): void;
  /** Is told when every process has been stopped, after `suspend` or because the command had stopped. */
  onSuspended(listener: () => void): void;
  resume(): void;
}

/** Node's own stream would block the whole process while it writes to a terminal that nobody reads. */
export function terminalStream(fd: number): Duplex {
  const reader = new ReadStream(fd);
  const write = (bytes: Buffer, _encoding: unknown, done: () => void): void => {
    let written = 0;
    try {
      written = reader.destroyed ? bytes.length : writeSync(fd, bytes);
    } catch (error) {
      if (systemCodeOf(error) !== "EAGAIN") written = bytes.length;
    }
    if (written === bytes.length) done();
    else setTimeout(write, RETRY_WRITE_MS, bytes.subarray(written), undefined, done);
  };
  const terminal = new Duplex({
    write,
    read: () => void reader.resume(),
    destroy(_error, done) {
      reader.destroy();
      done(null);
    },
  });
  reader.on("data", (chunk: Buffer) => terminal.push(chunk) || reader.pause());
  // Node takes a short read from a terminal that has hung up for its last, though more may be waiting.
  reader.prependListener("end", () => {
    for (;;) {
      const rest = Buffer.alloc(READ_BYTES);
      const size = orUndefined(() => readSync(fd, rest));
      if (!size) return;
      terminal.push(rest.subarray(0, size));
    }
  });
  // An error, which is how a hang-up usually shows, would drop what a paused reader holds.
  reader.on("error", () => {
    for (let rest = reader.read(); rest !== null; rest = reader.read()) terminal.push(rest);
  });
  reader.on("end", () => reader.destroy()).on("close", () => terminal.push(null));
  return terminal;
}
