import { join } from "node:path";
import { agentFolders } from "../../api/index.js";
import { readSettingsText } from "../connect/settings-file.js";
import {
  type Edit,
  fileWith,
  type HostSetup,
  hookAt,
  hookCommand,
  ownFile,
  type SetupProblem,
  serverArguments,
  serverEntry,
} from "../connect/setup.js";
import { setTomlTable, tomlAt } from "../connect/toml-text.js";
import { shellPayload } from "../hook/payload.js";
import { unnameableLauncher } from "../launchers.js";
import type { Places } from "../places.js";
import { codexRunsHook, EVENT_NAMES, HOOK_EVENTS, looksTrusted, trustFor } from "./hook-trust.js";
import { findCodex, ownRulesFile, ownRulesText } from "./policy.js";

const SERVER = ["mcp_servers", "cordon"];

const configFile = (places: Places): string => join(agentFolders(places).codex, "config.toml");

function server(places: Places): Edit {
  const env = places.env.CODEX_HOME ? { CODEX_HOME: agentFolders(places).codex } : undefined;
  return {
    add: (text) => setTomlTable(text, SERVER, serverEntry(places, tomlAt(text, SERVER), { env })),
    remove: (text) => (serverArguments(tomlAt(text, SERVER)) ? setTomlTable(text, SERVER, undefined) : text),
  };
}

async function problems(places: Places): Promise<SetupProblem[]> {
  const config = readSettingsText(configFile(places));
  const found = unnameableLauncher(places);
  if (tomlAt(config, ["features", "hooks"]) === false) {
    const problem = "features.hooks is off, so Cordon's hook never runs";
    return [{ problem, fix: `Remove it from ${configFile(places)}.` }, ...found];
  }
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
  files(places) {
    const command = hookCommand(places, "codex");
    const hooks = EVENT_NAMES.map((event) => hookAt(event, command, HOOK_EVENTS[event].matcher));
    const trust = EVENT_NAMES.map((event) => trustFor(event, command, places));
    return [
      fileWith(join(agentFolders(places).codex, "hooks.json"), ...hooks),
      fileWith(configFile(places), server(places), ...trust),
      ownFile(ownRulesFile(places), ownRulesText(places)),
    ];
  },
  hookPayload: shellPayload("PreToolUse", "Bash"),
  problems,
};
