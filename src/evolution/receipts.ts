// What the audit log's receipts say about a skill or a project, whichever entry point the runs came through.
import { queryAudit } from "../audit/index.js";
import { spaceOf } from "../coordination/index.js";
import type { Services } from "../run/index.js";
import { DAY_MS, EVOLUTION_LIMITS, HOUR_MS, type ProposalRecord, type Tally } from "./proposal.js";
import type { Session } from "./records.js";
import type { RiskMark } from "./tier.js";

const BASELINE_DAYS = 7;

export interface PastRun {
  id: string;
  time: string;
  ok: boolean;
  undone: boolean;
}

/** One version of a skill in any project, or every run of one project. */
type RunFilter = { skill: string; digest: string } | { project: string };

export const ago = (services: Services, ms: number): Date => new Date(services.now().getTime() - ms);

/** Oldest first. A trial or a cancelled run says nothing about how a skill does in use. */
export async function runsOf(
  services: Services,
  which: RunFilter,
  since: Date,
): Promise<{ runs: PastRun[]; complete: boolean }> {
  const limit = EVOLUTION_LIMITS.receipts;
  const skill = "skill" in which ? which.skill : undefined;
  const entries = await queryAudit(services.shared, { event: "execution_completed", skill, since, limit });
  const undos = await queryAudit(services.shared, { event: "changes_undone", since, limit });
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

export const tally = (runs: PastRun[]): Tally => ({
  runs: runs.length,
  succeeded: runs.filter(({ ok }) => ok).length,
  corrected: runs.filter(({ undone }) => undone).length,
});

/** The last week's runs of what a proposal would replace. */
export async function runsBefore(
  { services, caller }: Session,
  { kind, target, replaces }: ProposalRecord,
): Promise<PastRun[]> {
  const which =
    kind === "context" ? { project: caller.project } : replaces && { skill: target, digest: replaces };
  return which ? (await runsOf(services, which, ago(services, BASELINE_DAYS * DAY_MS))).runs : [];
}

/** A swarm can fail with no failed receipt in this folder: through a model, its budget, or a worker elsewhere. */
async function blockedSwarm({ services, caller }: Session): Promise<string | undefined> {
  const [project] = spaceOf(services, caller).scope.split(".");
  const run = await services.shared
    .selectFrom("swarm_runs")
    .select("id")
    .where("scope", "like", `${project}%`)
    .where("verdict", "=", "BLOCKED")
    .where("alive_at", ">=", ago(services, HOUR_MS).toISOString())
    .executeTakeFirst();
  return run?.id;
}

/** A success since does not clear a failure, or one trivial run would. */
export async function failureMarks(
  session: Session,
  subject: ProposalRecord,
  before: PastRun[],
): Promise<RiskMark[]> {
  const { services, caller } = session;
  const inProject = await runsOf(services, { project: caller.project }, ago(services, HOUR_MS));
  const yesterday = ago(services, DAY_MS).toISOString();
  const own =
    subject.kind === "context" ? [] : before.filter((run) => run.time >= yesterday || run === before.at(-1));
  const failed = [...inProject.runs, ...own].findLast(({ ok }) => !ok);
  const id = failed?.id ?? (await blockedSwarm(session));
  if (id !== undefined) return [{ tier: "medium", text: `it follows the failed run ${id}` }];
  return inProject.complete
    ? []
    : [{ tier: "medium", text: "the last hour had too many runs to rule out a failed one" }];
}
