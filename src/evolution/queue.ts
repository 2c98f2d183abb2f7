// What the policy does with a proposal that has been reviewed, and with those that wait for its budget.
import type { Settings } from "../config/index.js";
import { type Caller, currentSettings, requirePerson } from "../consent/index.js";
import { CordonError } from "../errors.js";
import type { Services } from "../run/index.js";
import { apply, close, closeAsStale, isStale } from "./apply.js";
import { assessEntries } from "./context-entries.js";
import { DAY_MS } from "./limits.js";
import { isAmong, type Kept, OPEN, STATUSES } from "./proposal.js";
import { ago } from "./receipts.js";
import { findProposals, moveTo } from "./records.js";
import { assessProposedSkill } from "./skill-review.js";
import { type Assessment, isAbove, tierOf } from "./tier.js";
import { PROBATION_DAYS } from "./trend.js";

const MOST_ROLLED_BACK = 0.2;
const LEAST_APPLIED = 5;

export const assess = (services: Services, caller: Caller, proposal: Kept): Promise<Assessment> =>
  proposal.kind === "context"
    ? assessEntries(services, caller, proposal.internal.edits)
    : assessProposedSkill(services, caller, proposal);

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
  services: Services,
  caller: Caller,
  proposal: Kept,
  refusal: CordonError,
): Promise<Kept> {
  const isCritical = refusal.code === "CRITICAL_FINDING";
  const fix = isCritical ? "Remove the cause, and propose it again." : refusal.fix;
  const denied = {
    ...proposal,
    tier: isCritical ? "critical" : proposal.tier,
    error: { ...refusal.toJSON(), fix },
  };
  return close(services, caller, denied, "denied", refusal.message);
}

/** The settings that govern proposals. A variable that loosens them is for a person to set. */
export async function policyOf(services: Services, caller: Caller): Promise<Settings> {
  const loaded = await currentSettings(services, caller, { yes: false, level: 3 });
  await requirePerson(services, caller, loaded.loosenedBy, loaded);
  return loaded.settings;
}

/**
 * Reviews a waiting proposal again, since rules, locks and allowances change. Gives what has become of it if it
 * cannot go ahead on the strength of its earlier review.
 */
export async function overtaken(
  services: Services,
  caller: Caller,
  proposal: Kept,
): Promise<Kept | undefined> {
  if (isStale(caller, proposal)) return closeAsStale(services, caller, proposal);
  const assessment = await assess(services, caller, proposal);
  const refusal = await refusalOf(assessment);
  if (refusal) return deny(services, caller, proposal, refusal);
  const { marks, findings, permissions, concerns } = assessment;
  const grown = marks.filter(({ text }) => !proposal.why.includes(text));
  const tier = isAbove(tierOf(marks), proposal.tier) ? tierOf(marks) : proposal.tier;
  // Approving what was shown must not give back a permission that the user has withdrawn since.
  const isSame = JSON.stringify(permissions.held) === JSON.stringify(proposal.permissions.held);
  if (grown.length === 0 && isSame) return undefined;
  const why = [...proposal.why, ...grown.map(({ text }) => text)];
  const revised = {
    ...proposal,
    tier,
    why,
    findings,
    permissions,
    internal: { ...proposal.internal, concerns },
  };
  return moveTo(
    services,
    caller,
    revised,
    "waiting",
    "its findings or permissions have changed since its review",
  );
}

/** Why no low-risk proposal can be applied just now. */
async function holdUp(
  services: Services,
  caller: Caller,
  { evolutionsPerDay }: Settings,
): Promise<string | undefined> {
  const recent = await findProposals(services, caller, {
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

const applyByPolicy = (services: Services, caller: Caller, proposal: Kept) =>
  apply(services, caller.asPolicy(), proposal, "policy", "low risk, within the daily budget");

/** Applies a new proposal, or says what it waits for. Call it in turn. */
export async function place(
  services: Services,
  caller: Caller,
  proposal: Kept,
  policy: Settings,
): Promise<Kept> {
  const needsPerson =
    (proposal.tier !== "low" && `${proposal.tier} risk needs a person`) ||
    (proposal.trial.status === "deferred" && "its examples need a person's approval") ||
    (policy.evolution === "off" && "the policy is off, so it needs a person");
  if (needsPerson) return moveTo(services, caller, proposal, "waiting", needsPerson);
  const held = await holdUp(services, caller, policy);
  if (held) return moveTo(services, caller, proposal, "queued", held);
  return (await overtaken(services, caller, proposal)) ?? applyByPolicy(services, caller, proposal);
}

/** Highest rank first, then oldest. */
export async function openProposals(services: Services, caller: Caller): Promise<Kept[]> {
  return (await findProposals(services, caller, { statuses: OPEN }))
    .reverse()
    .sort((a, b) => b.rank - a.rank);
}

/** Applies queued proposals for as long as the budget lasts, and gives those that changed. Call it in turn. */
export async function drainQueue(services: Services, caller: Caller, policy: Settings): Promise<Kept[]> {
  const changed: Kept[] = [];
  for (const proposal of await openProposals(services, caller)) {
    if (!isAmong(["queued"], proposal)) continue;
    if (policy.evolution === "off" || (await holdUp(services, caller, policy))) break;
    try {
      changed.push(
        (await overtaken(services, caller, proposal)) ?? (await applyByPolicy(services, caller, proposal)),
      );
    } catch (error) {
      if (!(error instanceof CordonError)) throw error;
      // One that cannot be applied must not hold up the rest.
      changed.push(
        await moveTo(services, caller, proposal, "waiting", `it could not be applied: ${error.message}`),
      );
    }
  }
  return changed;
}
