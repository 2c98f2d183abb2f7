// What the scan and the trust score say about a skill, and what of it a person must accept.
import { basename } from "node:path";
import type { Settings } from "../config/index.js";
import { type Caller, type Concern, trustedSources } from "../consent/index.js";
import { CordonError, shellWord } from "../errors.js";
import { hashJson } from "../hash.js";
import {
  assessTrust,
  refuseDenylisted,
  slashedRelative,
  type Trust,
  type TrustFacts,
} from "../policy/index.js";
import type { Services } from "../run/index.js";
import { type Finding, isAtLeast, isGap, type RuleSet, riskOf, type ScanReport } from "../scan/index.js";
import type { Skill } from "../skill/index.js";
import { currentRules, scanReportOn } from "./scan-cache.js";

const MAX_NAMED_FINDINGS = 5;

/** Where a skill came from, and whether it is still what arrived. */
export type Provenance = Pick<TrustFacts, "source" | "confirmed" | "signature" | "intact">;

export interface Review {
  /** Siblings' findings are included, with paths that start with `../`. */
  report: ScanReport;
  trust: Trust;
  concerns: Concern[];
  /** The rules in force, and the warnings about their files. */
  rules: RuleSet;
  warnings: string[];
}

export const describeFinding = ({ severity, file, line, message, ruleId }: Finding): string =>
  `${severity}: ${file}:${line}: ${message} (${ruleId})`;

/** An id leaves out the line, so that an edit elsewhere in an author's own skill asks nothing new. */
export function concernsAbout(findings: Finding[], scope = ""): Concern[] {
  const seen = new Map<string, number>();
  return findings.map((finding) => {
    const { ruleId, severity, file, message, excerpt } = finding;
    const key = hashJson([scope, severity, file, message, excerpt]).slice(0, 16);
    seen.set(key, (seen.get(key) ?? 0) + 1);
    return { id: `${ruleId}:${key}:${seen.get(key)}`, text: describeFinding(finding) };
  });
}

/** Level 2 asks about no finding, but a file that was not scanned may hold a critical one. */
export function needsApproval(finding: Finding, level: Settings["level"], floor: "medium" | "high"): boolean {
  return !finding.accepted && (isGap(finding.ruleId) || (level !== 2 && isAtLeast(finding.severity, floor)));
}

export function refuseCritical(who: string, findings: Finding[], fix: string): void {
  const critical = findings.filter(({ severity }) => severity === "critical");
  if (critical.length === 0) return;
  const named = critical.slice(0, MAX_NAMED_FINDINGS);
  const more = critical.length > named.length ? [`and ${critical.length - named.length} more`] : [];
  const lines = [`${who} has a critical finding, which nothing can approve.`, ...named.map(describeFinding)];
  throw new CordonError("CRITICAL_FINDING", [...lines, ...more].join("\n"), {
    fix,
    details: { findings: named },
  });
}

/** Scans and scores a skill, and refuses nothing. Without `provenance`, its source is the folder it is in. */
export async function reviewSkill(
  services: Services,
  caller: Caller,
  skill: Skill,
  settings: Settings,
  provenance: Provenance = { source: skill.root, confirmed: true, signature: "unsigned", intact: true },
): Promise<Review> {
  const { rules, warnings } = await currentRules(services, caller);
  const report = await scanReportOn(services, skill, rules);
  for (const sibling of skill.siblings) {
    const { findings, complete } = await scanReportOn(services, sibling, rules);
    const place = slashedRelative(skill.root, sibling.root);
    report.findings.push(...findings.map((finding) => ({ ...finding, file: `${place}/${finding.file}` })));
    report.complete &&= complete;
  }
  report.risk = riskOf(report.findings);

  const sources = await trustedSources(services, settings);
  const trust = assessTrust({ ...provenance, trustedSources: sources, risk: report.risk });
  const floor = trust.sourceTrusted ? "high" : "medium";
  const concerns = concernsAbout(report.findings.filter((one) => needsApproval(one, settings.level, floor)));
  if (trust.decision === "RequireConfirm" && settings.level !== 2) {
    concerns.push({ id: "trust", text: `its trust level (${trust.tier}: ${trust.reason})` });
  }
  return { report, trust, concerns, rules, warnings };
}

/** Throws for what no approval can pass: a denylisted name, a critical finding, or a decision of Deny. */
export function refuseUnsafe(
  services: Services,
  caller: Caller,
  skill: Skill,
  { report, trust }: Review,
): void {
  const folders = [skill.path, skill.root, ...skill.siblings.map(({ root }) => root)];
  refuseDenylisted([skill.name, ...folders.map((folder) => basename(folder))], {
    env: caller.env,
    folders: [caller.userHome, services.cordonHome, caller.project],
  });
  refuseCritical(skill.name, report.findings, `Read the findings with: cordon scan ${shellWord(skill.path)}`);
  if (trust.decision !== "Deny") return;
  throw new CordonError("INTEGRITY_FAILED", `${skill.name} has changed, or its signature is invalid.`, {
    fix: "Install it again from its source.",
  });
}
