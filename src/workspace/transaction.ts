// Takes a set of changes to one side, whole or not at all: check, stage, record the plan, rename, record the result.
import { randomBytes } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { CordonError, isDiskFull, systemCodeOf } from "../errors.js";
import { isWithin } from "../policy/index.js";
import { type Blocked, type ChangeRequest, checkChanges } from "./check.js";
import { stampOf } from "./file-state.js";
import { guardFingerprint } from "./guards.js";
import {
  type Intent,
  intentFile,
  loadIntent,
  loadStagedPlan,
  removeIntent,
  removePlan,
  runsWithIntents,
  type StagedPlan,
  saveIntent,
  savePlan,
} from "./intent.js";
import {
  hasJournal,
  type Journal,
  loadJournal,
  type Side,
  savedCopy,
  saveJournal,
  saveSummary,
} from "./journal.js";
import { tellLiveRuns } from "./live/authors.js";
import { lockFolders, tryLockFolders } from "./lock.js";
import { listNames, onDisk, statsAt } from "./names.js";
import { pointersWrittenSince } from "./repositories.js";
import { chooseStaging, Stopped, stageChanges } from "./stage.js";
import { setDate, takeSteps, takeStepsBack } from "./steps.js";
import { absolute, groupBy } from "./together.js";

/** Cordon's own folder, and a run's folder. */
export interface RunPlace {
  home: string;
  folder: string;
  /** The live run that started this one, whose work these changes are. */
  parent?: string;
}

export interface Recovery {
  run: string;
  /** Which way the interrupted transaction was going. */
  to: Side;
  finished: boolean;
}

/** Records a plan's result, in `journal` too. */
function complete({ id, folder }: Intent, journal: Journal, { changes, to }: StagedPlan): void {
  const all = new Map(journal.changes.map((change) => [change.id, change]));
  for (const { reason, touched: _, ...change } of changes) {
    const accepted =
      change.accepted || reason === "protected" || reason === "link" || reason === "hidden" || undefined;
    all.set(change.id, { ...change, accepted, status: to === "after" ? "applied" : "undone" });
  }
  const groups = groupBy(changes, ({ group }) => group);
  const guards = journal.guards?.map((guard) => {
    const members = groups.get(guard.group);
    return members ? { ...guard, fingerprint: guardFingerprint(guard, members) } : guard;
  });
  Object.assign(journal, { changes: [...all.values()], guards, transaction: id });
  saveJournal(folder, journal);
}

/** Only the versions that are not in the workspace stay saved. */
function cleanUp(home: string, intent: Intent, journal: Journal | undefined): void {
  removePlan(intent);
  const saved = new Set(journal ? listNames(intent.folder) : []);
  for (const change of journal?.changes ?? []) {
    const copy = savedCopy(intent.folder, change, change.status === "applied" ? "after" : "before");
    // An apply that format 1 left half done needs both.
    if (change.status !== "applying" && saved.has(basename(copy))) rmSync(copy, { force: true });
  }
  for (const folder of intent.staging) {
    const above = statsAt(dirname(folder));
    rmSync(onDisk(folder), { recursive: true, force: true });
    if (above) setDate({ root: dirname(folder), path: "." }, String(above.mtimeNs));
  }
  if (journal) saveSummary(intent.folder, journal);
  removeIntent(home, intent);
}

function rollBack(intent: Intent, plan: StagedPlan, keepObjects: boolean): void {
  try {
    savePlan(intent, { ...plan, rollingBack: true });
  } catch (error) {
    if (!isDiskFull(error)) throw error;
  }
  takeStepsBack(plan, keepObjects);
}

function attempt(
  { home, folder, parent }: RunPlace,
  journal: Journal,
  request: ChangeRequest,
  inWorkspace: boolean,
): Blocked[] {
  const { checked, blocked } = checkChanges(journal, request);
  if (blocked.length > 0 || checked.length === 0) return blocked;
  const id = randomBytes(6).toString("hex");
  const staging = chooseStaging(folder, id, checked, inWorkspace);
  const roots = [...new Set(checked.map(({ change }) => change.root))];
  const intent: Intent = { id, folder, roots, staging: [...new Set(staging.values())] };
  saveIntent(home, intent);

  let plan: StagedPlan | undefined;
  try {
    const checkedNs = String(statsAt(intentFile(home, folder))?.ctimeNs);
    const staged = stageChanges(intent, journal, { ...request, checked, staging, checkedNs });
    savePlan(intent, staged);
    plan = staged;
    takeSteps(plan);
    complete(intent, journal, plan);
    tellLiveRuns(home, roots, parent ?? basename(folder), () => staged.steps.map(absolute));
  } catch (error) {
    if (plan) rollBack(intent, plan, false);
    cleanUp(home, intent, Object.assign(journal, loadJournal(folder)));
    if (error instanceof Stopped) return [error.blocked];
    // An encrypted folder, or one with a quota of its own, refuses a rename from elsewhere on the same disk.
    if (systemCodeOf(error) === "EXDEV" && !inWorkspace)
      return attempt({ home, folder, parent }, journal, request, true);
    throw error;
  }
  cleanUp(home, intent, journal);
  return [];
}

