// Finds a run's processes. One can leave its group and its parent, but not its profile.
import { setTimeout as sleep } from "node:timers/promises";
import { type MeasuredProcess, signalProcess } from "../host/processes.js";
import { mayLookUp, measure, sessionOf, userProcesses } from "./libsystem.js";

const SWEEP_MS = 5;
const MAX_SWEEPS = 1_000;

/**
 * A process with no sandbox may look up both names, and one in another sandbox both or neither. The refusal is asked
 * for first: the other way round, a process that entered any sandbox between the two questions would seem to be ours.
 */
function carries(pid: number, tag: string): boolean | undefined {
  const unconfined = mayLookUp(pid, `not-${tag}`);
  return unconfined === undefined ? undefined : !unconfined && mayLookUp(pid, tag);
}

export function signalRun(tag: string, signal: NodeJS.Signals): number {
  const members = userProcesses().filter((pid) => carries(pid, tag));
  for (const pid of members) signalProcess(pid, signal);
  return members.length;
}

/** False if some would not end. */
export async function endRun(tag: string): Promise<boolean> {
  // A process can fork and end between the listing and the question, so one empty round proves little.
  for (let sweeps = 0, empty = 0; sweeps < MAX_SWEEPS; sweeps += 1) {
    empty = signalRun(tag, "SIGKILL") === 0 ? empty + 1 : 0;
    if (empty === 2) return true;
    if (empty === 0) await sleep(SWEEP_MS);
  }
  return false;
}

/** Asks once about each new process. Only `first` enters the sandbox after its birth. */
export function samplerOf(tag: string, first: number): () => MeasuredProcess[] {
  let known = new Map<number, boolean | undefined>();
  return () => {
    if (known.get(first) === false) known.delete(first);
    known = new Map(userProcesses().map((pid) => [pid, known.get(pid) ?? carries(pid, tag)]));
    return [...known].flatMap(([pid, member]) => (member ? measure(pid) : []));
  };
}

/** For level 1, which has no profile. */
export const sampleSession = (session: number | undefined): MeasuredProcess[] =>
  userProcesses()
    .filter((pid) => sessionOf(pid) === session)
    .flatMap(measure);
