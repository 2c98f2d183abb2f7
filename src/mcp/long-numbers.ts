// The MCP library reads and writes JSON itself, and would round long numbers. They pass through it escaped.
import { type Readable, Transform, Writable } from "node:stream";
import { numberEscapes } from "../json.js";
import { MCP_LIMITS } from "./limits.js";

export const ESCAPES = numberEscapes();

/** A client's messages, one a line. The stream fails on input that never ends a line or never holds a message. */
export function escapedLines(input: Readable, maxBytes: number): Readable {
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
export function restoredWrites(output: Writable): Writable {
  return new Writable({
    decodeStrings: false,
    write: (text: string, _, done) => output.write(ESCAPES.restoreText(text), done),
  });
}

type Fetch = (request: Request) => Promise<Response>;

/** The library sends a whole reply or event in each chunk. */
export const withLongNumbers =
  (fetch: Fetch): Fetch =>
  async (request) => {
    const body = request.body && ESCAPES.escapeText(await request.text());
    const response = await fetch(new Request(request, { body }));
    const restore = new TransformStream<Uint8Array, Uint8Array>({
      transform: (chunk, out) => out.enqueue(Buffer.from(ESCAPES.restoreText(Buffer.from(chunk).toString()))),
    });
    return new Response(response.body?.pipeThrough(restore), response);
  };
