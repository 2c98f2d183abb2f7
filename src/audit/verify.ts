// Checks the log's chain of hashes.
// The hashes have no key, so whoever can write the store can change an entry and recompute the rest. Only an export
// that is kept elsewhere shows that. A power cut can lose the last moments' entries and leave the chain whole.
import type { Store } from "../store/index.js";
import { breakBetween, type ChainBreak, chainStart, type Link, readPages } from "./chain.js";
import { holdsEntry, readMarkedEnd } from "./end-marker.js";

export interface AuditVerdict {
  ok: boolean;
  /** How many entries were found intact, up to the first break. */
  entries: number;
  firstBroken?: ChainBreak;
  /** When entries that this machine wrote are gone: the file that says where the log ended. */
  endMarker?: string;
}

/** Checks the log as it stands when called. Others may append and prune meanwhile. */
export async function verifyAudit(store: Store): Promise<AuditVerdict> {
  const verdict = await verifyChain(store);
  if (!verdict.ok) return verdict;
  const { entries } = verdict;
  const marked = readMarkedEnd(store);
  if (marked && !(await holdsEntry(store, marked))) {
    const reason = "the entry is gone, so the store was emptied, deleted or put back to an older copy";
    return { ok: false, entries, firstBroken: { seq: marked.seq, reason }, endMarker: marked.file };
  }
  if (entries > 0) return verdict;
  const reason = "the log is empty, so either nothing has been recorded yet or it was deleted";
  return { ok: false, entries, firstBroken: { seq: 1, reason } };
}

async function verifyChain(store: Store): Promise<AuditVerdict> {
  for (;;) {
    const start = await chainStart(store);
    if (start.damagedRecord) return { ok: false, entries: 0, firstBroken: start.damagedRecord };
    const verdict = await verifyFrom(store, start);
    // Entries that were pruned during the walk look like a gap.
    if (verdict.ok || (await chainStart(store)).seq === start.seq) return verdict;
  }
}

async function verifyFrom(store: Store, start: Link): Promise<AuditVerdict> {
  // One statement, so that no append comes between reading the head and the last entry's number.
  const end = await store
    .selectNoFrom(({ selectFrom }) => [
      selectFrom("audit_head").select("seq").as("seq"),
      selectFrom("audit_head").select("hash").as("hash"),
      selectFrom("audit_log").select("seq").orderBy("seq", "desc").limit(1).as("lastSeq"),
    ])
    .executeTakeFirstOrThrow();
  let previous = start;
  let entries = 0;
  const broken = (firstBroken: ChainBreak) => ({ ok: false, entries, firstBroken });
  for await (const page of readPages(store, end.lastSeq ?? 0)) {
    for (const row of page) {
      const found = breakBetween(previous, row);
      if (found) return broken(found);
      previous = row;
      entries++;
    }
  }
  if (end.seq !== null && end.seq > previous.seq) {
    return broken({ seq: previous.seq + 1, reason: "the entry is missing, with all that followed it" });
  }
  if (end.seq !== previous.seq || end.hash !== previous.hash) {
    return broken({ seq: previous.seq, reason: "the log does not end where the store says it does" });
  }
  return { ok: true, entries };
}
