// NixOS keeps every program in /nix/store, which all sandboxes can read, and reaches them through chains of links.
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { isProgram } from "../../config/index.js";
import { orUndefined } from "../../errors.js";
import { NIXOS_PROGRAMS } from "../../system-path.js";
import { ON_MACOS } from "../platform.js";
import type { Addition, Host } from "../request.js";
import { belongsToProject, findProgram, pathFolders } from "./programs.js";

/** The system's programs are reached through the first, and its certificates and settings through the second. */
const LINKS_TO_STORE = ["/run/current-system", "/etc/static"];
/** Scripts name these by their usual paths, and so does Cordon's own client. */
const USUAL_PROGRAMS = ["sh", "bash", "env", "perl", "python3"];

export const onNixos = (): boolean => !ON_MACOS && existsSync(NIXOS_PROGRAMS);

/** Where a path leads, if that is in the store. */
export function storePathOf(path: string): string | undefined {
  const real = orUndefined(() => realpathSync.native(path));
  return real?.startsWith("/nix/store/") ? real : undefined;
}

/** On NixOS, a profile such as `~/.nix-profile/bin` is replaced by the folder of the store that it leads to. */
export const withProfilesResolved = (folders: string[]): string[] =>
  onNixos() ? [...new Set(folders.map((folder) => storePathOf(folder) ?? folder))] : folders;

/** On NixOS, a program that is missing from the system's packages may be among the user's. */
export function findInProfiles(name: string, host: Host): string | undefined {
  if (!onNixos()) return undefined;
  const folders = pathFolders(host.env).filter((folder) => !belongsToProject(folder, host));
  return findProgram(
    name,
    folders.flatMap((folder) => storePathOf(folder) ?? []),
  );
}

/** What a sandbox has in place of `/usr` and `/bin`. Every link leads into the store, so none shows anything more. */
export function nixosLinks(host: Host): NonNullable<Addition["mounts"]> {
  const link = (path: string, target: string | undefined) =>
    target ? ({ kind: "link", path, target } as const) : [];
  return [
    ...LINKS_TO_STORE.flatMap((path) => link(path, storePathOf(path))),
    ...USUAL_PROGRAMS.flatMap((name) => {
      const program = findInProfiles(name, host);
      return ["/bin", "/usr/bin"].flatMap((folder) => link(join(folder, name), program));
    }),
  ];
}

/**
 * The `python3` of Nix's `withPackages` only starts the real one, which a run that may start no program cannot do.
 * Its standard library is made of links to the real one's.
 */
export function behindNixWrapper(program: string): { program: string; packages: string } | undefined {
  if (!program.startsWith("/nix/store/")) return undefined;
  const libraries = join(dirname(program), "../lib");
  for (const name of orUndefined(() => readdirSync(libraries)) ?? []) {
    const [own, real] = [join(libraries, name, "os.py"), storePathOf(join(libraries, name, "os.py"))];
    if (real === undefined || real === own) continue;
    const base = join(dirname(real), "../../bin", name);
    if (isProgram(base)) return { program: base, packages: join(libraries, name, "site-packages") };
  }
  return undefined;
}
