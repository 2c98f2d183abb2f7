// Takes a plan's steps, or takes them back. Either can be repeated after a kill at any point.
import { chmodSync, mkdirSync, renameSync, rmdirSync, unlinkSync } from "node:fs";
import { dirname } from "node:path";
import { isDiskFull, systemCodeOf } from "../errors.js";
import { ifPossible, readAttributes, setAttributes } from "./attributes.js";
import { flushAll } from "./durable.js";
import { hasRealParents, stampOf, statsIn } from "./file-state.js";
import type { PlanStep, StagedPlan } from "./intent.js";
import { type Obstacle, otherSide, type Side } from "./journal.js";
import { setTimes } from "./libc.js";
import { listNames, onDisk, statsAt } from "./names.js";
import { writerFinder } from "./open-files.js";
import { respell } from "./spelling.js";
import { Stopped, staged } from "./stage.js";
import { absolute, type Placed } from "./together.js";
import { atRealPath, inRealFolder } from "./without-links.js";

const statsOf = ({ root, path }: Placed) => statsIn(root, path);
const move = ({ root }: Placed, from: string, to: string): void =>
  atRealPath(root, from, (source) =>
    atRealPath(root, to, (target) => renameSync(onDisk(source), onDisk(target))),
  );
const atEntry = (entry: Placed, work: (path: string | Buffer) => void): void =>
  atRealPath(entry.root, absolute(entry), (path) => work(onDisk(path)));
const makeFolder = (entry: Placed): void => atEntry(entry, (path) => mkdirSync(path, { mode: 0o700 }));

function setModes({ opened }: StagedPlan, extra: number): void {
  for (const folder of opened)
    if (statsOf(folder)?.isDirectory())
      inRealFolder(folder.root, absolute(folder), (path) => chmodSync(onDisk(path), folder.mode | extra));
}

export function setDate(entry: Placed, date: string): void {
  const stats = statsOf(entry);
  if (stats && String(stats.mtimeNs) !== date)
    ifPossible(() =>
      atRealPath(entry.root, absolute(entry), (path) => setTimes(path, stats.atimeNs, BigInt(date))),
    );
}

/** Folders get their attributes last, since filling one changes its date and may need another mode. */
function completeFolders(plan: StagedPlan, side: Side): void {
  for (const change of plan.changes) respell(change, side);
  setModes(plan, 0);
  for (const change of plan.changes.toSorted((a, b) => b.path.length - a.path.length)) {
    const wanted = change[side];
    if (wanted?.type !== "folder" || wanted === change[otherSide(side)] || !statsOf(change)?.isDirectory())
      continue;
    const attributes = wanted.mtime === undefined ? { mode: wanted.mode | 0o700 } : wanted;
    inRealFolder(change.root, absolute(change), (path) => setAttributes(`${path}/`, attributes));
    const stats = statsOf(change);
    if (stats) change[side] = { type: "folder", ...readAttributes(absolute(change), stats) };
  }
  for (const date of plan.dates) setDate(date, side === plan.to ? date.to : date.from);
  flushAll(plan.steps.map((step) => dirname(absolute(step))));
}

/** A new entry that has left staging was placed, even if someone has changed or deleted it since. */
function isTaken(step: PlanStep, found: string): boolean {
  if (step.action === "place") return !statsAt(staged(step, "new"));
  if (step.action === "remove") return found === "none" || statsAt(staged(step, "old")) !== undefined;
  return (found === "folder") === (step.action === "mkdir");
}

export function takeSteps(plan: StagedPlan): void {
  const isBeingWritten = writerFinder();
  const take = (step: PlanStep): Obstacle | undefined => {
    const [target, stats] = [absolute(step), statsOf(step)];
    if (isTaken(step, stampOf(stats))) return undefined;
    // Other programs do not take Cordon's lock, so each path is looked at again just before it changes.
    if (stampOf(stats) !== step.found || !hasRealParents(step.root, step.path)) return "conflict";
    if (isBeingWritten(target, stats)) return "busy";
    try {
      if (step.action === "place") move(step, staged(step, "new"), target);
      else if (step.action === "remove") move(step, target, staged(step, "old"));
      else if (step.action === "mkdir") makeFolder(step);
      else atEntry(step, rmdirSync);
      return undefined;
    } catch (error) {
      const code = systemCodeOf(error) ?? "";
      if (isDiskFull(error) || code === "EXDEV") throw error;
      return ["ENOTEMPTY", "EEXIST", "ENOENT", "ENOTDIR"].includes(code) ? "conflict" : "unwritable";
    }
  };

  setModes(plan, 0o700);
  for (const step of plan.steps) {
    const reason = take(step);
    const change = reason && plan.changes.find(({ id }) => id === step.id);
    if (change) throw new Stopped({ ...change, reason });
  }
  completeFolders(plan, plan.to);
}

/** Leaves alone whatever someone else has changed since. `keepObjects` is for when git may have built on them. */
export function takeStepsBack(plan: StagedPlan, keepObjects: boolean): void {
  setModes(plan, 0o700);
  for (const step of plan.steps.toReversed()) {
    if (!hasRealParents(step.root, step.path)) continue;
    const [target, old, found] = [absolute(step), staged(step, "old"), stampOf(statsOf(step))];
    if (step.action === "place" && found === step.placed) {
      if (step.found !== "none") statsAt(old) && move(step, old, target);
      else if (!(keepObjects && step.isObject)) atEntry(step, unlinkSync);
    } else if (step.action === "remove" && found === "none" && statsAt(old)) move(step, old, target);
    else if (step.action === "rmdir" && found === "none") makeFolder(step);
    else if (step.action === "mkdir" && found === "folder" && listNames(target).length === 0)
      atEntry(step, rmdirSync);
  }
  completeFolders(plan, otherSide(plan.to));
}
