// Projects share one log and one folder of runs, and machines may share the log. So records are kept for the longest
// time that any of them has asked for, and none deletes what another still wants.
import { existsSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { SETTINGS_FILE, type Settings } from "../config/index.js";
import type { Context } from "./context.js";

type Retention = Pick<Settings, "auditRetentionDays" | "runRetentionDays">;

const today = (context: Context): number => Math.floor(context.now().getTime() / 86_400_000);

const noted = new WeakMap<Context, object>();

/** Records how long this run's settings keep records. It writes at most once a day while they stay the same. */
export async function noteRetention(context: Context, settings: Retention): Promise<void> {
  const wanted = {
    audit_days: settings.auditRetentionDays,
    run_days: settings.runRetentionDays,
    day: today(context),
  };
  if (isDeepStrictEqual(noted.get(context), wanted)) return;
  noted.set(context, wanted);
  const project = existsSync(join(context.project, SETTINGS_FILE)) ? context.project : "";
  const row = { machine: hostname(), project, ...wanted };
  const known = await context.shared
    .selectFrom("retention")
    .select("day")
    .where((where) => where.and(row))
    .executeTakeFirst();
  if (known) return;
  await context.shared
    .insertInto("retention")
    .values(row)
    .onConflict((conflict) => conflict.columns(["machine", "project"]).doUpdateSet(wanted))
    .execute();
}

/** A wish lapses once all that was recorded under it has expired. */
export async function longestRetention(context: Context, own: Retention): Promise<Retention> {
  const rows = await context.shared.selectFrom("retention").selectAll().execute();
  const longest = (among: typeof rows, column: "audit_days" | "run_days", least: number): number =>
    among.reduce(
      (most, row) => (row.day + row[column] >= today(context) ? Math.max(most, row[column]) : most),
      least,
    );
  const here = rows.filter(({ machine }) => machine === hostname());
  return {
    auditRetentionDays: longest(rows, "audit_days", own.auditRetentionDays),
    runRetentionDays: longest(here, "run_days", own.runRetentionDays),
  };
}
