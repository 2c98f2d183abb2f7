// Seatbelt cannot put a private folder at the home's own path, so links in that folder let `~` lead to what is shared.
import { mkdirSync } from "node:fs";
import { relative } from "node:path";
import type { HostFacts } from "../host/facts.js";
import { addPoint, arrange, type Claim, claimFolder, type Layout, spareFolders } from "../lasting-folders.js";
import type { SandboxPlan } from "../plan.js";
import type { Host, SandboxRequest } from "../request.js";

/** A copy has a new path in each run. The project's gets no link, so that runs in one project can share their home. */
export function homeLinks({ mounts }: SandboxPlan, { userHome, named }: HostFacts, alias: string): Layout {
  const links: Layout = new Map();
  const linked: string[] = [];
  for (const mount of mounts) {
    const { path, kind } = mount;
    const isShared = kind === "read" ? mount.source === path : kind === "layer" && named.includes(path);
    const isBelow = (folder: string): boolean => path.startsWith(`${folder}/`);
    if (!isShared || !isBelow(userHome) || linked.some(isBelow)) continue;
    linked.push(path);
    addPoint(links, relative(userHome, path), `link ${kind === "read" ? path : alias + path}`);
  }
  return links;
}

/** Makes the links in a home that is written directly. If other runs keep a lasting one, the run gets an empty one. */
export async function claimHome(
  plan: SandboxPlan,
  links: Layout,
  { cordonHome }: Host,
  request: SandboxRequest,
): Promise<{ plan: SandboxPlan; claim?: Claim }> {
  const home = plan.mounts.find(({ path }) => path === plan.home);
  if (home?.kind !== "write") return { plan };
  const claim = request.homeLasts ? await claimFolder(cordonHome, home.source, links) : undefined;
  if (claim) return { plan, claim };
  const source = request.homeLasts ? spareFolders(request.folder) : home.source;
  mkdirSync(source, { recursive: true });
  arrange(source, links);
  return {
    plan: { ...plan, mounts: plan.mounts.map((mount) => (mount === home ? { ...home, source } : mount)) },
  };
}
