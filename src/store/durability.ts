// SQLite would wait for the disk on the main thread, while it holds the write lock. Cordon commits without that wait,
// and then flushes the write-ahead log itself, so other work and other writers go on meanwhile.
import { open } from "node:fs/promises";
import type { Store } from "./migrations/list.js";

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
