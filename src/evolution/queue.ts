// What the policy does with a proposal that has been reviewed, and with those that wait for its budget.
import type { Settings } from "../config/index.js";
import { currentSettings, requirePerson } from "../consent/index.js";
import { CordonError } from "../errors.js";
import { apply, close, closeAsStale, isStale } from "./apply.js";
import { assessEntries } from "./context-entries.js";
import { DAY_MS, hasStatus, type ProposalRecord, STATUSES, UNANSWERED } from "./proposal.js";
import { ago } from "./receipts.js";
import { asPolicy, findProposals, moveTo, type Session } from "./records.js";
import { assessProposedSkill } from "./skill-review.js";
import { type Assessment, isAbove, tierOf, withAssessment } from "./tier.js";
import { PROBATION_DAYS } from "./trend.js";

const MOST_ROLLED_BACK = 0.2;
const LEAST_APPLIED = 5;

export const assess = (session: Session, proposal: ProposalRecord): Promise<Assessment> =>
  proposal.kind === "context"
    ? assessEntries(session, proposal.internal.edits)
    : assessProposedSkill(session, proposal);

export async function refusalOf({ refuse }: Assessment): Promise<CordonError | undefined> {
  try {
    await refuse();
    return undefined;
  } catch (error) {
    if (error instanceof CordonError && error.refused) return error;
    throw error;
  }
}

export function deny(
  session: Session,
  proposal: ProposalRecord,
  refusal: CordonError,
): Promise<ProposalRecord> {
  const isCritical = refusal.code === "CRITICAL_FINDING";
  const fix = isCritical ? "Remove the cause, and propose it again." : refusal.fix;
  const denied = {
    ...proposal,
    tier: isCritical ? "critical" : proposal.tier,
    error: { ...refusal.toJSON(), fix },
  };
  return close(session, denied, "denied", refusal.message);
}

/** The settings that govern proposals. A variable that loosens them is for a person to set. */
export async function policyOf({ services, caller }: Session): Promise<Settings> {
  const loaded = await currentSettings(services, caller, { yes: false, level: 3 });
  await requirePerson(services, caller, loaded.loosenedBy, loaded);
  return loaded.settings;
}

/**
 * Reviews a waiting proposal again, since rules, locks and allowances change. Gives what has become of it if it
 * cannot go ahead on the strength of its earlier review.
 */
export async function reviewAgain(
  session: Session,
  proposal: ProposalRecord,
): Promise<ProposalRecord | undefined> {
  if (isStale(session.caller, proposal)) return closeAsStale(session, proposal);
  const assessment = await assess(session, proposal);
  const refusal = await refusalOf(assessment);
  if (refusal) return deny(session, proposal, refusal);
  const { marks, permissions } = assessment;
  const grown = marks.filter(({ text }) => !proposal.why.includes(text));
  const tier = isAbove(tierOf(marks), proposal.tier) ? tierOf(marks) : proposal.tier;
  // Approving what was shown must not give back a permission that the user has withdrawn since.
  const isSame = JSON.stringify(permissions.held) === JSON.stringify(proposal.permissions.held);
  if (grown.length === 0 && isSame) return undefined;
  const why = [...proposal.why, ...grown.map(({ text }) => text)];
  const revised = { ...withAssessment(proposal, assessment), tier, why };
  return moveTo(session, revised, "waiting", "its findings or permissions have changed since its review");
}

/** Why no low-risk proposal can be applied just now. */
async function reasonToWait(session: Session, { evolutionsPerDay }: Settings): Promise<string | undefined> {
  const { services } = session;
  const recent = await findProposals(session, {
    statuses: STATUSES,
    appliedSince: ago(services, PROBATION_DAYS * DAY_MS),
  });
  const today = services.now().toISOString().slice(0, 10);
  const spent = recent.filter(
    ({ appliedBy, appliedAt }) => appliedBy === "policy" && appliedAt?.startsWith(today),
  );
  if (spent.length >= evolutionsPerDay) return `today's budget of ${evolutionsPerDay} is spent`;
  const undone = recent.filter(({ status }) => status === "rolled_back").length;
  if (recent.length < LEAST_APPLIED || undone / recent.length <= MOST_ROLLED_BACK) return undefined;
  return `${undone} of the ${recent.length} changes of the last three days were rolled back`;
}

const applyByPolicy = (session: Session, proposal: ProposalRecord) =>
  apply(asPolicy(session), proposal, "policy", "low risk, within the daily budget");

/** Applies a new proposal, or says what it waits for. Call it under the lock. */
export async function applyOrQueue(
  session: Session,
  proposal: ProposalRecord,
  policy: Settings,
): Promise<ProposalRecord> {
  const needsPerson =
    (proposal.tier !== "low" && `${proposal.tier} risk needs a person`) ||
    (proposal.trial.status === "deferred" && "its examples need a person's approval") ||
    (policy.evolution === "off" && "the policy is off, so it needs a person");
  if (needsPerson) return moveTo(session, proposal, "waiting", needsPerson);
  const held = await reasonToWait(session, policy);
  if (held) return moveTo(session, proposal, "queued", held);
  return (await reviewAgain(session, proposal)) ?? applyByPolicy(session, proposal);
}

/** Highest rank first, then oldest. */
export async function openProposals(session: Session): Promise<ProposalRecord[]> {
  return (await findProposals(session, { statuses: UNANSWERED })).reverse().sort((a, b) => b.rank - a.rank);
}

/** Applies queued proposals for as long as the budget lasts, and gives those that changed. Call it under the lock. */
export async function drainQueue(session: Session, policy: Settings): Promise<ProposalRecord[]> {
  const changed: ProposalRecord[] = [];
  for (const proposal of await openProposals(session)) {
    if (!hasStatus(["queued"], proposal)) continue;
    if (policy.evolution === "off" || (await reasonToWait(session, policy))) break;
    try {
      changed.push((await reviewAgain(session, proposal)) ?? (await applyByPolicy(session, proposal)));
    } catch (error) {
      if (!(error instanceof CordonError)) throw error;
      // One that cannot be applied must not hold up the rest.
      changed.push(await moveTo(session, proposal, "waiting", `it could not be applied: ${error.message}`));
    }
  }
  return changed;
}
