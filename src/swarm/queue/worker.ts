// A process that takes one project's steps from the queue until it is told to stop.
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { hostname } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Pool } from "pg";
import { appendAudit, type EventName } from "../../audit/index.js";
import { type Caller, requirePerson } from "../../consent/index.js";
import { CordonError, type ErrorReport, messageOf, toCordonError } from "../../errors.js";
import type { Services } from "../../run/index.js";
import { approvalAdopter } from "../consent.js";
import { keepBeating } from "../liveness.js";
import { performStep } from "../perform-step.js";
import {
  APPLICATION,
  type Delivery,
  loadDbos,
  queueOf,
  readDelivery,
  requireSameSkills,
  VERSION,
  WORKFLOW,
} from "./delivery.js";
import { isSignedBy, readApproverKey } from "./signed-steps.js";
import { announce, BEAT_MS, withdraw } from "./watch.js";

const DEFAULT_CONCURRENCY = 4;
const POLL_MS = 25;
/** @limit Finishing steps after a worker is told to stop */
const DRAIN_MS = 30_000;
const LAUNCH_WAIT_MS = 120_000;
/** "queue" in ASCII. */
const LAUNCH_LOCK = 0x7175657565;

export interface WorkerOptions {
  /** How many steps each of the project's workers takes at once. DBOS keeps one number for a queue. */
  concurrency?: number;
  /** The public keys of the machines whose approval of a plan counts here. */
  approvers?: string[];
  /** Installs what the project's lock names and this machine lacks. */
  restore(mayAsk: boolean): Promise<unknown>;
  onReady(worker: { id: string; queue: string; concurrency?: number }): void;
  tell(line: string): void;
  signal: AbortSignal;
}

/** What a workflow returns. A step's outcome is in the store; this says only why it has none. */
export interface StepReceipt {
  worker: string;
  knowsApprover?: boolean;
  trouble?: ErrorReport;
}

/**
 * DBOS's migrations drop each other's half-built indexes, and would deadlock with a query that waits for a lock.
 * The lock is a transaction's, since behind a pooler a session's lock would outlive this worker.
 */
async function oneAtATime(pool: Pool, launch: () => Promise<void>): Promise<void> {
  const client = await pool.connect();
  const deadline = performance.now() + LAUNCH_WAIT_MS;
  try {
    for (;;) {
      await client.query("begin isolation level read committed");
      if ((await client.query(`select pg_try_advisory_xact_lock(${LAUNCH_LOCK}) as held`)).rows[0].held)
        break;
      await client.query("rollback");
      if (performance.now() > deadline) throw new Error("another worker is still setting it up");
      await sleep(100);
    }
    await client.query(`set local idle_in_transaction_session_timeout = ${LAUNCH_WAIT_MS}`);
    await launch();
  } finally {
    client.release(true);
  }
}

function skillChecker(services: Services, caller: Caller, { restore }: WorkerOptions) {
  let restoring: Promise<unknown> | undefined;
  return async (delivery: Delivery): Promise<void> => {
    try {
      requireSameSkills(services, caller, delivery);
    } catch {
      // The lock may have changed since this worker started.
      restoring ??= restore(false).finally(() => (restoring = undefined));
      await restoring;
      requireSameSkills(services, caller, delivery);
    }
  };
}

export async function runWorker(services: Services, caller: Caller, options: WorkerOptions): Promise<void> {
  const { concurrency, tell, signal } = options;
  const id = `${hostname()}-${process.pid}-${randomBytes(3).toString("hex")}`;
  const queue = queueOf(services, caller);
  const approvers = (options.approvers ?? []).map(readApproverKey);
  if (approvers.length > 0) await requirePerson(services, caller, ["--approver"]);
  await options.restore(true);
  const adoptApproval = approvalAdopter(services);
  const checkSkills = skillChecker(services, caller, options);
  const running: string[] = [];
  const log = (event: EventName, details = {}) =>
    appendAudit(services.store, { event, details: { worker: id, ...details } }, services.now());

  async function take(given: unknown, workflow: string, cancel: AbortSignal): Promise<StepReceipt> {
    running.push(workflow);
    try {
      const delivery = readDelivery(given, queue);
      const knowsApprover = isSignedBy(given, approvers);
      const outcome = await performStep(services, caller, delivery.step, cancel, {
        async check(asAgent) {
          await checkSkills(delivery);
          if (knowsApprover) await adoptApproval(asAgent, delivery.step, delivery.skills);
        },
      });
      const why = outcome.status === "failed" ? `: ${outcome.error.message} ${outcome.error.fix}` : "";
      tell(`${delivery.step.key} ${outcome.status}${why}`);
      return { worker: id, knowsApprover };
    } catch (error) {
      tell(`A step was left unfinished: ${messageOf(error)}`);
      return { worker: id, trouble: toCordonError(error).toJSON() };
    } finally {
      running.splice(running.indexOf(workflow), 1);
    }
  }

  await log("worker_started", { queue, approvers: options.approvers });
  const { DBOS, options: connection } = await loadDbos(services);
  DBOS.setConfig({
    ...connection,
    name: APPLICATION,
    applicationVersion: VERSION,
    executorID: id,
    listenQueues: [queue],
    useListenNotify: false,
    enableOTLP: false,
  });
  const asStep = (given: unknown) =>
    take(given, DBOS.workflowID ?? "", DBOS.stepStatus?.cancelSignal ?? services.closing);
  DBOS.registerWorkflow((given: unknown) => DBOS.runStep(() => asStep(given), { name: WORKFLOW }), {
    name: WORKFLOW,
  });
  const beat = () => announce(services.shared, id, queue, running);
  let stopBeating: (() => Promise<unknown>) | undefined;
  try {
    await oneAtATime(connection.systemDatabasePool, () => DBOS.launch()).catch((error: unknown) => {
      throw new CordonError("STORE_UNUSABLE", `The queue cannot be opened: ${messageOf(error)}.`, {
        fix: "Check PostgreSQL, and that the store's user may create a schema in its database.",
      });
    });
    const { workerConcurrency } = await DBOS.registerQueue(queue, {
      workerConcurrency: concurrency ?? DEFAULT_CONCURRENCY,
      minPollingIntervalMs: POLL_MS,
      onConflict: concurrency === undefined ? "never_update" : "always_update",
    });
    await beat();
    stopBeating = keepBeating((3 * BEAT_MS) / 1000, beat);
    options.onReady({ id, queue, concurrency: workerConcurrency });
    if (!signal.aborted) await once(signal, "abort");
  } finally {
    await DBOS.shutdown({ workflowCompletionTimeoutMS: DRAIN_MS });
    await stopBeating?.();
    await connection.systemDatabasePool.end();
  }
  await withdraw(services.shared, id);
  await log("worker_stopped");
}
