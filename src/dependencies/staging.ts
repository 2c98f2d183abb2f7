import { mkdirSync, mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import type { InstallHost } from "./installer.js";

const ABANDONED_AFTER_MS = 24 * 3_600_000;
const STAGING_PREFIX = ".staging-";

/** Lends a new folder beside the environments, so that a rename can publish what is made in it. */
export async function withStaging<T>(host: InstallHost, work: (folder: string) => Promise<T>): Promise<T> {
  mkdirSync(host.folder, { recursive: true, mode: 0o700 });
  for (const name of readdirSync(host.folder).filter((entry) => entry.startsWith(STAGING_PREFIX))) {
    const path = join(host.folder, name);
    const age = Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());
    if (age > ABANDONED_AFTER_MS) rmSync(path, { recursive: true, force: true });
  }
  const folder = mkdtempSync(join(host.folder, STAGING_PREFIX));
  try {
    return await work(folder);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
