// Changes as people read them, and the commands that apply those that wait.
import { dirname, relative } from "node:path";
import { type ErrorReport, shellWord } from "../errors.js";
import { isRunByHost, isWithin } from "../policy/index.js";
import { type Change, type HoldReason, isObstacle, isWaiting, type Journal } from "./journal.js";
import { shownName } from "./names.js";
import { absolute, type Placed, withRelated } from "./together.js";

const MAX_FIXES = 20;
/** A command for more paths than this says `--all`. */
const MAX_NAMED = 10;

export interface FileChange {
  /** Relative to the workspace, or absolute when outside it. */
  path: string;
  /** `added`, `modified` or `deleted`. */
  kind: "added" | "modified" | "deleted";
  /** The host may later run this file, so it deserves a look. */
  review?: true;
  /**
   * Why it was held back: `protected`, `link`, `hidden`, `together` with such a change, in `conflict` with an
   * edit, `busy` or `unwritable`.
   */
  reason?: HoldReason;
  /** Where a file that a command wrote in the skill's own folder is kept. */
  keptAt?: string;
}

export function shownPath(change: Placed, project: string): string {
  const path = absolute(change);
  return shownName(isWithin(path, project) ? relative(project, path) || "." : path);
}

/** A folder that was added or removed is listed only when nothing inside it is. */
export function describeChanges(changes: Omit<Change, "id" | "status">[], project: string): FileChange[] {
  const parents = new Set(changes.map((change) => dirname(absolute(change))));
  return changes.flatMap((change): FileChange[] => {
    const { path, before, after, reason } = change;
    if ((before === null || after === null) && (before === after || parents.has(absolute(change)))) return [];
    return [
      {
        path: shownPath(change, project),
        kind: before === null ? "added" : after === null ? "deleted" : "modified",
        ...(after && isRunByHost(path) ? { review: true } : {}),
        ...(reason ? { reason } : {}),
      },
    ];
  });
}

/** Held for its own sake, so that only a person who names it can accept it. */
export const needsNaming = ({ status, reason }: Change): boolean =>
  status === "held" && reason !== "together" && !isObstacle(reason);

/** Whether naming a change also names what is below it: it makes or removes the folder. */
export const coversBelow = ({ before, after }: Change): boolean =>
  (before?.type === "folder") !== (after?.type === "folder");

/** The changes among `chosen` that have to be named, when those in `named` are. A folder comes with its entries. */
export function stillUnnamed(chosen: Change[], named: Change[]): Change[] {
  const covered = new Set(named.map(absolute));
  for (const change of named) {
    for (let path = dirname(absolute(change)); path !== dirname(path); path = dirname(path))
      covered.add(`${path}/`);
  }
  const unnamed = chosen.filter((change) => {
    const isNewParent =
      change.before === null && change.after?.type === "folder" && covered.has(`${absolute(change)}/`);
    return needsNaming(change) && !covered.has(absolute(change)) && !isNewParent;
  });
  return outermost(unnamed);
}

function outermost(changes: Change[]): Change[] {
  const folders = new Set(changes.filter(coversBelow).map(absolute));
  const isCovered = (path: string): boolean =>
    path !== dirname(path) && (folders.has(dirname(path)) || isCovered(dirname(path)));
  return changes.filter((change) => !isCovered(absolute(change)));
}

export function applyCommand(run: string, paths: string[] | "all", force: boolean): string {
  const words =
    paths === "all" || paths.length > MAX_NAMED || paths.includes(".")
      ? ["--all"]
      : paths.map((path) => shellWord(path.replace(/^-/, "./-")));
  return ["cordon apply", run, ...(force ? ["--force"] : []), ...words].join(" ");
}

export interface Fix {
  path: string;
  fix: string;
  /** Applying the change would destroy a file that the run could not see, so `fix` does not apply it. */
  needsRead?: true;
}

export const READ_AND_RERUN =
  "Let the run read it, with `--read PATH` or `cordon allow SKILL read=PATH`, and run it again.";

