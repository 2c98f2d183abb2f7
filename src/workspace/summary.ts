// What a run's folder holds, known without reading a journal that may be large.
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isApplied, isWaiting, type Journal, journalFile, loadJournal } from "./journal.js";
import { chargedBytes } from "./layers.js";
import { walk } from "./names.js";

export interface JournalSummary {
  project: string;
  canUndo: boolean;
  canRedo: boolean;
  /** It has work that is in no workspace yet. */
  isWaiting: boolean;
  bytes: number;
  /** When it was last applied or undone, in milliseconds. */
  changedAt: number;
}

const fileIn = (folder: string): string => join(folder, "summary.json");

export function saveSummary(folder: string, { project, changes, unread }: Journal): JournalSummary {
  let bytes = 0;
  for (const [, stats] of walk(folder)) bytes += chargedBytes({ size: 0, blocks: stats.blocks });
  const summary = {
    project,
    canUndo: changes.some(isApplied),
    canRedo: changes.some(({ status }) => status === "undone"),
    isWaiting: unread === true || changes.some(isWaiting),
    bytes,
    changedAt: statSync(journalFile(folder)).mtimeMs,
  };
  try {
    writeFileSync(fileIn(folder), JSON.stringify({ ...summary, journal: statSync(journalFile(folder)).ino }));
  } catch {
    // It is worked out again when it is next needed.
  }
  return summary;
}

export function readSummary(folder: string): JournalSummary {
  try {
    const { journal, ...summary } = JSON.parse(readFileSync(fileIn(folder), "utf8"));
    const { ino, mtimeMs } = statSync(journalFile(folder));
    if (journal === ino && summary.changedAt === mtimeMs) return summary;
  } catch {
    // A journal of format 1 has none.
  }
  return saveSummary(folder, loadJournal(folder));
}
