// Skills are installed in `.agents/skills`. A connected agent program that looks elsewhere gets a link to each.
import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  rmdirSync,
  rmSync,
  symlinkSync,
} from "node:fs";
import { basename, dirname, isAbsolute, join, relative, resolve, sep } from "node:path";
import { replaceFile } from "../config/index.js";
import type { Caller } from "../consent/index.js";
import { messageOf } from "../errors.js";
import { hashJson } from "../hash.js";
import { listFolder, type Stores } from "../store/index.js";
import { readConnections } from "./agent-connections.js";

/**
 * One file for each link that Cordon made, so that it never removes one of the user's.
 * @stores connections/ The connected agents, and the links made for them.
 */
const RECORDS = "connections/links";

export interface SkillLink {
  /** The project, or the home folder, that the skill is installed in. */
  root: string;
  path: string;
  skill: string;
  /** It lies in a folder that holds the skills of every project. */
  isShared?: boolean;
}

const skillsFolderOf = (root: string): string => join(root, ".agents", "skills");
const recordOf = ({ cordonHome }: Stores, path: string): string =>
  join(cordonHome, RECORDS, `${hashJson(path)}.json`);
const namesIn = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : []);
const isLink = (path: string): boolean =>
  lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() === true;
const linkText = ({ path, skill }: SkillLink): string => relative(realpathSync(dirname(path)), skill);

/** The folders in which connected programs look for the skills of `root`. */
function linkFolders(stores: Stores, caller: Caller, root: string): string[] {
  const folders = readConnections(stores).flatMap(
    ({ skillLinks }) => skillLinks?.[root === caller.userHome ? "user" : "project"] ?? [],
  );
  return [...new Set(folders)];
}

/** The links that `folder`, which may be relative to `root`, should hold. */
export function wantedLinks(root: string, folder: string): SkillLink[] {
  const skills = skillsFolderOf(existsSync(root) ? realpathSync(root) : root);
  return namesIn(skills)
    .filter((name) => existsSync(join(skills, name, "SKILL.md")))
    .map((name) => ({ root, path: resolve(root, folder, name), skill: join(skills, name) }));
}

/** The store has real paths, where the home folder may be known by a link. */
const asKnown = (root: string, { userHome }: Caller): string =>
  existsSync(userHome) && root === realpathSync(userHome) ? userHome : root;

/** The folder of each skill that this user has added, with the project or home folder that holds it. */
async function installedSkills({ store }: Stores, caller: Caller) {
  const installs = await store.selectFrom("installs").select("root").distinct().orderBy("root").execute();
  return installs.map(({ root: skill }) => ({
    skill,
    root: asKnown(dirname(dirname(dirname(skill))), caller),
  }));
}

/**
 * The links that a shared folder should hold. A skill that only came with a
 * clone is left out, because it would reach an agent that works elsewhere.
 */
export async function addedLinks(stores: Stores, caller: Caller, folder: string): Promise<SkillLink[]> {
  return (await installedSkills(stores, caller))
    .filter(({ skill }) => existsSync(join(skill, "SKILL.md")))
    .map((link) => ({ ...link, path: join(folder, basename(link.skill)), isShared: true }));
}

export const leadsToSkill = ({ path, skill }: SkillLink): boolean =>
  existsSync(path) && realpathSync(path) === realpathSync(skill);

/** Removes an empty folder, and then those above it that held nothing else. It stops below `top`. */
export function removeEmptyFolders(folder: string, top: string): void {
  if (!folder.startsWith(top + sep) || isLink(folder) || namesIn(folder).length > 0) return;
  if (existsSync(folder)) rmdirSync(folder);
  removeEmptyFolders(dirname(folder), top);
}

function removeLink(stores: Stores, caller: Caller, link: SkillLink): void {
  if (isLink(link.path) && readlinkSync(link.path) === linkText(link)) {
    rmSync(link.path);
    removeEmptyFolders(dirname(link.path), link.isShared ? caller.userHome : link.root);
  }
  rmSync(recordOf(stores, link.path), { force: true });
}

