// The streams and the exit code of the command that is running. They are the process's own, except in an agent's
// supervisor, which runs many commands at once for the clients inside its sandbox.
import { AsyncLocalStorage } from "node:async_hooks";
import type { Readable, Writable } from "node:stream";
import type { Api, InsideCommand } from "../api/index.js";

export type Output = Writable & { isTTY?: boolean };

export interface Invocation {
  stdin: Readable;
  stdout: Output;
  stderr: Output;
  exitCode?: number | string | null;
  /** Present for a command from inside. It must open Cordon and read the agent's files only through this. */
  inside?: Pick<InsideCommand, "signal" | "readFile"> & { open(): Api };
}

const current = new AsyncLocalStorage<Invocation>();

/** A listener that outlasts its command must look this up beforehand, since it may be called on behalf of another. */
export const invocation = (): Invocation => current.getStore() ?? process;

export const runAs = <T>(given: Invocation, work: () => T): T => current.run(given, work);
