// Where skills are installed. The hook imports this file, so it loads no library.
import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { agentFolders } from "../config/agent-folders.js";

const skillsOf = (...agents: string[]): string[] => agents.map((agent) => `${agent}/skills`);
const IN_BOTH = skillsOf(".agents", ".claude", ".codex", ".cursor", ".gemini");
const IN_HOME = [...IN_BOTH, ...skillsOf(".copilot", ".config/opencode", ".openclaw")];

/** The folders in a project from which agent programs load skills. Earlier ones win. */
export const AGENT_SKILL_FOLDERS = [...IN_BOTH, ...skillsOf(".github", ".opencode")];

export interface Bases {
  project: string;
  home: string;
  /** What a relative path to a skill starts from. Default: the project. */
  cwd?: string;
  /** Variables such as `CLAUDE_CONFIG_DIR` move an agent program's own folder. */
  env?: NodeJS.ProcessEnv;
}

export const withAncestors = (path: string): string[] =>
  dirname(path) === path ? [path] : [path, ...withAncestors(dirname(path))];

/** The folders above a project, up to the top of its git repository. Agent programs load their skills too. */
export function enclosingFolders({ project, home }: Bases): string[] {
  const above = withAncestors(resolve(project));
  const top = above.findIndex((folder) => folder === home || existsSync(join(folder, ".git")));
  return above[top] === home ? [] : above.slice(1, top + 1);
}

/** Every folder that is searched for skills, whether it exists or not. Earlier ones win. */
export function skillFolders(bases: Bases): string[] {
  const { project, home, env = {} } = bases;
  const { claude, codex, gemini, opencode, openclaw } = agentFolders({ env, userHome: home });
  const inside = (base: string, folders: string[]) => folders.map((folder) => resolve(base, folder));
  return [
    ...new Set([
      ...inside(project, [...AGENT_SKILL_FOLDERS, ".skills", "skills"]),
      ...enclosingFolders(bases).flatMap((folder) => inside(folder, AGENT_SKILL_FOLDERS)),
      ...inside(home, [...IN_HOME, ...skillsOf(claude, codex, gemini, opencode, openclaw)]),
    ]),
  ];
}

/** The outermost folder such as `.claude/skills` that holds `path`, in whichever project it lies. */
export function agentSkillFolderOf(path: string): string | undefined {
  return withAncestors(path).findLast((folder) =>
    AGENT_SKILL_FOLDERS.some((name) => folder.replaceAll("\\", "/").endsWith(`/${name}`)),
  );
}
