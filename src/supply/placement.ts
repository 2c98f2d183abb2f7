// What is in a skill's folder now, and whether an install may displace it.

import { existsSync, realpathSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { isPresent } from "../config/index.js";
import { CordonError, orUndefined, shellWord } from "../errors.js";
import { type Origin, originOf } from "../gate/index.js";
import { isWithin, onWindows, unwritableName } from "../policy/index.js";
import {
  commandForLock,
  describeSkillChanges,
  editsIn,
  installedRoot,
  type LockedSkill,
  type LockedSource,
  type LockScope,
  loadSkill,
  lockedContent,
  lockedSkill,
  readContent,
  sortedJson,
  sourceName,
} from "../skill/index.js";
import type { Candidate } from "./candidates.js";
import { hasBelongings, lastFetched } from "./installs.js";
import type { InstallSession } from "./session.js";
import { describeSource, localPath } from "./source.js";
import { unsafeSource } from "./tree-writer.js";

/** Undefined when there is no readable folder. */
export const contentAt = (folder: string) => orUndefined(() => readContent(folder));

/** Undefined when the folder does not load as a skill. */
export const skillAt = (folder: string) => orUndefined(() => loadSkill(folder));

/** Whether deleting the folder would lose nothing that the source does not have. */
export function isPristine(folder: string, digest: string | undefined): boolean {
  const content = contentAt(folder);
  if (!content || content.digest !== digest) return false;
  return content.omitted.every(({ reason }) => reason === "Python cache" || reason === "desktop file");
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

export type Placement = Awaited<ReturnType<typeof planPlacement>>;

const plainAddress = (address: string): string => address.replace(/(\.git)?\/*$/, "");

/** The same for every version of one skill, and for a clone's folder whether or not a commit is pinned. */
const identityOf = (source: LockedSource): string =>
  source.type === "git" && source.path
    ? `${plainAddress(source.url)}/${source.path}`
    : plainAddress(sourceName(source));

/** An origin is a whole repository when a commit is pinned, and otherwise a folder in it. */
function sameOrigin(one: string, other: string): boolean {
  const local = isAbsolute(one) && isAbsolute(other);
  return local ? isWithin(one, other) || isWithin(other, one) : plainAddress(one) === plainAddress(other);
}

function originFor({ scope }: InstallSession, { source, confirmed }: Candidate): Origin {
  const address = sourceName(source);
  if (!/^(file:|\.\/)/.test(address)) return { source: address, confirmed };
  const path = localPath(address, scope.root);
  return { source: existsSync(path) ? realpathSync.native(path) : path, confirmed };
}

/** Windows has no executable bit, so there only the lock holds it. */
export const sameModes = (one: string[] | undefined, other: string[] | undefined): boolean =>
  onWindows() || sortedJson(one) === sortedJson(other);

/** `restores` is true for a candidate that comes from a lock entry. Without `force`, it displaces nothing of value. */
export async function planPlacement(session: InstallSession, candidate: Candidate, restores: boolean) {
  const { services, scope, options } = session;
  const { name, skill, source } = candidate;
  const unwritable = unwritableName(name);
  if (unwritable) throw unsafeSource(`${name} cannot be installed: ${unwritable}.`);
  const root = installedRoot(scope, name);
  const before = lockedSkill(session.lock, name);
  const present = contentAt(join(scope.skillsFolder, name));
  const hasBytes = present?.digest === skill.digest;
  const recorded = await originOf(services, root, skill.digest);
  const origin = (restores && recorded) || originFor(session, candidate);
  const earlier = present && !hasBytes ? (await originOf(services, root, present.digest))?.source : undefined;
  const fetchedFrom = earlier === root ? undefined : earlier;
  const replaces = before !== undefined && before.digest !== skill.digest;

  const lockedElsewhere =
    replaces && !restores && !candidate.followsLock && identityOf(before.source) !== identityOf(source);
  // State and allowances outlive a folder or lock that was deleted by hand, so the store says whose they are.
  const last = await lastFetched(services, root);
  const fetchedElsewhere =
    last !== undefined && last.digest !== skill.digest && !sameOrigin(last.source, origin.source);
  const supplants = origin.source !== root && (lockedElsewhere || fetchedElsewhere);
  if (supplants && !options.force && (present || lockedElsewhere || (await hasBelongings(services, root)))) {
    const was = lockedElsewhere ? describeSource(before.source) : last?.source;
    throw new CordonError(
      "ALREADY_EXISTS",
      `${name} was installed from ${was}, not ${describeSource(source)}.`,
      {
        fix: "Add --force to replace it. Its state and what you allowed it will be dropped.",
      },
    );
  }
  if (!options.force && fetchedFrom === undefined && (replaces || !hasBytes))
    requireUnedited(scope, name, before);
  const isInPlace = hasBytes && sameModes(lockedContent(present).executable, lockedContent(skill).executable);
  return {
    name,
    root,
    before,
    origin,
    /** The folder as it is now. */
    present,
    /** The digest of `present`, if this user's Cordon fetched it. It may be older than the lock, as after a pull. */
    fetchedDigest: fetchedFrom && present?.digest,
    /** What has to be written. */
    content: isInPlace ? undefined : skill,
    /** This user has had these bytes in this folder before. */
    known: recorded !== undefined,
    /** It takes the name of a skill from another source, and must inherit nothing from it. */
    supplants,
  };
}

/** Two folders that differ only by case would be one on some disks. */
export function requireDistinct(
  { lock }: InstallSession,
  { name, skill }: Candidate,
  others: Placement[],
): void {
  const taken = [
    ...others.map((other) => other.name),
    ...Object.keys(lock.skills).filter((locked) => locked !== name),
  ];
  const rival = taken.find((other) => other.toLowerCase() === name.toLowerCase());
  if (rival === undefined) return;
  throw new CordonError("CONFLICT", `${skill.path} would share a folder with another skill, ${rival}.`, {
    fix: "Keep one of the two, or rename one.",
  });
}

/** A linked skill that is already installed with these bytes keeps the source that it has. */
export function keepingLinked({ lock }: InstallSession, candidate: Candidate): Candidate {
  const before = lockedSkill(lock, candidate.name);
  const same = candidate.indirect && before?.digest === candidate.skill.digest;
  return same ? { ...candidate, source: before.source } : candidate;
}
