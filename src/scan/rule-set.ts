// The built-in rules as the user's and the project's rules files change them.
import { hash } from "node:crypto";
import { packageVersion } from "../config/index.js";
import type { Severity } from "./report.js";
import { RULES, type RuleId } from "./rules.js";

export interface UserRule {
  id: string;
  pattern: string;
  severity: Severity;
  description?: string;
  remedy?: string;
  /** Empty for every language. */
  languages: string[];
}

export interface RuleSet {
  /** By rule id, or by `py-` or `js-` and a rule id for one language. */
  changes: Record<string, Severity | "off">;
  added: UserRule[];
}

export const DEFAULT_RULES: RuleSet = { changes: {}, added: [] };

export function severityUnder({ changes }: RuleSet, id: RuleId, file: string): Severity | undefined {
  const language = file.endsWith(".py") ? "py" : /\.[cm]?[jt]sx?$/.test(file) ? "js" : "";
  const chosen = changes[`${language}-${id}`] ?? changes[id] ?? RULES[id].severity;
  return chosen === "off" ? undefined : chosen;
}

const hashOf = (value: unknown) => hash("sha256", JSON.stringify(value));
let release: string | undefined;

/** Changes with every release and every edit of a rules file, so a cached scan never outlives its rules. */
export function fingerprintOf(rules: RuleSet): string {
  release ??= hashOf([packageVersion(), RULES]);
  return hashOf([release, rules]);
}
