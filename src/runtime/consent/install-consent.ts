// A person's yes to an install, and what the user's store keeps about the skills that Cordon installed.

import { existsSync, mkdtempSync, readdirSync, renameSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { sql } from "kysely";
import type { Settings } from "../../config/index.js";
import type { Environment, PackageConcern } from "../../dependencies/index.js";
import { BASELINE } from "../../policy/index.js";
import { removeTree } from "../../sandbox/index.js";
import type { LockedSkill, Skill } from "../../skill/index.js";
import { inTransaction } from "../../store/index.js";
import type { Context } from "../context.js";
import { allowancesOf, approvalRequest, widestPermissions } from "../decide.js";
import { foldersOfSkill } from "../folders.js";
import { type Origin, verifySkill } from "../integrity.js";
import { approvalDigest } from "../jobs/job.js";
import { sha256 } from "../json-hash.js";
import { packagesIn } from "../needs/packages.js";
import { type Review, reviewSkill } from "../scanning/review.js";
import { releaseSecrets } from "../secrets/holders.js";
import { type AdvanceYes, obtainApproval, recordAnswer } from "./answers.js";
import type { ApprovalRequest } from "./approval-request.js";
import { logDecision } from "./decisions.js";
import type { InstallReview } from "./install-review.js";
import { rejectedFor } from "./rejections.js";
import { dropAnswered } from "./waiting-requests.js";

const MAX_NAMED_SKILLS = 5;

/** All that runs of a skill in `root` would ask, marked by what is approved for `digest`. */
export async function runRequest(
  context: Context,
  subject: { skill: Skill; root: string; digest?: string; supplants?: boolean },
  review: Review,
  entries: LockedSkill[],
): Promise<ApprovalRequest> {
  const skill = { ...subject.skill, root: subject.root };
  const packages = await Promise.all(entries.map(packagesIn));
  const allowances = subject.supplants ? [] : await allowancesOf(context, skill);
  return approvalRequest(
    context,
    { skill, digest: subject.digest ?? approvalDigest(skill), action: "any tool or command" },
    {
      permissions: widestPermissions(skill, allowances),
      allowances,
      concerns: [...review.concerns, ...packages.flatMap((found) => found?.concern ?? [])],
      capabilities: review.report.capabilities,
    },
  );
}

export const isApproved = ({ permissions, concerns }: ApprovalRequest): boolean =>
  [...permissions, ...concerns].every(({ approved }) => approved);

/** One question for the whole batch. Its yes is used up at once; what lasts is each skill's own approval. */
export async function askToInstall(
  context: Context,
  batch: { action: string; reviews: InstallReview[]; entries: LockedSkill[]; packages: PackageConcern[] },
  yes: AdvanceYes | undefined,
): Promise<void> {
  const { action, reviews, entries, packages } = batch;
  const names = reviews.slice(0, MAX_NAMED_SKILLS).map(({ name }) => name);
  const more = reviews.length > names.length ? ` and ${reviews.length - names.length} more` : "";
  const shown = reviews.map(({ path, permissions, findings }) => [path, permissions, findings]);
  const digest = `sha256:${sha256([shown, entries])}`;
  const concerns = [
    { id: "install", text: `installing ${names.join(", ")}${more}` },
    ...packages.map(({ ecosystem, name, message }) => ({
      id: `package:${ecosystem}:${name}`,
      text: message,
    })),
  ];
  const asked = { permissions: BASELINE, allowances: [], concerns };
  const request = await approvalRequest(context, { digest, action }, asked);
  await obtainApproval(context, { ...request, install: reviews }, yes);
  await dropAnswered(context, (other) => other.digest === digest);
  await context.store.deleteFrom("approvals").where("subject", "=", digest).execute();
}

/**
 * Approves the runs of an installed skill that the person has just seen, and with `offer`, puts its offers.
 * Content that was rejected is approved only if the answer `overrules` that. Returns whether it was.
 */
export async function approveRuns(
  context: Context,
  skill: Skill,
  settings: Settings,
  answer: { by: string; offer: boolean; overrules: boolean },
): Promise<boolean> {
  const { provenance, locks } = await verifySkill(context, skill);
  const review = await reviewSkill(context, skill, settings, provenance);
  const entries = locks.map(({ entry }) => entry);
  const request = await runRequest(context, { skill, root: skill.root }, review, entries);
  if (!answer.overrules && (await rejectedFor(context.store, request)).asItIs) return false;
  if (answer.offer) await obtainApproval({ ...context, ask: async () => true }, request);
  else if (!isApproved(request)) await recordAnswer(context, request, { approved: true, by: answer.by });
  return true;
}

export function recordInstall(
  context: Context,
  installed: { name: string; root: string; entry: LockedSkill; origin: Origin; environment: Environment },
  event: string,
): Promise<void> {
  const { name, root, entry, origin, environment } = installed;
  const folders = [environment.python, environment.node && dirname(environment.node)];
  const values = {
    source: origin.source,
    confirmed: Number(origin.confirmed),
    environments: JSON.stringify(folders.flatMap((folder) => (folder ? basename(folder) : []))),
  };
  return inTransaction(context.store, async (store) => {
    // A new row, so that `lastFetched` finds it last.
    await store.deleteFrom("installs").where("root", "=", root).where("digest", "=", entry.digest).execute();
    await store
      .insertInto("installs")
      .values({ root, digest: entry.digest, ...values })
      .execute();
    const details = { root, digest: entry.digest, source: entry.source };
    await logDecision({ ...context, store }, { event, skill: name, details });
  });
}

/** The latest version that this user's Cordon fetched into `root`. The state and allowances there are its source's. */
export function lastFetched(context: Context, root: string) {
  return context.store
    .selectFrom("installs")
    .select(["source", "digest"])
    .where("root", "=", root)
    .where("source", "!=", root)
    .orderBy(sql`rowid`, "desc")
    .executeTakeFirst();
}

/** Whether `forgetConsent` would drop something that the user cannot simply approve again. */
export async function hasBelongings(context: Context, root: string): Promise<boolean> {
  const allowances = context.store.selectFrom("allowances").select("key").where("skill_root", "=", root);
  return (
    (await allowances.executeTakeFirst()) !== undefined ||
    foldersOfSkill(context, "state", root).some((folder) => readdirSync(folder).length > 0)
  );
}

/** Drops what the user gave the skill in `root`, and its state in every project, so the next one inherits nothing. */
export async function forgetConsent(context: Context, root: string): Promise<void> {
  await inTransaction(context.store, async (store) => {
    await releaseSecrets(store, root);
    await dropAnswered({ ...context, store }, ({ skill }) => skill?.root === root);
    await store.updateTable("rejections").set({ skill_root: null }).where("skill_root", "=", root).execute();
    await store.deleteFrom("allowances").where("skill_root", "=", root).execute();
    await store.deleteFrom("approvals").where("skill_root", "=", root).execute();
  });
  for (const [name, loaded] of context.loaded) if (loaded.root === root) context.loaded.delete(name);
  for (const kind of ["state", "scratch"] as const)
    for (const folder of foldersOfSkill(context, kind, root)) await removeTree(folder);
}

/** Unregisters a removed skill, and deletes the environments that no other installed skill uses. */
export async function forgetInstall(context: Context, name: string, root: string): Promise<void> {
  const foldersOf = (rows: { environments: string }[]) =>
    rows.flatMap(({ environments }): string[] => JSON.parse(environments));
  const unused = await inTransaction(context.store, async (store) => {
    const own = await store
      .deleteFrom("installs")
      .where("root", "=", root)
      .returning("environments")
      .execute();
    const used = foldersOf(await store.selectFrom("installs").select("environments").execute());
    await logDecision({ ...context, store }, { event: "skill_removed", skill: name, details: { root } });
    return foldersOf(own).filter((folder) => !used.includes(folder));
  });
  for (const folder of new Set(unused))
    await discardEnvironment(join(context.cordonHome, "environments", folder));
}

/** Renamed first, since a half-deleted environment would pass for an installed one. */
async function discardEnvironment(folder: string): Promise<void> {
  if (!existsSync(folder)) return;
  const doomed = mkdtempSync(join(dirname(folder), ".staging-"));
  renameSync(folder, doomed);
  await removeTree(doomed);
}
