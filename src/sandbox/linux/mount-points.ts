// bubblewrap makes mount points, and follows links to do it, at a moment when the whole host is still in its reach.
// In a lasting folder they are therefore made beforehand. Every run then has a mount on each of them and on each folder
// above them, since a run cannot rename or remove what is a mount point in its own sandbox.
import { mkdirSync, statSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { CordonError } from "../../errors.js";
import { isWithin } from "../../policy/index.js";
import {
  addPoint,
  type Claim,
  claimFolder,
  type Layout,
  type Point,
  spareFolders,
} from "../lasting-folders.js";
import { byDepth, coveringMount, type Mount, type SandboxPlan } from "../plan.js";
import type { Host, SandboxRequest } from "../request.js";

function pointFor(mount: Mount): Point {
  if (mount.kind === "link") return `link ${mount.target}`;
  if (mount.kind === "read") return statSync(mount.source).isDirectory() ? "folder" : "file";
  return mount.kind === "file" ? "file" : "folder";
}

/** It includes mounts inside other mounts, so that it also serves the same skill's runs that have fewer. */
function layoutBelow(outer: Mount, mounts: Mount[]): Layout {
  const layout: Layout = new Map();
  for (const mount of mounts) {
    if (mount.kind === "hide" || !mount.path.startsWith(`${outer.path}/`)) continue;
    const around = coveringMount(mounts, dirname(mount.path));
    if (around === outer || (around && "source" in around && around.source === around.path))
      addPoint(layout, relative(outer.path, mount.path), pointFor(mount));
  }
  return layout;
}

/** Mounts something on every point of a layout. The points that only other runs need are hidden. */
function withPinned(
  mounts: Mount[],
  outer: Mount & { source: string },
  layout: Layout,
  own: Layout,
): Mount[] {
  const above = new Set([...layout.keys()].map(dirname));
  const isInOuter = (path: string): boolean =>
    isWithin(path, outer.path) && coveringMount(mounts, path) === outer;
  const pins = [...layout].flatMap(([name, point]): Mount[] => {
    const path = join(outer.path, name);
    if (point.startsWith("link") || !isInOuter(path)) return [];
    if (!above.has(name) && !own.has(name)) return [{ kind: "hide", path, folder: point === "folder" }];
    return outer.kind === "write" ? [{ kind: "write", path, source: join(outer.source, name) }] : [];
  });
  const kept = mounts.flatMap((mount): Mount[] => {
    if (mount === outer || !isInOuter(dirname(mount.path))) return [mount];
    // The link has been made. bubblewrap would write a file's content into the folder, so that is mounted instead.
    if (mount.kind === "link") return [];
    if (mount.kind !== "file") return [mount];
    const standIn = { content: Buffer.from(mount.content).toString("latin1") };
    return [{ kind: "hide", path: mount.path, folder: false, standIn }];
  });
  return byDepth([...kept, ...pins]);
}

/** Makes the mount points in a plan's lasting folders. For one that other runs keep from it, the run gets an empty one. */
export async function guardMountPoints(
  plan: SandboxPlan,
  { cordonHome }: Host,
  request: SandboxRequest,
): Promise<{ plan: SandboxPlan; claims: Claim[] }> {
  const lasting = [request.scratchFolder, request.homeLasts && request.homeFolder];
  const claims: Claim[] = [];
  let { mounts } = plan;
  try {
    for (const [index, outer] of plan.mounts.entries()) {
      if ((outer.kind !== "write" && outer.kind !== "layer") || !lasting.includes(outer.source)) continue;
      const wanted = layoutBelow(outer, plan.mounts);
      const claim = await claimFolder(cordonHome, outer.source, wanted);
      if (claim) {
        claims.push(claim);
        mounts = withPinned(mounts, outer, claim.layout, wanted);
        continue;
      }
      if (request.besideRun) {
        const folder = outer.source === request.scratchFolder ? "/tmp" : "home folder";
        const message = `Nothing was run: this command needs a shared path or a program in the skill's ${folder}, and none can be added while run ${request.besideRun} is using that.`;
        throw new CordonError("CONFLICT", message, { fix: `cordon stop ${request.besideRun}` });
      }
      const source = join(spareFolders(request.folder), String(index));
      mkdirSync(source, { recursive: true });
      mounts = mounts.map((mount) => (mount === outer ? { ...outer, source } : mount));
    }
  } catch (error) {
    for (const claim of claims) claim.release();
    throw error;
  }
  return { plan: { ...plan, mounts }, claims };
}
