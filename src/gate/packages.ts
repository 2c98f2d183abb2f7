// Brings a locked skill's installed packages into its sandbox.
import { readdirSync } from "node:fs";
import { delimiter, join } from "node:path";
import type { Caller, Concern } from "../consent/index.js";
import type { Environment, InstallHost, LockedDependencies } from "../dependencies/index.js";
import { CordonError, orUndefined } from "../errors.js";
import { hashJson } from "../hash.js";
import { normalisePackageName } from "../policy/index.js";
import type { Services, Workload } from "../run/index.js";
import { type Addition, type Host, resolvePython } from "../sandbox/index.js";
import { commandForLock, type Locked, type LockedSkill, type Skill, sortedJson } from "../skill/index.js";

const INSIDE_PACKAGES = "/run/cordon/packages";
const MAX_NAMED_PACKAGES = 10;

/** Most runs have no packages, and need none of the resolver's parsers. */
export const loadResolver = () => import("../dependencies/index.js");

export function installHost(services: Services, caller: Caller, host: Host): InstallHost {
  const { env, project } = caller;
  const python = async () => {
    services.python ??= resolvePython(host);
    return (await services.python)?.program;
  };
  return {
    /** @stores environments/ Installed Python and npm packages. */
    folder: join(services.cordonHome, "environments"),
    env,
    project,
    python,
  };
}

export interface LockedPackages {
  locked: LockedDependencies;
  /** Packages run with the skill's permissions, so a lock cannot change them under an earlier approval. */
  concern: Concern;
}

/** By the entry's own object, which lasts for as long as the lock is unchanged. */
const parsed = new WeakMap<object, LockedPackages>();

export async function packagesIn({ dependencies }: LockedSkill): Promise<LockedPackages | undefined> {
  if (dependencies === undefined) return undefined;
  const known = parsed.get(dependencies);
  if (known) return known;
  const { lockedRequirements, parseLockedDependencies } = await loadResolver();
  const locked = parseLockedDependencies(dependencies);
  const names = lockedRequirements(locked).map(({ name }) => name);
  const shown =
    names.slice(0, MAX_NAMED_PACKAGES).join(", ") + (names.length > MAX_NAMED_PACKAGES ? ", …" : "");
  const concern = { id: `packages:${hashJson(sortedJson(locked))}`, text: `its locked packages (${shown})` };
  parsed.set(dependencies, { locked, concern });
  return { locked, concern };
}

/** Undefined when the entry has packages and they are not installed. */
export async function environmentOf(entry: LockedSkill, host: InstallHost): Promise<Environment | undefined> {
  const packages = await packagesIn(entry);
  return packages ? (await loadResolver()).findEnvironment(packages.locked, host) : {};
}

export interface Packages {
  environments: Environment[];
  concerns: Concern[];
  /** The host's variables, with the packages' programs on `PATH`. */
  env: NodeJS.ProcessEnv;
}

const programFolders = ({ python, node }: Environment): string[] => [
  ...(python ? [join(python, "bin")] : []),
  ...(node ? [join(node, ".bin")] : []),
];

/** The packages of these entries. A run does not install them, so it is refused if they are not there. */
export async function installedPackages(
  services: Services,
  caller: Caller,
  host: Host,
  locks: Locked[],
): Promise<Packages> {
  const found: Packages = { environments: [], concerns: [], env: caller.env };
  for (const lock of locks) {
    const packages = await packagesIn(lock.entry);
    if (packages === undefined) continue;
    const environment = await environmentOf(lock.entry, installHost(services, caller, host));
    if (environment === undefined) {
      const message = `The locked packages of ${lock.name} are not installed for this machine's Python and Node.js.`;
      throw new CordonError("REQUIREMENT_MISSING", message, { fix: commandForLock(lock.scope, "install") });
    }
    found.environments.push(environment);
    found.concerns.push(packages.concern);
    found.env = { ...found.env, PATH: [...programFolders(environment), found.env.PATH].join(delimiter) };
  }
  return found;
}

/** Mounts environments read-only, ahead of the host's own libraries. The first is the skill's own. */
export function packageAdditions(environments: Environment[], level: number, skill?: Skill): Addition[] {
  const additions = environments.map((real, index): Addition => {
    const mounts: NonNullable<Addition["mounts"]> = [];
    const show = (source: string | undefined, name: string) => {
      // With no sandbox there are no mounts.
      if (source === undefined || level === 1) return source;
      const path = join(INSIDE_PACKAGES, String(index), name);
      mounts.push({ kind: "read", path, source });
      return path;
    };
    const [python, node] = [show(real.python, "site-packages"), show(real.node, "node_modules")];
    const PATH = programFolders({ python, node });
    return {
      mounts,
      searchPaths: { PATH, PYTHONPATH: python ? [python] : [], NODE_PATH: node ? [node] : [] },
    };
  });
  // `import` ignores NODE_PATH and looks in the folders above a script. The root serves an agent's scripts,
  // and the skill's own must not find the project's packages first.
  const source = environments.find(({ node }) => node)?.node;
  const bundled = skill?.files.some(({ path }) => /^node_modules(\/|$)/.test(path));
  const paths = ["/node_modules", ...(skill && !bundled ? [join(skill.root, "node_modules")] : [])];
  return source
    ? [...additions, { mounts: paths.map((path) => ({ kind: "read", path, source })) }]
    : additions;
}

const UV_PIN = /(?:--with|--from|-w)[= ]["']?([\w.-]+)(?:\[[\w,-]*\])?==([\w.]+)(?=$|[\s"'])/g;
const withoutZeros = (version: string): string => version.replace(/(\.0)+$/, "");

/** Locked Python packages come before those that uv fetches, so a command that pins another version goes without them. */
export function environmentsFor({ environments }: Packages, workload: Workload): Environment[] {
  const line = workload.kind === "command" ? workload.command.join(" ") : "";
  const pins = /\buvx?\b/.test(line) ? [...line.matchAll(UV_PIN)] : [];
  if (pins.length === 0) return environments;
  const installed = environments
    .flatMap(({ python }) => (python ? (orUndefined(() => readdirSync(python)) ?? []) : []))
    .map((folder) => /^([^-]+)-([^-]+)\.dist-info$/.exec(folder) ?? []);
  const asksForOther = pins.some(([, name = "", asked = ""]) => {
    const wanted = normalisePackageName("python", name);
    const locked = installed.find(([, other = ""]) => normalisePackageName("python", other) === wanted)?.[2];
    return locked !== undefined && withoutZeros(locked) !== withoutZeros(asked);
  });
  return asksForOther ? environments.map(({ node }) => ({ node })) : environments;
}
