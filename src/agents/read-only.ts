// The user's instructions, skills, plugins and hooks, which an agent may read and run but never change.
import { existsSync, readdirSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { orUndefined } from "../errors.js";
import { isWithin } from "../policy/index.js";
import {
  type Addition,
  belongsToProject,
  credentialPaths,
  entriesOnTheWay,
  isNeverReadable,
} from "../sandbox/index.js";
import { FolderReader } from "./folder-reader.js";
import type { Place } from "./templates.js";

/** @limit Linked skills shown from one folder */
const MAX_LINKED_ENTRIES = 256;

type Mounts = NonNullable<Addition["mounts"]>;

const linksIn = (folder: string): string[] =>
  (orUndefined(() => readdirSync(folder, { withFileTypes: true })) ?? [])
    .filter((entry) => entry.isSymbolicLink())
    .slice(0, MAX_LINKED_ENTRIES)
    .map(({ name }) => join(folder, name));

/** `patterns` are full paths. `ownFolders` are the program's, which hold its keys and every project's conversations. */
export function readOnlyMounts(patterns: string[], ownFolders: string[], host: Place): Mounts {
  const closed = [host.userHome, host.cordonHome, host.project, ...ownFolders, ...credentialPaths(host)].map(
    (path) => orUndefined(() => realpathSync.native(path)) ?? path,
  );
  /** A link in the project leads wherever an earlier run, or a clone, made it lead. */
  function safeSource(path: string): string | undefined {
    if (!existsSync(path)) return undefined;
    const source = realpathSync.native(path);
    const inProject = entriesOnTheWay(path).filter((entry) => belongsToProject(entry, host));
    if (inProject.length > 0 && !isWithin(source, host.project)) return undefined;
    return closed.some((one) => isWithin(one, source)) ? undefined : source;
  }

  const root = new FolderReader("/", "user");
  const paths = patterns.flatMap((pattern) =>
    pattern.includes("*") ? root.find(pattern.slice(1)).map(({ path }) => `/${path}`) : pattern,
  );
  const mounts = new Map<string, string>();
  for (const path of paths) {
    const source = safeSource(path);
    // What is in the project is reached by a link, since a second mount would show its hidden files.
    if (source === undefined || (source !== path && isWithin(source, host.project))) continue;
    mounts.set(path, source);
    // A skill is often a link to a folder of the user's.
    for (const target of linksIn(source).flatMap((link) => safeSource(link) ?? []))
      if (!isWithin(target, host.project) && !isNeverReadable(target, host)) mounts.set(target, target);
  }
  const linked = paths.flatMap((path): Mounts => {
    const target = safeSource(path);
    return target && !mounts.has(path) ? [{ kind: "link", path, target }] : [];
  });
  return [...[...mounts].map(([path, source]) => ({ kind: "read" as const, path, source })), ...linked];
}
