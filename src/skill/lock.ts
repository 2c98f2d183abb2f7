import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import { CordonError, inProject, messageOf } from "../errors.js";
import { stringifyJson } from "../json.js";
import { isRecord } from "./is-record.js";
import { LOCK_VERSION, type Lock, type LockedSkill, type LockedSource, lockSchema } from "./lock-schema.js";
import type { SkillContent } from "./skill.js";

const MAX_LOCK_BYTES = 64 * 1024 * 1024;
const MAX_NAMED_FILES = 20;

/** A folder of installed skills and the lock that describes it: a project's, or the user's own. */
export interface LockScope {
  /** What `./` in the lock is relative to. */
  root: string;
  global: boolean;
  lockFile: string;
  skillsFolder: string;
  /** Unfinished installs, versions to roll back to, and edited copies that were set aside. */
  workFolder: string;
}

export function lockScope(root: string, home: string): LockScope {
  const agents = join(root, ".agents");
  const global = root === home;
  return {
    root,
    global,
    lockFile: join(global ? agents : root, "cordon.lock"),
    skillsFolder: join(agents, "skills"),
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

/** Every run reads the lock, and a long-lived host should parse it only when it changes. */
let lastRead: { text: string; lock: Lock } | undefined;

export function readLock(file: string): Lock {
  if (!existsSync(file)) return { version: LOCK_VERSION, skills: {} };
  const invalid = (
    cause: string,
    fix = "Restore it from version control, or delete it and add the skills again.",
  ) => new CordonError("INVALID_LOCK", `${file} cannot be read: ${cause}.`, { fix });
  const stats = statSync(file);
  if (!stats.isFile() || stats.size > MAX_LOCK_BYTES) throw invalid("it is not a file of at most 64 MB");

  const text = new TextDecoder().decode(readFileSync(file));
  if (text === lastRead?.text) return lastRead.lock;
  // As PowerShell's `>` leaves it.
  if (text.includes("\0")) throw invalid("it is not UTF-8 text", "Save it as UTF-8.");
  if (/^<{7} /m.test(text)) {
    throw invalid(
      "it holds an unresolved merge conflict",
      "Resolve the conflict, then run `cordon install`.",
    );
  }
  let data: { version?: unknown } | null;
  try {
    data = JSON.parse(text);
  } catch (error) {
    throw invalid(`it is not JSON (${messageOf(error)})`);
  }
  if (typeof data?.version === "number" && data.version > LOCK_VERSION) {
    throw invalid(`a newer Cordon wrote it, in format ${data.version}`, "Upgrade Cordon.");
  }
  const parsed = lockSchema.safeParse(data);
  if (parsed.success) {
    lastRead = { text, lock: parsed.data };
    return parsed.data;
  }
  const [issue] = parsed.error.issues;
  throw invalid(`${issue?.path.join(".") || "top level"}: ${issue?.message}`);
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

export function lockedContent({
  digest,
  files,
}: SkillContent): Pick<LockedSkill, "digest" | "files" | "executable"> {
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
