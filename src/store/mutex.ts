import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CordonError, messageOf } from "../errors.js";

const RETRY_MS = 25;
/** @limit Waiting for another install */
const WAIT_SECONDS = 60;

/**
 * Runs `work` while no other process does for the same file. Node has no flock, and SQLite's lock
 * is the kernel's: it goes with a killed process, so there is no stale lock to wait out or steal.
 */
export async function withMutex<T>(file: string, work: () => T | Promise<T>): Promise<T> {
  const { DatabaseSync } = await import("@photostructure/sqlite");
  const database = new DatabaseSync(file);
  try {
    const deadline = Date.now() + WAIT_SECONDS * 1000;
    for (;;) {
      try {
        database.exec("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE");
        break;
      } catch (error) {
        if (/disk is full/.test(messageOf(error))) {
          throw new CordonError(
            "SYSTEM_ERROR",
            `Nothing was changed in ${dirname(dirname(file))}: its disk is full.`,
            {
              fix: "Free space on that disk, then try again.",
              cause: error,
            },
          );
        }
        if (!/locked|busy/i.test(messageOf(error))) throw error;
      }
      if (Date.now() > deadline) {
        throw new CordonError("CONFLICT", "Another Cordon is changing these skills.", {
          fix: "Wait for it to finish, then try again.",
        });
      }
      await sleep(RETRY_MS * (1 + Math.random()));
    }
    return await work();
  } finally {
    database.close();
  }
}
