import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { agentFolders, builtFile } from "../../api/index.js";
import { dropJson, jsonAt, putJson } from "../connect/config-text.js";
import { readSettingsText } from "../connect/settings-file.js";
import {
  type Edit,
  fileWith,
  type HostFile,
  type HostSetup,
  hookCommand,
  itemAt,
  listIn,
  ownFile,
  type SetupProblem,
  serverAt,
} from "../connect/setup.js";
import { launcherPaths, programWord } from "../launchers.js";
import { type Places, withHome } from "../places.js";
import type { OpenClawToolCall } from "./call.js";
import { distrustedPaths, policyEntry } from "./policy-entry.js";

/** The handoff plugin, which the user installs, is `cordon`. */
const PLUGIN = "cordon-hook";
const ENTRY = ["plugins", "entries", PLUGIN];
const ALLOWED = ["plugins", "allow"];
const SERVER = ["mcp", "servers", "cordon"];

const MANIFEST = {
  id: PLUGIN,
  name: "Cordon's hook",
  description:
    "Runs the scripts of skills in Cordon's sandbox. `cordon connect openclaw` writes this plugin.",
  activation: { onStartup: true },
  configSchema: {
    type: "object",
    required: ["hook", "rerouter"],
    properties: { hook: { type: "string" }, rerouter: { type: "string" } },
  },
};

function pluginFiles(places: Places): HostFile[] {
  const json = (value: object) => `${JSON.stringify(value, null, 2)}\n`;
  return Object.entries({
    "index.js": readFileSync(builtFile("openclaw-hook.js"), "utf8"),
    "package.json": json({ name: PLUGIN, type: "module", openclaw: { extensions: ["./index.js"] } }),
    "openclaw.plugin.json": json(MANIFEST),
  }).map(([name, text]) => ownFile(join(agentFolders(places).openclawHook, name), text));
}

function pluginEntry(places: Places): Edit {
  const config = {
    hook: hookCommand(places, "openclaw"),
    rerouter: programWord(launcherPaths(places).sandbox),
  };
  const allowed = itemAt(ALLOWED, PLUGIN);
  return {
    add(text) {
      const enabled = putJson(putJson(text, [...ENTRY, "enabled"], true), [...ENTRY, "config"], config);
      // A list that names one plugin turns off all the others, so none is started here.
      return listIn(text, ALLOWED).length > 0 ? allowed.add(enabled) : enabled;
    },
    remove: (text) => dropJson(allowed.remove(text), ENTRY),
  };
}

function server(places: Places): Edit {
  const { openclaw } = agentFolders(places);
  const env = places.env.OPENCLAW_STATE_DIR ? { OPENCLAW_STATE_DIR: openclaw } : undefined;
  return {
    add(text) {
      const chosen = jsonAt(text, ["agents", "defaults", "workspace"]);
      const project =
        typeof chosen === "string" ? resolve(withHome(chosen, places)) : join(openclaw, "workspace");
      return serverAt(SERVER, places, { project, env }).add(text);
    },
    remove: serverAt(SERVER, places).remove,
  };
}

function problems(places: Places): SetupProblem[] {
  const { openclawSettings: file } = agentFolders(places);
  const text = readSettingsText(file);
  const switches = [
    jsonAt(text, ["plugins", "enabled"]) === false && "plugins.enabled is false",
    listIn(text, ["plugins", "deny"]).includes(PLUGIN) && `plugins.deny lists ${PLUGIN}`,
  ];
  return [
    ...switches.filter(Boolean).map((setting) => ({
      problem: `${setting}, so Cordon's hook never runs`,
      fix: `Change that in ${file}.`,
    })),
    ...distrustedPaths(places),
  ];
}

export const openClawSetup: HostSetup = {
  title: "OpenClaw",
  variables: ["OPENCLAW_STATE_DIR", "OPENCLAW_CONFIG_PATH"],
  nextStep: "Restart the gateway.",
  files: (places) => [
    ...pluginFiles(places),
    fileWith(agentFolders(places).openclawSettings, server(places), pluginEntry(places), policyEntry(places)),
  ],
  hookPayload: (command): OpenClawToolCall => ({
    hook_event_name: "before_tool_call",
    ...{ tool: "exec", params: { command }, agentId: "main", workspace: "/" },
    ...{ extraSkillFolders: [], hasDialog: false },
  }),
  skillLinks: (places) => ({ shared: join(agentFolders(places).openclaw, "skills") }),
  problems,
};
