// Applying, undoing and redoing the changes of a run that has ended.
import { basename, resolve } from "node:path";
import { CordonError } from "../errors.js";
import { isWithin } from "../policy/index.js";
import { checkChanges } from "./check.js";
import { type Change, isApplied, isObstacle, isWaiting, type Journal, loadJournal } from "./journal.js";
import { loadKeptRun, recordKeptRun } from "./kept-layers.js";
import { shownName } from "./names.js";
import {
  applyCommand,
  coversBelow,
  describeChanges,
  type FileChange,
  listUnseen,
  READ_AND_RERUN,
  shownPath,
  stillUnnamed,
  unseenBy,
} from "./report.js";
import { absolute, withRelated } from "./together.js";
import { type RunPlace, transact, withFolders } from "./transaction.js";

export interface ApplyOptions {
  /** Only these, even if they were held back, with what belongs to them. */
  paths?: string[];
  /** Also every change that was held back. */
  all?: boolean;
  /** Overwrites what has changed since. The way back restores it. */
  force?: boolean;
  /** Leaves out what stands in the way, with what belongs to it. */
  skipConflicts?: boolean;
}

export interface Revisit extends RunPlace, ApplyOptions {
  action: "apply" | "undo" | "redo";
  /** Whether it may apply what was held back. */
  mayAccept: boolean;
}

export interface Revisited {
  /** What was applied, or reverted. */
  changes: FileChange[];
  /** What stood in the way. Unless conflicts were skipped, nothing was changed. */
  conflicts: FileChange[];
  /** An undo was refused for a conflict that `force` does not pass either. */
  irreversible?: true;
  /** What an undo of a live run could not take back. */
  warnings?: string[];
}

/** The waiting changes at or below a path. */
function namedBy(path: string, waiting: Change[], { project }: Journal, run: string): Change[] {
  const target = resolve(project, path);
  const named = waiting.filter((change) => shownName(absolute(change)) === target);
  // Naming the workspace, or a folder that the run did not make, must not accept whatever is held below it.
  if (named.some(coversBelow))
    return waiting.filter((change) => isWithin(shownName(absolute(change)), target));
  if (named.length > 0) return named;
  throw new CordonError("NOT_FOUND", `Run ${run} has no waiting change to ${path}.`, {
    fix: "Name a path as the run's receipt lists it.",
  });
}

function toApply(journal: Journal, { folder, paths = [], all, force = false }: Revisit): Change[] {
  const run = basename(folder);
  const waiting = journal.changes.filter(isWaiting);
  const unheld = waiting.filter(({ status, reason }) => status !== "held" || isObstacle(reason));
  if (all) return waiting;
  if (paths.length === 0) return unheld;

  const named = paths.flatMap((path) => namedBy(path, waiting, journal, run));
  // The rest of the run was waiting only for this obstacle.
  const rest = named.some(({ reason }) => isObstacle(reason)) ? unheld : [];
  const chosen = withRelated(waiting, [...named, ...rest], "needed");
  const unnamed = stillUnnamed(chosen, named).map((change) => shownPath(change, journal.project));
  if (unnamed.length === 0) return chosen;
  throw new CordonError(
    "PROTECTED_PATH",
    `Nothing was applied: ${paths[0]} belongs with ${unnamed[0]}, which is held back too.`,
    {
      fix: applyCommand(run, [...paths, ...unnamed], force),
    },
  );
}

function revisitJournal(journal: Journal, request: Revisit): Revisited | "needs a person" {
  const { action, force, skipConflicts, mayAccept } = request;
  const chosen =
    action === "apply"
      ? toApply(journal, request)
      : journal.changes.filter((change) =>
          action === "undo" ? isApplied(change) : change.status === "undone",
        );
  const accepts = chosen.some(
    ({ status, reason, accepted }) => (status === "held" && !isObstacle(reason)) || accepted,
  );
  if (action !== "undo" && accepts && !mayAccept) return "needs a person";

  const unseen = action === "apply" && !force ? unseenBy(chosen) : [];
  if (unseen.length > 0) {
    const message = `Nothing was applied: the run could not see ${listUnseen(unseen, journal.project)}, so only --force replaces or removes what is there.`;
    throw new CordonError("PROTECTED_PATH", message, { fix: READ_AND_RERUN });
  }

  const to = action === "undo" ? "before" : "after";
  const skipped = skipConflicts ? checkChanges(journal, { changes: chosen, to, force }).blocked : [];
  const [paths, groups] = [
    new Set(skipped.map(absolute)),
    new Set(skipped.flatMap(({ group }) => group ?? [])),
  ];
  const inTheWay = chosen.filter((change) => paths.has(absolute(change)) || groups.has(change.group ?? -1));
  const left = new Set(inTheWay.length > 0 ? withRelated(chosen, inTheWay, "needing") : []);
  const changes = chosen.filter((change) => !left.has(change));

  const blocked = transact(request, journal, { changes, to, force });
  const done = blocked.length > 0 ? [] : changes.map((change) => ({ ...change, reason: undefined }));
  const irreversible =
    action === "undo" &&
    blocked.length > 0 &&
    checkChanges(journal, { changes, to, force: true }).blocked.some(({ reason }) => reason === "conflict");
  return {
    ...(irreversible ? { irreversible } : {}),
    ...(action === "undo" && done.length > 0 && journal.limitsOfUndo?.length
      ? { warnings: journal.limitsOfUndo }
      : {}),
    changes: describeChanges(done, journal.project),
    conflicts: describeChanges([...skipped, ...blocked], journal.project),
  };
}

export function revisitRun(request: Revisit): Promise<Revisited | "needs a person"> {
  const { home, folder, action } = request;
  const { unread, changes } = loadJournal(folder);
  const kept = unread && action === "apply" ? loadKeptRun(folder) : undefined;
  const roots = kept
    ? kept.layers.map(({ mount }) => mount.path)
    : [...new Set(changes.map(({ root }) => root))];
  return withFolders(home, roots, () => {
    // Another process may have acted on the run while this one waited.
    const journal = loadJournal(folder);
    if (!(kept && journal.unread)) return revisitJournal(journal, request);
    const recorded = recordKeptRun(kept);
    const result = revisitJournal(recorded, request);
    if (result === "needs a person") return result;
    // No receipt has listed what is held back.
    const held = describeChanges(
      recorded.changes.filter(({ status }) => status === "held"),
      recorded.project,
    );
    return { ...result, conflicts: [...result.conflicts, ...held] };
  });
}
