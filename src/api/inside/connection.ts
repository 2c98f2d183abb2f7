// The supervisor's end of one connection from `guest/cordon.pl`. Whatever arrives on it is the agent's to choose.
//
// A message is a letter, the length of its body in four bytes, and the body.
// The client sends `R` first: which outputs are terminals, its folder and its arguments, with a NUL between them.
// It answers each `W` or `F` with `I` (input, or with no body its end) or `X` (why it cannot be read). `C` names an output
// whose reader has gone. When the client's side ends, the command is cancelled.
// The supervisor sends `O` and `E` (output), `W` (send more input), `F` (take the input from this file) and `Q` (the exit code).
import { setMaxListeners } from "node:events";
import type { Socket } from "node:net";
import { Readable, Writable } from "node:stream";

const HEADER_BYTES = 5;
/** @limit A `cordon` command line from inside */
const MAX_MESSAGE_BYTES = 4 * 2 ** 20;
/** @limit Sending that command line */
const REQUEST_WAIT_MS = 10_000;

/** One command line from inside an agent's sandbox. */
export interface InsideCommand {
  words: string[];
  /** The folder that the client says it is in. */
  cwd: string;
  stdin: Readable;
  stdout: Writable & { isTTY: boolean };
  stderr: Writable & { isTTY: boolean };
  /** Has the client read a file in place of its input. So the path means what it means to the agent, and no more. */
  readFile(path: string): Readable;
  /** The client was interrupted or killed. */
  signal: AbortSignal;
}

function send(
  socket: Socket,
  type: string,
  body: Buffer | string,
  done?: (error?: Error | null) => void,
): void {
  const bytes = Buffer.from(body);
  const header = Buffer.alloc(HEADER_BYTES, type);
  header.writeUInt32BE(bytes.length, 1);
  socket.write(Buffer.concat([header, bytes]), done);
}

/** Calls `take` for each message, and drops a connection that sends one which is too long. */
function onMessages(socket: Socket, take: (type: string, body: Buffer) => void): void {
  let unread = Buffer.alloc(0);
  socket.on("data", (chunk: Buffer) => {
    unread = Buffer.concat([unread, chunk]);
    while (unread.length >= HEADER_BYTES && !socket.destroyed) {
      const end = HEADER_BYTES + unread.readUInt32BE(1);
      if (end > MAX_MESSAGE_BYTES) return void socket.destroy();
      if (unread.length < end) return;
      const message = unread.subarray(0, end);
      unread = unread.subarray(end);
      take(message.toString("latin1", 0, 1), message.subarray(HEADER_BYTES));
    }
  });
}

const brokenPipe = (): Error => Object.assign(new Error("write EPIPE"), { code: "EPIPE" });

/** Resolves once the connection has closed and its command has ended. `run` gives the exit code. */
export async function serveConnection(
  socket: Socket,
  run: (command: InsideCommand) => Promise<number>,
): Promise<void> {
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const closedOutputs = new Set<string>();
  let [isInputWanted, inputFile]: [boolean, string?] = [false];
  let running: Promise<unknown> | undefined;

  // Input is sent only when it is asked for, so none piles up here.
  const stdin = new Readable({
    read() {
      isInputWanted = true;
      send(socket, inputFile === undefined ? "W" : "F", inputFile ?? "");
      inputFile = undefined;
    },
  }).on("error", () => {});
  const outputFor = (type: "O" | "E", terminals: string) => {
    const stream = new Writable({
      write: (chunk: Buffer, _, done) =>
        closedOutputs.has(type)
          ? done(brokenPipe())
          : send(socket, type, chunk, (error) => done(error && brokenPipe())),
    });
    return Object.assign(
      stream.on("error", () => {}),
      { isTTY: terminals.includes(type) },
    );
  };

  async function start(request: string): Promise<void> {
    clearTimeout(timer);
    const [terminals = "", cwd = "", ...words] = request.split("\0");
    const [stdout, stderr] = [outputFor("O", terminals), outputFor("E", terminals)];
    const readFile = (path: string): Readable => {
      inputFile = path;
      return stdin;
    };
    const code = await run({ words, cwd, stdin, stdout, stderr, readFile, signal: stop.signal });
    await Promise.all([stdout, stderr].map((stream) => new Promise((done) => stream.end(done))));
    await new Promise((done) => send(socket, "Q", String(code), done));
  }

  const timer = setTimeout(() => socket.destroy(), REQUEST_WAIT_MS);
  onMessages(socket, (type, body) => {
    if (type === "R" && running === undefined) {
      running = start(body.toString())
        .finally(() => socket.destroy())
        .catch(() => {});
    } else if (type === "C") closedOutputs.add(body.toString("latin1", 0, 1));
    else if ((type === "I" || type === "X") && isInputWanted) {
      isInputWanted = false;
      if (type === "X") stdin.destroy(new Error(body.toString()));
      else stdin.push(body.length > 0 ? body : null);
    } else socket.destroy();
  });
  const cancel = (): void => {
    stop.abort();
    stdin.destroy();
    if (running === undefined) socket.destroy();
  };
  socket.on("end", cancel).on("error", cancel);
  await new Promise((closed) => socket.on("close", closed));
  clearTimeout(timer);
  cancel();
  await running;
}
