// Compares a live workspace with its checkpoint, and moves out the changes that a staged run would have held back.
import {
  appendFileSync,
  type BigIntStats,
  closeSync,
  existsSync,
  fchmodSync,
  fstatSync,
  mkdirSync,
  readFileSync,
  readlinkSync,
  renameSync,
  rmdirSync,
  rmSync,
  symlinkSync,
  unlinkSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { systemCodeOf } from "../../errors.js";
import { foldCase, gitFileRole } from "../../policy/index.js";
import { copyContent } from "../attributes.js";
import type { Difference } from "../collect.js";
import { type FileState, statsIn } from "../file-state.js";
import type { HoldReason } from "../journal.js";
import { chargedBytes } from "../layers.js";
import { onDisk, statsAt } from "../names.js";
import type { Protection } from "../protection/index.js";
import { foldersAbove, readPlainFile } from "../protection/outcome.js";
import { findHolds } from "../record.js";
import { type Checkpoint, packagesAround, stampFor, unreadState } from "./checkpoint.js";
import { layerOf } from "./read-only.js";
import { atEntry, byDescriptor, openEntry, walkTree } from "./tree.js";

const SET_ID = 0o6000;

/** What a live run needs to be finished, by its own process or by another. */
export interface LiveRun {
  home: string;
  /** The run's folder, for its journal. */
  folder: string;
  project: string;
  protection: Protection;
  checkpoints: Checkpoint[];
}

/** A change that was taken out of the workspace. */
export interface Held {
  root: string;
  path: string;
  reason: HoldReason;
  /** What was there. */
  after: FileState;
  /** The name of a file or a link in the run's folder. */
  keptAs: string;
  timeMs: number;
}

/** By path: what is there now, where that is not what the checkpoint has. */
export type Found = Map<string, { after: FileState; stats?: BigIntStats }>;

export const liveFolder = (home: string, run: string): string => join(home, "live", run);

const heldList = (home: string, run: string): string => join(liveFolder(home, run), "held.jsonl");

export function readHeld(home: string, run: string): Held[] {
  const file = heldList(home, run);
  // What follows the last line break is still being written.
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line));
}

interface Scan {
  /** Is told of each folder before it is listed, and says whether to list it. */
  enter?(path: string, stats: BigIntStats): boolean;
  failed(path: string, error: unknown): void;
  /** Also lists new folders of packages, and the files whose stamps may have missed a change. */
  isLast?: boolean;
}

/** Brings `found` up to date for a path and what is below it. */
export function scan(checkpoint: Checkpoint, found: Found, start: string, how: Scan): void {
  const { root, entries, leftOut } = checkpoint;
  const seen = new Set<string>();
  const visit = (path: string, stats: BigIntStats, file: string): boolean => {
    const packages = packagesAround(checkpoint, path);
    if (leftOut.has(path) || (packages && (!how.isLast || entries.has(packages)))) return false;
    seen.add(path);
    const saved = entries.get(path);
    if (saved?.stamp === stampFor(stats) && !(how.isLast && saved.isUnsettled)) found.delete(path);
    else found.set(path, { stats, after: unreadState(file, stats, { mode: Number(stats.mode) }, "unread") });
    return stats.isDirectory() && (how.enter?.(path, stats) ?? true);
  };
  const noteGone = (path: string): void =>
    void (entries.has(path) ? found.set(path, { after: null }) : found.delete(path));

  if (start === ".") {
    const unread: string[] = [];
    walkTree(root, ".", visit, (folder, error) => {
      unread.push(folder);
      how.failed(folder, error);
    });
    for (const path of [...entries.keys(), ...found.keys()])
      if (!seen.has(path) && !foldersAbove(path).some((folder) => unread.includes(folder))) noteGone(path);
    return;
  }
  const goesOn = atEntry(root, start, (file) => {
    const stats = statsAt(file);
    return stats && visit(start, stats, file);
  });
  if (goesOn === undefined) noteGone(start);
  else if (goesOn) walkTree(root, start, visit, how.failed);
}

/** Parents come first. */
export const differencesIn = ({ entries }: Checkpoint, found: Found): Difference[] =>
  [...found]
    .map(([path, { after }]) => ({ path, before: entries.get(path)?.state ?? null, after, touched: false }))
    .filter(({ before, after }) => before !== null || after?.type !== "other")
    .sort((a, b) => (a.path < b.path ? -1 : 1));