function addLink(stores: Stores, link: SkillLink, folder: string): void {
  if (lstatSync(link.path, { throwIfNoEntry: false })) throw new Error(`${link.path} is in the way`);
  // A cloned repository could point such a folder anywhere.
  const steps = isAbsolute(folder)
    ? []
    : folder.split("/").map((_, index, all) => join(link.root, ...all.slice(0, index + 1)));
  const leaving = steps.find((step) => isLink(step) && !realpathSync(step).startsWith(link.root + sep));
  if (leaving) throw new Error(`${leaving} leads out of the project`);
  mkdirSync(dirname(link.path), { recursive: true });
  replaceFile(recordOf(stores, link.path), JSON.stringify(link), 0o600);
  symlinkSync(linkText(link), link.path);
}

/** A link that came with a clone or a moved project has no record, and goes when its skill does. */
function danglingLinks(root: string, folder: string): SkillLink[] {
  return namesIn(resolve(root, folder))
    .map((name) => ({ root, path: resolve(root, folder, name), skill: join(skillsFolderOf(root), name) }))
    .filter(({ path }) => !existsSync(path));
}

const recordedLinks = (stores: Stores): SkillLink[] =>
  listFolder(stores, RECORDS)
    .filter((name) => name.endsWith(".json"))
    .map((name) => JSON.parse(readFileSync(join(stores.cordonHome, RECORDS, name), "utf8")));

/** Of two added skills with one name, the one that is linked stays so, and the other follows once it is removed. */
async function syncSharedLinks(stores: Stores, caller: Caller, roots: string[]): Promise<string[]> {
  const folders = new Set(readConnections(stores).flatMap(({ skillLinks }) => skillLinks?.shared ?? []));
  const wanted = (await Promise.all([...folders].map((folder) => addedLinks(stores, caller, folder)))).flat();
  for (const link of recordedLinks(stores).filter(({ isShared }) => isShared)) {
    if (!wanted.some(({ path, skill }) => path === link.path && skill === link.skill))
      removeLink(stores, caller, link);
  }
  return wanted.flatMap((link) => {
    try {
      if (!leadsToSkill(link)) addLink(stores, link, dirname(link.path));
      return [];
    } catch (error) {
      const warning = `An agent that looks in ${dirname(link.path)} will not see ${link.skill}: ${messageOf(error)}.`;
      return roots.includes(link.root) ? warning : [];
    }
  });
}

/** Makes the links of each project, or of the home folder, match its skills. Gives a warning for each that failed. */
export async function syncSkillLinks(
  stores: Stores,
  caller: Caller,
  roots = [caller.project, caller.userHome],
): Promise<string[]> {
  const warnings = await syncSharedLinks(stores, caller, roots).catch((error) => [
    `The added skills could not be linked for your agents: ${messageOf(error)}.`,
  ]);
  const recorded = recordedLinks(stores).filter(({ isShared }) => !isShared);
  const attempt = (what: string, step: () => void): void => {
    try {
      step();
    } catch (error) {
      warnings.push(`${what}: ${messageOf(error)}.`);
    }
  };
  for (const root of new Set(roots)) {
    attempt(`The skills of ${root} could not be linked for your agents`, () => {
      const folders = linkFolders(stores, caller, root);
      const wanted = folders.flatMap((folder) => wantedLinks(root, folder).map((link) => ({ link, folder })));
      const paths = new Set(wanted.map(({ link }) => link.path));
      const unwanted = recorded.filter((link) => link.root === root && !paths.has(link.path));
      for (const link of [...unwanted, ...folders.flatMap((folder) => danglingLinks(root, folder))])
        removeLink(stores, caller, link);
      for (const { link, folder } of wanted.filter(({ link }) => !leadsToSkill(link)))
        attempt(`An agent that looks in ${dirname(link.path)} will not see ${link.skill}`, () =>
          addLink(stores, link, folder),
        );
    });
  }
  return warnings;
}

/** This project, the home folder, and every project that has had a skill installed or linked. */
export async function rootsWithSkills(stores: Stores, caller: Caller): Promise<string[]> {
  const known = [...(await installedSkills(stores, caller)), ...recordedLinks(stores)].map(
    ({ root }) => root,
  );
  return [...new Set([caller.project, caller.userHome, ...known].map((root) => asKnown(root, caller)))];
}
