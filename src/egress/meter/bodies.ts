// Reads and decompresses the bodies that the meter must understand.
import { pipeline, Readable, type Transform } from "node:stream";
import zlib from "node:zlib";
import { CordonError } from "../../errors.js";
import { METER_LIMITS } from "./limits.js";

const DECODERS = new Map<string, (() => Transform) | undefined>([
  ["gzip", zlib.createUnzip],
  ["x-gzip", zlib.createUnzip],
  ["deflate", zlib.createUnzip],
  ["br", zlib.createBrotliDecompress],
  // Node has this from 22.15.
  ["zstd", (zlib as { createZstdDecompress?: () => Transform }).createZstdDecompress],
]);

/** Undefined for an encoding that cannot be read. A failure destroys the result with its error. */
export function decompressed(body: Readable, encoding: unknown = "identity"): Readable | undefined {
  const name = String(encoding).toLowerCase();
  if (name === "identity") return body;
  const decoder = DECODERS.get(name)?.();
  return decoder && pipeline(body, decoder, () => {});
}

/** `onBytes` is told of each piece, and may throw. A body that is too large is left open, to be answered. */
export async function readWhole(body: Readable, onBytes?: (bytes: number) => void): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body.iterator({ destroyOnReturn: false })) {
    size += chunk.length;
    if (size > METER_LIMITS.bodyBytes) {
      throw new CordonError("LIMIT_EXCEEDED", `The body is over ${METER_LIMITS.bodyBytes / 2 ** 20} MB.`, {
        fix: "Send less.",
      });
    }
    onBytes?.(chunk.length);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export const streamOf = (bytes: Buffer | string): Readable =>
  Readable.from([Buffer.from(bytes)], { objectMode: false });
