import { closeSync, existsSync, lstatSync, openSync, readlinkSync, readSync, realpathSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { isProgram } from "../../config/index.js";
import { orUndefined } from "../../errors.js";
import { isWithin } from "../../policy/index.js";
import { NIXOS_PROGRAMS } from "../../system-path.js";
import { ON_MACOS } from "../platform.js";
import type { Host } from "../request.js";

export const STANDARD_PATH = [
  "/usr/local/bin",
  "/usr/bin",
  "/bin",
  "/usr/local/sbin",
  "/usr/sbin",
  "/sbin",
  NIXOS_PROGRAMS,
];

const MAX_LINK_HOPS = 32;
const MAX_SHEBANG_BYTES = 512;

const DEVELOPER_FOLDERS = [
  "/private/var/db/xcode_select_link",
  "/Applications/Xcode.app/Contents/Developer",
  "/Library/Developer/CommandLineTools",
];

/** On a Mac, where `xcode-select` points. */
export function developerFolder(candidates = DEVELOPER_FOLDERS): string | undefined {
  const found = candidates.find((folder) => existsSync(join(folder, "usr/bin")));
  return found && realpathSync.native(found);
}

/** A Mac's `/usr/bin/git` and `python3` are shims that need caches which no sandbox has, so what they stand for comes first. */
export function pathFolders(env: NodeJS.ProcessEnv, developer = ON_MACOS && developerFolder()): string[] {
  const folders = [...(env.PATH ?? "").split(delimiter).filter(isAbsolute), ...STANDARD_PATH];
  if (developer) folders.splice(folders.indexOf("/usr/bin"), 0, join(developer, "usr/bin"));
  // An application started from the Dock has no Homebrew on its PATH.
  return [...new Set(ON_MACOS ? [...folders, "/opt/homebrew/bin"] : folders)];
}

export function findProgram(name: string, folders: string[]): string | undefined {
  return folders.map((folder) => join(folder, name)).find(isProgram);
}

/** Whether a run, or whoever wrote a cloned project, could have put something at `path`. */
export function belongsToProject(path: string, host: Pick<Host, "project" | "userHome">): boolean {
  if (isWithin(host.userHome, host.project)) return false;
  if (isWithin(path, host.project)) return true;
  if (orUndefined(() => realpathSync.native(path)) === path) return false;
  // A link that only passes through the project, or whose target is not there yet, leads wherever a run wants.
  return entriesOnTheWay(path).some((entry) => isWithin(entry, host.project));
}

/** The `PATH` for a program that Cordon runs outside any sandbox, which may be a script that starts others by name. */
export const pathOutsideProject = (host: Pick<Host, "env" | "project" | "userHome">): string =>
  pathFolders(host.env)
    .filter((folder) => !belongsToProject(folder, host))
    .join(delimiter);

/** Finds a program that Cordon itself will run, outside any sandbox, and so never one from the project. */
export function findHostProgram(
  name: string,
  host: Pick<Host, "env" | "project" | "userHome">,
): string | undefined {
  const isSafe = (path: string): boolean =>
    !belongsToProject(path, host) && !path.includes("/node_modules/.bin/");
  return pathFolders(host.env)
    .map((folder) => join(folder, name))
    .find((path) => isProgram(path) && isSafe(path));
}

/** Each entry that the kernel looks at to resolve `path`. */
export function entriesOnTheWay(path: string): string[] {
  const entries: string[] = [];
  const names = path.split("/");
  // Most paths pass through no link, which one call shows.
  if (orUndefined(() => realpathSync.native(path)) === path && path !== "/")
    return names.map((_, index) => names.slice(0, index + 1).join("/") || "/");
  for (let at = "/", hops = 0, name = names.shift(); name !== undefined; name = names.shift()) {
    const entry = join(at, name);
    const stats = orUndefined(() => lstatSync(entry, { throwIfNoEntry: false }));
    if (stats === undefined || hops > MAX_LINK_HOPS) break;
    if (!stats.isSymbolicLink()) {
      at = realpathSync.native(entry);
      entries.push(at);
      continue;
    }
    const target = readlinkSync(entry);
    entries.push(entry);
    names.unshift(...target.split("/"));
    hops += 1;
    if (isAbsolute(target)) at = "/";
  }
  return entries;
}

/** The words after a script's `#!`. None for any other program, or for one that can be run but not read. */
export function shebangOf(file: string): string[] {
  const start = Buffer.alloc(MAX_SHEBANG_BYTES);
  const fd = orUndefined(() => openSync(file, "r"));
  if (fd === undefined) return [];
  try {
    const line = /^#![ \t]*(\/[^\r\n]+)/.exec(start.toString("utf8", 0, readSync(fd, start)))?.[1];
    return line?.trim().split(/\s+/) ?? [];
  } finally {
    closeSync(fd);
  }
}
