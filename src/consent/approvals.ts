// What a person has said yes to, for one content or for a folder whatever it holds.

import type { PermissionItem } from "../policy/index.js";
import { inTransaction, type Store } from "../store/index.js";
import type { Subject } from "./approval-request.js";
import { type Coverage, coverageIn, coverageRow, joinCoverage, withoutCoverage } from "./coverage.js";
import { liftRejections } from "./rejections.js";

const folderSubject = (root: string): string => `folder:${root}`;

const subjectsOf = ({ skill, digest }: Subject): string[] => [
  digest,
  ...(skill ? [folderSubject(skill.root)] : []),
];

const rowsFor = (store: Store, subject: Subject) =>
  store.selectFrom("approvals").selectAll().where("subject", "in", subjectsOf(subject)).execute();

/** What has been approved for this content, or for its folder whatever the content. */
export async function approvedFor(store: Store, subject: Subject): Promise<Coverage & { byPath: boolean }> {
  const rows = await rowsFor(store, subject);
  return {
    ...joinCoverage(rows.map(coverageIn)),
    byPath: rows.some((row) => row.subject !== subject.digest),
  };
}

/** Adds to the content's approval, and to the folder's if it has one or `byPath` is set. */
export function rememberApproval(
  store: Store,
  subject: Subject,
  added: Coverage,
  byPath = false,
): Promise<void> {
  return inTransaction(store, async (transaction) => {
    const rows = await rowsFor(transaction, subject);
    for (const name of subjectsOf(subject)) {
      const earlier = rows.filter((row) => row.subject === name).map(coverageIn);
      if (earlier.length === 0 && name !== subject.digest && !byPath) continue;
      const values = {
        skill_root: subject.skill?.root ?? null,
        ...coverageRow(joinCoverage([...earlier, added])),
      };
      await transaction
        .insertInto("approvals")
        .values({ subject: name, ...values })
        .onConflict((conflict) => conflict.column("subject").doUpdateSet(values))
        .execute();
    }
    await liftRejections(transaction, subject, added);
  });
}

/** Takes terms out of the content's approval and the folder's. Call it in a transaction. */
export async function withdrawApproval(store: Store, subject: Subject, coverage: Coverage): Promise<void> {
  for (const row of await rowsFor(store, subject)) {
    const kept = coverageRow(withoutCoverage(coverageIn(row), coverage));
    await store.updateTable("approvals").set(kept).where("subject", "=", row.subject).execute();
  }
}

/** Takes permissions out of the approvals of every version that was in the skill's folder, or deletes them `all`. */
export async function withdrawFromEveryVersion(
  store: Store,
  subject: Required<Subject>,
  items: PermissionItem[] | "all",
): Promise<void> {
  const rows = await store
    .selectFrom("approvals")
    .selectAll()
    .where((row) =>
      row.or([row("skill_root", "=", subject.skill.root), row("subject", "in", subjectsOf(subject))]),
    )
    .execute();
  for (const row of rows) {
    if (items === "all") await forgetApproval(store, row.subject);
    else
      await store
        .updateTable("approvals")
        .set(coverageRow(withoutCoverage(coverageIn(row), { items, concerns: [] })))
        .where("subject", "=", row.subject)
        .execute();
  }
}

export async function forgetApproval(store: Store, digest: string): Promise<void> {
  await store.deleteFrom("approvals").where("subject", "=", digest).execute();
}

/** The permissions that a person has approved for any version of the skill in `root`. */
export async function everApproved(store: Store, root: string): Promise<PermissionItem[]> {
  const rows = await store.selectFrom("approvals").selectAll().where("skill_root", "=", root).execute();
  return rows.flatMap((row) => coverageIn(row).items);
}

/** The folders of the skills that the user trusts by their path. */
export async function trustedFolders(store: Store): Promise<string[]> {
  const rows = await store
    .selectFrom("approvals")
    .select("skill_root")
    .where("subject", ">=", folderSubject(""))
    .where("subject", "<", "folder;")
    .execute();
  return rows.flatMap((row) => row.skill_root ?? []);
}
