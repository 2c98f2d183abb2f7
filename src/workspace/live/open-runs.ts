// The live runs that have not been finished. Each has a folder, and its process holds a lock on a file in it.
import { closeSync, existsSync, openSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { orUndefined } from "../../errors.js";
import { isWithin } from "../../policy/index.js";
import { tryLock } from "../libc.js";
import type { Protection } from "../protection/index.js";
import type { Checkpoint } from "./checkpoint.js";

/** What a live run needs to be finished, by its own process or by another. */
export interface LiveRun {
  home: string;
  /** The run's folder, for its journal. */
  folder: string;
  project: string;
  protection: Protection;
  checkpoints: Checkpoint[];
}

/** @stores live/ What is needed to finish a server's or agent's run after a crash. */
export const liveFolder = (home: string, run: string): string => join(home, "live", run);

/** It lists the run's folders, and its date says when the run was last known to be alive. */
export const aliveFile = (home: string, run: string): string => join(liveFolder(home, run), "alive");

export const stateFile = (home: string, run: string): string => join(liveFolder(home, run), "state.bin");

/** Locks a run whose process has gone, and gives the descriptor to close afterwards. */
export function claimLiveRun(home: string, run: string): number | undefined {
  const fd = orUndefined(() => openSync(aliveFile(home, run), "r"));
  if (fd === undefined || (tryLock(fd, "exclusive") && existsSync(aliveFile(home, run)))) return fd;
  closeSync(fd);
  return undefined;
}

const unfinished = (home: string): string[] =>
  existsSync(join(home, "live")) ? readdirSync(join(home, "live")) : [];

export const abandonedLiveRuns = (home: string): string[] =>
  unfinished(home).filter((run) => {
    const claim = claimLiveRun(home, run);
    if (claim !== undefined) closeSync(claim);
    return claim !== undefined;
  });

/** The unfinished runs that write straight to one of these folders, or to one above or below it. */
export const liveRunsIn = (home: string, folders: string[]): string[] =>
  unfinished(home).filter((run) => {
    const roots: string[] = orUndefined(() => JSON.parse(readFileSync(aliveFile(home, run), "utf8"))) ?? [];
    return roots.some((root) => folders.some((folder) => isWithin(root, folder) || isWithin(folder, root)));
  });
