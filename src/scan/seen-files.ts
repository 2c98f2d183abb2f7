// Publishers copy the same scripts into many skills. What a file's analysis said is kept, and said again.
import { LRUCache } from "lru-cache";
import type { Observer } from "./observer.js";

const MAX_FILES = 2000;
const MAX_EVENTS = 200;

type Event = ["report", Parameters<Observer["report"]>] | ["use", Parameters<Observer["use"]>];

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
