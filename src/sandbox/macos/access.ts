// What a plan means for real paths. Seatbelt judges a file by its path with every link resolved and as the disk
// spells it, and a rule that names it any other way silently never matches.
import { existsSync, realpathSync } from "node:fs";
import { dirname } from "node:path";
import { isWithin } from "../../policy/index.js";
import { entriesOnTheWay } from "../host/programs.js";
import type { SandboxPlan } from "../plan.js";
import type { View } from "./view.js";

export interface Region {
  path: string;
  access: "none" | "read" | "write";
}

export interface Access {
  /** Outer ones first, so that the innermost decides. */
  regions: Region[];
  /** Folders and links on the way to a region, which can be passed but not listed. */
  waypoints: string[];
  /** Cannot be moved or removed, as a mount point cannot. */
  pinned: string[];
}

/** Links that every path to their targets may take. */
const SYSTEM_LINKS = ["/tmp", "/var", "/etc"];
/** Of two regions at one path the later decides. */
const PRECEDENCE: Region["access"][] = ["read", "write", "none"];

const withParents = (path: string, above: string): string[] =>
  path === above ? [] : [path, ...withParents(dirname(path), above)];

export function accessFor({ mounts }: SandboxPlan, view: View): Access {
  const regions: Region[] = [{ path: view.root, access: "read" }];
  const reached = [view.alias, ...SYSTEM_LINKS];
  const pinned: string[] = [];
  const add = (path: string, access: Region["access"]): void => {
    if (existsSync(path)) regions.push({ path: realpathSync.native(path), access });
  };

  for (const mount of mounts) {
    const at = view.placed.get(mount);
    if (at !== undefined) pinned.push(...withParents(at, view.root));
    // Seatbelt cannot put one file in place of another, and git's own index holds no secret.
    if (mount.kind === "hide" && !mount.standIn?.skipped) add(mount.path, "none");
    if (mount.kind === "link" && at === undefined) reached.push(mount.path);
    if (at !== undefined && (mount.kind === "layer" || mount.kind === "scratch")) add(at, "write");
    if (mount.kind === "read" || mount.kind === "write") {
      add(mount.source, mount.kind);
      reached.push(mount.source);
    }
    // Were it replaced by a link, the next run would be given what the link leads to.
    if (mount.kind === "write") pinned.push(realpathSync.native(mount.source));
  }

  // A mount would cover the original of a copy or a snapshot, which a wider region must not show instead.
  for (const mount of view.placed.keys()) {
    const isOriginal = mount.kind === "read" || (mount.kind === "layer" && mount.changes !== "drop");
    if (isOriginal && regions.some(({ path }) => isWithin(mount.path, path))) add(mount.path, "none");
  }

  const rank = ({ access }: Region): number => PRECEDENCE.indexOf(access);
  return {
    regions: regions.sort((a, b) => a.path.split("/").length - b.path.split("/").length || rank(a) - rank(b)),
    waypoints: [...new Set(reached.flatMap(entriesOnTheWay))],
    pinned: [...new Set(pinned)],
  };
}
