// The record of a transaction that is under way. It is on disk before the workspace is touched, and gone afterwards.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { writeDurably } from "./durable.js";
import type { Change, Side } from "./journal.js";
import type { Placed } from "./together.js";

/** One system call on the workspace. */
export interface PlanStep extends Placed {
  id: number;
  action: "place" | "remove" | "mkdir" | "rmdir";
  /** The folder that has the new entry as `new-ID` until the step, and the old one as `old-ID`. */
  staging: string;
  /** The stamp of the entry at the path before the step, and for `place` after it. */
  found: string;
  placed?: string;
  isObject?: boolean;
}

export interface StagedPlan {
  to: Side;
  changes: Change[];
  steps: PlanStep[];
  /** Read-only folders, which are writable until the end. */
  opened: (Placed & { mode: number })[];
  dates: (Placed & { from: string; to: string })[];
  /** When the workspace was checked, on the file system's clock. */
  checkedNs: string;
  rollingBack?: boolean;
}

export interface Intent {
  id: string;
  /** The run's folder. */
  folder: string;
  roots: string[];
  staging: string[];
}

/** @stores applying/ Changes that are being applied. */
const folderIn = (home: string): string => join(home, "applying");

export const intentFile = (home: string, runFolder: string): string =>
  join(folderIn(home), basename(runFolder));

export function saveIntent(home: string, intent: Intent): void {
  mkdirSync(folderIn(home), { recursive: true });
  writeDurably(intentFile(home, intent.folder), JSON.stringify(intent));
}

export const removeIntent = (home: string, { folder }: Intent): void =>
  rmSync(intentFile(home, folder), { force: true });

/** The runs whose transaction is under way, or was interrupted. */
export const runsWithIntents = (home: string): string[] =>
  existsSync(folderIn(home)) ? readdirSync(folderIn(home)).filter((name) => !name.endsWith(".partial")) : [];

/** Gives nothing if the transaction has ended meanwhile. */
export function loadIntent(home: string, run: string): Intent | undefined {
  try {
    return JSON.parse(readFileSync(intentFile(home, run), "utf8"));
  } catch (error) {
    if (existsSync(intentFile(home, run))) throw error;
    return undefined;
  }
}

/** A plan can be large, so it is kept apart from the intent, which every other transaction reads. */
const planFile = ({ folder, id }: Intent): string => join(folder, `plan-${id}.json`);

/** Call it once every new entry is staged. From then on the transaction can be finished. */
export const savePlan = (intent: Intent, plan: StagedPlan): void =>
  writeDurably(planFile(intent), JSON.stringify(plan));

export const loadStagedPlan = (intent: Intent): StagedPlan | undefined =>
  existsSync(planFile(intent)) ? JSON.parse(readFileSync(planFile(intent), "utf8")) : undefined;

export const removePlan = (intent: Intent): void => rmSync(planFile(intent), { force: true });
