import { existsSync, realpathSync } from "node:fs";
import { availableParallelism } from "node:os";
import { basename, join, relative } from "node:path";
import { builtFile } from "../../config/index.js";
import { CordonError } from "../../errors.js";
import { isWithin, maskedPrograms, namedPrograms } from "../../policy/index.js";
import type { Listings } from "../../workspace/index.js";
import { ON_MACOS } from "../platform.js";
import type { Addition, Host, SandboxRequest } from "../request.js";
import type { Hiding, HostEntry } from "./concealment.js";
import { withEnvStandIn } from "./env-stand-in.js";
import { withProfilesResolved } from "./nixos.js";
import { findHostProgram, pathFolders, STANDARD_PATH } from "./programs.js";
import { accountForTracked, linkedRepository } from "./repositories.js";
import { credentialPaths, isNeverReadable, privatePaths, realEntry, survey } from "./shared-folders.js";
import { systemMounts } from "./system-folders.js";

/** Everything about this machine that planning a sandbox depends on. */
export interface HostFacts {
  env: NodeJS.ProcessEnv;
  userHome: string;
  /** A private folder can be mounted there. Some accounts have `/`, `/tmp` or no folder at all as their home. */
  canCoverHome: boolean;
  /** Where credentials are usually kept, whether or not they are there. */
  credentials: string[];
  project: string;
  cwd: string;
  cores: number;
  guestFolder: string;
  path: string[];
  system: NonNullable<Addition["mounts"]>;
  /** The user's own folders, which a system folder may happen to contain. */
  userFolders: string[];
  /** Hidden wherever a mount would show them. */
  hidden: HostEntry[];
  hiding: Hiding;
  /** The paths that the user shared by name. */
  named: string[];
  /** The repository of a project that is a worktree or a submodule. It is shared as the project is. */
  repository?: string;
  protectedTargets: string[];
  /** By shared folder. */
  listings: Map<string, Listings | undefined>;
}

function checkWorkspace(host: Host, request: SandboxRequest): void {
  const { filesystem, read, write } = request.permissions;
  if (filesystem === "none") return;
  const named = [...write, ...(filesystem === "read" ? read : [])].includes(host.project);
  const tooWide = isWithin(realEntry(host.userHome)[0]?.path ?? host.userHome, host.project) && !named;
  if (!tooWide && !isNeverReadable(host.project, host)) return;
  throw new CordonError(
    "PROTECTED_PATH",
    `${host.project} cannot be a workspace: it holds your private files.`,
    {
      fix: "Change to a project folder and run the command there.",
    },
  );
}

/** A command cannot start in a hidden folder, nor in one that a skill's snapshot leaves out. */
function checkWorkingFolder(
  { cwd }: Host,
  { skill, permissions }: SandboxRequest,
  hidden: HostEntry[],
): void {
  const copies = skill && permissions.filesystem !== "none" ? [skill, ...skill.siblings] : [];
  const copy = copies.find(({ root }) => isWithin(cwd, root));
  const isAbsent = copy
    ? !existsSync(join(copy.snapshot, relative(copy.root, cwd)))
    : hidden.some(({ path }) => isWithin(cwd, path));
  if (!isAbsent) return;
  throw new CordonError("PROTECTED_PATH", `Nothing was run: ${cwd} is not visible in the sandbox.`, {
    fix: "Change to another folder of the project and run the command there.",
  });
}

/** Homebrew and Xcode each keep another copy of git beside their own. */
const gitCores = (folders: string[]): string[] =>
  folders.flatMap((folder) => [`${folder}/../libexec/git-core`, `${folder}/../opt/git/libexec/git-core`]);

function maskedFiles(names: string[], folders: string[]): HostEntry[] {
  const files = [
    ...folders,
    "/usr/lib/git-core",
    "/usr/libexec/git-core",
    ...(ON_MACOS ? gitCores(folders) : []),
  ]
    .flatMap((folder) => names.map((name) => `${folder}/${name}`))
    .filter(existsSync)
    .map((path) => realpathSync.native(path))
    // Masking one name of a many-in-one program would mask them all.
    .filter((path) => !["busybox", "toybox"].includes(basename(path)));
  return [...new Set(files)].map((path) => ({ path, folder: false }));
}

export const hidingFor = ({ permissions, level, denied }: SandboxRequest): Hiding => ({
  strict: level === 3,
  gitAllowed: !maskedPrograms(permissions.execute, level).includes("git"),
  denied: denied?.read,
});

export function gatherFacts(host: Host, request: SandboxRequest, system = systemMounts): HostFacts {
  checkWorkspace(host, request);
  const { permissions, level } = request;
  const masked = maskedPrograms(permissions.execute, level);
  const hiding = hidingFor(request);
  const named = [...permissions.read, ...permissions.write];
  const usesGit = permissions.filesystem !== "none" && namedPrograms(permissions.execute).includes("git");
  const linked = usesGit ? linkedRepository(host.project) : undefined;
  const repository = linked && !isNeverReadable(linked, host) ? linked : undefined;
  const shared = [
    ...(permissions.filesystem === "none" ? [] : [host.project, repository ?? []].flat()),
    ...named,
  ];
  const roots = [...new Set(shared)];
  const surveys = roots.map((root) => survey(root, hiding, host.cordonHome));
  // Naming a hidden path is how the user shows it.
  const unnamed = surveys.flatMap((found) => found.hidden).filter((entry) => !named.includes(entry.path));
  const concealed = withEnvStandIn(unnamed, request.additions);
  const mayRunGit = hiding.gitAllowed && permissions.execute !== false && concealed.length > 0;
  const git = mayRunGit ? findHostProgram("git", host) : undefined;
  const hidden = git ? accountForTracked(concealed, roots, git) : concealed;
  checkWorkingFolder(host, request, hidden);
  const path = withProfilesResolved(pathFolders(host.env));
  const [home] = realEntry(host.userHome);
  const mounts = system(permissions.execute !== false, host);
  const needed = [...mounts.map((mount) => mount.path), ...STANDARD_PATH, "/tmp", "/dev/shm", "/run/cordon"];
  return {
    env: host.env,
    userHome: home?.path ?? host.userHome,
    canCoverHome: !ON_MACOS && home?.folder === true && !needed.some((folder) => isWithin(folder, home.path)),
    credentials: credentialPaths(host),
    project: host.project,
    cwd: host.cwd,
    cores: availableParallelism(),
    guestFolder: builtFile("guest"),
    path,
    system: mounts,
    userFolders: [host.userHome, host.project].flatMap(realEntry).map((entry) => entry.path),
    hidden: [
      ...privatePaths(host),
      ...hidden,
      ...(permissions.execute === false ? [] : maskedFiles(masked, path)),
    ],
    hiding,
    named,
    repository,
    protectedTargets: surveys.flatMap((found) => found.protectedTargets),
    listings: new Map(roots.map((root, index) => [root, surveys[index]?.listings])),
  };
}
