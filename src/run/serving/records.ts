// What is known of each run that may stay up. Its supervisor writes the record, and holds a lock for as long as it lives.
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { connect, type Socket } from "node:net";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { CordonError, type ErrorReport, orUndefined } from "../../errors.js";
import { listFolder, type Stores } from "../../store/index.js";
import { type FileChange, tryLock } from "../../workspace/index.js";

const STOP = {
  /** @limit Waiting for `cordon stop` */
  waitMs: 120_000,
  pollMs: 20,
};

/** A port on which the sandbox listens, and where the machine's loopback has it. */
export interface PublishedPort {
  port: number;
  /** The same number, unless the machine already used that. */
  hostPort: number;
  url: string;
}

export interface RunEnding {
  time: string;
  /** In a sentence. */
  reason: string;
  /** The first of the run's changes, and of those that were held back. */
  changes: FileChange[];
  held: FileChange[];
  /** What is left for a person to do, if anything is. */
  error?: ErrorReport;
  warnings: string[];
}

export interface ServingRecord {
  id: string;
  skill: string | null;
  /** The skill's folder. */
  root: string | null;
  project: string;
  /** For `cordon agent`, the agent's name. `skill` is then `agent:NAME`. */
  agent?: string;
  /** The command or the tool, redacted. */
  action: string;
  /** The supervisor's process id. */
  pid: number;
  startedAt: string;
  ports: PublishedPort[];
  ended?: RunEnding;
}

/** A run that is not running and has no ending lost its supervisor. */
export type ServingRun = ServingRecord & { running: boolean };

/** @stores serving/ The records and logs of runs that stayed up. */
export const servingFile = (
  { cordonHome }: Stores,
  id: string,
  name: "run.json" | "log" | "lock" | "stop" | "inside" | "",
) => join(cordonHome, "serving", id, name);

export function saveRecord(stores: Stores, record: ServingRecord): void {
  const file = servingFile(stores, record.id, "run.json");
  writeFileSync(`${file}.partial`, JSON.stringify(record));
  renameSync(`${file}.partial`, file);
}

/** The lock lasts until this process ends. */
export function createRecord(stores: Stores, record: ServingRecord): void {
  mkdirSync(servingFile(stores, record.id, ""), { recursive: true, mode: 0o700 });
  tryLock(openSync(servingFile(stores, record.id, "lock"), "w"), "exclusive");
  saveRecord(stores, record);
}

function isSupervised(stores: Stores, id: string): boolean {
  const fd = orUndefined(() => openSync(servingFile(stores, id, "lock"), "r"));
  if (fd === undefined) return false;
  try {
    return !tryLock(fd, "shared");
  } finally {
    closeSync(fd);
  }
}

export function servingRun(stores: Stores, id: string): ServingRun | undefined {
  const read = (): ServingRecord => JSON.parse(readFileSync(servingFile(stores, id, "run.json"), "utf8"));
  // The lock is tried only once there is a record, so that this cannot get in the way of the supervisor's taking it.
  if (!existsSync(servingFile(stores, id, "run.json"))) return undefined;
  const isAlive = isSupervised(stores, id);
  const record = orUndefined(read);
  return record && { ...record, running: isAlive && record.ended === undefined };
}

/** Oldest first. */
export const servingRuns = (stores: Stores): ServingRun[] =>
  listFolder(stores, "serving").flatMap((id) => servingRun(stores, id) ?? []);

/** Why the supervisor should end its run now, if it should. Without its record, nobody could find the run to stop it. */
export function stopRequest(stores: Stores, id: string): string | undefined {
  const file = servingFile(stores, id, "stop");
  if (existsSync(file)) return orUndefined(() => readFileSync(file, "utf8")) || undefined;
  return existsSync(servingFile(stores, id, "lock")) ? undefined : "Its record was removed.";
}

/** Asks through a file and not with a signal, since a process id may have become another program's. */
export async function stopRuns(stores: Stores, runs: ServingRun[], reason: string): Promise<void> {
  for (const { id } of runs) orUndefined(() => writeFileSync(servingFile(stores, id, "stop"), reason));
  // An agent may have been suspended with Ctrl-Z. This signal does no harm to a process that has not.
  for (const { id, pid, agent } of runs)
    if (agent !== undefined && isSupervised(stores, id)) orUndefined(() => process.kill(pid, "SIGCONT"));
  const deadline = Date.now() + STOP.waitMs;
  for (const { id, pid } of runs) {
    while (isSupervised(stores, id)) {
      if (Date.now() > deadline) {
        const message = `Run ${id} has not ended after ${STOP.waitMs / 1000} seconds.`;
        throw new CordonError("CONFLICT", message, { fix: `kill -KILL ${pid}` });
      }
      await sleep(STOP.pollMs);
    }
  }
}

/** Stops what the skill in `root` has left running, in every project. */
export function stopRunsOfSkill(stores: Stores, root: string, reason: string): Promise<void> {
  const runs = servingRuns(stores).filter((run) => run.running && run.root === root);
  return stopRuns(stores, runs, reason);
}

/** Connects a run to a port that another run of the same skill serves in the same project, if one does. */
export function connectToOwnServer(
  stores: Stores,
  from: Pick<ServingRecord, "id" | "root" | "project">,
  port: number,
): Promise<Socket | undefined> {
  const published = servingRuns(stores)
    .filter(({ id, root, project }) => id !== from.id && root === from.root && project === from.project)
    .flatMap(({ running, root, ports }) => (running && root !== null ? ports : []))
    .findLast((one) => one.port === port || one.hostPort === port);
  return new Promise((resolve) => {
    if (published === undefined) return resolve(undefined);
    const socket = connect({
      host: "127.0.0.1",
      port: published.hostPort,
      allowHalfOpen: true,
      noDelay: true,
    });
    socket.once("connect", () => resolve(socket)).once("error", () => resolve(undefined));
  });
}
