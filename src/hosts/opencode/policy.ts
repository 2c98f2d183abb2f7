// The user's `permission` rules in OpenCode, applied to a command that OpenCode will not see.

import { statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { RE2JS } from "re2js";
import * as z from "zod";
import { CordonError } from "../../errors.js";
import { commandsIn, commandTexts } from "../hook/rule-subjects.js";
import { parseScript } from "../hook/shell-script.js";
import type { HostPolicy } from "../hook/verdict.js";
import { linePrefix } from "../launchers.js";
import { expand, isInside, type Places } from "../places.js";

/** The programs whose arguments OpenCode checks against `external_directory`. */
const TAKES_FILES = /^(cd|pushd|rm|cp|mv|mkdir|touch|chmod|chown|cat)$/;

const ruleSchema = z.object({
  permission: z.string(),
  pattern: z.string(),
  action: z.enum(["allow", "ask", "deny"]),
});
const sessionSchema = z.object({ agent: z.string(), worktree: z.string(), rules: z.array(ruleSchema) });

type Rule = z.output<typeof ruleSchema>;

/** `*` is any text and `?` any character. A pattern that ends in ` *` also matches the command alone. */
function matches(pattern: string, text: string): boolean {
  const source = pattern
    .replaceAll("\\", "/")
    .replace(/[^*? ]+/g, (literal) => RE2JS.quote(literal))
    .replace(/ \*$|[*?]/g, (wildcard) => ({ "*": ".*", "?": "." })[wildcard] ?? "( .*)?");
  return RE2JS.compile(source, RE2JS.DOTALL).matches(text.replaceAll("\\", "/"));
}

/** The last rule that matches decides, and with none OpenCode asks. */
const ruleFor = (rules: Rule[], permission: string, text: string): Rule =>
  rules.findLast((rule) => matches(rule.permission, permission) && matches(rule.pattern, text)) ?? {
    permission,
    pattern: "*",
    action: "ask",
  };

function outsideFolders(lines: string[], places: Places, own: string[]): string[] {
  return commandsIn(lines)
    .flatMap(([program = "", ...words]) => (TAKES_FILES.test(program) ? words : []))
    .filter((word) => !word.startsWith("-"))
    .map((word) => resolve(places.cwd, expand(word, places).replace(/[?*[].*/s, "")))
    .filter((path) => !own.some((folder) => isInside(path, folder)))
    .map((path) => (statSync(path, { throwIfNoEntry: false })?.isDirectory() ? path : dirname(path)));
}

/** `start` is the folder that OpenCode was started in. */
export function openCodePolicy(lines: string[], places: Places, start: string, session: unknown): HostPolicy {
  const { data } = sessionSchema.safeParse(session);
  if (data === undefined) {
    throw new CordonError("BAD_INPUT", "OpenCode did not tell Cordon's plugin its permission rules.", {
      fix: "Update Cordon, and run: cordon connect opencode",
    });
  }
  const { agent, worktree, rules } = data;
  const { typed, implied } = commandTexts(lines);
  // For OpenCode, a here-document is part of its command's text.
  const withDocuments = lines.filter((line) => parseScript(line).commands.some(({ inputs }) => inputs[0]));
  const shellRule = (text: string) => ruleFor(rules, "bash", text);
  const matched = [
    ...typed.filter((text) => !/^(cd|pushd|popd)( |$)/.test(text)).map(shellRule),
    ...[...implied, ...withDocuments].map(shellRule).filter(({ pattern }) => pattern !== "*"),
    // Outside a repository, the worktree is the root folder.
    ...outsideFolders(lines, places, worktree === "/" ? [start] : [start, worktree]).map((folder) =>
      ruleFor(rules, "external_directory", join(folder, "*")),
    ),
  ];
  const rule =
    matched.find(({ action }) => action === "deny") ?? matched.find(({ action }) => action === "ask");
  // Rules that come after Cordon's, such as a session's, can let an `ask` line through unasked.
  const asks = shellRule(`${linePrefix(places, "ask")} ID`).action === "ask";
  return {
    ruling: rule && {
      decision: rule.action === "ask" && asks ? "ask" : "deny",
      rule: `${rule.permission} ${JSON.stringify(rule.pattern)}`,
    },
    readOnly: agent === "plan" && ruleFor(rules, "edit", "*").action === "deny",
    // Auto-approval can be turned on at any moment, and a plugin is not told.
    asksPerson: false,
  };
}
