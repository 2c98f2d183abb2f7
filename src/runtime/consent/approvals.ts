// What a person has said yes to, for one content or for a folder whatever it holds.
import { inTransaction, type Store } from "../../store/index.js";
import type { Subject } from "./approval-request.js";
import { liftRejections } from "./rejections.js";
import { joinTerms, type Terms, termsIn, termsRow, withoutTerms } from "./terms.js";

export const folderSubject = (root: string): string => `folder:${root}`;

const subjectsOf = ({ skill, digest }: Subject): string[] => [
  digest,
  ...(skill ? [folderSubject(skill.root)] : []),
];

const rowsFor = (store: Store, subject: Subject) =>
  store.selectFrom("approvals").selectAll().where("subject", "in", subjectsOf(subject)).execute();

/** What has been approved for this content, or for its folder whatever the content. */
export async function approvedFor(store: Store, subject: Subject): Promise<Terms & { byPath: boolean }> {
  const rows = await rowsFor(store, subject);
  return { ...joinTerms(rows.map(termsIn)), byPath: rows.some((row) => row.subject !== subject.digest) };
}

/** Adds to the content's approval, and to the folder's if it has one or `byPath` is set. */
export function remember(store: Store, subject: Subject, added: Terms, byPath = false): Promise<void> {
  return inTransaction(store, async (transaction) => {
    const rows = await rowsFor(transaction, subject);
    for (const name of subjectsOf(subject)) {
      const earlier = rows.filter((row) => row.subject === name).map(termsIn);
      if (earlier.length === 0 && name !== subject.digest && !byPath) continue;
      const values = { skill_root: subject.skill?.root ?? null, ...termsRow(joinTerms([...earlier, added])) };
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
export async function withdraw(store: Store, subject: Subject, terms: Terms): Promise<void> {
  for (const row of await rowsFor(store, subject)) {
    const kept = termsRow(withoutTerms(termsIn(row), terms));
    await store.updateTable("approvals").set(kept).where("subject", "=", row.subject).execute();
  }
}
