// Puts a proposal in place or takes it out again. Each step is recorded first, so that a crash can be finished.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { approvedFor, type Caller, recordAnswer } from "../consent/index.js";
import { CordonError, messageOf } from "../errors.js";
import { approvalDigest } from "../gate/index.js";
import { syncSkillLinks } from "../links/index.js";
import type { Services } from "../run/index.js";
import { removeTree } from "../sandbox/index.js";
import { loadSkill, readContent } from "../skill/index.js";
import { withMutex } from "../store/index.js";
import { swapEntries } from "./context-entries.js";
import { copyContent, copyOf, digestAt, discardCopies, evolutionFolder, swapFolder } from "./copies.js";
import { EVOLUTION_LIMITS } from "./limits.js";
import { type Kept, LIVE, type Status, UNDER_WAY } from "./proposal.js";
import { runsBefore, tally } from "./receipts.js";
import { findProposals, moveTo, save } from "./records.js";
import { installedSkill } from "./skill-draft.js";
import { refuseLocked } from "./skill-review.js";

/** Runs `work` while no other Cordon changes a proposal. Any that is under way by then was cut short. */
export function inTurn<T>(services: Services, caller: Caller, work: () => Promise<T>): Promise<T> {
  mkdirSync(evolutionFolder(services), { recursive: true });
  return withMutex(join(evolutionFolder(services), "mutex"), async () => {
    for (const proposal of await findProposals(services, caller, { statuses: UNDER_WAY })) {
      // A failure is recorded with the proposal, and is not this caller's.
      await (proposal.status === "applying" ? finishApplying : finishRollback)(
        services,
        caller,
        proposal,
      ).catch(() => {});
    }
    return work();
  });
}

export async function close(
  services: Services,
  caller: Caller,
  proposal: Kept,
  status: Status,
  note: string,
): Promise<Kept> {
  const closed = await moveTo(services, caller, { ...proposal, copy: null }, status, note);
  await discardCopies(services, proposal.id);
  return closed;
}

export const closeAsStale = (services: Services, caller: Caller, proposal: Kept): Promise<Kept> =>
  close(services, caller, proposal, "stale", `${proposal.target} has changed since this was proposed`);

export function isStale(caller: Caller, { path, target, replaces }: Kept): boolean {
  if (path === null) return false;
  const installed = installedSkill(caller, target);
  return installed ? installed.root !== path || installed.digest !== replaces : replaces !== null;
}

async function swap(services: Services, caller: Caller, proposal: Kept, undo: boolean): Promise<boolean> {
  const { id, path, digest, replaces } = proposal;
  if (path === null) return swapEntries(services, caller, proposal, undo);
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
async function approveRuns(services: Services, caller: Caller, proposal: Kept, path: string): Promise<void> {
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

async function pruneSnapshots(services: Services, caller: Caller, { path }: Kept): Promise<void> {
  const kept = (await findProposals(services, caller, { statuses: LIVE }))
    .filter((other) => other.path === path && !other.internal.pruned)
    .sort((a, b) => (b.appliedAt ?? "").localeCompare(a.appliedAt ?? ""));
  for (const old of kept.slice(EVOLUTION_LIMITS.snapshots)) {
    const step = { type: "snapshot_dropped", reason: `only ${EVOLUTION_LIMITS.snapshots} are kept` };
    await save(services, caller, { ...old, internal: { ...old.internal, pruned: true } }, step);
    await discardCopies(services, old.id);
  }
}

async function finishApplying(services: Services, caller: Caller, proposal: Kept): Promise<Kept> {
  const unapplied = { ...proposal, appliedAt: null, appliedBy: null };
  let fits: boolean;
  try {
    fits = await swap(services, caller, proposal, false);
  } catch (error) {
    await moveTo(services, caller, unapplied, "waiting", `it could not be applied: ${messageOf(error)}`);
    throw error;
  }
  if (!fits) return closeAsStale(services, caller, unapplied);
  if (proposal.path) await approveRuns(services, caller, proposal, proposal.path);
  const applied = await moveTo(services, caller, { ...proposal, copy: null }, "applied", proposal.note);
  await removeTree(copyOf(services, proposal, "after"));
  if (proposal.path) await pruneSnapshots(services, caller, applied);
  return applied;
}

/** Call it in turn. */
export async function apply(
  services: Services,
  caller: Caller,
  proposal: Kept,
  by: "policy" | "person",
  note: string,
): Promise<Kept> {
  const { path, replaces } = proposal;
  if (isStale(caller, proposal)) return closeAsStale(services, caller, proposal);
  if (path !== null && replaces !== null) {
    const before = copyOf(services, proposal, "before");
    await removeTree(before);
    copyContent({ ...readContent(path), digest: replaces }, before);
  }
  const internal = { ...proposal.internal, baseline: tally(await runsBefore(services, caller, proposal)) };
  const appliedAt = services.now().toISOString();
  const applying: Kept = { ...proposal, status: "applying", note, appliedAt, appliedBy: by, internal };
  const reason = path === null ? "the entries that it replaces" : (replaces ?? "there was no such skill");
  return finishApplying(
    services,
    caller,
    await save(services, caller, applying, { type: "snapshot", reason }),
  );
}

function changedSince({ target }: Kept): CordonError {
  return new CordonError(
    "CONFLICT",
    `${target} has changed since, and rolling back would lose that change.`,
    {
      fix: "Roll back the later proposals first, or undo the edit. `cordon evolve list --all` lists them.",
    },
  );
}

async function finishRollback(services: Services, caller: Caller, proposal: Kept): Promise<Kept> {
  try {
    if (!(await swap(services, caller, proposal, true))) throw changedSince(proposal);
  } catch (error) {
    const note = `it could not be rolled back: ${messageOf(error)}`;
    await save(
      services,
      caller,
      { ...proposal, status: "applied", note },
      { type: "rollback_failed", reason: note },
    );
    throw error;
  }
  return close(services, caller, proposal, "rolled_back", proposal.note);
}

/** Throws unless the proposal's snapshot can go back. */
export function requireRestorable(caller: Caller, proposal: Kept): void {
  const { path, target, digest, internal } = proposal;
  if (internal.pruned) {
    const message = `Only the latest ${EVOLUTION_LIMITS.snapshots} snapshots of ${target} are kept, and this is not one.`;
    throw new CordonError("NOT_FOUND", message, { fix: "Propose the earlier content again." });
  }
  if (path === null) return;
  if (digestAt(path) !== digest) throw changedSince(proposal);
  refuseLocked(caller, target, loadSkill(path));
}

/** Call it in turn. */
export async function rollBack(
  services: Services,
  caller: Caller,
  proposal: Kept,
  note: string,
): Promise<Kept> {
  requireRestorable(caller, proposal);
  return finishRollback(services, caller, await moveTo(services, caller, proposal, "rolling_back", note));
}