/** Gives what stands in the way, in which case nothing has changed. Call it inside `withFolders`, with a saved journal. */
export function transact(place: RunPlace, journal: Journal, request: ChangeRequest): Blocked[] {
  try {
    return attempt(place, journal, request, false);
  } catch (cause) {
    if (!isDiskFull(cause)) throw cause;
    const run = basename(place.folder);
    const verb =
      request.to === "before" ? "undo" : request.changes[0]?.status === "undone" ? "redo" : "apply";
    throw new CordonError(
      "SYSTEM_ERROR",
      `A disk is full, so nothing was changed. The changes of run ${run} are kept.`,
      {
        fix: `Free space for the workspace and for ${place.home}, then: cordon ${verb} ${run}`,
        details: { run },
        cause,
      },
    );
  }
}

/** Whether git has been used since, in a repository from which the plan has still to remove objects. */
function hasGitMovedOn({ guards = [] }: Journal, { steps, checkedNs }: StagedPlan): boolean {
  const own = new Map(steps.map((step) => [absolute(step), step]));
  const isOwn = (file: string): boolean =>
    [own.get(file)?.placed, own.get(file)?.found].includes(stampOf(statsAt(file)));
  return (
    steps.some(({ isObject, action }) => isObject && action === "remove") &&
    guards.some(
      ({ kind, root, path }) =>
        kind === "repository" &&
        !pointersWrittenSince(root, path, BigInt(checkedNs)).every((file) => isOwn(join(root, file))),
    )
  );
}

/** Finishes an interrupted transaction if the rest of it still fits, and otherwise takes it back. */
function resume(home: string, intent: Intent): Recovery[] {
  const journal = hasJournal(intent.folder) ? loadJournal(intent.folder) : undefined;
  const plan = journal && journal.transaction !== intent.id ? loadStagedPlan(intent) : undefined;
  let finished = false;
  if (journal && plan) {
    const canFinish =
      !plan.rollingBack && intent.staging.every((folder) => statsAt(folder)) && !hasGitMovedOn(journal, plan);
    try {
      if (canFinish) takeSteps(plan);
      finished = canFinish;
    } catch (error) {
      if (!(error instanceof Stopped || isDiskFull(error) || systemCodeOf(error) === "EXDEV")) throw error;
    }
    if (finished) complete(intent, journal, plan);
    else rollBack(intent, plan, true);
  }
  cleanUp(home, intent, journal);
  return plan ? [{ run: basename(intent.folder), to: plan.to, finished }] : [];
}

const intentsIn = (home: string): Intent[] =>
  runsWithIntents(home)
    .flatMap((run) => loadIntent(home, run) ?? [])
    // A disk that is not mounted now may come back.
    .filter(({ roots }) => roots.every((root) => existsSync(root)));

/** The transactions whose process has gone. One that is alive holds its lock. */
export const interruptedIn = (home: string): Intent[] =>
  intentsIn(home).filter(({ roots }) => {
    const release = tryLockFolders(home, roots);
    release?.();
    return release !== undefined;
  });

async function recoverEach(home: string, intents: Intent[]): Promise<Recovery[]> {
  const recoveries: Recovery[] = [];
  for (const { id, folder, roots } of intents) {
    const release = await lockFolders(home, roots);
    try {
      const intent = loadIntent(home, basename(folder));
      if (intent?.id === id) recoveries.push(...resume(home, intent));
    } finally {
      release();
    }
  }
  return recoveries;
}

export const recoverAll = (home: string): Promise<Recovery[]> => recoverEach(home, interruptedIn(home));

/** Runs `work` while no other Cordon changes these folders, and with no earlier transaction left half done in them. */
export async function withFolders<T>(home: string, roots: string[], work: () => T | Promise<T>): Promise<T> {
  const overlaps = (other: string): boolean =>
    roots.some((root) => isWithin(root, other) || isWithin(other, root));
  for (;;) {
    const release = await lockFolders(home, roots);
    let interrupted: Intent[];
    try {
      interrupted = intentsIn(home).filter((intent) => intent.roots.some(overlaps));
      if (interrupted.length === 0) return await work();
    } finally {
      release();
    }
    await recoverEach(home, interrupted);
  }
}
