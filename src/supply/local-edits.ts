import { lstatSync } from "node:fs";
import { join } from "node:path";
import { CordonError, shellWord } from "../errors.js";
import {
  commandForLock,
  describeSkillChanges,
  editsIn,
  type LockedSkill,
  type LockScope,
  loadSkill,
  readContent,
  type Skill,
  type SkillContent,
} from "../skill/index.js";

export const isPresent = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

/** Undefined when there is no readable folder. */
export function contentAt(folder: string): SkillContent | undefined {
  try {
    return readContent(folder);
  } catch {
    return undefined;
  }
}

/** Undefined when the folder does not load as a skill. */
export function skillAt(folder: string): Skill | undefined {
  try {
    return loadSkill(folder);
  } catch {
    return undefined;
  }
}

/** Whether deleting the folder would lose nothing that the source does not have. */
export function isPristine(folder: string, digest: string | undefined): boolean {
  const content = contentAt(folder);
  if (!content || content.digest !== digest) return false;
  return content.omitted.every(({ reason }) => reason === "Python cache");
}

/** Refuses to replace or remove a folder that holds something the lock does not know. */
export function requireUnedited(scope: LockScope, name: string, locked: LockedSkill | undefined): void {
  const folder = join(scope.skillsFolder, name);
  if (!isPresent(folder)) return;
  const content = contentAt(folder);
  if (content && (content.digest === locked?.digest || content.files.length === 0)) return;
  if (!locked) {
    throw new CordonError("ALREADY_EXISTS", `${folder} exists, and Cordon did not install it.`, {
      fix: `Adopt it with \`${commandForLock(scope, "import")}\`, or add --force to set it aside and continue.`,
    });
  }
  const relock = commandForLock(scope, `add ${shellWord(folder)} --force`);
  const changes = content ? editsIn(content, locked) : [];
  throw new CordonError("INTEGRITY_FAILED", `${name} has local edits: ${describeSkillChanges(changes)}.`, {
    fix: `Add --force to set the edited copy aside and continue, or lock the edits with \`${relock}\`.`,
    details: { skill: name, changes },
  });
}
