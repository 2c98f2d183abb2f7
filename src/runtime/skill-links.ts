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
import { messageOf } from "../errors.js";
import { readConnections } from "./agent-connections.js";
import type { Context } from "./context.js";
import { listFolder } from "./folders.js";
import { sha256 } from "./json-hash.js";

/** One file for each link that Cordon made, so that it never removes one of the user's. */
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
const recordOf = ({ cordonHome }: Context, path: string): string =>
  join(cordonHome, RECORDS, `${sha256(path)}.json`);
const namesIn = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : []);
const isLink = (path: string): boolean =>
  lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink() === true;
const linkText = ({ path, skill }: SkillLink): string => relative(realpathSync(dirname(path)), skill);

/** The folders in which connected programs look for the skills of `root`. */
function linkFolders(context: Context, root: string): string[] {
  const folders = readConnections(context).flatMap(
    ({ skillLinks }) => skillLinks?.[root === context.userHome ? "user" : "project"] ?? [],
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

/**
 * The links that a shared folder should hold. A skill that only came with a
 * clone is left out, because it would reach an agent that works elsewhere.
 */
export async function addedLinks(context: Context, folder: string): Promise<SkillLink[]> {
  const installs = await context.store
    .selectFrom("installs")
    .select("root")
    .distinct()
    .orderBy("root")
    .execute();
  const home = existsSync(context.userHome) ? realpathSync(context.userHome) : context.userHome;
  return installs
    .filter(({ root: skill }) => existsSync(join(skill, "SKILL.md")))
    .map(({ root: skill }) => {
      const root = dirname(dirname(dirname(skill)));
      const path = join(folder, basename(skill));
      return { root: root === home ? context.userHome : root, path, skill, isShared: true };
    });
}

export const leadsToSkill = ({ path, skill }: SkillLink): boolean =>
  existsSync(path) && realpathSync(path) === realpathSync(skill);

/** Removes an empty folder, and then those above it that held nothing else. It stops below `top`. */
export function removeEmptyFolders(folder: string, top: string): void {
  if (!folder.startsWith(top + sep) || isLink(folder) || namesIn(folder).length > 0) return;
  if (existsSync(folder)) rmdirSync(folder);
  removeEmptyFolders(dirname(folder), top);
}

function removeLink(context: Context, link: SkillLink): void {
  if (isLink(link.path) && readlinkSync(link.path) === linkText(link)) {
    rmSync(link.path);
    removeEmptyFolders(dirname(link.path), link.isShared ? context.userHome : link.root);
  }
  rmSync(recordOf(context, link.path), { force: true });
}

function addLink(context: Context, link: SkillLink, folder: string): void {
  if (lstatSync(link.path, { throwIfNoEntry: false })) throw new Error(`${link.path} is in the way`);
  // A cloned repository could point such a folder anywhere.
  const steps = isAbsolute(folder)
    ? []
    : folder.split("/").map((_, index, all) => join(link.root, ...all.slice(0, index + 1)));
  const leaving = steps.find((step) => isLink(step) && !realpathSync(step).startsWith(link.root + sep));
  if (leaving) throw new Error(`${leaving} leads out of the project`);
  mkdirSync(dirname(link.path), { recursive: true });
  replaceFile(recordOf(context, link.path), JSON.stringify(link), 0o600);
  symlinkSync(linkText(link), link.path);
}

/** A link that came with a clone or a moved project has no record, and goes when its skill does. */
function danglingLinks(root: string, folder: string): SkillLink[] {
  return namesIn(resolve(root, folder))
    .map((name) => ({ root, path: resolve(root, folder, name), skill: join(skillsFolderOf(root), name) }))
    .filter(({ path }) => !existsSync(path));
}

const recordedLinks = (context: Context): SkillLink[] =>
  listFolder(context, RECORDS)
    .filter((name) => name.endsWith(".json"))
    .map((name) => JSON.parse(readFileSync(join(context.cordonHome, RECORDS, name), "utf8")));

/** Of two added skills with one name, the one that is linked stays so, and the other follows once it is removed. */
async function syncSharedLinks(context: Context, roots: string[]): Promise<string[]> {
  const folders = new Set(readConnections(context).flatMap(({ skillLinks }) => skillLinks?.shared ?? []));
  const wanted = (await Promise.all([...folders].map((folder) => addedLinks(context, folder)))).flat();
  for (const link of recordedLinks(context).filter(({ isShared }) => isShared)) {
    if (!wanted.some(({ path, skill }) => path === link.path && skill === link.skill))
      removeLink(context, link);
  }
  return wanted.flatMap((link) => {
    try {
      if (!leadsToSkill(link)) addLink(context, link, dirname(link.path));
      return [];
    } catch (error) {
      const warning = `An agent that looks in ${dirname(link.path)} will not see ${link.skill}: ${messageOf(error)}.`;
      return roots.includes(link.root) ? warning : [];
    }
  });
}

/** Makes the links of each project, or of the home folder, match its skills. Gives a warning for each that failed. */
export async function syncSkillLinks(
  context: Context,
  roots = [context.project, context.userHome],
): Promise<string[]> {
  const warnings = await syncSharedLinks(context, roots).catch((error) => [
    `The added skills could not be linked for your agents: ${messageOf(error)}.`,
  ]);
  const recorded = recordedLinks(context).filter(({ isShared }) => !isShared);
  const attempt = (what: string, step: () => void): void => {
    try {
      step();
    } catch (error) {
      warnings.push(`${what}: ${messageOf(error)}.`);
    }
  };
  for (const root of new Set(roots)) {
    attempt(`The skills of ${root} could not be linked for your agents`, () => {
      const folders = linkFolders(context, root);
      const wanted = folders.flatMap((folder) => wantedLinks(root, folder).map((link) => ({ link, folder })));
      const paths = new Set(wanted.map(({ link }) => link.path));
      const unwanted = recorded.filter((link) => link.root === root && !paths.has(link.path));
      for (const link of [...unwanted, ...folders.flatMap((folder) => danglingLinks(root, folder))])
        removeLink(context, link);
      for (const { link, folder } of wanted.filter(({ link }) => !leadsToSkill(link)))
        attempt(`An agent that looks in ${dirname(link.path)} will not see ${link.skill}`, () =>
          addLink(context, link, folder),
        );
    });
  }
  return warnings;
}

/** This project, the home folder, and every project that has had a skill installed or linked. */
export async function rootsWithSkills(context: Context): Promise<string[]> {
  const installs = await context.store.selectFrom("installs").select("root").distinct().execute();
  const projects = installs.map(({ root }) => dirname(dirname(dirname(root))));
  const home = existsSync(context.userHome) ? realpathSync(context.userHome) : context.userHome;
  const all = [
    context.project,
    context.userHome,
    ...projects,
    ...recordedLinks(context).map(({ root }) => root),
  ];
  return [...new Set(all.map((root) => (root === home ? context.userHome : root)))];
}
