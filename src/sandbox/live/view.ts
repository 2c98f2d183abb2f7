// Turns the plan of a staged sandbox into that of a live one. Nothing here reads or writes.
import { dirname, join, relative } from "node:path";
import { CordonError } from "../../errors.js";
import { isWithin } from "../../policy/index.js";
import type { LayerMount } from "../../workspace/index.js";
import type { HostEntry } from "../host/concealment.js";
import { INSIDE, type Mount, type Pin, type SandboxPlan } from "../plan.js";

/** @limit Protected and hidden paths with their folders, at the start; twice as many later */
export const MAX_PINS = 2_000;

const isWritable = (mount: Mount): mount is LayerMount => mount.kind === "layer" && mount.changes === "apply";

const direct = (path: string): LayerMount => ({
  kind: "layer",
  path,
  source: path,
  changes: "live",
  hidden: [],
});

/** Git's index is rewritten all the time, so a live run gets the real one and no stand-in. */
function hiddenIn({ path: root, hidden, standIns = [] }: LayerMount, entries: HostEntry[]): Mount[] {
  const folders = new Set(entries.flatMap(({ path, folder }) => (folder ? path : [])));
  return [
    ...hidden.map((name) => ({ path: join(root, name), folder: folders.has(join(root, name)) })),
    ...standIns.flatMap(({ path, ...standIn }) =>
      standIn.skipped ? [] : { path: join(root, path), folder: false, standIn },
    ),
  ].map((entry): Mount => ({ kind: "hide", ...entry }));
}

/** Gives the run its writable folders themselves, with a mount over each entry that their layers would have hidden. */
export const withoutLayers = (plan: SandboxPlan, hidden: HostEntry[]): SandboxPlan => ({
  ...plan,
  mounts: plan.mounts.flatMap((mount) =>
    isWritable(mount) ? [direct(mount.path), ...hiddenIn(mount, hidden)] : mount,
  ),
});

/** The live folders of such a plan, each with the relative paths that other mounts cover. */
export const liveRoots = ({ mounts }: SandboxPlan): { root: string; covered: string[] }[] =>
  mounts
    .filter((mount) => mount.kind === "layer" && mount.changes === "live")
    .map(({ path: root }) => ({
      root,
      covered: mounts.flatMap(({ kind, path }) =>
        kind !== "link" && path !== root && isWithin(path, root) ? relative(root, path) : [],
      ),
    }));

export interface Guarded {
  readOnly: string[];
  /** Protected paths at which there is nothing yet. */
  reserved: string[];
  /** The hidden files whose stand-ins are for git alone. */
  forGit: Set<string>;
  sinceMs: number;
  isSaving: boolean;
}

/**
 * Mounts the protected paths read-only. Each folder on the way to one of those, or to a hidden path, becomes a mount
 * point too: it could otherwise be renamed, and what it holds would lose the name that protects it.
 */
export function withPins(
  plan: SandboxPlan,
  { readOnly, reserved, forGit, sinceMs, isSaving }: Guarded,
): SandboxPlan {
  const mountAt = new Map(plan.mounts.map((mount) => [mount.path, mount]));
  const kindOver = (path: string): Pin["kind"] => {
    const mount = mountAt.get(path);
    if (mount?.kind !== "hide") return "covered";
    return forGit.has(path) ? "forGit" : mount.standIn ? "standIn" : "hidden";
  };
  const pins = new Map<string, Pin["kind"]>();
  const roots = liveRoots(plan);
  for (const { root, covered } of roots) {
    const own = new Map<string, Pin["kind"]>([
      ...readOnly.flatMap((path) => (isWithin(path, root) ? [[path, "readOnly"] as const] : [])),
      ...covered.map((path) => [join(root, path), kindOver(join(root, path))] as const),
    ]);
    const replaced = plan.mounts.filter(
      (mount) => own.has(mount.path) && !("source" in mount && mount.source === mount.path),
    );
    for (const [path, kind] of own) {
      // What is mounted inside a skill's snapshot is not the user's to replace.
      if (replaced.some((mount) => mount.path !== path && isWithin(path, mount.path))) continue;
      pins.set(path, kind);
      const above: string[] = [];
      for (let folder = dirname(path); folder !== root; folder = dirname(folder)) above.unshift(folder);
      const sealedAt = above.findIndex((folder) => own.has(folder));
      // The user can still move a folder that is inside a read-only one, and that has to be noticed too.
      for (const [depth, folder] of above.entries())
        if (!own.has(folder)) pins.set(folder, sealedAt >= 0 && depth > sealedAt ? "readOnly" : "folder");
    }
  }
  if (pins.size > MAX_PINS) {
    const message = `Nothing was run: a live workspace can guard ${MAX_PINS} protected or hidden paths and folders above them, and this one has ${pins.size}.`;
    throw new CordonError("LIMIT_EXCEEDED", message, { fix: "Run from, or share, a smaller folder." });
  }
  const added = [...pins].flatMap(([path, kind]): Mount[] =>
    kind === "folder" ? [direct(path)] : kind === "readOnly" ? [{ kind: "read", path, source: path }] : [],
  );
  added.push({ kind: "hide", path: INSIDE.covers, folder: true });
  for (const path of reserved) if (pins.get(dirname(path)) === "folder") pins.set(path, "reserved");
  const depthOf = ({ path }: Mount): number => path.split("/").length;
  return {
    ...plan,
    mounts: [...plan.mounts, ...added].sort((a, b) => depthOf(a) - depthOf(b)),
    live: {
      folders: roots.map(({ root }) => root),
      pins: [...pins].map(([path, kind]) => ({ path, kind })),
      sinceMs,
      isSaving,
    },
  };
}
