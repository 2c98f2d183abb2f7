// The user's rules in Gemini CLI, applied to a command that Gemini CLI will not see.

import { basename, join } from "node:path";
import { agentFolders } from "../../api/index.js";
import { stringifyJson } from "../../json.js";
import { agentArguments } from "../hook/agent-arguments.js";
import { isShell } from "../hook/programs.js";
import { commandTexts } from "../hook/rule-subjects.js";
import type { HostPolicy, Ruling } from "../hook/verdict.js";
import { linePrefix } from "../launchers.js";
import type { Places } from "../places.js";
import { MODES_BESIDES_PLAN, readRules, type ShellRule } from "./rules.js";

const STRICTNESS = { allow: 0, ask_user: 1, deny: 2 };

export const ownPolicyFile = (places: Places): string =>
  join(agentFolders(places).gemini, "policies/cordon.toml");

export function ownPolicy(places: Places): string {
  const rule = (mode: "run" | "ask", decision: string, priority: number, modes = MODES_BESIDES_PLAN) => `
[[rule]]
toolName = "run_shell_command"
commandPrefix = ${JSON.stringify(linePrefix(places, mode))}
decision = "${decision}"
priority = ${priority}
modes = ${JSON.stringify(modes)}
`;
  return `# Written by \`cordon connect gemini\`. This program runs only what Cordon's hook has rerouted, in Cordon's sandbox.
# The first rule has the lowest priority, so your own rules for every command come before it.
${rule("run", "allow", 0)}${rule("ask", "ask_user", 999)}${rule("ask", "deny", 999, ["plan"])}`;
}

interface Situation {
  mode: string;
  interactive: boolean;
  subagent?: string;
}

/** A hook is told none of these, and the mode can change at any moment. */
function situationsFor(rules: ShellRule[]): Situation[] {
  const subagents = new Set([undefined, ...rules.map(({ subagent }) => subagent)]);
  return [...MODES_BESIDES_PLAN, "plan"].flatMap((mode) =>
    [true, false].flatMap((interactive) =>
      [...subagents].map((subagent) => ({ mode, interactive, subagent })),
    ),
  );
}

const appliesIn = ({ modes = [], interactive, subagent }: ShellRule, situation: Situation): boolean =>
  (modes.length === 0 || modes.includes(situation.mode)) &&
  (interactive ?? situation.interactive) === situation.interactive &&
  (subagent ?? situation.subagent) === situation.subagent;

/** Patterns see a call's arguments as JSON with sorted keys, and with a NUL on each side of every pair. */
function rulesMatching(rules: ShellRule[], input: Record<string, unknown>): ShellRule[] {
  const pairs = Object.keys(input)
    .sort()
    .map((key) => `\0${stringifyJson(key)}:${stringifyJson(input[key])}\0`);
  const text = `{${pairs.join(",")}}`;
  return rules.filter(({ pattern }) => pattern?.matcher(text).find() ?? true);
}

/** With nobody to ask, a question is a refusal. */
const strictness = (decision: ShellRule["decision"], { interactive }: Situation): number =>
  STRICTNESS[decision === "ask_user" && !interactive ? "deny" : decision];

/** The rule that decides a rerouted line in an ordinary session. */
export const ruleForReroutedLine = (places: Places): ShellRule | undefined =>
  rulesMatching(readRules(places, []), { command: `${linePrefix(places, "run")} ID` }).find((rule) =>
    appliesIn(rule, { mode: "default", interactive: true }),
  );

/** The rules that decide the lines' commands, each with a situation in which it does. */
function demandsOn(lines: string[], input: Record<string, unknown>, rules: ShellRule[]) {
  const matching = (command: string) => rulesMatching(rules, { ...input, command });
  const { typed, implied } = commandTexts(lines);
  const [asTyped, asImplied] = [[...lines, ...typed].map(matching), [...new Set(implied)].map(matching)];
  return situationsFor(rules).flatMap((situation) => {
    const deciding = (found: ShellRule[]) => found.find((rule) => appliesIn(rule, situation)) ?? [];
    const decisive = [
      ...asTyped.flatMap(deciding),
      ...asImplied.flatMap(deciding).filter(({ pattern }) => pattern),
    ];
    return decisive.map((rule) => ({ rule, situation }));
  });
}

/** Picks the mildest way to go on that is, in every situation, at least as strict as the rules are for the command. */
function rulingFor(lines: string[], input: Record<string, unknown>, rules: ShellRule[], places: Places) {
  const demands = demandsOn(lines, input, rules);
  const unmetBy = (mode: "run" | "ask") => {
    const found = rulesMatching(rules, { ...input, command: `${linePrefix(places, mode)} ID` });
    return demands.find(({ rule, situation }) => {
      const builtIn = situation.mode === "plan" ? "deny" : "allow";
      const decision = found.find((one) => appliesIn(one, situation))?.decision ?? builtIn;
      return strictness(decision, situation) < strictness(rule.decision, situation);
    })?.rule.name;
  };
  const [run, ask] = [unmetBy("run"), unmetBy("ask")];
  return run ? ({ decision: ask ? "deny" : "ask", rule: ask ?? run } satisfies Ruling) : undefined;
}

/** Only shells stand between Gemini CLI and its hook. */
const ownFlags = (places: Places): string[] =>
  agentArguments(places, (_, program) => !isShell(basename(program)));

/** For lines that Cordon's MCP server would run. Gemini CLI applies none of its rules for the shell to that call. */
export function geminiServerPolicy(lines: string[], places: Places): HostPolicy {
  const rules = demandsOn(lines, {}, readRules(places, ownFlags(places))).map(({ rule }) => rule);
  const [denying, asking] = ["deny", "ask_user"].map((wanted) =>
    rules.find(({ decision }) => decision === wanted),
  );
  const rule = denying ?? asking;
  return { ruling: rule && { decision: denying ? "deny" : "ask", rule: rule.name } };
}

/** `input` is the shell tool's arguments, and `places.cwd` the folder that Gemini CLI was started in. */
export function geminiPolicy(lines: string[], input: Record<string, unknown>, places: Places): HostPolicy {
  // In plan mode, Gemini CLI denies the rerouted line itself, so `readOnly` is not needed.
  // `asksPerson` stays off, because a hook cannot tell whether a person or a program answers Gemini CLI's questions.
  return { ruling: rulingFor(lines, input, readRules(places, ownFlags(places)), places) };
}
