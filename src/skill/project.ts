// Which project a folder belongs to. The command line, the hook, the MCP server and the library all ask here.
import { existsSync, realpathSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { homeFolders } from "../config/home-folders.js";
import { AGENT_SKILL_FOLDERS, agentSkillFolderOf, type Bases, withAncestors } from "./skill-folders.js";

const MARKERS = ["cordon.yaml", "cordon.lock", ".git", ...AGENT_SKILL_FOLDERS];
const STICKY = 0o1000;

/**
 * The nearest folder, from the real path `start` upwards, that holds Cordon's files, skills or a git repository.
 * With none, it is `start`. The search stops below the home folder, and below a folder that others share or own.
 */
export function findProject(start: string, home: string): string {
  const homes = withAncestors(existsSync(home) ? realpathSync.native(home) : home);
  const { uid: owner } = statSync(start);
  // An installed skill may be a clone, with a `.git` of its own.
  const installedIn = agentSkillFolderOf(start);
  for (const folder of withAncestors(installedIn ? dirname(installedIn) : start)) {
    const { uid, mode } = statSync(folder);
    if (homes.includes(folder) || mode & STICKY || (uid !== owner && uid !== process.geteuid?.())) break;
    if (MARKERS.some((marker) => existsSync(join(folder, marker)))) return folder;
  }
  return start;
}

/** Where this process is, for a command that opens no store. */
export function currentBases(): Bases {
  const { env } = process;
  const [cwd, home] = [process.cwd(), homeFolders(env).userHome];
  return { project: findProject(cwd, home), cwd, home, env };
}
