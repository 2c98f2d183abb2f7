// A run's row: starting one, taking up one that was interrupted, and ending it.

import { randomBytes } from "node:crypto";
import { hostname } from "node:os";
import { atomically, OPERATIONS, record, type Space } from "../coordination/index.js";
import { CordonError, type ErrorReport, shellWord, systemCodeOf } from "../errors.js";
import { hashJson } from "../hash.js";
import { stringifyJson } from "../json.js";
import type { SwarmTables } from "../store/index.js";
import { noteOf } from "./failure.js";
import type { LoadedPlan } from "./load-plan.js";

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

/** An orchestrator that has been silent this long is taken to be dead. */
const LEASE_MS = 30_000;

export const runsIn = ({ store, scope }: Space) => store.selectFrom("swarm_runs").where("scope", "=", scope);

const changeRun = ({ store, scope }: Space, run: RunRow) =>
  store
    .updateTable("swarm_runs")
    .where("scope", "=", scope)
    .where("id", "=", run.id)
    .where("verdict", run.verdict === null ? "is" : "=", run.verdict)
    .where("owner", run.owner === null ? "is" : "=", run.owner);

export async function findRun(space: Space, id: string): Promise<RunRow> {
  const run = await runsIn(space).selectAll().where("id", "=", String(id)).executeTakeFirst();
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
    .set({ owner, alive_at: space.now().toISOString(), verdict: null, conclusion: null })
    .returningAll()
    .executeTakeFirst();
  if (taken) await record(space, "swarm_resumed", { task_id: run.id });
  return taken;
}

function start(outer: Space, plan: LoadedPlan, digest: string, owner: string): Promise<RunRow> {
  const [id, now] = [`swarm-${randomBytes(6).toString("hex")}`, outer.now().toISOString()];
  const goal = noteOf(plan.goal);
  const agents = JSON.stringify(plan.members.map(({ agent: { name, kind } }) => ({ name, kind })));
  return atomically(outer, async (space) => {
    const task = { taskId: id, budget: plan.budget, description: goal, ...plan.guard };
    await OPERATIONS.guard.budgetInit.run(space, task);
    await record(space, "swarm_started", { task_id: id, plan: plan.file?.path, digest: plan.digest });
    const run = { scope: space.scope, id, digest, goal, strategy: plan.strategy, agents };
    return space.store
      .insertInto("swarm_runs")
      .values({ ...run, started_at: now, alive_at: now, owner })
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
  const digest = hashJson([plan.digest, plan.input]);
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
  const latest = runsIn(space)
    .selectAll()
    .where("digest", "=", digest)
    .orderBy("started_at", "desc")
    .limit(1);
  const earlier = fresh ? undefined : await latest.executeTakeFirst();
  const run = earlier && !isOver(earlier) && (await takeUp(space, earlier, owner));
  return run ? { run, resumed: true } : { run: await start(space, plan, digest, owner), resumed: false };
}

/** False if another orchestrator has taken the run over. */
export async function renewRun(space: Space, run: RunRow): Promise<boolean> {
  const alive_at = space.now().toISOString();
  return (await changeRun(space, run).set({ alive_at }).executeTakeFirstOrThrow()).numUpdatedRows > 0;
}

/** Without a conclusion, the run is left to be resumed. */
export function closeRun(outer: Space, run: RunRow, ended?: Conclusion): Promise<void> {
  return atomically(outer, async (space) => {
    const verdict = ended && { verdict: ended.verdict, conclusion: stringifyJson(ended) };
    const { numUpdatedRows } = await changeRun(space, run)
      .set({ owner: null, alive_at: space.now().toISOString(), ...verdict })
      .executeTakeFirstOrThrow();
    if (numUpdatedRows === 0n) return;
    const details = { task_id: run.id, verdict: ended?.verdict, issues: ended?.issues };
    await record(space, ended ? "swarm_finished" : "swarm_interrupted", details);
    if (!ended || ended.resumable) return;
    // Conversations are kept only to go on with them.
    await space.store
      .updateTable("swarm_steps")
      .set({ transcript: null })
      .where((is) => is.and({ scope: space.scope, run_id: run.id }))
      .where("transcript", "is not", null)
      .execute();
  });
}

export async function forgetOldRuns(space: Space, seconds: number): Promise<void> {
  const before = new Date(space.now().getTime() - seconds * 1000).toISOString();
  const old = runsIn(space).select("id").where("started_at", "<", before).where("alive_at", "<", before);
  const { store, scope } = space;
  await store.deleteFrom("swarm_steps").where("scope", "=", scope).where("run_id", "in", old).execute();
  await store.deleteFrom("swarm_runs").where("scope", "=", scope).where("id", "in", old).execute();
}
