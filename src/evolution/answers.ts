// What a person does with a proposal.

import { type Caller, requirePerson } from "../consent/index.js";
import { CordonError } from "../errors.js";
import type { Services } from "../run/index.js";
import { apply, close, inTurn, rollBack } from "./apply.js";
import { describeTrial, examplesOf, tryExamples } from "./examples.js";
import { EVOLUTION_LIMITS } from "./limits.js";
import { isAmong, type Kept, LIVE, OPEN, type Proposal, STATUSES, type Status } from "./proposal.js";
import { trialError } from "./propose.js";
import { openProposals, overtaken } from "./queue.js";
import { findProposals, getProposal, logStep, save } from "./records.js";
import { shown } from "./shown.js";
import { declaredPermissions, proposedSkill } from "./skill-review.js";

export async function list(services: Services, caller: Caller, { all = false } = {}): Promise<Proposal[]> {
  const proposals = all
    ? findProposals(services, caller, { statuses: STATUSES, latest: true })
    : openProposals(services, caller);
  return Promise.all((await proposals).map((one) => shown(services, caller, one)));
}

export const show = async (services: Services, caller: Caller, id: string): Promise<Proposal> =>
  shown(services, caller, await getProposal(services, caller, id));

function notNow({ id, status, note, error }: Kept): CordonError {
  if (status === "denied" && error) return new CordonError(error.code, error.message, error);
  return new CordonError("CONFLICT", `The proposal ${id} is ${status.replace("_", " ")}: ${note}.`, {
    fix:
      status === "stale"
        ? "Propose the change again, on top of what is there now."
        : `cordon evolve show ${id}`,
  });
}

async function proposalThatIs(
  services: Services,
  caller: Caller,
  statuses: readonly Status[],
  id: string,
): Promise<Kept> {
  const proposal = await getProposal(services, caller, id);
  if (isAmong(statuses, proposal)) return proposal;
  throw notNow(proposal);
}

async function stillAsReviewed(
  services: Services,
  caller: Caller,
  id: string,
  review: string,
): Promise<Kept> {
  const proposal = await proposalThatIs(services, caller, OPEN, id);
  if (review !== (await shown(services, caller, proposal)).review) {
    throw new CordonError(
      "CONFLICT",
      `The proposal ${id} is no longer as it was shown, so it was not applied.`,
      {
        fix: `cordon evolve show ${id}`,
      },
    );
  }
  const instead = await overtaken(services, caller, proposal);
  if (instead) throw notNow(instead);
  return proposal;
}

/** The examples that had to wait now get what the skill declares. A resource needs a grant, which a trial lacks. */
async function approvedTrial(services: Services, caller: Caller, proposal: Kept): Promise<Kept["trial"]> {
  if (proposal.trial.status !== "deferred" && proposal.trial.status !== "failed") return proposal.trial;
  const skill = proposedSkill(services, proposal);
  const permissions = { ...declaredPermissions(skill), resources: [] };
  return tryExamples(services, caller, skill, await examplesOf(skill), { permissions });
}

export async function approve(
  services: Services,
  caller: Caller,
  id: string,
  review?: string,
): Promise<Proposal> {
  await requirePerson(services, caller, ["cordon evolve approve"]);
  const seen = review ?? (await show(services, caller, id)).review;
  const reviewed = await inTurn(services, caller, () => stillAsReviewed(services, caller, id, seen));
  await logStep(services, caller, reviewed, { type: "approved", reason: "a person approved it" });
  const trial = await approvedTrial(services, caller, reviewed);
  return inTurn(services, caller, async () => {
    const proposal = { ...(await stillAsReviewed(services, caller, id, seen)), trial };
    if (trial !== reviewed.trial)
      await save(services, caller, proposal, { type: "tried", reason: describeTrial(trial) });
    // It goes on waiting, since the cause may pass: a host that was down, or a key that was not set.
    if (trial.status === "failed") throw trialError(proposal);
    const applied = await apply(services, caller, proposal, "person", "a person approved it");
    if (applied.status !== "applied") throw notNow(applied);
    return shown(services, caller, applied);
  });
}

const noteFor = (what: string, reason: string | undefined): string =>
  reason ? `${what}: ${String(reason).slice(0, EVOLUTION_LIMITS.reasonCharacters)}` : what;

export function reject(services: Services, caller: Caller, id: string, reason?: string): Promise<Proposal> {
  return inTurn(services, caller, async () =>
    shown(
      services,
      caller,
      await close(
        services,
        caller,
        await proposalThatIs(services, caller, OPEN, id),
        "rejected",
        noteFor("rejected on request", reason),
      ),
    ),
  );
}

/** It brings back older content with its approvals, so it is a person's to ask for. */
export async function rollback(
  services: Services,
  caller: Caller,
  id: string,
  reason?: string,
): Promise<Proposal> {
  await requirePerson(services, caller, ["cordon evolve rollback"]);
  return inTurn(services, caller, async () =>
    shown(
      services,
      caller,
      await rollBack(
        services,
        caller,
        await proposalThatIs(services, caller, LIVE, id),
        noteFor("a person rolled it back", reason),
      ),
    ),
  );
}
