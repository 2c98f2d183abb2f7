// Compares a layer with the host.
import { basename, dirname, join } from "node:path";
import { type AfterState, findAfterStates, type InspectedEntry } from "./after-states.js";
import { dateOf, type FileState, hasRealParents, inodeOf, inspect, sameState } from "./file-state.js";
import { hashIndexEntries } from "./git-index.js";
import { entryStampOf, GIT_INDEX, type Layer } from "./layers.js";
import { listNames, statsAt, walk } from "./names.js";
import { isCopiedUp, type LayerEntry, type Written } from "./read-layer.js";
import { respellingFinder } from "./spelling.js";

/** A difference between a layer and the folder below it. */
export interface Difference {
  path: string;
  before: FileState;
  after: FileState;
  /** The host's entry changed while the run was going. */
  touched: boolean;
  /** For a removal, the outermost path that the run removed with it. */
  removedWith?: string;
  /** Only the date, or the case of the name, differs. */
  dated?: boolean;
  /** The name before the run, if only its case changed on a disk that ignores case. */
  oldName?: string;
  /** For a hard link that the layer lacks, the name under which the run changed the file. */
  changedAs?: string;
}

export interface Comparison {
  /** Parents come first. */
  differences: Difference[];
  /** Git's indexes that were rewritten with the same files staged, and so need not be applied. */
  refreshed: Difference[];
  /** The folders in which nothing else differs. */
  folderDates: { path: string; before: string; after: string }[];
  /** The paths whose mode is narrower than the run made it. */
  narrowed: string[];
}

/** The host's entries at the paths that a run wrote or removed, and what each removal was a part of. */
function readHost({ mount, folder: layerFolder }: Layer, entries: LayerEntry[]) {
  const host = new Map<string, InspectedEntry>();
  const removed = new Map<string, string>();
  const hidden = new Set(mount.hidden);
  const written = new Set(entries.map(({ path }) => path));
  const respellingOf = respellingFinder(
    mount.source,
    entries.flatMap(({ path, type }) => (type === "gone" ? [] : path)),
  );
  const oldNames = new Map<string, string>();
  const isRespelled = (path: string): boolean => {
    const renamed = respellingOf(path);
    if (renamed !== undefined) oldNames.set(renamed, basename(path));
    return renamed !== undefined;
  };
  const isInRespelled = (path: string): boolean =>
    path !== "." && (oldNames.has(path) || isInRespelled(dirname(path)));
  const isHidden = (path: string): boolean => path !== "." && (hidden.has(path) || isHidden(dirname(path)));

  const removeChildren = (folder: string, removedWith: string | undefined): void => {
    for (const name of listNames(join(mount.source, folder))) {
      const path = join(folder, name);
      // A hidden entry that has a marker of its own is still there; one whose folder went, went with it.
      const isMarked = hidden.has(path) && statsAt(join(layerFolder, path));
      if (removedWith === undefined && (written.has(path) || isMarked || isRespelled(path))) continue;
      remove(path, removedWith ?? path);
    }
  };
  const remove = (path: string, removedWith: string): void => {
    const entry = host.get(path) ?? inspect(mount.source, path);
    host.set(path, entry);
    removed.set(path, removedWith);
    if (entry.state?.type === "folder") removeChildren(path, removedWith);
  };

  for (const entry of entries.filter(({ path, type }) => type !== "gone" || !isRespelled(path))) {
    const { path } = entry;
    if (entry.type === "gone") {
      // The entries of a folder that became a file or a link are already a part of that change.
      if (!removed.has(path) && !isHidden(path) && hasRealParents(mount.source, path)) remove(path, path);
      continue;
    }
    host.set(path, inspect(mount.source, path));
    if (host.get(path)?.state?.type !== "folder") continue;
    if (entry.type !== "folder") remove(path, path);
    else if ((entry.replaces || isInRespelled(path)) && !isHidden(path)) removeChildren(path, undefined);
  }
  return { host, removed, oldNames };
}

/** Whether a path was there when the run started, if that is known. */
function wasThere({ mount, work, made, listings }: Layer, path: string): boolean | undefined {
  if (path === ".") return true;
  if (work === undefined) return made.has(path) || undefined;
  const names = listings?.get(dirname(join(mount.source, path)));
  // A listing has no exact form of a name that is not UTF-8.
  return names?.includes("\uFFFD") ? undefined : names?.includes(`/${basename(path)}/`);
}

