// Where an analysis sends what it sees.

import { LRUCache } from "lru-cache";
import { SCAN_LIMITS, ScanLimit } from "./limits.js";
import type { RuleId } from "./rules.js";

const MAX_FILES = 2000;
const MAX_EVENTS = 200;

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

type Event = ["report", Parameters<Observer["report"]>] | ["use", Parameters<Observer["use"]>];

/** Publishers copy the same scripts into many skills. What a file's analysis said is kept, and said again. */
const seen = new LRUCache<string, Event[]>({ max: MAX_FILES });

/** `key` must hold everything that `analyse` depends on. An analysis that throws is not kept. */
export function analyseOnce(key: string, observer: Observer, analyse: (observer: Observer) => void): void {
  const known = seen.get(key);
  if (known) {
    for (const [name, args] of known) name === "report" ? observer.report(...args) : observer.use(...args);
    return;
  }
  const events = new Map<string, Event>();
  analyse({
    checkTime: observer.checkTime,
    report(...args) {
      if (!events.has(`${args[0]} ${args[1]}`)) events.set(`${args[0]} ${args[1]}`, ["report", args]);
      observer.report(...args);
    },
    use(...args) {
      if (!events.has(`${args[0]} ${args[1]}`)) events.set(`${args[0]} ${args[1]}`, ["use", args]);
      observer.use(...args);
    },
  });
  if (events.size > MAX_EVENTS) return;
  // A slice of the file's text would keep the whole file alive.
  seen.set(key, structuredClone([...events.values()]));
}
