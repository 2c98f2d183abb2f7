// The user's sandbox settings and command rules in Codex, applied to a command that Codex will not see.

import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { basename, isAbsolute, join } from "node:path";
import { parse as parseToml } from "smol-toml";
import * as z from "zod";
import { agentFolders, escapeGlob, withAncestors } from "../../api/index.js";
import { CordonError } from "../../errors.js";
import { readTextOrNull } from "../connect/settings-file.js";
import { agentArguments } from "../hook/agent-arguments.js";
import { commandsIn } from "../hook/rule-subjects.js";
import type { HostPolicy, Ruling } from "../hook/verdict.js";
import { isPlainWord, launcherPaths } from "../launchers.js";
import { entriesOf, isInside, type Places, realPath } from "../places.js";
import { latestEntry } from "./transcript.js";

const entrySchema = z.object({
  access: z.string(),
  path: z.object({ path: z.string().optional(), pattern: z.string().optional() }),
});

const turnSchema = z.object({
  approval_policy: z.unknown(),
  approvals_reviewer: z.string().optional(),
  sandbox_policy: z.object({ type: z.string() }),
  permission_profile: z
    .object({ file_system: z.object({ entries: z.array(entrySchema).optional() }).optional() })
    .optional(),
});

export interface TurnSettings {
  readOnly: boolean;
  /** Every command without a rule of its own is asked about. */
  asksAlways: boolean;
  /** A question goes to a person, and not to a reviewing model. */
  asksPerson?: boolean;
  deniedGlobs?: string[];
}

/** With `--ephemeral` there is no transcript. The flags and the settings file then say what is stricter than usual. */
function statedSettings(places: Places): TurnSettings {
  const flags = agentArguments(places, (_, program) => basename(program).startsWith("codex"));
  const config = parseToml(readTextOrNull(join(agentFolders(places).codex, "config.toml")) ?? "");
  const chosen = (choices: RegExp, ...configured: unknown[]) =>
    [...flags, ...configured].map((word) => choices.exec(String(word))?.[1]).find(Boolean);
  const sandbox = chosen(
    /(?:^|[=:])"?(read-only|workspace-write|danger-full-access)"?$/,
    // Inside `cordon agent`, Codex is not given the user's choice of sandbox.
    ...(places.inside ? [] : [config.sandbox_mode, config.default_permissions]),
  );
  if (flags.some((flag) => /^--(yolo|dangerously-bypass-approvals-and-sandbox)$/.test(flag)))
    return { readOnly: false, asksAlways: false };
  const approval = chosen(/(?:^|=)"?(untrusted|on-request|never)"?$/, config.approval_policy);
  return { readOnly: sandbox === "read-only", asksAlways: approval === "untrusted" };
}

/** The sandbox and approval settings that Codex is using for this turn, whichever flag, profile or menu chose them. */
function readTurnSettings(transcript: string | undefined, places: Places): TurnSettings {
  const turn = turnSchema.safeParse(latestEntry(transcript, '"type":"turn_context"')).data;
  if (turn === undefined) return statedSettings(places);
  const denied = turn.permission_profile?.file_system?.entries?.filter(
    ({ access }) => !/^(read|write)$/.test(access),
  );
  return {
    readOnly: turn.sandbox_policy.type === "read-only",
    asksAlways: turn.approval_policy === "untrusted",
    asksPerson: turn.approvals_reviewer === "user" && turn.approval_policy !== "never",
    deniedGlobs: (denied ?? []).flatMap(
      ({ path }) => path.pattern ?? (path.path ? escapeGlob(path.path) : []),
    ),
  };
}

