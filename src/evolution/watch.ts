// Follows applied changes through their receipts, and rolls back those that make runs worse.

import { CordonError } from "../errors.js";
import type { Services } from "../run/index.js";
import { requireRestorable, rollBackProposal, withLock } from "./apply.js";
import { forDisplay } from "./display.js";
import { DAY_MS, hasStatus, LIVE, type Proposal, type ProposalRecord, WATCHED_DAYS } from "./proposal.js";
import { drainQueue, policyOf } from "./queue.js";
import { ago, type PastRun, runsOf, tally } from "./receipts.js";
import { asPolicy, findProposals, getProposal, moveTo, type Session } from "./records.js";
import { declineIn, describeRates, meetsTheBar, PROBATION_DAYS, ratesOf } from "./trend.js";

type Verdict = { status: "rolled_back" | "accepted"; note: string };

async function verdictOn(services: Services, proposal: ProposalRecord): Promise<Verdict | undefined> {
  const { kind, target, digest, appliedAt, status, internal } = proposal;
  // Any run may fail for reasons of its own, so the context is judged only against how runs went before.
  if (kind === "context" && !(internal.baseline && ratesOf(internal.baseline))) return undefined;
  const since = new Date(appliedAt ?? 0);
  const which = kind === "context" ? { project: internal.project } : { skill: target, digest };
  const { runs } = await runsOf(services, which, since);
  const decline = declineIn(runs, internal.baseline, status === "applied" && !hasPassed(runs, since));
  if (decline) return { status: "rolled_back", note: decline };
  const rates = ratesOf(tally(runs));
  const isDue = status === "applied" && since <= ago(services, PROBATION_DAYS * DAY_MS);
  return isDue && rates && meetsTheBar(rates)
    ? { status: "accepted", note: describeRates(rates) }
    : undefined;
}

/** Nothing looks at a change while its runs succeed, so its probation may have ended unnoticed. */
function hasPassed(runs: PastRun[], appliedAt: Date): boolean {
  const end = appliedAt.getTime() + PROBATION_DAYS * DAY_MS;
  const rates = ratesOf(tally(runs.filter(({ time }) => Date.parse(time) < end)));
  return runs.some(({ time }) => Date.parse(time) >= end) && rates !== undefined && meetsTheBar(rates);
}

async function carryOut(session: Session, id: string, { status, note }: Verdict): Promise<ProposalRecord[]> {
  const proposal = await getProposal(session, id);
  // Another process may have come to the same verdict first.
  if (!hasStatus(LIVE, proposal) || proposal.status === status) return [];
  if (status === "accepted") return [await moveTo(session, proposal, status, note)];
  try {
    requireRestorable(session.caller, proposal);
  } catch (error) {
    // Something else has taken its place, or a person has locked it.
    if (error instanceof CordonError) return [];
    throw error;
  }
  return [await rollBackProposal(asPolicy(session), proposal, note)];
}

/** A skill in the user's home fails in any project, so skills are judged wherever they were proposed. */
async function judge(session: Session, skill?: string | null): Promise<ProposalRecord[]> {
  const { services, caller } = session;
  const appliedSince = ago(services, WATCHED_DAYS * DAY_MS);
  const changed: ProposalRecord[] = [];
  for (const proposal of await findProposals(session, { statuses: LIVE, appliedSince, everyProject: true })) {
    const { project } = proposal.internal;
    const isOwn = project === caller.project;
    if (!(proposal.kind === "context" || skill === undefined ? isOwn : proposal.target === skill)) continue;
    const verdict = await verdictOn(services, proposal);
    const there = { services, caller: caller.at({ project }) };
    if (verdict) changed.push(...(await withLock(there, () => carryOut(there, proposal.id, verdict))));
  }
  return changed;
}

/** Gives warnings for the receipt of the run that failed. `skill` is null for a run of no skill. */
export async function rollBackFailing(session: Session, skill?: string | null): Promise<string[]> {
  const undone = (await judge(session, skill)).filter(({ status }) => status === "rolled_back");
  return undone.map(({ id, target, note }) => `The change ${id} to ${target} was rolled back: ${note}.`);
}

/** Does whatever is due, and gives the proposals that changed. */
export async function check(session: Session): Promise<Proposal[]> {
  const policy = await policyOf(session);
  const judged = await judge(session);
  const changed = [...judged, ...(await withLock(session, () => drainQueue(session, policy)))];
  return Promise.all(changed.map((one) => forDisplay(session, one)));
}
