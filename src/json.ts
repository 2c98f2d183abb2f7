// JSON that keeps every digit. It also runs in the console's page and beside JavaScript handlers.
import { compareNumber, isInteger, isLosslessNumber, parse, stringify } from "lossless-json";

/** Making a `bigint` of more digits would take too long. */
const MAX_BIGINT_DIGITS = 4096;

/**
 * A number that a double would round, such as `1e400`. Arithmetic uses the nearest double, and `String()`
 * gives every digit.
 */
export class LongDecimal extends Number {
  constructor(readonly digits: string) {
    super(digits);
  }

  override toString(): string {
    return this.digits;
  }

  /** Before Node 21, `JSON.stringify` can keep the digits only as text. */
  toJSON(): unknown {
    return (JSON as { rawJSON?(text: string): unknown }).rawJSON?.(this.digits) ?? this.digits;
  }
}

export type LongNumber = bigint | LongDecimal;

export const isLongNumber = (value: unknown): value is LongNumber =>
  typeof value === "bigint" || value instanceof LongDecimal;

export const isNumeric = (value: unknown): value is number | LongNumber =>
  typeof value === "number" || isLongNumber(value);

/** Whether a value is an array or an object. `typeof` would also say so of a `LongDecimal`. */
export const isCollection = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !(value instanceof LongDecimal);

/** The value of a JSON number: an ordinary number unless that would change it. */
export function parseNumber(text: string): number | LongNumber {
  const number = Number(text);
  if (isInteger(text)) {
    if (Number.isSafeInteger(number)) return number;
    return text.length <= MAX_BIGINT_DIGITS ? BigInt(text) : new LongDecimal(text);
  }
  const printed = String(number);
  const isExact = printed === text || (Number.isFinite(number) && compareNumber(printed, text) === 0);
  return isExact ? number : new LongDecimal(text);
}

/** Every number that may be long, and some text that only looks like one. */
const SUSPECT = /(?<![^\s:,[])-?\d(?:[\d.]{15}|[\d.]{0,14}[eE][+-]?\d{3})[\d.eE+-]*/g;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;
const STRING = /".*?(?<!\\)(?:\\\\)*"/gs;

export function mayHoldLongNumber(text: string): boolean {
  for (const [found] of text.matchAll(SUSPECT))
    if (NUMBER.test(found) && isLongNumber(parseNumber(found))) return true;
  return false;
}

/** `JSON.parse`, except that a long integer is a `bigint` and any other long number a `LongDecimal`. */
export function parseJson<T = unknown>(text: string): T {
  const rounded = JSON.parse(text);
  if (!mayHoldLongNumber(text)) return rounded;
  // The library takes 32 bytes of memory for each character of a string, so it gets an index in place of each.
  const strings: string[] = [];
  const outline = text.replace(STRING, (string) => `"${strings.push(JSON.parse(string)) - 1}"`);
  return parse(outline, (_, value) => {
    if (typeof value === "string") return strings[Number(value)];
    if (isLosslessNumber(value)) return parseNumber(value.value);
    if (!isCollection(value) || Array.isArray(value)) return value;
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [strings[Number(key)], item]));
  }) as T;
}

/** JavaScript pads these with zeros, which would pass for the digits of an exact integer. */
const isPadded = (value: unknown): value is number =>
  typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER && Math.abs(value) < 1e21;

const needsOwnText = (value: unknown): boolean => isLongNumber(value) || isPadded(value);
const numberText = (value: unknown): string => (isPadded(value) ? value.toExponential() : String(value));

/** `JSON.stringify`, except that it writes long numbers, so that `parseJson` gives the same value back. */
export function stringifyJson(value: unknown, indent?: number): string {
  let isOrdinary = true;
  function check(this: Record<string, unknown>, key: string, item: unknown): unknown {
    if (!needsOwnText(this[key]) && !needsOwnText(item)) return item;
    isOrdinary = false;
    return null;
  }
  const text = JSON.stringify(value, check, indent);
  if (isOrdinary) return text;
  return stringify(value, undefined, indent, [{ test: needsOwnText, stringify: numberText }]) as string;
}

/** A copy of plain data, in which `change` has replaced each value that is neither an array nor an object. */
export function mapScalars(value: unknown, change: (scalar: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => mapScalars(item, change));
  if (!isCollection(value) || ("toJSON" in value && typeof value.toJSON === "function")) return change(value);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapScalars(item, change)]));
}

/** A copy of plain data. `structuredClone` would round each `LongDecimal`. */
export const copyData = <T>(value: T): T => mapScalars(value, (scalar) => scalar) as T;

/**
 * Carries long numbers through a library that calls `JSON.parse` and `JSON.stringify` itself. Inside it, each is a
 * string with a random prefix, which no data can imitate.
 */
export function numberEscapes() {
  const prefix = `${crypto.randomUUID()}:`;
  // The quotes have backslashes where JSON is itself inside a string, as a model's tool call is.
  const escapes = new RegExp(`(?<!\\\\)(\\\\*)"${prefix}([\\d.eE+-]+)\\1"`, "g");
  const escapeOne = (scalar: unknown) => (needsOwnText(scalar) ? prefix + numberText(scalar) : scalar);
  const restoreOne = (scalar: unknown) =>
    typeof scalar === "string" && scalar.startsWith(prefix)
      ? parseNumber(scalar.slice(prefix.length))
      : scalar;
  return {
    escape: <T>(value: T): T => mapScalars(value, escapeOne) as T,
    restore: <T>(value: T): T => mapScalars(value, restoreOne) as T,
    escapeText(text: string): string {
      try {
        return mayHoldLongNumber(text) ? JSON.stringify(mapScalars(parseJson(text), escapeOne)) : text;
      } catch (error) {
        // The library says what is wrong with text that is not JSON.
        if (error instanceof SyntaxError) return text;
        throw error;
      }
    },
    restoreText: (text: string): string => (text.includes(prefix) ? text.replace(escapes, "$2") : text),
  };
}
