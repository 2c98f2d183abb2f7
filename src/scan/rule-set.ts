// The built-in rules as the user's and the project's rules files change them, and what each file may change.

import { hash } from "node:crypto";
import * as z from "zod";
import { packageVersion, readYamlFile } from "../config/index.js";
import { CordonError, messageOf } from "../errors.js";
import { isAtLeast, isGap, SEVERITIES, type Severity } from "./report.js";
import { isRuleId, RULES, type RuleId } from "./rules.js";

const MAX_USER_RULES = 500;
const MAX_PATTERN = 1000;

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

const VALUE_KINDS = {
  textAt: /^(disabled_rules|rules\.(id|pattern|description|remedy))$/,
  proseAt: /^rules\.(description|remedy)$/,
  dataAt: /^rules\.pattern$/,
};

const severity = z.string().toLowerCase().pipe(z.enum(SEVERITIES));
const userRule = z.lazy(() =>
  z.strictObject({
    /** The rule's name. */
    id: z.string().regex(/^\w[\w.-]{0,63}$/, "expected letters, digits, dots and hyphens"),
    /** An RE2 pattern, tried on each line. RE2 has no lookaround or backreferences. */
    pattern: z.string().min(1).max(MAX_PATTERN),
    /** `info`, `low`, `medium`, `high` or `critical`. */
    severity: severity.default("medium"),
    /** What a match means. */
    description: z.string().max(500).optional(),
    /** What to do about it. */
    remedy: z.string().max(500).optional(),
    /** Accepted from SkillLite's files, and not used. */
    issue_type: z.string().optional(),
    /** Such as `python`, `javascript`, `shell` or `markdown`. Default: all. */
    languages: z.array(z.string().toLowerCase()).default([]),
    /** Whether the rule applies. */
    enabled: z.boolean().default(true),
  }),
);
const orEmpty = <T extends z.ZodType>(entry: T) =>
  z
    .array(entry)
    .max(MAX_USER_RULES)
    .nullish()
    .transform((entries) => entries ?? []);
const rulesFile = z.lazy(() =>
  z.strictObject({
    /** `false` disables the built-in rules. */
    use_default_rules: z.boolean().default(true),
    /** Rules to disable. */
    disabled_rules: orEmpty(z.string()),
    /** Other severities for built-in rules, by rule. */
    severities: z
      .record(
        z.string().refine((id): boolean => isRuleId(id), "not a built-in rule"),
        severity,
      )
      .default({}),
    /** Rules to add. */
    rules: orEmpty(userRule),
  }),
);

/** SkillLite's rule ids after their `py-` or `js-`, by the rule that does their job. */
const SKILLLITE_IDS: Partial<Record<RuleId, string>> = {
  "dynamic-code": "eval exec",
  "dynamic-command": "os-system",
  "dynamic-import": "dynamic-import",
  "builtins-change": "builtins-modify builtins",
  "native-call": "ctypes-import",
  "file-delete": "file-delete",
  "constant-code": "compile",
  "unsafe-deserialisation": "unsafe-deserialize",
  "process-start": "subprocess os-import child-process require-child-process",
  "process-inspection": "psutil",
  "scope-access": "scope-access",
  "large-allocation": "large-array large-range large-bytes",
  "file-access": "file-open dir-list fs-sync fs-async require-fs import-fs",
  "network-use": "net-import net-request fetch xhr",
  "endless-loop": "infinite-loop",
  "variable-read": "env-access",
  "host-details": "platform-info user-info sys-info",
};

function keyOf(id: string): string {
  const [, language, former = ""] = /^(py|js)-(.*)/.exec(id) ?? [];
  const current = Object.entries(SKILLLITE_IDS).find(([, ids]) => ids.split(" ").includes(former))?.[0];
  return current ? `${language}-${current}` : id;
}

interface RulesSources {
  userFile: string;
  projectFiles: string[];
  isTrusted(file: string, sha256: string): Promise<boolean>;
}

async function checkPatterns(
  file: string,
  rules: UserRule[],
  lineOf: (path: PropertyKey[]) => number,
): Promise<void> {
  if (rules.length === 0) return;
  const { RE2JS } = await import("re2js");
  for (const [index, { id, pattern }] of rules.entries()) {
    try {
      if (isRuleId(id)) throw new Error("a built-in rule has this id");
      RE2JS.compile(pattern);
    } catch (error) {
      throw new CordonError(
        "INVALID_SETTINGS",
        `${file}:${lineOf(["rules", index])}: rule ${id}: ${messageOf(error)}`,
        {
          fix: "Give the rule an id of its own and a pattern in RE2 syntax, which has no lookaround or backreferences.",
        },
      );
    }
  }
}

/**
 * A project's `cordon-rules.yaml` (or `.cordon-rules.yaml` or `.skilllite-rules.yaml`) may add rules and
 * raise severities. After `cordon trust FILE` it may also lower or disable rules, except critical ones,
 * `not-scanned` and `not-parsed`. The `cordon-rules.yaml` beside your own settings may change any rule.
 */
export async function loadRuleSet({ userFile, projectFiles, isTrusted }: RulesSources) {
  const rules: RuleSet = { changes: {}, added: [] };
  const warnings: string[] = [];
  for (const file of new Set([userFile, ...projectFiles])) {
    const read = await readYamlFile(file, rulesFile, VALUE_KINDS);
    if (!read) continue;
    warnings.push(...read.warnings);
    const { use_default_rules, disabled_rules, severities, rules: added } = read.value;
    await checkPatterns(file, added, read.lineOf);
    rules.added.push(...added.filter(({ id, enabled }) => enabled && !disabled_rules.includes(id)));
    const trusted = file === userFile || (await isTrusted(file, read.sha256));
    const disabled = [...(use_default_rules ? [] : Object.keys(RULES)), ...disabled_rules.map(keyOf)];
    const ignored: string[] = [];
    for (const [key, level] of [
      ...Object.entries(severities),
      ...disabled.map((id) => [id, "off"] as const),
    ]) {
      const id = key.replace(/^(py|js)-/, "");
      if (!isRuleId(id)) {
        if (!added.some((rule) => rule.id === key))
          warnings.push(`${file}: there is no rule ${JSON.stringify(key)} to disable.`);
        continue;
      }
      const current = severityUnder(rules, id, "") ?? "info";
      const mayLoosen = file === userFile || (trusted && current !== "critical" && !isGap(id));
      if (mayLoosen || (level !== "off" && isAtLeast(level, current))) rules.changes[key] = level;
      else ignored.push(key);
    }
    const why = trusted
      ? `only ${userFile} can lower a critical rule, or one that reports unread files`
      : "it can only add rules until you run `cordon trust` on it";
    if (ignored.length > 0)
      warnings.push(
        `${file}: ${ignored.slice(0, 5).join(", ")} stay${ignored.length > 1 ? "" : "s"} on: ${why}.`,
      );
  }
  return { rules, warnings };
}
