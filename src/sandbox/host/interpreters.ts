import {
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  statSync,
} from "node:fs";
import { basename, delimiter, dirname, isAbsolute, join, resolve } from "node:path";
import { orUndefined } from "../../errors.js";
import { isWithin } from "../../policy/index.js";
import { ON_MACOS } from "../platform.js";
import type { Addition, Host, ReadMount } from "../request.js";
import { behindNixWrapper } from "./nixos.js";
import { belongsToProject, entriesOnTheWay, findProgram, pathFolders } from "./programs.js";
import { followShim } from "./shims.js";

/** An interpreter, and what a sandbox needs in order to run it with its installed libraries. */
export interface Interpreter extends Addition {
  program: string;
  /** The file that `program` led to when it was found, such as the Python behind a virtual environment. */
  realProgram?: string;
}

const MAX_LINK_HOPS = 16;
const MAX_SETTINGS_BYTES = 65_536;
/** How Homebrew, Xcode and python.org install Python on a Mac. */
const FRAMEWORK = /\/Python3?\.framework\/Versions\/([^/]+)/;

const PACKAGE_FOLDER = /^((site|dist)-packages|node_modules)$/;

const read = (path: string): ReadMount => ({ kind: "read", path, source: path });
const entries = (folder: string): string[] => (existsSync(folder) ? readdirSync(folder) : []);
const prefixOf = (program: string): string => dirname(dirname(program));

const isLinkToLib = (path: string): boolean =>
  lstatSync(path).isSymbolicLink() && readlinkSync(path) === "lib";

/** Only the parts that hold code: a prefix such as `~/.local` also holds the user's data. */
export function installation(prefix: string): NonNullable<Addition["mounts"]> {
  const conda = existsSync(join(prefix, "conda-meta")) ? ["share", "ssl", "fonts", "etc/fonts"] : [];
  const framework = FRAMEWORK.test(prefix) ? ["Python", "Python3", "Resources", "etc/openssl"] : [];
  return ["bin", "lib", "lib64", "libexec", "pyvenv.cfg", ...conda, ...framework]
    .map((part) => join(prefix, part))
    .filter(existsSync)
    .map((path) => (isLinkToLib(path) ? { kind: "link", path, target: "lib" } : read(path)));
}

export const hasStandardLibrary = (prefix: string): boolean =>
  ["lib", "lib64"].some((lib) =>
    entries(join(prefix, lib)).some(
      (name) => name.startsWith("python3") && existsSync(join(prefix, lib, name, "os.py")),
    ),
  );

export const isVirtualEnvironment = (prefix: string): boolean => existsSync(join(prefix, "pyvenv.cfg"));

/** The installation that a virtual environment's settings name. One made with --copies has no other way to it. */
export function basePrefixOf(environment: string): string | undefined {
  const file = join(environment, "pyvenv.cfg");
  const stats = statSync(file);
  if (!stats.isFile() || stats.size > MAX_SETTINGS_BYTES) return undefined;
  const home = /^home\s*=\s*(\/.*?)\s*$/m.exec(readFileSync(file, "utf8"))?.[1];
  return home && dirname(home);
}

/** The package folders that a search-path variable names. Anything else in it could be any of the user's files. */
function packageFolders(value: string | undefined): string[] {
  return (value ?? "")
    .split(delimiter)
    .filter((path) => isAbsolute(path) && PACKAGE_FOLDER.test(basename(path)))
    .map((path) => resolve(path))
    .filter(existsSync);
}

/** The program, then each link's target in turn. */
function linkChain(program: string): string[] {
  const chain = [program];
  for (let hop = program; chain.length < MAX_LINK_HOPS && lstatSync(hop).isSymbolicLink(); chain.push(hop)) {
    hop = resolve(realpathSync(dirname(hop)), readlinkSync(hop));
  }
  return chain;
}

function pythonMounts(program: string): NonNullable<Addition["mounts"]> {
  const mounts = linkChain(program).flatMap((hop): NonNullable<Addition["mounts"]> => {
    const prefix = prefixOf(hop);
    if (isVirtualEnvironment(prefix) || hasStandardLibrary(prefix)) return installation(prefix);
    return [{ kind: "link", path: hop, target: realpathSync(hop) }];
  });
  if (!isVirtualEnvironment(prefixOf(program))) return mounts;
  const base = basePrefixOf(prefixOf(program));
  return base && hasStandardLibrary(base) ? [...mounts, ...installation(base)] : mounts;
}

