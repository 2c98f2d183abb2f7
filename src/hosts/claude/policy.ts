// The user's permission rules in Claude Code, applied to a command that Claude Code will not see.
import { join, resolve } from "node:path";
import { escapeGlob, pathMatcher } from "../../api/index.js";
import { commandsIn, filesIn } from "../hook/rule-subjects.js";
import type { HostPolicy, Ruling } from "../hook/verdict.js";
import { launcherPaths, programWord } from "../launchers.js";
import { isInside, type Places, realPath, withHome } from "../places.js";
import { type ClaudeSettings, isOn, listAt, readClaudeSettings } from "./settings.js";

/** What `connect` adds to each of Claude Code's lists. */
export function ownPermissions(places: Places) {
  const launcher = programWord(launcherPaths(places).sandbox);
  return {
    "permissions.allow": `Bash(${launcher} run *)`,
    "permissions.ask": `Bash(${launcher} ask *)`,
    "sandbox.excludedCommands": `${launcher} *`,
  };
}

/** The rules of one list for one tool. A rule without brackets has the pattern `undefined`. */
export function rulesFor(settings: ClaudeSettings, decision: Ruling["decision"], tools: RegExp) {
  return listAt(settings, `permissions.${decision}`).flatMap(({ text, base }) => {
    const [, tool = "", pattern] = /^([^(]+)(?:\((.*)\))?$/s.exec(text.trim()) ?? [];
    return tools.test(tool) ? { rule: text, pattern: pattern?.replace(/\\([()])/g, "$1"), base } : [];
  });
}

/** `*` stands for any text, and a pattern that ends in ` *` or `:*` also matches the command with no arguments. */
export function matchesCommand(pattern: string | undefined, command: string): boolean {
  const spelled = (pattern || "*").trim().replace(/:\*$/, " *");
  const [first = "", ...pieces] = spelled.split("*");
  const last = pieces.pop();
  if (last === undefined) return command === first;
  let at = first.length;
  for (const piece of pieces) {
    const found = command.indexOf(piece, at);
    at = found < 0 ? Number.POSITIVE_INFINITY : found + piece.length;
  }
  if (command.startsWith(first) && command.endsWith(last) && at <= command.length - last.length) return true;
  return spelled.endsWith(" *") && matchesCommand(spelled.slice(0, -2), command);
}

/** A path rule is a gitignore pattern. `//` starts at the root, `/` at its settings' folder, and a bare name is at any depth. */
function globsOf(pattern: string, base: string, start: string, { userHome }: Places): string[] {
  const [, anchor, rest = ""] = /^(\/\/|~\/|\/|\.\/)?(.*?)\/?$/s.exec(pattern) ?? [];
  const from = { "//": "/", "~/": userHome, "/": base }[anchor ?? ""] ?? start;
  const isAnywhere = from === start && anchor !== "/" && !rest.replace(/\/\*\*$/, "").includes("/");
  const below = rest.replace(/[()]/g, "\\$&");
  return [...new Set([from, realPath(from)])].map((folder) =>
    join(escapeGlob(folder), isAnywhere ? "**" : "", below),
  );
}

function pathRules(settings: ClaudeSettings, decision: Ruling["decision"], tools: RegExp, places: Places) {
  return rulesFor(settings, decision, tools).flatMap(({ rule, pattern, base }) =>
    pattern ? { rule, globs: globsOf(pattern, base, settings.start, places) } : [],
  );
}

/** What Claude Code's own sandbox, if it is on, keeps from every command. */
function sandboxGlobs(settings: ClaudeSettings, list: "denyRead" | "denyWrite", places: Places): string[] {
  const paths = (name: string) =>
    listAt(settings, `sandbox.filesystem.${name}`).map(({ text, base }) =>
      realPath(resolve(base, withHome(text, places))),
    );
  const reopened =
    list === "denyRead" ? paths("allowRead").filter((path) => isInside(settings.start, path)) : [];
  const isReopened = (path: string) => reopened.some((folder) => path === "/" || isInside(folder, path));
  return isOn(settings, "sandbox.enabled")
    ? paths(list).flatMap((path) => (isReopened(path) ? [] : path.replace(/[()]/g, "\\$&")))
    : [];
}

const [READ, EDIT] = [/^Read$/, /^(Edit|Write)$/];

/** `texts` are further words that may name files. */
export function claudePolicy(lines: string[], places: Places, mode: unknown, texts?: string[]): HostPolicy {
  const settings = readClaudeSettings(places);
  const simple = commandsIn(lines).map((words) => words.join(" "));
  const commands = [...lines.map((line) => line.trim()), ...simple];
  const { named, written } = filesIn(lines, places, texts);
  const rulingFor = (decision: Ruling["decision"]): Ruling | undefined => {
    const naming = (tools: RegExp, paths: string[]) =>
      pathRules(settings, decision, tools, places).find(({ globs }) => paths.some(pathMatcher(globs)));
    const found =
      rulesFor(settings, decision, /^(Bash|\*)$/).find(({ pattern }) =>
        commands.some((command) => matchesCommand(pattern, command)),
      ) ??
      naming(READ, named) ??
      // A change to a denied path is held back afterwards, so only a sure one is refused. A question must come first.
      naming(EDIT, decision === "deny" ? written : [...named, ...written]);
    return found && { decision, rule: found.rule };
  };
  const deniedGlobs = (tools: RegExp) =>
    pathRules(settings, "deny", tools, places).flatMap(({ globs }) => globs);
  return {
    ruling: rulingFor("deny") ?? rulingFor("ask"),
    readOnly: mode === "plan",
    denied: {
      read: [...deniedGlobs(READ), ...sandboxGlobs(settings, "denyRead", places)],
      write: [...deniedGlobs(EDIT), ...sandboxGlobs(settings, "denyWrite", places)],
    },
    // An ask rule reaches a person in every permission mode.
    asksPerson: listAt(settings, "permissions.ask").some(
      ({ text }) => text === ownPermissions(places)["permissions.ask"],
    ),
  };
}
