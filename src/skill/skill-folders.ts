const CLIENT_FOLDERS = [".agents", ".claude", ".codex", ".cursor", ".gemini"].map(
  (client) => `${client}/skills`,
);

/** Where skills are installed, relative to the project and to the home folder. Earlier ones win. */
export const SKILL_FOLDERS: { project: string[]; home: string[] } = {
  project: [...CLIENT_FOLDERS, ".github/skills", ".opencode/skills", ".skills", "skills"],
  home: [...CLIENT_FOLDERS, ".copilot/skills", ".config/opencode/skills", ".openclaw/skills"],
};

export interface Bases {
  project: string;
  home: string;
}
