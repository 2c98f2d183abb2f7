import { existsSync, realpathSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { CordonError, shellWord } from "../errors.js";
import { isWithin } from "../policy/index.js";
import { readContent } from "./content.js";
import {
  commandForLock,
  describeSkillChanges,
  editsIn,
  type LockScope,
  lockedSkill,
  lockScope,
  readLock,
} from "./lock.js";
import type { LockedSkill } from "./lock-schema.js";
import type { Skill, SkillContent } from "./skill.js";
import type { Bases } from "./skill-folders.js";

/** A skill's entry in a lock. It may have come with a clone, so what it says is a claim. */
export interface Locked {
  scope: LockScope;
  name: string;
  entry: LockedSkill;
}

/** The entry that covers a folder, found by where the folder is: no edit to a skill can detach it from its lock. */
function findLocked(folder: string, { project, home }: Bases): (Locked & { nested: boolean }) | undefined {
  const marker = folder.lastIndexOf(`${sep}${join(".agents", "skills")}${sep}`);
  const roots = marker < 0 ? [project, home] : [project, home, folder.slice(0, marker) || sep];
  for (const scope of roots.map((root) => lockScope(root, home))) {
    if (!existsSync(scope.lockFile) || !existsSync(scope.skillsFolder)) continue;
    const base = [scope.skillsFolder, realpathSync.native(scope.skillsFolder)].find((place) =>
      isWithin(folder, place),
    );
    if (!base) continue;
    const [name = "", ...below] = relative(base, folder).split(sep);
    const entry = lockedSkill(readLock(scope.lockFile), name.normalize("NFC"));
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
export interface Locks {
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
