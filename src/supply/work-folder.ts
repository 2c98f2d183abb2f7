// The folders that an install writes to. They may have come with a clone, so none is used unchecked.
import {
  accessSync,
  constants,
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmdirSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { isPresent, makeFolder } from "../config/index.js";
import { CordonError } from "../errors.js";
import { isWithin, onWindows } from "../policy/index.js";
import { formatLock, type LockScope } from "../skill/index.js";

const ATTRIBUTES = "skills/** -text\n";

/** Holds `entry.json` and, unless it had been edited, `files`. */
export function previousFolder(scope: LockScope, name: string): string {
  return join(scope.workFolder, "previous", name);
}

/** Lists the skills that the latest update replaced. */
export const lastUpdateFile = (scope: LockScope): string => join(scope.workFolder, "last-update.json");

export function prepareFolders(scope: LockScope): void {
  const agents = dirname(scope.workFolder);
  for (const folder of [agents, scope.skillsFolder]) {
    makeFolder(folder);
    // A cloned project could otherwise aim an install at the user's own skills, or anywhere else.
    if (!scope.global && !isWithin(realpathSync.native(folder), realpathSync.native(scope.root)))
      throw misplaced(folder);
  }
  ownFolder(scope);
  ownFolder(scope, "previous");
  ownFolder(scope, "edited");
  requireEmptyMutex(scope);
  for (const folder of [scope.skillsFolder, dirname(scope.lockFile)]) {
    accessSync(folder, constants.W_OK);
    if (statSync(folder).dev !== statSync(scope.workFolder).dev) {
      throw new CordonError("CONFLICT", `${folder} and ${agents} are on different file systems.`, {
        fix: "Move them onto one, so that an install can be a single step.",
      });
    }
  }
  createOnce(join(scope.workFolder, "mutex"), "");
  createOnce(join(scope.workFolder, ".gitignore"), "*\n");
  // Otherwise a checkout with core.autocrlf would rewrite committed skills, and they would fail their check.
  if (!scope.global) createOnce(join(agents, ".gitattributes"), ATTRIBUTES);
}

function removeIfEmpty(folder: string): void {
  if (lstatSync(folder, { throwIfNoEntry: false })?.isDirectory() && readdirSync(folder).length === 0)
    rmdirSync(folder);
}

function removeIfHolds(file: string, text: string): void {
  if (lstatSync(file, { throwIfNoEntry: false })?.isFile() && readFileSync(file, "utf8") === text)
    rmSync(file);
}

/** Once no skill is locked, takes away what Cordon made. Whatever holds anything of the user's stays. */
export function removeFolders(scope: LockScope): void {
  const { workFolder, lockFile, skillsFolder } = scope;
  const agents = dirname(workFolder);
  removeIfHolds(lockFile, formatLock({}));
  if (!scope.global) removeIfHolds(join(agents, ".gitattributes"), ATTRIBUTES);
  rmSync(lastUpdateFile(scope), { force: true });
  for (const name of ["previous", "edited"]) removeIfEmpty(join(workFolder, name));
  // Windows cannot delete the mutex while it is held.
  if (!onWindows() && readdirSync(workFolder).every((name) => /^(\.gitignore|mutex(-journal)?)$/.test(name)))
    rmSync(workFolder, { recursive: true });
  for (const folder of [skillsFolder, agents]) removeIfEmpty(folder);
}

/** Cordon never writes to it. SQLite would read one that came with a clone, and act on a journal beside it. */
function requireEmptyMutex(scope: LockScope): void {
  const mutex = join(scope.workFolder, "mutex");
  if (!isPresent(mutex) || statSync(requireNoLink(scope, "mutex")).size === 0) return;
  throw new CordonError("PROTECTED_PATH", `${mutex} is not the empty file that Cordon keeps there.`, {
    fix: `Delete ${scope.workFolder} if it came with a clone, and otherwise that file.`,
  });
}

function createOnce(file: string, text: string): void {
  if (!isPresent(file)) writeFileSync(file, text);
}

export function ownFolder(scope: LockScope, ...segments: string[]): string {
  mkdirSync(join(scope.workFolder, ...segments), { recursive: true });
  return requireNoLink(scope, ...segments);
}

export function requireNoLink(scope: LockScope, ...segments: string[]): string {
  const path = join(scope.workFolder, ...segments);
  const expected = join(realpathSync.native(dirname(scope.workFolder)), ".cordon", ...segments);
  if (!existsSync(path) || realpathSync.native(path) !== expected) throw misplaced(path);
  return path;
}

function misplaced(path: string): CordonError {
  return new CordonError(
    "PROTECTED_PATH",
    `${path} is a link to somewhere that Cordon will not install into.`,
    {
      fix: "Remove the link. To install for your user, add --global.",
    },
  );
}
