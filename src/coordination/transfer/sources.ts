// Which folders an import reads, and into which environments.
import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { holdsManifest, isManifestName } from "../../skill/index.js";
import { environment } from "../fields.js";
import { boardFileOf, FILES, holdsData, isFolder } from "./layout.js";

export interface Source {
  path: string;
  env: string;
}

/** Empty if the path is neither a `data/` folder, the folder around one, nor a blackboard or context file. */
export function sourcesIn(path: string, env = ""): Source[] {
  if (!isFolder(path)) {
    const isKnown =
      basename(path) === FILES.context || (path.endsWith(".md") && !isManifestName(basename(path)));
    return isKnown && existsSync(path) ? [{ path, env }] : [];
  }
  // A skill may hold files of the same names, and is imported as a skill.
  if (holdsManifest(path)) return [];
  const inner =
    isFolder(join(path, "data")) && basename(path) !== "data" ? sourcesIn(join(path, "data"), env) : [];
  if (inner.length > 0) return inner;
  const environments = readdirSync(path)
    .filter(
      (name) =>
        environment.safeParse(name).success &&
        holdsData(join(path, name)) &&
        !holdsManifest(join(path, name)),
    )
    .map((name) => ({ path: join(path, name), env: name }));
  const own = holdsData(path) || existsSync(boardFileOf(path)) ? [{ path, env }] : [];
  if (env === "") return [...own, ...environments];
  const chosen = environments.filter((source) => source.env === env);
  return chosen.length > 0 ? chosen : own;
}
