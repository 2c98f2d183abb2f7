// Cordon's folders for runs, state and scratch, and when they expire.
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
  writeFileSync,
} from "node:fs";
import { basename, dirname, join, sep } from "node:path";
import { pruneAudit } from "../audit/index.js";
import type { Settings } from "../config/index.js";
import { removeTree } from "../sandbox/index.js";
import type { Skill } from "../skill/index.js";
import { hasJournal, type RunSummary, readSummary, runsWithIntents } from "../workspace/index.js";
import type { Context } from "./context.js";
import { sha256 } from "./json-hash.js";
import { expireReceipts } from "./kept-receipts.js";
import { longestRetention, noteRetention } from "./retention.js";

const HOUR_MS = 3_600_000;
const DAY_MS = 24 * HOUR_MS;
/** Longer than any run may take. */
const ABANDONED_MS = DAY_MS + HOUR_MS;
/** A run that stores more than this part of `undoLimitMb` does not wait for the hourly sweep. */
const TRIMS_PER_LIMIT = 1000;

export const RUN_ID = /^[0-9a-z]{8,9}-[0-9a-f]{6}$/;

/** Ids sort by time. */
export const newRunId = (context: Context): string =>
  `${context.now().getTime().toString(36)}-${randomUUID().slice(0, 6)}`;

export const runFolder = (context: Context, id: string): string => join(context.cordonHome, "runs", id);

/** Makes the folder behind one run's private `$HOME`. */
export function homeFolder(context: Context, id: string): string {
  const folder = join(context.cordonHome, "homes", id);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}

export function listFolder(context: Context, name: string): string[] {
  const folder = join(context.cordonHome, name);
  return existsSync(folder) ? readdirSync(folder).sort() : [];
}

const prefixFor = (root: string | undefined): string => `${sha256([root]).slice(0, 24)}-`;

/**
 * A skill's folder stands for its source: an install that gives the folder to another source first drops all
 * that has its prefix. An installed skill is known by that folder, whatever an update makes it call itself.
 */
function keyed(context: Context, kind: "state" | "scratch", skill: Skill | undefined): string {
  const installed = skill && dirname(skill.root).endsWith(join(sep, ".agents", "skills"));
  const key = sha256([installed || skill?.name, context.project]).slice(0, 24);
  return join(context.cordonHome, kind, prefixFor(skill?.root) + key);
}

/** The state or scratch folders of the skill in `root`, one for each project that has run it. */
export function foldersOfSkill(context: Context, kind: "state" | "scratch", root: string): string[] {
  const prefix = prefixFor(root);
  return listFolder(context, kind)
    .filter((name) => name.startsWith(prefix))
    .map((name) => join(context.cordonHome, kind, name));
}

/** `seed` is the skill's own copy of a subfolder mapped to state, which empty state starts from. */
export function stateFolder(context: Context, skill: Skill, seed?: string): string {
  const folder = keyed(context, "state", skill);
  mkdirSync(folder, { recursive: true });
  if (seed && existsSync(seed) && readdirSync(folder).length === 0) {
    const partial = `${folder}.${randomBytes(4).toString("hex")}`;
    cpSync(seed, partial, { recursive: true, verbatimSymlinks: true });
    renameSync(partial, folder);
  }
  return folder;
}

const ageMs = (context: Context, path: string): number =>
  context.now().getTime() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0);

export async function scratchFolder(
  context: Context,
  skill: Skill | undefined,
  options: { fresh: boolean; hours: number },
): Promise<string> {
  const folder = keyed(context, "scratch", skill);
  if (existsSync(folder) && (options.fresh || ageMs(context, folder) > options.hours * HOUR_MS))
    await removeTree(folder);
  mkdirSync(folder, { recursive: true });
  chmodSync(folder, 0o700);
  utimesSync(folder, context.now(), context.now());
  return folder;
}

/** The runs that have changes on record, oldest first, without those that are being applied or undone. */
export function recordedRuns(context: Context): (RunSummary & { id: string })[] {
  const underWay = runsWithIntents(context.cordonHome);
  return listFolder(context, "runs")
    .filter((id) => !underWay.includes(id) && hasJournal(runFolder(context, id)))
    .map((id) => ({ id, ...readSummary(runFolder(context, id)) }));
}

/** Forgets the oldest runs until the rest fit. The latest run, and work that has not been applied, always stay. */
async function trimRuns(context: Context, limitBytes: number): Promise<void> {
  const runs = recordedRuns(context).toSorted((a, b) => a.changedAt - b.changedAt);
  let bytes = runs.reduce((sum, run) => sum + run.bytes, 0);
  for (const run of runs.slice(0, -1)) {
    if (bytes <= limitBytes || run.isWaiting) continue;
    await removeTree(runFolder(context, run.id));
    bytes -= run.bytes;
  }
}

/** Removes what has expired, at most once an hour across all processes. `storedBytes` is what the last run added. */
export async function sweep(context: Context, settings: Settings, storedBytes = 0): Promise<void> {
  await noteRetention(context, settings);
  const marker = join(context.cordonHome, "swept");
  const limitBytes = settings.undoLimitMb * 2 ** 20;
  if (storedBytes > limitBytes / TRIMS_PER_LIMIT) await trimRuns(context, limitBytes);
  if (ageMs(context, marker) < HOUR_MS) return;
  writeFileSync(marker, "");
  const { auditRetentionDays, runRetentionDays } = await longestRetention(context, settings);
  const keptMs = runRetentionDays * DAY_MS;
  const underWay = runsWithIntents(context.cordonHome);
  const lifetimes: Record<string, (path: string) => number> = {
    runs: (path) =>
      underWay.includes(basename(path)) ? Number.POSITIVE_INFINITY : hasJournal(path) ? keptMs : ABANDONED_MS,
    // Another project may keep its scratch longer than this one does; each run checks its own.
    scratch: () => Math.max(settings.scratchHours * HOUR_MS, keptMs) + ABANDONED_MS,
    output: () => keptMs,
    homes: () => ABANDONED_MS,
    tickets: () => DAY_MS,
    proofs: () => keptMs,
    scans: () => keptMs,
    shims: () => keptMs,
    snapshots: () => keptMs + ABANDONED_MS,
  };
  for (const [name, lifetime] of Object.entries(lifetimes)) {
    for (const entry of listFolder(context, name)) {
      const path = join(context.cordonHome, name, entry);
      if (ageMs(context, path) > lifetime(path)) await removeTree(path);
    }
  }
  await expireReceipts(context, keptMs);
  await pruneAudit(context.shared, { retentionDays: auditRetentionDays, now: context.now() });
  await trimRuns(context, limitBytes);
}
