// The ways in which a skill's instructions name its own folder.

/** The names by which skills' instructions refer to their own folder. */
export const SKILL_FOLDER_VARIABLES = ["SKILL_DIR", "CLAUDE_SKILL_DIR", "CLAUDE_PLUGIN_ROOT"];

const NAMES = SKILL_FOLDER_VARIABLES.join("|");

const PLACEHOLDER = new RegExp(`\\{baseDir\\}|\\$\\{(?:${NAMES})\\}|\\$(?:${NAMES})\\b`, "g");

export const expandPlaceholders = (word: string, skillFolder: string, pluginRoot: string): string =>
  word.replace(PLACEHOLDER, (name) => (name.includes("PLUGIN_ROOT") ? pluginRoot : skillFolder));
