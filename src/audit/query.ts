// Reads the log: the latest entries that match, one run's, or all of them.
import { CordonError } from "../errors.js";
import { parseJson } from "../json.js";
import type { AuditRow, Store } from "../store/index.js";
import type { Actor } from "./append.js";
import { auditExtent, chainStart, hashedText, PAGE_ENTRIES, readPages } from "./chain.js";
import { labelText } from "./entry-text.js";

const DEFAULT_QUERY_ENTRIES = 100;
/** @limit Entries from one query */
const MAX_QUERY_ENTRIES = 10_000;

export interface AuditLabels extends Actor {
  skill?: string;
  event?: string;
  /** A skill's run, or a swarm's. */
  runId?: string;
}

export interface AuditFilter extends AuditLabels {
  since?: Date;
  limit?: number;
}

export interface AuditEntry {
  /** The entry's number, from 1 with no gaps. */
  seq: number;
  /** ISO 8601, in UTC. */
  time: string;
  /** What happened. */
  event: string;
  /** The skill that it happened to, or `null`. */
  skill: string | null;
  /** The run, or `null`. */
  runId: string | null;
  /** On whose behalf it was done, or `null`. An export leaves out a `null`. */
  agent: string | null;
  /** On whose behalf it was done, or `null`. An export leaves out a `null`. */
  task: string | null;
  /** On whose behalf it was done, or `null`. An export leaves out a `null`. */
  swarm: string | null;
  /** An object that depends on the event. */
  details: Record<string, unknown>;
  /** The previous entry's `hash`, or 64 zeros. */
  prev: string;
  /** SHA-256 of the exported line without its `hash` field and newline. */
  hash: string;
}

/** The columns that `labels` asks about, with their values as stored. Those that match the fewest entries come first. */
export function columnsOf({ runId, swarm, task, agent, skill, event }: AuditLabels) {
  const wanted = [
    [runId?.startsWith("swarm-") ? "swarm" : "run_id", runId],
    ["swarm", swarm],
    ["task", task],
    ["agent", agent],
    ["skill", skill],
    ["event", event],
  ] as const;
  return wanted.flatMap(([column, value]) =>
    value === undefined ? [] : { column, value: labelText(value) },
  );
}

/** The latest `limit` entries that match, oldest first. */
export async function queryAudit(store: Store, filter: AuditFilter = {}): Promise<AuditEntry[]> {
  const { since, limit = DEFAULT_QUERY_ENTRIES } = filter;
  if (!Number.isInteger(limit) || limit < 1 || limit > MAX_QUERY_ENTRIES) {
    throw new CordonError("BAD_INPUT", `The limit must be a whole number from 1 to ${MAX_QUERY_ENTRIES}.`, {
      fix: "Choose a limit in that range, or get every entry with `cordon audit export`.",
    });
  }
  if (since && Number.isNaN(since.getTime())) {
    throw new CordonError("BAD_INPUT", "The time to start from is not a date.", {
      fix: "Write it as 2026-01-31 or 2026-01-31T09:00:00Z.",
    });
  }
  let query = store.selectFrom("audit_log").selectAll().orderBy("seq", "desc").limit(limit);
  for (const { column, value } of columnsOf(filter)) query = query.where(column, "=", value);
  if (since) query = query.where("time", ">=", since.toISOString());
  return (await query.execute()).reverse().map(toEntry);
}

/** Every entry of one run, oldest first, read a page at a time. */
export async function* followRun(store: Store, runId: string): AsyncGenerator<AuditEntry> {
  const entries = store.selectFrom("audit_log").selectAll().where("run_id", "=", labelText(runId));
  for (let after: number | undefined = 0; after !== undefined; ) {
    const page: AuditRow[] = await entries
      .where("seq", ">", after)
      .orderBy("seq")
      .limit(PAGE_ENTRIES)
      .execute();
    yield* page.map(toEntry);
    after = page.at(-1)?.seq;
  }
}

export function toEntry(row: AuditRow): AuditEntry {
  const { seq, time, event, skill, run_id: runId, agent, task, swarm, details, prev, hash } = row;
  try {
    return { seq, time, event, skill, runId, agent, task, swarm, details: parseJson(details), prev, hash };
  } catch (cause) {
    throw new CordonError("AUDIT_BROKEN", `Audit entry ${seq} was changed and cannot be read.`, {
      fix: "Run `cordon audit verify` to find the first damaged entry.",
      cause,
    });
  }
}

/** The log as it stands when first read, intact or not: one line of JSON per entry, each ending in a newline. */
export async function* exportAudit(store: Store): AsyncIterable<string> {
  const { last } = await auditExtent(store);
  let exported: number | undefined;
  for await (const page of readPages(store, last)) {
    const hasGap = exported !== undefined && page[0]?.seq !== exported + 1;
    if (hasGap && (await chainStart(store)).seq > (exported ?? 0)) {
      throw new CordonError("CONFLICT", "Old audit entries were pruned while they were being exported.", {
        fix: "Run `cordon audit export` again.",
      });
    }
    for (const row of page) yield `${hashedText(row).slice(0, -1)},"hash":${JSON.stringify(row.hash)}}\n`;
    exported = page.at(-1)?.seq;
  }
}
