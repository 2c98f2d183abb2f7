import { join, relative } from "node:path";
import { isWithin, type Limits, USUAL_SECRET_NAMES } from "../policy/index.js";
import type { LayerMount } from "../workspace/index.js";
import { environmentFor } from "./environment.js";
import type { HostEntry } from "./host/concealment.js";
import type { HostFacts } from "./host/facts.js";
import type { Addition, LoopbackPlan, SandboxRequest } from "./request.js";

export type Mount =
  | NonNullable<Addition["mounts"]>[number]
  | LayerMount
  | { kind: "scratch"; path: string; sizeMb: number }
  | ({ kind: "hide" } & HostEntry);

/** A path in a live workspace that is guarded by name, whatever the user puts there. */
export interface Pin {
  path: string;
  kind: // It cannot be moved, since other pins are below it.
    | "folder"
    // `reserved` is a read-only path at which there is nothing yet.
    | ("readOnly" | "reserved")
    // It shows nothing, or a stand-in, or a stand-in that only git may open.
    | ("hidden" | "standIn" | "forGit")
    // Another mount is there, which cannot be put back.
    | "covered";
}

/** All that a sandbox allows. A back end translates it and decides nothing. */
export interface SandboxPlan {
  command: string[];
  cwd: string;
  env: Record<string, string>;
  /** Where the private home folder is. */
  home: string;
  /** Parents come before what is mounted inside them. */
  mounts: Mount[];
  /** Whether the command may start other programs and make Unix sockets. */
  programs: boolean;
  loopback?: LoopbackPlan;
  /** Where a program inside would look for credentials. They are out of view, and an attempt on one is reported. */
  credentials: string[];
  /** The one port of the host's that may be reached, by a sandbox with no loopback of its own. */
  proxyPort?: number;
  limits: Limits;
  /** The sandbox lasts until its last process has ended. */
  outlastsCommand?: boolean;
  live?: {
    /** They are written directly, and those writes are reported. */
    folders: string[];
    /** Writes wait until the checkpoint is complete. */
    isSaving: boolean;
    pins: Pin[];
    /** What changed after this has not been checked for secrets. */
    sinceMs: number;
  };
}

/** Where Cordon's own things are inside a sandbox. */
export const INSIDE = {
  /** The private home folder, where it cannot be at the path of the user's. */
  home: "/run/cordon/home",
  guest: "/run/cordon/guest",
  state: "/run/cordon/state",
  bin: "/run/cordon/bin",
  /** Links to the allowed programs that are installed outside the system's folders. */
  programs: "/run/cordon/programs",
  git: "/run/cordon/git",
  /** Where process 1 keeps the stand-ins that it mounts in a live workspace. */
  covers: "/run/cordon/covers",
  uid: 1000,
  hostname: "sandbox",
};

const identityFiles = (home: string): Record<string, string> => ({
  "/etc/passwd": `sandbox:x:${INSIDE.uid}:${INSIDE.uid}::${home}:/bin/sh\n`,
  "/etc/group": `sandbox:x:${INSIDE.uid}:\n`,
  "/etc/hosts": `127.0.0.1 localhost ${INSIDE.hostname}\n::1 localhost\n`,
});

const depth = (path: string): number => path.split("/").length;
export const byDepth = <T extends { path: string }>(entries: T[]): T[] =>
  entries
    .map((entry) => ({ entry, depth: depth(entry.path) }))
    .sort((a, b) => a.depth - b.depth)
    .map(({ entry }) => entry);

/** The mount that decides what is at `path`. */
export function coveringMount(mounts: Mount[], path: string): Mount | undefined {
  let covering: Mount | undefined;
  for (const mount of mounts)
    if (mount.path.length >= (covering?.path.length ?? 0) && isWithin(path, mount.path)) covering = mount;
  return covering;
}

/** The mounts that need a layer on disk. */
export const layerMounts = ({ mounts }: SandboxPlan): LayerMount[] =>
  mounts.filter((mount) => mount.kind === "layer").filter(({ changes }) => changes !== "live");

