// A proposal's way in: copy, review, trial, and the policy's decision.
import { randomBytes } from "node:crypto";
import { join } from "node:path";
import * as z from "zod";
import type { Caller } from "../consent/index.js";
import { checked, environmentNameOf, printableName } from "../coordination/index.js";
import { CordonError, messageOf } from "../errors.js";
import { BASELINE, permissionsNotCoveredBy } from "../policy/index.js";
import type { Services } from "../run/index.js";
import { removeTree } from "../sandbox/index.js";
import { close, inTurn } from "./apply.js";
import { draftEntries } from "./context-entries.js";
import { discardCopies, folderOf } from "./copies.js";
import { describeTrial, examplesOf, tryExamples } from "./examples.js";
import { EVOLUTION_LIMITS } from "./limits.js";
import type { Kept, Proposal, TrialResult } from "./proposal.js";
import { assess, deny, drainQueue, openProposals, place, policyOf, refusalOf } from "./queue.js";
import { failureMarks, runsBefore, tally } from "./receipts.js";
import { findProposals, logStep } from "./records.js";
import { dropSpent } from "./retention.js";
import { shown } from "./shown.js";
import { draftSkill } from "./skill-draft.js";
import { declaredPermissions, proposedSkill } from "./skill-review.js";
import { readSubmission, reasonText, type Source } from "./submission.js";
import { findingMarks, isAbove, type Mark, rankOf, tierOf } from "./tier.js";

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
  services: Services,
  caller: Caller,
  id: string,
  source: Source,
  options: ProposeOptions,
): Promise<Kept> {
  const { reason, agent } = checked(
    labels,
    options,
    "Bad input for evolve propose",
    "cordon evolve propose --help",
  );
  const scratch = join(folderOf(services, id), "given/proposal");
  const submission = await readSubmission(caller, source, scratch);
  const env = environmentNameOf(caller, options.env);
  const { edits, ...change } =
    "entries" in submission
      ? {
          ...({ kind: "context", target: "context", replaces: null, path: null, copy: null } as const),
          files: [],
          ...(await draftEntries(services, caller, submission.entries, env)),
        }
      : { edits: [], ...(await draftSkill(services, caller, id, submission)) };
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
async function historyMarks(services: Services, caller: Caller, { digest }: Kept): Promise<Mark[]> {
  const earlier = await findProposals(services, caller, { statuses: ["rejected", "rolled_back"] });
  const same = earlier.find((other) => other.digest === digest);
  return same
    ? [{ tier: "medium", text: `the same content was ${same.status.replace("_", " ")} as ${same.id}` }]
    : [];
}

async function review(
  services: Services,
  caller: Caller,
  drafted: Kept,
): Promise<{ proposal: Kept; refusal?: CordonError }> {
  const assessment = await assess(services, caller, drafted);
  const { findings, permissions, concerns } = assessment;
  const before = await runsBefore(services, caller, drafted);
  const marks = [
    ...assessment.marks,
    ...(await failureMarks(services, caller, drafted, before)),
    ...(await historyMarks(services, caller, drafted)),
  ];
  const tier = tierOf(marks);
  const why = marks.map(({ text }) => text);
  const rank = rankOf(tier, tally(before), drafted.diff);
  const proposal = {
    ...drafted,
    tier,
    why,
    rank,
    findings,
    permissions,
    internal: { ...drafted.internal, concerns },
  };
  await logStep(services, caller, proposal, { type: "proposed", reason: proposal.reason });
  await logStep(services, caller, proposal, { type: "scanned", reason: [`${tier} risk`, ...why].join("; ") });
  return { proposal, refusal: await refusalOf(assessment) };
}

/** Nobody has approved anything yet, so the examples have the baseline and no more. */
async function firstTrial(
  services: Services,
  caller: Caller,
  proposal: Kept,
  signal?: AbortSignal,
): Promise<TrialResult> {
  if (proposal.kind === "context") return { status: "no examples", examples: [] };
  const skill = proposedSkill(services, proposal);
  const all = await examplesOf(skill);
  const needsMore =
    permissionsNotCoveredBy(declaredPermissions(skill)).length > 0 || proposal.permissions.held.length > 0;
  const examples =
    proposal.kind === "prompt" && needsMore ? all.filter(({ prompt }) => prompt !== undefined) : all;
  const deferred: TrialResult = { status: "deferred", examples: [] };
  // As at the gate, code with a high finding does not run before a person has seen it.
  if (examples.length > 0 && isAbove(tierOf(findingMarks(proposal.findings)), "medium")) return deferred;
  try {
    const trial = await tryExamples(services, caller, skill, examples, { permissions: BASELINE, signal });
    const mayNeedThem = trial.status === "failed" && needsMore && trial.examples.at(-1)?.runId !== undefined;
    return mayNeedThem ? { ...trial, status: "deferred" } : trial;
  } catch (error) {
    // What it requires of this machine, such as a key, may arrive with the approval.
    if (needsMore && error instanceof CordonError && error.code === "REQUIREMENT_MISSING") return deferred;
    await logStep(services, caller, proposal, { type: "abandoned", reason: messageOf(error) });
    throw error;
  }
}

export function trialError({ target, trial }: Kept): CordonError {
  return new CordonError("CHECK_FAILED", `${target} does not pass its examples. ${describeTrial(trial)}`, {
    fix: "Correct the skill or the example, and propose it again.",
  });
}

/** The same change, if it is already waiting. Throws if the queue has no room for another. */
async function waitingTwin(
  services: Services,
  caller: Caller,
  { digest, replaces }: Kept,
): Promise<Kept | undefined> {
  const open = await openProposals(services, caller);
  const twin = open.find((other) => other.digest === digest && other.replaces === replaces);
  if (twin || open.length < EVOLUTION_LIMITS.waiting) return twin;
  throw new CordonError("LIMIT_EXCEEDED", `${open.length} proposals are already waiting.`, {
    fix: "Have a person approve or reject some: cordon evolve list",
  });
}

async function decide(
  services: Services,
  caller: Caller,
  id: string,
  source: Source,
  options: ProposeOptions,
): Promise<Kept> {
  await policyOf(services, caller);
  await inTurn(services, caller, () => dropSpent(services, caller));
  const drafted = await draft(services, caller, id, source, options);
  const twin = await waitingTwin(services, caller, drafted);
  if (twin) return twin;
  const { proposal: reviewed, refusal } = await review(services, caller, drafted);
  if (refusal) return deny(services, caller, reviewed, refusal);

  const proposal = { ...reviewed, trial: await firstTrial(services, caller, reviewed, options.signal) };
  await logStep(services, caller, proposal, { type: "tried", reason: describeTrial(proposal.trial) });
  if (proposal.trial.status === "failed")
    return close(
      services,
      caller,
      { ...proposal, error: trialError(proposal).toJSON() },
      "failed",
      describeTrial(proposal.trial),
    );
  return inTurn(services, caller, async () => {
    // Read again, since a trial can take minutes.
    const policy = await policyOf(services, caller);
    await drainQueue(services, caller, policy);
    return (await waitingTwin(services, caller, proposal)) ?? place(services, caller, proposal, policy);
  });
}

export async function propose(
  services: Services,
  caller: Caller,
  source: Source,
  options: ProposeOptions = {},
): Promise<Proposal> {
  const id = randomBytes(6).toString("hex");
  try {
    return await shown(services, caller, await decide(services, caller, id, source, options));
  } finally {
    const stored = await services.store.selectFrom("proposals").select("id").where("id", "=", id).execute();
    if (stored.length === 0) await discardCopies(services, id);
  }
}
