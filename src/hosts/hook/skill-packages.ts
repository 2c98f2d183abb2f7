// Which skill has a package that this machine lacks. It only looks at folders, because the hook runs outside every
// sandbox, and starting a project's Python would run that project's start-up files.
import { existsSync } from "node:fs";
import { isBuiltin } from "node:module";
import { basename, dirname, join, resolve } from "node:path";
import {
  type Environment,
  findEnvironment,
  findProgram,
  installedRoot,
  lockedSkill,
  lockScope,
  parseLockedDependencies,
  pathFolders,
  readLock,
  resolvePython,
  withAncestors,
} from "../../api/index.js";
import { CordonError, shellWord } from "../../errors.js";
import { entriesOf, type Places, realPath } from "../places.js";
import type { ScriptLanguage } from "./implied-skill.js";
import { loadedSkills } from "./loaded-skills.js";
import { skillsOnDisk } from "./skill-paths.js";

export interface Need {
  kind: ScriptLanguage | "program";
  name: string;
  /** The folder of the code that needs it. */
  from: string;
}

const hasModule = (folder: string, module: string): boolean =>
  entriesOf(folder).some(({ name }) => name.replace(/(\.py|(\.[\w-]+)?\.so)$/, "") === module);

function pythonFolders(program: string | undefined, { env, userHome, cwd }: Places): string[] {
  const own = program ? [program, realPath(program)].map((path) => dirname(dirname(path))) : [];
  const isVirtual = existsSync(join(own[0] ?? "/", "pyvenv.cfg"));
  const onMac = ["/Library/Python", join(userHome, "Library/Python")].flatMap((folder) =>
    entriesOf(folder).flatMap(({ name }) => [join(folder, name), join(folder, name, "lib/python")]),
  );
  const prefixes = isVirtual
    ? own.slice(0, 1)
    : [...own, ...own.map((prefix) => join(prefix, "local")), env.PYTHONUSERBASE ?? join(userHome, ".local")];
  const libraries = prefixes
    .flatMap((prefix) => [join(prefix, "lib"), join(prefix, "lib64")])
    .flatMap((folder) =>
      entriesOf(folder).flatMap(({ name }) => (/^python3/.test(name) ? join(folder, name) : [])),
    );
  return [
    ...[...libraries, ...(isVirtual ? [] : onMac)].flatMap((folder) =>
      ["", "site-packages", "dist-packages"].map((name) => join(folder, name)),
    ),
    ...(env.PYTHONPATH?.split(":") ?? []).map((folder) => resolve(cwd, folder)),
  ];
}

function isOnMachine({ kind, name, from }: Need, python: string | undefined, places: Places): boolean {
  if (kind === "program") return findProgram(name, pathFolders(places.env)) !== undefined;
  if (kind === "python")
    return [from, ...pythonFolders(python, places)].some((folder) => hasModule(folder, name));
  const folders = [
    ...withAncestors(from).map((folder) => join(folder, "node_modules")),
    ...(places.env.NODE_PATH?.split(":") ?? []),
  ];
  return isBuiltin(name) || folders.some((folder) => existsSync(join(folder, name)));
}

function provides({ python, node }: Environment, { kind, name }: Need): boolean {
  if (kind === "python") return python !== undefined && hasModule(python, name);
  const folders = kind === "node" ? [node] : [python && join(python, "bin"), node && join(node, ".bin")];
  return folders.some((folder) => folder && existsSync(join(folder, name)));
}

async function environmentOf(
  skill: string,
  python: string | undefined,
  places: Places,
): Promise<Environment> {
  const { env, project, userHome, cordonHome } = places;
  const name = basename(skill);
  const scope = [project, userHome, resolve(skill, "../../..")]
    .map((root) => lockScope(root, userHome))
    .find((one) => existsSync(one.lockFile) && installedRoot(one, name) === realPath(skill));
  const locked = scope && lockedSkill(readLock(scope.lockFile), name)?.dependencies;
  const host = { folder: join(cordonHome, "environments"), env, project, python: async () => python };
  return (locked && (await findEnvironment(parseLockedDependencies(locked), host))) ?? {};
}

/** A broken lock or Python is for a skill's own run to report. It must not stop the user's other commands. */
function unlessBroken<T>(work: Promise<T>): Promise<T | undefined> {
  return work.catch((error: unknown) => {
    if (error instanceof CordonError) return undefined;
    throw error;
  });
}

/** Of `skills`, the first among those that have the most of what this machine lacks. */
export async function skillProviding(
  needs: Need[],
  skills: string[],
  places: Places,
): Promise<{ skill: string; names: string[] } | undefined> {
  const host = { ...places, workspaceMode: "auto", copyLimitMb: 0 } as const;
  const python = (await unlessBroken(resolvePython(host)))?.program;
  let best: { skill: string; names: string[] } | undefined;
  for (const skill of skills) {
    const environment = (await unlessBroken(environmentOf(skill, python, places))) ?? {};
    const met = needs.filter((need) => provides(environment, need) && !isOnMachine(need, python, places));
    const names = [...new Set(met.map(({ name }) => name))];
    if (names.length > (best?.names.length ?? 0)) best = { skill, names };
  }
  return best;
}

/** The launcher starts the hook only for output with these words, so it has them too. */
const FAILURES: [Need["kind"], RegExp][] = [
  ["python", /No module named \W{0,2}(\w+)/],
  ["node", /Cannot find (?:module|package) '((?:@[\w.-]+\/)?\w[\w.-]*)/],
  ["program", / (\w[\w.-]{0,99}): command not found$/m],
  ["program", /command not found: (\w[\w.-]*)/],
];

/** After a command has failed for want of a package that an installed skill has, tells the model how to use it. */
export async function hintAfter(output: string, places: Places): Promise<string | undefined> {
  const needs = FAILURES.flatMap(([kind, pattern]) => {
    const name = pattern.exec(output)?.[1];
    return name ? { kind, name, from: places.cwd } : [];
  });
  const skills = needs.length > 0 ? [...loadedSkills(places), ...skillsOnDisk(places)] : [];
  const found = skills.length > 0 ? await skillProviding(needs, skills, places) : undefined;
  if (found === undefined) return undefined;
  const name = shellWord(basename(found.skill));
  return (
    `Cordon installed ${found.names.join(" and ")} for the skill ${name}, in that skill's sandbox only. ` +
    `If this work is for that skill, install nothing, and run it as a command of its own: cordon exec ${name} -- COMMAND. ` +
    "A here-document may follow. Keep scripts and results in the project, since the sandbox has a /tmp of its own."
  );
}