/** Judges differences by the rules for any run's changes. */
export function judge(
  { root, store, entries, leftOut }: Checkpoint,
  differences: Difference[],
  protection: Protection,
): Map<string, HoldReason> {
  const isLeftOut = (path: string): boolean => [path, ...foldersAbove(path)].some((one) => leftOut.has(one));
  const layer = layerOf(root, {
    has: (path) =>
      path === "." || entries.has(path) || (isLeftOut(path) && statsIn(root, path) !== undefined),
    bytes(path) {
      const copy = entries.get(path)?.copy;
      return copy ? readPlainFile(store, copy) : isLeftOut(path) ? readPlainFile(root, path) : undefined;
    },
  });
  const judged = differences.filter(({ before, after }) => {
    if (before?.type === "link" && after?.type === "link") return before.target !== after.target;
    return before?.type !== "folder" || after?.type !== "folder";
  });
  const holds = findHolds(layer, judged, protection);
  for (const { path, after } of judged)
    if (after?.type === "file" && after.mode & SET_ID) holds.set(path, "protected");
  return holds;
}

/** Git makes scratch files that it never reads as settings, and makes each file empty before it fills it. */
export function mayBeUnfinished({ path, after }: Difference): boolean {
  if (after?.type !== "file" || after.mode & SET_ID) return false;
  const isScratch = basename(dirname(path)) === ".git" && gitFileRole(foldCase(basename(path))) === "unknown";
  return isScratch || (after.size === 0 && path.split("/").includes(".git"));
}

/** Moves changes out of a live workspace, and puts back what they replaced. */
export class Holder {
  readonly held: Held[];
  /** Files that were on another disk, and so were copied. The run may still be writing to them. */
  readonly #copied = new Map<string, number>();

  constructor(private readonly run: LiveRun) {
    this.held = readHeld(run.home, basename(run.folder));
  }

  /** A folder goes only once it is empty. */
  hold(checkpoint: Checkpoint, { path, before, after }: Difference, reason: HoldReason): void {
    const { home, folder } = this.run;
    const { root } = checkpoint;
    if (after?.type === "other" || (after === null && before?.type === "folder")) return;
    atEntry(root, path, (file) => {
      const keptAs = `held-${this.held.length}`;
      if (after && !this.#takeOut(file, after.type === "folder", join(folder, keptAs))) return;
      const held: Held = { root, path, reason, after, keptAs, timeMs: Date.now() };
      this.held.push(held);
      appendFileSync(heldList(home, basename(folder)), `${JSON.stringify(held)}\n`);
      putBack(checkpoint, path, file);
    });
  }

  /** Call it once nothing of the run is left to write. */
  close(): void {
    for (const [kept, fd] of this.#copied) {
      rmSync(kept, { force: true });
      copyContent(byDescriptor(fd), kept);
      closeSync(fd);
    }
    this.#copied.clear();
  }

  /** Returns false if the entry has gone or changed meanwhile. */
  #takeOut(file: string, isFolder: boolean, kept: string): boolean {
    try {
      if (isFolder) rmdirSync(onDisk(file));
      else if (statsAt(file)?.isDirectory()) return false;
      else renameSync(onDisk(file), kept);
      return true;
    } catch (error) {
      const code = systemCodeOf(error) ?? "";
      if (["ENOENT", "ENOTEMPTY", "ENOTDIR"].includes(code)) return false;
      if (code !== "EXDEV") throw error;
    }
    try {
      const fd = openEntry(file);
      if (fd === undefined) symlinkSync(readlinkSync(onDisk(file), "buffer"), kept);
      else if (!fstatSync(fd).isFile()) closeSync(fd);
      else {
        this.#copied.set(kept, fd);
        copyContent(byDescriptor(fd), kept);
      }
    } catch (error) {
      // A file that its owner cannot read cannot be kept, and must not stay either.
      if (!["EACCES", "ENOENT", "EINVAL"].includes(systemCodeOf(error) ?? "")) throw error;
    }
    if (statsAt(file)) unlinkSync(onDisk(file));
    return true;
  }
}

/** None of these calls follows a link, or replaces what the run has put there again. */
function putBack({ entries, store }: Checkpoint, path: string, file: string): void {
  const saved = entries.get(path);
  const state = saved?.state;
  if (!saved || !state || state.type === "other") return;
  try {
    if (state.type === "folder") mkdirSync(onDisk(file), state.mode);
    else if (state.type === "link")
      symlinkSync(state.bytes ? Buffer.from(state.bytes, "base64") : state.target, onDisk(file));
    else copyContent(join(store, saved.copy ?? ""), file);
  } catch (error) {
    if (systemCodeOf(error) === "EEXIST") return;
    throw error;
  }
  const fd = state.type === "file" ? openEntry(file) : undefined;
  if (fd !== undefined) {
    fchmodSync(fd, state.mode & ~SET_ID);
    closeSync(fd);
  }
  const stats = statsAt(file);
  if (stats) Object.assign(saved, { stamp: stampFor(stats), isUnsettled: true });
}

/** By how much the workspace has grown since its checkpoint. */
export function growthBytes({ entries }: Checkpoint, found: Found): number {
  let bytes = 0;
  for (const [path, { stats }] of found)
    bytes += (stats ? chargedBytes(stats) : 0) - (entries.get(path)?.bytes ?? 0);
  return bytes;
}
