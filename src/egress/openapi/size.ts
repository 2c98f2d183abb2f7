import { isCollection, isLongNumber } from "../../json.js";

/** @limit A document with its aliases and `$ref`s expanded */
const MAX_EXPANDED_MIB = 64;

export class TooLarge extends Error {}

/** Aliases and references can make a small file stand for a vast or endless value. This keeps the total. */
export function sizeLimit(what: string): (value: unknown) => void {
  let size = 0;
  return (value) => {
    for (const waiting = [value]; waiting.length > 0; ) {
      const next = waiting.pop();
      for (const [key, inner] of isCollection(next) ? Object.entries(next) : []) {
        size += key.length + (typeof inner === "string" || isLongNumber(inner) ? String(inner).length : 16);
        if (size > MAX_EXPANDED_MIB * 2 ** 20)
          throw new TooLarge(`its ${what} expand past ${MAX_EXPANDED_MIB} MiB`);
        waiting.push(inner);
      }
    }
  };
}
