// Puts a proposal in place or takes it out again. Each step is recorded first, so that a crash can be finished.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { approvedFor, type Caller, recordAnswer } from "../consent/index.js";
import { CordonError, messageOf } from "../errors.js";
import { approvalDigest } from "../gate/index.js";
import { syncSkillLinks } from "../links/index.js";
import { removeTree } from "../sandbox/index.js";
import { loadSkill, readContent } from "../skill/index.js";
import { withMutex } from "../store/index.js";
import { swapEntries } from "./context-entries.js";
import { copyOf, copySkill, digestAt, discardCopies, evolutionFolder, swapFolder } from "./copies.js";
import { EVOLUTION_LIMITS, LIVE, type ProposalRecord, type Status, UNDER_WAY } from "./proposal.js";
import { runsBefore, tally } from "./receipts.js";
import { findProposals, moveTo, type Session, save } from "./records.js";
import { installedSkill } from "./skill-draft.js";
import { refuseLocked } from "./skill-review.js";

/** Runs `work` while no other Cordon changes a proposal. Any that is under way by then was cut short. */
export function withLock<T>(session: Session, work: () => Promise<T>): Promise<T> {
  const { services } = session;
  mkdirSync(evolutionFolder(services), { recursive: true });
  return withMutex(join(evolutionFolder(services), "mutex"), async () => {
    for (const proposal of await findProposals(session, { statuses: UNDER_WAY })) {
      const finish = proposal.status === "applying" ? finishApplying : finishRollback;
      // A failure is recorded with the proposal, and is not this caller's.
      await finish(session, proposal).catch(() => {});
    }
    return work();
  });
}

export async function close(
  session: Session,
  proposal: ProposalRecord,
  status: Status,
  note: string,
): Promise<ProposalRecord> {
  const closed = await moveTo(session, { ...proposal, copy: null }, status, note);
  await discardCopies(session.services, proposal.id);
  return closed;
}

export const closeAsStale = (session: Session, proposal: ProposalRecord): Promise<ProposalRecord> =>
  close(session, proposal, "stale", `${proposal.target} has changed since this was proposed`);

export function isStale(caller: Caller, { path, target, replaces }: ProposalRecord): boolean {
  if (path === null) return false;
  const installed = installedSkill(caller, target);
  return installed ? installed.root !== path || installed.digest !== replaces : replaces !== null;
}

async function swap(session: Session, proposal: ProposalRecord, undo: boolean): Promise<boolean> {
  const { services, caller } = session;
  const { id, path, digest, replaces } = proposal;
  if (path === null) return swapEntries(session, proposal, undo);
  const before = replaces === null ? null : { copy: copyOf(services, proposal, "before"), digest: replaces };
  const after = { copy: copyOf(services, proposal, "after"), digest };
  const fits = await swapFolder({
    id,
    path,
    ...(undo ? { from: digest, to: before } : { from: replaces, to: after }),
  });
  await syncSkillLinks(services, caller);
  return fits;
}

/** Spares the first run a question that has been answered. The policy never approves a permission. */
async function approveRuns(
  { services, caller }: Session,
  proposal: ProposalRecord,
  path: string,
): Promise<void> {
  const { id, kind, target, replaces, appliedBy, internal } = proposal;
  const skill = loadSkill(path);
  if (skill.digest !== proposal.digest) return;
  const items = appliedBy === "person" ? [...proposal.permissions.held] : [];
  const concerns = [...internal.concerns];
  // Linked skills were no part of the review, so a skill that has any is asked about when it runs.
  let digest = skill.digest;
  if (kind === "prompt" && replaces) {
    // Its code, its permissions and its links are as they were, so the earlier approval still describes it.
    const earlier = await approvedFor(services.store, {
      digest: approvalDigest({ ...skill, digest: replaces }),
    });
    items.push(...earlier.items);
    if (skill.siblings.length > 0) concerns.splice(0, concerns.length, ...earlier.concerns);
    digest = approvalDigest(skill);
  }
  if (items.length + concerns.length === 0) return;
  const request = {
    skill: { name: target, root: path },
    digest,
    action: "any tool or command",
    permissions: items.map((item) => ({ ...item, origin: "declared" as const, approved: false })),
    concerns: concerns.map((concern) => ({ id: concern, text: concern, approved: false })),
    offers: [],
  };
  await recordAnswer(services, caller, request, { approved: true, by: `${appliedBy}, for proposal ${id}` });
}

