// Serves the coordination operations for an open Cordon.
import { resolve } from "node:path";
import { type Caller, requirePerson } from "../consent/index.js";
import {
  type Call,
  environmentNameOf,
  kebab,
  loadExporter,
  loadImporter,
  OPERATIONS,
  type Operation,
  perform,
  sourcesIn,
  spaceOf,
} from "../coordination/index.js";
import { CordonError } from "../errors.js";
import { type Services, whileOpen } from "../run/index.js";
import type { Opened } from "./open.js";

type Table = typeof OPERATIONS;
type Calls = { [Group in keyof Table]: { [Name in keyof Table[Group]]: Call<Table[Group][Name]> } };

/** The table of operations as library calls: `guard.budgetInit({ taskId })` and so on. */
export function coordinationCalls(services: Services, caller: Caller): Calls {
  const groups = Object.entries(OPERATIONS).map(([group, operations]) => {
    const calls = Object.entries<Operation>(operations).map(([name, op]) => {
      const command = `${group} ${kebab(name)}`;
      const call = (input: unknown) =>
        whileOpen(services, () => perform(services, caller, op, command, input));
      return [name, call];
    });
    return [group, Object.fromEntries(calls)];
  });
  return Object.fromEntries(groups);
}

export function transferOperations({ services, caller }: Opened) {
  return {
    /** Reads a Network-AI `data/` folder, with its blackboard and context, whole or not at all. */
    importData: (from: string, options: { env?: string } = {}) =>
      whileOpen(services, async () => {
        const path = resolve(caller.cwd, from);
        const sources = sourcesIn(path, environmentNameOf(caller, options.env));
        if (sources.length === 0) {
          throw new CordonError("NOT_FOUND", `${path} holds no Network-AI data.`, {
            fix: "Name its data folder: cordon import data",
          });
        }
        // It can bring grants and raised limits with it.
        await requirePerson(services, caller, ["cordon import"]);
        return (await loadImporter()).importNetworkAiData(spaceOf(services, caller), sources);
      }),

    /** Writes coordination state in Network-AI's formats, to a folder that is new or empty. */
    exportData: (to: string, options: { env?: string; redact?: boolean } = {}) =>
      whileOpen(services, async () => {
        const env = environmentNameOf(caller, options.env);
        const redact = options.redact === true;
        // It writes out every agent's live tokens.
        if (!redact) await requirePerson(services, caller, ["cordon export"]);
        const folder = resolve(caller.cwd, to);
        return (await loadExporter()).exportNetworkAiData(spaceOf(services, caller, env), {
          folder,
          env,
          redact,
        });
      }),
  };
}
