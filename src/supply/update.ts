import { realpathSync } from "node:fs";
import { join } from "node:path";
import type { Caller } from "../consent/index.js";
import type { Services } from "../run/index.js";
import { type LockedSkill, lockedSkill, sortedJson } from "../skill/index.js";
import { type Candidate, candidatesFrom, selectFolders } from "./candidates.js";
import { commit } from "./commit.js";
import { keepingLinked, requireDistinct, skillAt } from "./placement.js";
import { rollBack } from "./restore.js";
import {
  type InstallOptions,
  type InstallSession,
  orSkip,
  requireLocked,
  requireLockFile,
  withSession,
} from "./session.js";
import { type Staged, stage } from "./stage.js";

export interface UpdateOptions extends InstallOptions {
  /** Default: every locked skill. */
  skills?: string[];
  /** Returns to the version before the last update. */
  rollback?: boolean;
}

/** The skill as its source has it now, then the ones that it links to. */
async function latest({ fetcher }: InstallSession, name: string, entry: LockedSkill): Promise<Candidate[]> {
  const fetched = await fetcher.fetch(fetcher.upstreamOf(entry.source));
  const place = join(fetched.root, fetched.within ?? "");
  await fetched.complete?.(place);
  // Publishers move skills about, and the screen shows the new path.
  const [folder = place] = skillAt(place)
    ? []
    : await selectFolders({ ...fetched, within: undefined }, { names: [name] });
  return (await candidatesFrom(fetched, [folder])).map((candidate) =>
    candidate.skill.root === realpathSync.native(folder)
      ? { ...candidate, name, indirect: entry.indirect === true, followsLock: true }
      : candidate,
  );
}

/** A commit that leaves a skill as it was is no reason to touch its entry. */
const withoutSource = (entry: LockedSkill | undefined): string => sortedJson({ ...entry, source: undefined });

export function update(services: Services, caller: Caller, options: UpdateOptions = {}) {
  const command = options.rollback ? "update --rollback" : "update";
  return withSession({ services, caller, command, options }, async (session) => {
    const { skills: named = [] } = options;
    requireLockFile(session.scope);
    if (options.rollback) return rollBack(session, named);

    const names = named.length > 0 ? named : Object.keys(session.lock.skills);
    const attempt = <T>(name: string, work: () => Promise<T[]>) =>
      named.length > 0 ? work() : orSkip(session, name, work);
    const found: Candidate[] = [];
    for (const name of names)
      found.push(...(await attempt(name, () => latest(session, name, requireLocked(session, name)))));

    const staged: Staged[] = [];
    // A skill that is updated in its own right follows its own source and ref, not a neighbour's.
    const wanted = found.filter(({ name, followsLock }) => followsLock || !names.includes(name));
    for (const candidate of new Map(wanted.map((one) => [one.name, one])).values()) {
      const work = async () => {
        requireDistinct(session, candidate, staged);
        return [await stage(session, keepingLinked(session, candidate))];
      };
      const before = lockedSkill(session.lock, candidate.name);
      // With nothing new upstream, local edits are in nobody's way.
      const edited =
        before?.digest === candidate.skill.digest &&
        skillAt(join(session.scope.skillsFolder, candidate.name))?.digest !== before.digest;
      if (!edited) staged.push(...(await attempt(candidate.name, work)));
    }
    const moved = staged.filter(
      ({ entry, before, afterYes }) => afterYes || withoutSource(entry) !== withoutSource(before),
    );
    const changed = staged
      .filter((one) =>
        moved.some(
          ({ name, entry }) =>
            name === one.name || entry.siblings?.includes(one.name) || one.entry.siblings?.includes(name),
        ),
      )
      .map((one) => (moved.includes(one) ? one : { ...one, entry: one.before ?? one.entry }));
    const done = [...changed, ...session.skipped].map(({ name }) => name);
    const unchanged = names.filter((name) => !done.includes(name));
    return commit(session, changed, unchanged);
  });
}
