// Brings in programs that are installed outside the system's folders, each with what it needs and nothing beside it.
import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync } from "node:fs";
import { basename, dirname, isAbsolute, join } from "node:path";
import { isProgram } from "../../config/index.js";
import { isWithin, namedPrograms, type Permissions } from "../../policy/index.js";
import { INSIDE } from "../plan.js";
import type { Addition, Host } from "../request.js";
import { basePrefixOf, hasStandardLibrary, installation, isVirtualEnvironment } from "./interpreters.js";
import { onNixos, storePathOf } from "./nixos.js";
import { belongsToProject, entriesOnTheWay, findProgram, pathFolders, shebangOf } from "./programs.js";
import { credentialPaths, realEntry } from "./shared-folders.js";
import { programBehindShim } from "./shims.js";

export type Mounts = NonNullable<Addition["mounts"]>;

/** @limit Your own programs in a run, with their interpreters */
const MAX_PROGRAMS = 256;
/** @limit uv's Pythons in a run */
const MAX_UV_PYTHONS = 16;

/** Programs that do their work by starting others. */
const COMPANIONS = new Map([
  ["uvx", ["uv"]],
  ["cargo", ["rustc", "rustdoc", "rustfmt", "rustup"]],
]);

/** Each marks a folder that holds one installation and none of the user's files: Node, conda, a JDK, Go and Ruby. */
const INSTALLATION_MARKS = ["include/node", "conda-meta", "lib/modules", "pkg/tool", "lib/ruby"];
const WHOLE_INSTALLATION = ["lib/modules", "pkg/tool"];
const RUSTUP_PARTS = ["toolchains", "settings.toml", "update-hashes"];
const HOMEBREW_PARTS = ["Cellar", "opt", "lib", "share"];

export const readable = (...paths: string[]): Mounts =>
  paths.filter(existsSync).map((path) => ({ kind: "read", path, source: path }));

/** The links through which `path` is reached, so that it leads to the same file inside. */
export const linksTo = (path: string): Mounts =>
  entriesOnTheWay(path)
    .filter((entry) => lstatSync(entry).isSymbolicLink())
    .map((entry) => ({ kind: "link", path: entry, target: readlinkSync(entry) }));

const realHome = ({ userHome }: Host): string => realEntry(userHome)[0]?.path ?? userHome;

/** The `bin` and `lib` of these hold everything that the user has installed, and not one program. */
const isCommonPrefix = (prefix: string, host: Host): boolean =>
  isWithin(join(realHome(host), ".local"), prefix);

/** The installation that a virtual environment was made from. Its settings may be a project's, so they are checked. */
function basePython(environment: string, host: Host): Mounts {
  const base = basePrefixOf(environment);
  const names = [join(environment, "bin/python"), ...(base ? [join(base, "bin/python3")] : [])];
  return names.filter(isProgram).flatMap((name) => {
    const program = realpathSync.native(name);
    const prefix = dirname(dirname(program));
    if (!/^(python|pypy)/.test(basename(program)) || !hasStandardLibrary(prefix)) return [];
    // A run can hand files over to /tmp, and so make that look like an installation.
    if (belongsToProject(prefix, host) || prefix === realpathSync.native("/tmp")) return [];
    const libraries = () =>
      readdirSync(join(prefix, "lib")).flatMap((part) =>
        /^(lib)?python3/.test(part) ? join(prefix, "lib", part) : [],
      );
    const parts = isCommonPrefix(prefix, host)
      ? readable(program, ...libraries())
      : [...installation(prefix), ...readable(join(prefix, "include"))];
    // A part that is a link could lead to the folder around it, with whatever else is there.
    const isReal = (mount: Mounts[number]): boolean =>
      mount.kind !== "read" || realpathSync.native(mount.source) === mount.source;
    return [...linksTo(name), ...parts.filter(isReal)];
  });
}

/** The files that a program is made of, judged by how its installer lays them out. */
export function filesOf(program: string, host: Host): Mounts {
  const [, modules, name] = /^(.*?\/node_modules)\/((?:@[^/]+\/)?[^/]+)\//.exec(program) ?? [];
  // npm keeps a global package's dependencies inside it, where pnpm, Yarn and Bun put them beside it.
  if (modules && name) return readable(modules.endsWith("/lib/node_modules") ? join(modules, name) : modules);
  const homebrew = /^(.*)\/Cellar\//.exec(program)?.[1];
  if (homebrew) return readable(...HOMEBREW_PARTS.map((part) => join(homebrew, part)));

  const prefix = dirname(dirname(program));
  const has = (part: string): boolean => existsSync(join(prefix, part));
  if (basename(dirname(program)) !== "bin" || isCommonPrefix(prefix, host)) return readable(program);
  if (isVirtualEnvironment(prefix)) return [...installation(prefix), ...basePython(prefix, host)];
  if (WHOLE_INSTALLATION.some(has)) return readable(prefix);
  const isInstallation = INSTALLATION_MARKS.some(has) || hasStandardLibrary(prefix);
  return isInstallation ? installation(prefix) : readable(program);
}

