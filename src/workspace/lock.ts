// One change at a time in a folder, across processes. The kernel frees the lock of a process that is killed.
import { hash } from "node:crypto";
import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CordonError } from "../errors.js";
import { tryLock } from "./libc.js";

const RETRY_MS = 10;
/** @limit Waiting for another run's changes to be applied */
const MAX_WAIT_MINUTES = 10;

type Release = () => void;

/**
 * Takes every lock or none. The folders above a root are locked as shared, so that nested projects take
 * turns.
 * @stores locks/ Locks on folders that are being changed.
 */
export function tryLockFolders(home: string, roots: string[]): Release | undefined {
  // Folders share 4,096 files, which therefore never need removing.
  const fileOf = (folder: string): string => join(home, "locks", hash("sha256", folder).slice(0, 3));
  const kinds = new Map<string, "shared" | "exclusive">();
  for (const root of roots)
    for (let folder = root; folder !== dirname(folder); folder = dirname(folder))
      kinds.set(fileOf(dirname(folder)), "shared");
  for (const root of roots) kinds.set(fileOf(root), "exclusive");

  mkdirSync(join(home, "locks"), { recursive: true });
  const held: number[] = [];
  const release = (): void => held.splice(0).forEach(closeSync);
  let isLocked = false;
  try {
    isLocked = [...kinds].every(([file, kind]) => {
      const fd = openSync(file, "a+");
      held.push(fd);
      return tryLock(fd, kind);
    });
    return isLocked ? release : undefined;
  } finally {
    if (!isLocked) release();
  }
}

export async function lockFolders(home: string, roots: string[]): Promise<Release> {
  const deadline = Date.now() + MAX_WAIT_MINUTES * 60_000;
  while (Date.now() < deadline) {
    const release = tryLockFolders(home, roots);
    if (release) return release;
    await sleep(RETRY_MS * (1 + Math.random()));
  }
  throw new CordonError(
    "CONFLICT",
    `Another Cordon has been changing ${roots[0]} for ${MAX_WAIT_MINUTES} minutes.`,
    {
      fix: "Wait for it to finish, or end it, then try again.",
    },
  );
}
