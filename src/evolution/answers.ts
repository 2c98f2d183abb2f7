// What a person does with a proposal.
import { CordonError } from "../errors.js";
import { type Context, currentSettings, requirePerson } from "../runtime/index.js";
import { apply, close, inTurn, rollBack } from "./apply.js";
import { describeTrial, examplesOf, tryExamples } from "./examples.js";
import { EVOLUTION_LIMITS } from "./limits.js";
import { isAmong, type Kept, LIVE, OPEN, type Proposal, STATUSES, type Status } from "./proposal.js";
import { trialError } from "./propose.js";
import { openProposals, overtaken } from "./queue.js";
import { findProposals, getProposal, logStep, save } from "./records.js";
import { shown } from "./shown.js";
import { declaredPermissions, proposedSkill } from "./skill-review.js";

export async function list(context: Context, { all = false } = {}): Promise<Proposal[]> {
  const proposals = all
    ? findProposals(context, { statuses: STATUSES, latest: true })
    : openProposals(context);
  return Promise.all((await proposals).map((one) => shown(context, one)));
}

export const show = async (context: Context, id: string): Promise<Proposal> =>
  shown(context, await getProposal(context, id));

function notNow({ id, status, note, error }: Kept): CordonError {
  if (status === "denied" && error) return new CordonError(error.code, error.message, error);
  return new CordonError("CONFLICT", `The proposal ${id} is ${status.replace("_", " ")}: ${note}.`, {
    fix:
      status === "stale"
        ? "Propose the change again, on top of what is there now."
        : `cordon evolve show ${id}`,
  });
}

async function proposalThatIs(context: Context, statuses: readonly Status[], id: string): Promise<Kept> {
  const proposal = await getProposal(context, id);
  if (isAmong(statuses, proposal)) return proposal;
  throw notNow(proposal);
}

async function stillAsReviewed(context: Context, id: string, review: string): Promise<Kept> {
  const proposal = await proposalThatIs(context, OPEN, id);
  if (review !== (await shown(context, proposal)).review) {
    throw new CordonError(
      "CONFLICT",
      `The proposal ${id} is no longer as it was shown, so it was not applied.`,
      {
        fix: `cordon evolve show ${id}`,
      },
    );
  }
  const instead = await overtaken(context, proposal);
  if (instead) throw notNow(instead);
  return proposal;
}

/** The examples that had to wait now get what the skill declares. A resource needs a grant, which a trial lacks. */
async function approvedTrial(context: Context, proposal: Kept): Promise<Kept["trial"]> {
  if (proposal.trial.status !== "deferred" && proposal.trial.status !== "failed") return proposal.trial;
  const skill = proposedSkill(context, proposal);
  const permissions = { ...declaredPermissions(skill), resources: [] };
  return tryExamples(context, skill, await examplesOf(skill), { permissions });
}

export async function approve(context: Context, id: string, review?: string): Promise<Proposal> {
  await requirePerson(context, await currentSettings(context), ["cordon evolve approve"]);
  const seen = review ?? (await show(context, id)).review;
  const reviewed = await inTurn(context, () => stillAsReviewed(context, id, seen));
  await logStep(context, reviewed, { type: "approved", reason: "a person approved it" });
  const trial = await approvedTrial(context, reviewed);
  return inTurn(context, async () => {
    const proposal = { ...(await stillAsReviewed(context, id, seen)), trial };
    if (trial !== reviewed.trial)
      await save(context, proposal, { type: "tried", reason: describeTrial(trial) });
    // It goes on waiting, since the cause may pass: a host that was down, or a key that was not set.
    if (trial.status === "failed") throw trialError(proposal);
    const applied = await apply(context, proposal, "person", "a person approved it");
    if (applied.status !== "applied") throw notNow(applied);
    return shown(context, applied);
  });
}

const noteFor = (what: string, reason: string | undefined): string =>
  reason ? `${what}: ${String(reason).slice(0, EVOLUTION_LIMITS.reasonCharacters)}` : what;

export function reject(context: Context, id: string, reason?: string): Promise<Proposal> {
  return inTurn(context, async () =>
    shown(
      context,
      await close(
        context,
        await proposalThatIs(context, OPEN, id),
        "rejected",
        noteFor("rejected on request", reason),
      ),
    ),
  );
}

/** It brings back older content with its approvals, so it is a person's to ask for. */
export async function rollback(context: Context, id: string, reason?: string): Promise<Proposal> {
  await requirePerson(context, await currentSettings(context), ["cordon evolve rollback"]);
  return inTurn(context, async () =>
    shown(
      context,
      await rollBack(
        context,
        await proposalThatIs(context, LIVE, id),
        noteFor("a person rolled it back", reason),
      ),
    ),
  );
}
