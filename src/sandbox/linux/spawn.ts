// Node starts a program by forking, which costs the host milliseconds, and more the more memory it holds.
import { setTimeout as sleep } from "node:timers/promises";
import { getSystemErrorName } from "node:util";
import { libc } from "./libc.js";

/** More than any C library's `posix_spawn` structures or signal sets take. */
const OPAQUE_BYTES = 512;
const FLAG = { resetSignals: 0x04, unblockSignals: 0x08, newSession: 0x80 };
const WNOHANG = 1;
const REAP_POLL_MS = 1;

function must(errno: number, file: string): void {
  if (errno !== 0) throw new Error(`${file} could not be started: ${getSystemErrorName(-errno)}`);
}

/**
 * Starts `command` in a session of its own, with no variables, and gives its process id. It gets each of
 * `descriptors` at that one's index. The caller must `reap` it.
 */
export function spawn(command: string[], descriptors: (number | undefined)[]): number {
  const c = libc();
  const [file = ""] = command;
  const [actions, attributes] = [Buffer.alloc(OPAQUE_BYTES), Buffer.alloc(OPAQUE_BYTES)];
  must(c.initAttributes(attributes), file);
  must(c.resetSignals(attributes, Buffer.alloc(OPAQUE_BYTES, 0xff)), file);
  must(c.setFlags(attributes, FLAG.resetSignals | FLAG.unblockSignals | FLAG.newSession), file);
  must(c.initActions(actions), file);
  try {
    // Each goes by way of a spare number, since its place may be where another still is.
    let spare = descriptors.length;
    const moves = descriptors.flatMap((from, to) => {
      while (descriptors.includes(spare)) spare++;
      return from === undefined ? [] : { from, through: spare++, to };
    });
    for (const { from, through } of moves) must(c.addCopy(actions, from, through), file);
    for (const { through, to } of moves) {
      must(c.addCopy(actions, through, to), file);
      must(c.addClose(actions, through), file);
    }
    const pid: [number] = [0];
    must(c.spawn(pid, file, actions, attributes, [...command, null], [null]), file);
    return pid[0];
  } finally {
    c.freeActions(actions);
  }
}

/** Collects a process that has closed its descriptors, and so is about to end. */
export async function reap(pid: number): Promise<void> {
  while (libc().waitpid(pid, null, WNOHANG) === 0) await sleep(REAP_POLL_MS);
}
