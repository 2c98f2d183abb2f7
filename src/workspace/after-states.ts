// What each entry of a layer should be on the host. A sandbox knows one user and one group, and an overlay
// separates hard links, so the rest comes from the host's entry that the run moved, edited or replaced.
import type { BigIntStats } from "node:fs";
import { dirname, join } from "node:path";
import type { Attributes } from "./attributes.js";
import { dateOf, type FileState, inspect, sameState, statsIn } from "./file-state.js";
import { identityOf, type Layer } from "./layers.js";
import { isCopiedUp, type Written } from "./read-layer.js";
import { groupBy } from "./together.js";

export type InspectedEntry = ReturnType<typeof inspect>;

export interface AfterState {
  state: FileState;
  /** The host's path of the same file before the run. */
  source?: string;
  /** The run set a bit of the mode that is not carried over. */
  narrowed: boolean;
}

const OTHERS_WRITE = 0o002;
const SET_ID = 0o6000;

const attributesOf = (state: FileState | undefined, type: Written["type"]): Attributes | undefined =>
  state?.type === type ? state : undefined;

/** Names with the same key are the same file, or copies made with `cp -p`. */
const keyOf = (state: FileState): string =>
  `${state?.type} ${dateOf(state)} ${state?.type === "file" ? state.sha256 : state?.type === "link" && state.target}`;

/** Finds the host's path that each inode of a layer continues. No two inodes continue the same file. */
function findSources(
  layer: Layer,
  own: Map<Written, FileState>,
  host: Map<string, InspectedEntry>,
  startedNs: bigint,
): Map<bigint, string> {
  const sources = new Map<bigint, string>();
  const claimed = new Set<bigint>();
  const claim = ({ stats, type }: Written, path: string | undefined): boolean => {
    const entry = path === undefined ? undefined : host.get(path);
    if (path === undefined || !entry?.stats || entry.state?.type !== type) return false;
    if (sources.has(stats.ino) || claimed.has(entry.stats.ino)) return false;
    sources.set(stats.ino, path);
    claimed.add(entry.stats.ino);
    return true;
  };

  if (layer.work === undefined) {
    const names = new Map([...layer.made].map(([path, { identity }]) => [identity, path]));
    const isInPlace = ({ path, stats }: Written) => layer.made.get(path)?.identity === identityOf(stats);
    for (const entry of own.keys()) if (isInPlace(entry)) claim(entry, entry.path);
    for (const entry of own.keys()) {
      const path = names.get(identityOf(entry.stats));
      if (path !== undefined && !host.has(path)) host.set(path, inspect(layer.mount.source, path));
      claim(entry, path);
    }
    return sources;
  }

  const byKey = groupBy(host.keys(), (path) => keyOf(host.get(path)?.state ?? null));
  const folders = new Map([...own].map(([{ path }, state]) => [path, dateOf(state)]));
  const isEdited = ({ path, type, stats, replaces }: Written): boolean => {
    const before = host.get(path)?.stats;
    if (type === "folder") return !replaces;
    if (!before || isCopiedUp(join(layer.folder, path))) return before?.nlink === 1n;
    // Copying up keeps a file's access time and its folder's date, where making a new file sets both.
    const keptTime =
      stats.atimeNs === before.atimeNs || (stats.atimeNs < startedNs && stats.mtimeNs >= startedNs);
    return (
      before.nlink > 1 &&
      (keptTime || folders.get(dirname(path)) === dateOf(host.get(dirname(path))?.state ?? null))
    );
  };
  const isSame = ([entry, state]: [Written, FileState]) =>
    keyOf(state) === keyOf(host.get(entry.path)?.state ?? null);
  for (const pair of own)
    if (pair[0].type === "folder" ? isEdited(pair[0]) : isSame(pair)) claim(pair[0], pair[0].path);
  for (const [entry, state] of own) {
    const candidates = sources.has(entry.stats.ino) ? [] : (byKey.get(keyOf(state)) ?? []);
    while (candidates.length > 0 && !claim(entry, candidates.shift()));
  }
  for (const entry of own.keys()) if (isEdited(entry)) claim(entry, entry.path);
  return sources;
}

/** Root works in other people's projects, where what it makes should be theirs. */
function folderAbove(root: string, path: string): BigIntStats | undefined {
  const stats = statsIn(root, dirname(path));
  return stats?.isDirectory() || dirname(path) === "." ? stats : folderAbove(root, dirname(path));
}

/** `host` has the state of each path that the run wrote or removed. */
export function findAfterStates(
  layer: Layer,
  entries: Written[],
  host: Map<string, InspectedEntry>,
  startedNs: bigint,
): Map<string, AfterState> {
  const own = new Map<Written, FileState>();
  for (const entry of entries) {
    const { state } = inspect(layer.folder, entry.path);
    own.set(entry, state && state.type !== "other" ? { ...state, ...entry.attributes } : state);
  }
  const sources = findSources(layer, own, host, startedNs);

  const afterState = ({ path, type, stats }: Written, state: FileState): AfterState => {
    if (state === null || state.type === "other") return { state, narrowed: false };
    const source = sources.get(stats.ino);
    const original = source === undefined ? null : (host.get(source)?.state ?? null);
    const model = attributesOf(original, type) ?? attributesOf(host.get(path)?.state, type);
    const above = folderAbove(layer.mount.source, path);
    const after = { ...state, uid: model?.uid ?? state.uid };

    const made = source === undefined ? undefined : layer.made.get(source)?.attributes;
    if (model && made) {
      // Where the layer could not be given the host's attribute, or the host's has changed since, the host's stays.
      for (const key of ["mode", "gid", "mtime", "xattrs"] as const)
        if (JSON.stringify(state[key]) === JSON.stringify(made[key]))
          Object.assign(after, { [key]: model[key] });
    } else if (model && !(source !== undefined && isCopiedUp(join(layer.folder, path)))) {
      const lists = Object.entries(model.xattrs ?? {}).filter(([name]) => name.startsWith("system."));
      const xattrs = Object.entries({ ...Object.fromEntries(lists), ...state.xattrs });
      after.gid = model.gid;
      if (lists.length > 0) after.xattrs = Object.fromEntries(xattrs.sort(([a], [b]) => (a < b ? -1 : 1)));
    } else if (!model && state.uid === 0 && above?.uid) {
      Object.assign(after, { uid: Number(above.uid), gid: Number(above.gid) });
    }

    const isIntact = type === "folder" || (original !== null && keyOf(original) === keyOf(after));
    const wasOpen = ((model?.mode ?? 0) | Number(above?.mode ?? 0)) & OTHERS_WRITE;
    const setId = (isIntact ? (model?.mode ?? 0) & SET_ID : 0) | (type === "folder" ? 0o2000 : 0);
    const refused = type === "link" ? 0 : after.mode & (SET_ID | OTHERS_WRITE) & ~(wasOpen | setId);
    // What its owner cannot read could not be checked, so never undone.
    if (type !== "link" && after.mode !== model?.mode) after.mode |= type === "folder" ? 0o500 : 0o400;
    after.mode &= ~refused;

    if (after.type === "file") {
      const isSame = original?.type === "file" && isIntact && sameState(original, after);
      after.inode = isSame ? original.inode : `new ${stats.ino}`;
    }
    return { state: after, source, narrowed: refused !== 0 };
  };

  const byInode = new Map<bigint, AfterState>();
  return new Map(
    [...own].map(([entry, state]) => {
      const after = byInode.get(entry.stats.ino) ?? afterState(entry, state);
      byInode.set(entry.stats.ino, after);
      return [entry.path, after];
    }),
  );
}
