// A writable folder as it is, and as a run would leave it. Paths are relative to it, and "." is the folder itself.
import { closeSync, constants, lstatSync, openSync, readFileSync, readlinkSync } from "node:fs";
import { dirname, isAbsolute, join, relative } from "node:path";
import { orUndefined } from "../../errors.js";
import { foldCase, isWithin } from "../../policy/index.js";
import type { Difference } from "../collect.js";
import { hasRealParents } from "../file-state.js";
import type { Layer } from "../layers.js";

const MAX_LINK_HOPS = 40;
/** @limit A git file whose change is judged; a larger one is held back */
export const MAX_TEXT_BYTES = 2 ** 24;

/** The folders that hold `path`, innermost first. */
export const foldersAbove = (path: string): string[] =>
  path === "." ? [] : [dirname(path), ...foldersAbove(dirname(path))];

export function memoized<T>(work: (key: string) => T): (key: string) => T {
  const known = new Map<string, { value: T }>();
  return (key) => {
    const entry = known.get(key) ?? { value: work(key) };
    known.set(key, entry);
    return entry.value;
  };
}

const statsOf = (path: string) => orUndefined(() => lstatSync(path, { throwIfNoEntry: false }));

/** A plain file's bytes. Gives nothing for a link, a very large file or one that cannot be read. */
export function readPlainFile(root: string, path: string, most = MAX_TEXT_BYTES): Buffer | undefined {
  return orUndefined(() => {
    const stats = hasRealParents(root, path) ? statsOf(join(root, path)) : undefined;
    if (!stats?.isFile() || stats.size > most) return undefined;
    // A live run may have put a FIFO there since, which must not hold the reader up.
    const fd = openSync(join(root, path), constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      return readFileSync(fd);
    } finally {
      closeSync(fd);
    }
  });
}

export type TreeAfterRun = ReturnType<typeof outcomeOf>;

export function outcomeOf(layer: Layer, differences: Difference[]) {
  const root = layer.mount.path;
  const changed = new Map(differences.map((difference) => [difference.path, difference]));
  const written = new Set(differences.flatMap(({ path, after }) => (after ? foldCase(path) : [])));
  const existed = (path: string): boolean =>
    layer.before?.has(path) ?? statsOf(join(root, path)) !== undefined;

  const linkTarget = (path: string): string | undefined => {
    const change = changed.get(relative(root, path));
    if (change) return change.after?.type === "link" ? change.after.target : undefined;
    return statsOf(path)?.isSymbolicLink() ? readlinkSync(path) : undefined;
  };

  return {
    root,
    layerFolder: layer.folder,
    differences,
    changed,
    existed,
    isUnfinished: layer.before?.isUnfinished ?? false,
    /** On either side and in any case, since a removal may be held back while an addition is applied. */
    mayExist: (path: string): boolean => written.has(foldCase(path)) || existed(path),
    bytesBefore: (path: string) => (layer.before ? layer.before.bytes(path) : readPlainFile(root, path)),
    bytesAfter: (path: string) => readPlainFile(changed.has(path) ? layer.folder : root, path),

    /**
     * The absolute path to which `path` would lead, as far as the first step that leaves the folder. `..` is accepted
     * only at the start of a target: further in, a later run could change what it climbs out of.
     */
    destination(path: string): string | undefined {
      let current = root;
      const pending = path.split("/");
      for (let hops = 0, name = pending.shift(); name !== undefined; name = pending.shift()) {
        current = join(current, name);
        if (!isWithin(current, root)) {
          const end = join(current, ...pending);
          return isWithin(end, root) ? undefined : end;
        }
        const target = current === root ? undefined : linkTarget(current);
        if (target === undefined) continue;
        if (++hops > MAX_LINK_HOPS || climbsMidway(target) || target.includes("\uFFFD")) return undefined;
        pending.unshift(...(isAbsolute(target) ? relative(root, target) : target).split("/"));
        current = isAbsolute(target) ? root : dirname(current);
      }
      return current;
    },
  };
}

export const climbsMidway = (target: string): boolean =>
  target
    .replace(/^(\.\.?(\/+|$))*/, "")
    .split("/")
    .includes("..");
