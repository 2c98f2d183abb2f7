// Claude Code's settings, from every place that it reads them.
import { dirname, join, resolve } from "node:path";
import { agentFolders, isRecord } from "../../api/early.js";
import { jsonAt } from "../connect/config-text.js";
import { readText, unreadable } from "../connect/file-change.js";
import { agentArguments, flagValues } from "../hook/agent-arguments.js";
import { entriesOf, type Places } from "../places.js";

/** Where an administrator's settings and skills are, on Linux and on macOS. */
export const MANAGED_FOLDERS = ["/etc/claude-code", "/Library/Application Support/ClaudeCode"];

export interface SettingsSource {
  name: string;
  /** What a rule's `/path` starts from. */
  base: string;
  values: unknown;
}

export interface ClaudeSettings {
  /** Later ones win. */
  sources: SettingsSource[];
  /** The folder that Claude Code was started in, and its arguments. */
  start: string;
  flags: string[];
}

/** A file that does not parse throws, because the rules in it are then unknown. */
export function readJson(path: string): unknown {
  const text = readText(path);
  try {
    return text === null ? undefined : jsonAt(text, []);
  } catch (error) {
    throw unreadable(path, error);
  }
}

export function readSettings(places: Places): ClaudeSettings {
  const { env, project } = places;
  const { claude } = agentFolders(places);
  const start = resolve(env.CLAUDE_PROJECT_DIR || places.cwd);
  const flags = agentArguments((pid) => String(pid) === env.CLAUDE_PID);
  const file = (name: string, base = dirname(name)) => ({ name, base, values: readJson(name) });
  const denied = flagValues(flags, /^--disallowed-?tools$/i).flatMap(
    (list) => list.match(/(?:\(.*?\)(?=[\s,]|$)|[^\s,])+/g) ?? [],
  );
  const sources = [
    file(join(claude, "settings.json")),
    ...[...new Set([project, start])].flatMap((folder) =>
      ["settings.json", "settings.local.json"].map((name) => file(join(folder, ".claude", name), folder)),
    ),
    ...flagValues(flags, /^--settings$/)
      .slice(0, 1)
      .map((given) =>
        given.trim().startsWith("{")
          ? { name: "--settings", base: start, values: jsonAt(given, []) }
          : file(resolve(start, given)),
      ),
    { name: "--disallowedTools", base: start, values: { permissions: { deny: denied } } },
    file(join(claude, "remote-settings.json")),
    ...MANAGED_FOLDERS.flatMap((folder) => [
      file(join(folder, "managed-settings.json")),
      ...entriesOf(join(folder, "managed-settings.d"))
        .filter(({ name }) => name.endsWith(".json"))
        .map(({ name }) => file(join(folder, "managed-settings.d", name))),
    ]),
  ];
  return { sources, start, flags };
}

export const valueAt = (values: unknown, path: string): unknown =>
  path.split(".").reduce((value, key) => (isRecord(value) ? value[key] : undefined), values);

/** The source that decides a setting with one value. */
export const decidingSource = ({ sources }: ClaudeSettings, path: string): SettingsSource | undefined =>
  sources.findLast(({ values }) => valueAt(values, path) !== undefined);

export const isOn = (settings: ClaudeSettings, path: string): boolean =>
  valueAt(decidingSource(settings, path)?.values, path) === true;

/** A list's entries from all sources, which Claude Code joins. */
export function listAt({ sources }: ClaudeSettings, path: string): { text: string; base: string }[] {
  return sources.flatMap(({ values, base }) =>
    [valueAt(values, path)].flat().flatMap((text) => (typeof text === "string" ? { text, base } : [])),
  );
}
