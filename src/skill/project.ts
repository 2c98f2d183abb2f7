// Which project a folder belongs to. The command line, the hook, the MCP server and the library all ask here.
import { existsSync, readdirSync } from "node:fs";
import { dirname, join } from "node:path";
import { homeFolders } from "../config/home-folders.js";
import { yamlSpellings } from "../config/yaml-names.js";
import { orUndefined } from "../errors.js";
import { DENYLIST_FILES } from "../policy/denylist.js";
import { holdsManifest } from "./manifest-names.js";
import { AGENT_SKILL_FOLDERS, agentSkillFolderOf, type Bases, ownFoldersFrom } from "./skill-folders.js";

export const PROJECT_RULES_FILES = [
  ".skilllite-rules.yaml",
  ".cordon-rules.yaml",
  "cordon-rules.yaml",
].flatMap(yamlSpellings);

/** Whatever Cordon reads from the top of a project marks one, so that no such file is passed over in silence. */
const MARKERS = [
  ...["cordon.yaml", "cordon.yml", "cordon.lock", ".git", ".skills"],
  ...AGENT_SKILL_FOLDERS,
  ...PROJECT_RULES_FILES,
  ...DENYLIST_FILES,
];

const isMarked = (folder: string): boolean => MARKERS.some((marker) => existsSync(join(folder, marker)));

function holdsPlainSkills(folder: string): boolean {
  const skills = join(folder, "skills");
  if (agentSkillFolderOf(skills) !== undefined) return false;
  return (orUndefined(() => readdirSync(skills)) ?? []).some((name) => holdsManifest(join(skills, name)));
}

/**
 * The project is the nearest folder, from the current one upwards, that holds `.git`, `cordon.yaml`,
 * `cordon.lock`, a rules file, a denylist or a folder of skills. With none, it is the current folder. The
 * search stops below your home, a shared folder such as `/tmp`, and another user's folder.
 */
export function findProject(start: string, home: string, env: NodeJS.ProcessEnv): string {
  // An installed skill may be a clone with a `.git` of its own, and so may the agent's folder that holds it.
  const installedIn = agentSkillFolderOf(start);
  const folders = ownFoldersFrom(start, { home, env }).filter(
    (folder) => installedIn === undefined || folder.length < dirname(installedIn).length,
  );
  const marked = folders.findIndex(isMarked);
  // A folder named `skills` may be anybody's collection, so it can narrow a project but never widens one.
  return folders.slice(0, marked + 1).find(holdsPlainSkills) ?? folders[marked] ?? start;
}

/** Where this process is, for a command that opens no store. */
export function currentBases(): Bases {
  const { env } = process;
  const [cwd, home] = [process.cwd(), homeFolders(env).userHome];
  return { project: findProject(cwd, home, env), cwd, home, env };
}