/** The `python3` that the user's shell would start. Nothing from the project is run to find it. */
export async function resolvePython(host: Host): Promise<Interpreter | undefined> {
  const found = findProgram("python3", pathFolders(host.env));
  // With no developer tools behind it, a Mac's shim opens a window that offers them.
  if (found === undefined || (ON_MACOS && found === "/usr/bin/python3" && !hasStandardLibrary("/usr")))
    return undefined;
  let program = found;
  if (!isVirtualEnvironment(prefixOf(found))) {
    program = realpathSync(found);
    if (!hasStandardLibrary(prefixOf(program))) {
      if (belongsToProject(found, host)) return undefined;
      program = await followShim(found, host);
    }
  }

  const unwrapped = behindNixWrapper(program);
  program = unwrapped?.program ?? program;

  const framework = FRAMEWORK.exec(program)?.[1];
  const userBase =
    host.env.PYTHONUSERBASE ?? join(host.userHome, framework ? `Library/Python/${framework}` : ".local");
  const userPackages = entries(join(userBase, "lib")).filter((name) => /^python(3|$)/.test(name));
  const extra = [...packageFolders(host.env.PYTHONPATH), ...packageFolders(unwrapped?.packages)];
  return {
    program,
    realProgram: realpathSync(program),
    mounts: [
      ...pythonMounts(program),
      ...[...userPackages.map((name) => join(userBase, "lib", name)), ...extra].map(read),
    ],
    env: userPackages.length > 0 ? { PYTHONUSERBASE: userBase } : {},
    searchPaths: { PATH: [dirname(program)], PYTHONPATH: extra },
  };
}

/** The Node that runs Cordon, with the packages installed globally for it. */
export function resolveNode(host: Host): Interpreter {
  const program = process.execPath;
  const prefix = prefixOf(program);
  const globalFolders = [dirname(program), ...pathFolders(host.env)]
    .map((bin) => join(dirname(bin), "lib/node_modules"))
    .filter(existsSync);
  const modules = [...new Set([...packageFolders(host.env.NODE_PATH), ...globalFolders])];
  return {
    program,
    mounts: [
      ...(existsSync(join(prefix, "include/node")) ? installation(prefix) : [read(program)]),
      ...modules.map(read),
    ],
    searchPaths: { PATH: [dirname(program)], NODE_PATH: modules },
  };
}

/** Whether a path that a run could have redirected still leads to what its name says: packages, or a part of a Python. */
function isWhatItsNameSays(source: string, host: Host): boolean {
  const real = realpathSync.native(source);
  const entries = real === source ? [source] : entriesOnTheWay(source);
  // Cordon's folder has the homes and other folders in which runs write whatever they like.
  if (entries.some((entry) => isWithin(entry, host.cordonHome))) return false;
  if (real === source || !entries.some((entry) => belongsToProject(entry, host))) return true;
  const isPart = isVirtualEnvironment(dirname(real)) || hasStandardLibrary(dirname(real));
  return basename(real) === basename(source) && (isPart || PACKAGE_FOLDER.test(basename(real)));
}

/**
 * Leaves out the mounts that an earlier run could have pointed at other files, as with a link in an active `.venv`.
 * `canChange` is given beside a running agent, which could also make a link just after this check, and so nothing that
 * it can change is mounted.
 */
export function withSoundMounts(
  found: Interpreter,
  host: Host,
  canChange?: (path: string) => boolean,
): Interpreter {
  const isSound = (source: string) =>
    isWhatItsNameSays(source, host) && !(canChange && entriesOnTheWay(source).some(canChange));
  const mounts = found.mounts?.filter(
    (mount) => mount.kind !== "read" || orUndefined(() => isSound(mount.source)),
  );
  return { ...found, mounts };
}

/** For a sandbox that lacks the project: the Python behind the project's virtual environment, in place of that. */
export function pythonOutsideProject(found: Interpreter, host: Host): Interpreter {
  const { program, realProgram = program, searchPaths } = found;
  if (!belongsToProject(program, host)) return found;
  return { ...found, program: realProgram, searchPaths: { ...searchPaths, PATH: [dirname(realProgram)] } };
}

/** The browsers that Playwright downloaded, which it looks for under the real home folder. */
export function resolveBrowsers(host: Host): Addition {
  const cache = ON_MACOS
    ? join(host.userHome, "Library/Caches")
    : (host.env.XDG_CACHE_HOME ?? join(host.userHome, ".cache"));
  const folder = host.env.PLAYWRIGHT_BROWSERS_PATH ?? join(cache, "ms-playwright");
  if (!isAbsolute(folder) || !existsSync(folder)) return {};
  return { mounts: [read(folder)], env: { PLAYWRIGHT_BROWSERS_PATH: folder } };
}
