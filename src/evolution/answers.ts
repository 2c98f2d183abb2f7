// What a person does with a proposal.

import { requirePerson } from "../consent/index.js";
import { CordonError } from "../errors.js";
import { apply, close, rollBackProposal, withLock } from "./apply.js";
import { forDisplay } from "./display.js";
import { describeTrial, examplesOf, tryExamples } from "./examples.js";
import {
  EVOLUTION_LIMITS,
  hasStatus,
  LIVE,
  type Proposal,
  type ProposalRecord,
  STATUSES,
  type Status,
  UNANSWERED,
} from "./proposal.js";
import { trialError } from "./propose.js";
import { openProposals, reviewAgain } from "./queue.js";
import { findProposals, getProposal, logStep, type Session, save } from "./records.js";
import { declaredPermissions, proposedSkill } from "./skill-review.js";

export async function listProposals(session: Session, { all = false } = {}): Promise<Proposal[]> {
  const proposals = all
    ? findProposals(session, { statuses: STATUSES, latest: true })
    : openProposals(session);
  return Promise.all((await proposals).map((one) => forDisplay(session, one)));
}

export const show = async (session: Session, id: string): Promise<Proposal> =>
  forDisplay(session, await getProposal(session, id));

function wrongStatus({ id, status, note, error }: ProposalRecord): CordonError {
  if (status === "denied" && error) return new CordonError(error.code, error.message, error);
  return new CordonError("CONFLICT", `The proposal ${id} is ${status.replace("_", " ")}: ${note}.`, {
    fix:
      status === "stale"
        ? "Propose the change again, on top of what is there now."
        : `cordon evolve show ${id}`,
  });
}

async function requireStatus(
  session: Session,
  statuses: readonly Status[],
  id: string,
): Promise<ProposalRecord> {
  const proposal = await getProposal(session, id);
  if (hasStatus(statuses, proposal)) return proposal;
  throw wrongStatus(proposal);
}

async function stillAsReviewed(session: Session, id: string, review: string): Promise<ProposalRecord> {
  const proposal = await requireStatus(session, UNANSWERED, id);
  if (review !== (await forDisplay(session, proposal)).review) {
    throw new CordonError(
      "CONFLICT",
      `The proposal ${id} is no longer as it was shown, so it was not applied.`,
      {
        fix: `cordon evolve show ${id}`,
      },
    );
  }
  const instead = await reviewAgain(session, proposal);
  if (instead) throw wrongStatus(instead);
  return proposal;
}

/** The examples that had to wait now get what the skill declares. A resource needs a grant, which a trial lacks. */
async function approvedTrial(session: Session, proposal: ProposalRecord): Promise<ProposalRecord["trial"]> {
  if (proposal.trial.status !== "deferred" && proposal.trial.status !== "failed") return proposal.trial;
  const skill = proposedSkill(session.services, proposal);
  const permissions = { ...declaredPermissions(skill), resources: [] };
  return tryExamples(session, skill, await examplesOf(skill), { permissions });
}

export async function approve(session: Session, id: string, review?: string): Promise<Proposal> {
  const { services, caller } = session;
  await requirePerson(services, caller, ["cordon evolve approve"]);
  const seen = review ?? (await show(session, id)).review;
  const reviewed = await withLock(session, () => stillAsReviewed(session, id, seen));
  await logStep(session, reviewed, { type: "approved", reason: "a person approved it" });
  const trial = await approvedTrial(session, reviewed);
  return withLock(session, async () => {
    const proposal = { ...(await stillAsReviewed(session, id, seen)), trial };
    if (trial !== reviewed.trial)
      await save(session, proposal, { type: "tried", reason: describeTrial(trial) });
    // It goes on waiting, since the cause may pass: a host that was down, or a key that was not set.
    if (trial.status === "failed") throw trialError(proposal);
    const applied = await apply(session, proposal, "person", "a person approved it");
    if (applied.status !== "applied") throw wrongStatus(applied);
    return forDisplay(session, applied);
  });
}

const noteFor = (what: string, reason: string | undefined): string =>
  reason ? `${what}: ${String(reason).slice(0, EVOLUTION_LIMITS.reasonCharacters)}` : what;

export function reject(session: Session, id: string, reason?: string): Promise<Proposal> {
  return withLock(session, async () => {
    const proposal = await requireStatus(session, UNANSWERED, id);
    return forDisplay(
      session,
      await close(session, proposal, "rejected", noteFor("rejected on request", reason)),
    );
  });
}

/** It brings back older content with its approvals, so it is a person's to ask for. */
export async function rollback(session: Session, id: string, reason?: string): Promise<Proposal> {
  const { services, caller } = session;
  await requirePerson(services, caller, ["cordon evolve rollback"]);
  return withLock(session, async () => {
    const proposal = await requireStatus(session, LIVE, id);
    return forDisplay(
      session,
      await rollBackProposal(session, proposal, noteFor("a person rolled it back", reason)),
    );
  });
}
