import { readdirSync, readFileSync } from "node:fs";
import { systemCodeOf } from "../../errors.js";
import { ON_MACOS } from "../platform.js";

export interface ProcessSample {
  /** Its folder under a proc file system. */
  folder: string;
  session: number;
  threads: number;
  /** Its own time and that of the children it has collected. */
  cpuMs: number;
}

/** A process on a system that gives its memory with the rest. */
export type MeasuredProcess = Pick<ProcessSample, "threads" | "cpuMs"> & { memoryMb: number };

export type WatchedProcess = ProcessSample | MeasuredProcess;

const MS_PER_TICK = 10;

export function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return systemCodeOf(error) === "EPERM";
  }
}

/** Signals a process, or a group when `pid` is negative, that may have ended already. */
export function signalProcess(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(pid, signal);
  } catch (error) {
    // macOS answers EPERM for a group that holds only processes which have ended.
    if (systemCodeOf(error) !== "ESRCH" && !(ON_MACOS && systemCodeOf(error) === "EPERM")) throw error;
  }
}

/** Processes come and go while they are read; one that has gone reads as empty. */
function orEmpty<T>(read: () => T, empty: T): T {
  try {
    return read();
  } catch {
    return empty;
  }
}

const readText = (path: string): string => orEmpty(() => readFileSync(path, "latin1"), "");

export function sampleProcesses(proc: string): ProcessSample[] {
  return orEmpty(() => readdirSync(proc), [])
    .filter((name) => /^\d+$/.test(name))
    .flatMap((pid) => {
      const stat = readText(`${proc}/${pid}/stat`);
      if (stat === "") return [];
      // The name in brackets may hold anything, so fields are counted from its end.
      const fields = stat
        .slice(stat.lastIndexOf(")") + 2)
        .split(" ")
        .map(Number);
      const ticks = fields.slice(11, 15).reduce((sum, value) => sum + value, 0);
      return {
        folder: `${proc}/${pid}`,
        session: fields[3] ?? 0,
        threads: fields[17] ?? 1,
        cpuMs: ticks * MS_PER_TICK,
      };
    });
}

function kilobytes(folder: string, file: string, field: string): number | undefined {
  const pattern = new RegExp(`^${field}:\\s+(\\d+)`, "m");
  const read = (from: string): string | undefined => pattern.exec(readText(`${from}/${file}`))?.[1];
  // A process whose first thread has ended shows its memory only under the others.
  const lastThread = (): string | undefined => orEmpty(() => readdirSync(`${folder}/task`), []).at(-1);
  const value = read(folder) ?? read(`${folder}/task/${lastThread()}`);
  return value === undefined ? undefined : Number(value);
}

/** Quick, but counts pages that processes share once for each of them. */
export function residentMb(sample: WatchedProcess): number {
  if ("memoryMb" in sample) return sample.memoryMb;
  return (kilobytes(sample.folder, "status", "VmRSS") ?? 0) / 1024;
}

/** Slower, and splits shared pages between their users. */
export function proportionalMb(sample: WatchedProcess): number {
  if ("memoryMb" in sample) return sample.memoryMb;
  const kb = kilobytes(sample.folder, "smaps_rollup", "Pss");
  return kb === undefined ? residentMb(sample) : kb / 1024;
}
