// An entry's fields as the text that is stored.
import { isCollection, stringifyJson } from "../json.js";
import { redact } from "./redact.js";

/** @limit An entry's `event`, `skill` or `runId`; more is cut */
const MAX_LABEL_CHARACTERS = 256;
/** @limit An entry's `details`; more is cut and marked `[N more]` */
const MAX_DETAILS_BYTES = 16_384;

/** One UTF-16 unit as JSON escapes it. */
export const jsonEscape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** JSON that is safe to print: it also escapes what terminals obey and what some readers take for a line end. */
export function printableJson(value: unknown): string {
  return stringifyJson(value).replace(/[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g, jsonEscape);
}

/** Tried in turn on oversized details, so that one long output does not push out the exit code beside it. */
const CUTS = [
  { characters: 4096, items: 100 },
  { characters: 512, items: 40 },
  { characters: 128, items: 20 },
];
/** Escaping can make a character six bytes long. */
const PREVIEW_CHARACTERS = 2048;

/** An event name, skill name or run id as it is stored. */
export function labelText(label: string): string {
  // Neither NUL nor half a surrogate pair would come back from a database as it was hashed.
  return cutText(redact(label), MAX_LABEL_CHARACTERS).replace(/[\0\p{Surrogate}]/gu, "\ufffd");
}

/** Details as they are stored. Redaction comes first, since a secret that is cut in half may not be recognised. */
export function detailsText(details: object): string {
  const redacted = redact(details);
  const whole = printableJson(redacted);
  if (Buffer.byteLength(whole) <= MAX_DETAILS_BYTES) return whole;
  for (const limits of CUTS) {
    const text = printableJson(cut(redacted, limits));
    if (Buffer.byteLength(text) <= MAX_DETAILS_BYTES) return text;
  }
  return printableJson({ preview: cutText(whole, PREVIEW_CHARACTERS) });
}

const omitted = (count: number) => `[${count} more]`;

function cutText(text: string, characters: number): string {
  return text.length > characters ? text.slice(0, characters) + omitted(text.length - characters) : text;
}

function cut(value: unknown, limits: { characters: number; items: number }): unknown {
  if (typeof value === "string") return cutText(value, limits.characters);
  if (!isCollection(value)) return value;
  const entries = Object.entries(value);
  const kept = entries.slice(0, limits.items).map(([key, item]) => [key, cut(item, limits)] as const);
  if (entries.length > kept.length) kept.push(["...", omitted(entries.length - kept.length)]);
  return Array.isArray(value) ? kept.map(([, item]) => item) : Object.fromEntries(kept);
}
