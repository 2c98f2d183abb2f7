// Reads a model call's request, and writes it out again with what the meter added.
import { CordonError, orUndefined } from "../../errors.js";
import { parseJson, stringifyJson } from "../../json.js";
import { isRecord } from "../../skill/is-record.js";
import type { OutboundRequest } from "../exchange.js";
import { decompressed, readWhole, streamOf } from "./bodies.js";
import type { Format, Json } from "./format.js";

/** A model call as the client sent it. */
export interface Received {
  request: OutboundRequest & { body: Buffer };
  format: Format;
  body: Json;
}

export const without = <T extends object>(headers: T, ...names: string[]): T =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => !names.includes(name))) as T;

/** A long prompt takes time to write out again, so fields that are only added go before its closing brace. */
function bytesOf({ request, body: original }: Received, body: Json): Buffer {
  if (body === original) return request.body;
  const kept = Object.keys(original);
  if (
    request.headers["content-encoding"] ||
    kept.length === 0 ||
    kept.some((key) => body[key] !== original[key])
  )
    return Buffer.from(stringifyJson(body));
  const added = Buffer.from(
    `,${stringifyJson(Object.fromEntries(Object.entries(body).filter(([key]) => !Object.hasOwn(original, key)))).slice(1)}`,
  );
  return Buffer.concat([request.body.subarray(0, request.body.lastIndexOf("}")), added]);
}

/** The request with this body, and a reply that the meter can read. */
export function carrying(received: Received, body: Json): OutboundRequest {
  const { request, body: original } = received;
  const bytes = bytesOf(received, body);
  const kept = without(request.headers, "transfer-encoding", body === original ? "" : "content-encoding");
  const headers = { ...kept, "content-length": String(bytes.length), "accept-encoding": "identity" };
  return { ...request, headers, body: bytes };
}

/** Undefined unless the body is a JSON object. */
export async function jsonIn({ headers, body }: Received["request"], onBytes: (bytes: number) => void) {
  try {
    const encoding = headers["content-encoding"];
    const decoded = encoding === undefined ? undefined : decompressed(streamOf(body), encoding);
    const bytes = decoded ? await readWhole(decoded, onBytes).finally(() => decoded.destroy()) : body;
    const value = orUndefined(() => parseJson(bytes.toString()));
    return isRecord(value) ? value : undefined;
  } catch (error) {
    if (error instanceof CordonError) throw error;
    return undefined;
  }
}
