// Brings in every program on the user's PATH, read-only, for an agent that may start any of them.
import { readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isProgram } from "../../config/index.js";
import { CordonError, orUndefined } from "../../errors.js";
import { isWithin } from "../../policy/index.js";
import type { Addition, Host } from "../request.js";
import { belongsToProject, pathFolders } from "./programs.js";
import { filesOf, harmlessTester, linksTo, type Mounts, readable, toolchainsOf } from "./user-programs.js";

/** @limit Places from which programs on `PATH` are mounted */
const MAX_MOUNTS = 1_000;
const IN_EVERY_SANDBOX = /^\/(usr|s?bin|opt|nix\/store|home\/linuxbrew\/\.linuxbrew)(\/|$)/;
/** Under WSL the PATH of Windows follows, with thousands of files that cannot run inside. */
const WINDOWS_DRIVE = /^\/mnt\/[a-z]\//;
/** Any other folder, such as `~/Downloads`, may hold more than programs. */
const PROGRAM_FOLDER = /^(\.?s?bin|shims)$/;
/** What pyenv and its family, asdf, mise and Volta keep beside their shims. */
const MANAGER_PARTS = ["bin", "lib", "libexec", "plugins", "version", "versions", "installs", "tools"];

function managerFiles(folder: string, { userHome }: Host): Mounts {
  if (basename(folder) !== "shims" && !isProgram(join(folder, "volta-shim"))) return [];
  // Beside `~/shims` there are only the user's own folders.
  if (isWithin(realpathSync.native(userHome), dirname(folder))) return [];
  return readable(
    ...MANAGER_PARTS.map((part) => join(dirname(folder), part)),
    join(userHome, ".tool-versions"),
  );
}

function programsIn(entry: string, host: Host): Addition[] {
  const folder = realpathSync.native(entry);
  if (IN_EVERY_SANDBOX.test(folder)) return [{ mounts: linksTo(entry) }];
  const whole = PROGRAM_FOLDER.test(basename(folder)) ? readable(folder) : [];
  const additions: Addition[] = [{ mounts: [...linksTo(entry), ...whole, ...managerFiles(folder, host)] }];
  const installations = new Set<string>();
  for (const path of readdirSync(folder).map((name) => join(folder, name))) {
    if (!isProgram(path)) continue;
    const program = realpathSync.native(path);
    if (belongsToProject(path, host)) continue;
    if (program !== path) additions.push({ mounts: linksTo(path) });
    if (IN_EVERY_SANDBOX.test(program)) continue;
    additions.push(toolchainsOf(program, host));
    const files = installations.has(dirname(program)) ? [] : filesOf(program, host);
    if (files.some((mount) => mount.path !== program)) installations.add(dirname(program));
    additions.push({ mounts: files });
  }
  return additions;
}

export function resolvePathPrograms(host: Host): Addition {
  const folders = pathFolders(host.env).filter(
    (folder) => !WINDOWS_DRIVE.test(folder) && !belongsToProject(folder, host),
  );
  // The shell too passes over a folder that is missing or cannot be read.
  const found = folders.flatMap((folder) => orUndefined(() => programsIn(folder, host)) ?? []);
  const byPath = new Map(found.flatMap(({ mounts = [] }) => mounts).map((mount) => [mount.path, mount]));
  const isHarmless = harmlessTester(host);
  const mounts: Mounts = [];
  for (const mount of [...byPath.values()].sort((a, b) => a.path.length - b.path.length)) {
    const isShown = mounts.some(({ kind, path }) => kind === "read" && isWithin(mount.path, path));
    if (isShown || !isHarmless(mount)) continue;
    if (mounts.push(mount) <= MAX_MOUNTS) continue;
    const message = `Nothing was run: the programs on your PATH are in over ${MAX_MOUNTS} places, such as ${mount.path}.`;
    throw new CordonError("LIMIT_EXCEEDED", message, { fix: "Start the agent with a shorter PATH." });
  }
  // The sandbox's PATH has the folders that are in view. These are the ones of which only the programs are.
  const PATH = folders.filter((folder) => mounts.some(({ path }) => dirname(path) === folder));
  return { mounts, env: Object.assign({}, ...found.map(({ env }) => env)), searchPaths: { PATH } };
}
