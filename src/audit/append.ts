import { hostname } from "node:os";
import { sql } from "kysely";
import { CordonError } from "../errors.js";
import { type AuditRow, afterCommit, inTransaction, type Store, sharedStoreOf } from "../store/index.js";
import { hashOf, type Link } from "./chain.js";
import { noteCommitted } from "./end-marker.js";
import { detailsText, labelText } from "./entry-text.js";
import type { EventName } from "./events.js";

/** On whose behalf something was done. A person's own command has none of these. */
export interface Actor {
  agent?: string;
  task?: string;
  /** The id of a swarm's run. */
  swarm?: string;
}

export interface AuditEvent {
  event: EventName;
  skill?: string;
  runId?: string;
  actor?: Actor;
  details: object;
}

/** A run does not wait for its own entries to reach the disk. They are flushed before the end marker is written. */
const OF_A_RUN = /^(execution|connection)_/;

const labelOrNull = (label?: string) => (label === undefined ? null : labelText(label));

/** Appends within one transaction share its lock, so they have to take turns here. */
const latestAppend = new WeakMap<Store, Promise<unknown>>();

/**
 * Redacts an event and adds it to the log. Given a transaction, the entry stands or falls with it. A log in
 * PostgreSQL is written before the machine's own transaction commits, so no change there goes unrecorded.
 */
export async function appendAudit(store: Store, entry: AuditEvent, now: Date = new Date()): Promise<void> {
  const shared = sharedStoreOf(store);
  if (shared)
    return appendAudit(shared, { ...entry, details: { ...entry.details, machine: hostname() } }, now);
  const fields = {
    time: now.toISOString(),
    event: labelText(entry.event),
    skill: labelOrNull(entry.skill),
    run_id: labelOrNull(entry.runId),
    agent: labelOrNull(entry.actor?.agent),
    task: labelOrNull(entry.actor?.task),
    swarm: labelOrNull(entry.actor?.swarm),
    details: detailsText(entry.details),
  };
  await inTransaction(
    store,
    (transaction) => {
      const extend = () => extendChain(transaction, fields);
      const append = latestAppend.get(transaction)?.then(extend, extend) ?? extend();
      latestAppend.set(transaction, append);
      return append;
    },
    { flush: !OF_A_RUN.test(entry.event) },
  );
}

// These statements run for every entry. As plain SQL without `returning` they cost much less than built queries.
async function extendChain(
  transaction: Store,
  fields: Omit<AuditRow, "seq" | "prev" | "hash">,
): Promise<void> {
  const head = await lockHead(transaction);
  const seq = head.seq + 1;
  const hash = hashOf({ ...fields, seq, prev: head.hash });
  const { time, event, skill, run_id, agent, task, swarm, details } = fields;
  const inserted = await sql`
    insert into audit_log (seq, time, event, skill, run_id, agent, task, swarm, details, prev, hash)
    values (${seq}, ${time}, ${event}, ${skill}, ${run_id}, ${agent}, ${task}, ${swarm},
      ${details}, ${head.hash}, ${hash})
    on conflict (seq) do nothing
  `.execute(transaction);
  if (!inserted.numAffectedRows) throw brokenHead();
  await sql`update audit_head set seq = ${seq}, hash = ${hash}`.execute(transaction);
  afterCommit(transaction, "end of the log", (store) => noteCommitted(store, { seq, hash }));
}

/** Writes before it reads, which makes writers queue even on a database that locks only rows. */
export async function lockHead(transaction: Store): Promise<Link> {
  await sql`update audit_head set seq = seq`.execute(transaction);
  const [head] = (await sql<Link>`select seq, hash from audit_head`.execute(transaction)).rows;
  if (!head) throw brokenHead();
  return head;
}

function brokenHead(): CordonError {
  return new CordonError("AUDIT_BROKEN", "The record of where the audit log ends was changed or removed.", {
    fix: "Save the log with `cordon audit export`, then restore CORDON_HOME from a backup or move it aside.",
  });
}
