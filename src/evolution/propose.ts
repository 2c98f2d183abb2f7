// A proposal's way in: copy, review, trial, and the policy's decision.

import { randomBytes } from "node:crypto";
import { join } from "node:path";
import * as z from "zod";
import { checked, environmentNameOf, printableName } from "../coordination/index.js";
import { CordonError, messageOf } from "../errors.js";
import { BASELINE, permissionsNotCoveredBy } from "../policy/index.js";
import { removeTree } from "../sandbox/index.js";
import { close, withLock } from "./apply.js";
import { draftEntries } from "./context-entries.js";
import { discardCopies, folderOf } from "./copies.js";
import { forDisplay } from "./display.js";
import { describeTrial, examplesOf, tryExamples } from "./examples.js";
import { EVOLUTION_LIMITS, type Proposal, type ProposalRecord, type TrialResult } from "./proposal.js";
import { applyOrQueue, assess, deny, drainQueue, openProposals, policyOf, refusalOf } from "./queue.js";
import { failureMarks, runsBefore, tally } from "./receipts.js";
import { findProposals, logStep, pruneProposals, type Session } from "./records.js";
import { draftSkill } from "./skill-draft.js";
import { declaredPermissions, proposedSkill } from "./skill-review.js";
import { type ProposalSource, readSubmission, reasonText } from "./submission.js";
import { findingMarks, isAbove, type RiskMark, rankOf, tierOf, withAssessment } from "./tier.js";

export interface ProposeOptions {
  /** Shown to the person. It has no bearing on the tier. */
  reason?: string;
  agent?: string;
  /** The coordination environment whose context is meant. */
  env?: string;
  signal?: AbortSignal;
}

const labels = z.object({ reason: reasonText.optional(), agent: printableName.optional() });

async function draft(
  session: Session,
  id: string,
  source: ProposalSource,
  options: ProposeOptions,
): Promise<ProposalRecord> {
  const { services, caller } = session;
  const help = "cordon evolve propose --help";
  const { reason, agent } = checked(labels, options, "Bad input for evolve propose", help);
  const scratch = join(folderOf(services, id), "given/proposal");
  const submission = await readSubmission(caller, source, scratch);
  const env = environmentNameOf(caller, options.env);
  const { edits, ...change } =
    "entries" in submission
      ? {
          ...({ kind: "context", target: "context", replaces: null, path: null, copy: null } as const),
          files: [],
          ...(await draftEntries(session, submission.entries, env)),
        }
      : { edits: [], ...(await draftSkill(session, id, submission)) };
  await removeTree(scratch);
  return {
    id,
    ...change,
    ...{ status: "waiting", note: "", tier: "low", why: [], rank: 0 },
    reason: reason ?? submission.reason ?? "",
    agent: agent ?? null,
    createdAt: services.now().toISOString(),
    appliedAt: null,
    appliedBy: null,
    findings: [],
    permissions: { added: [], dropped: [], held: [] },
    trial: { status: "not run", examples: [] },
    internal: { project: caller.project, concerns: [], env, edits },
  };
}

/** Proposing the same thing again must not get round a no. */
async function historyMarks(session: Session, { digest }: ProposalRecord): Promise<RiskMark[]> {
  const earlier = await findProposals(session, { statuses: ["rejected", "rolled_back"] });
  const same = earlier.find((other) => other.digest === digest);
  return same
    ? [{ tier: "medium", text: `the same content was ${same.status.replace("_", " ")} as ${same.id}` }]
    : [];
}

async function review(
  session: Session,
  drafted: ProposalRecord,
): Promise<{ proposal: ProposalRecord; refusal?: CordonError }> {
  const assessment = await assess(session, drafted);

  const before = await runsBefore(session, drafted);
  const marks = [
    ...assessment.marks,
    ...(await failureMarks(session, drafted, before)),
    ...(await historyMarks(session, drafted)),
  ];
  const tier = tierOf(marks);
  const why = marks.map(({ text }) => text);
  const rank = rankOf(tier, tally(before), drafted.diff);
  const proposal = { ...withAssessment(drafted, assessment), tier, why, rank };
  await logStep(session, proposal, { type: "proposed", reason: proposal.reason });
  await logStep(session, proposal, { type: "scanned", reason: [`${tier} risk`, ...why].join("; ") });
  return { proposal, refusal: await refusalOf(assessment) };
}

