import {
  chmodSync,
  constants,
  copyFileSync,
  existsSync,
  lchownSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmdirSync,
  symlinkSync,
  unlinkSync,
} from "node:fs";
import { basename, dirname, join } from "node:path";
import { CordonError, isDiskFull, systemCodeOf } from "../errors.js";
import { type FileState, hasRealParents, readState, sameState } from "./file-state.js";
import { type Change, type HoldReason, type Journal, type Side, savedCopy, saveJournal } from "./journal.js";

/** `rmSync` with `force` throws and catches twice for a file that is not there. */
function removeFile(path: string): void {
  if (lstatSync(path, { throwIfNoEntry: false })) unlinkSync(path);
}

/** Where a file is built when Cordon's folder is on another disk. */
const besideTarget = (folder: string, target: string): string =>
  join(dirname(target), `.cordon-${basename(folder)}`);

const isInPlace = ({ root, path }: Change): boolean =>
  existsSync(root) && realpathSync.native(root) === root && hasRealParents(root, path);

/** A kill can leave a half-built file in the workspace. */
function removeLeftovers(folder: string, changes: Change[]): void {
  for (const change of changes) {
    if (change.status === "applying" && isInPlace(change))
      removeFile(besideTarget(folder, join(change.root, change.path)));
  }
}

/** Builds a file or link aside and renames it into place, so that the target is never half-written. */
function place(folder: string, saved: string, target: string, state: FileState): void {
  const owner = lstatSync(existsSync(target) ? target : dirname(target));
  const build = (partial: string): void => {
    try {
      removeFile(partial);
      if (state?.type === "link") symlinkSync(state.target, partial);
      if (state?.type === "file") {
        copyFileSync(saved, partial, constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL);
        chmodSync(partial, state.mode);
      }
      if (process.getuid?.() === 0) lchownSync(partial, owner.uid, owner.gid);
      renameSync(partial, target);
    } catch (error) {
      removeFile(partial);
      throw error;
    }
  };
  try {
    build(join(folder, `partial-${process.pid}`));
  } catch (error) {
    if (systemCodeOf(error) !== "EXDEV") throw error;
    build(besideTarget(folder, target));
  }
}

/** A folder and a file change places in two steps, and between them there is nothing at the path. */
const isSwap = ({ before, after }: Change): boolean =>
  before !== null && after !== null && (before.type === "folder") !== (after.type === "folder");

function isSavedWhole(folder: string, change: Change): boolean {
  const saved = readState(folder, basename(savedCopy(folder, change, "before")));
  return change.before?.type !== "file" || (saved?.type === "file" && saved.sha256 === change.before.sha256);
}

/** Whether a folder holds only what is never removed: special files, and names that are not UTF-8, which read as absent. */
function holdsOnlyUnremovable(root: string, folder: string): boolean {
  const isUnremovable = (name: string): boolean => {
    const type = readState(root, join(folder, name))?.type;
    return type === "folder"
      ? holdsOnlyUnremovable(root, join(folder, name))
      : type === undefined || type === "other";
  };
  try {
    const names = readdirSync(join(root, folder));
    return names.length > 0 && names.every(isUnremovable);
  } catch {
    return false;
  }
}

/** Takes one path to its state on the given side. Returns why not, if it could not. */
function move(folder: string, change: Change, to: Side, force: boolean): HoldReason | undefined {
  const { root, path } = change;
  const target = join(root, path);
  const wanted = change[to];
  const current = readState(root, path);
  if (sameState(current, wanted)) return undefined;
  if (current?.type === "other" || (to === "before" && !isSavedWhole(folder, change))) return "unwritable";
  const expected = change[to === "after" ? "before" : "after"];
  const halfway = current === null && isSwap(change);
  if (!isInPlace(change) || !(force || halfway || sameState(current, expected))) return "conflict";

  try {
    if (current?.type === "file" && to === "after") {
      // An earlier attempt's copy may be read-only.
      removeFile(savedCopy(folder, change, "before"));
      copyFileSync(target, savedCopy(folder, change, "before"), constants.COPYFILE_FICLONE);
    }
    if (to === "after" && !halfway) change.before = current;
    if (current?.type === "folder") rmdirSync(target);
    else if (current && (wanted === null || wanted.type === "folder")) unlinkSync(target);
    if (wanted?.type === "folder") {
      mkdirSync(target, { mode: wanted.mode | 0o700 });
      // The umask is for new folders, not for one that is put back.
      if (to === "before") chmodSync(target, (lstatSync(target).mode & 0o7000) | wanted.mode | 0o700);
    } else if (wanted) place(folder, savedCopy(folder, change, to), target, wanted);
    return undefined;
  } catch (error) {
    if (isDiskFull(error)) throw error;
    return systemCodeOf(error) === "ENOTEMPTY" && !holdsOnlyUnremovable(root, path)
      ? "conflict"
      : "unwritable";
  }
}

/** Removals go deepest first, then everything else outermost first. */
function inOrder(changes: Change[], to: Side): Change[] {
  const outermostFirst = changes.toSorted((a, b) => a.path.length - b.path.length);
  const removals = outermostFirst.filter((change) => change[to] === null).reverse();
  return [...removals, ...outermostFirst.filter((change) => change[to] !== null)];
}

/** A full disk stops the work where it is, as a kill does, and the journal lets it be taken up again. */
function resumably(folder: string, verb: "apply" | "undo", work: () => void): void {
  try {
    work();
  } catch (cause) {
    if (!isDiskFull(cause)) throw cause;
    const id = basename(folder);
    const message = `A disk is full, so the changes of run ${id} are only partly ${verb === "apply" ? "applied" : "undone"}. Every file is whole.`;
    const back = verb === "apply" ? `  # or go back: cordon undo ${id}` : "";
    const fix = `Free space for the workspace and for ${dirname(dirname(folder))}, then: cordon ${verb} ${id}${back}`;
    throw new CordonError("SYSTEM_ERROR", message, { fix, details: { run: id }, cause });
  }
}

/** Applies some of a journal's changes. One that no longer fits the host is held instead. */
export function applyChanges(folder: string, journal: Journal, changes: Change[], force = false): void {
  removeLeftovers(folder, changes);
  for (const change of changes) {
    change.status = "applying";
    // What is about to be overwritten is what an undo must bring back, even after a kill.
    const current = force ? readState(change.root, change.path) : null;
    if (current && current.type !== "other" && !sameState(current, change.after)) change.before = current;
  }
  saveJournal(folder, journal);
  resumably(folder, "apply", () => {
    for (const change of inOrder(changes, "after")) {
      change.reason = move(folder, change, "after", force);
      change.status = change.reason ? "held" : "applied";
      if (!change.reason) removeFile(savedCopy(folder, change, "after"));
    }
    saveJournal(folder, journal);
  });
}

/** Reverts what was applied, except where the path has changed since. */
export function undoChanges(folder: string, journal: Journal): { undone: Change[]; kept: Change[] } {
  const applied = journal.changes.filter(({ status }) => status === "applied" || status === "applying");
  removeLeftovers(folder, applied);
  resumably(folder, "undo", () => {
    for (const change of inOrder(applied, "before")) {
      if (move(folder, change, "before", false) === undefined) change.status = "undone";
    }
    saveJournal(folder, journal);
  });
  return {
    undone: applied.filter(({ status }) => status === "undone"),
    kept: applied.filter(({ status }) => status !== "undone"),
  };
}
