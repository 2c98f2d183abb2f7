import { join, resolve } from "node:path";
import { agentFolders, withAncestors } from "../../api/early.js";
import { textOf } from "../json-values.js";
import { type Places, withHome } from "../places.js";

/** Every folder in which OpenCode, started in `places.cwd`, looks for skills. `configured` is its `skills.paths`. */
export function skillRoots(places: Places, configured: unknown): string[] {
  const { env, cwd, userHome } = places;
  const bases = [userHome, ...withAncestors(cwd)];
  const settingsFolders = [
    agentFolders(places).opencode,
    ...bases.map((base) => join(base, ".opencode")),
    ...(env.OPENCODE_CONFIG_DIR ? [resolve(cwd, env.OPENCODE_CONFIG_DIR)] : []),
  ];
  const roots = [
    ...bases.flatMap((base) => [join(base, ".agents/skills"), join(base, ".claude/skills")]),
    ...settingsFolders.flatMap((folder) => [join(folder, "skill"), join(folder, "skills")]),
    ...[configured].flat().flatMap((path) => textOf(path) ?? []),
    // What `skills.urls` names is downloaded here.
    join(env.XDG_CACHE_HOME || join(userHome, ".cache"), "opencode/skills"),
  ];
  return [...new Set(roots.map((root) => resolve(cwd, withHome(root, places))))];
}