/** Nobody has approved anything yet, so the examples have the baseline and no more. */
async function firstTrial(
  session: Session,
  proposal: ProposalRecord,
  signal?: AbortSignal,
): Promise<TrialResult> {
  if (proposal.kind === "context") return { status: "no examples", examples: [] };
  const skill = proposedSkill(session.services, proposal);
  const all = await examplesOf(skill);
  const needsMore =
    permissionsNotCoveredBy(declaredPermissions(skill)).length > 0 || proposal.permissions.held.length > 0;
  const examples =
    proposal.kind === "prompt" && needsMore ? all.filter(({ prompt }) => prompt !== undefined) : all;
  const deferred: TrialResult = { status: "deferred", examples: [] };
  // As at the gate, code with a high finding does not run before a person has seen it.
  if (examples.length > 0 && isAbove(tierOf(findingMarks(proposal.findings)), "medium")) return deferred;
  try {
    const trial = await tryExamples(session, skill, examples, { permissions: BASELINE, signal });
    const mayNeedThem = trial.status === "failed" && needsMore && trial.examples.at(-1)?.runId !== undefined;
    return mayNeedThem ? { ...trial, status: "deferred" } : trial;
  } catch (error) {
    // What it requires of this machine, such as a key, may arrive with the approval.
    if (needsMore && error instanceof CordonError && error.code === "REQUIREMENT_MISSING") return deferred;
    await logStep(session, proposal, { type: "abandoned", reason: messageOf(error) });
    throw error;
  }
}

export function trialError({ target, trial }: ProposalRecord): CordonError {
  return new CordonError("CHECK_FAILED", `${target} does not pass its examples. ${describeTrial(trial)}`, {
    fix: "Correct the skill or the example, and propose it again.",
  });
}

/** The same change, if it is already waiting. Throws if the queue has no room for another. */
async function waitingTwin(
  session: Session,
  { digest, replaces }: ProposalRecord,
): Promise<ProposalRecord | undefined> {
  const open = await openProposals(session);
  const twin = open.find((other) => other.digest === digest && other.replaces === replaces);
  if (twin || open.length < EVOLUTION_LIMITS.waiting) return twin;
  throw new CordonError("LIMIT_EXCEEDED", `${open.length} proposals are already waiting.`, {
    fix: "Have a person approve or reject some: cordon evolve list",
  });
}

async function decide(
  session: Session,
  id: string,
  source: ProposalSource,
  options: ProposeOptions,
): Promise<ProposalRecord> {
  await policyOf(session);
  await withLock(session, () => pruneProposals(session));
  const drafted = await draft(session, id, source, options);
  const twin = await waitingTwin(session, drafted);
  if (twin) return twin;
  const { proposal: reviewed, refusal } = await review(session, drafted);
  if (refusal) return deny(session, reviewed, refusal);

  const proposal = { ...reviewed, trial: await firstTrial(session, reviewed, options.signal) };
  const outcome = describeTrial(proposal.trial);
  await logStep(session, proposal, { type: "tried", reason: outcome });
  if (proposal.trial.status === "failed")
    return close(session, { ...proposal, error: trialError(proposal).toJSON() }, "failed", outcome);
  return withLock(session, async () => {
    // Read again, since a trial can take minutes.
    const policy = await policyOf(session);
    await drainQueue(session, policy);
    return (await waitingTwin(session, proposal)) ?? applyOrQueue(session, proposal, policy);
  });
}

export async function propose(
  session: Session,
  source: ProposalSource,
  options: ProposeOptions = {},
): Promise<Proposal> {
  const { services } = session;
  const id = randomBytes(6).toString("hex");
  try {
    return await forDisplay(session, await decide(session, id, source, options));
  } finally {
    const stored = await services.store.selectFrom("proposals").select("id").where("id", "=", id).execute();
    if (stored.length === 0) await discardCopies(services, id);
  }
}
