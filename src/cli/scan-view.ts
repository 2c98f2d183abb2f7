// A scan, for people.
import { isAtLeast, type ScanResult } from "../api/index.js";
import type { Capabilities, Finding, Risk, Severity } from "../scan/index.js";
import { counted } from "./layout.js";
import { inline, paint } from "./terminal.js";

const MAX_NAMES = 12;
const RISKS: Risk[] = ["critical", "high", "medium", "low", "none"];

const tinted = (level: Risk | Severity): string =>
  paint(isAtLeast(level, "high") ? "red" : level === "medium" ? "yellow" : "dim", level);

export function findingLines(finding: Finding): string[] {
  const { id, ruleId, severity, file, line, message, excerpt, remedy, accepted } = finding;
  return [
    `  ${accepted ? "accepted" : tinted(severity)}  ${inline(`${file}:${line}`)}  ${paint("dim", `${ruleId} ${id}`)}`,
    `    ${inline(message)}`,
    ...(excerpt ? [`    > ${inline(excerpt)}`] : []),
    ...(isAtLeast(severity, "medium") && !accepted ? [`    ${inline(remedy)}`] : []),
  ];
}

function capabilityLines({ programs, hosts, variables, imports }: Capabilities): string[] {
  const lists = { programs, hosts, variables, imports: [...imports.python, ...imports.node] };
  return Object.entries(lists)
    .filter(([, names]) => names.length > 0)
    .map(([kind, names]) => {
      const more = names.length > MAX_NAMES ? ` and ${names.length - MAX_NAMES} more` : "";
      return `  ${kind}: ${inline(names.slice(0, MAX_NAMES).join(", "))}${more}`;
    });
}

/** Findings below `floor` are left out, and in a tree, so are the skills that have no others. */
export function scanLines({ skills }: ScanResult, floor: Severity): string[] {
  const isTree = skills.length > 1;
  const isShown = ({ severity, ruleId }: Finding) =>
    isAtLeast(severity, floor) || (!isTree && ruleId === "text-rules-only");
  const lines = skills
    .filter(({ findings }) => !isTree || findings.some(isShown))
    .toSorted((a, b) => RISKS.indexOf(a.risk) - RISKS.indexOf(b.risk))
    .flatMap(({ name, path, risk, complete, findings, capabilities, advice }) => [
      `${paint("bold", inline(name))} (${inline(path)})`,
      ...findings.filter(isShown).flatMap(findingLines),
      ...capabilityLines(capabilities),
      `  Risk: ${tinted(risk)}${complete ? "" : ", not fully scanned"}. ${advice}`,
      "",
    ]);
  const tally = RISKS.flatMap((risk) => {
    const count = skills.filter((skill) => skill.risk === risk).length;
    return count > 0 ? `${count} ${risk}` : [];
  });
  const hidden = skills.flatMap(({ findings }) => findings.filter((finding) => !isShown(finding))).length;
  return [
    ...lines,
    `Scanned ${counted(skills.length, "skill")}: ${tally.join(", ")}.`,
    ...(hidden > 0 ? [`--all also shows ${counted(hidden, "harmless note")}.`] : []),
  ];
}
