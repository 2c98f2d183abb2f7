// Which installed skill a path belongs to. It runs before every command, so it parses no manifest.
import { existsSync } from "node:fs";
import { basename, join, relative } from "node:path";
import {
  agentFolders,
  agentSkillFolderOf,
  holdsManifest,
  pluginRootOf,
  skillFolders,
  usesPluginFiles,
  withAncestors,
} from "../../api/early.js";
import { entriesOf, isInside, type Places, realPath, textOrNothing } from "../places.js";

/** Inside `cordon agent`, what the agent could have written runs with its own rights, and other projects are not there. */
function isUsable(folder: string, { inside, project, userHome: home, env }: Places): boolean {
  if (inside === undefined) return true;
  const real = realPath(folder);
  const isInstalled = () => skillFolders({ project, home, env }).some((place) => isInside(folder, place));
  return !inside.canChange(real) && (inside.sees(real) || isInstalled());
}

/** Each folder of skills or plugins that exists, and the real place of each that is linked into one. */
function skillPlaces(places: Places): string[] {
  const { env, userHome: home } = places;
  const { claude, codex, gemini } = agentFolders(places);
  const folders = [
    ...[places.project, ...withAncestors(places.cwd)].flatMap((project) =>
      skillFolders({ project, home, env }),
    ),
    ...[join(claude, "plugins"), join(codex, "plugins"), join(gemini, "extensions"), "/etc/codex/skills"],
    ...(places.moreSkillFolders ?? []),
  ];
  return [...new Set(folders)]
    .filter((folder) => existsSync(folder) && isUsable(folder, places))
    .flatMap((folder) => {
      const links = entriesOf(folder).filter((entry) => entry.isSymbolicLink());
      return [folder, realPath(folder), ...links.map(({ name }) => realPath(join(folder, name)))];
    });
}

/** The skills that lie directly in those folders. */
export const skillsOnDisk = (places: Places): string[] =>
  [...new Set(skillPlaces(places))]
    .flatMap((folder) => entriesOf(folder).map(({ name }) => join(folder, name)))
    .filter(holdsManifest);

/** An agent program loads the plugins of a marketplace that is a folder from where they are. */
const isInMarketplace = (folder: string): boolean =>
  withAncestors(folder).some((above) => existsSync(join(above, ".claude-plugin/marketplace.json")));

/** A plugin's shared file belongs to a skill that uses such files, and best to one that names it. */
function skillUsing(file: string, project: string): string | undefined {
  const plugin = existsSync(file) ? pluginRootOf(file) : undefined;
  if (plugin === undefined || isInside(project, plugin)) return undefined;
  const users = entriesOf(join(plugin, "skills")).flatMap(({ name }) => {
    const folder = join(plugin, "skills", name);
    const text = textOrNothing(join(folder, "SKILL.md"));
    return usesPluginFiles(text, relative(plugin, folder)) ? { folder, text } : [];
  });
  return (users.find(({ text }) => text.includes(basename(file))) ?? users[0])?.folder;
}

/** Gives the folder of the nearest skill that holds a path, if an agent program could have loaded that skill. */
export function skillFinder(places: Places): (path: string) => string | undefined {
  // Listing these takes longer with every skill, and most commands never need them.
  let roots: string[] | undefined;
  const isInRoots = (folder: string): boolean => {
    roots ??= skillPlaces(places);
    return roots.some((root) => isInside(folder, root));
  };
  const isSkill = (folder: string): boolean =>
    existsSync(folder) &&
    holdsManifest(folder) &&
    (agentSkillFolderOf(folder) !== undefined ||
      isInRoots(folder) ||
      // A project that is itself a plugin's one skill is being written, not used.
      (!isInside(places.project, folder) && (pluginRootOf(folder) !== undefined || isInMarketplace(folder))));
  // A command's words have most of their folders in common.
  const known = new Map<string, boolean>();
  const isInstalled = (folder: string): boolean => {
    if (!known.has(folder)) known.set(folder, isSkill(folder));
    return known.get(folder) === true;
  };
  return (path) => {
    const real = realPath(path);
    const skill =
      withAncestors(path).find(isInstalled) ??
      withAncestors(real).find(isInstalled) ??
      skillUsing(real, places.project);
    return skill !== undefined && isUsable(skill, places) ? skill : undefined;
  };
}
