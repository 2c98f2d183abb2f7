// The agent programs that Cordon can be connected to, and which of them it is connected to.
import { type AgentConnection, type Api, connectionId } from "../../api/index.js";
import { claudeSetup } from "../claude/setup.js";
import { codexSetup } from "../codex/setup.js";
import { cursorSetup } from "../cursor/setup.js";
import { geminiSetup } from "../gemini/setup.js";
import { HOST_NAMES, type HostName } from "../host-names.js";
import { openClawSetup } from "../openclaw/setup.js";
import { openCodeSetup } from "../opencode/setup.js";
import type { Places } from "../places.js";
import { readTextOrNull } from "./settings-file.js";
import type { HostFile, HostSetup } from "./setup.js";

export const SETUPS: Record<HostName, HostSetup> = {
  claude: claudeSetup,
  codex: codexSetup,
  cursor: cursorSetup,
  gemini: geminiSetup,
  openclaw: openClawSetup,
  opencode: openCodeSetup,
};

export interface Connected {
  host: HostName;
  /** With the variables that the program was connected under. */
  places: Places;
  record: AgentConnection;
}

export function connectionTo(host: HostName, places: Places): Connected {
  const { variables: names, skillLinks } = SETUPS[host];
  const variables = Object.fromEntries(
    names.flatMap((name) => (places.env[name] ? [[name, places.env[name]]] : [])),
  );
  return { host, places, record: { host, variables, skillLinks: skillLinks?.(places) } };
}

function holdsEntry({ path, remove }: HostFile): boolean {
  try {
    const text = readTextOrNull(path);
    return text !== null && remove(text) !== text;
  } catch {
    // A program that was never connected may have any file.
    return false;
  }
}

/** Those on record, and those whose settings name Cordon all the same, as when they were copied from another machine. */
export function connectedHosts(api: Api, places: Places): Connected[] {
  const records = api.connections();
  return HOST_NAMES.flatMap((host) => {
    const { variables, files } = SETUPS[host];
    const unset = Object.fromEntries(variables.map((name) => [name, undefined]));
    const recorded = records
      .filter((record) => record.host === host)
      .map((record) => ({
        host,
        record,
        places: { ...places, env: { ...places.env, ...unset, ...record.variables } },
      }));
    const here = connectionTo(host, places);
    const isRecorded = recorded.some(({ record }) => connectionId(record) === connectionId(here.record));
    return !isRecorded && files(places).some(holdsEntry) ? [...recorded, here] : recorded;
  });
}
