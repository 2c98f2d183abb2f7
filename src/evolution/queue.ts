// What the policy does with a proposal that has been reviewed, and with those that wait for its budget.
import type { Settings } from "../config/index.js";
import { CordonError } from "../errors.js";
import { type Context, currentSettings, requirePerson } from "../runtime/index.js";
import { apply, close, closeAsStale, isStale } from "./apply.js";
import { assessEntries } from "./context-entries.js";
import { DAY_MS } from "./limits.js";
import { isAmong, type Kept, OPEN, STATUSES } from "./proposal.js";
import { ago } from "./receipts.js";
import { findProposals, moveTo } from "./records.js";
import { assessSkill } from "./skill-review.js";
import { type Assessment, isAbove, tierOf } from "./tier.js";
import { PROBATION_DAYS } from "./trend.js";

const MOST_ROLLED_BACK = 0.2;
const LEAST_APPLIED = 5;

export const assess = (context: Context, proposal: Kept): Promise<Assessment> =>
  proposal.kind === "context"
    ? assessEntries(context, proposal.internal.edits)
    : assessSkill(context, proposal);

export async function refusalOf({ refuse }: Assessment): Promise<CordonError | undefined> {
  try {
    await refuse();
    return undefined;
  } catch (error) {
    if (error instanceof CordonError && error.refused) return error;
    throw error;
  }
}

export function deny(context: Context, proposal: Kept, refusal: CordonError): Promise<Kept> {
  const isCritical = refusal.code === "CRITICAL_FINDING";
  const fix = isCritical ? "Remove the cause, and propose it again." : refusal.fix;
  const denied = {
    ...proposal,
    tier: isCritical ? "critical" : proposal.tier,
    error: { ...refusal.toJSON(), fix },
  };
  return close(context, denied, "denied", refusal.message);
}

/** The settings that govern proposals. A variable that loosens them is for a person to set. */
export async function policyOf(context: Context): Promise<Settings> {
  const loaded = await currentSettings(context, { yes: false, level: 3 });
  await requirePerson(context, loaded, loaded.loosenedBy);
  return loaded.settings;
}

/**
 * Reviews a waiting proposal again, since rules, locks and allowances change. Gives what has become of it if it
 * cannot go ahead on the strength of its earlier review.
 */
export async function overtaken(context: Context, proposal: Kept): Promise<Kept | undefined> {
  if (isStale(context, proposal)) return closeAsStale(context, proposal);
  const assessment = await assess(context, proposal);
  const refusal = await refusalOf(assessment);
  if (refusal) return deny(context, proposal, refusal);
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
  return moveTo(context, revised, "waiting", "its findings or permissions have changed since its review");
}

/** Why no low-risk proposal can be applied just now. */
async function holdUp(context: Context, { evolutionsPerDay }: Settings): Promise<string | undefined> {
  const recent = await findProposals(context, {
    statuses: STATUSES,
    appliedSince: ago(context, PROBATION_DAYS * DAY_MS),
  });
  const today = context.now().toISOString().slice(0, 10);
  const spent = recent.filter(
    ({ appliedBy, appliedAt }) => appliedBy === "policy" && appliedAt?.startsWith(today),
  );
  if (spent.length >= evolutionsPerDay) return `today's budget of ${evolutionsPerDay} is spent`;
  const undone = recent.filter(({ status }) => status === "rolled_back").length;
  if (recent.length < LEAST_APPLIED || undone / recent.length <= MOST_ROLLED_BACK) return undefined;
  return `${undone} of the ${recent.length} changes of the last three days were rolled back`;
}

const applyByPolicy = (context: Context, proposal: Kept) =>
  apply({ ...context, channel: "policy" }, proposal, "policy", "low risk, within the daily budget");

/** Applies a new proposal, or says what it waits for. Call it in turn. */
export async function place(context: Context, proposal: Kept, policy: Settings): Promise<Kept> {
  const needsPerson =
    (proposal.tier !== "low" && `${proposal.tier} risk needs a person`) ||
    (proposal.trial.status === "deferred" && "its examples need a person's approval") ||
    (policy.evolution === "off" && "the policy is off, so it needs a person");
  if (needsPerson) return moveTo(context, proposal, "waiting", needsPerson);
  const held = await holdUp(context, policy);
  if (held) return moveTo(context, proposal, "queued", held);
  return (await overtaken(context, proposal)) ?? applyByPolicy(context, proposal);
}

/** Highest rank first, then oldest. */
export async function openProposals(context: Context): Promise<Kept[]> {
  return (await findProposals(context, { statuses: OPEN })).reverse().sort((a, b) => b.rank - a.rank);
}

/** Applies queued proposals for as long as the budget lasts, and gives those that changed. Call it in turn. */
export async function drainQueue(context: Context, policy: Settings): Promise<Kept[]> {
  const changed: Kept[] = [];
  for (const proposal of await openProposals(context)) {
    if (!isAmong(["queued"], proposal)) continue;
    if (policy.evolution === "off" || (await holdUp(context, policy))) break;
    try {
      changed.push((await overtaken(context, proposal)) ?? (await applyByPolicy(context, proposal)));
    } catch (error) {
      if (!(error instanceof CordonError)) throw error;
      // One that cannot be applied must not hold up the rest.
      changed.push(await moveTo(context, proposal, "waiting", `it could not be applied: ${error.message}`));
    }
  }
  return changed;
}
