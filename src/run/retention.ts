// Projects share one log and one folder of runs, and machines may share the log. So records are kept for the longest
// time that any of them has asked for, and none deletes what another still wants.
import { existsSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { basename, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { pruneAudit } from "../audit/index.js";
import { SETTINGS_FILE, type Settings } from "../config/index.js";
import type { Caller } from "../consent/index.js";
import { describesAFolder, removeTree } from "../sandbox/index.js";
import { listFolder } from "../store/index.js";
import { hasJournal, runsWithIntents } from "../workspace/index.js";
import { ageMs, RUN_ID, recordedRuns, runFolder } from "./folders.js";
import { expireReceipts } from "./kept-receipts.js";
import type { Services } from "./services.js";
import { servingRun } from "./serving/records.js";

type Retention = Pick<Settings, "auditRetentionDays" | "runRetentionDays">;

const today = (services: Services): number => Math.floor(services.now().getTime() / 86_400_000);

const noted = new WeakMap<Services, object>();

/** Records how long this run's settings keep records. It writes at most once a day while they stay the same. */
async function noteRetention(services: Services, caller: Caller, settings: Retention): Promise<void> {
  const wanted = {
    audit_days: settings.auditRetentionDays,
    run_days: settings.runRetentionDays,
    day: today(services),
  };
  if (isDeepStrictEqual(noted.get(services), wanted)) return;
  noted.set(services, wanted);
  const project = existsSync(join(caller.project, SETTINGS_FILE)) ? caller.project : "";
  const row = { machine: hostname(), project, ...wanted };
  const known = await services.shared
    .selectFrom("retention")
    .select("day")
    .where((where) => where.and(row))
    .executeTakeFirst();
  if (known) return;
  await services.shared
    .insertInto("retention")
    .values(row)
    .onConflict((conflict) => conflict.columns(["machine", "project"]).doUpdateSet(wanted))
    .execute();
}

/** A wish lapses once all that was recorded under it has expired. */
async function longestRetention(services: Services, own: Retention): Promise<Retention> {
  const rows = await services.shared.selectFrom("retention").selectAll().execute();
  const longest = (among: typeof rows, column: "audit_days" | "run_days", least: number): number =>
    among.reduce(
      (most, row) => (row.day + row[column] >= today(services) ? Math.max(most, row[column]) : most),
      least,
    );
  const here = rows.filter(({ machine }) => machine === hostname());
  return {
    auditRetentionDays: longest(rows, "audit_days", own.auditRetentionDays),
    runRetentionDays: longest(here, "run_days", own.runRetentionDays),
  };
}

const HOUR_MS = 3_600_000;

const DAY_MS = 24 * HOUR_MS;

/** Longer than any run but an agent's may take. */
const ABANDONED_MS = DAY_MS + HOUR_MS;

/** A run that stores more than this part of `undoLimitMb` does not wait for the hourly sweep. */
const TRIMS_PER_LIMIT = 1000;

/** Forgets the oldest runs until the rest fit. The latest run, and work that has not been applied, always stay. */
async function trimRuns(services: Services, limitBytes: number): Promise<void> {
  const runs = recordedRuns(services).toSorted((a, b) => a.changedAt - b.changedAt);
  let bytes = runs.reduce((sum, run) => sum + run.bytes, 0);
  for (const run of runs.slice(0, -1)) {
    if (bytes <= limitBytes || run.isWaiting) continue;
    await removeTree(runFolder(services, run.id));
    bytes -= run.bytes;
  }
}

/** Removes what has expired, at most once an hour across all processes. `storedBytes` is what the last run added. */
export async function sweep(
  services: Services,
  caller: Caller,
  settings: Settings,
  storedBytes = 0,
): Promise<void> {
  await noteRetention(services, caller, settings);
  const marker = join(services.cordonHome, "swept");
  const limitBytes = settings.undoLimitMb * 2 ** 20;
  if (storedBytes > limitBytes / TRIMS_PER_LIMIT) await trimRuns(services, limitBytes);
  if (ageMs(services, marker) < HOUR_MS) return;
  writeFileSync(marker, "");
  const { auditRetentionDays, runRetentionDays } = await longestRetention(services, settings);
  const keptMs = runRetentionDays * DAY_MS;
  const underWay = runsWithIntents(services.cordonHome);
  const lifetimes: Record<string, (path: string) => number> = {
    runs: (path) =>
      underWay.includes(basename(path)) ? Number.POSITIVE_INFINITY : hasJournal(path) ? keptMs : ABANDONED_MS,
    // Another project may keep its scratch longer than this one does; each run checks its own.
    scratch: () => Math.max(settings.scratchHours * HOUR_MS, keptMs) + ABANDONED_MS,
    output: () => keptMs,
    // A skill's home goes only with the skill.
    homes: (path) => (RUN_ID.test(basename(path)) ? ABANDONED_MS : Number.POSITIVE_INFINITY),
    layouts: (path) => (describesAFolder(path) ? Number.POSITIVE_INFINITY : ABANDONED_MS),
    serving: () => keptMs + ABANDONED_MS,
    checkpoints: () => keptMs + ABANDONED_MS,
    tickets: () => DAY_MS,
    proofs: () => keptMs,
    scans: () => keptMs,
    shims: () => keptMs,
    snapshots: () => keptMs + ABANDONED_MS,
  };
  for (const [name, lifetime] of Object.entries(lifetimes)) {
    for (const entry of listFolder(services, name)) {
      const path = join(services.cordonHome, name, entry);
      // An agent has no time limit.
      if (ageMs(services, path) > lifetime(path) && !servingRun(services, entry)?.running)
        await removeTree(path);
    }
  }
  await expireReceipts(services, keptMs);
  await pruneAudit(services.shared, { retentionDays: auditRetentionDays, now: services.now() });
  await trimRuns(services, limitBytes);
}
