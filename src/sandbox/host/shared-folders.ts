import { existsSync, lstatSync, readdirSync, readlinkSync, realpathSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { homeFolders, yamlSpellings } from "../../config/index.js";
import { CordonError, systemCodeOf } from "../../errors.js";
import {
  CREDENTIALS_IN_HOME,
  CREDENTIALS_IN_SYSTEM,
  isProtectedName,
  isWithin,
  NEVER_READABLE_IN_HOME,
  NEVER_READABLE_SYSTEM,
  PACKAGE_FOLDERS,
} from "../../policy/index.js";
import type { Listings } from "../../workspace/index.js";
import { ON_MACOS } from "../platform.js";
import type { Host } from "../request.js";
import { concealerFor, type Hiding, type HostEntry } from "./concealment.js";
import { allEntries, listerFor } from "./listings.js";
import type { Entry } from "./saved-listings.js";

/** @limit Folders in a shared folder */
const MAX_FOLDERS = 200_000;
/** @limit Entries to hide in a shared folder */
const MAX_HIDDEN = 1_500;

/** `/etc` by its real path, and the data volume, which has every private folder again under another path. */
const PRIVATE_ON_MACOS = ["/private/etc", "/Library/Keychains", "/System/Volumes/Data"];

export function realEntry(path: string): HostEntry[] {
  return existsSync(path) ? [{ path: realpathSync.native(path), folder: statSync(path).isDirectory() }] : [];
}

/** The paths on this machine that no permission makes visible, as real paths. */
export function privatePaths(host: Pick<Host, "env" | "userHome" | "cordonHome">): HostEntry[] {
  const inHome = NEVER_READABLE_IN_HOME.map((name) => join(host.userHome, name));
  // It may hold the store's password, and XDG_CONFIG_HOME or a link may put it outside `.config`.
  const { userSettingsFile } = homeFolders({ ...host.env, HOME: host.userHome });
  return [
    host.cordonHome,
    ...yamlSpellings(userSettingsFile),
    ...inHome,
    ...(ON_MACOS ? PRIVATE_ON_MACOS : []),
  ].flatMap(realEntry);
}

/** Where credentials are usually kept, whether or not they are there. */
export function credentialPaths(host: Pick<Host, "userHome" | "cordonHome">): string[] {
  const homes = new Set([host.userHome, ...realEntry(host.userHome).map(({ path }) => path)]);
  const inHome = [...homes].flatMap((home) => CREDENTIALS_IN_HOME.map((name) => `${home}/${name}`));
  return [
    ...inHome,
    ...CREDENTIALS_IN_SYSTEM,
    ...["secrets", "grant.key", "cordon.db"].map((name) => join(host.cordonHome, name)),
  ];
}

export function isNeverReadable(path: string, host: Pick<Host, "env" | "userHome" | "cordonHome">): boolean {
  const roots = [...NEVER_READABLE_SYSTEM, ...privatePaths(host).map((entry) => entry.path)];
  return path === "/" || roots.some((root) => isWithin(path, root));
}

/** Checks a path that the user wants to share with a run, and returns its real path. */
export function shareablePath(text: string, access: "read" | "write", host: Host): string {
  const named = resolve(host.cwd, text.replace(/^~(?=\/|$)/, host.userHome));
  const [entry] = realEntry(named);
  if (entry === undefined) {
    throw new CordonError("NOT_FOUND", `${named} does not exist, so it cannot be shared.`, {
      fix: "Create it or correct the path. `cordon revoke SKILL KEY=VALUE` drops a path that you allowed earlier.",
    });
  }
  if (isNeverReadable(entry.path, host)) {
    throw new CordonError("PROTECTED_PATH", `${entry.path} is never visible in a sandbox.`, {
      fix: "Copy what the skill needs to another folder and share that.",
    });
  }
  if (access === "write" && !entry.folder) {
    throw new CordonError("BAD_INPUT", `${entry.path} is a file, and only a folder can be made writable.`, {
      fix: `Name its folder: ${dirname(entry.path)}`,
    });
  }
  return entry.path;
}

/** A `..` after a name leads wherever that name does, if it is a link. */
const CLIMBS_LATE = /(^|\/)(?!\.\.\/)[^/]+\/+\.\.(\/|$)/;

/** Where a link leads, even if nothing is there yet. `isReal` knows some folders to have no link in their path. */
function linkTargets(link: string, text: string, isReal: (folder: string) => boolean): string[] {
  const named = resolve(dirname(link), text);
  if (isReal(dirname(link)) && isReal(named) && !CLIMBS_LATE.test(text)) return [named];
  return [named, ...realEntry(link).map((entry) => entry.path)];
}

export interface Survey {
  hidden: HostEntry[];
  /** Ordinary-looking paths that a link with a protected name leads to. */
  protectedTargets: string[];
  listings: Listings;
}

/** Walks a shared folder for what must stay out of a run's sight or reach. */
export function survey(root: string, hiding: Hiding, cordonHome: string): Survey {
  const concealer = concealerFor(root, hiding);
  // The usual lister leaves out plain files, and a pattern can name any of them.
  const { list, end } = hiding.denied?.length ? { list: allEntries, end() {} } : listerFor(root, cordonHome);
  const found: Survey = { hidden: [], protectedTargets: [], listings: new Map() };
  const pending = statSync(root).isDirectory() ? [root] : [];

  const links = new Map<string, string>();
  const noteLink = (path: string): void => {
    if (isProtectedName(root, path.slice(root.length + 1), "link")) links.set(path, readlinkSync(path));
  };
  const visit = (folder: string, entry: Entry): void => {
    const path = `${folder}/${entry.name}`;
    if (entry.isSymbolicLink()) noteLink(path);
    if (
      entry.name === ".git" &&
      entry.isDirectory() &&
      lstatSync(`${path}/hooks`, { throwIfNoEntry: false })
    ) {
      const hooks = `${path}/hooks`;
      const inside = statSync(hooks, { throwIfNoEntry: false })?.isDirectory() ? readdirSync(hooks) : [];
      for (const hook of [hooks, ...inside.map((name) => `${hooks}/${name}`)]) {
        if (lstatSync(hook).isSymbolicLink()) noteLink(hook);
      }
    }
    const hidden = concealer(path, entry);
    if (hidden) found.hidden.push(hidden);
    else if (entry.isDirectory() && !PACKAGE_FOLDERS.has(entry.name)) pending.push(path);
  };

  for (const [index, folder] of pending.entries()) {
    if (index >= MAX_FOLDERS || found.hidden.length > MAX_HIDDEN) {
      const message = `${root} is too large to share: over ${MAX_FOLDERS} folders, or ${MAX_HIDDEN} entries to hide.`;
      throw new CordonError("LIMIT_EXCEEDED", message, { fix: "Run from, or share, a smaller folder." });
    }
    try {
      const { entries, plainFolders, names } = list(folder);
      found.listings.set(folder, names);
      for (const entry of entries) visit(folder, entry);
      for (const name of plainFolders) pending.push(`${folder}/${name}`);
    } catch (error) {
      // A folder that cannot be checked cannot be shown.
      if (systemCodeOf(error) !== "ENOENT") found.hidden.push({ path: folder, folder: true });
    }
  }
  end();
  // The walk follows no link.
  const isRootReal = links.size > 0 && realpathSync.native(root) === root;
  const isReal = (folder: string): boolean => isRootReal && found.listings.has(folder);
  for (const [link, text] of links) found.protectedTargets.push(...linkTargets(link, text, isReal));
  return found;
}
