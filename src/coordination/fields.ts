// The kinds of value that operations and imported files share, with their limits.

import * as z from "zod";
import { CordonError } from "../errors.js";
import { isLongNumber, parseJson, stringifyJson } from "../json.js";
import { MAX_BUDGET_TOKENS } from "../policy/index.js";

/** @limit A value, or the whole project context */
export const MAX_VALUE_BYTES = 2 ** 20;
/** @limit Levels in a value */
const MAX_VALUE_DEPTH = 64;
/** @limit A task, agent, operation or reservation name */
const MAX_NAME_CHARACTERS = 128;
/** @limit A reason, description or scope */
const MAX_NOTE_CHARACTERS = 2000;
/** @limit A blackboard key, which has no spaces */
const MAX_KEY_CHARACTERS = 300;

export const name = z
  .string()
  .regex(
    new RegExp(String.raw`^(?!\s)[^\p{C}\p{Zl}\p{Zp}]{1,${MAX_NAME_CHARACTERS}}(?<!\s)$`, "u"),
    `expected 1 to ${MAX_NAME_CHARACTERS} printable characters`,
  );

export const note = z
  .string()
  .max(MAX_NOTE_CHARACTERS)
  .regex(/^[^\0]*$/, "expected text without NUL");

export const wholeNumber = (least: number, most: number) => {
  const error = `expected a whole number from ${least} to ${most}`;
  return z.int(error).min(least, error).max(most, error);
};

export const amount = wholeNumber(1, MAX_BUDGET_TOKENS);
export const count = wholeNumber(0, MAX_BUDGET_TOKENS);

export const entryKey = z
  .string()
  .regex(
    new RegExp(String.raw`^[^\p{C}\p{Z}]{1,${MAX_KEY_CHARACTERS}}$`, "u"),
    `expected 1 to ${MAX_KEY_CHARACTERS} printable characters with no spaces`,
  );

export const changeId = z
  .string()
  .regex(/^(?!.*\.\.)[\w.-]{1,128}$/, "expected 1 to 128 letters, digits, _, - or . with no ..");

export const environment = z.string().regex(/^[\w-]{0,64}$/, "expected up to 64 letters, digits, _ or -");

/** Whether JSON holds a value without changing it. */
function isPlain(value: unknown, depth: number): boolean {
  if (typeof value === "number") return Number.isFinite(value);
  if (value === null || typeof value === "string" || typeof value === "boolean" || isLongNumber(value))
    return true;
  if (typeof value !== "object" || depth >= MAX_VALUE_DEPTH) return false;
  if (Array.isArray(value)) return value.every((item) => isPlain(item, depth + 1));
  const isLiteral = [Object.prototype, null].includes(Object.getPrototypeOf(value));
  return isLiteral && Object.values(value).every((item) => item === undefined || isPlain(item, depth + 1));
}

export const jsonValue = z
  .unknown()
  .refine(
    (value) => isPlain(value, 0) && Buffer.byteLength(stringifyJson(value)) <= MAX_VALUE_BYTES,
    `expected plain JSON of at most 1 MB and ${MAX_VALUE_DEPTH} levels`,
  );

/** Text that a person typed: JSON if it is JSON, and otherwise the text itself. */
export function jsonOrText(text: string): unknown {
  try {
    return parseJson(text);
  } catch (error) {
    if (error instanceof SyntaxError) return text;
    throw error;
  }
}

/** Checks a value, and names the first few places where it is wrong. */
export function checked<T>(schema: z.ZodType<T>, value: unknown, subject: string, fix: string): T {
  const result = schema.safeParse(value);
  if (result.success) return result.data;
  const problems = result.error.issues
    .slice(0, 5)
    .map(({ path, message }) => (path.length > 0 ? `${path.join(".")}: ${message}` : message));
  throw new CordonError("BAD_INPUT", `${subject}: ${problems.join("; ")}.`, { fix });
}
