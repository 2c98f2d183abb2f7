// A run's row: starting one, taking up one that was interrupted, and ending it.

import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import {
  deleteIn,
  insertIn,
  OPERATIONS,
  record,
  type Space,
  selectIn,
  timeIn,
  updateIn,
} from "../coordination/index.js";
import { CordonError, type ErrorReport, shellWord, systemCodeOf } from "../errors.js";
import { hashJson } from "../hash.js";
import { stringifyJson } from "../json.js";
import { type SwarmTables, withTransaction } from "../store/index.js";
import type { LoadedPlan } from "./load-plan.js";
import { noteOf } from "./outcome.js";
import { inRun } from "./step.js";

export type RunRow = SwarmTables["swarm_runs"];

export interface Conclusion {
  verdict: "APPROVED" | "WARNING" | "BLOCKED";
  /** Null when the run is blocked. */
  result: unknown;
  issues: string[];
  error?: ErrorReport;
  /** Only an outage blocked it, so it can be taken up as an interrupted run is. */
  resumable?: true;
}

/** @limit Silence before a run counts as dead and can be resumed elsewhere */
const LEASE_MS = 30_000;

/** It changes nothing if another orchestrator has taken or ended the run since `run` was read. */
const changeRun = (space: Space, { id, verdict, owner }: RunRow) =>
  updateIn(space, "swarm_runs", { id, verdict, owner });

export async function findRun(space: Space, id: string): Promise<RunRow> {
  const run = await selectIn(space, "swarm_runs", { id: String(id) })
    .selectAll()
    .executeTakeFirst();
  if (run) return run;
  throw new CordonError("NOT_FOUND", `This project has no swarm run ${id}.`, { fix: "cordon swarm list" });
}

export function isRunAlive(space: Space, { owner, alive_at }: Pick<RunRow, "owner" | "alive_at">): boolean {
  if (owner === null || space.now().getTime() - Date.parse(alive_at) > LEASE_MS) return false;
  const [, pid, host] = owner.split(" ");
  try {
    return host !== hostname() || process.kill(Number(pid), 0);
  } catch (error) {
    return systemCodeOf(error) !== "ESRCH";
  }
}

const isOver = ({ conclusion }: RunRow): boolean => conclusion !== null && !JSON.parse(conclusion).resumable;

async function takeUp(space: Space, run: RunRow, owner: string): Promise<RunRow | undefined> {
  if (isRunAlive(space, run)) return undefined;
  const taken = await changeRun(space, run)
    .set({ owner, alive_at: timeIn(space), verdict: null, conclusion: null })
    .returningAll()
    .executeTakeFirst();
  if (taken) await record(inRun(space, run.id), "swarm_resumed", { task_id: run.id });
  return taken;
}

async function start(outer: Space, plan: LoadedPlan, digest: string, owner: string): Promise<RunRow> {
  // The limit is against delegation without end. A plan lists its agents, and each takes one handoff.
  const maxHandoffs = Math.max((await outer.settings()).maxHandoffs, plan.members.length);
  const [id, now] = [`swarm-${randomBytes(6).toString("hex")}`, timeIn(outer)];
  const goal = noteOf(plan.goal);
  const agents = JSON.stringify(plan.members.map(({ agent: { name, kind } }) => ({ name, kind })));
  return withTransaction(inRun(outer, id), async (space) => {
    const task = { taskId: id, budget: plan.budget, description: goal, maxHandoffs, ...plan.guard };
    await OPERATIONS.guard.budgetInit.run(space, task);
    await record(space, "swarm_started", { task_id: id, plan: plan.file?.path, digest: plan.digest });
    const run = { id, digest, goal, strategy: plan.strategy, agents };
    return insertIn(space, "swarm_runs", { ...run, started_at: now, alive_at: now, owner })
      .returningAll()
      .executeTakeFirstOrThrow();
  });
}

/** The named run, or else the latest run of this very plan and input if it can go on, or else a new one. */
export async function openRun(
  space: Space,
  plan: LoadedPlan,
  { resume, fresh }: { resume?: string; fresh?: boolean },
): Promise<{ run: RunRow; resumed: boolean }> {
  const digest = hashJson([plan.digest, plan.input, ...plan.members.flatMap(({ file }) => file ?? [])]);
  const owner = [randomBytes(6).toString("hex"), process.pid, hostname()].join(" ");
  if (resume !== undefined) {
    const named = await findRun(space, resume);
    const conflict = (why: string, fix: string) =>
      new CordonError("CONFLICT", `The run ${resume} ${why}.`, { fix });
    if (named.digest !== digest)
      throw conflict(
        "began with another plan or other files",
        "Restore them, or start again without --resume.",
      );
    const run = isOver(named) ? named : await takeUp(space, named, owner);
    if (run) return { run, resumed: true };
    throw conflict("is still going", `cordon swarm report ${shellWord(resume)}`);
  }
  const latest = selectIn(space, "swarm_runs", { digest }).selectAll().orderBy("started_at", "desc").limit(1);
  const earlier = fresh ? undefined : await latest.executeTakeFirst();
  const run = earlier && !isOver(earlier) && (await takeUp(space, earlier, owner));
  return run ? { run, resumed: true } : { run: await start(space, plan, digest, owner), resumed: false };
}

/** False if another orchestrator has taken the run over. */
export async function renewRun(space: Space, run: RunRow): Promise<boolean> {
  const renewal = changeRun(space, run).set({ alive_at: timeIn(space) });
  return (await renewal.executeTakeFirstOrThrow()).numUpdatedRows > 0;
}

/** Without a conclusion, the run is left to be resumed. */
export function closeRun(outer: Space, run: RunRow, ended?: Conclusion): Promise<void> {
  return withTransaction(outer, async (space) => {
    const verdict = ended && { verdict: ended.verdict, conclusion: stringifyJson(ended) };
    const { numUpdatedRows } = await changeRun(space, run)
      .set({ owner: null, alive_at: timeIn(space), ...verdict })
      .executeTakeFirstOrThrow();
    if (numUpdatedRows === 0n) return;
    const details = { task_id: run.id, verdict: ended?.verdict, issues: ended?.issues };
    await record(space, ended ? "swarm_finished" : "swarm_interrupted", details);
    if (!ended || ended.resumable) return;
    // Conversations are kept only to go on with them.
    await updateIn(space, "swarm_steps", { run_id: run.id })
      .set({ transcript: null })
      .where("transcript", "is not", null)
      .execute();
  });
}

export async function forgetOldRuns(space: Space, seconds: number): Promise<void> {
  const before = timeIn(space, -seconds * 1000);
  const old = selectIn(space, "swarm_runs")
    .select("id")
    .where("started_at", "<", before)
    .where("alive_at", "<", before);
  await deleteIn(space, "swarm_steps").where("run_id", "in", old).execute();
  await deleteIn(space, "swarm_runs").where("id", "in", old).execute();
}
