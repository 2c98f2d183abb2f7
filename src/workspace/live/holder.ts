// Moves out of a live workspace the changes that a staged run would have held back.
import { hash } from "node:crypto";
import {
  appendFileSync,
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
import { basename, join, relative } from "node:path";
import { systemCodeOf } from "../../errors.js";
import { isWithin } from "../../policy/index.js";
import { copyContent } from "../attributes.js";
import type { Difference } from "../collect.js";
import type { FileState } from "../file-state.js";
import type { HoldReason } from "../journal.js";
import { onDisk, statsAt } from "../names.js";
import { foldersAbove, readPlainFile } from "../protection/outcome.js";
import { absolute } from "../together.js";
import { type Checkpoint, stampFor, stateOf } from "./checkpoint.js";
import { restoreCopy } from "./copies.js";
import { type LiveRun, liveFolder } from "./open-runs.js";
import { SET_ID } from "./read-only.js";
import { atEntry, byDescriptor, openEntry } from "./tree.js";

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

const heldList = (home: string, run: string): string => join(liveFolder(home, run), "held.jsonl");

/** Content that a person accepted while the run was up. */
export interface Accepted {
  /** It is absolute. */
  path: string;
  sha256: string;
  isPlaced?: boolean;
  /** The held version that is now in the workspace. */
  keptAs?: string;
}

export const acceptedList = (home: string, run: string): string =>
  join(liveFolder(home, run), "accepted.jsonl");

export const readHeld = (home: string, run: string): Held[] => readLines(heldList(home, run));

/** The latest of what was held back at each path, parents first. */
export function latestHeld(held: Held[]): Held[] {
  const latest = new Map(held.map((one) => [absolute(one), one]));
  const isBelowFile = ({ root, path }: Held): boolean =>
    foldersAbove(path).some(
      (folder) => (latest.get(join(root, folder))?.after?.type ?? "folder") !== "folder",
    );
  return [...latest.values()].filter((one) => !isBelowFile(one)).sort((a, b) => (a.path < b.path ? -1 : 1));
}

/** The same, without what a person has accepted since. */
export function stillHeld(home: string, run: string, held: Held[]): Held[] {
  const accepted = new Set(readLines<Accepted>(acceptedList(home, run)).map(({ keptAs }) => keptAs));
  return latestHeld(held).filter(({ keptAs }) => !accepted.has(keptAs));
}

function readLines<T>(file: string): T[] {
  // What follows the last line break is still being written.
  const lines = existsSync(file) ? readFileSync(file, "utf8").split("\n").slice(0, -1) : [];
  return lines.map((line) => JSON.parse(line));
}

const leftList = (home: string, run: string): string => join(liveFolder(home, run), "left.list");

/** Leaves out of a run's saved checkpoints what was found to be the user's afterwards. */
export function restoreLeftOut({ home, folder, checkpoints }: LiveRun): void {
  const list = leftList(home, basename(folder));
  const files = existsSync(list) ? readFileSync(list, "utf8").split("\0").slice(0, -1) : [];
  for (const { root, leftOut } of checkpoints)
    for (const file of files) if (isWithin(file, root)) leftOut.add(relative(root, file));
}

/** Moves changes out of a live workspace, and puts back what they replaced. */
export class Holder {
  readonly held: Held[];
  /** Files that were on another disk, and so were copied. The run may still be writing to them. */
  readonly #copied = new Map<string, number>();

  constructor(private readonly run: Pick<LiveRun, "home" | "folder">) {
    this.held = readHeld(run.home, basename(run.folder));
  }

  /** A folder goes only once it is empty. */
  hold(checkpoint: Checkpoint, { path, before, after }: Difference, reason: HoldReason): void {
    const { home, folder } = this.run;
    const { root } = checkpoint;
    if (after?.type === "other" || (after === null && before?.type === "folder")) return;
    if (after?.type === "file" && !(after.mode & SET_ID) && this.#isAccepted(root, path)) return;
    atEntry(root, path, (file) => {
      const keptAs = `held-${this.held.length}`;
      if (after && !this.#takeOut(file, after.type === "folder", join(folder, keptAs))) return;
      const held: Held = { root, path, reason, after, keptAs, timeMs: Date.now() };
      this.held.push(held);
      appendFileSync(heldList(home, basename(folder)), `${JSON.stringify(held)}\n`);
      putBack(checkpoint, path, file);
    });
  }

  /** Leaves a new protected file where it is from now on, since it is the user's. */
  leave({ root, leftOut }: Checkpoint, path: string): void {
    appendFileSync(leftList(this.run.home, basename(this.run.folder)), `${join(root, path)}\0`);
    leftOut.add(path);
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

  #isAccepted(root: string, path: string): boolean {
    const all = readLines<Accepted>(acceptedList(this.run.home, basename(this.run.folder)));
    const accepted = all.findLast((one) => one.path === join(root, path));
    const bytes = accepted && readPlainFile(root, path);
    // The file is empty for a moment while it is put back.
    return (
      bytes !== undefined &&
      (hash("sha256", bytes) === accepted?.sha256 || (bytes.length === 0 && !accepted?.isPlaced))
    );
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
  const state = stateOf(saved);
  if (!saved || !state || state.type === "other") return;
  try {
    if (state.type === "folder") mkdirSync(onDisk(file), state.mode);
    else if (state.type === "link")
      symlinkSync(state.bytes ? Buffer.from(state.bytes, "base64") : state.target, onDisk(file));
    else if (saved.copy) restoreCopy(store, saved, file);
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
  if (stats) entries.set(path, { ...saved, stamp: stampFor(stats), isUnsettled: true });
}
