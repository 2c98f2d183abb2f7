// The model library reads and writes JSON itself, and would round long numbers. They pass through it escaped.
import { text } from "node:stream/consumers";
import { Response } from "undici";
import { isCollection, mayHoldLongNumber, numberEscapes, parseJson, stringifyJson } from "../../json.js";

export const ESCAPES = numberEscapes();

/** Anthropic's API gives a call's arguments as `input`, and OpenAI's as JSON text in `arguments`. */
function escapeCalls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(escapeCalls);
  if (!isCollection(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => {
    if (key !== "input" && key !== "arguments") return [key, escapeCalls(item)];
    return [key, typeof item === "string" ? ESCAPES.escapeText(item) : ESCAPES.escape(item)];
  });
  return Object.fromEntries(entries);
}

export function withEscapedCalls(response: Response): Response {
  const { ok, body, status, headers } = response;
  if (!ok || !body) return response;
  async function* escaped(chunks: AsyncIterable<Uint8Array>) {
    const reply = await text(chunks);
    yield Buffer.from(mayHoldLongNumber(reply) ? stringifyJson(escapeCalls(parseJson(reply))) : reply);
  }
  return new Response(escaped(body), { status, headers });
}
