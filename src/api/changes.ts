// `apply`, `undo`, `redo` and `clean`: acting on the changes that a finished run recorded.

import { logDecision, requirePerson } from "../consent/index.js";
import { CordonError } from "../errors.js";
import {
  emit,
  LOGGED_PATHS,
  RUN_ID,
  recordedRuns,
  recoverWorkspaces,
  runFolder,
  type Services,
  track,
} from "../run/index.js";
import { removeTree } from "../sandbox/index.js";
import {
  type ApplyOptions,
  acceptWhileUp,
  hasJournal,
  type JournalSummary,
  liveRunsIn,
  type Revisited,
  readSummary,
  removeCheckpointCopies,
  revisit,
} from "../workspace/index.js";
import type { Opened } from "./open.js";

export interface ChangeResult extends Revisited {
  /** The run. */
  id: string;
}

type UndoOptions = Pick<ApplyOptions, "force" | "skipConflicts">;

const EVENTS = { apply: "changes_applied", undo: "changes_undone", redo: "changes_redone" } as const;

export function recordedFolder(services: Services, id: string): string {
  const folder = runFolder(services, id);
  if (RUN_ID.test(id) && hasJournal(folder)) return folder;
  const message = `There are no changes on record for ${id}: it made none, or they have expired.`;
  throw new CordonError("NOT_FOUND", message, {
    fix: "Run `cordon audit` to see recent runs and their ids.",
  });
}

export function changeOperations({ services, caller }: Opened) {
  /** A live run would move an accepted change out again, and could redirect a path while it is being written. */
  async function requireNoLiveRun(id?: string): Promise<void> {
    const folder = id !== undefined && RUN_ID.test(id) ? runFolder(services, id) : undefined;
    if (liveRunsIn(services.cordonHome, ["/"]).length === 0) return;
    await recoverWorkspaces(services);
    const project = folder && hasJournal(folder) ? readSummary(folder).project : caller.project;
    const [live] = liveRunsIn(services.cordonHome, [project]);
    if (live === undefined) return;
    const message = `Nothing was changed: run ${live} is still up, and writes to ${project}.`;
    throw new CordonError("CONFLICT", message, { fix: `cordon stop ${live}` });
  }

  async function revisitOrAccept(
    action: keyof typeof EVENTS,
    id: string,
    options: ApplyOptions,
  ): Promise<Revisited> {
    const { paths, all, force, skipConflicts } = options;
    const isUp = (): boolean => liveRunsIn(services.cordonHome, [caller.project]).includes(id);
    if (isUp()) await recoverWorkspaces(services);
    if (action === "apply" && (all || paths?.length) && isUp()) {
      await requirePerson(services, caller, ["applying a held change"]);
      const place = { home: services.cordonHome, folder: runFolder(services, id) };
      return acceptWhileUp({ ...place, project: caller.project, paths, all });
    }
    await requireNoLiveRun(id);
    const folder = recordedFolder(services, id);
    const request = { home: services.cordonHome, folder, action, paths, all, force, skipConflicts };
    let result = force ? "needs a person" : await revisit({ ...request, mayAccept: false });
    while (typeof result === "string") {
      const loosening = action === "undo" ? "overwriting later edits" : "applying a held change";
      await requirePerson(services, caller, [loosening]);
      result = await revisit({ ...request, mayAccept: true });
    }
    return result;
  }

  async function act(action: keyof typeof EVENTS, id: string, options: ApplyOptions): Promise<ChangeResult> {
    const result = await revisitOrAccept(action, id, options);
    const isRefused = result.changes.length === 0 && result.conflicts.length > 0;
    const event = isRefused ? (`${action}_refused` as const) : EVENTS[action];
    const details = {
      changeCount: result.changes.length,
      changes: result.changes.slice(0, LOGGED_PATHS),
      conflicts: result.conflicts.slice(0, LOGGED_PATHS),
    };
    await logDecision(services, caller, { event, runId: id, details });
    if (action === "undo" && !isRefused) await emit(services, { type: "run-undone", caller });
    return { id, ...result };
  }

  async function latest(action: "undo" | "redo"): Promise<string> {
    await requireNoLiveRun();
    await recoverWorkspaces(services);
    const runs = recordedRuns(services).filter(
      ({ project, canUndo, canRedo }) =>
        project === caller.project && (action === "undo" ? canUndo : canRedo),
    );
    const last = runs.toSorted((a, b) => a.changedAt - b.changedAt).at(-1);
    if (last) return last.id;
    throw new CordonError("NOT_FOUND", `No run in ${caller.project} has changes to ${action}.`, {
      fix: `To ${action} a run of another project, give its id: cordon ${action} RUN`,
    });
  }

  const revisitRun = async (action: "undo" | "redo", run?: string, options: UndoOptions = {}) =>
    act(action, run ?? (await latest(action)), {
      force: options.force,
      skipConflicts: options.skipConflicts,
    });

  return {
    /** Applies what a run left waiting, or the named paths even if they were held back. */
    apply: (run: string, options: ApplyOptions = {}) => track(services, act("apply", run, options)),
    /** Reverts all of a run's changes, or none; by default, those of the project's latest run that made any. */
    undo: (run?: string, options?: UndoOptions) => track(services, revisitRun("undo", run, options)),
    /** Applies a run that was undone again; by default, the one that was undone last. */
    redo: (run?: string, options?: UndoOptions) => track(services, revisitRun("redo", run, options)),

    /** Removes what is stored to undo the project's runs. Work that has not been applied stays, unless `waiting`. */
    async clean(options: { run?: string; everywhere?: boolean; waiting?: boolean } = {}) {
      const { run, everywhere, waiting } = options;
      if (run !== undefined) recordedFolder(services, run);
      await requirePerson(services, caller, ["removing what undo needs"]);
      await recoverWorkspaces(services);
      const runs = recordedRuns(services).filter(({ id, project }) =>
        run ? id === run : everywhere || project === caller.project,
      );
      const stays = ({ isWaiting }: JournalSummary): boolean => isWaiting && !waiting;
      const removed = runs.filter((one) => !stays(one));
      for (const { id } of removed) await removeTree(runFolder(services, id));
      if (run === undefined)
        removeCheckpointCopies(services.cordonHome, everywhere ? undefined : caller.project);
      const freedBytes = removed.reduce((sum, { bytes }) => sum + bytes, 0);
      await logDecision(services, caller, {
        event: "runs_cleaned",
        details: { runs: removed.length, freedBytes },
      });
      return {
        removed: removed.map(({ id }) => id),
        /** The runs that stay because some of their work has not been applied. */
        waiting: runs.filter(stays).map(({ id }) => id),
        freedBytes,
      };
    },
  };
}
