// A run's journal of changes, and the summary that spares reading a large one.
import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { CordonError } from "../errors.js";
import { writeDurably } from "./durable.js";
import type { FileState } from "./file-state.js";
import { chargedBytes } from "./layers.js";
import { walk } from "./names.js";

/** What stops all of a run's changes. `busy` is a file that another program has open for writing. */
export type Obstacle = "conflict" | "busy" | "unwritable";

/** `hidden` replaces or removes what the run could not see. `together` is a change that belongs with one that is held back. */
export type HoldReason = "protected" | "link" | "hidden" | "together" | Obstacle;

export const isObstacle = (reason: HoldReason | undefined): reason is Obstacle =>
  reason === "conflict" || reason === "busy" || reason === "unwritable";

export type Side = "before" | "after";

export const otherSide = (side: Side): Side => (side === "after" ? "before" : "after");

export interface Change {
  /** Names the saved copies: `before-ID` and `after-ID` in the run's folder. */
  id: number;
  /** The writable folder, and the path below it. */
  root: string;
  path: string;
  before: FileState;
  after: FileState;
  /** Only format 1 has `applying`: an apply was interrupted, and the path may be on either side. */
  status: "pending" | "held" | "applying" | "applied" | "undone";
  reason?: HoldReason;
  /** Someone else changed the path during the run, so `before` is not what the run started from. */
  touched?: boolean;
  /** Someone else changed the path while a live run was up, so `after` is not the run's work alone. */
  shared?: boolean;
  /** Only the date, or the case of the name, differs. */
  dated?: boolean;
  /** The name before the run, if only its case changed on a disk that ignores case. */
  oldName?: string;
  /** Changes with the same number arrive together or not at all. */
  group?: number;
  /** It was held back until a person accepted it. */
  accepted?: boolean;
}

/** The date of a folder that is otherwise unchanged. */
interface FolderDate extends Record<Side, string> {
  root: string;
  path: string;
}

/** A repository or a database that the changes fit only while it stays as Cordon last saw it. */
export interface Guard {
  kind: "repository" | "database";
  root: string;
  path: string;
  /** The group of the changes to it. */
  group: number;
  fingerprint: string;
}

/** The record of what one run changed, kept in its folder. */
export interface Journal {
  format: 1 | 2;
  project: string;
  changes: Change[];
  folderDates?: FolderDate[];
  guards?: Guard[];
  /** What an undo of a live run does not take back, in sentences. */
  limitsOfUndo?: string[];
  /** The last transaction that was completed. */
  transaction?: string;
  /** The changes are still in the run's layers, which `cordon apply` reads. */
  unread?: boolean;
}

const FILE = "changes.json";

export const journalFile = (folder: string): string => join(folder, FILE);

export const savedCopy = (folder: string, change: Pick<Change, "id">, side: Side): string =>
  join(folder, `${side}-${change.id}`);

export const hasJournal = (folder: string): boolean => existsSync(journalFile(folder));

export const isApplied = ({ status }: Change): boolean => status === "applied" || status === "applying";

export const isWaiting = ({ status }: Change): boolean => status !== "applied" && status !== "undone";

export function saveJournal(folder: string, journal: Journal, meanwhile?: () => void): void {
  writeDurably(journalFile(folder), JSON.stringify({ ...journal, format: 2 }), meanwhile);
}

export function loadJournal(folder: string): Journal {
  const file = journalFile(folder);
  const damaged = (cause?: unknown) =>
    new CordonError("STORE_UNUSABLE", `The record of a run's changes, ${file}, is damaged.`, {
      fix: `Move ${folder} aside. Its before-* files are the versions that the run replaced.`,
      cause,
    });
  const text = readFileSync(file, "utf8");
  let journal: Journal | null;
  try {
    journal = JSON.parse(text);
  } catch (error) {
    throw damaged(error);
  }
  if (Number(journal?.format) > 2) {
    throw new CordonError("STORE_UNUSABLE", "A newer version of Cordon recorded this run.", {
      fix: "Upgrade Cordon.",
    });
  }
  if (!(journal?.format === 1 || journal?.format === 2) || !Array.isArray(journal.changes)) throw damaged();
  if (journal.format === 1)
    for (const change of journal.changes) change.touched = change.reason === "conflict";
  return journal;
}

export type JournalSummary = ReturnType<typeof saveSummary>;

const summaryFile = (folder: string): string => join(folder, "summary.json");

export function saveSummary(folder: string, { project, changes, unread }: Journal) {
  let bytes = 0;
  for (const [, stats] of walk(folder)) bytes += chargedBytes({ size: 0, blocks: stats.blocks });
  const summary = {
    project,
    canUndo: changes.some(isApplied),
    canRedo: changes.some(({ status }) => status === "undone"),
    /** It has work that is in no workspace yet. */
    isWaiting: unread === true || changes.some(isWaiting),
    bytes,
    /** When it was last applied or undone, in milliseconds. */
    changedAt: statSync(journalFile(folder)).mtimeMs,
  };
  try {
    writeFileSync(
      summaryFile(folder),
      JSON.stringify({ ...summary, journal: statSync(journalFile(folder)).ino }),
    );
  } catch {
    // It is worked out again when it is next needed.
  }
  return summary;
}

export function readSummary(folder: string): JournalSummary {
  try {
    const { journal, ...summary } = JSON.parse(readFileSync(summaryFile(folder), "utf8"));
    const { ino, mtimeMs } = statSync(journalFile(folder));
    if (journal === ino && summary.changedAt === mtimeMs) return summary;
  } catch {
    // A journal of format 1 has none.
  }
  return saveSummary(folder, loadJournal(folder));
}
