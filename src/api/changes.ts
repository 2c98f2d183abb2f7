// `apply`, `undo`, `redo` and `clean`: acting on the changes that a finished run recorded.

import { type Caller, logDecision, requirePerson } from "../consent/index.js";
import { CordonError } from "../errors.js";
import {
  emit,
  LOGGED_PATHS,
  RUN_ID,
  recordedRuns,
  recoverWorkspaces,
  runFolder,
  type Services,
} from "../run/index.js";
import { removeTree } from "../sandbox/index.js";
import {
  type ApplyOptions,
  hasJournal,
  type JournalSummary,
  type Revisited,
  revisit,
} from "../workspace/index.js";

export interface ChangeResult extends Revisited {
  /** The run. */
  id: string;
}

const EVENTS = { apply: "changes_applied", undo: "changes_undone", redo: "changes_redone" };

export function recordedFolder(services: Services, id: string): string {
  const folder = runFolder(services, id);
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
  services: Services,
  caller: Caller,
  action: keyof typeof EVENTS,
  id: string,
  options: ApplyOptions,
): Promise<ChangeResult> {
  const { paths, all, force, skipConflicts } = options;
  const request = {
    home: services.cordonHome,
    folder: recordedFolder(services, id),
    action,
    paths,
    all,
    force,
    skipConflicts,
  };
  let result = force ? "needs a person" : await revisit({ ...request, mayAccept: false });
  while (typeof result === "string") {
    const loosening = action === "undo" ? "overwriting later edits" : "applying a held change";
    await requirePerson(services, caller, [loosening]);
    result = await revisit({ ...request, mayAccept: true });
  }
  const isRefused = result.changes.length === 0 && result.conflicts.length > 0;
  const event = isRefused ? `${action}_refused` : EVENTS[action];
  const details = {
    changeCount: result.changes.length,
    changes: result.changes.slice(0, LOGGED_PATHS),
    conflicts: result.conflicts.slice(0, LOGGED_PATHS),
  };
  await logDecision(services, caller, { event, runId: id, details });
  if (action === "undo" && !isRefused) await emit(services, { type: "run-undone", caller });
  return { id, ...result };
}

async function latest(services: Services, caller: Caller, action: "undo" | "redo"): Promise<string> {
  await recoverWorkspaces(services);
  const runs = recordedRuns(services).filter(
    ({ project, canUndo, canRedo }) => project === caller.project && (action === "undo" ? canUndo : canRedo),
  );
  const last = runs.toSorted((a, b) => a.changedAt - b.changedAt).at(-1);
  if (last) return last.id;
  throw new CordonError("NOT_FOUND", `No run in ${caller.project} has changes to ${action}.`, {
    fix: `To ${action} a run of another project, give its id: cordon ${action} RUN`,
  });
}

/** Applies what a run left waiting, or the named paths even if they were held back. */
export const applyRun = (
  services: Services,
  caller: Caller,
  id: string,
  options: ApplyOptions = {},
): Promise<ChangeResult> => act(services, caller, "apply", id, options);

/** Reverts a run, by default the one whose changes reached the project last. */
export const undoRun = async (
  services: Services,
  caller: Caller,
  run?: string,
  { force }: { force?: boolean } = {},
): Promise<ChangeResult> =>
  act(services, caller, "undo", run ?? (await latest(services, caller, "undo")), { force });

/** Applies a run again, by default the one that was undone last. */
export const redoRun = async (
  services: Services,
  caller: Caller,
  run?: string,
  { force }: { force?: boolean } = {},
): Promise<ChangeResult> =>
  act(services, caller, "redo", run ?? (await latest(services, caller, "redo")), { force });

export interface CleanResult {
  removed: string[];
  /** The runs that stay because some of their work has not been applied. */
  waiting: string[];
  freedBytes: number;
}

/** Removes what is stored to undo one run, or this project's runs. */
export async function cleanRuns(
  services: Services,
  caller: Caller,
  { run, everywhere, waiting }: { run?: string; everywhere?: boolean; waiting?: boolean } = {},
): Promise<CleanResult> {
  if (run !== undefined) recordedFolder(services, run);
  await requirePerson(services, caller, ["removing what undo needs"]);
  await recoverWorkspaces(services);
  const runs = recordedRuns(services).filter(({ id, project }) =>
    run ? id === run : everywhere || project === caller.project,
  );
  const stays = ({ isWaiting }: JournalSummary): boolean => isWaiting && !waiting;
  const removed = runs.filter((one) => !stays(one));
  for (const { id } of removed) await removeTree(runFolder(services, id));
  const result = {
    removed: removed.map(({ id }) => id),
    waiting: runs.filter(stays).map(({ id }) => id),
    freedBytes: removed.reduce((sum, { bytes }) => sum + bytes, 0),
  };
  await logDecision(services, caller, {
    event: "runs_cleaned",
    details: { runs: removed.length, freedBytes: result.freedBytes },
  });
  return result;
}
