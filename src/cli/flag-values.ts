// Reading what follows a flag.
import { CordonError } from "../errors.js";

/** For a flag that may be repeated. */
export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function wholeNumber(flag: string, text: string, least: number, most: number): number {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new CordonError("BAD_INPUT", `${flag} cannot be ${JSON.stringify(text)}.`, {
    fix: `Give a whole number from ${least} to ${most}.`,
  });
}

export const portNumber = (text: string): number => wholeNumber("--port", text, 0, 65_535);
