// What a person has said no to. A rejection stands until a later yes to the same thing.
import { inTransaction, type Store, type Stores } from "../store/index.js";
import type { Rejection, Subject } from "./approval-request.js";
import type { Caller } from "./caller.js";
import {
  type Coverage,
  coverageIn,
  coverageRow,
  isEmpty,
  joinCoverage,
  withoutCoverage,
} from "./coverage.js";
import { deciderOf } from "./decisions.js";

/** @limit Remembered rejections; the oldest go */
const MAX_REJECTIONS = 1_000;

/** The rejections of this content, and of other versions that were in its folder. */
const rowsFor = (store: Store, { skill, digest }: Subject) =>
  store
    .selectFrom("rejections")
    .selectAll()
    .where((row) => row.or([row("digest", "=", digest), row("skill_root", "=", skill?.root ?? "")]))
    .execute();

const rowOf = (store: Store, question: string) =>
  store.selectFrom("rejections").selectAll().where("question", "=", question).executeTakeFirst();

export async function rejectionOf(store: Store, question: string): Promise<Rejection | undefined> {
  const row = await rowOf(store, question);
  return row && { time: row.time, ...JSON.parse(row.decider) };
}

/** What was rejected for this content or its folder, and whether any of that was for this very content. */
export async function rejectedFor(store: Store, subject: Subject): Promise<Coverage & { asItIs: boolean }> {
  const rows = await rowsFor(store, subject);
  const asItIs = rows.some((row) => row.digest === subject.digest && !isEmpty(coverageIn(row)));
  return { ...joinCoverage(rows.map(coverageIn)), asItIs };
}

export function rememberRejection(
  stores: Stores,
  caller: Caller,
  { skill, digest }: Subject,
  question: string,
  coverage: Coverage,
): Promise<void> {
  return inTransaction(stores.store, async (store) => {
    const earlier = await rowOf(store, question);
    await forgetRejection(store, question);
    await store
      .insertInto("rejections")
      .values({
        question,
        digest,
        skill_root: skill?.root ?? null,
        ...coverageRow(earlier ? joinCoverage([coverageIn(earlier), coverage]) : coverage),
        time: stores.now().toISOString(),
        decider: JSON.stringify(deciderOf(caller)),
      })
      .execute();
    const latest = store
      .selectFrom("rejections")
      .select("question")
      .orderBy("time", "desc")
      .limit(MAX_REJECTIONS);
    await store.deleteFrom("rejections").where("question", "not in", latest).execute();
  });
}

export async function forgetRejection(store: Store, question: string): Promise<void> {
  await store.deleteFrom("rejections").where("question", "=", question).execute();
}

/** Takes what has just been approved out of the rejections, and drops each that then has nothing left. */
export async function liftRejections(store: Store, subject: Subject, approved: Coverage): Promise<void> {
  for (const row of await rowsFor(store, subject)) {
    // A no to a single call names no terms, and only a yes to that call lifts it.
    if (isEmpty(coverageIn(row))) continue;
    const left = withoutCoverage(coverageIn(row), approved);
    if (isEmpty(left)) await forgetRejection(store, row.question);
    else
      await store
        .updateTable("rejections")
        .set(coverageRow(left))
        .where("question", "=", row.question)
        .execute();
  }
}
