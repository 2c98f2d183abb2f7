// Reads a file or a stream that may never end, such as /dev/zero or a named pipe.
import { closeSync, constants, fstatSync, openSync, readSync } from "node:fs";
import { systemCodeOf } from "../errors.js";

const CHUNK_BYTES = 65_536;
/** @limit Waiting for a named pipe to have a writer */
const WRITER_WAIT_MS = 2000;
const POLL_MS = 2;

const tooLarge = (maxBytes: number): Error =>
  new Error(
    `it is larger than the limit of ${maxBytes % 2 ** 20 === 0 ? `${maxBytes / 2 ** 20} MB` : `${maxBytes} bytes`}`,
  );

/** The number of bytes read, or undefined if the writer has not sent more yet. */
function readAvailable(descriptor: number, chunk: Buffer): number | undefined {
  try {
    return readSync(descriptor, chunk);
  } catch (error) {
    if (systemCodeOf(error) === "EAGAIN") return undefined;
    throw error;
  }
}

/** Set `pipes` only for a file that the user named in this command, since reading a pipe can block. */
export function readBoundedFile(file: string, maxBytes: number, { pipes = false } = {}): Buffer {
  // Without this flag, opening a named pipe waits for a writer for ever.
  const descriptor = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
  try {
    const stats = fstatSync(descriptor);
    if (!stats.isFile() && !pipes) throw new Error("it is not a regular file");
    if (stats.size > maxBytes) throw tooLarge(maxBytes);
    const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, stats.isFile() ? stats.size + 1024 : CHUNK_BYTES));
    const chunks: Buffer[] = [];
    const giveUpAt = Date.now() + WRITER_WAIT_MS;
    let hadWriter = !stats.isFIFO();
    for (let size = 0; size <= maxBytes; ) {
      const count = readAvailable(descriptor, chunk);
      if (count === 0 && hadWriter) return Buffer.concat(chunks);
      hadWriter ||= count !== 0;
      if (!hadWriter && Date.now() > giveUpAt)
        throw new Error(`nothing wrote to this pipe within the limit of ${WRITER_WAIT_MS / 1000} s`);
      if (count) chunks.push(Buffer.from(chunk.subarray(0, count)));
      else Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, POLL_MS);
      size += count ?? 0;
    }
    throw tooLarge(maxBytes);
  } finally {
    closeSync(descriptor);
  }
}

export async function readBoundedStream(stream: AsyncIterable<Buffer>, maxBytes: number): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > maxBytes) throw tooLarge(maxBytes);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