/** @limit Commands in a line checked against Codex's rules; with more you are asked */
const MAX_CHECKED_COMMANDS = 200;
const CHECK_TIMEOUT_MS = 10_000;
const MANAGED_FOLDER = "/etc/codex";
/** What Codex itself writes when the user says "always allow". A file of only these denies nothing. */
const ALLOWS_OR_SAYS_NOTHING = /^\s*(#.*|prefix_rule\(pattern=\[[^\]]*\], decision="allow"\))?\s*$/;
const DECISIONS: Record<string, Ruling["decision"] | undefined> = { forbidden: "deny", prompt: "ask" };

export const ownRulesFile = (places: Places): string =>
  join(agentFolders(places).codex, "rules/cordon.rules");

export function ownRulesText(places: Places): string {
  const launcher = JSON.stringify(launcherPaths(places).sandbox);
  return `# Written by \`cordon connect codex\`. This program runs only what Cordon's hook has rerouted, in Cordon's sandbox.
prefix_rule(pattern=[${launcher}, "run"], decision="allow")
prefix_rule(pattern=[${launcher}, "ask"], decision="prompt", justification="Cordon's question is in quotes below.")
`;
}

/** Codex puts links to its own program first on the PATH of its hooks, so this finds the very one that is running. */
export function findCodex({ env, project }: Places): string | undefined {
  const folders = (env.PATH ?? "")
    .split(":")
    .filter((folder) => isAbsolute(folder) && !isInside(folder, join(project, "node_modules")));
  return ["apply_patch", "codex"]
    .flatMap((name) => folders.map((folder) => join(folder, name)).filter(existsSync))
    .map(realPath)
    .find((program) => basename(program).startsWith("codex"));
}

function restrictingFiles(start: string, places: Places): string[] {
  const folders = [
    MANAGED_FOLDER,
    agentFolders(places).codex,
    ...withAncestors(start).map((folder) => join(folder, ".codex")),
  ];
  return [...new Set(folders)]
    .flatMap((folder) => entriesOf(join(folder, "rules")).map(({ name }) => join(folder, "rules", name)))
    .filter(
      (file) => file.endsWith(".rules") && file !== ownRulesFile(places) && !places.inside?.canChange(file),
    )
    .filter((file) =>
      readTextOrNull(file)
        ?.split("\n")
        .some((line) => !ALLOWS_OR_SAYS_NOTHING.test(line)),
    );
}

const checkSchema = z.object({
  matchedRules: z.array(
    z.object({ prefixRuleMatch: z.object({ matchedPrefix: z.array(z.string()), decision: z.string() }) }),
  ),
});

function rulingOf(prefix: string[], verdict: string): Ruling[] {
  const decision = DECISIONS[verdict];
  return decision ? [{ decision, rule: `for "${prefix.join(" ")}"` }] : [];
}

/** An agent inside Cordon must not be able to put a program where its supervisor would start it. */
function withFixedPath(places: Places): Places {
  const { inside, env } = places;
  const isFixed = (folder: string) =>
    isAbsolute(folder) && ![folder, realPath(folder)].some((path) => inside?.canChange(path));
  return inside
    ? { ...places, env: { ...env, PATH: env.PATH?.split(":").filter(isFixed).join(":") } }
    : places;
}

/** Rules are Starlark programs, so Codex itself evaluates them. */
function evaluateRules(files: string[], commands: string[][], given: Places): Ruling[] {
  if (files.length === 0) return [];
  const places = withFixedPath(given);
  const codex = findCodex(places);
  if (codex === undefined || places.inside?.canChange(codex) || commands.length > MAX_CHECKED_COMMANDS)
    return [{ decision: "ask", rule: `in ${files.join(" or ")}, which Cordon could not check,` }];
  return commands.flatMap((words) => {
    const args = ["execpolicy", "check", ...files.flatMap((file) => ["--rules", file]), "--", ...words];
    const { status, stdout, stderr } = spawnSync(codex, args, {
      env: places.env,
      encoding: "utf8",
      timeout: CHECK_TIMEOUT_MS,
    });
    if (status !== 0) {
      throw new CordonError("INVALID_SETTINGS", `Codex could not evaluate its rules: ${stderr}`, {
        fix: "Correct that file.",
      });
    }
    const { matchedRules } = checkSchema.parse(JSON.parse(stdout));
    return matchedRules.flatMap(({ prefixRuleMatch: match }) =>
      rulingOf(match.matchedPrefix, match.decision),
    );
  });
}

const tokenSchema = z.object({ token: z.string().optional(), any_of: z.array(z.string()).optional() });
const requirementsSchema = z.object({
  rules: z
    .object({ prefix_rules: z.array(z.object({ pattern: z.array(tokenSchema), decision: z.string() })) })
    .optional(),
});

/** An administrator's rules are plain data. */
function requiredRules(commands: string[][]): Ruling[] {
  const { rules } = requirementsSchema.parse(
    parseToml(readTextOrNull(join(MANAGED_FOLDER, "requirements.toml")) ?? ""),
  );
  return (rules?.prefix_rules ?? []).flatMap(({ pattern, decision }) => {
    const matched = commands.find((words) =>
      pattern.every(({ token, any_of = [token] }, at) => any_of.includes(words[at])),
    );
    return matched ? rulingOf(matched.slice(0, pattern.length), decision) : [];
  });
}

export function codexPolicy(
  lines: string[],
  places: Places,
  session: { start: string; transcript?: string },
): HostPolicy {
  const { readOnly, asksAlways, asksPerson, deniedGlobs = [] } = readTurnSettings(session.transcript, places);
  const commands = commandsIn(lines);
  const files = restrictingFiles(session.start, places);
  const rulings = [...requiredRules(commands), ...evaluateRules(files, commands, places)];
  if (asksAlways && lines.length > 0)
    rulings.push({ decision: "ask", rule: 'approval_policy = "untrusted"' });
  const ruling = rulings.find(({ decision }) => decision === "deny") ?? rulings[0];
  // Without Cordon's own rules, Codex would run an `ask` command as readily as any other.
  const asks =
    readTextOrNull(ownRulesFile(places)) === ownRulesText(places) &&
    isPlainWord(launcherPaths(places).sandbox);
  return {
    ruling: ruling && !asks ? { ...ruling, decision: "deny" } : ruling,
    readOnly,
    denied: { read: deniedGlobs, write: [] },
    asksPerson: asksPerson && asks,
  };
}
