// What the audit log's receipts say about a skill or a project, whichever door the runs came through.
import { queryAudit } from "../audit/index.js";
import { type Context, spaceOf } from "../runtime/index.js";
import { DAY_MS, EVOLUTION_LIMITS, HOUR_MS } from "./limits.js";
import type { Proposal, Tally } from "./proposal.js";
import type { Mark } from "./tier.js";

const BASELINE_DAYS = 7;

export interface Run {
  id: string;
  time: string;
  ok: boolean;
  undone: boolean;
}

/** One version of a skill in any project, or every run of one project. */
export type Runs = { skill: string; digest: string } | { project: string };

export const ago = (context: Context, ms: number): Date => new Date(context.now().getTime() - ms);

/** Oldest first. A trial or a cancelled run says nothing about how a skill does in use. */
export async function runsOf(
  context: Context,
  which: Runs,
  since: Date,
): Promise<{ runs: Run[]; complete: boolean }> {
  const limit = EVOLUTION_LIMITS.receipts;
  const skill = "skill" in which ? which.skill : undefined;
  const entries = await queryAudit(context.shared, { event: "execution_completed", skill, since, limit });
  const undos = await queryAudit(context.shared, { event: "changes_undone", since, limit });
  const undone = new Set(undos.map(({ runId }) => runId));
  const runs = entries
    .filter(({ details }) => !details.trial && details.error !== "CANCELLED")
    .filter(({ details }) =>
      "skill" in which ? details.digest === which.digest : details.project === which.project,
    )
    .map(({ runId, time, details }) => ({
      id: runId ?? "",
      time,
      ok: details.ok === true,
      undone: undone.has(runId),
    }));
  return { runs, complete: entries.length < limit };
}

export const tally = (runs: Run[]): Tally => ({
  runs: runs.length,
  succeeded: runs.filter(({ ok }) => ok).length,
  corrected: runs.filter(({ undone }) => undone).length,
});

type Subject = Pick<Proposal, "kind" | "target" | "replaces">;

/** The last week's runs of what a proposal would replace. */
export async function runsBefore(context: Context, { kind, target, replaces }: Subject): Promise<Run[]> {
  const which =
    kind === "context" ? { project: context.project } : replaces && { skill: target, digest: replaces };
  return which ? (await runsOf(context, which, ago(context, BASELINE_DAYS * DAY_MS))).runs : [];
}

/** A swarm can fail with no failed receipt in this folder: through a model, its budget, or a worker elsewhere. */
async function blockedSwarm(context: Context): Promise<string | undefined> {
  const [project] = spaceOf(context).scope.split(".");
  const run = await context.shared
    .selectFrom("swarm_runs")
    .select("id")
    .where("scope", "like", `${project}%`)
    .where("verdict", "=", "BLOCKED")
    .where("alive_at", ">=", ago(context, HOUR_MS).toISOString())
    .executeTakeFirst();
  return run?.id;
}

/** A success since does not clear a failure, or one trivial run would. */
export async function failureMarks(context: Context, subject: Subject, before: Run[]): Promise<Mark[]> {
  const inProject = await runsOf(context, { project: context.project }, ago(context, HOUR_MS));
  const yesterday = ago(context, DAY_MS).toISOString();
  const own =
    subject.kind === "context" ? [] : before.filter((run) => run.time >= yesterday || run === before.at(-1));
  const failed = [...inProject.runs, ...own].findLast(({ ok }) => !ok);
  const id = failed?.id ?? (await blockedSwarm(context));
  if (id !== undefined) return [{ tier: "medium", text: `it follows the failed run ${id}` }];
  return inProject.complete
    ? []
    : [{ tier: "medium", text: "the last hour had too many runs to rule out a failed one" }];
}
