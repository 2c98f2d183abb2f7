// Which workers are alive, and what has become of an orchestrator's workflows. DBOS itself recovers only the steps
// of a worker that returns.

import { setTimeout as sleep } from "node:timers/promises";
import type { DBOSClient, WorkflowStatus } from "@dbos-inc/dbos-sdk";
import { sql } from "kysely";
import { CordonError, messageOf } from "../../errors.js";
import type { Store } from "../../store/index.js";

export const BEAT_MS = 1000;
/** A worker that has not been heard from for this long is not counted. */
const FRESH_MS = 5000;
const FORGOTTEN_MS = 86_400_000;
const POLL_MS = 25;
/**
 * Limits on silence are counts of looks, one each `BEAT_MS`, so time that the database was down is left out.
 * @limit Seconds for which a step may lack a live worker before it is requeued
 */
const LOOKS_UNTIL_ABANDONED = 10;
/** @limit Seconds that a run goes on with no worker */
const LOOKS_UNTIL_DESERTED = 120;
const OUTAGE_MS = 60_000;

/** By the database's clock, since those of two machines may differ. */
const msAgo = (ms: number) => sql<number>`(extract(epoch from clock_timestamp()) * 1000)::bigint - ${ms}`;

export async function announce(store: Store, id: string, queue: string, running: string[]): Promise<void> {
  const state = { seen_ms: msAgo(0), steps: JSON.stringify(running) };
  await store
    .insertInto("workers")
    .values({ id, queue, ...state })
    .onConflict((conflict) => conflict.column("id").doUpdateSet(state))
    .execute();
}

export async function withdraw(store: Store, id: string): Promise<void> {
  await store
    .deleteFrom("workers")
    .where((is) => is.or([is("id", "=", id), is("seen_ms", "<", msAgo(FORGOTTEN_MS))]))
    .execute();
}

export async function liveWorkers(store: Store, queue: string) {
  const rows = await store
    .selectFrom("workers")
    .select("steps")
    .where("queue", "=", queue)
    .where("seen_ms", ">", msAgo(FRESH_MS))
    .execute();
  return { count: rows.length, running: new Set(rows.flatMap(({ steps }): string[] => JSON.parse(steps))) };
}

/** `abandoned`: a worker took it, and none says that it is running it. */
type StepEnding = WorkflowStatus | "abandoned" | "missing" | "aborted";

interface Watched {
  silentLooks: number;
  resolve(ending: StepEnding): void;
  reject(error: unknown): void;
}

export const noWorker = (queue: string): CordonError =>
  new CordonError("REQUIREMENT_MISSING", `No worker is serving this project (queue ${queue}).`, {
    fix: "Run `cordon worker` in a copy of the project, with the same CORDON_STORE and CORDON_PROJECT_ID.",
  });

/** DBOS would wait for its database for ever. */
export async function bounded<T>(work: Promise<T>): Promise<T> {
  let timer: NodeJS.Timeout | undefined;
  const late = new Promise<never>((_, reject) => {
    timer = setTimeout(
      () => reject(new Error(`PostgreSQL gave no answer for ${OUTAGE_MS / 1000} s`)),
      OUTAGE_MS,
    );
  });
  try {
    return await Promise.race([work, late]);
  } catch (error) {
    throw new CordonError("STORE_UNUSABLE", `The queue cannot be used: ${messageOf(error)}.`, {
      fix: "Check PostgreSQL, then run the plan again to resume it.",
    });
  } finally {
    clearTimeout(timer);
  }
}

export class Watch {
  readonly #watched = new Map<string, Watched>();
  #polling = false;
  #lookedAt = 0;
  #desertedLooks = 0;

  constructor(
    private readonly client: DBOSClient,
    private readonly store: Store,
    private readonly queue: string,
  ) {}

  async ending(id: string, signal: AbortSignal): Promise<StepEnding> {
    if (signal.aborted) return "aborted";
    const abort = () => this.#watched.get(id)?.resolve("aborted");
    signal.addEventListener("abort", abort);
    try {
      return await new Promise<StepEnding>((resolve, reject) => {
        this.#watched.set(id, { silentLooks: 0, resolve, reject });
        if (!this.#polling) void this.#poll();
      });
    } finally {
      signal.removeEventListener("abort", abort);
      this.#watched.delete(id);
    }
  }

  async #poll(): Promise<void> {
    this.#polling = true;
    while (this.#watched.size > 0) {
      await this.#round().catch((error: unknown) => {
        for (const { reject } of this.#watched.values()) reject(error);
      });
      await sleep(POLL_MS);
    }
    this.#polling = false;
  }

  async #round(): Promise<void> {
    const watched = [...this.#watched];
    const workflowIDs = watched.map(([id]) => id);
    const found = await bounded(this.client.listWorkflows({ workflowIDs, loadInput: false }));
    const byId = new Map(found.map((workflow) => [workflow.workflowID, workflow]));
    const running = await this.#look();
    for (const [id, one] of watched) {
      const workflow = byId.get(id);
      if (!workflow) one.resolve("missing");
      else if (workflow.status !== "ENQUEUED" && workflow.status !== "PENDING") one.resolve(workflow);
      else if (running) {
        one.silentLooks = workflow.status === "PENDING" && !running.has(id) ? one.silentLooks + 1 : 0;
        if (one.silentLooks >= LOOKS_UNTIL_ABANDONED) one.resolve("abandoned");
      }
    }
  }

  /** What live workers are running, if it is time to ask again. */
  async #look(): Promise<Set<string> | undefined> {
    if (performance.now() - this.#lookedAt < BEAT_MS) return undefined;
    const { count, running } = await liveWorkers(this.store, this.queue);
    this.#lookedAt = performance.now();
    this.#desertedLooks = count > 0 ? 0 : this.#desertedLooks + 1;
    if (this.#desertedLooks >= LOOKS_UNTIL_DESERTED) throw noWorker(this.queue);
    return running;
  }
}