function showsHost(mount: Mount | undefined): boolean {
  return (mount?.kind === "read" || mount?.kind === "layer") && mount.source === mount.path;
}

/** Whether the host's `path` is itself in view. */
export function isVisible(mounts: Mount[], path: string): boolean {
  const mount = coveringMount(mounts, path);
  if (mount?.kind === "layer" && mount.hidden.some((hidden) => isWithin(path, join(mount.path, hidden))))
    return false;
  return mount?.kind === "link" || showsHost(mount);
}

const layer = (path: string, source: string, changes: LayerMount["changes"]): LayerMount => ({
  kind: "layer",
  path,
  source,
  changes,
  hidden: [],
});

/** A dry run reads what earlier runs left, and leaves nothing. */
const ownFolder = (path: string, source: string, request: SandboxRequest): Mount =>
  request.dryRun ? layer(path, source, "drop") : { kind: "write", path, source };

const inMemory = (path: string, { permissions: { limits } }: SandboxRequest): Mount => ({
  kind: "scratch",
  path,
  sizeMb: Math.min(limits.diskMb, limits.memoryMb),
});

/** The folder of Cordon's own that a run writes directly at `path`, if there is one. */
export function folderBehind({ mounts }: SandboxPlan, path: string): string | undefined {
  const mount = coveringMount(mounts, path);
  return mount?.kind === "write" && mount.path === path ? mount.source : undefined;
}

function privateMounts(request: SandboxRequest, facts: HostFacts, home: string, tilde: string): Mount[] {
  const scratch = (path: string): Mount => inMemory(path, request);
  return [
    ...Object.entries(identityFiles(tilde)).map(
      ([path, content]): Mount => ({ kind: "file", path, content }),
    ),
    { kind: "read", path: INSIDE.guest, source: facts.guestFolder },
    request.homeFolder ? ownFolder(home, request.homeFolder, request) : scratch(home),
    scratch("/dev/shm"),
    request.scratchFolder ? ownFolder("/tmp", request.scratchFolder, request) : scratch("/tmp"),
    ...(request.stateFolder ? [ownFolder(INSIDE.state, request.stateFolder, request)] : []),
  ];
}

/** The workspace and the paths that the user added, without those that another already covers. */
function sharedMounts({ permissions, skill }: SandboxRequest, facts: HostFacts): Mount[] {
  const { filesystem } = permissions;
  const workspace = [facts.project, facts.repository ?? []].flat();
  const outermost = (paths: string[], wider: string[]): string[] =>
    [...new Set(paths)].filter(
      (path, _, all) =>
        !wider.some((other) => isWithin(path, other)) &&
        !all.some((other) => other !== path && isWithin(path, other)),
    );
  // Nothing live is mounted inside the skill: what runs is what was checked.
  const skillRoots = skill ? [skill.root, ...skill.siblings.map(({ root }) => root)] : [];
  const writable = outermost(
    [...(filesystem === "write" ? workspace : []), ...permissions.write],
    skillRoots,
  );
  const readable = outermost(
    [...(filesystem === "read" ? workspace : []), ...permissions.read],
    [...skillRoots, ...writable],
  );
  const reservedIn = (folder: string): string[] => {
    const names = facts.hiding.strict ? facts.listings.get(folder)?.get(folder) : undefined;
    return USUAL_SECRET_NAMES.filter((name) => names?.includes(`/${name}/`) === false);
  };
  return [
    ...writable.map((path) => ({ ...layer(path, path, "apply"), reserved: reservedIn(path) })),
    ...readable.map((path): Mount => ({ kind: "read", path, source: path })),
  ];
}

function skillMounts(request: SandboxRequest, others: Mount[]): Mount[] {
  const { skill, stateFolder, permissions } = request;
  if (skill === undefined) return [];
  const mounts: Mount[] = [
    ...skill.siblings.map(({ root, snapshot }): Mount => ({ kind: "read", path: root, source: snapshot })),
    layer(skill.root, skill.snapshot, "report"),
  ];
  if (permissions.state && stateFolder)
    mounts.push(ownFolder(join(skill.root, permissions.state), stateFolder, request));
  const linked = !isWithin(skill.path, skill.root) && !isWithin(skill.root, skill.path);
  if (linked && !isVisible(others, skill.path))
    mounts.push({ kind: "link", path: skill.path, target: skill.root });
  return mounts;
}

