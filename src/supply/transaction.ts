import { mkdirSync, readFileSync, renameSync, rmSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as z from "zod";
import { isPresent } from "../config/index.js";
import {
  committedFolder,
  formatLock,
  hasInterruptedInstall,
  installName,
  type Lock,
  type LockedSkill,
  type LockScope,
  lockedSkill,
  lockedSkillSchema,
  readLock,
  readSkillFile,
  type SkillContent,
  sortedJson,
} from "../skill/index.js";
import { withMutex } from "../store/index.js";
import { contentAt, isPristine } from "./placement.js";
import { localPath } from "./source.js";
import {
  lastUpdateFile,
  ownFolder,
  prepareFolders,
  previousFolder,
  removeFolders,
  requireNoLink,
} from "./work-folder.js";

/** With no `entry` the skill is removed. With no `content` its folder stays as it is. */
export interface SkillChange {
  name: string;
  entry?: LockedSkill;
  content?: SkillContent;
  /** A folder with this digest holds no edits, whatever the lock says. */
  fetchedDigest?: string;
}

/** For each skill whose folder held edits, where that folder now is. */
type SetAside = Map<string, string>;

const journalSchema = z.array(
  z.object({
    name: installName,
    before: lockedSkillSchema.optional(),
    after: lockedSkillSchema.optional(),
    fetchedDigest: z.string().optional(),
  }),
);
type Step = z.infer<typeof journalSchema>[number];

/**
 * Changes skills and the lock together. Everything is first written to `pending`; renaming that to
 * `committed` is the one moment of decision, and whoever comes next finishes a commit that was cut short.
 * `decide` sees the lock as it is once no other Cordon can change it.
 */
export async function changeSkills(
  scope: LockScope,
  decide: (lock: Lock) => SkillChange[],
): Promise<SetAside> {
  prepareFolders(scope);
  const mutex = join(scope.workFolder, "mutex");
  const identity = () => {
    const stats = statSync(mutex, { throwIfNoEntry: false });
    return `${stats?.ino} ${stats?.birthtimeMs}`;
  };
  const awaited = identity();
  const aside = await withMutex(mutex, () => {
    // Removing the last skill takes the mutex away, and one that is gone keeps nobody out.
    if (identity() !== awaited) return undefined;
    rollForward(scope);
    const pending = join(scope.workFolder, "pending");
    discard(pending);
    const lock = readLock(scope.lockFile);
    const changes = decide(lock);
    if (changes.length === 0) return new Map();
    try {
      mkdirSync(pending);
      for (const { name, content } of changes) if (content) copyContent(content, join(pending, "new", name));
      const steps = changes.map(({ name, entry, fetchedDigest }) => ({
        name,
        fetchedDigest,
        before: lockedSkill(lock, name),
        after: entry,
      }));
      writeFileSync(join(pending, "journal.json"), JSON.stringify(journalSchema.parse(steps)), {
        flush: true,
      });
      renameSync(pending, committedFolder(scope));
    } finally {
      discard(pending);
    }
    const setAside = rollForward(scope);
    if (Object.keys(readLock(scope.lockFile).skills).length === 0) removeFolders(scope);
    return setAside;
  });
  return aside ?? changeSkills(scope, decide);
}

export async function finishInterrupted(scope: LockScope): Promise<void> {
  if (hasInterruptedInstall(scope)) await changeSkills(scope, () => []);
}

function copyContent(content: SkillContent, folder: string): void {
  for (const file of content.files) {
    const path = join(folder, file.path);
    mkdirSync(dirname(path), { recursive: true });
    if (file.link) symlinkSync(file.link, path);
    else
      writeFileSync(path, readSkillFile(content, file), {
        mode: file.executable ? 0o755 : 0o644,
        flag: "wx",
      });
  }
}

/** Every step can be repeated, so it does not matter where the last attempt stopped. */
function rollForward(scope: LockScope): SetAside {
  const committed = committedFolder(scope);
  if (!isPresent(committed)) return new Map();
  requireNoLink(scope, "committed");
  const [incoming, outgoing] = [ownFolder(scope, "committed", "new"), ownFolder(scope, "committed", "old")];
  const steps = journalSchema.parse(JSON.parse(readFileSync(join(committed, "journal.json"), "utf8")));

  const skills = { ...readLock(scope.lockFile).skills };
  const locked = formatLock(skills);
  for (const { name, after } of steps) {
    if (after) skills[name] = after;
    else delete skills[name];
  }
  discard(join(committed, "lock"));
  writeFileSync(join(committed, "lock"), formatLock(skills), { flush: true });

  for (const { name, after } of steps) {
    const [folder, replacement] = [join(scope.skillsFolder, name), join(incoming, name)];
    if (after && !isPresent(replacement)) continue;
    if (isPresent(folder))
      renameSync(folder, isPresent(join(outgoing, name)) ? asidePath(scope, name) : join(outgoing, name));
    if (after) renameSync(replacement, folder);
  }
  if (formatLock(skills) !== locked) renameSync(join(committed, "lock"), scope.lockFile);

  const aside: SetAside = new Map();
  for (const step of steps) {
    const path = retire(scope, step, join(outgoing, step.name));
    if (path) aside.set(step.name, path);
  }
  const updated = steps.filter(supersedes).map(({ name }) => name);
  if (updated.length > 0) {
    discard(lastUpdateFile(scope));
    writeFileSync(lastUpdateFile(scope), JSON.stringify(updated));
  }
  const spent = join(scope.workFolder, "pending");
  discard(spent);
  renameSync(committed, spent);
  discard(spent);
  return aside;
}

function supersedes({ before, after }: Omit<Step, "name">): boolean {
  const versionOf = ({ digest, dependencies }: LockedSkill) => sortedJson([digest, dependencies]);
  return before !== undefined && after !== undefined && versionOf(before) !== versionOf(after);
}

/** Decides only now what becomes of a replaced folder, so that an edit made at any time is kept. */
function retire(
  scope: LockScope,
  { name, before, after, fetchedDigest }: Step,
  old: string,
): string | undefined {
  const previous = previousFolder(scope, name);
  const superseded = supersedes({ before, after });
  if (!after) discard(previous);
  if (superseded) {
    ownFolder(scope, "previous", name);
    discard(join(previous, "entry.json"));
    writeFileSync(join(previous, "entry.json"), JSON.stringify(before));
  }
  if (!isPresent(old)) return undefined;
  if (superseded) discard(join(previous, "files"));
  if (isPristine(old, fetchedDigest ?? before?.digest) && !isOnlyCopy(scope, { name, before, after })) {
    if (superseded) renameSync(old, join(previous, "files"));
    return undefined;
  }
  const aside = asidePath(scope, name);
  renameSync(old, aside);
  return aside;
}

/** A skill that was locked where it lay, or whose source folder has since gone, exists nowhere else. */
function isOnlyCopy(scope: LockScope, { name, before, after }: Step): boolean {
  if (before?.source.type !== "folder") return false;
  const origin = localPath(before.source.url, scope.root);
  return after ? origin === join(scope.skillsFolder, name) : contentAt(origin)?.digest !== before.digest;
}

function asidePath(scope: LockScope, name: string): string {
  return join(scope.workFolder, "edited", `${name}-${new Date().toISOString().replace(/[-:.]/g, "")}`);
}

function discard(path: string): void {
  rmSync(path, { recursive: true, force: true });
}
