// Gathers what the analyses see into a report.
import { hash } from "node:crypto";
import { SCAN_LIMITS, ScanLimit } from "./limits.js";
import type { CapabilityKind, Observer } from "./observer.js";
import { type Finding, isAtLeast, isGap, riskOf, type ScanReport, SEVERITIES } from "./report.js";
import { type RuleSet, severityUnder } from "./rule-set.js";
import { RULES, type Rule, type RuleId } from "./rules.js";

const MAX_EXCERPT = 200;
/** A file is not more dangerous for repeating itself, and one note of each harmless kind is enough. */
const MAX_PER_RULE_AND_FILE = {
  /** @limit Findings listed for one rule and file */
  alarming: 20,
  /** @limit The same for a low or info rule */
  harmless: 1,
};

export interface Use {
  kind: CapabilityKind;
  name: string;
  file: string;
  line: number;
}

/** Spells out whatever could move the cursor or hide itself in a terminal. */
function printable(text: string): string {
  const cut = text.length > MAX_EXCERPT ? `${text.slice(0, MAX_EXCERPT)}…` : text;
  // The copy frees the whole file, which a slice would keep alive.
  const copy = Buffer.from(cut.replaceAll("\t", " ")).toString();
  return copy.replace(/[\p{C}\u2028\u2029]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);
}

export class Findings {
  readonly uses = new Map<string, Use>();
  readonly #found = new Map<string, Finding>();
  readonly #counts = new Map<string, number>();
  readonly #rules: RuleSet;
  #complete = true;

  constructor(rules: RuleSet) {
    this.#rules = rules;
  }

  add(
    ruleId: string,
    rule: Rule,
    file: string,
    line: number,
    detail?: string,
    lineText = (): string => "",
  ): void {
    const count = this.#counts.get(`${ruleId}\0${file}`) ?? 0;
    const key = `${ruleId}\0${file}\0${line}`;
    if (
      count >= MAX_PER_RULE_AND_FILE[isAtLeast(rule.severity, "medium") ? "alarming" : "harmless"] ||
      this.#found.has(key)
    )
      return;
    this.#counts.set(`${ruleId}\0${file}`, count + 1);
    const id = hash("sha256", key).slice(0, 10);
    const message = detail ? `${rule.reason}: ${printable(detail)}` : rule.reason;
    const excerpt = printable(lineText().trim());
    this.#found.set(key, {
      id,
      ruleId,
      severity: rule.severity,
      file,
      line,
      message,
      excerpt,
      remedy: rule.remedy,
    });
  }

  report(ruleId: RuleId, file: string, line: number, detail?: string, lineText?: () => string): void {
    if (isGap(ruleId)) this.#complete = false;
    const severity = severityUnder(this.#rules, ruleId, file);
    if (severity) this.add(ruleId, { ...RULES[ruleId], severity }, file, line, detail, lineText);
  }

  observer(file: string, text: string): Observer {
    const deadline = performance.now() + SCAN_LIMITS.fileMs;
    let lines: string[] | undefined;
    const textOf = (line: number) => {
      lines ??= text.split("\n", SCAN_LIMITS.lines);
      return lines[line - 1] ?? "";
    };
    return {
      report: (rule, line, detail) => this.report(rule, file, line, detail, () => textOf(line)),
      use: (kind, name, line) => {
        if (!this.uses.has(`${kind} ${name}`))
          this.uses.set(`${kind} ${name}`, { kind, name: printable(name), file, line });
      },
      checkTime() {
        if (performance.now() > deadline)
          throw new ScanLimit(`it took more than ${SCAN_LIMITS.fileMs / 1000} s`);
      },
    };
  }

  finish(keep: (finding: Finding) => boolean = () => true): ScanReport {
    const rank = ({ severity }: Finding) => SEVERITIES.indexOf(severity);
    const findings = [...this.#found.values()]
      .filter(keep)
      .sort((a, b) => rank(b) - rank(a) || (a.file === b.file ? a.line - b.line : a.file < b.file ? -1 : 1));
    const names = (kind: CapabilityKind) =>
      [...this.uses.values()].flatMap((use) => (use.kind === kind ? use.name : [])).sort();
    const imports = { python: names("python"), node: names("node") };
    const capabilities = {
      programs: names("program"),
      hosts: names("host"),
      variables: names("variable"),
      imports,
    };
    return { risk: riskOf(findings), complete: this.#complete, findings, capabilities };
  }
}
