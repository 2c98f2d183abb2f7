// What SQLite leaves to Cordon: flushing the write-ahead log, and erasing the copies that outlast a deleted row.
import { open } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import type { Store } from "./migrations/list.js";

const WAIT_MS = 10_000;
const RETRY_MS = 20;
/** Rewriting the store holds up every writer, so it is done only for a small one, and for a small share of the time. */
const REWRITE = { maxBytes: 32 * 2 ** 20, shareOfTime: 0.05 };

// SQLite would wait for the disk on the main thread, while it holds the write lock. Cordon commits without that wait,
// and then flushes the write-ahead log itself, so other work and other writers go on meanwhile.
const logFiles = new WeakMap<Store, string>();

export function flushWith(store: Store, databaseFile: string): void {
  logFiles.set(store, `${databaseFile}-wal`);
}

/** Resolves once all that is committed would outlast a power cut. PostgreSQL sees to that itself. */
export async function flushStore(store: Store): Promise<void> {
  const file = logFiles.get(store);
  if (file === undefined) return;
  // SQLite keeps no lock on this file, so closing it drops none.
  const log = await open(file, "r+");
  await log.datasync().finally(() => log.close());
}

const nextRewrite = new WeakMap<Store, number>();

/** `secure_delete` overwrites a row where it is, but a page that the row has moved out of can keep a copy. */
async function rewrite(store: Store): Promise<void> {
  const started = performance.now();
  if (started < (nextRewrite.get(store) ?? 0)) return;
  const { rows } = await sql<{ bytes: number }>`
    select page_count * page_size as bytes from pragma_page_count, pragma_page_size
  `.execute(store);
  if ((rows[0]?.bytes ?? 0) > REWRITE.maxBytes) return;
  await sql`vacuum`.execute(store);
  nextRewrite.set(store, started + (performance.now() - started) / REWRITE.shareOfTime);
}

/** Gives false if another process kept the write-ahead log, which has the earlier pages, from being emptied. */
export async function eraseDeleted(store: Store): Promise<boolean> {
  await rewrite(store);
  const deadline = performance.now() + WAIT_MS;
  for (;;) {
    const { rows } = await sql<{ busy: number }>`pragma wal_checkpoint(truncate)`.execute(store);
    if (rows[0]?.busy === 0) return true;
    if (performance.now() >= deadline) return false;
    await sleep(Math.random() * RETRY_MS);
  }
}
