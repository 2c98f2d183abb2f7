// `cordon.lock`: where it is, reading and writing it, and comparing a skill with its entry.
import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { CordonError, inProject, messageOf, shellWord } from "../errors.js";
import { stringifyJson } from "../json.js";
import { isWithin } from "../policy/index.js";
import { byPath, digestOf, readContent } from "./content.js";
import { isRecord } from "./is-record.js";
import { isDesktopFile } from "./links.js";
import { LOCK_VERSION, type Lock, type LockedSkill, type LockedSource, lockSchema } from "./lock-schema.js";
import type { Skill, SkillContent } from "./skill.js";
import type { Bases } from "./skill-folders.js";

/** @limit `cordon.lock` */
const MAX_LOCK_BYTES = 64 * 1024 * 1024;
const MAX_NAMED_FILES = 20;

/** A folder of installed skills and the lock that describes it: a project's, or the user's own. */
export type LockScope = ReturnType<typeof lockScope>;

export function lockScope(root: string, home: string) {
  const agents = join(root, ".agents");
  const global = root === home;
  return {
    /** What `./` in the lock is relative to. */
    root,
    global,
    lockFile: join(global ? agents : root, "cordon.lock"),
    skillsFolder: join(agents, "skills"),
    /** Unfinished installs, versions to roll back to, and edited copies that were set aside. */
    workFolder: join(agents, ".cordon"),
  };
}

/** The command with these words that acts on this lock, from whichever folder it is run. */
export const commandForLock = ({ root, global }: LockScope, words: string): string =>
  global ? `cordon ${words} --global` : inProject(root, `cordon ${words}`);

/** The real path that a skill has, or will have, once it is installed. */
export function installedRoot({ root, skillsFolder }: LockScope, name: string): string {
  return existsSync(skillsFolder)
    ? join(realpathSync.native(skillsFolder), name)
    : join(realpathSync.native(root), relative(root, skillsFolder), name);
}

/** Exists from the moment an install is decided until its last folder is in place. */
export function committedFolder(scope: LockScope): string {
  return join(scope.workFolder, "committed");
}

export const hasInterruptedInstall = (scope: LockScope): boolean => existsSync(committedFolder(scope));

/**
 * An entry in format 1 may list desktop files, which are no part of a skill. Its digest is made again without them,
 * provided that the listed files give the digest that it has.
 */
function dropDesktopFiles(entry: LockedSkill): void {
  if (!Object.keys(entry.files).some(isDesktopFile)) return;
  const all = Object.entries(entry.files)
    .map(([path, sha256]) => ({ path, sha256 }))
    .sort(byPath);
  if (digestOf(all) !== entry.digest) return;
  const kept = all.filter(({ path }) => !isDesktopFile(path));
  entry.digest = digestOf(kept);
  entry.files = Object.fromEntries(kept.map(({ path, sha256 }) => [path, sha256]));
  const executable = entry.executable?.filter((path) => !isDesktopFile(path));
  entry.executable = executable?.length ? executable : undefined;
}

/** Every run reads the lock, and a long-lived host should parse it only when it changes. */
let lastRead: { text: string; data: unknown; lock?: Lock } | undefined;

const RESTORE = "Restore it from version control, or delete it and add the skills again.";
const invalidLock = (file: string, cause: string, fix = RESTORE) =>
  new CordonError("INVALID_LOCK", `${file} cannot be read: ${cause}.`, { fix });

function readLockJson(file: string): NonNullable<typeof lastRead> {
  const invalid = (cause: string, fix?: string) => invalidLock(file, cause, fix);
  const stats = statSync(file);
  if (!stats.isFile() || stats.size > MAX_LOCK_BYTES) throw invalid("it is not a file of at most 64 MB");

  const text = new TextDecoder().decode(readFileSync(file));
  if (text === lastRead?.text) return lastRead;
  // As PowerShell's `>` leaves it.
  if (text.includes("\0")) throw invalid("it is not UTF-8 text", "Save it as UTF-8.");
  if (/^<{7} /m.test(text))
    throw invalid(
      "it holds an unresolved merge conflict",
      "Resolve the conflict, then run `cordon install`.",
    );
  let data: { version?: unknown } | null;
  try {
    data = JSON.parse(text);
  } catch (error) {
    throw invalid(`it is not JSON (${messageOf(error)})`);
  }
  if (typeof data?.version === "number" && data.version > LOCK_VERSION) {
    throw invalid(`a newer Cordon wrote it, in format ${data.version}`, "Upgrade Cordon.");
  }
  lastRead = { text, data };
  return lastRead;
}

function checkedLock(file: string, data: unknown): Lock {
  const parsed = lockSchema.safeParse(data);
  if (parsed.success) {
    for (const entry of Object.values(parsed.data.skills)) dropDesktopFiles(entry);
    return parsed.data;
  }
  const [issue] = parsed.error.issues;
  throw invalidLock(file, `${issue?.path.join(".") || "top level"}: ${issue?.message}`);
}

export function readLock(file: string): Lock {
  if (!existsSync(file)) return { version: LOCK_VERSION, skills: {} };
  const read = readLockJson(file);
  read.lock ??= checkedLock(file, read.data);
  return read.lock;
}

/** Checks only the entry that is wanted. If there is none it checks the whole lock, since damage may have hidden it. */
function readLockEntry(file: string, name: string): LockedSkill | undefined {
  const { data, lock } = readLockJson(file);
  if (!lock && isRecord(data) && isRecord(data.skills) && Object.hasOwn(data.skills, name))
    return lockedSkill(checkedLock(file, { ...data, skills: { [name]: data.skills[name] } }), name);
  return lockedSkill(lock ?? readLock(file), name);
}

