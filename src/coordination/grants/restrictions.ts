import { isCollection } from "../../json.js";
import { RATE_LIMIT, RECORD_CAP } from "../../policy/index.js";

const WINDOW_MS = { second: 1000, minute: 60_000, hour: 3_600_000 };
export const LONGEST_WINDOW_MS = WINDOW_MS.hour;

const isEnforced = (restriction: string): boolean =>
  ["read_only", "local_only", "audit_required"].includes(restriction) ||
  RATE_LIMIT.test(restriction) ||
  RECORD_CAP.test(restriction);

/** Which restrictions Cordon holds a tool to, and which it can only tell the tool about. */
export const sortRestrictions = (restrictions: string[]) => ({
  enforced: restrictions.filter(isEnforced),
  passed_to_tool: restrictions.filter((restriction) => !isEnforced(restriction)),
});

export function rateLimitsOf(restrictions: string[]): { calls: number; unit: string; windowMs: number }[] {
  return restrictions.flatMap((restriction) => {
    const [, calls, unit] = RATE_LIMIT.exec(restriction) ?? [];
    return unit ? { calls: Number(calls), unit, windowMs: WINDOW_MS[unit as keyof typeof WINDOW_MS] } : [];
  });
}

/** The lowest cap, or infinity. */
export const recordCapOf = (restrictions: string[]): number =>
  Math.min(...restrictions.flatMap((restriction) => RECORD_CAP.exec(restriction)?.[1] ?? []).map(Number));

/** Cuts every list in a value to `cap` items, and says how many that dropped. */
export function capRecords(value: unknown, cap: number): { value: unknown; dropped: number } {
  let dropped = 0;
  const cut = (inner: unknown): unknown => {
    if (!isCollection(inner)) return inner;
    if (!Array.isArray(inner))
      return Object.fromEntries(Object.entries(inner).map(([key, item]) => [key, cut(item)]));
    dropped += Math.max(0, inner.length - cap);
    return inner.slice(0, cap).map(cut);
  };
  return { value: cut(value), dropped };
}
