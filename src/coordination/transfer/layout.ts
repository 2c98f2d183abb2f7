// Where things are in a Network-AI folder, and which of its folders an import reads into which environments.
import { existsSync, readdirSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { holdsManifest, isManifestName } from "../../skill/index.js";
import { MAIN_BOARD } from "../board/entries.js";
import { environment } from "../fields.js";

export const FILES = {
  budgets: "budget_tracking.json",
  tasks: "task_tracking.json",
  agents: "agent_health.json",
  grants: "active_grants.json",
  key: ".signing_key",
  history: "audit_log.jsonl",
  context: "project-context.json",
  board: MAIN_BOARD,
  changes: "pending_changes",
  /** Cordon's addition: the boards that `--path` names. */
  boards: "boards",
  /** Cordon's addition: caps, prices and model calls. */
  meter: "model_calls.json",
};

export const holdsData = (folder: string): boolean =>
  Object.values(FILES).some((file) => file !== FILES.boards && existsSync(join(folder, file)));

export const isFolder = (path: string): boolean =>
  statSync(path, { throwIfNoEntry: false })?.isDirectory() === true;

/** Some setups keep the main blackboard beside `data/` rather than in it. */
export function boardFileOf(folder: string): string {
  const inside = join(folder, MAIN_BOARD);
  return existsSync(inside) || basename(folder) !== "data" ? inside : join(dirname(folder), MAIN_BOARD);
}

export interface ImportSource {
  path: string;
  env: string;
}

/** Empty if the path is neither a `data/` folder, the folder around one, nor a blackboard or context file. */
export function sourcesIn(path: string, env = ""): ImportSource[] {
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
