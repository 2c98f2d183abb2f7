// `apply` and `undo`: acting on the changes that a finished run recorded.

import { join, resolve } from "node:path";
import { CordonError } from "../errors.js";
import { isWithin } from "../policy/index.js";
import {
  applyChanges,
  type Change,
  describeChanges,
  type FileChange,
  hasJournal,
  type Journal,
  loadJournal,
  undoChanges,
} from "../workspace/index.js";
import { logDecision } from "./consent/decisions.js";
import { type Context, currentSettings, requirePerson } from "./context.js";
import { listFolder, RUN_ID, runFolder } from "./folders.js";

export interface ChangeResult {
  /** The run. */
  id: string;
  /** What was applied, or reverted. */
  changes: FileChange[];
  /** What was asked for and left alone, because it has changed since the run or cannot be written. */
  conflicts: FileChange[];
}

export function openRun(context: Context, id: string): { folder: string; journal: Journal } {
  const folder = runFolder(context, id);
  if (RUN_ID.test(id) && hasJournal(folder)) return { folder, journal: loadJournal(folder) };
  throw new CordonError(
    "NOT_FOUND",
    `There are no changes on record for ${id}: it made none, or they have expired.`,
    {
      fix: "Run `cordon audit` to see recent runs and their ids.",
    },
  );
}

export const isApplied = ({ status }: Change): boolean => status === "applied" || status === "applying";

/** The waiting changes at or below a path, with the new folders above it. */
function select(journal: Journal, id: string, path: string): Change[] {
  const target = resolve(journal.project, path);
  const waiting = journal.changes.filter(({ status }) => status !== "applied" && status !== "undone");
  const named = waiting.filter((change) => isWithin(join(change.root, change.path), target));
  // Naming the workspace, or a folder that the run did not make, must not accept whatever is held below it.
  if (!named.some((change) => join(change.root, change.path) === target)) {
    throw new CordonError("NOT_FOUND", `Run ${id} has no waiting change to ${path}.`, {
      fix: "Name a path as the run's receipt lists it.",
    });
  }
  const parents = waiting.filter(
    (change) => change.after?.type === "folder" && isWithin(target, join(change.root, change.path)),
  );
  return [...parents, ...named];
}

async function conclude(context: Context, event: string, result: ChangeResult): Promise<ChangeResult> {
  const { id, ...details } = result;
  await logDecision(context, { event, runId: id, details });
  return result;
}

/** Applies what a dry or interrupted run left waiting, or the named paths even if they were held back. */
export async function applyRun(
  context: Context,
  id: string,
  { paths = [], force = false }: { paths?: string[]; force?: boolean } = {},
): Promise<ChangeResult> {
  const { folder, journal } = openRun(context, id);
  const chosen =
    paths.length > 0
      ? [...new Set(paths.flatMap((path) => select(journal, id, path)))]
      : journal.changes.filter(({ status }) => status === "pending" || status === "applying");
  const loosens = force || chosen.some(({ status }) => status === "held");
  await requirePerson(context, await currentSettings(context), loosens ? ["applying a held change"] : []);

  const accepted = chosen.filter(({ reason }) => force || reason !== "conflict");
  applyChanges(folder, journal, accepted, force);
  const describe = (done: boolean): FileChange[] =>
    describeChanges(
      chosen.filter(({ status }) => (status === "applied") === done),
      journal.project,
    );
  return conclude(context, "changes_applied", { id, changes: describe(true), conflicts: describe(false) });
}

function latestUndoable(context: Context): string {
  const id = listFolder(context, "runs").findLast((name) => {
    const journal = hasJournal(runFolder(context, name)) ? loadJournal(runFolder(context, name)) : undefined;
    return journal?.project === context.project && journal.changes.some(isApplied);
  });
  if (id) return id;
  throw new CordonError("NOT_FOUND", `No run in ${context.project} has changes to undo.`, {
    fix: "To undo a run of another project, give its id: cordon undo RUN",
  });
}

/** Reverts a run, by default the project's latest that changed something. */
export async function undoRun(context: Context, run?: string): Promise<ChangeResult> {
  const id = run ?? latestUndoable(context);
  const { folder, journal } = openRun(context, id);
  const { undone, kept } = undoChanges(folder, journal);
  const describe = (changes: Change[]): FileChange[] => describeChanges(changes, journal.project);
  const result = await conclude(context, "changes_undone", {
    id,
    changes: describe(undone),
    conflicts: describe(kept),
  });
  await context.afterSetback?.();
  return result;
}