/** Takes an entry out of view, unless it is out of view already. */
function hide(mounts: Mount[], entry: HostEntry): void {
  const mount = coveringMount(mounts, entry.path);
  if (!showsHost(mount) || !isVisible(mounts, entry.path)) return;
  if (mount?.kind !== "layer") return void mounts.push({ kind: "hide", ...entry });
  const path = relative(mount.path, entry.path);
  const others = mount.standIns?.filter((other) => other.path !== path) ?? [];
  mount.standIns = entry.standIn ? [...others, { ...entry.standIn, path }] : others;
  if (!entry.standIn) mount.hidden.push(path);
}

/** Turns permissions and facts about the host into a sandbox. Pure. */
export function planSandbox(request: SandboxRequest, facts: HostFacts): SandboxPlan {
  const { permissions, skill, additions } = request;
  const shared = sharedMounts(request, facts);
  // A user who shares the whole home folder means `~` to be that. Programs' own files then go beside it.
  const isHomeShared = shared.some(({ path }) => isWithin(facts.userHome, path));
  const home = facts.canCoverHome && !isHomeShared ? facts.userHome : INSIDE.home;
  const tilde = isHomeShared ? facts.userHome : home;
  const mounts: Mount[] = [...facts.system, ...privateMounts(request, facts, home, tilde)];

  // A project under /usr/src or a home under /opt is not a system folder.
  for (const path of facts.userFolders) {
    const isSystem = facts.system.some((mount) => isWithin(mount.path, path)) || facts.path.includes(path);
    if (!isSystem && !shared.some((mount) => isWithin(path, mount.path)))
      hide(mounts, { path, folder: true });
  }
  mounts.push(...shared);
  mounts.push(...skillMounts(request, mounts));
  const added = byDepth(additions.flatMap((addition) => addition.mounts ?? []));
  for (const mount of added) {
    // A mount below a link would be made wherever the link leads.
    const isBelow = ({ path }: Mount): boolean => path.startsWith(`${mount.path}/`);
    if (mount.kind === "link" && (added.some(isBelow) || mounts.some(isBelow))) continue;
    const covering = coveringMount(mounts, mount.path);
    const inSkill = skill !== undefined && isWithin(mount.path, skill.root);
    const fromHost = mount.kind === "link" || showsHost(mount);
    if (!fromHost || !(inSkill || covering?.path === mount.path || isVisible(mounts, mount.path)))
      mounts.push(mount);
  }
  // Python runs what it finds here as it starts, so code that one run left would run unscanned in the next.
  const userPackages = join(home, ".local/lib");
  if (request.homeLasts && home === facts.userHome && coveringMount(mounts, userPackages)?.path === home)
    mounts.push(inMemory(userPackages, request));
  for (const entry of byDepth(facts.hidden)) hide(mounts, entry);

  const own = skill && permissions.filesystem !== "none" ? [skill, ...skill.siblings] : [];
  const inView = [...shared.map(({ path }) => path), ...own.map(({ root }) => root)];
  return {
    command: request.command,
    cwd: inView.some((folder) => isWithin(facts.cwd, folder)) ? facts.cwd : (skill?.root ?? home),
    home,
    env: environmentFor(request, facts, {
      home: tilde,
      ownFiles: isHomeShared ? home : undefined,
      tmp: "/tmp",
      skill: skill?.root,
      state: request.stateFolder && INSIDE.state,
      path: [...facts.path.filter((folder) => isVisible(mounts, folder)), INSIDE.bin],
    }),
    mounts: byDepth(mounts),
    programs: permissions.execute !== false,
    loopback: additions.find(({ loopback }) => loopback)?.loopback?.plan,
    credentials: facts.credentials,
    proxyPort: additions.find(({ proxyPort }) => proxyPort)?.proxyPort,
    limits: permissions.limits,
  };
}
