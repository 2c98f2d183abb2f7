// Builds every new entry beside the workspace, and saves every old one, so that the change itself is only renames.
import { type BigIntStats, lstatSync, mkdirSync, renameSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { systemCodeOf } from "../errors.js";
import { copyContent, copyLabel, readAttributes, setAttributes, tryLink } from "./attributes.js";
import { accessTo, type Blocked, type Checked } from "./check.js";
import { flushAll } from "./durable.js";
import {
  dateOf,
  type FileState,
  hashFile,
  type RegularFile,
  readState,
  sameState,
  stampOf,
  statsIn,
  UNHASHED,
} from "./file-state.js";
import type { Intent, PlanStep, StagedPlan } from "./intent.js";
import { type Change, type Journal, otherSide, type Side, savedCopy } from "./journal.js";
import { onDisk, statsAt } from "./names.js";
import { gitPathFinder } from "./repositories.js";
import { absolute, type Placed } from "./together.js";
import { atRealPath } from "./without-links.js";

/** Thrown when a change turns out not to fit after all. */
export class Stopped extends Error {
  constructor(readonly blocked: Blocked) {
    super(`${blocked.path}: ${blocked.reason}`);
  }
}

export const staged = ({ staging, id }: Pick<PlanStep, "staging" | "id">, which: "new" | "old"): string =>
  join(staging, `${which}-${id}`);

/** Linux compares the mounts before it looks for the name, and two mounts of one disk are not the same. */
function isSameMount(a: string, b: string, unusedName: string): boolean {
  if (statsAt(a)?.dev !== statsAt(b)?.dev) return false;
  try {
    renameSync(onDisk(join(a, unusedName)), onDisk(join(b, unusedName)));
  } catch (error) {
    if (systemCodeOf(error) === "EXDEV") return false;
  }
  return true;
}

/** Where each change is staged: in the run's folder if a rename reaches the path from there, and else in the workspace. */
export function chooseStaging(
  folder: string,
  id: string,
  checked: Checked[],
  inWorkspace: boolean,
): Map<number, string> {
  const [name, probe] = [`.cordon-${id}`, `.cordon-${id}-none`];
  const known = new Map<string, string>();
  const stagingFor = (root: string, path: string): string => {
    const here = join(root, path);
    const find = (): string => {
      if (path !== "." && (!statsIn(root, path)?.isDirectory() || isSameMount(here, dirname(here), probe)))
        return stagingFor(root, dirname(path));
      return join(!inWorkspace && isSameMount(here, folder, probe) ? folder : here, name);
    };
    known.set(here, known.get(here) ?? find());
    return known.get(here) ?? "";
  };
  return new Map(
    checked.flatMap(({ change, isDone }) =>
      isDone ? [] : [[change.id, stagingFor(change.root, dirname(change.path))]],
    ),
  );
}

/** Either name may be in the workspace. */
const linkIn = (root: string, from: string, to: string): boolean =>
  atRealPath(root, from, (source) => atRealPath(root, to, (target) => tryLink(source, target)));

/** Makes an entry with a state, from the file that has its content. */
function build(file: string, state: FileState, content: string, mayLink: boolean): void {
  if (state?.type === "link")
    symlinkSync(state.bytes ? Buffer.from(state.bytes, "base64") : state.target, onDisk(file));
  else if (state?.type !== "file") return;
  else if (!(mayLink && tryLink(content, file))) copyContent(content, file);
  setAttributes(file, state);
}

const isCopyOf = (copy: string, { sha256 }: RegularFile): boolean =>
  statsAt(copy)?.isFile() === true && (sha256 === UNHASHED || hashFile(copy) === sha256);

/** Objects arrive before what points at them and leave after it, and a moved file always has a name. */
function inOrder(steps: PlanStep[]): PlanStep[] {
  const isRemoval = ({ action }: PlanStep): boolean => action === "remove" || action === "rmdir";
  const created = new Set(steps.filter((step) => !isRemoval(step)).map(absolute));
  const isInTheWay = (path: string): boolean =>
    path !== dirname(path) && (created.has(path) || isInTheWay(dirname(path)));
  const rankOf = (step: PlanStep): number => {
    if (isRemoval(step))
      return isInTheWay(absolute(step)) ? 0 : step.isObject || step.action === "rmdir" ? 5 : 4;
    return step.action === "mkdir" ? 1 : step.isObject ? 2 : 3;
  };
  return steps
    .map((step) => ({ step, rank: rankOf(step), depth: absolute(step).length * (isRemoval(step) ? -1 : 1) }))
    .sort((a, b) => a.rank - b.rank || a.depth - b.depth)
    .map(({ step }) => step);
}

function datesToSet(journal: Journal, checked: Checked[], to: Side): StagedPlan["dates"] {
  const from = otherSide(to);
  const files = checked.flatMap(({ change }) =>
    change.dated && sameState(readState(change.root, change.path), change[from])
      ? [{ ...change, before: dateOf(change.before) ?? "", after: dateOf(change.after) ?? "" }]
      : [],
  );
  return [...files, ...(journal.folderDates ?? [])].flatMap((date) => {
    const now = String(statsIn(date.root, date.path)?.mtimeNs);
    // A folder has the date that it is to get if other changes of the run went first.
    return now === date[from] || now === date[to]
      ? [{ root: date.root, path: date.path, from: now, to: date[to] }]
      : [];
  });
}

export function stageChanges(
  { folder, staging: folders }: Intent,
  journal: Journal,
  options: { checked: Checked[]; to: Side; fresh?: boolean; staging: Map<number, string>; checkedNs: string },
): StagedPlan {
  const { checked, to, fresh, staging, checkedNs } = options;
  const from = otherSide(to);
  const open = checked.filter(({ isDone }) => !isDone);
  const changing = new Set(open.map(({ change }) => absolute(change)));
  const keyOf = ({ root, id }: Change, state: FileState): string =>
    state?.type === "file" && state.inode ? `${root} ${state.inode}` : `${id}`;
  const onHost = new Map(
    open.flatMap(({ change }) =>
      change[from]?.type === "file" && change[from].inode
        ? [[keyOf(change, change[from]), absolute(change)]]
        : [],
    ),
  );
  const wantedFiles = new Set(open.map(({ change }) => keyOf(change, change[to])));
  const built = new Map<string, string>();
  const written: string[] = [];

  /** A file that was only moved or linked keeps its inode, and with it all that it has. */
  const existingNameOf = (change: Change): string | undefined => {
    const wanted = change[to];
    if (wanted?.type !== "file" || !wanted.inode) return undefined;
    const twin = wanted.twin === undefined ? undefined : { root: change.root, path: wanted.twin };
    const isTwinSame =
      twin && !changing.has(absolute(twin)) && sameState(readState(twin.root, twin.path), wanted);
    return (
      built.get(keyOf(change, wanted)) ??
      onHost.get(keyOf(change, wanted)) ??
      (isTwinSame ? absolute(twin) : undefined)
    );
  };

  const stageNew = (change: Change, file: string, stats: BigIntStats | undefined): void => {
    const wanted = change[to];
    if (wanted?.type !== "file" && wanted?.type !== "link") return;
    const existing = existingNameOf(change);
    if (!(existing && linkIn(change.root, existing, file))) {
      const saved = savedCopy(folder, change, to);
      if (wanted.type === "file" && !fresh && !(statsAt(saved) && hashFile(saved) === wanted.sha256))
        throw new Stopped({ ...change, reason: "unwritable" });
      const neighbour = stats ? absolute(change) : change.root;
      const owner = wanted.uid === undefined && process.getuid?.() === 0 && lstatSync(onDisk(neighbour));
      const state = owner ? { ...wanted, uid: owner.uid, gid: owner.gid } : wanted;
      atRealPath(change.root, file, (fixed) => build(fixed, state, saved, true));
      copyLabel(neighbour, file);
    }
    built.set(keyOf(change, wanted), file);
    written.push(file);
    // The journal records what the file system made of the attributes, since that is what an undo will find.
    change[to] = {
      ...wanted,
      xattrs: undefined,
      ...readAttributes(file, lstatSync(onDisk(file), { bigint: true })),
    };
  };

  const saveOld = (change: Change, stats: BigIntStats | undefined): void => {
    const current = change[from];
    if (current?.type !== "file") return;
    const saved = savedCopy(folder, change, from);
    rmSync(saved, { force: true });
    // A file that keeps a name in the workspace could be edited through it.
    const isLeaving = stats?.nlink === 1n && !wantedFiles.has(keyOf(change, current));
    if (isLeaving && linkIn(change.root, absolute(change), saved)) return;
    copyContent(absolute(change), saved);
    written.push(saved);
  };

  const finders = new Map<string, ReturnType<typeof gitPathFinder>>();
  for (const root of new Set(open.map(({ change }) => change.root)))
    finders.set(root, gitPathFinder(root, new Set(open.map(({ change }) => change.path))));
  const stepsOf = ({ change, stats }: Checked): PlanStep[] => {
    const { id, root, path } = change;
    const [current, wanted] = [change[from], change[to]];
    const isObject = finders.get(root)?.(path)?.kind === "object" || undefined;
    const step = { id, root, path, isObject, staging: staging.get(id) ?? "", found: stampOf(stats) };
    if (current?.type === "folder" && wanted?.type === "folder") return [];
    saveOld(change, stats);
    stageNew(change, staged(step, "new"), stats);
    const placed = stampOf(statsAt(staged(step, "new")));
    if (current && wanted && current.type !== "folder" && wanted.type !== "folder") {
      if (!(current.type === "file" && linkIn(root, absolute(change), staged(step, "old")))) {
        // A rollback puts this in the workspace, so it must be the file that was checked, and not what a link led to.
        const saved = savedCopy(folder, change, from);
        if (current.type === "file" && !isCopyOf(saved, current))
          throw new Stopped({ ...change, reason: "conflict" });
        atRealPath(root, staged(step, "old"), (fixed) => build(fixed, current, saved, false));
      }
      return [{ ...step, action: "place", placed }];
    }
    return [
      ...(current ? [{ ...step, action: current.type === "folder" ? "rmdir" : "remove" } as const] : []),
      ...(wanted
        ? [{ ...step, action: wanted.type === "folder" ? "mkdir" : "place", found: "none", placed } as const]
        : []),
    ];
  };

  // Staging in the workspace changes the date of its folder.
  const dates = datesToSet(journal, checked, to);
  for (const path of folders) mkdirSync(onDisk(path), { mode: 0o700 });
  const steps = inOrder(open.flatMap(stepsOf));
  flushAll([...written, ...folders, folder]);

  const parents = new Map<string, Placed>(
    steps.map(({ root, path }) => [dirname(join(root, path)), { root, path: dirname(path) }]),
  );
  const opened = [...parents].flatMap(([file, parent]) => {
    const stats = statsIn(parent.root, parent.path);
    return stats?.isDirectory() && accessTo(file, stats) === "closed"
      ? [{ ...parent, mode: Number(stats.mode) }]
      : [];
  });
  return { to, changes: checked.map(({ change }) => change), steps, opened, dates, checkedNs };
}
