import { basename } from "node:path";
import { CordonError } from "../errors.js";
import { slashedRelative } from "../policy/index.js";
import {
  type Language,
  loadSkill,
  type Problem,
  readContent,
  type Skill,
  type SkillContent,
} from "../skill/index.js";
import { checkDeclarations } from "./declarations.js";
import { Findings } from "./findings.js";
import type { ScanReport } from "./report.js";
import { DEFAULT_RULES, type RuleSet } from "./rule-set.js";

/** The report on one folder. */
export interface SkillScan extends ScanReport {
  name: string;
  path: string;
  /** Null when the folder could not be read. */
  digest: string | null;
}

// The parsers take longer to load than a cached run takes in all.
const analyses = () => import("./scan-files.js");

/** Scans the bytes that the digest covers; a file that has changed since is an error. Siblings are not included. */
export async function scanSkill(
  skill: Skill | SkillContent,
  rules: RuleSet = DEFAULT_RULES,
): Promise<ScanReport> {
  const findings = new Findings(rules);
  await (await analyses()).scanFiles(skill, rules, findings);
  if (!("name" in skill)) return findings.finish();
  checkDeclarations(skill, findings);
  return findings.finish(({ ruleId }) => ruleId !== "network-use" || !skill.permissions?.network);
}

/** Code or prose that belongs to no skill. */
export interface Code {
  name: string;
  bytes: Buffer;
  /** `instructions` is Markdown or plain text for an agent. Without a language, the name and shebang decide. */
  language?: Language | "other" | "instructions";
}

export async function scanCode(code: Code, rules: RuleSet = DEFAULT_RULES): Promise<ScanReport> {
  const findings = new Findings(rules);
  const file = { path: code.name, bytes: code.bytes, runAs: code.language && [code.language] };
  await (await analyses()).scanLooseFile(file, rules, findings);
  return findings.finish();
}

function problemIn(error: unknown): Problem | undefined {
  if (!(error instanceof CordonError) || error.code !== "INVALID_SKILL") throw error;
  return (error.details?.problems as Problem[] | undefined)?.[0];
}

/** Scans a folder whether or not it loads as a skill. */
export async function scanFolder(path: string, rules: RuleSet = DEFAULT_RULES): Promise<SkillScan> {
  const findings = new Findings(rules);
  const note = (rule: "invalid-skill" | "not-scanned", problem?: Problem) =>
    findings.report(
      rule,
      slashedRelative(path, problem?.file ?? path) || ".",
      problem?.line ?? 1,
      problem?.message,
    );
  try {
    const skill = loadSkill(path);
    return { name: skill.name, path, digest: skill.digest, ...(await scanSkill(skill, rules)) };
  } catch (error) {
    note("invalid-skill", problemIn(error));
  }
  let digest: string | null = null;
  try {
    const content = readContent(path);
    digest = content.digest;
    await (await analyses()).scanFiles(content, rules, findings);
  } catch (error) {
    note("not-scanned", problemIn(error));
  }
  return { name: basename(path), path, digest, ...findings.finish() };
}
