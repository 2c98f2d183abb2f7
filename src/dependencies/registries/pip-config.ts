// Reads pip's settings as pip does. Asking pip would add a second to every run that may use a registry.
import { existsSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { homeFolders } from "../../config/index.js";
import { type InstallHost, installerVariables, programsOnPath, sandboxPython } from "../installer.js";
import { readSettingsFile, unreadable } from "./settings-files.js";

const VARIABLES = ":env:";
/** A later one overrides an earlier one, whichever files they are in. */
const SECTIONS = ["DEFAULT", "global", "download", "install", VARIABLES];

type Entry = { section: string; name: string; value: string };

const optionName = (written: string): string =>
  written.trim().toLowerCase().replaceAll("_", "-").replace(/^--/, "");

export function configFolders(env: NodeJS.ProcessEnv): { system: string[]; user: string } {
  return {
    system: (env.XDG_CONFIG_DIRS || "/etc/xdg").split(delimiter),
    user: env.XDG_CONFIG_HOME || join(homeFolders(env).userHome, ".config"),
  };
}

/** A line that is indented further continues a value. One that is passed over could have named the user's index. */
function entriesIn(file: string): Entry[] {
  const entries: Entry[] = [];
  let [section, depth] = ["", Number.POSITIVE_INFINITY];
  for (const [at, line] of readSettingsFile(file)
    .split(/\r\n?|\n/)
    .entries()) {
    if (/^\s*([#;]|$)/.test(line)) continue;
    const [last, indent] = [entries.at(-1), line.search(/\S/)];
    const [, heading, name, value = ""] = /^(?:\[(.+)\]|([^=:]+)[=:](.*))/.exec(line.trim()) ?? [];
    if (last && indent > depth) last.value = `${last.value} ${line.trim()}`.trim();
    else if (heading) [section, depth] = [heading, Number.POSITIVE_INFINITY];
    else if (name && section) {
      entries.push({ section, name: optionName(name), value: value.trim() });
      depth = indent;
    } else throw unreadable(file, `line ${at + 1} is not a setting in a section`);
  }
  return entries;
}

/** The machine's files, the user's, that of the Python or its environment, and the one that a variable names. */
async function settingsFiles(host: InstallHost, env: NodeJS.ProcessEnv): Promise<string[]> {
  const named = env.PIP_CONFIG_FILE;
  // pip takes this value to mean that it should read no file at all.
  if (named === "/dev/null") return [];
  const { userHome } = homeFolders(env);
  const { system, user } = configFolders(env);
  const python = (await sandboxPython(host)) ?? programsOnPath(host, "python3")[0];
  const users = [
    join(userHome, ".pip"),
    join(user, "pip"),
    join(userHome, "Library/Application Support/pip"),
  ];
  const folders = [
    ...[...system, "/Library/Application Support", "/opt/homebrew/share"].map((folder) =>
      join(folder, "pip"),
    ),
    "/etc",
    ...(named && existsSync(named) ? [] : users),
    ...(python ? [dirname(dirname(python))] : []),
  ];
  return [...folders.map((folder) => join(folder, "pip.conf")), named || []].flat();
}

/** The value of each option that the user's files and variables set for installing. */
export async function readPipConfig(host: InstallHost): Promise<Map<string, string>> {
  const env = installerVariables(host);
  const variables = Object.entries(env).flatMap(([name, value = ""]) =>
    /^PIP_(?!(VERSION|HELP)$)/.test(name)
      ? { section: VARIABLES, name: optionName(name.slice("PIP_".length)), value }
      : [],
  );
  const entries = [...(await settingsFiles(host, env)).flatMap(entriesIn), ...variables];
  const valuesIn = (wanted: string) =>
    new Map(entries.filter(({ section }) => section === wanted).map(({ name, value }) => [name, value]));
  // An empty value undoes that of an earlier file, and not that of an earlier section.
  return new Map(SECTIONS.flatMap((section) => [...valuesIn(section)].filter(([, value]) => value !== "")));
}
