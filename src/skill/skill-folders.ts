// Where skills are installed. The hook imports this file, so it loads no library.
import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { agentFolders } from "../config/agent-folders.js";

const STICKY = 0o1000;

const skillsOf = (...agents: string[]): string[] => agents.map((agent) => `${agent}/skills`);
const IN_BOTH = skillsOf(".agents", ".claude", ".codex", ".cursor", ".gemini");
const IN_HOME = [...IN_BOTH, ...skillsOf(".copilot", ".config/opencode", ".openclaw")];

/** The folders in a project from which agent programs load skills. Earlier ones win. */
export const AGENT_SKILL_FOLDERS = [...IN_BOTH, ...skillsOf(".github", ".opencode")];
const IN_PROJECT = [...AGENT_SKILL_FOLDERS, ".skills", "skills"];

export interface Bases {
  project: string;
  home: string;
  /** What a relative path to a skill starts from. Default: the project. */
  cwd?: string;
  /** Variables such as `CLAUDE_CONFIG_DIR` move an agent program's own folder. */
  env?: NodeJS.ProcessEnv;
  /** Present when an agent asks from inside its sandbox. */
  agentView?: Record<"sees" | "canChange" | "isNewInProject", (path: string) => boolean>;
}

export const withAncestors = (path: string): string[] =>
  dirname(path) === path ? [path] : [path, ...withAncestors(dirname(path))];

const inside = (base: string, folders: string[]): string[] => folders.map((folder) => resolve(base, folder));
const realOrSame = (path: string): string => (existsSync(path) ? realpathSync.native(path) : path);

function userSkillFolders({ home, env = {} }: Pick<Bases, "home" | "env">): string[] {
  const { claude, codex, gemini, opencode, openclaw } = agentFolders({ env, userHome: home });
  return inside(home, [...IN_HOME, ...skillsOf(claude, codex, gemini, opencode, openclaw)]);
}

/**
 * `start` and the folders above it that could be its project, nearest first. They end below the home folder, and
 * below a folder that others share or own. An agent program's own folder holds its keys, so it is never one.
 */
export function ownFoldersFrom(start: string, user: Pick<Bases, "home" | "env">): string[] {
  const homes = [user.home, realOrSame(user.home)].flatMap(withAncestors);
  const folders = withAncestors(start).filter((folder) => existsSync(folder));
  const stats = folders.map((folder) => statSync(folder));
  const owners = [stats[0]?.uid, process.geteuid?.()];
  const end = stats.findIndex(
    ({ uid, mode }, index) => homes.includes(folders[index] ?? "") || mode & STICKY || !owners.includes(uid),
  );
  const agents = userSkillFolders(user).map((folder) => realOrSame(dirname(folder)));
  return folders.slice(0, end < 0 ? undefined : end).filter((folder) => !agents.includes(folder));
}

/** The folders above a project, up to the top of its git repository. Agent programs load their skills too. */
export function enclosingFolders(bases: Bases): string[] {
  const project = resolve(bases.project);
  const isTop = (folder: string): boolean => existsSync(join(folder, ".git"));
  if (isTop(project) || !withAncestors(project).some(isTop)) return [];
  const above = ownFoldersFrom(project, bases).filter((folder) => folder !== project);
  return above.slice(0, above.findIndex(isTop) + 1);
}

/**
 * Skills are found in the project, then in the agents' folders of its parents up to the top of its git
 * repository, then in your home. Earlier folders win. Variables such as `CLAUDE_CONFIG_DIR` and `CODEX_HOME`
 * add the folders that they name. A skill argument with a slash is a path; a bare word is an installed skill,
 * or else a folder in the current one.
 */
export function skillFolders(bases: Bases): string[] {
  return [
    ...new Set([
      ...inside(bases.project, IN_PROJECT),
      ...enclosingFolders(bases).flatMap((folder) => inside(folder, AGENT_SKILL_FOLDERS)),
      ...userSkillFolders(bases),
    ]),
  ];
}

/** The outermost folder such as `.claude/skills` that holds `path`, in whichever project it lies. */
export function agentSkillFolderOf(path: string): string | undefined {
  return withAncestors(path).findLast((folder) =>
    AGENT_SKILL_FOLDERS.some((name) => folder.replaceAll("\\", "/").endsWith(`/${name}`)),
  );
}
