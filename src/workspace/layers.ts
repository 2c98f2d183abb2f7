import {
  type BigIntStats,
  chmodSync,
  constants,
  copyFileSync,
  lstatSync,
  lutimesSync,
  mkdirSync,
  readdirSync,
  readlinkSync,
  symlinkSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { CordonError, systemCodeOf } from "../errors.js";
import { hasRealParents } from "./file-state.js";
import { isOpaque, makeWhiteout } from "./libc.js";

/** A copy-on-write view of `source`. `changes` says what becomes of the writes. */
export interface LayerMount {
  kind: "layer";
  path: string;
  source: string;
  changes: "apply" | "report" | "drop";
  /** Relative paths that are absent from the view. */
  hidden: string[];
}

/** A layer on disk. The run's writes land in `folder`: an overlay's upper half, or a whole copy. */
export interface Layer {
  mount: LayerMount;
  folder: string;
  /** An overlay's work folder. */
  work?: string;
  /** For a copy, each path's signature before the run. */
  copied?: Map<string, string>;
  copiedMb: number;
  /** For a copy, the paths that it lacks because their names are not UTF-8. */
  leftOut?: string[];
}

/** One thing that a run did to a layer. A `folder` that `replaces` keeps nothing of the one before it. */
export type LayerEntry =
  { path: string; type: "file" | "link" | "gone" } | { path: string; type: "folder"; replaces: boolean };

const MAX_CHANGE_DEPTH = 64;
const MAX_CHANGES = 200_000;
/** What an entry costs at least, so that empty files are limited too. */
const BLOCK_BYTES = 4096;

export function chargedBytes(stats: { size: number; blocks: number }): number {
  return Math.max(stats.size, stats.blocks * 512, BLOCK_BYTES);
}

const signature = (stats: BigIntStats): string =>
  stats.isDirectory() ? "folder" : `${stats.ino} ${stats.size} ${stats.mtimeNs} ${stats.ctimeNs}`;

export function prepareOverlay(mount: LayerMount, base: string): Layer {
  const layer = { mount, folder: `${base}-upper`, work: `${base}-work`, copiedMb: 0 };
  mkdirSync(layer.folder);
  mkdirSync(layer.work);
  for (const path of mount.hidden) {
    mkdirSync(dirname(join(layer.folder, path)), { recursive: true });
    makeWhiteout(join(layer.folder, path));
  }
  return layer;
}

export function prepareCopy(mount: LayerMount, base: string, limitMb: number): Layer {
  const folder = `${base}-copy`;
  const hidden = new Set(mount.hidden);
  const copied = new Map<string, string>();
  const leftOut: string[] = [];
  let bytes = 0;

  const copy = (path: string): void => {
    const [from, to] = [join(mount.source, path), join(folder, path)];
    const stats = lstatSync(from);
    bytes += chargedBytes(stats);
    if (bytes > limitMb * 2 ** 20) {
      const message = `${mount.path} is over ${limitMb} MB, and without an overlay it has to be copied for each run.`;
      throw new CordonError("LIMIT_EXCEEDED", message, {
        fix: "Run from a smaller folder, raise copyLimitMb in your settings, or see `cordon doctor` about overlays.",
      });
    }
    if (stats.isDirectory()) {
      const names = readdirSync(from);
      mkdirSync(to, { mode: stats.mode | 0o700 });
      for (const name of names) if (!hidden.has(join(path, name))) copyIfReadable(join(path, name));
    } else if (stats.isSymbolicLink()) symlinkSync(readlinkSync(from), to);
    else if (stats.isFile()) copyFileSync(from, to, constants.COPYFILE_FICLONE);
    else return;
    lutimesSync(to, stats.atimeMs / 1000, stats.mtimeMs / 1000);
    if (path !== "") copied.set(path, signature(lstatSync(to, { bigint: true })));
  };
  const copyIfReadable = (path: string): void => {
    try {
      copy(path);
    } catch (error) {
      if (!["EACCES", "ENOENT"].includes(systemCodeOf(error) ?? "")) throw error;
      if (systemCodeOf(error) === "ENOENT" && path.includes("\uFFFD")) leftOut.push(join(mount.path, path));
    }
  };

  copy("");
  return { mount, folder, copied, leftOut, copiedMb: bytes / 2 ** 20 };
}

function unreadable(what: string): CordonError {
  return new CordonError("LIMIT_EXCEEDED", `The run's changes were dropped: ${what}.`, {
    fix: "Nothing was changed. Have the skill write fewer files, with ordinary names.",
  });
}

/** What a run did to a layer, parents first. Call it only once every process of the run has ended. */
export function readLayer(layer: Layer): LayerEntry[] {
  const entries: LayerEntry[] = [];
  const unseen = new Set(layer.copied?.keys());

  const walk = (parent: string, depth: number, replaced: boolean): void => {
    if (depth > MAX_CHANGE_DEPTH) throw unreadable(`it nested folders more than ${MAX_CHANGE_DEPTH} deep`);
    for (const name of readdirSync(join(layer.folder, parent)).sort()) {
      const path = join(parent, name);
      const file = join(layer.folder, path);
      const stats = lstatSync(file, { bigint: true, throwIfNoEntry: false });
      if (stats === undefined) throw unreadable(`the name ${JSON.stringify(path)} is not UTF-8`);
      if (entries.length > MAX_CHANGES) throw unreadable(`it changed more than ${MAX_CHANGES} paths`);
      unseen.delete(path);
      const unchanged = layer.copied?.get(path) === signature(stats);

      if (stats.isDirectory()) {
        if ((stats.mode & 0o700n) !== 0o700n) chmodSync(file, Number(stats.mode) | 0o700);
        const replaces = replaced || (layer.work !== undefined && isOpaque(file));
        if (!unchanged) entries.push({ path, type: "folder", replaces });
        walk(path, depth + 1, replaces);
      } else if (unchanged) continue;
      else if (stats.isFile()) entries.push({ path, type: "file" });
      else if (stats.isSymbolicLink()) entries.push({ path, type: "link" });
      // A whiteout. A socket or a FIFO is never carried over either, and stands for the loss of what it replaced.
      else entries.push({ path, type: "gone" });
    }
  };

  chmodSync(layer.folder, 0o700);
  walk("", 0, false);
  // Where case is ignored, a name that only changed its case is still there. Removing it would remove the file.
  for (const path of unseen) {
    const isThere =
      hasRealParents(layer.folder, path) && lstatSync(join(layer.folder, path), { throwIfNoEntry: false });
    if (isThere) unseen.delete(path);
  }
  const gone = [...unseen].filter((path) => !unseen.has(dirname(path)));
  return [...entries, ...gone.map((path): LayerEntry => ({ path, type: "gone" }))];
}