/** JSON with every object's keys in code-unit order. */
export function sortedJson(data: unknown, indent?: number): string {
  function sorted(value: unknown): unknown {
    if (!isRecord(value)) return Array.isArray(value) ? value.map(sorted) : value;
    const keys = Object.keys(value).sort();
    return Object.fromEntries(keys.map((key) => [key, sorted(value[key])]));
  }
  return stringifyJson(sorted(data), indent);
}

/** Sorted, with no time or machine in it, so the same skills give the same bytes anywhere. */
export function formatLock(skills: Lock["skills"]): string {
  return `${sortedJson({ version: LOCK_VERSION, skills }, 2)}\n`;
}

export function lockedSkill(lock: Lock, name: string): LockedSkill | undefined {
  return Object.hasOwn(lock.skills, name) ? lock.skills[name] : undefined;
}

export function lockedContent({ digest, files }: SkillContent) {
  const executable = files.filter((file) => file.executable && !file.link).map(({ path }) => path);
  return {
    digest,
    files: Object.fromEntries(files.map(({ path, sha256 }) => [path, sha256])),
    executable: executable.length > 0 ? executable : undefined,
  };
}

export interface SkillFileChange {
  path: string;
  kind: "added" | "modified" | "deleted";
}

export function changedFiles(before: LockedSkill["files"], after: LockedSkill["files"]): SkillFileChange[] {
  const [was, is] = [new Map(Object.entries(before)), new Map(Object.entries(after))];
  return [...new Set([...was.keys(), ...is.keys()])]
    .filter((path) => was.get(path) !== is.get(path))
    .sort()
    .map((path) => ({ path, kind: !was.has(path) ? "added" : is.has(path) ? "modified" : "deleted" }));
}

/** How a folder differs from its entry in a lock. */
export const editsIn = (content: SkillContent, locked: Pick<LockedSkill, "files">): SkillFileChange[] =>
  changedFiles(locked.files, lockedContent(content).files);

export function describeSkillChanges(changes: SkillFileChange[]): string {
  const named = changes.slice(0, MAX_NAMED_FILES).map(({ path, kind }) => `${path} (${kind})`);
  if (changes.length > named.length) named.push(`${changes.length - named.length} more`);
  return named.join(", ") || "its digest";
}

/** Where a skill comes from, without the version, so it stays the same across updates. */
export function sourceName(source: LockedSource): string {
  if (source.type !== "clawhub") return source.url;
  return `clawhub:${source.owner ? `${source.owner}/` : ""}${source.slug}`;
}

/** A skill's entry in a lock. It may have come with a clone, so what it says is a claim. */
export interface Locked {
  scope: LockScope;
  name: string;
  entry: LockedSkill;
}

/** The entry that covers a folder, found by where the folder is: no edit to a skill can detach it from its lock. */
function findLocked(
  folder: string,
  { project, home, agentView }: Bases,
): (Locked & { nested: boolean }) | undefined {
  const marker = folder.lastIndexOf(`${sep}${join(".agents", "skills")}${sep}`);
  const roots = marker < 0 ? [project, home] : [project, home, folder.slice(0, marker) || sep];
  for (const scope of roots.map((root) => lockScope(root, home))) {
    if (agentView?.isNewInProject(scope.lockFile)) continue;
    if (!existsSync(scope.lockFile) || !existsSync(scope.skillsFolder)) continue;
    const base = [scope.skillsFolder, realpathSync.native(scope.skillsFolder)].find((place) =>
      isWithin(folder, place),
    );
    if (!base) continue;
    const [name = "", ...below] = relative(base, folder).split(sep);
    const entry = readLockEntry(scope.lockFile, name.normalize("NFC"));
    if (entry) return { scope, name, entry, nested: below.length > 0 };
  }
  return undefined;
}

function requireLockedBytes({ scope, name, entry }: Locked, content: SkillContent): void {
  if (content.digest === entry.digest) return;
  const changes = editsIn(content, entry);
  const restore = commandForLock(scope, "install --force");
  const relock = commandForLock(scope, `add ${shellWord(content.root)} --force`);
  throw new CordonError(
    "INTEGRITY_FAILED",
    `${name} differs from ${scope.lockFile}: ${describeSkillChanges(changes)}.`,
    {
      fix: `Restore it with \`${restore}\`, or lock the edits with \`${relock}\`.`,
      details: { skill: name, changes },
    },
  );
}

/** The entries of a skill and of the skills that it links to. */
interface Locks {
  own?: Locked;
  /** Its own first. */
  all: Locked[];
}

/** Refuses a locked skill whose files, or whose linked skills' files, have changed. */
export function checkLock(skill: SkillContent & Pick<Skill, "path" | "siblings">, bases: Bases): Locks {
  const check = (content: SkillContent, path: string) => {
    const found =
      findLocked(path, bases) ?? (path === content.root ? undefined : findLocked(content.root, bases));
    if (!found) return undefined;
    const { nested, ...locked } = found;
    requireLockedBytes(locked, nested ? readContent(join(locked.scope.skillsFolder, locked.name)) : content);
    return locked;
  };
  const own = check(skill, skill.path);
  const linked = skill.siblings.map((sibling) => check(sibling, sibling.root));
  return { own, all: [own, ...linked].flatMap((locked) => locked ?? []) };
}
