import { stringifyJson } from "../json.js";

/** One UTF-16 unit as JSON escapes it. */
export const jsonEscape = (unit: string): string => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;

/** JSON that is safe to print: it also escapes what terminals obey and what some readers take for a line end. */
export function printableJson(value: unknown): string {
  return stringifyJson(value).replace(/[\u007f-\u009f\u2028-\u202e\u2066-\u2069]/g, jsonEscape);
}
