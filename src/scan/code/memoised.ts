import { LRUCache } from "lru-cache";

const MAX_REMEMBERED = 4096;

/** For pure functions of a name, which a file asks about again and again. */
export function memoised<T>(compute: (name: string) => T): (name: string) => T {
  const known = new LRUCache<string, { result: T }>({ max: MAX_REMEMBERED });
  return (name) => {
    let entry = known.get(name);
    if (!entry) {
      // A slice of a file's text would keep the whole file alive.
      const copy = Buffer.from(name).toString();
      entry = { result: compute(copy) };
      known.set(copy, entry);
    }
    return entry.result;
  };
}
