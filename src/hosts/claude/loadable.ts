// Finds the files that Claude Code may load for the name of a skill or a subagent.
import { existsSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { agentFolders, isRecord, peekName, SKIPPED_FOLDERS, withAncestors } from "../../api/index.js";
import { CordonError } from "../../errors.js";
import { readJsonFile, settingIn } from "../connect/config-text.js";
import { flagValues } from "../hook/agent-arguments.js";
import { entriesOf, type Places, withHome } from "../places.js";
import { type ClaudeSettings, listAt, MANAGED_FOLDERS } from "./settings.js";

const MAX_SEARCHED_FOLDERS = 200_000;

/** Every entry below a folder that `isWanted` picks. Links to folders are listed, and not entered. */
function search(top: string, isWanted: (name: string, path: string) => boolean): string[] {
  const found: string[] = [];
  const folders = [top];
  for (const folder of folders) {
    if (folders.length > MAX_SEARCHED_FOLDERS) {
      const message = `${top} has over ${MAX_SEARCHED_FOLDERS} folders to search for skills.`;
      throw new CordonError("LIMIT_EXCEEDED", message, { fix: "Start Claude Code in a smaller folder." });
    }
    for (const entry of entriesOf(folder)) {
      const path = join(folder, entry.name);
      if (isWanted(entry.name, path)) found.push(path);
      else if (entry.isDirectory() && !SKIPPED_FOLDERS.has(entry.name)) folders.push(path);
    }
  }
  return found;
}

/** The `.claude` folders whose skills, commands and subagents load from the start. */
function ownFolders(settings: ClaudeSettings, places: Places): string[] {
  const added = [
    ...flagValues(settings.flags, /^--add-dir$/),
    ...listAt(settings, "permissions.additionalDirectories").map(({ text }) => text),
  ];
  const projects = [
    ...MANAGED_FOLDERS,
    ...[settings.start, places.cwd].flatMap(withAncestors),
    ...added.map((folder) => resolve(settings.start, withHome(folder, places))),
  ];
  return [...new Set([agentFolders(places).claude, ...projects.map((folder) => join(folder, ".claude"))])];
}

/** Each plugin's folders: where it is in a marketplace that is a folder, and its installed copy. */
function plugins({ flags, start }: ClaudeSettings, places: Places): { name: unknown; root: string }[] {
  const folder = places.env.CLAUDE_CODE_PLUGIN_CACHE_DIR || join(agentFolders(places).claude, "plugins");
  const installed = settingIn(readJsonFile(join(folder, "installed_plugins.json")), "plugins");
  const markets = readJsonFile(join(folder, "known_marketplaces.json"));
  const original = (name?: string, market = ""): string[] => {
    const entry = isRecord(markets) ? markets[market] : undefined;
    const place = settingIn(entry, "installLocation");
    if (typeof place !== "string" || settingIn(entry, "source.source") !== "directory") return [];
    const listed = [
      settingIn(readJsonFile(join(place, ".claude-plugin/marketplace.json")), "plugins"),
    ].flat();
    const found = listed.find((plugin) => settingIn(plugin, "name") === name);
    const source = settingIn(found, "source");
    return typeof source === "string" ? [resolve(place, source)] : [];
  };
  const known = [
    ...flagValues(flags, /^--plugin-dir$/).map((given) => ({
      name: basename(given),
      root: resolve(start, given),
    })),
    ...Object.entries(isRecord(installed) ? installed : {}).flatMap(([id, installs]) => {
      const [name, market] = id.split("@");
      const copies = [installs].flat().map((install) => String(settingIn(install, "installPath")));
      return [...original(name, market), ...copies].map((root) => ({ name, root }));
    }),
  ];
  // A plugin's manifest may give it another name than its marketplace does.
  const ownName = (root: string) => settingIn(readJsonFile(join(root, ".claude-plugin/plugin.json")), "name");
  return known.flatMap(({ name, root }) => [name, ownName(root)].map((one) => ({ name: one, root })));
}

const isSkillFile = (name: string): boolean => /^skill\.md$/i.test(name);
const isFile = (path: string): boolean => statSync(path, { throwIfNoEntry: false })?.isFile() === true;
const isNamed = (file: string, name: string): boolean =>
  isSkillFile(basename(file))
    ? basename(dirname(file)) === name || peekName(dirname(file), name) === name
    : basename(file) === `${name}.md`;

const markdownIn = (folder: string): string[] =>
  search(folder, (name, path) => name.endsWith(".md") && isFile(path));

function skillsIn(claudeFolder: string): string[] {
  return entriesOf(join(claudeFolder, "skills")).flatMap(({ name }) => {
    const folder = join(claudeFolder, "skills", name);
    return entriesOf(folder).flatMap((entry) => (isSkillFile(entry.name) ? join(folder, entry.name) : []));
  });
}

/** The Markdown files of the skills and commands that answer to a name such as `pdf`, `/pdf` or `plugin:pdf`. */
export function skillFilesNamed(given: string, settings: ClaudeSettings, places: Places): string[] {
  const parts = given.trim().replace(/^\//, "").split(":");
  const [prefix, name = ""] = [parts.length > 1 ? parts[0] : undefined, parts.at(-1)];
  const named = (files: string[]) =>
    [...new Set(files)].filter((file) => isNamed(file, name) && isFile(file));
  const inFolders = (folders: string[]) =>
    named(folders.flatMap((folder) => [...skillsIn(folder), ...markdownIn(join(folder, "commands"))]));

  const own = inFolders(ownFolders(settings, places));
  if (prefix === undefined && own.some((file) => basename(dirname(file)) === name)) return own;
  const roots = new Set(
    plugins(settings, places).flatMap((plugin) =>
      prefix === undefined || plugin.name === prefix ? plugin.root : [],
    ),
  );
  const inPlugins = named([...roots].flatMap((root) => [...skillsIn(root), ...markdownIn(root)]));
  if (prefix !== undefined && inPlugins.length > 0) return inPlugins;
  // Claude Code also loads the skills of a subfolder once it has read a file there. The home folder is no project.
  const nested =
    places.project === places.userHome ? [] : search(places.project, (entry) => entry === ".claude");
  return [...new Set([...own, ...inFolders(nested), ...inPlugins])];
}

/** The files that define subagents, each of which may have skills loaded for it. */
export function subagentFiles(settings: ClaudeSettings, places: Places): string[] {
  const roots = [...ownFolders(settings, places), ...plugins(settings, places).map(({ root }) => root)];
  return [...new Set(roots)]
    .map((root) => join(root, "agents"))
    .filter(existsSync)
    .flatMap(markdownIn);
}
