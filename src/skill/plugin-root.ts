// The folders that a skill's instructions name: its own, and that of the plugin that it came in.
// The hook imports this file, so it loads no library.
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { agentSkillFolderOf, withAncestors } from "./skill-folders.js";

const MANIFESTS = [".claude-plugin/plugin.json", ".codex-plugin/plugin.json", "gemini-extension.json"];
/** Claude Code and Codex install a plugin here, and it need not have a manifest. */
const CACHED = /\/plugins\/cache(\/[^/]+){3}$/;
/** The names by which skills' instructions refer to their own folder. */
export const SKILL_FOLDER_VARIABLES = ["SKILL_DIR", "CLAUDE_SKILL_DIR", "CLAUDE_PLUGIN_ROOT"];

/** The top folder of the nearest plugin that holds `path`. A project's own skills are no plugin's. */
export function pluginRootOf(path: string): string | undefined {
  const installedIn = agentSkillFolderOf(path);
  const folders = withAncestors(path);
  return folders
    .slice(0, installedIn ? folders.indexOf(installedIn) : undefined)
    .find((folder) => CACHED.test(folder) || MANIFESTS.some((name) => existsSync(join(folder, name))));
}

/**
 * What `$CLAUDE_PLUGIN_ROOT` names for a skill. One that was copied out of its plugin still finds its own
 * files.
 * @provides CLAUDE_PLUGIN_ROOT The top of the skill's plugin, or else the skill's folder. For a copied skill
 * that says `$CLAUDE_PLUGIN_ROOT/skills/…`, it is two folders higher.
 */
export function pluginRootFor(skill: { root: string; instructions: string }): string {
  const namesItself = /CLAUDE_PLUGIN_ROOT\}?"?\/skills\//.test(skill.instructions);
  return pluginRootOf(skill.root) ?? (namesItself ? dirname(dirname(skill.root)) : skill.root);
}

/** Whether a skill's instructions name something of its plugin's that lies outside the skill. */
export function usesPluginFiles(instructions: string, pathInPlugin: string): boolean {
  const paths = instructions.matchAll(/(?:PLUGIN_ROOT|extensionPath)\}?"?(\/[\w./-]*)?|(\.\.\/\.\.\/)/g);
  return [...paths].some(([, path, climbs]) => climbs || !`${path}/`.startsWith(`/${pathInPlugin}/`));
}

const NAMES = SKILL_FOLDER_VARIABLES.join("|");

const PLACEHOLDER = new RegExp(`\\{baseDir\\}|\\$\\{(?:${NAMES})\\}|\\$(?:${NAMES})\\b`, "g");

export const expandPlaceholders = (word: string, skillFolder: string, pluginRoot: string): string =>
  word.replace(PLACEHOLDER, (name) => (name.includes("PLUGIN_ROOT") ? pluginRoot : skillFolder));
