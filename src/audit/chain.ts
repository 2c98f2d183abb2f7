import { createHash } from "node:crypto";
import type { AuditRow, Store } from "../store/index.js";
import { printableJson } from "./entry-text.js";

export const PRUNED_EVENT = "audit_pruned";
export const PAGE_ENTRIES = 1000;

/** A place in the chain: an entry's number and hash. */
export interface Link {
  seq: number;
  hash: string;
}

export interface ChainBreak {
  seq: number;
  reason: string;
}

const ORIGIN: Link = { seq: 0, hash: "0".repeat(64) };

/** The text that an entry's hash covers: its exported line, less the `hash` field. */
export function hashedText(row: Omit<AuditRow, "hash">): string {
  const { seq, time, event, skill, run_id: runId } = row;
  // These are left out when null, so that entries from before they existed keep their hashes.
  const actor = { agent: row.agent ?? undefined, task: row.task ?? undefined, swarm: row.swarm ?? undefined };
  const fields = printableJson({ seq, time, event, skill, runId, ...actor }).slice(0, -1);
  return `${fields},"details":${row.details},"prev":${JSON.stringify(row.prev)}}`;
}

export function hashOf(row: Omit<AuditRow, "hash">): string {
  return createHash("sha256").update(hashedText(row)).digest("hex");
}

/** Says why `row` cannot be the entry after `previous`, if it cannot. */
export function breakBetween(previous: Link, row: AuditRow): ChainBreak | undefined {
  const { seq } = row;
  if (seq > previous.seq + 1) return { seq: previous.seq + 1, reason: "the entry is missing" };
  if (seq <= previous.seq) return { seq, reason: "the entry lies before the start of the log" };
  if (hashOf(row) !== row.hash) return { seq, reason: "the entry was changed or moved" };
  if (row.prev !== previous.hash) return { seq, reason: "the entry does not follow from the one before it" };
  return undefined;
}

/** What the oldest entry must follow. The last pruning recorded it in the chain, where it cannot be edited unseen. */
export async function chainStart(store: Store): Promise<Link & { damagedRecord?: ChainBreak }> {
  const pruning = await store
    .selectFrom("audit_log")
    .selectAll()
    .where("event", "=", PRUNED_EVENT)
    .orderBy("seq", "desc")
    .limit(1)
    .executeTakeFirst();
  if (!pruning) return ORIGIN;
  if (hashOf(pruning) !== pruning.hash) {
    return {
      ...ORIGIN,
      damagedRecord: { seq: pruning.seq, reason: "the record of the last pruning was changed" },
    };
  }
  const { throughSeq, throughHash } = JSON.parse(pruning.details);
  return { seq: throughSeq, hash: throughHash };
}

/** The entries that follow number `after`, or the oldest ones. */
export function readPage(store: Store, after?: number): Promise<AuditRow[]> {
  const page = store.selectFrom("audit_log").selectAll().orderBy("seq").limit(PAGE_ENTRIES);
  return (after === undefined ? page : page.where("seq", ">", after)).execute();
}

/** Entries up to number `last`, oldest first. It holds no lock between pages, so writers carry on. */
export async function* readPages(store: Store, last: number): AsyncGenerator<AuditRow[]> {
  for (let after: number | undefined; after === undefined || after < last; ) {
    const page = await readPage(store, after);
    after = page.at(-1)?.seq ?? last;
    yield page.filter((row) => row.seq <= last);
    // SQLite answers at once, so a server would do nothing else until the walk was over.
    await new Promise(setImmediate);
  }
}

/** The numbers of the oldest and newest entries. */
export async function auditExtent(store: Store): Promise<{ first: number; last: number }> {
  const { first, last } = await store
    .selectNoFrom(({ selectFrom }) => [
      selectFrom("audit_log").select("seq").orderBy("seq").limit(1).as("first"),
      selectFrom("audit_log").select("seq").orderBy("seq", "desc").limit(1).as("last"),
    ])
    .executeTakeFirstOrThrow();
  return { first: first ?? 1, last: last ?? 0 };
}
