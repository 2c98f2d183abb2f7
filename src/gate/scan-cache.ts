import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { findYamlFile, homeFolders, replaceFile } from "../config/index.js";
import { acceptedFindings, type Caller, isTrustedFile } from "../consent/index.js";
import { CordonError } from "../errors.js";
import { hashJson } from "../hash.js";
import type { Services } from "../run/index.js";
import {
  type Code,
  fingerprintOf,
  loadRuleSet,
  type RuleSet,
  type ScanReport,
  scanCode,
  scanSkill,
  withAccepted,
} from "../scan/index.js";
import { PROJECT_RULES_FILES, type Skill, type SkillContent } from "../skill/index.js";
import { isUnwritable } from "../store/index.js";

/** The built-in rules as the user's and the project's rules files change them. */
export function currentRules(
  services: Services,
  caller: Caller,
): Promise<{ rules: RuleSet; warnings: string[] }> {
  return loadRuleSet({
    userFile: findYamlFile(join(dirname(homeFolders(caller.env).userSettingsFile), "cordon-rules.yaml")),
    projectFiles: PROJECT_RULES_FILES.map((name) => join(caller.project, name)).filter(
      (file) => !caller.parent?.isNewInProject(file),
    ),
    isTrusted: (path, hash) => isTrustedFile(services, path, hash),
  });
}

/** `subject` must hold everything but the rules that the report depends on. */
export async function cachedScan(
  services: Services,
  rules: RuleSet,
  subject: unknown,
  scan: () => Promise<ScanReport>,
): Promise<ScanReport> {
  /** @stores scans/ Cached scan reports. */
  const file = join(services.cordonHome, "scans", `${hashJson([fingerprintOf(rules), subject])}.json`);
  try {
    return JSON.parse(readFileSync(file, "utf8"));
  } catch {
    // Missing or damaged: either way the scan is made again.
  }
  const report = await scan();
  try {
    replaceFile(file, JSON.stringify(report));
  } catch (error) {
    // Inside an agent's sandbox the report cannot be kept, and is as good.
    if (!isUnwritable(error)) throw error;
  }
  return report;
}

/** Marks the findings that the user has accepted for this digest. */
export async function withAcceptances<T extends ScanReport>(
  services: Services,
  digest: string | null,
  report: T,
): Promise<T> {
  if (digest === null || report.risk === "none") return report;
  return withAccepted(report, await acceptedFindings(services, digest));
}

/** The report on one folder's content, without its siblings. */
export async function scanReportOn(
  services: Services,
  content: Skill | SkillContent,
  rules: RuleSet,
): Promise<ScanReport> {
  // The digest covers neither modes nor omitted paths, and the scan looks at both.
  const executables = content.files.flatMap(({ path, executable }) => (executable ? path : []));
  const subject = [content.digest, "name" in content, executables, content.omitted];
  const report = await cachedScan(services, rules, subject, () => scanSkill(content, rules));
  return withAcceptances(services, content.digest, report);
}

const LANGUAGES = new Map<string, Code["language"]>([
  ["python", "python"],
  ["javascript", "javascript"],
  ["typescript", "typescript"],
  ["shell", "shell"],
  ["bash", "shell"],
  ["powershell", "other"],
  ["markdown", "instructions"],
]);

/** Scans a string: code in a language, or with `markdown`, any text that an agent will read. */
export async function scanString(
  services: Services,
  caller: Caller,
  language: string,
  text: string,
): Promise<ScanReport> {
  if (!LANGUAGES.has(language)) {
    throw new CordonError("BAD_INPUT", `Cordon does not scan a language called ${language}.`, {
      fix: `Use one of: ${[...LANGUAGES.keys()].join(", ")}.`,
    });
  }
  const { rules } = await currentRules(services, caller);
  return scanCode({ name: language, bytes: Buffer.from(text), language: LANGUAGES.get(language) }, rules);
}