/** rustup and uv keep the compilers and interpreters that they start in a folder of their own. */
export function toolchainsOf(program: string, host: Host): Addition {
  const { env } = host;
  const folderIn = (value: string | undefined, usual: string): string =>
    value && isAbsolute(value) ? value : usual;
  if (/^(rustup|cargo|rustc)$/.test(basename(program)) && isProgram(join(dirname(program), "rustup"))) {
    const folder = realEntry(folderIn(env.RUSTUP_HOME, join(host.userHome, ".rustup")))[0]?.path;
    if (folder === undefined) return {};
    const mounts = readable(...RUSTUP_PARTS.map((part) => join(folder, part)));
    return { mounts, env: { RUSTUP_HOME: folder } };
  }
  if (basename(program) !== "uv") return {};
  const data = folderIn(env.XDG_DATA_HOME, join(host.userHome, ".local/share"));
  const folder = realEntry(folderIn(env.UV_PYTHON_INSTALL_DIR, join(data, "uv/python")))[0];
  if (!folder?.folder) return {};
  const pythons = readdirSync(folder.path, { withFileTypes: true })
    .filter((entry) => entry.isDirectory() && /^(cpython|pypy)-/.test(entry.name))
    .slice(0, MAX_UV_PYTHONS)
    .map(({ name }) => join(folder.path, name));
  // In the usual place, the folder around them is the skill's own, where uv can install more.
  const isUsual = folder.path === join(realHome(host), ".local/share/uv/python");
  return { mounts: readable(...pythons), env: isUsual ? {} : { UV_PYTHON_INSTALL_DIR: folder.path } };
}

/** The program that a script names on its first line: a path, or through `env`, a name. */
function interpreterOf(script: string): string | undefined {
  const [program, ...words] = shebangOf(script);
  if (program === undefined || basename(program) !== "env") return program;
  return words.find((word) => !word.startsWith("-") && !word.includes("="));
}

/** Wherever a link leads, no program brings credentials, Cordon's folder or the whole home into view. */
export function harmlessTester(host: Host): (mount: Mounts[number]) => boolean {
  const closed = [...credentialPaths(host), host.cordonHome].flatMap(realEntry).map(({ path }) => path);
  return (mount) => {
    if (mount.kind !== "read") return true;
    const real = realpathSync.native(mount.source);
    return !isWithin(realHome(host), real) && !closed.some((path) => isWithin(real, path));
  };
}

/** The programs that `execute` names, as the user's shell would find them. */
export async function resolveUserPrograms(host: Host, { execute }: Permissions): Promise<Addition[]> {
  const wanted = new Set(namedPrograms(execute));
  if (wanted.size === 0) return [];
  const folders = pathFolders(host.env);
  const isHarmless = harmlessTester(host);
  const additions: Addition[] = [];
  // The set grows as companions and interpreters are found.
  for (const name of wanted) {
    const found = isAbsolute(name) ? name : findProgram(name, folders);
    // A run or a cloned project could have made this lead to any file of the user's.
    if (found === undefined || !isProgram(found) || belongsToProject(found, host)) continue;
    // Its folder is on every sandbox's PATH.
    if (!isAbsolute(name) && onNixos() && storePathOf(dirname(found)) && storePathOf(found)) continue;
    const entry = (await programBehindShim(found, host)) ?? found;
    const program = realpathSync.native(entry);
    if (belongsToProject(program, host) || !readable(program).every(isHarmless)) continue;
    // Every sandbox has these as they are.
    if (entry === found && [found, program].every((path) => /^\/(usr|s?bin)\//.test(path))) continue;

    const { mounts = [], env } = toolchainsOf(program, host);
    const files = [...filesOf(program, host), ...mounts].filter(isHarmless);
    const inPlace = join(realpathSync.native(dirname(entry)), basename(entry));
    const isFolderShown = files.some(({ path }) => isWithin(dirname(inPlace), path));
    const isOnPath = isAbsolute(name) || (isFolderShown && inPlace === found);
    // Any other folder of the user's PATH is the skill's own inside, and what it leaves there must not be found.
    const alias: Mounts = isOnPath
      ? []
      : [{ kind: "link", path: join(INSIDE.programs, name), target: isFolderShown ? inPlace : program }];
    additions.push({
      mounts: [...files, ...linksTo(entry), ...alias],
      env,
      searchPaths: { PATH: isOnPath ? [] : [INSIDE.programs] },
    });
    for (const next of [interpreterOf(program) ?? [], COMPANIONS.get(name) ?? []].flat())
      if (wanted.size < MAX_PROGRAMS && (isAbsolute(next) || !next.includes("/"))) wanted.add(next);
  }
  return additions;
}

/** The Python behind each `.venv` or `venv` from the current folder up to the project's. */
export function resolveProjectPythons(host: Host): Addition {
  const mounts: Mounts = [];
  for (let folder = host.cwd; ; folder = dirname(folder)) {
    const at = isWithin(folder, host.project) ? folder : host.project;
    for (const environment of [join(at, ".venv"), join(at, "venv")].filter(isVirtualEnvironment))
      mounts.push(...basePython(environment, host).filter(harmlessTester(host)));
    if (at === host.project) return { mounts };
  }
}
