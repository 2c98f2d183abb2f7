import { existsSync } from "node:fs";
import { join } from "node:path";
import { agentFolders, isRecord } from "../../api/index.js";
import {
  dropJson,
  jsonAt,
  putJson,
  readJsonFile,
  readSource,
  settingIn,
  sourcesWith,
} from "../connect/config-text.js";
import { type HostFile, type HostSetup, ownFile, type SetupProblem } from "../connect/setup.js";
import { shellPayload } from "../hook/payload.js";
import { launcherPaths } from "../launchers.js";
import type { Places } from "../places.js";
import { pluginFile, pluginText } from "./plugin-text.js";

const SERVER = ["mcp", "cordon"];

/** The variables that keep OpenCode from Cordon's plugin or skills. */
const SWITCHES = {
  OPENCODE_PURE: "OpenCode loads no plugin and Cordon's hook never runs",
  OPENCODE_DISABLE_EXTERNAL_SKILLS: "OpenCode does not see the skills in .agents/skills",
};

/** OpenCode reads both, and the later one wins. */
const settingsFiles = (folder: string): string[] =>
  ["opencode.json", "opencode.jsonc"].map((name) => join(folder, name));

/** The words after `mcp` in an entry that starts `cordon mcp`. Any other entry is the user's, whatever its name. */
function serverFlags(entry: unknown): unknown[] | undefined {
  const command = isRecord(entry) && Array.isArray(entry.command) ? entry.command : [];
  return command.includes("mcp") ? command.slice(command.indexOf("mcp") + 1) : undefined;
}

function withServer(text: string, places: Places): string {
  const present = jsonAt(text, SERVER);
  const flags = serverFlags(present);
  if (present !== undefined && !flags)
    throw new Error("it has a server named cordon that does not start `cordon mcp`");
  const command = [launcherPaths(places).cordon, "mcp", ...(flags ?? [])];
  if (present === undefined) return putJson(text, SERVER, { type: "local", command });
  return putJson(text, [...SERVER, "command"], command);
}

function namesServer(path: string): boolean {
  try {
    return settingIn(readJsonFile(path), SERVER.join(".")) !== undefined;
  } catch {
    // The edit of this file then reports what is wrong with it.
    return true;
  }
}

/** The entry stays in the file that has it. A new one goes in the file that the user keeps. */
function serverFiles(places: Places): HostFile[] {
  const paths = settingsFiles(agentFolders(places).opencode);
  const chosen = paths.findLast(namesServer) ?? paths.findLast((path) => existsSync(path)) ?? paths[0];
  return paths.map((path) => ({
    path,
    add: (text) => (path === chosen ? withServer(text, places) : text),
    remove: (text) => (serverFlags(jsonAt(text, SERVER)) ? dropJson(text, SERVER) : text),
  }));
}

function problems(places: Places): SetupProblem[] {
  const { env, project } = places;
  const switched = Object.entries(SWITCHES)
    .filter(([name]) => /^(1|true)$/i.test(env[name] ?? ""))
    .map(([name, effect]) => ({ problem: `${name} is set, so ${effect}`, fix: `Unset ${name}.` }));
  const files = [agentFolders(places).opencode, project, join(project, ".opencode")].flatMap(settingsFiles);
  const sources = files.map(readSource);
  const turnedOff = (setting: string, off: unknown, effect: string): SetupProblem[] => {
    const { name, value } = sourcesWith(sources, setting).at(-1) ?? {};
    return value === off
      ? [{ problem: `${setting} is ${off}, so ${effect}`, fix: `Remove it from ${name}.` }]
      : [];
  };
  return [
    ...switched,
    ...turnedOff("mcp.cordon.enabled", false, "Cordon's server does not start"),
    ...turnedOff("permission.skill", "deny", "OpenCode lists no skill"),
    ...turnedOff("tools.skill", false, "OpenCode lists no skill"),
  ];
}

export const openCodeSetup: HostSetup = {
  title: "OpenCode",
  variables: ["XDG_CONFIG_HOME"],
  nextStep: "Restart OpenCode.",
  files: (places) => [...serverFiles(places), ownFile(pluginFile(places), pluginText(places))],
  hookPayload: shellPayload("tool.execute.before", "bash"),
  problems,
};
