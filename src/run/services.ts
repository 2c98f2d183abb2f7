// What lives as long as Cordon is open. It holds nothing about a project or a person; a `Caller` does.

import type { LoadedSettings } from "../config/index.js";
import type { Caller } from "../consent/index.js";
import { CordonError } from "../errors.js";
import type { Host, Interpreter } from "../sandbox/index.js";
import type { Skill } from "../skill/index.js";
import type { Stores } from "../store/index.js";
import type { Runner } from "./run.js";

export interface ServiceEvent {
  type: "run-failed" | "run-undone";
  caller: Caller;
  /** The skill of the run that failed, or null if it had none. */
  skill?: string | null;
}

export interface Services extends Stores {
  runs: Runner;
  /** Each may give warnings for the run's receipt, and must not throw. */
  listeners: ((event: ServiceEvent) => Promise<string[]>)[];
  /** Skills registered with `load`, by name. They win over installed ones. */
  loadedSkills: Map<string, Skill>;
  /** The Python that tools run with, once it has been looked for. */
  python?: Promise<Interpreter | undefined>;
  /** Calls and clean-ups that closing waits for. */
  pending: Set<Promise<unknown>>;
}

export const emit = async (services: Services, event: ServiceEvent): Promise<string[]> =>
  (await Promise.all(services.listeners.map((listener) => listener(event)))).flat();

/** Makes closing wait for some work. Its failure is for whoever awaits it to handle. */
export function track<T>(services: Services, work: Promise<T>): Promise<T> {
  const settled = work.catch(() => {}).finally(() => services.pending.delete(settled));
  services.pending.add(settled);
  return work;
}

/** Starts some work and tracks it, unless Cordon has been closed. */
export function whileOpen<T>(services: Services, work: () => Promise<T>): Promise<T> {
  if (!services.closing.aborted) return track(services, work());
  return Promise.reject(
    new CordonError("CANCELLED", "Cordon has been closed.", { fix: "Call openCordon again." }),
  );
}

/** The machine and the user that a caller's sandboxes are made for. */
export function hostOf(
  { cordonHome }: Services,
  { env, userHome, project, cwd, parent }: Caller,
  { settings }: LoadedSettings,
): Host {
  const { bubblewrap, workspaceMode, copyLimitMb } = settings;
  return {
    env,
    project,
    cwd,
    userHome,
    cordonHome,
    bubblewrap,
    workspaceMode,
    copyLimitMb,
    agentTmp: parent?.tmp,
  };
}
