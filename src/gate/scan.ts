// The gate's scan step.
import { appendAudit, redactSecrets } from "../audit/index.js";
import type { Settings } from "../config/index.js";
import { type Caller, type Concern, currentSettings } from "../consent/index.js";
import { CordonError } from "../errors.js";
import { sha256Hex } from "../hash.js";
import type { Services, Workload } from "../run/index.js";
import { type Capabilities, codeGivenTo, scanCode } from "../scan/index.js";
import type { Skill } from "../skill/index.js";
import { agentConcern } from "./agent.js";
import { openAsParent } from "./from-inside.js";
import {
  concernsAbout,
  needsApproval,
  type Provenance,
  type Review,
  refuseCritical,
  refuseUnsafe,
  reviewSkill,
} from "./review.js";
import { cachedScan, currentRules } from "./scan-cache.js";
import { verifySkill } from "./verify.js";

export interface Scanned {
  /** The same workload, but with a new stdin if that was code and has been read. */
  workload: Workload;
  concerns: Concern[];
  /** What the skill's own code uses. */
  capabilities?: Capabilities;
  /** The variables that the skill's code, or the command's, reads. */
  variablesRead: string[];
  /** The hashes of the code in the command that has concerns of its own. */
  flaggedCode: string[];
  warnings: string[];
}

/** The scanner has already cut a long line, perhaps inside a secret, so the word at the cut goes too. */
const redactCut = (text = ""): string => String(redactSecrets(text.replace(/[\w.~+=-]+…/g, "…")));

/** Refuses what nothing can approve, and returns what a person must. */
export async function scanWorkload(
  services: Services,
  caller: Caller,
  workload: Workload,
  settings: Settings,
  provenance?: Provenance,
  signal?: AbortSignal,
): Promise<Scanned> {
  const { skill } = workload;
  const review = skill && (await reviewSkill(services, caller, skill, settings, provenance));
  if (review) refuseUnsafe(services, caller, skill, review);
  const { rules, warnings } = review ?? (await currentRules(services, caller));
  if (Object.keys(rules.changes).length > 0) {
    const details = { digest: workload.digest, changes: rules.changes };
    const entry = { event: "rules_changed" as const, skill: skill?.name, actor: caller.actor, details };
    await appendAudit(services.store, entry, services.now());
  }

  const concerns = workload.kind === "agent" ? [agentConcern()] : [...(review?.concerns ?? [])];
  const flaggedCode: string[] = [];
  const variablesRead = [...(review?.report.capabilities.variables ?? [])];
  let scanned = workload;
  // An agent's arguments are the user's own, and its approval covers whatever it runs.
  if (workload.tool === undefined && workload.kind !== "agent") {
    const stop = AbortSignal.any([services.closing, ...(signal ? [signal] : [])]);
    const { project, cwd, parent } = caller;
    const open = parent && ((path: string) => openAsParent(parent, path));
    const given = await codeGivenTo(workload, { project, cwd, skill, open }, stop);
    if (workload.kind === "command") scanned = { ...workload, stdin: given.stdin };
    for (const code of given.code) {
      const hash = sha256Hex(code.bytes);
      const subject = [code.name, code.language, hash];
      const { findings, capabilities } = await cachedScan(services, rules, subject, () =>
        scanCode(code, rules),
      );
      variablesRead.push(...capabilities.variables);
      refuseCritical("The command's code", findings, "Rewrite the code without it.");
      const open = findings.filter((finding) => needsApproval(finding, settings.level, "high"));
      for (const [index, concern] of concernsAbout(open, hash).entries())
        concerns.push({
          ...concern,
          text: redactCut(concern.text),
          excerpt: redactCut(open[index]?.excerpt),
        });
      if (open.length > 0) flaggedCode.push(hash);
    }
  }
  return {
    workload: scanned,
    concerns,
    capabilities: review?.report.capabilities,
    variablesRead,
    flaggedCode,
    warnings,
  };
}

/** The gate's verify and scan steps alone. A skill that could never run gives a model no text either. */
export async function vetSkill(
  services: Services,
  caller: Caller,
  skill: Skill,
): Promise<Review | CordonError> {
  const { settings } = await currentSettings(services, caller);
  try {
    const { provenance } = await verifySkill(services, caller, skill);
    const review = await reviewSkill(services, caller, skill, settings, provenance);
    refuseUnsafe(services, caller, skill, review);
    return review;
  } catch (error) {
    if (error instanceof CordonError) return error;
    throw error;
  }
}
