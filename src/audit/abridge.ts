// Shortens a value before it is redacted, so that redacting a huge one takes no longer than a small one.
import { isCollection } from "../json.js";
import { maskValues } from "./redacted-parts.js";

const MAX_DEPTH = 24;
/** What an item costs besides its text, so that a long list of small numbers is cut too. */
const ITEM_CHARACTERS = 4;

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
