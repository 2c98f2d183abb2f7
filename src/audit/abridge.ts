// Shortens a value for showing, so that redacting a huge one takes no longer than a small one. No cut leaves half
// of a secret, which would not be recognised.
import { isCollection } from "../json.js";
import { REDACTED, redactText } from "./redact-text.js";

const MAX_DEPTH = 24;
/** What an item costs besides its text, so that a long list of small numbers is cut too. */
const ITEM_CHARACTERS = 4;
/** How far beyond a cut secrets are looked for. It is longer than any secret that Cordon takes. */
const MARGIN_CHARACTERS = 32_768;
/** A shorter value, such as a time zone, would blank out ordinary words. */
const MIN_MASKED_VALUE = 12;

/** Drops the word in which the cut falls: half of a secret would not be recognised. */
function cutBetweenWords(text: string, characters: number, masked: string[]): string {
  const splitsValue = (at: number) =>
    masked.some((value) =>
      text.slice(Math.max(at - value.length + 1, 0), at + value.length - 1).includes(value),
    );
  let end = Math.max(characters, 0);
  while (end > 0 && (!/[\s"']/.test(text.charAt(end)) || splitsValue(end))) end--;
  // The copy frees the whole text, which a slice would keep alive.
  return `${Buffer.from(text.slice(0, end)).toString()}\n[${text.length - end} more characters]`;
}

/** A copy of plain data with about `characters` of text in all. What is left out is marked, and `masked` is redacted. */
export function abridge(value: string, characters: number, masked?: string[]): string;
export function abridge(value: unknown, characters: number, masked?: string[]): unknown;
export function abridge(whole: unknown, characters: number, masked: string[] = []): unknown {
  let left = characters;
  function copy(value: unknown, depth: number): unknown {
    left -= ITEM_CHARACTERS;
    if (typeof value === "string") {
      const text = value.length > left ? cutBetweenWords(value, left, masked) : value;
      left -= text.length;
      return maskValues(text, masked);
    }
    if (!isCollection(value)) return value;
    if (depth >= MAX_DEPTH) return "[TOO DEEP]";
    const isList = Array.isArray(value);
    const keys = isList ? undefined : Object.keys(value);
    const count = keys?.length ?? (value as unknown[]).length;
    const kept: [string, unknown][] = [];
    for (let index = 0; index < count; index++) {
      const key = keys?.[index] ?? String(index);
      // A key is never cut, since its ending says whether its value is a secret.
      if (key.length >= left) break;
      left -= isList ? 0 : key.length;
      kept.push([maskValues(key, masked), copy(Reflect.get(value, key), depth + 1)]);
    }
    if (kept.length < count) kept.push(["...", `[${count - kept.length} more]`]);
    return isList ? kept.map(([, item]) => item) : Object.fromEntries(kept);
  }
  return copy(whole, 0);
}

/** The values of the variables that a skill was let see, longest first. They need not look like secrets. */
export const valuesToMask = (names: string[], env: NodeJS.ProcessEnv): string[] =>
  names
    .map((name) => env[name] ?? "")
    .filter((value) => value.length >= MIN_MASKED_VALUE)
    .sort((a, b) => b.length - a.length);

const maskValues = (text: string, values: string[]): string =>
  values.reduce((masked, value) => masked.replaceAll(value, REDACTED), text);

export const redactedStart = (text: string, characters: number, values: string[] = []): string =>
  redactText(maskValues(text.slice(0, characters + MARGIN_CHARACTERS), values)).slice(0, characters);

export const redactedEnd = (text: string, characters: number, values: string[] = []): string =>
  redactText(maskValues(text.slice(-characters - MARGIN_CHARACTERS), values)).slice(-characters);
