// The gate's scan step.
import { createHash } from "node:crypto";
import { appendAudit, redactSecrets } from "../audit/index.js";
import type { Settings } from "../config/index.js";
import { type Capabilities, scanCode } from "../scan/index.js";
import type { Concern } from "./consent/approval-request.js";
import type { Context } from "./context.js";
import type { Job } from "./jobs/job.js";
import { codeGivenTo } from "./scanning/given-code.js";
import {
  concernsAbout,
  needsApproval,
  type Provenance,
  refuseCritical,
  refuseUnsafe,
  reviewSkill,
} from "./scanning/review.js";
import { cachedScan, currentRules } from "./scanning/scans.js";

export interface Precheck {
  concerns: Concern[];
  /** What the skill's own code uses. */
  capabilities?: Capabilities;
  /** The hashes of the code in the command that has concerns of its own. */
  flaggedCode?: string[];
  warnings: string[];
}

/** The scanner has already cut a long line, perhaps inside a secret, so the word at the cut goes too. */
const redactCut = (text = ""): string => String(redactSecrets(text.replace(/[\w.~+=-]+…/g, "…")));

/** Refuses what nothing can approve, and returns what a person must. A job's stdin is replaced if it was code. */
export async function precheck(
  context: Context,
  job: Job,
  settings: Settings,
  provenance?: Provenance,
  signal?: AbortSignal,
): Promise<Precheck> {
  const { skill } = job;
  const review = skill && (await reviewSkill(context, skill, settings, provenance));
  if (review) refuseUnsafe(context, skill, review);
  const { rules, warnings } = review ?? (await currentRules(context));
  if (Object.keys(rules.changes).length > 0) {
    const details = { digest: job.digest, changes: rules.changes };
    await appendAudit(context.store, { event: "rules_changed", skill: skill?.name, details }, context.now());
  }

  const concerns = [...(review?.concerns ?? [])];
  const flaggedCode: string[] = [];
  if (job.tool === undefined) {
    const stop = AbortSignal.any([context.closing.signal, ...(signal ? [signal] : [])]);
    const given = await codeGivenTo(job, { project: context.project, cwd: context.cwd, skill }, stop);
    job.stdin = given.stdin;
    for (const code of given.code) {
      const hash = createHash("sha256").update(code.bytes).digest("hex");
      const subject = [code.name, code.language, hash];
      const { findings } = await cachedScan(context, rules, subject, () => scanCode(code, rules));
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
  return { concerns, capabilities: review?.report.capabilities, flaggedCode, warnings };
}
