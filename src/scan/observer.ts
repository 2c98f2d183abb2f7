import { SCAN_LIMITS, ScanLimit } from "./limits.js";
import type { RuleId } from "./rules.js";

export type CapabilityKind = "program" | "host" | "variable" | "python" | "node";

/** Where the analysis of one file sends what it sees. */
export interface Observer {
  report(rule: RuleId, line: number, detail?: string): void;
  use(kind: CapabilityKind, name: string, line: number): void;
  /** Throws `ScanLimit` once the file has had its time. */
  checkTime(): void;
}

export function lineStarts(text: string): number[] {
  const starts = [0];
  for (let end = text.indexOf("\n"); end >= 0; end = text.indexOf("\n", end + 1)) {
    if (starts.push(end + 1) > SCAN_LIMITS.lines)
      throw new ScanLimit(`it has over ${SCAN_LIMITS.lines} lines`);
  }
  return starts;
}

/** Returns a function from an offset in `text` to its line, counted from 1. */
export function lineFinder(text: string): (offset: number) => number {
  let starts: number[] | undefined;
  return (offset) => {
    starts ??= lineStarts(text);
    let [low, high] = [0, starts.length];
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((starts[middle] ?? 0) <= offset) low = middle;
      else high = middle;
    }
    return low + 1;
  };
}

/** An observer for a fragment of a file. A fragment that does not parse says nothing about the file. */
export function placed(observer: Observer, lineInFile: (line: number) => number): Observer {
  return {
    checkTime: observer.checkTime,
    report: (rule, line, detail) => rule !== "not-parsed" && observer.report(rule, lineInFile(line), detail),
    use: (kind, name, line) => observer.use(kind, name, lineInFile(line)),
  };
}
