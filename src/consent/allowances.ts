// What the user has given a skill beyond what it asks for, and taking it away again.

import { formatPermission, type PermissionItem, replaces } from "../policy/index.js";
import type { Finding } from "../scan/index.js";
import type { Skill } from "../skill/index.js";
import { type Store, type Stores, withTransaction } from "../store/index.js";
import type { Subject } from "./approval-request.js";
import { rememberApproval, withdrawFromEveryVersion } from "./approvals.js";
import type { Caller } from "./caller.js";
import { logDecision, type Source } from "./decisions.js";
import { releaseSecrets } from "./secret-holders.js";
import { dropAnswered } from "./waiting-requests.js";

/** With `named`, only those that the user spelled out, and none that they took from a summary's proposal. */
export async function allowancesOf(
  { store }: Stores,
  skill: { root: string } | undefined,
  which: "all" | "named" = "all",
): Promise<PermissionItem[]> {
  if (skill === undefined) return [];
  return store
    .selectFrom("allowances")
    .select(["key", "value"])
    .where("skill_root", "=", skill.root)
    .$if(which === "named", (query) => query.where("is_proposed", "=", 0))
    .execute();
}

type SkillSubject = Required<Subject>;

async function removeAllowances(store: Store, root: string, items: PermissionItem[]): Promise<void> {
  const ofSkill = store.deleteFrom("allowances").where("skill_root", "=", root);
  for (const { key, value } of items)
    await ofSkill.where("key", "=", key).where("value", "=", value).execute();
}

/** The yes is to the skill as it is now. Once it changes, these permissions are shown and asked again. */
export function addAllowances(
  outer: Stores,
  caller: Source,
  subject: SkillSubject,
  items: PermissionItem[],
  { proposed = false } = {},
): Promise<void> {
  const { name, root } = subject.skill;
  return withTransaction(outer, async (stores) => {
    const { store } = stores;
    for (const item of items) {
      const replaced = (await allowancesOf(stores, subject.skill)).filter((held) => replaces(item, held));
      await removeAllowances(store, root, replaced);
      await store
        .insertInto("allowances")
        .values({ skill_root: root, ...item, is_proposed: Number(proposed) })
        .execute();
    }
    await rememberApproval(store, subject, { items, concerns: [] });
    const details = { root, permissions: items.map(formatPermission) };
    await logDecision(stores, caller, { event: "permission_allowed", skill: name, details });
  });
}

/**
 * Withdraws some allowances from a skill and from its approvals. With `all`, every approval and accepted finding goes.
 * `toAskAgain` are permissions that the skill keeps, but that need a new yes.
 */
export function withdrawConsent(
  outer: Stores,
  caller: Caller,
  subject: SkillSubject & { contentDigest: string },
  items: PermissionItem[] | "all",
  toAskAgain: PermissionItem[] = [],
): Promise<void> {
  const { skill, digest } = subject;
  return withTransaction(outer, async (stores) => {
    const { store } = stores;
    await dropAnswered(stores, (request) => request.skill?.root === skill.root || request.digest === digest);
    await removeAllowances(store, skill.root, items === "all" ? await allowancesOf(stores, skill) : items);
    if (items === "all")
      await store.deleteFrom("accepted_findings").where("digest", "=", subject.contentDigest).execute();
    await withdrawFromEveryVersion(store, subject, items === "all" ? items : [...items, ...toAskAgain]);
    const details = { root: skill.root, permissions: items === "all" ? items : items.map(formatPermission) };
    await logDecision(stores, caller, { event: "permission_withdrawn", skill: skill.name, details });
  });
}

/** Drops all that the user gave the skill in `root`, so that the next skill in that folder inherits nothing. */
export function forgetSkillConsent(outer: Stores, root: string): Promise<void> {
  return withTransaction(outer, async (stores) => {
    const { store } = stores;
    await releaseSecrets(store, root);
    await dropAnswered(stores, ({ skill }) => skill?.root === root);
    await store.updateTable("rejections").set({ skill_root: null }).where("skill_root", "=", root).execute();
    await store.deleteFrom("allowances").where("skill_root", "=", root).execute();
    await store.deleteFrom("approvals").where("skill_root", "=", root).execute();
  });
}

export async function acceptedFindings({ store }: Stores, digest: string): Promise<string[]> {
  const rows = await store
    .selectFrom("accepted_findings")
    .select("finding")
    .where("digest", "=", digest)
    .execute();
  return rows.map(({ finding }) => finding);
}

export function recordAcceptedFinding(
  outer: Stores,
  caller: Caller,
  { name, digest }: Skill,
  { id, ruleId, file, line }: Finding,
): Promise<void> {
  return withTransaction(outer, async (stores) => {
    await stores.store
      .insertInto("accepted_findings")
      .values({ digest, finding: id })
      .onConflict((conflict) => conflict.doNothing())
      .execute();
    const details = { digest, id, ruleId, file, line };
    await logDecision(stores, caller, { event: "finding_accepted", skill: name, details });
  });
}

/** Every allowance on this machine, with the folder of its skill or the name and project of its agent. */
export const everyAllowance = ({ store }: Stores): Promise<(PermissionItem & { root: string })[]> =>
  store
    .selectFrom("allowances")
    .select(["skill_root as root", "key", "value"])
    .orderBy("skill_root")
    .execute();
