// What macOS tells about processes. It has no /proc, and starting `ps` every few milliseconds would cost too much.
import { createRequire } from "node:module";
import type Koffi from "koffi";
import type { MeasuredProcess } from "../host/processes.js";

const MAX_PROCESSES = 32_768;
const PROC_UID_ONLY = 4;
const PROC_PIDTASKINFO = 4;
const RUSAGE_INFO_V1 = 1;
const FILTER_GLOBAL_NAME = 2;
const CHECK_NO_REPORT = 0x40000000;

/** Sizes and offsets in `struct rusage_info_v1` and `struct proc_taskinfo`. */
const USAGE = { size: 144, footprint: 72, times: [16, 24, 96, 104] };
const TASK = { size: 96, threads: 84 };

function bind() {
  const koffi: typeof Koffi = createRequire(import.meta.url)("koffi");
  const system = koffi.load(null);
  // Times are in the processor's ticks, which are nanoseconds only on Intel.
  const timebase = Buffer.alloc(8);
  system.func("int mach_timebase_info(void *info)")(timebase);
  return {
    msPerTick: timebase.readUInt32LE(0) / timebase.readUInt32LE(4) / 1e6,
    pids: new Int32Array(MAX_PROCESSES),
    list: system.func("int proc_listpids(uint32_t type, uint32_t which, void *pids, int size)"),
    usage: system.func("int proc_pid_rusage(int pid, int flavor, void *usage)"),
    info: system.func("int proc_pidinfo(int pid, int flavor, uint64_t argument, void *info, int size)"),
    session: system.func("int getsid(int pid)"),
    check: system.func("int sandbox_check(int pid, const char *operation, int type, ...)"),
  };
}

let bound: ReturnType<typeof bind> | undefined;
function system(): ReturnType<typeof bind> {
  bound ??= bind();
  return bound;
}

export function userProcesses(): number[] {
  const { list, pids } = system();
  const bytes: number = list(PROC_UID_ONLY, process.geteuid?.(), pids, pids.byteLength);
  return [...pids.subarray(0, Math.max(bytes, 0) / pids.BYTES_PER_ELEMENT)].filter((pid) => pid > 1);
}

export const sessionOf = (pid: number): number => system().session(pid);

/** Whether its sandbox lets a process look up a Mach service. Nothing for a process that has gone. */
export function mayLookUp(pid: number, service: string): boolean | undefined {
  const answer = system().check(
    pid,
    "mach-lookup",
    FILTER_GLOBAL_NAME | CHECK_NO_REPORT,
    "const char *",
    service,
  );
  return answer < 0 ? undefined : answer === 0;
}

/** Nothing for a process that has gone. Its memory includes what the system has compressed or swapped out. */
export function measure(pid: number): MeasuredProcess[] {
  const { usage, info, msPerTick } = system();
  const [used, task] = [Buffer.alloc(USAGE.size), Buffer.alloc(TASK.size)];
  if (usage(pid, RUSAGE_INFO_V1, used) !== 0 || info(pid, PROC_PIDTASKINFO, 0, task, TASK.size) <= 0)
    return [];
  const at = (offset: number): number => Number(used.readBigUInt64LE(offset));
  return [
    {
      memoryMb: at(USAGE.footprint) / 2 ** 20,
      threads: task.readInt32LE(TASK.threads),
      cpuMs: USAGE.times.reduce((sum, offset) => sum + at(offset), 0) * msPerTick,
    },
  ];
}
