import { SKILL_FOLDER_VARIABLES } from "../skill/index.js";
import { ON_MACOS } from "./platform.js";
import type { SandboxRequest } from "./request.js";

/** More threads than this would use up a small process limit on a large machine. */
const MAX_LIBRARY_THREADS = 4;

export interface Places {
  home: string;
  /** Where programs keep their caches and settings, if not in `home`. */
  ownFiles?: string;
  tmp: string;
  skill?: string;
  state?: string;
  path: string[];
}

/**
 * The whole environment of a command. Nothing of the host's is in it unless a permission names it.
 * @provides CORDON_STATE A folder that lasts between a skill's runs in one project.
 * @provides HOME A private home folder.
 * @provides TMPDIR A private temporary folder.
 * @provides SKILL_DIR The skill's own folder, as is `CLAUDE_SKILL_DIR`.
 */
export function environmentFor(
  request: SandboxRequest,
  host: { env: NodeJS.ProcessEnv; cores: number },
  places: Places,
): Record<string, string> {
  const { additions, permissions } = request;
  const added = (name: "PATH" | "PYTHONPATH" | "NODE_PATH"): string[] =>
    additions.flatMap((addition) => addition.searchPaths?.[name] ?? []);
  const list = (paths: (string | undefined)[]): string | undefined =>
    [...new Set(paths)].filter(Boolean).join(":") || undefined;
  const threads = String(Math.min(host.cores, MAX_LIBRARY_THREADS));

  const env: Record<string, string | undefined> = {
    LANG: ON_MACOS ? "en_US.UTF-8" : "C.UTF-8",
    USER: "sandbox",
    LOGNAME: "sandbox",
    PYTHONDONTWRITEBYTECODE: "1",
    // Each would otherwise go to the network, and be denied or asked about, in a run that has no use for it.
    PIP_DISABLE_PIP_VERSION_CHECK: "1",
    npm_config_update_notifier: "false",
    OMP_NUM_THREADS: threads,
    OPENBLAS_NUM_THREADS: threads,
    ...Object.fromEntries(
      permissions.env.flatMap((name) => (name in host.env ? [[name, host.env[name]]] : [])),
    ),
    ...Object.assign({}, ...additions.map((addition) => addition.env)),
    HOME: places.home,
    ...(places.ownFiles && {
      XDG_CACHE_HOME: `${places.ownFiles}/.cache`,
      XDG_CONFIG_HOME: `${places.ownFiles}/.config`,
      XDG_DATA_HOME: `${places.ownFiles}/.local/share`,
      XDG_STATE_HOME: `${places.ownFiles}/.local/state`,
    }),
    TMPDIR: places.tmp,
    // An interpreter in a system folder must not move that folder ahead of another interpreter's.
    PATH: list([...added("PATH").filter((folder) => !places.path.includes(folder)), ...places.path]),
    PYTHONPATH: list(added("PYTHONPATH")),
    NODE_PATH: list(added("NODE_PATH")),
    CORDON_STATE: places.state,
    ...Object.fromEntries(SKILL_FOLDER_VARIABLES.map((name) => [name, places.skill])),
    CLAUDE_PLUGIN_ROOT: request.skill?.pluginRoot,
  };
  return Object.fromEntries(
    Object.entries(env).flatMap(([name, value]) => (value === undefined ? [] : [[name, value]])),
  );
}
