// `cordon scan`, and how it shows a scan to people.

import { realpathSync } from "node:fs";
import { type Command, Option } from "commander";
import { isAtLeast, type ScanResult, SEVERITIES } from "../../api/index.js";
import type { ErrorReport } from "../../errors.js";
import type { Capabilities, Finding, Risk, Severity } from "../../scan/index.js";
import { define, openHere, openReadOnly, report } from "../define.js";
import { Progress } from "../progress.js";
import { sarifOf } from "../sarif.js";
import { counted, inline, json, paint, print, warn } from "../terminal.js";
import { tuneV8 } from "../tune-v8.js";

const MAX_NAMES = 12;
const RISKS: Risk[] = ["critical", "high", "medium", "low", "none"];

const tinted = (level: Risk | Severity): string =>
  paint(isAtLeast(level, "high") ? "red" : level === "medium" ? "yellow" : "dim", level);

function findingLines(finding: Finding): string[] {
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
function scanLines({ skills }: ScanResult, floor: Severity): string[] {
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

interface Flags {
  sarif?: boolean;
  all?: boolean;
  failOn: Severity | "never";
  accept?: string;
}

/**
 * A scan spreads its time over hundreds of functions, and Node 20 spends more on optimising them than that saves.
 * Later versions have no such flag.
 */
function optimiseLater(): void {
  if (process.versions.node.startsWith("20.")) tuneV8("interrupt-budget", 1_000_000, 67_584);
}

function failureOf({ skills }: ScanResult, floor: Flags["failOn"]): ErrorReport | undefined {
  if (floor === "never") return undefined;
  const failed = skills.filter(({ findings }) =>
    findings.some(({ severity, accepted }) => !accepted && isAtLeast(severity, floor)),
  ).length;
  if (failed === 0) return undefined;
  return {
    code: "FINDINGS_REPORTED",
    message: `${failed} ${failed === 1 ? "skill has" : "skills have"} findings rated ${floor} or worse.`,
    fix: "Remove the cause, or accept a finding that is not critical: cordon scan SKILL --accept ID",
  };
}

export function addScanCommand(program: Command): void {
  define(program, "scan <path>", "look for dangerous code and instructions in skills or a file", [
    "cordon scan ./pdf",
    "cordon scan skills --fail-on medium --sarif > cordon.sarif",
    "cordon scan ./pdf --accept 3f9c1b7a02",
  ])
    .addOption(new Option("--sarif", "print a SARIF 2.1.0 log").conflicts(["json", "accept"]))
    .addOption(
      new Option("--fail-on <severity>", "exit 2 on a finding this bad or worse")
        .choices([...SEVERITIES, "never"])
        .default("high"),
    )
    .option("--all", "also show low and info findings")
    .option("--accept <id>", "accept one finding that is not critical, until the skill changes")
    .action(async (path: string, flags: Flags) => {
      await using cordon = await (flags.accept === undefined ? openReadOnly() : openHere());
      if (flags.accept !== undefined)
        return report(await cordon.accept(path, flags.accept), (finding) => print(...findingLines(finding)));
      optimiseLater();
      using _ = new Progress();
      const result = await cordon.scan(path);
      const error = failureOf(result, flags.failOn);
      const floor = flags.all || flags.failOn === "info" ? "info" : flags.failOn === "low" ? "low" : "medium";
      const forPeople = () => {
        warn(result.warnings);
        print(flags.sarif ? json(sarifOf(result, realpathSync("."))) : scanLines(result, floor).join("\n"));
      };
      report({ ok: !error, ...result }, forPeople, error);
      if (error) process.exitCode = 2;
    });
}
