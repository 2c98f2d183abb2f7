// Cordon's folders for runs, state, scratch and homes.
import { randomBytes, randomUUID } from "node:crypto";
import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  renameSync,
  statSync,
  utimesSync,
} from "node:fs";
import { dirname, join, sep } from "node:path";
import { appendAudit } from "../audit/index.js";
import type { Caller } from "../consent/index.js";
import { hashJson } from "../hash.js";
import { removeIfUnused, removeTree } from "../sandbox/index.js";
import type { Skill } from "../skill/index.js";
import { listFolder } from "../store/index.js";
import {
  hasJournal,
  type JournalSummary,
  readSummary,
  recover,
  recoverLiveRuns,
  runsWithIntents,
} from "../workspace/index.js";
import type { Services } from "./services.js";

const HOUR_MS = 3_600_000;

export const RUN_ID = /^[0-9a-z]{8,9}-[0-9a-f]{6}$/;

/** Ids sort by time. */
export const newRunId = (services: Services): string =>
  `${services.now().getTime().toString(36)}-${randomUUID().slice(0, 6)}`;

/** @stores runs/ Each run's changes, with the file versions that `apply` and `undo` need. */
export const runFolder = (services: Services, id: string): string => join(services.cordonHome, "runs", id);

/**
 * @stores state/ Each skill's `$CORDON_STATE`, by project.
 * @stores scratch/ Each skill's `/tmp`.
 * @stores homes/ Each skill's home folder.
 */
type Kept = "state" | "scratch" | "homes";

/** A skill, or an agent in one project. */
type Owner = Pick<Skill, "name" | "root">;

const prefixFor = (root: string | undefined): string => `${hashJson([root]).slice(0, 24)}-`;

/**
 * A skill's folder stands for its source: an install that gives the folder to another source first drops all
 * that has its prefix. An installed skill is known by that folder, whatever an update makes it call itself.
 */
function keyed(services: Services, caller: Caller, kind: Kept, skill: Owner | undefined): string {
  const installed = skill && dirname(skill.root).endsWith(join(sep, ".agents", "skills"));
  const key = hashJson([installed || skill?.name, caller.project]).slice(0, 24);
  return join(services.cordonHome, kind, prefixFor(skill?.root) + key);
}

/** The state, scratch or home folders of the skill in `root`, one for each project that has run it. */
export function foldersOfSkill(services: Services, kind: Kept, root: string): string[] {
  const prefix = prefixFor(root);
  return listFolder(services, kind)
    .filter((name) => name.startsWith(prefix))
    .map((name) => join(services.cordonHome, kind, name));
}

export const homeOfSkill = (services: Services, caller: Caller, skill: Owner): string =>
  keyed(services, caller, "homes", skill);

/** Makes the folder behind a run's `$HOME`: the skill's, or with no skill, one that ends with the run. */
export function homeFolder(services: Services, caller: Caller, skill: Owner | undefined, id: string): string {
  const folder = skill ? homeOfSkill(services, caller, skill) : join(services.cordonHome, "homes", id);
  mkdirSync(folder, { recursive: true });
  chmodSync(folder, 0o700);
  return folder;
}

/** `seed` is the skill's own copy of a subfolder mapped to state, which empty state starts from. */
export function stateFolder(services: Services, caller: Caller, skill: Skill, seed?: string): string {
  const folder = keyed(services, caller, "state", skill);
  mkdirSync(folder, { recursive: true });
  if (seed && existsSync(seed) && readdirSync(folder).length === 0) {
    const partial = `${folder}.${randomBytes(4).toString("hex")}`;
    cpSync(seed, partial, { recursive: true, verbatimSymlinks: true });
    renameSync(partial, folder);
  }
  return folder;
}

export const ageMs = (services: Services, path: string): number =>
  services.now().getTime() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0);

export async function scratchFolder(
  services: Services,
  caller: Caller,
  skill: Skill | undefined,
  options: { fresh: boolean; hours: number },
): Promise<string> {
  const folder = keyed(services, caller, "scratch", skill);
  const isSpent = existsSync(folder) && (options.fresh || ageMs(services, folder) > options.hours * HOUR_MS);
  // A run that is using it would take its inputs' going for its own deletions.
  if (isSpent && !(await removeIfUnused(services.cordonHome, folder)) && options.fresh)
    return scratchForOneRun(services, newRunId(services));
  mkdirSync(folder, { recursive: true });
  chmodSync(folder, 0o700);
  utimesSync(folder, services.now(), services.now());
  return folder;
}

/** A `/tmp` that no later run gets. It is on disk so that a result which is left there can still be found. */
export function scratchForOneRun(services: Services, id: string): string {
  const folder = join(services.cordonHome, "scratch", id);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}

/** The runs that have changes on record, oldest first, without those that are being applied or undone. */
export function recordedRuns(services: Services): (JournalSummary & { id: string })[] {
  const underWay = runsWithIntents(services.cordonHome);
  return listFolder(services, "runs")
    .filter((id) => !underWay.includes(id) && hasJournal(runFolder(services, id)))
    .map((id) => ({ id, ...readSummary(runFolder(services, id)) }));
}

/** Finishes or takes back each apply or undo that a killed process left half done, and says what it did. */
export async function recoverWorkspaces(services: Services): Promise<string[]> {
  const notes: string[] = [];
  for (const { run, to, finished } of await recover(services.cordonHome)) {
    const action = to === "after" ? "apply" : "undo";
    const details = { action, outcome: finished ? "finished" : "taken back" };
    await appendAudit(services.store, { event: "changes_recovered", runId: run, details }, services.now());
    notes.push(`An interrupted \`cordon ${action} ${run}\` was ${details.outcome}.`);
  }
  for (const run of await recoverLiveRuns(services.cordonHome)) {
    const details = { action: "run", outcome: "recorded" };
    await appendAudit(services.store, { event: "changes_recovered", runId: run, details }, services.now());
    notes.push(`The supervisor of run ${run} was killed. Its changes have now been checked and recorded.`);
  }
  return notes;
}

/** Removes the home and the /tmp that were this run's alone. */
export async function removeOwnFolders(services: Services, id: string, keepsTmp: boolean): Promise<void> {
  const folders = ["homes", ...(keepsTmp ? [] : ["scratch"])].map((kind) =>
    join(services.cordonHome, kind, id),
  );
  await Promise.all(folders.filter((folder) => existsSync(folder)).map(removeTree));
}
