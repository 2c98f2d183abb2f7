// Proposals in the store, and each of their steps in the audit log.

import { type AuditEntry, appendAudit, exportAudit, printableJson } from "../audit/index.js";
import { type Caller, logDecision } from "../consent/index.js";
import { CordonError } from "../errors.js";
import { parseJson, stringifyJson } from "../json.js";
import type { Services } from "../run/index.js";
import { inTransaction } from "../store/index.js";
import { EVOLUTION_LIMITS } from "./limits.js";
import type { Kept, Status } from "./proposal.js";

const EVENT = "evolution";
/** The steps that somebody chose. The others follow from them, or from the review. */
const DECISIONS = ["approved", "rejected", "snapshot", "rolling_back"];

export interface Step {
  type: string;
  reason: string;
}

export function logStep(
  services: Services,
  caller: Caller,
  proposal: Kept,
  { type, reason }: Step,
): Promise<void> {
  const { id, kind, target, tier, digest, agent, internal } = proposal;
  const details = { type, reason, kind, target, tier, digest, agent, project: internal.project };
  const skill = kind === "context" ? undefined : target;
  const entry = { event: EVENT, skill, runId: id, details };
  return DECISIONS.includes(type)
    ? logDecision(services, caller, entry)
    : appendAudit(services.store, entry, services.now());
}

/** Stores a proposal together with the step that brought it to this state. */
export async function save(services: Services, caller: Caller, proposal: Kept, step?: Step): Promise<Kept> {
  const { id, status, createdAt, appliedAt, internal } = proposal;
  const values = { status, applied: appliedAt, record: stringifyJson(proposal) };
  await inTransaction(services.store, async (store) => {
    await store
      .insertInto("proposals")
      .values({ id, project: internal.project, created: createdAt, ...values })
      .onConflict((conflict) => conflict.column("id").doUpdateSet(values))
      .execute();
    if (step) await logStep({ ...services, store }, caller, proposal, step);
  });
  return proposal;
}

export const moveTo = (
  services: Services,
  caller: Caller,
  proposal: Kept,
  status: Status,
  note: string,
): Promise<Kept> => save(services, caller, { ...proposal, status, note }, { type: status, reason: note });

interface Filter {
  statuses: readonly Status[];
  appliedSince?: Date;
  everyProject?: true;
  /** Without this there is no limit. */
  latest?: true;
}

/** Newest first. */
export async function findProposals(
  { store }: Services,
  { project }: Caller,
  filter: Filter,
): Promise<Kept[]> {
  let query = store.selectFrom("proposals").select("record").where("status", "in", filter.statuses);
  if (!filter.everyProject) query = query.where("project", "=", project);
  if (filter.appliedSince) query = query.where("applied", ">=", filter.appliedSince.toISOString());
  if (filter.latest) query = query.limit(EVOLUTION_LIMITS.listed);
  const rows = await query.orderBy("created", "desc").execute();
  return rows.map(({ record }) => parseJson(record));
}

export async function getProposal({ store }: Services, { project }: Caller, id: string): Promise<Kept> {
  const row = await store
    .selectFrom("proposals")
    .select(["record", "project"])
    .where("id", "=", String(id).trim())
    .executeTakeFirst();
  if (row?.project === project) return parseJson(row.record);
  throw new CordonError("NOT_FOUND", `This project has no proposal ${id}.`, {
    fix: row ? `Run the command in ${row.project}.` : "cordon evolve list --all",
  });
}

/** The project's steps as the lines of `evolution.log`. */
export async function* evolutionLog(services: Services, caller: Caller): AsyncIterable<string> {
  for await (const line of exportAudit(services.shared)) {
    if (!line.includes(`"event":"${EVENT}"`)) continue;
    const { time, event, runId, details } = parseJson<AuditEntry>(line);
    if (event !== EVENT || details.project !== caller.project) continue;
    const { type, target, reason } = details;
    yield `${printableJson({ ts: time, type, id: target, reason, txn_id: runId })}\n`;
  }
}
