// A proposal's risk tier and rank. Pure.
// The tier is the highest that any reason gives. Critical is denied, high and medium wait for a person, and low is
// applied within the daily budget. Failed runs are read from the audit log, and never from what the proposer says.

import { describeFinding } from "../gate/index.js";
import { formatPermission, hostOfPattern, type PermissionItem } from "../policy/index.js";
import { type Finding, isGap } from "../scan/index.js";
import type { ProposalRecord, Tally, Tier } from "./proposal.js";

const TIERS: Tier[] = ["low", "medium", "high", "critical"];
const WEIGHTS: Record<Tier, number> = { low: 1, medium: 0.8, high: 0.55, critical: 0.3 };
const LINES_PER_EFFORT = 100;
const LEAST_EFFORT = 0.1;
const LEAST_GAIN = 0.1;

/** One reason for a tier above low. */
export interface RiskMark {
  tier: Tier;
  text: string;
}

export interface Assessment extends Pick<ProposalRecord, "findings" | "permissions"> {
  marks: RiskMark[];
  /** The ids of what the gate would ask a person about. */
  concerns: string[];
  /** Throws for what no approval can pass. */
  refuse(): Promise<void>;
}

export const isAbove = (tier: Tier, other: Tier): boolean => TIERS.indexOf(tier) > TIERS.indexOf(other);

export const tierOf = (marks: RiskMark[]): Tier =>
  TIERS.findLast((tier) => marks.some((mark) => mark.tier === tier)) ?? "low";

/** A file that went unread may hold anything. */
export function findingMarks(findings: Finding[]): RiskMark[] {
  return findings.flatMap((finding) => {
    const { severity, ruleId, accepted } = finding;
    const tier = isGap(ruleId) && severity !== "critical" ? "high" : severity;
    return accepted || tier === "info" || tier === "low" ? [] : [{ tier, text: describeFinding(finding) }];
  });
}

/** Reading the workspace, a named host and a higher limit are medium. The rest can change or give away what is the user's. */
export function permissionMark(item: PermissionItem, verb = "adds the permission"): RiskMark {
  const { key, value } = item;
  const isHigh =
    ["execute", "registries", "env", "secrets", "resource"].includes(key) ||
    (key === "filesystem" && value === "write") ||
    (key === "network" && hostOfPattern(value).startsWith("*"));
  return { tier: isHigh ? "high" : "medium", text: `it ${verb} ${formatPermission(item)}` };
}

/** Weight × gain / effort, where gain is the share of recent runs that failed, and effort the size of the diff. */
export function rankOf(tier: Tier, recent: Tally, diff: string): number {
  const gain = Math.max(recent.runs > 0 ? 1 - recent.succeeded / recent.runs : 0, LEAST_GAIN);
  const effort = (diff.match(/^(?!--- )[+-]/gm)?.length ?? 0) / LINES_PER_EFFORT;
  return Number(((WEIGHTS[tier] * gain) / Math.max(effort, LEAST_EFFORT)).toFixed(4));
}

/** The proposal with what its latest assessment found. */
export function withAssessment(
  proposal: ProposalRecord,
  { findings, permissions, concerns }: Assessment,
): ProposalRecord {
  return { ...proposal, findings, permissions, internal: { ...proposal.internal, concerns } };
}
