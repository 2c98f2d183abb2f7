// Gemini CLI's settings, from every place that it reads them.
import { dirname, join } from "node:path";
import { agentFolders, isRecord } from "../../api/index.js";
import { jsonAt } from "../connect/config-text.js";
import { readSettingsText, unreadable } from "../connect/file-change.js";
import type { Places } from "../places.js";

export const SYSTEM_FOLDER =
  process.platform === "darwin" ? "/Library/Application Support/GeminiCli" : "/etc/gemini-cli";

export const userSettingsFile = (places: Places): string =>
  join(agentFolders(places).gemini, "settings.json");

/** Later files win. */
export type GeminiSettings = { file: string; values: unknown }[];

/** A file that does not parse throws, because the rules in it are then unknown. */
export function readJsonFile(file: string): unknown {
  const text = readSettingsText(file);
  try {
    return jsonAt(text, []);
  } catch (error) {
    throw unreadable(file, error);
  }
}

export function readSettings(places: Places): GeminiSettings {
  const { env, cwd } = places;
  const system = env.GEMINI_CLI_SYSTEM_SETTINGS_PATH || join(SYSTEM_FOLDER, "settings.json");
  const defaults = env.GEMINI_CLI_SYSTEM_DEFAULTS_PATH || join(dirname(system), "system-defaults.json");
  return [defaults, userSettingsFile(places), join(cwd, ".gemini/settings.json"), system].map((file) => ({
    file,
    values: readJsonFile(file),
  }));
}

/** Each file that has the setting, with its value there. */
export function settingAt(settings: GeminiSettings, path: string): { file: string; value: unknown }[] {
  return settings.flatMap(({ file, values }) => {
    const value = path.split(".").reduce((inner, key) => (isRecord(inner) ? inner[key] : undefined), values);
    return value === undefined ? [] : { file, value };
  });
}

export const textsIn = (value: unknown): string[] =>
  [value].flat().filter((item): item is string => typeof item === "string");
