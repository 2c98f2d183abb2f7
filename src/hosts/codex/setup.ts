import { join } from "node:path";
import { agentFolders, isRecord } from "../../api/index.js";
import {
  type Edit,
  fileWith,
  hookAt,
  hookCommand,
  hooksOf,
  isOwnHook,
  listIn,
  ownFile,
  serverArguments,
  serverEntry,
} from "../connect/entries.js";
import { readSettingsText } from "../connect/file-change.js";
import type { HostSetup, SetupProblem } from "../connect/setup.js";
import { setTomlTable, tomlAt } from "../connect/toml-text.js";
import { bashPayload } from "../hook/pre-tool-use.js";
import { unnameableLauncher } from "../launchers.js";
import type { Places } from "../places.js";
import {
  codexRunsHook,
  EVENT_NAMES,
  EVENTS,
  type HookEvent,
  hookHash,
  hooksFile,
  statePaths,
  trustFor,
} from "./hook-trust.js";
import { findCodex, ownRules, ownRulesFile } from "./policy.js";

const SERVER = ["mcp_servers", "cordon"];

const configFile = (places: Places): string => join(agentFolders(places).codex, "config.toml");

function server(places: Places): Edit {
  const env = places.env.CODEX_HOME ? { CODEX_HOME: agentFolders(places).codex } : undefined;
  return {
    add: (text) => setTomlTable(text, SERVER, serverEntry(places, tomlAt(text, SERVER), { env })),
    remove: (text) => (serverArguments(tomlAt(text, SERVER)) ? setTomlTable(text, SERVER, undefined) : text),
  };
}

/** For a machine on which Codex cannot be asked. */
function looksTrusted(config: string, event: HookEvent, places: Places): boolean {
  const hooks = readSettingsText(hooksFile(places));
  const hook = listIn(hooks, ["hooks", event]).flatMap(hooksOf).find(isOwnHook);
  const [path] = statePaths(hooks, event, places).own;
  const state = path && tomlAt(config, path);
  return (
    isRecord(hook) &&
    isRecord(state) &&
    state.enabled !== false &&
    state.trusted_hash === hookHash(String(hook.command), event)
  );
}

async function problems(places: Places): Promise<SetupProblem[]> {
  const config = readSettingsText(configFile(places));
  const found = unnameableLauncher(places);
  if (tomlAt(config, ["features", "hooks"]) === false)
    return [
      {
        problem: "features.hooks is off, so Cordon's hook never runs",
        fix: `Remove it from ${configFile(places)}.`,
      },
      ...found,
    ];
  const codex = findCodex(places);
  const runs =
    (codex === undefined ? undefined : await codexRunsHook(codex, places)) ??
    EVENT_NAMES.every((event) => looksTrusted(config, event, places));
  const skipped = {
    problem: "Codex skips Cordon's hook, because it is not trusted or is turned off",
    fix: "Start Codex, and trust and enable the hook in /hooks.",
  };
  return runs ? found : [skipped, ...found];
}

export const codexSetup: HostSetup = {
  title: "Codex",
  variables: ["CODEX_HOME"],
  nextStep: "Restart Codex.",
  files(places, all) {
    const command = hookCommand(places, "codex", all);
    const hooks = EVENT_NAMES.map((event) => hookAt(event, command, EVENTS[event].matcher));
    const trust = EVENT_NAMES.map((event) => trustFor(event, command, places));
    return [
      fileWith(join(agentFolders(places).codex, "hooks.json"), ...hooks),
      fileWith(configFile(places), server(places), ...trust),
      ownFile(ownRulesFile(places), ownRules(places)),
    ];
  },
  hookPayload: bashPayload,
  problems,
};
