// Pages through the log from its newest entry. No request reads more than a window, however long the log is.
import { type RawBuilder, sql } from "kysely";
import { orUndefined } from "../errors.js";
import { type AuditRow, holdsText, type Store } from "../store/index.js";
import { auditExtent } from "./chain.js";
import { printableJson } from "./entry-text.js";
import { type AuditEntry, type AuditLabels, columnsOf, toEntry } from "./query.js";

/** @limit Log entries that one request searches when no index helps */
export const SEARCH_WINDOW = 20_000;
/** @limit Event names offered as filters */
const MAX_EVENT_NAMES = 200;

interface AuditSearch extends AuditLabels {
  /** Words that must all occur in an entry's labels or details. */
  text?: string;
  since?: Date;
  until?: Date;
  /** The `next` of the page before. */
  before?: number;
  limit: number;
}

const MAX_UNREADABLE_CHARACTERS = 2000;

/** An entry whose details were damaged is still listed, with the start of their text as `unreadable`. */
function toListedEntry(row: AuditRow): AuditEntry & { unreadable?: string } {
  const entry = orUndefined(() => toEntry(row));
  if (entry && typeof entry.details === "object" && entry.details !== null) return entry;
  const unreadable = String(row.details).slice(0, MAX_UNREADABLE_CHARACTERS);
  return { ...toEntry({ ...row, details: "{}" }), unreadable };
}

const WHOLE_ENTRY = sql.join(
  ["event", "skill", "run_id", "agent", "task", "swarm", "details"].map(
    (name) => sql`coalesce(${sql.ref(name)}, '')`,
  ),
  sql` || ' ' || `,
);

/** Details are JSON, in which a backslash or a quote of the text itself is escaped. */
function holdsWord(word: string) {
  const spellings = [...new Set([word, printableJson(word).slice(1, -1)])];
  const tests = spellings.map((spelling) => holdsText(WHOLE_ENTRY, spelling));
  return sql<boolean>`(${sql.join(tests, sql` or `)})`;
}

/** Only entries with the label count towards a window, so a rare skill's are all in the first. */
async function windowStart(store: Store, before: number, label?: RawBuilder<boolean>): Promise<number> {
  if (label === undefined) return before - SEARCH_WINDOW;
  const oldest = await store
    .selectFrom("audit_log")
    .select("seq")
    .where(label)
    .where("seq", "<", before)
    .orderBy("seq", "desc")
    .limit(1)
    .offset(SEARCH_WINDOW - 1)
    .executeTakeFirst();
  return oldest?.seq ?? 0;
}

/**
 * A page of entries, newest first, with the numbers of the log's `first` and `last` ones. It may be short or empty
 * although the search is not over: `next` is where to go on from, unless the start of the log was reached.
 */
export async function searchAudit(store: Store, search: AuditSearch) {
  const { text = "", since, until, limit } = search;
  const extent = await auditExtent(store);
  const before = Math.min(search.before ?? Number.POSITIVE_INFINITY, extent.last + 1);
  // The narrowest label is looked up in its index. `|| ''` keeps the database off the others' indexes.
  const [narrowest, ...others] = columnsOf(search).map(({ column, value }) => ({
    column: sql.ref(column),
    value,
  }));
  const indexed = narrowest && sql<boolean>`${narrowest.column} = ${narrowest.value}`;
  const unindexed = [
    ...others.map(({ column, value }) => sql<boolean>`${column} || '' = ${value}`),
    ...(text.match(/\S+/g) ?? []).map(holdsWord),
    ...(since ? [sql<boolean>`"time" >= ${since.toISOString()}`] : []),
    ...(until ? [sql<boolean>`"time" < ${until.toISOString()}`] : []),
  ];
  const floor = unindexed.length > 0 ? await windowStart(store, before, indexed) : 0;
  const rows = await store
    .selectFrom("audit_log")
    .selectAll()
    .where("seq", "<", before)
    .where("seq", ">=", floor)
    .where(({ and }) => and(indexed ? [indexed, ...unindexed] : unindexed))
    .orderBy("seq", "desc")
    .limit(limit + 1)
    .execute();
  const entries = rows.slice(0, limit).map(toListedEntry);
  const next = rows.length > limit ? entries.at(-1)?.seq : floor > extent.first ? floor : undefined;
  return { entries, next, ...extent };
}

/** The events that occur in the log. It steps through the index from one name to the next. */
export async function auditEventNames(store: Store): Promise<string[]> {
  const names: string[] = [];
  while (names.length < MAX_EVENT_NAMES) {
    const row = await store
      .selectFrom("audit_log")
      .select("event")
      .where("event", ">", names.at(-1) ?? "")
      .orderBy("event")
      .limit(1)
      .executeTakeFirst();
    if (row === undefined) break;
    names.push(row.event);
  }
  return names;
}

/** Every entry of some runs, oldest first, or those that hold all the words of `text`. */
export async function entriesOfRuns(store: Store, ids: string[], text = ""): Promise<AuditEntry[]> {
  if (ids.length === 0) return [];
  const rows = await store
    .selectFrom("audit_log")
    .selectAll()
    .where("run_id", "in", ids)
    .where(({ and }) => and((text.match(/\S+/g) ?? []).map(holdsWord)))
    .execute();
  return rows.sort((a, b) => a.seq - b.seq).map(toListedEntry);
}
