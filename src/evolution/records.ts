// Proposals in the store, and each of their steps in the audit log.

import { readdirSync, statSync } from "node:fs";
import { type AuditEntry, appendAudit, exportAudit, printableJson } from "../audit/index.js";
import { type Caller, logDecision } from "../consent/index.js";
import { CordonError } from "../errors.js";
import { parseJson, stringifyJson } from "../json.js";
import type { Services } from "../run/index.js";
import { withTransaction } from "../store/index.js";
import { discardCopies, evolutionFolder, folderOf } from "./copies.js";
import {
  DAY_MS,
  EVOLUTION_LIMITS,
  LIVE,
  type ProposalRecord,
  type Status,
  UNANSWERED,
  UNDER_WAY,
} from "./proposal.js";
import { ago } from "./receipts.js";

const EVENT = "evolution" as const;
/** The steps that somebody chose. The others follow from them, or from the review. */
const DECISIONS = ["approved", "rejected", "snapshot", "rolling_back"];

/** The open Cordon, and the caller in whose project the proposals are. */
export interface Session {
  services: Services;
  caller: Caller;
}

/** For what Cordon does by its own rules, with nobody to ask. */
export const asPolicy = ({ services, caller }: Session): Session => ({ services, caller: caller.asPolicy() });

interface LogStep {
  type: string;
  reason: string;
}

export function logStep(
  { services, caller }: Session,
  proposal: ProposalRecord,
  { type, reason }: LogStep,
): Promise<void> {
  const { id, kind, target, tier, digest, agent, internal } = proposal;
  const details = { type, reason, kind, target, tier, digest, agent, project: internal.project };
  const skill = kind === "context" ? undefined : target;
  const entry = {
    event: EVENT,
    skill,
    runId: id,
    actor: caller.loggedAs({ agent: agent ?? undefined }).actor,
    details,
  };
  return DECISIONS.includes(type)
    ? logDecision(services, caller, entry)
    : appendAudit(services.store, entry, services.now());
}

/** Stores a proposal together with the step that brought it to this state. */
export async function save(
  session: Session,
  proposal: ProposalRecord,
  step: LogStep,
): Promise<ProposalRecord> {
  const { id, status, createdAt, appliedAt, internal } = proposal;
  const values = { status, applied: appliedAt, record: stringifyJson(proposal) };
  await withTransaction(session.services, async (services) => {
    await services.store
      .insertInto("proposals")
      .values({ id, project: internal.project, created: createdAt, ...values })
      .onConflict((conflict) => conflict.column("id").doUpdateSet(values))
      .execute();
    await logStep({ ...session, services }, proposal, step);
  });
  return proposal;
}

export const moveTo = (
  session: Session,
  proposal: ProposalRecord,
  status: Status,
  note: string,
): Promise<ProposalRecord> => save(session, { ...proposal, status, note }, { type: status, reason: note });

interface Filter {
  statuses: readonly Status[];
  appliedSince?: Date;
  everyProject?: true;
  /** Without this there is no limit. */
  latest?: true;
}

/** Newest first. */
export async function findProposals(
  { services, caller }: Session,
  filter: Filter,
): Promise<ProposalRecord[]> {
  let query = services.store.selectFrom("proposals").select("record").where("status", "in", filter.statuses);
  if (!filter.everyProject) query = query.where("project", "=", caller.project);
  if (filter.appliedSince) query = query.where("applied", ">=", filter.appliedSince.toISOString());
  if (filter.latest) query = query.limit(EVOLUTION_LIMITS.listed);
  const rows = await query.orderBy("created", "desc").execute();
  return rows.map(({ record }) => parseJson(record));
}

export async function getProposal({ services, caller }: Session, id: string): Promise<ProposalRecord> {
  const row = await services.store
    .selectFrom("proposals")
    .select(["record", "project"])
    .where("id", "=", String(id).trim())
    .executeTakeFirst();
  if (row?.project === caller.project) return parseJson(row.record);
  throw new CordonError("NOT_FOUND", `This project has no proposal ${id}.`, {
    fix: row ? `Run the command in ${row.project}.` : "cordon evolve list --all",
  });
}

/** The project's steps as the lines of `evolution.log`. */
export async function* evolutionLog({ services, caller }: Session): AsyncIterable<string> {
  for await (const line of exportAudit(services.shared)) {
    if (!line.includes(`"event":"${EVENT}"`)) continue;
    const { time, event, runId, details } = parseJson<AuditEntry>(line);
    if (event !== EVENT || details.project !== caller.project) continue;
    const { type, target, reason } = details;
    yield `${printableJson({ ts: time, type, id: target, reason, txn_id: runId })}\n`;
  }
}

/**
 * Any agent can make proposals, so old ones must not fill the disk. Rejected and rolled-back ones stay, since they
 * raise the tier of the same content. Call it under the lock.
 */
export async function pruneProposals(session: Session): Promise<void> {
  const { services } = session;
  const closed = await findProposals(session, { statuses: ["denied", "failed", "stale"] });
  for (const { id } of closed.slice(EVOLUTION_LIMITS.listed))
    await services.store.deleteFrom("proposals").where("id", "=", id).execute();

  // A process that was killed during a review leaves copies that no proposal owns.
  const inUse = services.store
    .selectFrom("proposals")
    .where("status", "in", [...UNANSWERED, ...LIVE, ...UNDER_WAY]);
  const owned = new Set((await inUse.select("id").execute()).map(({ id }) => id));
  for (const name of readdirSync(evolutionFolder(services)).filter((entry) => !owned.has(entry))) {
    const stats = statSync(folderOf(services, name), { throwIfNoEntry: false });
    if (stats?.isDirectory() && stats.mtime < ago(services, DAY_MS)) await discardCopies(services, name);
  }
}
