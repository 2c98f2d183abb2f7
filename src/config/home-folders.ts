import { userInfo } from "node:os";
import { isAbsolute, join, resolve, sep } from "node:path";

export const SETTINGS_FILE = "cordon.yaml";

export type HomeFolders = ReturnType<typeof homeFolders>;

/** A relative path would put the user's own settings and approvals inside whichever project is current. */
const absolute = (path: string | undefined) => (path && isAbsolute(path) ? resolve(path) : undefined);

/**
 * Your settings are in `$XDG_CONFIG_HOME/cordon/cordon.yaml`, by default under `~/.config`. All else is in
 * Cordon's own folder, which has mode 0700 and is never visible in a sandbox.
 * @variable CORDON_HOME Cordon's own folder. Default: `$XDG_STATE_HOME/cordon`, usually
 * `~/.local/state/cordon`. A relative XDG folder is ignored.
 */
export function homeFolders(env: NodeJS.ProcessEnv) {
  const userHome = absolute(env.HOME) ?? userInfo().homedir;
  const state = absolute(env.XDG_STATE_HOME) ?? join(userHome, ".local", "state");
  const config = absolute(env.XDG_CONFIG_HOME) ?? join(userHome, ".config");
  return {
    userHome,
    // Hosts' JSON configuration passes `~` on as it is, with no shell to expand it.
    cordonHome: resolve(
      env.CORDON_HOME?.replace(sep === "/" ? /^~(?=\/|$)/ : /^~(?=[/\\]|$)/, () => userHome) ||
        join(state, "cordon"),
    ),
    userSettingsFile: join(config, "cordon", SETTINGS_FILE),
  };
}
