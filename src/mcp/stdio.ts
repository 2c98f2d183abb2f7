// MCP on a stdin and a stdout.
import { type Readable, Transform, Writable } from "node:stream";
import { StdioServerTransport, serveStdio } from "@modelcontextprotocol/server/stdio";
import { CordonError } from "../errors.js";
import { MCP_LIMITS } from "./limits.js";
import { ESCAPES } from "./results.js";
import type { Service } from "./service.js";

/** A client's messages, one a line. The stream fails on input that never ends a line or never holds a message. */
function escapedLines(input: Readable, maxBytes: number): Readable {
  let unread: Buffer[] = [];
  let size = 0;
  let strays = 0;
  function* linesIn(chunk: Buffer): Generator<string> {
    for (let start = 0; start < chunk.length; ) {
      const end = chunk.indexOf("\n", start) + 1;
      unread.push(chunk.subarray(start, end || undefined));
      size += (end || chunk.length) - start;
      if (size > maxBytes) throw new Error(`A message is over the limit of ${maxBytes / 2 ** 20} MB.`);
      if (end === 0) return;
      const line = Buffer.concat(unread).toString();
      [unread, size, start] = [[], 0, end];
      strays = /jsonrpc/.test(line) ? 0 : strays + 1;
      if (strays > MCP_LIMITS.strayLines)
        throw new Error(`Over ${MCP_LIMITS.strayLines} lines in a row were not MCP messages.`);
      yield `${ESCAPES.escapeText(line.slice(0, -1))}\n`;
    }
  }
  const lines = new Transform({
    transform(chunk: Buffer, _, done) {
      try {
        for (const line of linesIn(chunk)) this.push(line);
        done();
      } catch (error) {
        done(error as Error);
      }
    },
  });
  return input.on("error", (error) => lines.destroy(error)).pipe(lines);
}

/** Each write must be a whole message. */
function restoredWrites(output: Writable): Writable {
  return new Writable({
    decodeStrings: false,
    write: (text: string, _, done) => output.write(ESCAPES.restoreText(text), done),
  });
}

/** Serves until the client has gone for good, or until `stopped`. It rejects if the input cannot be read. */
export async function serveOnStdio(
  service: Service,
  agent: string,
  stopped: Promise<unknown>,
  { stdin, stdout }: { stdin: Readable; stdout: Writable } = process,
) {
  const maxBufferSize = MCP_LIMITS.messageMb * 2 ** 20;
  const input = escapedLines(stdin, maxBufferSize);
  const transport = new StdioServerTransport(input, restoredWrites(stdout), { maxBufferSize });
  const handle = serveStdio(() => service.lastingServerFor(agent), {
    transport,
    onerror: ({ message }) => void (input.errored || service.options.warn(message)),
  });
  const ended = new Promise<void>((resolve, reject) => {
    const fix = "Start `cordon mcp` from an MCP client, and put large data in a file.";
    input.on("error", ({ message }) => reject(new CordonError("BAD_INPUT", message, { fix })));
    const { onclose } = transport;
    transport.onclose = () => {
      onclose?.();
      resolve();
    };
  });
  await Promise.race([stopped, ended]).finally(() => handle.close());
}
