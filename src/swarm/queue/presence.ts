// Which workers are alive, and with which steps. DBOS itself recovers only the steps of a worker that returns.
import { sql } from "kysely";
import type { Store } from "../../store/index.js";

export const BEAT_MS = 1000;
/** A worker that has not been heard from for this long is not counted. */
const FRESH_MS = 5000;
const FORGOTTEN_MS = 86_400_000;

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
