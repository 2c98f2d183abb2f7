// Claude Code's settings, from every place that it reads them.
import { dirname, join, resolve } from "node:path";
import { agentFolders } from "../../api/early.js";
import { jsonAt, readSource, type SettingsSource, sourcesWith, stringsIn } from "../connect/config-text.js";
import { agentArguments, flagValues } from "../hook/agent-arguments.js";
import { entriesOf, type Places } from "../places.js";

/** Where an administrator's settings and skills are, on Linux and on macOS. */
export const MANAGED_FOLDERS = ["/etc/claude-code", "/Library/Application Support/ClaudeCode"];

export interface ClaudeSettings {
  /** Later ones win. `base` is what a rule's `/path` starts from. */
  sources: (SettingsSource & { base: string })[];
  /** The folder that Claude Code was started in, and its arguments. */
  start: string;
  flags: string[];
}

export function readClaudeSettings(places: Places): ClaudeSettings {
  const { env, project } = places;
  const { claude } = agentFolders(places);
  const start = places.inside?.start ?? resolve(env.CLAUDE_PROJECT_DIR || places.cwd);
  const flags = agentArguments(places, (pid) => String(pid) === env.CLAUDE_PID);
  const file = (name: string, base = dirname(name)) => ({ ...readSource(name), base });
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

export const isOn = ({ sources }: ClaudeSettings, path: string): boolean =>
  sourcesWith(sources, path).at(-1)?.value === true;

/** A list's entries from all sources, which Claude Code joins. */
export const listAt = ({ sources }: ClaudeSettings, path: string): { text: string; base: string }[] =>
  sourcesWith(sources, path).flatMap(({ value, base }) => stringsIn(value).map((text) => ({ text, base })));