/** Gives the other names of a changed file the same change, and notes a name from which it can be linked again. */
function followHardLinks(
  { mount }: Layer,
  { differences }: Comparison,
  host: Map<string, InspectedEntry>,
  afters: Map<string, AfterState>,
  startedNs: bigint,
): void {
  const names = new Map<string, string[]>();
  for (const [path, { state, stats }] of host)
    if (stats && state?.type === "file")
      names.set(inodeOf(stats), [...(names.get(inodeOf(stats)) ?? []), path]);
  const incomplete = new Set(
    [...names].flatMap(([inode, [path = "", ...rest]]) =>
      (host.get(path)?.stats?.nlink ?? 0) > rest.length + 1 ? inode : [],
    ),
  );
  const continued = new Map<string | undefined, [string, FileState]>();
  for (const [path, { source, state }] of afters) {
    const original = source === undefined ? undefined : host.get(source)?.state;
    if (original?.type === "file" && state?.type === "file" && state.inode !== original.inode)
      continued.set(original.inode, [path, state]);
  }

  for (const [file, stats] of incomplete.size > 0 && !mount.only ? walk(mount.source) : []) {
    const path = file.slice(mount.source.length + 1);
    if (!incomplete.has(inodeOf(stats)) || host.has(path)) continue;
    names.get(inodeOf(stats))?.push(path);
    const [changedAs, after] = continued.get(inodeOf(stats)) ?? [];
    const touched = stats.ctimeNs > startedNs;
    if (after)
      differences.push({ path, before: inspect(mount.source, path).state, after, touched, changedAs });
  }

  const changed = new Set(differences.map(({ path }) => path));
  for (const state of differences.flatMap(({ before, after }) => [before, after]))
    if (state?.type === "file") state.twin = names.get(state.inode ?? "")?.find((path) => !changed.has(path));
}

/** `startedNs` is on the file system's clock. */
export function compareLayer(layer: Layer, entries: LayerEntry[], startedNs: bigint): Comparison {
  const { host, removed, oldNames } = readHost(layer, entries);
  const written = new Map(
    entries.flatMap((entry): [string, Written][] => (entry.type === "gone" ? [] : [[entry.path, entry]])),
  );
  const afters = findAfterStates(layer, [...written.values()], host, startedNs);
  const sources = new Set([...afters].flatMap(([path, { source }]) => (source === path ? [] : source)));
  const comparison: Comparison = { differences: [], refreshed: [], folderDates: [], narrowed: [] };

  const isTouched = (path: string, { state: before, stats }: InspectedEntry, after: FileState): boolean => {
    const was = wasThere(layer, path);
    // Without a listing, a file that was copied up and has no original was either moved or deleted by someone else.
    if (!stats)
      return was ?? (removed.size === 0 && !afters.get(path)?.source && isCopiedUp(join(layer.folder, path)));
    if (was === false && !oldNames.has(path)) return true;
    if (before?.type === "folder" && after?.type !== "folder") return stats.birthtimeNs > startedNs;
    // The date is read again, since a write may have come while the file was being read.
    const now = statsAt(join(layer.mount.source, path));
    // A copy knows each file's original, which is more exact than a clock that may tick only once a second.
    const original = stats.isDirectory() ? undefined : layer.made.get(path)?.original;
    return !now || (original ? entryStampOf(now) !== original : now.ctimeNs > startedNs);
  };
  const compare = (path: string, entry: InspectedEntry): Difference | undefined => {
    const { state: before, stats } = entry;
    const after = afters.get(path)?.state ?? null;
    if (
      !(written.has(path) || removed.has(path)) ||
      (after === null && (before?.type ?? "other") === "other")
    )
      return;
    const difference = {
      path,
      before,
      after,
      touched: isTouched(path, entry, after),
      removedWith: removed.get(path),
      oldName: oldNames.get(path),
    };

    if (before?.type === "file" && after?.type === "file" && after.staged) {
      const atStart = path === GIT_INDEX && layer.gitIndex && hashIndexEntries(Buffer.from(layer.gitIndex));
      if (after.staged === before.staged || after.staged === atStart)
        return void comparison.refreshed.push(difference);
      return { ...difference, touched: difference.touched && before.staged !== atStart };
    }
    if (!sameState(before, after)) return difference;
    if (difference.oldName) return after?.type === "folder" ? difference : { ...difference, dated: true };
    const dates = { path, before: dateOf(before) ?? "", after: dateOf(after) ?? "" };
    if (after?.type === "folder") return void (difference.touched || comparison.folderDates.push(dates));
    // Two runs that add the same line leave the same content, and one of the lines would be lost.
    if (difference.touched && BigInt(dates.after) >= startedNs) return difference;
    const isLinked =
      (stats?.nlink ?? 0) > 1 || (written.get(path)?.stats.nlink ?? 0) > 1 || sources.has(path);
    if (before?.type === "file" && after?.type === "file" && isLinked)
      return before.inode === after.inode ? undefined : difference;
    return dates.before === dates.after || difference.touched ? undefined : { ...difference, dated: true };
  };

  for (const [path, entry] of host) {
    const difference = compare(path, entry);
    if (difference) comparison.differences.push(difference);
    if (afters.get(path)?.narrowed) comparison.narrowed.push(path);
  }
  followHardLinks(layer, comparison, host, afters, startedNs);
  for (const { path, changedAs } of comparison.differences) {
    const date =
      changedAs && !host.has(dirname(path)) && dateOf(inspect(layer.mount.source, dirname(path)).state);
    if (date) comparison.folderDates.push({ path: dirname(path), before: date, after: date });
  }
  return comparison;
}
