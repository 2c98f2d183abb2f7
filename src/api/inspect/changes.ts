// A run's changes to files with their diffs, and applying or dropping those that wait, as they were shown.

import { redact } from "../../audit/index.js";
import { logDecision, requirePerson } from "../../consent/index.js";
import { CordonError } from "../../errors.js";
import { hashJson } from "../../hash.js";
import { LOGGED_PATHS, runFolder, type Services } from "../../run/index.js";
import { removeTree } from "../../sandbox/index.js";
import {
  type Change,
  describeChanges,
  dropWaiting,
  hasJournal,
  isApplied,
  isWaiting,
  type Journal,
  loadJournal,
  needsNaming,
  readVersion,
  type Unshown,
} from "../../workspace/index.js";
import { changeOperations, recordedFolder } from "../changes.js";
import type { Opened } from "../open.js";

/** @limit Changes listed for a run */
const MAX_LISTED_CHANGES = 200;

const MAX_DIFF_EDITS = 2000;

/** @limit Lines of a diff */
const MAX_DIFF_LINES = 3000;

export interface FileDiff {
  /** Each line starts with a space, `+`, `-` or `\`. */
  hunks: { oldStart: number; newStart: number; lines: string[] }[];
  unshown?: Unshown;
  /** The file has changed since, and this is from the redacted copy. */
  redacted?: boolean;
  /** In octal, when the run changed it. */
  mode?: { before: string; after: string };
}

/** A hash by which a decision names the changes that it is about. */
const shownOf = ({ changes, unread }: Journal): string =>
  hashJson([unread === true, changes.map(({ id, status, reason }) => [id, status, reason ?? null])]);

export function runChanges(services: Services, id: string) {
  const folder = runFolder(services, id);
  if (!hasJournal(folder)) return undefined;
  const journal = loadJournal(folder);
  const { project, changes, unread, limitsOfUndo = [] } = journal;
  const listed = new Set(describeChanges(changes, project).map(({ path }) => path));
  const described = changes.flatMap((change) =>
    describeChanges([change], project)
      .filter(({ path }) => listed.has(path))
      .map((file) => ({ ...file, id: change.id, status: change.status, needsYes: needsNaming(change) })),
  );
  // Those that wait for a person come first.
  described.sort(
    (a, b) =>
      Number(b.needsYes) - Number(a.needsYes) || Number(b.status === "held") - Number(a.status === "held"),
  );
  const having = (...statuses: Change["status"][]) =>
    described.filter(({ status }) => statuses.includes(status)).length;
  return {
    project,
    changes: described.slice(0, MAX_LISTED_CHANGES),
    total: described.length,
    counts: {
      applied: having("applied", "applying"),
      undone: having("undone"),
      waiting: having("pending", "held"),
    },
    shown: shownOf(journal),
    limitsOfUndo,
    canApply:
      unread === true ||
      changes.some((change) => isWaiting(change) && !needsNaming(change) && change.reason !== "together"),
    canAccept: changes.some(needsNaming),
    canDrop: unread === true || changes.some(isWaiting),
    canUndo: changes.some(isApplied),
    canRedo: changes.some(({ status }) => status === "undone"),
  };
}

function modeChange({ before, after }: Change): FileDiff["mode"] {
  if (before?.type !== "file" || after?.type !== "file" || before.mode === after.mode) return undefined;
  return { before: before.mode.toString(8), after: after.mode.toString(8) };
}

export async function fileDiff(services: Services, id: string, changeId: number): Promise<FileDiff> {
  const folder = recordedFolder(services, id);
  const change = loadJournal(folder).changes.find((one) => one.id === changeId);
  if (change === undefined) {
    throw new CordonError("NOT_FOUND", `Run ${id} has no change ${changeId}.`, {
      fix: "Open the run again.",
    });
  }
  return diffOf(folder, change);
}

async function diffOf(folder: string, change: Change): Promise<FileDiff> {
  const mode = modeChange(change);
  const [before, after] = [readVersion(folder, change, "before"), readVersion(folder, change, "after")];
  if ("unshown" in after) return { hunks: [], mode, ...after };
  if ("unshown" in before) return { hunks: [], mode, ...before };

  const { structuredPatch } = await import("diff");
  const { redacted } = after;
  // Redacted on one side only, every secret would look like a changed line.
  const old = redacted ? redact(before.text) : before.text;
  const options = { context: 3, maxEditLength: MAX_DIFF_EDITS };
  const hunks = structuredPatch("", "", old, after.text, "", "", options)?.hunks;
  const fits = hunks && hunks.reduce((sum, { lines }) => sum + lines.length, 0) <= MAX_DIFF_LINES;
  return fits ? { hunks, mode, redacted } : { hunks: [], mode, unshown: "too large" };
}

function requireAsShown(journal: Journal, shown: string): void {
  if (shownOf(journal) === shown) return;
  throw new CordonError(
    "CONFLICT",
    "The run's changes are no longer as they were shown, so nothing was done.",
    {
      fix: "Read them again.",
    },
  );
}

/** With `held`, it also accepts what was held back, if the console can show the whole of each such change. */
export async function applyAsShown(opened: Opened, id: string, shown: string, held: boolean) {
  const journal = loadJournal(recordedFolder(opened.services, id));
  requireAsShown(journal, shown);
  const accepted = held ? journal.changes.filter(needsNaming) : [];
  let isHidden = held && (journal.unread === true || accepted.length > MAX_LISTED_CHANGES);
  for (const change of accepted) {
    if (isHidden) break;
    const { unshown, redacted } = await diffOf(runFolder(opened.services, id), change);
    isHidden = unshown !== undefined || redacted === true;
  }
  if (isHidden) {
    throw new CordonError(
      "CONFLICT",
      "Part of what was held back cannot be shown here, so nothing was applied.",
      {
        fix: `Accept each file that you want in a terminal: \`cordon apply ${id} PATH\``,
      },
    );
  }
  return changeOperations(opened).apply(id, { all: held });
}

export async function dropAsShown({ services, caller }: Opened, id: string, shown: string) {
  const folder = recordedFolder(services, id);
  await requirePerson(services, caller, ["dropping a run's changes"]);
  requireAsShown(loadJournal(folder), shown);
  const { dropped, isEmpty } = await dropWaiting({ home: services.cordonHome, folder });
  if (isEmpty) await removeTree(folder);
  const details = { changeCount: dropped.length, changes: dropped.slice(0, LOGGED_PATHS) };
  await logDecision(services, caller, { event: "changes_dropped", runId: id, details });
  return { id, changes: dropped, conflicts: [] };
}
