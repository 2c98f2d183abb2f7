// The user's rules in Gemini CLI, applied to a command that Gemini CLI will not see.

import { basename, join } from "node:path";
import { agentFolders } from "../../api/index.js";
import { stringifyJson } from "../../json.js";
import { agentArguments } from "../hook/agent-arguments.js";
import { commandTexts } from "../hook/command-texts.js";
import type { HostPolicy, Ruling } from "../hook/verdict.js";
import { launcherPaths, programWord } from "../launchers.js";
import type { Places } from "../places.js";
import { MODES_BESIDES_PLAN, type Rule, readRules } from "./rules.js";

const STRICTNESS = { allow: 0, ask_user: 1, deny: 2 };

export const ownPolicyFile = (places: Places): string =>
  join(agentFolders(places).gemini, "policies/cordon.toml");

/** How a rerouted line begins. */
export const linePrefix = (places: Places, mode: "run" | "ask"): string =>
  `${programWord(launcherPaths(places).sandbox)} ${mode}`;

export function ownPolicy(places: Places): string {
  const rule = (
    mode: "run" | "ask",
    decision: Rule["decision"],
    priority: number,
    modes = MODES_BESIDES_PLAN,
  ) => `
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
function situationsFor(rules: Rule[]): Situation[] {
  const subagents = new Set([undefined, ...rules.map(({ subagent }) => subagent)]);
  return [...MODES_BESIDES_PLAN, "plan"].flatMap((mode) =>
    [true, false].flatMap((interactive) =>
      [...subagents].map((subagent) => ({ mode, interactive, subagent })),
    ),
  );
}

const appliesIn = ({ modes = [], interactive, subagent }: Rule, situation: Situation): boolean =>
  (modes.length === 0 || modes.includes(situation.mode)) &&
  (interactive ?? situation.interactive) === situation.interactive &&
  (subagent ?? situation.subagent) === situation.subagent;

/** Patterns see a call's arguments as JSON with sorted keys, and with a NUL on each side of every pair. */
function rulesMatching(rules: Rule[], input: Record<string, unknown>): Rule[] {
  const pairs = Object.keys(input)
    .sort()
    .map((key) => `\0${stringifyJson(key)}:${stringifyJson(input[key])}\0`);
  const text = `{${pairs.join(",")}}`;
  return rules.filter(({ pattern }) => pattern?.matcher(text).find() ?? true);
}

/** With nobody to ask, a question is a refusal. */
const strictness = (decision: Rule["decision"], { interactive }: Situation): number =>
  STRICTNESS[decision === "ask_user" && !interactive ? "deny" : decision];

/** The rule that decides a rerouted line in an ordinary session. */
export const ruleForReroutedLine = (places: Places): Rule | undefined =>
  rulesMatching(readRules(places, []), { command: `${linePrefix(places, "run")} ID` }).find((rule) =>
    appliesIn(rule, { mode: "default", interactive: true }),
  );

/** The rules that decide the lines' commands, each with a situation in which it does. */
function demandsOn(lines: string[], input: Record<string, unknown>, rules: Rule[]) {
  const matching = (command: string) => rulesMatching(rules, { ...input, command });
  const { typed, implied } = commandTexts(lines);
  const [asTyped, asImplied] = [[...lines, ...typed].map(matching), [...new Set(implied)].map(matching)];
  return situationsFor(rules).flatMap((situation) => {
    const deciding = (found: Rule[]) => found.find((rule) => appliesIn(rule, situation)) ?? [];
    const decisive = [
      ...asTyped.flatMap(deciding),
      ...asImplied.flatMap(deciding).filter(({ pattern }) => pattern),
    ];
    return decisive.map((rule) => ({ rule, situation }));
  });
}

/** Picks the mildest way to go on that is, in every situation, at least as strict as the rules are for the command. */
function rulingFor(lines: string[], input: Record<string, unknown>, rules: Rule[], places: Places) {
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
const ownFlags = (): string[] => agentArguments((_, program) => !/^(ba|da|z)?sh$/.test(basename(program)));

/** For lines that Cordon's MCP server would run. Gemini CLI applies none of its rules for the shell to that call. */
export function geminiServerPolicy(lines: string[], places: Places): Omit<HostPolicy, "asksPerson"> {
  const rules = demandsOn(lines, {}, readRules(places, ownFlags())).map(({ rule }) => rule);
  const [denying, asking] = ["deny", "ask_user"].map((wanted) =>
    rules.find(({ decision }) => decision === wanted),
  );
  const rule = denying ?? asking;
  const ruling = rule && ({ decision: denying ? "deny" : "ask", rule: rule.name } satisfies Ruling);
  return { ruling, readOnly: false, denied: { read: [], write: [] } };
}

/** `input` is the shell tool's arguments, and `places.cwd` the folder that Gemini CLI was started in. */
export function geminiPolicy(lines: string[], input: Record<string, unknown>, places: Places): HostPolicy {
  return {
    ruling: rulingFor(lines, input, readRules(places, ownFlags()), places),
    // In plan mode, Gemini CLI denies the rerouted line itself.
    readOnly: false,
    denied: { read: [], write: [] },
    // A hook cannot tell whether a person or a program answers Gemini CLI's questions.
    asksPerson: false,
  };
}