async function pruneSnapshots(session: Session, { path }: ProposalRecord): Promise<void> {
  const kept = (await findProposals(session, { statuses: LIVE }))
    .filter((other) => other.path === path && !other.internal.pruned)
    .sort((a, b) => (b.appliedAt ?? "").localeCompare(a.appliedAt ?? ""));
  for (const old of kept.slice(EVOLUTION_LIMITS.snapshots)) {
    const step = { type: "snapshot_dropped", reason: `only ${EVOLUTION_LIMITS.snapshots} are kept` };
    await save(session, { ...old, internal: { ...old.internal, pruned: true } }, step);
    await discardCopies(session.services, old.id);
  }
}

async function finishApplying(session: Session, proposal: ProposalRecord): Promise<ProposalRecord> {
  const unapplied = { ...proposal, appliedAt: null, appliedBy: null };
  let fits: boolean;
  try {
    fits = await swap(session, proposal, false);
  } catch (error) {
    await moveTo(session, unapplied, "waiting", `it could not be applied: ${messageOf(error)}`);
    throw error;
  }
  if (!fits) return closeAsStale(session, unapplied);
  if (proposal.path) await approveRuns(session, proposal, proposal.path);
  const applied = await moveTo(session, { ...proposal, copy: null }, "applied", proposal.note);
  await removeTree(copyOf(session.services, proposal, "after"));
  if (proposal.path) await pruneSnapshots(session, applied);
  return applied;
}

/** Call it under the lock. */
export async function apply(
  session: Session,
  proposal: ProposalRecord,
  by: "policy" | "person",
  note: string,
): Promise<ProposalRecord> {
  const { services, caller } = session;
  const { path, replaces } = proposal;
  if (isStale(caller, proposal)) return closeAsStale(session, proposal);
  if (path !== null && replaces !== null) {
    const before = copyOf(services, proposal, "before");
    await removeTree(before);
    copySkill({ ...readContent(path), digest: replaces }, before);
  }
  const internal = { ...proposal.internal, baseline: tally(await runsBefore(session, proposal)) };
  const appliedAt = services.now().toISOString();
  const applying: ProposalRecord = {
    ...proposal,
    status: "applying",
    note,
    appliedAt,
    appliedBy: by,
    internal,
  };
  const reason = path === null ? "the entries that it replaces" : (replaces ?? "there was no such skill");
  return finishApplying(session, await save(session, applying, { type: "snapshot", reason }));
}

function changedSince({ target }: ProposalRecord): CordonError {
  return new CordonError(
    "CONFLICT",
    `${target} has changed since, and rolling back would lose that change.`,
    {
      fix: "Roll back the later proposals first, or undo the edit. `cordon evolve list --all` lists them.",
    },
  );
}

async function finishRollback(session: Session, proposal: ProposalRecord): Promise<ProposalRecord> {
  try {
    if (!(await swap(session, proposal, true))) throw changedSince(proposal);
  } catch (error) {
    const note = `it could not be rolled back: ${messageOf(error)}`;
    await save(session, { ...proposal, status: "applied", note }, { type: "rollback_failed", reason: note });
    throw error;
  }
  return close(session, proposal, "rolled_back", proposal.note);
}

/** Throws unless the proposal's snapshot can go back. */
export function requireRestorable(caller: Caller, proposal: ProposalRecord): void {
  const { path, target, digest, internal } = proposal;
  if (internal.pruned) {
    const message = `Only the latest ${EVOLUTION_LIMITS.snapshots} snapshots of ${target} are kept, and this is not one.`;
    throw new CordonError("NOT_FOUND", message, { fix: "Propose the earlier content again." });
  }
  if (path === null) return;
  if (digestAt(path) !== digest) throw changedSince(proposal);
  refuseLocked(caller, target, loadSkill(path));
}

/** Call it under the lock. */
export async function rollBackProposal(
  session: Session,
  proposal: ProposalRecord,
  note: string,
): Promise<ProposalRecord> {
  requireRestorable(session.caller, proposal);
  return finishRollback(session, await moveTo(session, proposal, "rolling_back", note));
}
