// `install` and `update --rollback`: put back exactly what a lock entry describes.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as z from "zod";
import type { Caller } from "../consent/index.js";
import { CordonError } from "../errors.js";
import { environmentOf, originOf } from "../gate/index.js";
import type { Services } from "../run/index.js";
import {
  commandForLock,
  describeSkillChanges,
  editsIn,
  installedRoot,
  installName,
  type LockedSkill,
  loadSkill,
  lockedContent,
  lockedSkill,
  lockedSkillSchema,
  type Skill,
  sortedJson,
} from "../skill/index.js";
import { type Candidate, loadSound } from "./candidates.js";
import { commit, type InstallResult } from "./commit.js";
import { contentAt, sameModes } from "./placement.js";
import {
  type InstallOptions,
  type InstallSession,
  requireLocked,
  requireLockFile,
  withSession,
} from "./session.js";
import { describeSource } from "./source.js";
import { type Staged, stage } from "./stage.js";
import { lastUpdateFile, previousFolder } from "./work-folder.js";

/** People review the lock's files and permissions, so those must be true as well as its digest. */
function requireAsLocked({ scope }: InstallSession, name: string, skill: Skill, entry: LockedSkill): void {
  const changes = editsIn(skill, entry);
  const sameFiles = changes.length === 0 && skill.digest === entry.digest;
  if (sameFiles && sortedJson(skill.permissions) === sortedJson(entry.permissions)) return;
  const what = sameFiles ? "its permissions" : describeSkillChanges(changes);
  const message = `${name} from ${describeSource(entry.source)} differs from the lock: ${what}.`;
  throw new CordonError("INTEGRITY_FAILED", message, {
    fix: `Nothing was installed. To review what the source holds now and lock that: ${commandForLock(scope, `update ${name}`)}`,
    details: { skill: name, changes },
  });
}

/** Takes the bytes from the first of `copies` that has them, and otherwise from the pinned source. */
async function restore(
  session: InstallSession,
  name: string,
  entry: LockedSkill,
  copies: string[],
): Promise<Staged> {
  const copy = copies.find((folder) => contentAt(folder)?.digest === entry.digest);
  const fetched = copy === undefined ? await session.fetcher.fetchLocked(entry) : undefined;
  const skill = fetched
    ? await loadSound(fetched, join(fetched.root, fetched.within ?? ""))
    : loadSkill(copy ?? "");
  requireAsLocked(session, name, skill, entry);
  // Archives and some checkouts lose the executable bits, and the lock has them.
  const files = skill.files.map((file) => ({
    ...file,
    executable: entry.executable?.includes(file.path) === true,
  }));
  const unfetched = "Its files were already here, so the source that the lock names is not confirmed.";
  const candidate: Candidate = {
    name,
    skill: { ...skill, files },
    // Files that came with a clone come from the clone, whatever its lock says.
    source: fetched ? entry.source : { type: "folder", url: `./.agents/skills/${name}` },
    confirmed: fetched?.confirmed ?? true,
    notes: fetched?.notes ?? (copies.length === 1 && entry.source.type !== "folder" ? [unfetched] : []),
    siblings: entry.siblings ?? [],
    indirect: entry.indirect === true,
  };
  return stage(session, candidate, entry);
}

async function isInstalled(
  { services, scope, packages, options }: InstallSession,
  name: string,
  entry: LockedSkill,
) {
  const content = contentAt(join(scope.skillsFolder, name));
  const found = content && lockedContent(content);
  return (
    found?.digest === entry.digest &&
    sortedJson(found.files) === sortedJson(entry.files) &&
    sameModes(found.executable, entry.executable) &&
    (await originOf(services, installedRoot(scope, name), entry.digest)) !== undefined &&
    (options.skipPackages || (await environmentOf(entry, packages.host)) !== undefined)
  );
}

export function install(services: Services, caller: Caller, options: InstallOptions = {}) {
  return withSession({ services, caller, command: "install", options }, async (session) => {
    requireLockFile(session.scope);
    const staged: Staged[] = [];
    const unchanged: string[] = [];
    for (const [name, entry] of Object.entries(session.lock.skills)) {
      if (await isInstalled(session, name, entry)) unchanged.push(name);
      else staged.push(await restore(session, name, entry, [join(session.scope.skillsFolder, name)]));
    }
    return commit(session, staged, unchanged);
  });
}

function kept<T>(file: string, schema: z.ZodType<T>, what: string): T {
  try {
    return schema.parse(JSON.parse(readFileSync(file, "utf8")));
  } catch (cause) {
    throw new CordonError("NOT_FOUND", `There is no ${what} to roll back to.`, {
      fix: "Check out an older cordon.lock and run `cordon install`, or name a commit: cordon add SOURCE#COMMIT",
      cause,
    });
  }
}

/** With no names, the skills that the latest update replaced. */
export async function rollBack(session: InstallSession, names: string[]): Promise<InstallResult> {
  const { scope, lock } = session;
  const latest = () =>
    kept(lastUpdateFile(scope), z.array(installName), "earlier version").filter((name) =>
      lockedSkill(lock, name),
    );
  const staged: Staged[] = [];
  for (const name of new Set(names.length > 0 ? names : latest())) {
    requireLocked(session, name);
    const previous = previousFolder(scope, name);
    const entry = kept(join(previous, "entry.json"), lockedSkillSchema, `earlier version of ${name}`);
    staged.push(
      await restore(session, name, entry, [join(scope.skillsFolder, name), join(previous, "files")]),
    );
  }
  return commit(session, staged);
}
