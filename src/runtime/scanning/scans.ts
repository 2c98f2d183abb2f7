import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { findYamlFile, homeFolders, replaceFile } from "../../config/index.js";
import {
  fingerprintOf,
  loadRuleSet,
  type RuleSet,
  type ScanReport,
  scanSkill,
  withAccepted,
} from "../../scan/index.js";
import { PROJECT_RULES_FILES, type Skill, type SkillContent } from "../../skill/index.js";
import { isUnwritable } from "../../store/index.js";
import { type Context, isTrustedFile } from "../context.js";
import { sha256 } from "../json-hash.js";

/** The built-in rules as the user's and the project's rules files change them. */
export function currentRules(context: Context): Promise<{ rules: RuleSet; warnings: string[] }> {
  return loadRuleSet({
    userFile: findYamlFile(join(dirname(homeFolders(context.env).userSettingsFile), "cordon-rules.yaml")),
    projectFiles: PROJECT_RULES_FILES.map((name) => join(context.project, name)),
    isTrusted: (path, hash) => isTrustedFile(context, path, hash),
  });
}

/** `subject` must hold everything but the rules that the report depends on. */
export async function cachedScan(
  context: Context,
  rules: RuleSet,
  subject: unknown,
  scan: () => Promise<ScanReport>,
): Promise<ScanReport> {
  const file = join(context.cordonHome, "scans", `${sha256([fingerprintOf(rules), subject])}.json`);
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
  context: Context,
  digest: string | null,
  report: T,
): Promise<T> {
  if (digest === null || report.risk === "none") return report;
  const rows = await context.store
    .selectFrom("accepted_findings")
    .select("finding")
    .where("digest", "=", digest)
    .execute();
  return withAccepted(
    report,
    rows.map(({ finding }) => finding),
  );
}

/** The report on one folder's content, without its siblings. */
export async function reportOn(
  context: Context,
  content: Skill | SkillContent,
  rules: RuleSet,
): Promise<ScanReport> {
  // The digest covers neither modes nor omitted paths, and the scan looks at both.
  const executables = content.files.flatMap(({ path, executable }) => (executable ? path : []));
  const subject = [content.digest, "name" in content, executables, content.omitted];
  const report = await cachedScan(context, rules, subject, () => scanSkill(content, rules));
  return withAcceptances(context, content.digest, report);
}
