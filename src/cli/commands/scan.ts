import { realpathSync } from "node:fs";
import { type Command, Option } from "commander";
import { isAtLeast, type ScanResult, SEVERITIES } from "../../api/index.js";
import type { ErrorReport } from "../../errors.js";
import type { Severity } from "../../scan/index.js";
import { define, readingCordon, report, withCordon } from "../define.js";
import { sarifOf } from "../sarif.js";
import { findingLines, scanLines } from "../scan-view.js";
import { json, print, tell, warn } from "../terminal.js";

const QUIET_MS = 1000;
const PROGRESS_EVERY_MS = { terminal: 100, log: 5000 };

interface Flags {
  sarif?: boolean;
  all?: boolean;
  failOn: Severity | "never";
  accept?: string;
}

/** Says nothing about short work. At a terminal it rewrites one line. */
function progress(): { show(done: number, total: number): void; clear(): void } {
  const rewrite = (text: string) => process.stderr.isTTY && process.stderr.write(`\r\x1b[K${text}`);
  let due = performance.now() + QUIET_MS;
  return {
    show(done, total) {
      if (performance.now() < due) return;
      due = performance.now() + PROGRESS_EVERY_MS[process.stderr.isTTY ? "terminal" : "log"];
      const text = `Scanned ${done} of ${total} skills`;
      if (process.stderr.isTTY) rewrite(text);
      else tell(text);
    },
    clear: () => rewrite(""),
  };
}

/**
 * A scan spreads its time over hundreds of functions, and Node 20 spends more on optimising them than that saves.
 * Later versions have no such flag.
 */
function optimiseLater(): void {
  if (process.versions.node.startsWith("20."))
    process.getBuiltinModule("node:v8").setFlagsFromString("--interrupt-budget=1000000");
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
  define(program, "scan <path>", "look for dangerous code and instructions in a skill, a tree or a file", [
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
    .option("--accept <id>", "accept one finding, until the skill changes")
    .action((path: string, flags: Flags, command: Command) =>
      (flags.accept === undefined ? readingCordon : withCordon)(async (cordon) => {
        if (flags.accept !== undefined) {
          const finding = await cordon.accept(path, flags.accept);
          return report(command, finding, () => print(...findingLines(finding)));
        }
        optimiseLater();
        const { show, clear } = progress();
        const result = await cordon.scan(path, { onProgress: show }).finally(clear);
        const error = failureOf(result, flags.failOn);
        const floor =
          flags.all || flags.failOn === "info" ? "info" : flags.failOn === "low" ? "low" : "medium";
        const forPeople = () => {
          warn(result.warnings);
          print(flags.sarif ? json(sarifOf(result, realpathSync("."))) : scanLines(result, floor).join("\n"));
        };
        report(command, { ok: !error, ...result }, forPeople, error);
        if (error) process.exitCode = 2;
      }),
    );
}
