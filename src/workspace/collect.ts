import { chmodSync, lstatSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { type FileState, hasRealParents, readState, sameState } from "./file-state.js";
import { type Layer, type LayerEntry, readLayer } from "./layers.js";

/** A difference between a layer and the folder below it. */
export interface Difference {
  path: string;
  before: FileState;
  after: FileState;
  /** The host's entry changed while the run was going. */
  touched: boolean;
  /** For a removal, the outermost path that the run removed with it. */
  removedWith?: string;
}

function afterState(layer: Layer, entry: LayerEntry, before: FileState): FileState {
  if (entry.type === "gone") return null;
  const file = join(layer.folder, entry.path);
  if (entry.type !== "link") {
    // No set-id bits, readable by its owner, and no more open to others' writes than it was.
    const { mode } = lstatSync(file);
    const wasOpen = before?.type === "file" ? before.mode : 0;
    const allowed = (mode & (0o755 | wasOpen)) | 0o400;
    if (allowed !== (mode & 0o7777)) chmodSync(file, allowed);
  }
  return readState(layer.folder, entry.path);
}

/** Compares a layer with the host, parents first. `startedNs` is on the file system's clock. */
export function collectDifferences(layer: Layer, startedNs: bigint): Difference[] {
  const { source } = layer.mount;
  const hidden = new Set(layer.mount.hidden);
  const entries = readLayer(layer);
  const written = new Set(entries.map((entry) => entry.path));
  const found = new Map<string, Difference>();

  const isHidden = (path: string): boolean => path !== "." && (hidden.has(path) || isHidden(dirname(path)));
  const record = (path: string, before: FileState, after: FileState, removedWith?: string): void => {
    if (sameState(before, after) || (after === null && before?.type === "other")) return;
    const comparable = before?.type === "file" || before?.type === "link";
    const touched = comparable
      ? lstatSync(join(source, path), { bigint: true }).ctimeNs > startedNs
      : before === null && after?.type !== "folder" && layer.copied?.has(path) === true;
    found.set(path, { path, before, after, touched, removedWith });
  };
  const removeChildren = (folder: string, removedWith: string | undefined): void => {
    for (const name of readdirSync(join(source, folder)).sort()) {
      const path = join(folder, name);
      // A hidden entry that has a marker of its own is still there; one whose folder went, went with it.
      if (removedWith === undefined && written.has(path)) continue;
      const before = readState(source, path);
      record(path, before, null, removedWith ?? path);
      if (before?.type === "folder") removeChildren(path, removedWith ?? path);
    }
  };

  for (const entry of entries) {
    if (entry.type === "gone" && (isHidden(entry.path) || !hasRealParents(source, entry.path))) continue;
    const before = readState(source, entry.path);
    const wasFolder = before?.type === "folder";
    const removes = entry.type === "gone" || (wasFolder && entry.type !== "folder");
    record(entry.path, before, afterState(layer, entry, before), removes ? entry.path : undefined);
    if (!wasFolder || isHidden(entry.path)) continue;
    if (entry.type !== "folder") removeChildren(entry.path, entry.path);
    else if (entry.replaces) removeChildren(entry.path, undefined);
  }
  return [...found.values()];
}
