import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { replaceFile } from "../config/index.js";
import { CordonError } from "../errors.js";
import type { FileState } from "./file-state.js";

export type HoldReason = "protected" | "link" | "conflict" | "unwritable";

export type Side = "before" | "after";

export interface Change {
  /** Names the saved copies: `before-ID` and `after-ID` in the run's folder. */
  id: number;
  /** The writable folder, and the path below it. */
  root: string;
  path: string;
  before: FileState;
  after: FileState;
  /** `applying` is recorded before any file is touched, so an interrupted apply can be finished or undone. */
  status: "pending" | "held" | "applying" | "applied" | "undone";
  reason?: HoldReason;
}

/** The record of what one run changed, kept in its folder. */
export interface Journal {
  format: 1;
  project: string;
  changes: Change[];
}

const FILE = "changes.json";

export const savedCopy = (folder: string, change: Change, side: Side): string =>
  join(folder, `${side}-${change.id}`);

export const hasJournal = (folder: string): boolean => existsSync(join(folder, FILE));

export function saveJournal(folder: string, journal: Journal): void {
  replaceFile(join(folder, FILE), JSON.stringify(journal));
}

export function loadJournal(folder: string): Journal {
  const file = join(folder, FILE);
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
  if (Number(journal?.format) > 1) {
    throw new CordonError("STORE_UNUSABLE", "A newer version of Cordon recorded this run.", {
      fix: "Upgrade Cordon.",
    });
  }
  if (journal?.format === 1 && Array.isArray(journal.changes)) return journal;
  throw damaged();
}
