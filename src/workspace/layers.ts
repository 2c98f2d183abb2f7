// Makes the layer that takes a run's writes: an overlay's upper half, or a whole copy.
// An overlay costs the same at any size, and needs bubblewrap 0.11, or else `unshare`, `mount` and Linux 5.11. In
// one, another owner's file cannot be changed, and the names of a hard link show as separate files. A copy has
// neither fault and works anywhere, but its cost grows with the folder.
import {
  type BigIntStats,
  linkSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { CordonError, systemCodeOf } from "../errors.js";
import { type Attributes, copyContent, readAttributes, setAttributes } from "./attributes.js";
import { type LogPosition, readLogPosition } from "./databases.js";
import { inodeOf, statsIn } from "./file-state.js";
import { MAX_INDEX_BYTES } from "./git-index.js";
import { makeWhiteout, setTimes } from "./libc.js";
import { listNames, onDisk, statsAt } from "./names.js";

/** A copy-on-write view of `source`. `changes` says what becomes of the writes; with `live`, they go straight to it. */
export interface LayerMount {
  kind: "layer";
  path: string;
  source: string;
  changes: "apply" | "report" | "drop" | "live";
  /** Relative paths that are absent from the view. */
  hidden: string[];
  standIns?: StandIn[];
  /** For a copy of a part of the folder, the relative paths that it has, with the folders above them. */
  only?: string[];
  /** Names that the folder lacks, and that stay absent from the view if it gains them. */
  reserved?: string[];
}

/** What a run gets in place of a file: settings with their secrets masked, or git's index. */
export interface StandIn {
  path: string;
  /** One character for each byte. */
  content: string;
  /** It holds only part of the file, so no edit of it can be carried over. */
  isExcerpt?: true;
  /** For git's index, the hidden files that it tells git to leave alone. */
  skipped?: string[];
  /** The absolute path of the folder that those are relative to. */
  checkout?: string;
}

/** The names in folders before a run, by absolute path. Each name has a slash on both sides: `/a/b/`. */
export type Listings = Map<string, string>;

/** An entry that Cordon put in a layer, as it was before the run. */
export interface Made {
  signature: string;
  identity: string;
  attributes: Attributes;
  /** In a copy, the signature of the host's entry when it was copied. */
  original?: string;
}

/** A layer on disk. The run's writes land in `folder`. */
export interface Layer {
  mount: LayerMount;
  folder: string;
  /** An overlay's work folder. */
  work?: string;
  /** All of a copy, or the folders of an overlay that lead to what it hides. The layer's own folder is `.`. */
  made: Map<string, Made>;
  copiedMb: number;
  /** What an overlay would otherwise not know of the host at the start, since it shows the host as it is now. */
  listings?: Listings;
  gitIndex?: Uint8Array;
  /** By the database's path. */
  logs: Map<string, LogPosition>;
  /** In a live workspace the host's folder already has the run's changes, and this tells how it was before. */
  before?: {
    has(path: string): boolean;
    bytes(path: string): Buffer | undefined;
    /** The versions of protected files that a worktree was found to share with its main checkout, which may change. */
    shared: Set<string>;
    /** The run is still writing, so a file that would excuse a change may be yet to come. */
    isUnfinished?: boolean;
  };
}

export const GIT_INDEX = ".git/index";
/** What an entry costs at least, so that empty files are limited too. */
const BLOCK_BYTES = 4096;

export function chargedBytes(stats: { size: number | bigint; blocks: number | bigint }): number {
  return Math.max(Number(stats.size), Number(stats.blocks) * 512, BLOCK_BYTES);
}

export const entryStampOf = (stats: BigIntStats): string =>
  `${stats.ino} ${stats.size} ${stats.mode} ${stats.mtimeNs} ${stats.ctimeNs}`;

/** Stays the same through renames and edits. An inode's number alone is used again after a removal. */
export const identityOf = (stats: BigIntStats): string => `${stats.ino} ${stats.birthtimeNs}`;

function noteMade(layer: Layer, paths: Iterable<string>, originals?: Map<string, string>): Layer {
  for (const path of paths) {
    const file = join(layer.folder, path);
    const stats = statsAt(file);
    if (stats === undefined) continue;
    const attributes = readAttributes(file, stats);
    layer.made.set(path, {
      signature: entryStampOf(stats),
      identity: identityOf(stats),
      attributes,
      original: originals?.get(path),
    });
  }
  return layer;
}

/** The sandbox has a name for no other user, so the entries of a layer stay this user's. */
function imitate({ mount, folder, work }: Layer, path: string, stats: BigIntStats): void {
  const { mode, gid, mtime, xattrs } = readAttributes(join(mount.source, path), stats);
  const isOpened = stats.isDirectory() && (path === "." || mount.changes !== "apply");
  const wanted = { mode: isOpened ? mode | 0o700 : mode, gid: work ? undefined : gid, mtime, xattrs };
  setAttributes(join(folder, path), wanted, stats.atimeNs);
}

function placeStandIn(layer: Layer, { path, content }: StandIn): void {
  const [file, stats] = [join(layer.folder, path), statsIn(layer.mount.source, path)];
  const folder = statsAt(dirname(file));
  rmSync(file, { force: true });
  writeFileSync(file, content, { encoding: "latin1", flag: "wx" });
  if (stats) imitate(layer, path, stats);
  if (folder) setTimes(dirname(file), folder.atimeNs, folder.mtimeNs);
}

/** What cannot be read here is treated later as having changed. */
function noteStart(layer: Layer, source: string, logs: string[]): void {
  const { changes, hidden } = layer.mount;
  if (changes !== "apply") return;
  try {
    for (const log of logs) layer.logs.set(log.slice(0, -"-wal".length), readLogPosition(join(source, log)));
    const index = hidden.includes(".git") ? undefined : statsIn(source, GIT_INDEX);
    if (index?.isFile() && index.size < MAX_INDEX_BYTES)
      layer.gitIndex = readFileSync(join(source, GIT_INDEX));
  } catch (error) {
    if (!["EACCES", "ENOENT"].includes(systemCodeOf(error) ?? "")) throw error;
  }
}

/** The entries that an overlay's upper half has from the start: what it covers, and the folders that lead there. */
function upperEntries({ hidden, reserved = [], standIns = [] }: LayerMount) {
  const covered = new Set([...hidden, ...reserved, ...standIns.map(({ path }) => path)]);
  const folders = new Set(["."]);
  for (const path of covered)
    for (let parent = dirname(path); !folders.has(parent); parent = dirname(parent)) folders.add(parent);
  return { covered, folders };
}

/** An overlay shows its upper folders' attributes, and new files inherit from them. These have the host's. */
function imitatedFolders(mount: LayerMount): [path: string, stats: BigIntStats][] {
  return [...(mount.changes === "apply" ? upperEntries(mount).folders : [])].flatMap((path) => {
    const stats = statsAt(join(mount.source, path));
    return stats?.isDirectory() ? [[path, stats]] : [];
  });
}

function noteOverlayStart(layer: Layer): Layer {
  const { mount, listings } = layer;
  const logs = [...(listings ?? [])].flatMap(([parent, names]) =>
    names.includes("-wal/")
      ? names.split("/").flatMap((name) => (name.endsWith("-wal") ? join(parent, name) : []))
      : [],
  );
  noteStart(
    layer,
    mount.source,
    logs.map((log) => log.slice(mount.source.length + 1)),
  );
  const { covered, folders } = upperEntries(mount);
  return noteMade(layer, [...folders, ...covered]);
}

export function prepareOverlay(mount: LayerMount, base: string, listings?: Listings): Layer {
  const [folder, work] = [`${base}-upper`, `${base}-work`];
  const layer: Layer = { mount, folder, work, made: new Map(), copiedMb: 0, listings, logs: new Map() };
  mkdirSync(folder);
  mkdirSync(work);
  const standIns = new Map(mount.standIns?.map((standIn) => [standIn.path, standIn]));
  const { covered, folders } = upperEntries(mount);
  for (const path of folders) mkdirSync(join(folder, path), { recursive: true });
  for (const path of covered) {
    const standIn = standIns.get(path);
    if (standIn) placeStandIn(layer, standIn);
    else makeWhiteout(join(folder, path));
  }
  for (const [path, stats] of imitatedFolders(mount)) imitate(layer, path, stats);
  return noteOverlayStart(layer);
}

/** Changes with whatever `prepareOverlay` takes from the host and `reuseOverlay` does not bring up to date. */
export function overlayStamp(mount: LayerMount): string {
  const folders = imitatedFolders(mount).map(([path, stats]) => ({
    ...readAttributes(join(mount.source, path), stats),
    mtime: undefined,
  }));
  const files = mount.standIns?.map(({ path }) => statsIn(mount.source, path));
  return JSON.stringify([folders, files?.map((stats) => stats && entryStampOf(stats))]);
}

/** Gives a run that starts now an untouched overlay, which was prepared earlier for an equal mount with an equal stamp. */
export function reuseOverlay({ folder, work }: Layer, mount: LayerMount, listings?: Listings): Layer {
  for (const [path, { atimeNs, mtimeNs }] of imitatedFolders(mount))
    setTimes(join(folder, path), atimeNs, mtimeNs);
  return noteOverlayStart({ mount, folder, work, made: new Map(), copiedMb: 0, listings, logs: new Map() });
}

/** Whether `path` is one of `named`, is inside one or leads to one. All are relative. */
export const concerns = (named: string[], path: string): boolean =>
  named.some((name) => `${path}/`.startsWith(`${name}/`) || name.startsWith(`${path}/`));

export function copyFolder(mount: LayerMount, base: string, limitMb: number): Layer {
  const layer: Layer = { mount, folder: `${base}-copy`, made: new Map(), copiedMb: 0, logs: new Map() };
  const hidden = new Set([...mount.hidden, ...(mount.reserved ?? [])]);
  const firstNames = new Map<string, string>();
  const copied = new Map<string, string>();

  const copy = (path: string): void => {
    const [from, to] = [join(mount.source, path), join(layer.folder, path)];
    const stats = statsAt(from);
    if (stats === undefined) return;
    layer.copiedMb += chargedBytes(stats) / 2 ** 20;
    if (layer.copiedMb > limitMb) {
      const message = `${mount.path} is over ${limitMb} MB, and without an overlay it has to be copied for each run.`;
      throw new CordonError("LIMIT_EXCEEDED", message, {
        fix: "Run from a smaller folder, raise copyLimitMb in your settings, or see `cordon doctor` about overlays.",
      });
    }
    const firstName = firstNames.get(inodeOf(stats));
    if (stats.isDirectory()) {
      const names = listNames(from);
      mkdirSync(onDisk(to));
      for (const inner of names.map((name) => join(path, name)))
        if (!hidden.has(inner) && (!mount.only || concerns(mount.only, inner))) copyIfReadable(inner);
    } else if (stats.isSymbolicLink()) symlinkSync(readlinkSync(onDisk(from), "buffer"), onDisk(to));
    else if (!stats.isFile()) return;
    else if (firstName) linkSync(onDisk(firstName), onDisk(to));
    else copyContent(from, to);
    if (stats.isFile() && stats.nlink > 1) firstNames.set(inodeOf(stats), to);
    imitate(layer, path, stats);
    copied.set(path, entryStampOf(stats));
  };
  const copyIfReadable = (path: string): void => {
    try {
      copy(path);
    } catch (error) {
      if (!["EACCES", "ENOENT"].includes(systemCodeOf(error) ?? "")) throw error;
    }
  };

  copy(".");
  const logs = [...copied.keys()].filter((path) => path.endsWith("-wal"));
  noteStart(layer, layer.folder, logs);
  for (const standIn of mount.standIns ?? []) if (copied.has(standIn.path)) placeStandIn(layer, standIn);
  return noteMade(layer, copied.keys(), copied);
}
