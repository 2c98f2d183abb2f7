// Turns what a run was seen to try into denials.
import { basename, dirname } from "node:path";
import { isWithin } from "../../policy/index.js";
import {
  type Attempt,
  coveringMount,
  findProgram,
  type Outcome,
  pathFolders,
  SANDBOX,
} from "../../sandbox/index.js";
import { type Denial, limitDenial, programDenial } from "./observed.js";
import { copyModeDenial, PathExplainer, type Scene, statsOf } from "./paths.js";
import { isRoutineProgram } from "./routine.js";

const ONLY_THE_PROXY =
  "On macOS a run can connect only to Cordon's proxy, and cannot listen on a port. Make its client use HTTPS_PROXY.";
const ONLY_THE_COPY =
  "On macOS a run works in a copy of this folder. Give the path in the command or the input, or relative to the workspace.";

/** How many of a path's parent folders `deepest` compares with the other attempts. */
const MAX_STEPS = 16;

/** What a receipt says when its denials may not be all. */
const GAPS: Partial<Record<Attempt["action"], string>> = {
  overflow: "The run tried too many paths to list them all. Attempts on credentials are still listed.",
  unreadable: "A process of this run could not be watched, so what it was denied is not listed.",
  unwatched:
    "Runs cannot be watched on this system, so denied files and programs are not listed, and only clients that use a proxy reach the network. `cordon doctor` says more.",
};

export const gapWarnings = ({ attempts = [] }: Outcome): string[] => [
  ...new Set(attempts.flatMap(({ action }) => GAPS[action] ?? [])),
];

/**
 * A program that makes a folder with its parents stops at the first that it cannot make, and one that resolves a path
 * stops at the first that it cannot find. What both really want is the deepest path that the run named below that one.
 */
function deepest(attempts: Attempt[]): Attempt[] {
  const sorted = attempts.map(({ target }) => target).sort((a, b) => b.length - a.length);
  const named = new Set(sorted);
  const below = new Map<string, string>();
  for (const target of sorted)
    for (
      let above = dirname(target), steps = 0;
      steps < MAX_STEPS && above.length > 1;
      above = dirname(above), steps++
    )
      if (named.has(above) && !below.has(above)) below.set(above, target);
  return attempts.flatMap((attempt) => {
    const target = below.get(attempt.target);
    if (target === undefined) return attempt;
    if (attempt.action === "mkdir" && statsOf(attempt.target)) return { ...attempt, target };
    return attempt.action === "look" && statsOf(target) ? [] : attempt;
  });
}

function explain(scene: Scene, paths: PathExplainer, attempt: Attempt): Denial | undefined {
  const { plan, host, failed, layerMode } = scene;
  const { action, target } = attempt;
  const inLayer = (): boolean => coveringMount(plan.mounts, target)?.kind === "layer";
  switch (action) {
    case "start": {
      const name = basename(target) || "another program";
      const matters = failed || (!isRoutineProgram(name) && findProgram(name, pathFolders(host.env)));
      return matters ? programDenial(scene, name) : undefined;
    }
    case "network":
      return { kind: "network", target, fix: ONLY_THE_PROXY };
    case "processes":
      return limitDenial(scene, "processes");
    case "full":
      return limitDenial(scene, plan.limits.memoryMb < plan.limits.diskMb ? "memoryMb" : "diskMb");
    case "rename":
      // Most programs copy the folder instead, and it is then gone.
      return failed && layerMode !== "copy" && inLayer() && statsOf(target)
        ? copyModeDenial(target)
        : undefined;
    case "overflow":
    case "unreadable":
    case "unwatched":
      return undefined;
    default:
      if (SANDBOX.hasLayersInPlace || !inLayer()) return paths.explain(attempt);
      return { kind: action === "write" ? action : "read", target, fix: ONLY_THE_COPY };
  }
}

/** A warm sandbox reports its start's attempts with every call, and those that came to nothing are not looked into again. */
const harmless = new WeakSet<Attempt>();

export function attemptDenials(scene: Scene): Denial[] {
  const { attempts: all = [] } = scene.outcome;
  const attempts = scene.failed ? all : all.filter((attempt) => !harmless.has(attempt));
  if (attempts.length === 0 && scene.meantForHome === undefined) return [];
  const paths = new PathExplainer(scene);
  const denials = deepest(attempts).flatMap((attempt) => explain(scene, paths, attempt) ?? []);
  const inHome = scene.meantForHome && paths.explainHomeResult(scene.meantForHome);
  if (inHome) denials.push(inHome);
  if (denials.length === 0) for (const attempt of attempts) harmless.add(attempt);
  // Programs look at a folder before they write in it, and the permission to write covers that.
  const folders = [
    ...new Set(denials.flatMap(({ permission = "" }) => /^write=(.*)/s.exec(permission)?.[1] ?? [])),
  ];
  return denials.filter(
    ({ kind, target, credential }) =>
      credential || kind !== "read" || !folders.some((folder) => isWithin(target, folder)),
  );
}
