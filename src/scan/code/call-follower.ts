import { derived, isOpaque, optionsOf, type Value } from "./values.js";

const FULL_CALLS = 2;
const FULL_CALL_CHARACTERS = 4000;
const MAX_CALL_DEPTH = 8;

/** Whether an argument is no better known than one from an unknown caller. */
export const saysNothing = (value: Value): boolean =>
  optionsOf(value).every((one) => isOpaque(one) && !one.items && !one.invoke && !one.fields);

/**
 * Decides which calls are followed into a function's body: the first few, and any whose arguments carry marks
 * not seen before. That keeps the work linear in the size of the file.
 */
export function callFollower() {
  const records = new Map<object, { calls: number; results: Map<string, Value>; active: boolean }>();
  let depth = 0;
  return (definition: object, size: number, args: Value[], follow: () => Value): Value | undefined => {
    const record = records.get(definition) ?? { calls: 0, results: new Map(), active: false };
    records.set(definition, record);
    if (record.active || depth >= MAX_CALL_DEPTH) return undefined;
    const key = args
      .map(({ marks, ref }) => `${ref?.includes("(") ? "" : (ref ?? "")}${marks}`)
      .join()
      .replace(/,+$/, "");
    const earlier = record.results.get(key);
    if (
      earlier &&
      ((args.length > 0 && args.every(saysNothing) && saysNothing(earlier)) ||
        record.calls >= FULL_CALLS + FULL_CALL_CHARACTERS / size)
    )
      return derived([earlier]);
    record.calls++;
    record.active = true;
    depth++;
    const result = follow();
    depth--;
    record.active = false;
    record.results.set(key, result);
    return result;
  };
}
