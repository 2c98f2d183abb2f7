// A scan as a SARIF 2.1.0 log, for code-scanning services and editors.
import { join, relative, sep } from "node:path";
import { pathToFileURL } from "node:url";
import { isWithin, packageVersion, reasonOf, type ScanResult } from "../api/index.js";
import type { Finding, Severity } from "../scan/index.js";

/** `score` is the `security-severity` by which GitHub ranks a rule. */
const LEVELS: Record<Severity, { level: string; score: string }> = {
  critical: { level: "error", score: "9.5" },
  high: { level: "error", score: "8.0" },
  medium: { level: "warning", score: "5.0" },
  low: { level: "note", score: "2.0" },
  info: { level: "note", score: "0.0" },
};

/** Paths are relative to `base` where they lie under it, since services match them to a checkout. */
function locationOf(base: string, skillPath: string, { file, line, excerpt }: Finding): object {
  // Nothing can open a member of an archive, so the archive stands for it.
  const [, archive, member] = /^(.*?\.\w+)!(.+)$/s.exec(file) ?? [];
  const path = join(skillPath, archive ?? file);
  const artifactLocation = isWithin(path, base)
    ? { uri: relative(base, path).split(sep).map(encodeURIComponent).join("/") || ".", uriBaseId: "SRCROOT" }
    : { uri: pathToFileURL(path).href };
  const region = { startLine: member ? 1 : line, ...(excerpt ? { snippet: { text: excerpt } } : {}) };
  return {
    physicalLocation: { artifactLocation, region },
    ...(member ? { logicalLocations: [{ name: `${member}:${line}` }] } : {}),
  };
}

/** In a SARIF message, braces are placeholders and brackets make links. */
const plain = (text: string) => ({ text: text.replace(/[{}]/g, "$&$&").replace(/[[\]]/g, "\\$&") });

export function sarifOf({ skills }: ScanResult, base: string): object {
  const examples = new Map(skills.flatMap(({ findings }) => findings.map((one) => [one.ruleId, one])));
  const ruleIds = [...examples.keys()];
  const rules = [...examples.values()].map(({ ruleId, severity, message, remedy }) => ({
    id: ruleId,
    shortDescription: plain(reasonOf(ruleId) ?? message),
    help: plain(remedy),
    defaultConfiguration: { level: LEVELS[severity].level },
    properties: { tags: ["security"], "security-severity": LEVELS[severity].score },
  }));
  const results = skills.flatMap(({ name, path, findings }) =>
    findings.map((finding) => ({
      ruleId: finding.ruleId,
      ruleIndex: ruleIds.indexOf(finding.ruleId),
      level: LEVELS[finding.severity].level,
      message: plain(finding.message),
      locations: [locationOf(base, path, finding)],
      suppressions: finding.accepted ? [{ kind: "external" }] : [],
      properties: { skill: name, severity: finding.severity, findingId: finding.id },
    })),
  );
  return {
    $schema: "https://json.schemastore.org/sarif-2.1.0.json",
    version: "2.1.0",
    runs: [
      {
        tool: { driver: { name: "Cordon", version: packageVersion(), rules } },
        originalUriBaseIds: { SRCROOT: { uri: pathToFileURL(join(base, sep)).href } },
        results,
      },
    ],
  };
}
