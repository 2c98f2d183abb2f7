// A person's yes to an install, and what the user's store keeps about the skills that Cordon installed.

import { existsSync, mkdtempSync, readdirSync, renameSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { sql } from "kysely";
import {
  allowancesOf,
  approvedFor,
  type Caller,
  type Choice,
  describeRequest,
  forgetSkillConsent,
  isRejected,
  logDecision,
  type Offer,
  recordAnswer,
  rejectedFor,
  takeOffers,
} from "../consent/index.js";
import type { Environment } from "../dependencies/index.js";
import { isApproved, requestForAnyRun, reviewSkill, verifySkill } from "../gate/index.js";
import { hashJson } from "../hash.js";
import { BASELINE } from "../policy/index.js";
import { foldersOfSkill, type Services, stopRunsOfSkill } from "../run/index.js";
import { removeTree } from "../sandbox/index.js";
import type { Skill } from "../skill/index.js";
import { withTransaction } from "../store/index.js";
import { INSTALL_EVENTS, type InstallSession } from "./session.js";
import type { Staged } from "./stage.js";

const MAX_NAMED_SKILLS = 5;

/** One question for the whole batch. */
export async function installRequest({ services, command }: InstallSession, all: Staged[]) {
  const reviews = all.map(({ review }) => review);
  const names = reviews.slice(0, MAX_NAMED_SKILLS).map(({ name }) => name);
  const more = reviews.length > names.length ? ` and ${reviews.length - names.length} more` : "";
  const shown = reviews.map(({ path, permissions, findings }) => [path, permissions, findings]);
  const digest = `sha256:${hashJson([shown, all.map(({ entry }) => entry)])}`;
  const packages = all
    .flatMap(({ packages }) => packages.concerns)
    .map(({ ecosystem, name, message }) => ({ id: `package:${ecosystem}:${name}`, text: message }));
  const concerns = [{ id: "install", text: `installing ${names.join(", ")}${more}` }, ...packages];
  const asked = { permissions: BASELINE, allowances: [], concerns };
  const subject = { digest, action: `finish \`cordon ${command}\`` };
  return {
    ...describeRequest(subject, asked, await approvedFor(services.store, { digest })),
    install: reviews,
  };
}

/**
 * Approves the runs of an installed skill that the person has just seen, and gives it the `offers` that they take.
 * Content that was rejected is approved only if the answer `overrules` that. Returns whether it was.
 */
export async function approveRuns(
  { services, caller, settings }: InstallSession,
  skill: Skill,
  answer: { by: string; offers: Offer[]; choice?: Choice; overrules: boolean },
): Promise<boolean> {
  const { provenance, locks } = await verifySkill(services, caller, skill);
  const review = await reviewSkill(services, caller, skill, settings, provenance);
  const entries = locks.map(({ entry }) => entry);
  const request = await requestForAnyRun(services, { skill, root: skill.root }, review, entries);
  if (!answer.overrules && (await rejectedFor(services.store, request)).asItIs) return false;
  if (!isApproved(request) || (answer.overrules && (await isRejected(services, caller, request))))
    await recordAnswer(services, caller, request, { approved: true, by: answer.by });
  await takeOffers(services, caller, { ...request, offers: answer.offers }, answer.choice);
  return true;
}

export function recordInstall(session: InstallSession, staged: Staged, environment: Environment = {}) {
  const { name, root, entry, origin } = staged;
  const folders = [environment.python, environment.node && dirname(environment.node)];
  const values = {
    source: origin.source,
    confirmed: Number(origin.confirmed),
    environments: JSON.stringify(folders.flatMap((folder) => (folder ? basename(folder) : []))),
  };
  return withTransaction(session.services, async (services) => {
    const { store } = services;
    // A new row, so that `lastFetched` finds it last.
    await store.deleteFrom("installs").where("root", "=", root).where("digest", "=", entry.digest).execute();
    await store
      .insertInto("installs")
      .values({ root, digest: entry.digest, ...values })
      .execute();
    const details = { root, digest: entry.digest, source: entry.source };
    await logDecision(services, session.caller, {
      event: INSTALL_EVENTS[session.command],
      skill: name,
      details,
    });
  });
}

/** The latest version that this user's Cordon fetched into `root`. The state and allowances there are its source's. */
export function lastFetched(services: Services, root: string) {
  return services.store
    .selectFrom("installs")
    .select(["source", "digest"])
    .where("root", "=", root)
    .where("source", "!=", root)
    .orderBy(sql`rowid`, "desc")
    .executeTakeFirst();
}

/** Whether `forgetConsent` would drop something that the user cannot simply approve again. */
export async function hasBelongings(services: Services, root: string): Promise<boolean> {
  return (
    (await allowancesOf(services, { root })).length > 0 ||
    foldersOfSkill(services, "state", root).some((folder) => readdirSync(folder).length > 0)
  );
}

/** Drops what the user gave the skill in `root`, and its state and home in every project, so the next one inherits nothing. */
export async function forgetConsent(services: Services, root: string): Promise<void> {
  await stopRunsOfSkill(services, root, "Its skill was removed.");
  await forgetSkillConsent(services, root);
  for (const [name, loaded] of services.loadedSkills)
    if (loaded.root === root) services.loadedSkills.delete(name);
  for (const kind of ["state", "scratch", "homes"] as const)
    for (const folder of foldersOfSkill(services, kind, root)) await removeTree(folder);
}

/** Unregisters a removed skill, and deletes the environments that no other installed skill uses. */
export async function forgetInstall(outer: Services, caller: Caller, name: string, root: string) {
  const foldersOf = (rows: { environments: string }[]) =>
    rows.flatMap(({ environments }): string[] => JSON.parse(environments));
  const unused = await withTransaction(outer, async (services) => {
    const { store } = services;
    const own = await store.deleteFrom("installs").where("root", "=", root).returningAll().execute();
    const used = foldersOf(await store.selectFrom("installs").select("environments").execute());
    await logDecision(services, caller, { event: "skill_removed", skill: name, details: { root } });
    return foldersOf(own).filter((folder) => !used.includes(folder));
  });
  for (const folder of new Set(unused))
    await discardEnvironment(join(outer.cordonHome, "environments", folder));
}

/** Renamed first, since a half-deleted environment would pass for an installed one. */
async function discardEnvironment(folder: string): Promise<void> {
  if (!existsSync(folder)) return;
  const doomed = mkdtempSync(join(dirname(folder), ".staging-"));
  renameSync(folder, doomed);
  await removeTree(doomed);
}