/** The absolute paths of the hidden files and folders that some changes would replace or remove. */
export const unseenBy = (changes: Change[]): string[] =>
  outermost(changes.filter(({ reason }) => reason === "hidden")).map(absolute);

export function listUnseen([first = "", ...rest]: string[], project: string): string {
  return shownPath({ root: first, path: "." }, project) + (rest.length > 0 ? ` and ${rest.length} more` : "");
}

export function skippedEditsError(run: string, paths: string[], project: string): ErrorReport {
  const message =
    `The run could not see your uncommitted edits to ${listUnseen(paths, project)}, so git may have done something else ` +
    "than it would outside. None of the run's changes were applied.";
  return { code: "PROTECTED_PATH", message, fix: READ_AND_RERUN, details: { run } };
}

export function acceptCommands(run: string, { changes, project }: Journal, held: FileChange[]): Fix[] {
  const waiting = held.length > 0 ? changes.filter(isWaiting) : [];
  const byPath = new Map(waiting.map((change) => [shownPath(change, project), change]));
  return held.slice(0, MAX_FIXES).map(({ path, reason }) => {
    const change = byPath.get(path);
    if (change === undefined || isObstacle(reason)) return { path, fix: obstacleFix(run, reason) };
    const chosen = withRelated(waiting, [change], "needed");
    if (unseenBy(chosen).length > 0) return { path, fix: READ_AND_RERUN, needsRead: true };
    const others = stillUnnamed(chosen, [change]).map((other) => shownPath(other, project));
    return {
      path,
      fix: applyCommand(
        run,
        [path, ...others],
        chosen.some(({ touched }) => touched),
      ),
    };
  });
}

export function obstacleFix(run: string, reason: HoldReason | undefined): string {
  if (reason === "busy") return `cordon apply ${run}  # once the program has closed it`;
  if (reason === "unwritable") return `cordon apply ${run} --skip-conflicts`;
  return `cordon apply ${run} --force  # or to keep the other version: cordon apply ${run} --skip-conflicts`;
}

const CAUSES = {
  conflict: "was changed by someone else",
  busy: "is being written by another program",
  unwritable: "cannot be written",
};

/** Names the obstacle that force cannot pass, if there is one. */
export function explainObstacles(
  changes: FileChange[],
): { reason: keyof typeof CAUSES; text: string } | undefined {
  const obstacles = changes.flatMap(({ path, reason }) => (isObstacle(reason) ? { path, reason } : []));
  const first = obstacles.find(({ reason }) => reason !== "conflict") ?? obstacles[0];
  const others = obstacles.length > 1 ? `, with ${obstacles.length - 1} more in the way` : "";
  return first && { reason: first.reason, text: `${first.path} ${CAUSES[first.reason]}${others}` };
}

/** Why a run that was to be applied is not in the workspace whole. */
export function shortfallOf(
  run: string,
  { changes, project }: Journal,
  held: FileChange[],
): ErrorReport | undefined {
  const details = { run };
  const obstacle = explainObstacles(held);
  if (obstacle) {
    const message = `None of the run's changes were applied: ${obstacle.text}. They are kept.`;
    return { code: "CONFLICT", message, fix: obstacleFix(run, obstacle.reason), details };
  }
  const [first] = held.filter(({ reason }) => reason !== "together");
  if (first === undefined) return undefined;
  const waiting = changes.filter(isWaiting);
  const unseen = unseenBy(waiting);
  if (unseen.length > 0) {
    const message = `The run could not see ${listUnseen(unseen, project)}, and would have replaced or removed what is there. That was held back.`;
    return { code: "PROTECTED_PATH", message, fix: READ_AND_RERUN, details };
  }
  const what =
    held.length > 1
      ? `The changes to ${first.path} and ${held.length - 1} more were`
      : `The change to ${first.path} was`;
  const paths = outermost(waiting.filter(needsNaming)).map((change) => shownPath(change, project));
  const fix = applyCommand(
    run,
    paths,
    waiting.some(({ touched }) => touched),
  );
  return { code: "PROTECTED_PATH", message: `${what} held back for a person to accept.`, fix, details };
}
