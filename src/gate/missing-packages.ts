// Finds the packages that a skill needs and its sandbox lacks, and the command that installs them.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Caller } from "../consent/index.js";
import type { Environment, PackageRequest } from "../dependencies/index.js";
import { inProject, shellWord } from "../errors.js";
import { BASELINE, type Ecosystem } from "../policy/index.js";
import { askInside, type MissingPackages, type Workload } from "../run/index.js";
import { type Host, resolveNode, resolvePython, withSoundMounts } from "../sandbox/index.js";
import { checkLock, commandForLock, type Skill } from "../skill/index.js";
import { loadResolver, packageAdditions } from "./packages.js";
import type { Examined } from "./permissions.js";

const MAX_NAMED = 10;
/** A guess from an import has the module's name, which its distribution may not. So both are listed. */
const LIST_PACKAGES = `
import importlib.metadata, pkgutil, re
names = [found.metadata["Name"] or "" for found in importlib.metadata.distributions()]
for name in names + [module.name for module in pkgutil.iter_modules()]:
    print(re.sub(r"[-_.]+", "-", name).lower())`;
const STARTS: Record<Ecosystem, RegExp> = {
  python: /\bpython|\.(py|sh)\b/,
  node: /\bnode\b|\.([cm]?[jt]s|sh)\b/,
};

/** Asked in a sandbox, because the interpreter may be a project's and runs its start-up files. */
async function pythonPackages(host: Host, environments: Environment[]): Promise<string[]> {
  const python = await resolvePython(host);
  if (python === undefined) return [];
  const additions = [...packageAdditions(environments, 3), withSoundMounts(python, host)];
  const command = [python.program, "-c", LIST_PACKAGES];
  return askInside(host, { command, permissions: BASELINE, additions, level: 3 });
}

export async function absentPackages(
  host: Host,
  skill: Skill,
  environments: Environment[],
  requests: PackageRequest[],
): Promise<PackageRequest[]> {
  const python = requests.some(({ ecosystem }) => ecosystem === "python")
    ? await pythonPackages(host, environments)
    : [];
  const modules = [
    ...environments.flatMap(({ node }) => node ?? []),
    ...[skill.root, host.project].map((folder) => join(folder, "node_modules")),
    ...(resolveNode(host).searchPaths?.NODE_PATH ?? []),
  ];
  return requests.filter(({ ecosystem, name }) =>
    ecosystem === "python"
      ? !python.includes(name)
      : !modules.some((folder) => existsSync(join(folder, name))),
  );
}

/** The skill declares or imports it. The others are named only by its instructions. */
export const isNeeded = ({ suggested, from }: PackageRequest): boolean =>
  !suggested || from.startsWith("imported");

/** A name that looks like a popular one is left out of the command, so that following advice never accepts it. */
export async function installCommand(
  caller: Caller,
  skill: Skill,
  requests: PackageRequest[],
): Promise<string> {
  const { own } = checkLock(skill, { project: caller.project, home: caller.userHome });
  const command = own
    ? commandForLock(own.scope, `update ${shellWord(own.name)}`)
    : inProject(caller.project, `cordon add ${shellWord(skill.path)}`);
  const suspect = (await loadResolver()).checkPackages(requests).filter(({ kind }) => kind !== "unlisted");
  const names = requests.map(({ name }) => name).filter((name) => !suspect.some((one) => one.name === name));
  return names.length > 0 ? `${command} --allow-package=${names.join(",")}` : command;
}

/** Whether the workload could have failed for want of this package. */
function mayUse(workload: Workload, { ecosystem, from, suggested }: PackageRequest): boolean {
  const words = workload.tool ? workload.tool.file : workload.command.join(" ");
  // uv installs what a script's own metadata lists.
  if (!suggested && from.endsWith(".py") && /\buv\b/.test(words)) return false;
  return STARTS[ecosystem].test(words);
}

/** For a run that has failed. It rests on the scan and on what the sandbox has, and never on what the run printed. */
export async function missingPackagesOf(
  caller: Caller,
  { workload, host, packages, scan }: Examined,
): Promise<MissingPackages | undefined> {
  const { skill } = workload;
  if (skill === undefined || scan.capabilities === undefined || workload.trial) return undefined;
  const { requests } = (await loadResolver()).findPackages(skill, scan.capabilities.imports);
  const used = requests.filter((request) => mayUse(workload, request));
  const absent = await absentPackages(host, skill, packages.environments, used);
  const areNeeded = absent.some(isNeeded);
  const named = (areNeeded ? absent.filter(isNeeded) : absent).slice(0, MAX_NAMED);
  if (named.length === 0) return undefined;
  return { names: named.map(({ name }) => name), areNeeded, fix: await installCommand(caller, skill, named) };
}
