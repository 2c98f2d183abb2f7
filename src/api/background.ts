// `ps`, `logs` and `stop`: acting on the runs that have stayed up.
import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { logDecision } from "../consent/index.js";
import { CordonError, orUndefined } from "../errors.js";
import { resolveSkill } from "../gate/index.js";
import {
  RUN_ID,
  recoverWorkspaces,
  type ServingRun,
  servingFile,
  servingRun,
  servingRuns,
  stopRuns,
  track,
} from "../run/index.js";
import type { Opened } from "./open.js";

/** @limit One read of a run's log */
const MAX_LOG_BYTES = 2 ** 20;

export interface RunOutput {
  id: string;
  running: boolean;
  text: string;
  /** The bytes of the log that `text` holds. Pass `to` as `from` to get what is written next. */
  from: number;
  to: number;
}

export function backgroundOperations({ services, caller }: Opened) {
  /** An agent in a sandbox knows only the runs that it has started. */
  const isKnown = (id: string): boolean => caller.parent?.servers.has(id) ?? true;
  const knownRuns = (): ServingRun[] => servingRuns(services).filter(({ id }) => isKnown(id));

  /** A skill stands for its runs in this project. It is found by name even when its folder has gone. */
  function runsOf(target: string): ServingRun[] {
    const byId = RUN_ID.test(target) && isKnown(target) ? servingRun(services, target) : undefined;
    if (byId) return [byId];
    const root = orUndefined(() => resolveSkill(services, caller, target).root);
    const runs = knownRuns().filter(
      (run) => run.project === caller.project && (root ? run.root === root : run.skill === target),
    );
    if (runs.length > 0 || root) return runs;
    throw new CordonError("NOT_FOUND", `${target} is neither a skill nor a run that stayed up.`, {
      fix: "cordon ps --all",
    });
  }

  async function stop(target: string): Promise<ServingRun[]> {
    const named = runsOf(target);
    const runs = named.filter(({ running }) => running);
    const how = caller.channel === "console" ? "in the console" : "with `cordon stop`";
    await stopRuns(services, runs, `It was stopped ${how}.`);
    await recoverWorkspaces(services);
    for (const { id, skill } of runs)
      await logDecision(services, caller, {
        event: "run_stopped",
        runId: id,
        skill: skill ?? undefined,
        details: {},
      });
    // A run that ended before its command returned keeps no record.
    return runs.map((run) => servingRun(services, run.id) ?? { ...run, running: false });
  }

  return {
    /** The runs that are up, in every project, or those of one skill or id. With `all`, also those that have ended. */
    async ps(target?: string, options: { all?: boolean } = {}): Promise<ServingRun[]> {
      const runs = target === undefined ? knownRuns() : runsOf(target);
      return runs.filter(({ id, running }) => running || options.all || id === target);
    },

    /** What a run has printed, or a skill's latest run. It gives the last megabyte, or one from the byte `from` on. */
    async logs(target: string, options: { from?: number } = {}): Promise<RunOutput> {
      const runs = runsOf(target);
      const run = runs.findLast(({ running }) => running) ?? runs.at(-1);
      const fd = run && orUndefined(() => openSync(servingFile(services, run.id, "log"), "r"));
      if (!run || fd === undefined) {
        const message = `${target} has no run that stayed up in this project.`;
        throw new CordonError("NOT_FOUND", message, { fix: "cordon ps --all" });
      }
      try {
        const { size } = fstatSync(fd);
        const from = options.from ?? Math.max(0, size - MAX_LOG_BYTES);
        if (!Number.isSafeInteger(from) || from < 0)
          throw new CordonError("BAD_INPUT", "`from` is not a place in a log.", {
            fix: "Give a whole number from 0.",
          });
        const bytes = Buffer.alloc(Math.max(0, Math.min(MAX_LOG_BYTES, size - from)));
        const read = bytes.subarray(0, readSync(fd, bytes, 0, bytes.length, from));
        // A character that is cut short is left for the next call.
        const cut = /([\xc0-\xf7]|[\xe0-\xf7][\x80-\xbf]|[\xf0-\xf7][\x80-\xbf]{2})$/.exec(
          read.subarray(-3).toString("latin1"),
        );
        const whole = read.subarray(0, read.length - (cut?.[0].length ?? 0));
        return { id: run.id, running: run.running, text: whole.toString(), from, to: from + whole.length };
      } finally {
        closeSync(fd);
      }
    },

    /** Ends a run, or all of a skill's in this project, and gives those that it ended. */
    stop: (target: string) => track(services, stop(target)),
  };
}
