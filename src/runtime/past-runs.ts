// `apply`, `undo`, `redo` and `clean`: acting on the changes that a finished run recorded.
import { CordonError } from "../errors.js";
import { removeTree } from "../sandbox/index.js";
import {
  type ApplyOptions,
  hasJournal,
  type Revisited,
  type RunSummary,
  revisit,
} from "../workspace/index.js";
import { logDecision } from "./consent/decisions.js";
import { type Context, currentSettings, recoverWorkspaces, requirePerson } from "./context.js";
import { RUN_ID, recordedRuns, runFolder } from "./folders.js";
import { LOGGED_PATHS } from "./run-log.js";

export interface ChangeResult extends Revisited {
  /** The run. */
  id: string;
}

const EVENTS = { apply: "changes_applied", undo: "changes_undone", redo: "changes_redone" };

export function recordedFolder(context: Context, id: string): string {
  const folder = runFolder(context, id);
  if (RUN_ID.test(id) && hasJournal(folder)) return folder;
  throw new CordonError(
    "NOT_FOUND",
    `There are no changes on record for ${id}: it made none, or they have expired.`,
    {
      fix: "Run `cordon audit` to see recent runs and their ids.",
    },
  );
}

async function act(
  context: Context,
  action: keyof typeof EVENTS,
  id: string,
  options: ApplyOptions,
): Promise<ChangeResult> {
  const { paths, all, force, skipConflicts } = options;
  const request = {
    home: context.cordonHome,
    folder: recordedFolder(context, id),
    action,
    paths,
    all,
    force,
    skipConflicts,
  };
  let result = force ? "needs a person" : await revisit({ ...request, mayAccept: false });
  while (typeof result === "string") {
    const loosening = action === "undo" ? "overwriting later edits" : "applying a held change";
    await requirePerson(context, await currentSettings(context), [loosening]);
    result = await revisit({ ...request, mayAccept: true });
  }
  const isRefused = result.changes.length === 0 && result.conflicts.length > 0;
  const event = isRefused ? `${action}_refused` : EVENTS[action];
  const details = {
    changeCount: result.changes.length,
    changes: result.changes.slice(0, LOGGED_PATHS),
    conflicts: result.conflicts.slice(0, LOGGED_PATHS),
  };
  await logDecision(context, { event, runId: id, details });
  if (action === "undo" && !isRefused) await context.afterSetback?.();
  return { id, ...result };
}

async function latest(context: Context, action: "undo" | "redo"): Promise<string> {
  await recoverWorkspaces(context);
  const runs = recordedRuns(context).filter(
    ({ project, canUndo, canRedo }) => project === context.project && (action === "undo" ? canUndo : canRedo),
  );
  const last = runs.toSorted((a, b) => a.changedAt - b.changedAt).at(-1);
  if (last) return last.id;
  throw new CordonError("NOT_FOUND", `No run in ${context.project} has changes to ${action}.`, {
    fix: `To ${action} a run of another project, give its id: cordon ${action} RUN`,
  });
}

/** Applies what a run left waiting, or the named paths even if they were held back. */
export const applyRun = (context: Context, id: string, options: ApplyOptions = {}): Promise<ChangeResult> =>
  act(context, "apply", id, options);

/** Reverts a run, by default the one whose changes reached the project last. */
export const undoRun = async (
  context: Context,
  run?: string,
  { force }: { force?: boolean } = {},
): Promise<ChangeResult> => act(context, "undo", run ?? (await latest(context, "undo")), { force });

/** Applies a run again, by default the one that was undone last. */
export const redoRun = async (
  context: Context,
  run?: string,
  { force }: { force?: boolean } = {},
): Promise<ChangeResult> => act(context, "redo", run ?? (await latest(context, "redo")), { force });

export interface CleanResult {
  removed: string[];
  /** The runs that stay because some of their work has not been applied. */
  waiting: string[];
  freedBytes: number;
}

/** Removes what is stored to undo one run, or this project's runs. */
export async function cleanRuns(
  context: Context,
  { run, everywhere, waiting }: { run?: string; everywhere?: boolean; waiting?: boolean } = {},
): Promise<CleanResult> {
  if (run !== undefined) recordedFolder(context, run);
  await requirePerson(context, await currentSettings(context), ["removing what undo needs"]);
  await recoverWorkspaces(context);
  const runs = recordedRuns(context).filter(({ id, project }) =>
    run ? id === run : everywhere || project === context.project,
  );
  const stays = ({ isWaiting }: RunSummary): boolean => isWaiting && !waiting;
  const removed = runs.filter((one) => !stays(one));
  for (const { id } of removed) await removeTree(runFolder(context, id));
  const result = {
    removed: removed.map(({ id }) => id),
    waiting: runs.filter(stays).map(({ id }) => id),
    freedBytes: removed.reduce((sum, { bytes }) => sum + bytes, 0),
  };
  await logDecision(context, {
    event: "runs_cleaned",
    details: { runs: removed.length, freedBytes: result.freedBytes },
  });
  return result;
}
