// Decides whether a shell command goes into Cordon's sandbox, and under which skill.
import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { shellWord } from "../../errors.js";
import { expand, isInside, type Places, pathsIn, placesAfter, realPath, withPlaces } from "../places.js";
import type { Sandboxed } from "../tickets.js";
import { impliedSkill } from "./implied-skill.js";
import { isShell, programOf, runsNothing } from "./programs.js";
import { namesCordon } from "./self-approval.js";
import { parseScript, type ShellScript, type SimpleCommand, type Word } from "./shell-script.js";
import { skillFinder } from "./skill-paths.js";

const BUILTINS =
  /^(cd|pushd|source|\.|eval|exec|export|set|unset|alias|type|command|exit|ulimit|umask|\[\[)$/;

/** A file written to the sandbox's own home would vanish, so such a word is given the user's. */
const IN_HOME = /^([\w-]+=)?(~|\$HOME|\$\{HOME\})\//;

/** What may follow the words of `cordon exec`: `2>&1`, and one here-document. */
const AFTER_EXEC =
  /^(?:[ \t]+2>&1)?(?:\s*(?:#.*\s*)?$|[ \t]*<<[ \t]*(?<quote>['"]?)\w+\k<quote>(?:[ \t]+2>&1)?[ \t]*\n)/;

/** `lines` are what the agent program's rules should be matched against. */
export type Rerouting = { refusal: string } | (Sandboxed & { lines: string[] }) | undefined;

/** Only this Cordon counts. A skill can ship a script of its own named `cordon`. */
function callsCordon({ words }: SimpleCommand, places: Places): boolean {
  const [first, second] = words.map(({ text }) => text);
  const script = first === "node" || first === process.execPath ? second : first;
  if (first === "cordon" || script === places.cli) return true;
  const launched = words.slice(1).find(({ text }) => !text.startsWith("-"));
  return first === "npx" && !launched?.text.includes("/") && !!launched && namesCordon(launched, places);
}

/** The skills whose files the script may run, and the words that name those files or the user's. */
function skillsRun({ commands }: ShellScript, from: Places): { skills: string[]; words: Word[] } {
  const skillOf = skillFinder(from);
  const skills = new Map<string, string>();
  const words: Word[] = [];
  // `bash -c "$(cat FILE)"` runs what a reader prints.
  const runsOutput = commands.some((one) => !one.nested && !runsNothing(one) && !callsCordon(one, from));
  for (const [command, places] of withPlaces(commands, from)) {
    const runs =
      (command.nested && runsOutput) ||
      command.assignments.length > 0 ||
      !(runsNothing(command) || callsCordon(command, places));
    const note = (paths: Iterable<string>): boolean => {
      const found = Array.from(paths, (path) => skillOf(path) ?? []).flat();
      if (runs) for (const skill of found) skills.set(realPath(skill), skill);
      return found.length > 0;
    };
    for (const word of [...command.assignments, ...command.words, ...command.reads]) {
      if ((note(pathsIn(word.text, places)) || IN_HOME.test(word.text)) && !command.nested) words.push(word);
    }
    if (!command.nested) words.push(...command.writes.filter(({ text }) => IN_HOME.test(text)));
    for (const text of command.inputs) note(pathsIn(text, places));
  }
  return { skills: [...skills.values()], words };
}

/** The sandbox has a HOME and variables of its own, so a skill's path is spelled out for it. */
function withPathsSpelled(line: string, words: Word[], skill: string, places: Places): string {
  // Any other variable in the same word may hold a key.
  const leadsToSkill = (value: string) => {
    const path = resolve(places.cwd, value);
    return (
      [skill, places.userHome, places.cwd].some((known) => known.includes(value)) ||
      (existsSync(path) && (isInside(skill, path) || isInside(path, skill)))
    );
  };
  return words
    .toSorted((a, b) => b.start - a.start)
    .reduce((text, { start, end }) => {
      const written = text.slice(start, end);
      const spelled = written.replace(/(?<=^|^\w+=)~(?=\/)|\$\{\w+\}|\$\w+/g, (part, offset) => {
        const value = expand(part, places);
        if (value === part || written.includes("'") || !leadsToSkill(value)) return part;
        const inQuotes = written.slice(0, offset).split('"').length % 2 === 0;
        const word = shellWord(value);
        // On macOS, a path is pointed at its copy only if it stands in one piece.
        return inQuotes && !word.startsWith("/") ? `"${word}"` : word;
      });
      return text.slice(0, start) + spelled + text.slice(end);
    }, line);
}

function commandFor(script: string): string[] {
  const { plain, commands } = parseScript(script.trim());
  const [only] = commands;
  // With no shell in between, it also runs for a skill that may not start other programs.
  const isDirect =
    plain && only && !BUILTINS.test(programOf(only)) && !only.words.some(({ expands }) => expands);
  return isDirect ? only.words.map(({ text }) => text) : ["bash", "-c", script];
}

/**
 * In the sandbox, a `cd` to a folder that is not shared would say that there is no such folder. The command starts
 * there instead, so that the gate runs it or says why not.
 */
function startOf(line: string, skill: string, places: Places): Pick<Sandboxed, "command" | "cwd"> {
  const { words = [] } = parseScript(line).commands[0] ?? {};
  const [program, target] = words;
  const isFirst = program?.text === "cd" && words.length === 2 && line.slice(0, program.start).trim() === "";
  const joint = isFirst && /^[ \t]*(&&|;|\n)/.exec(line.slice(target?.end))?.[0];
  if (!target || !joint || target.text.startsWith("-")) return { command: commandFor(line) };
  const cwd = realPath(placesAfter(words, places).cwd);
  const isShared = [places.project, skill].some((folder) => isInside(cwd, realPath(folder)));
  // The sandbox has a /tmp of its own.
  if (isShared || cwd === realPath("/tmp") || !existsSync(`${cwd}/`)) return { command: commandFor(line) };
  return { command: commandFor(line.slice(target.end + joint.length)), cwd };
}

/** The agent's own `cordon exec SKILL -- WORDS…` could not start a sandbox from inside its program's either. */
function ownExec(line: string, { commands }: ShellScript, places: Places): Rerouting {
  const [only, other] = commands;
  if (only === undefined || other || only.words.some(({ expands }) => expands)) return undefined;
  const [first, last] = [only.words[0], only.words.at(-1)];
  const ending = AFTER_EXEC.exec(line.slice(last?.end));
  const isAlone = line.slice(0, first?.start).trim() === "" && ending !== null;
  if (!isAlone || [only.reads, only.writes].flat().length > 0 || only.inputs.length > 1) return undefined;
  const [program, subcommand, skill = "-", dashes, ...command] = only.words.map(({ text }) => text);
  if (program !== "cordon" || subcommand !== "exec" || skill.startsWith("-") || dashes !== "--")
    return undefined;
  const [shell = "", flag, inner] = command;
  const forShell = isShell(shell) && flag === "-c" && inner ? [inner] : [];
  const [document] = only.inputs;
  const bare = line.slice(only.words[4]?.start);
  const lines = [
    line,
    bare,
    command.map(shellWord).join(" "),
    ...forShell,
    ...(isShell(shell) ? only.inputs : []),
  ];
  const route = { skill: skill.includes("/") ? resolve(places.cwd, skill) : skill, command, lines };
  if (document === undefined) return route;
  if (ending.groups?.quote) return { ...route, stdin: `${document}\n` };
  // Only the agent's own shell can fill in its variables.
  if (/[$`]/.test(document)) return undefined;
  return { ...route, stdin: `${document}\n`.replace(/\\(?:(\\)|\n)/g, "$1") };
}

/** Nothing means that the command stays as it is. `implied` is the skill for a line that runs no skill's files. */
export function routeOf(line: string, places: Places, implied?: string): Rerouting {
  const script = parseScript(line);
  const { commands } = script;
  const exec = ownExec(line, script, places);
  if (exec) return exec;
  const { skills, words } = skillsRun(script, places);
  const [skill = implied, other] = skills;
  if (skill === undefined) return undefined;
  if (other) return { refusal: `It runs files of two skills, ${skill} and ${other}. Run one at a time.` };
  if (commands.some((command) => callsCordon(command, places)))
    return {
      refusal:
        "It joins cordon with something that must run in the sandbox. Run cordon on its own, in plain words.",
    };
  const spelled = withPathsSpelled(line, words, skill, places);
  return { skill, ...startOf(spelled, skill, places), lines: [line] };
}

/** As `routeOf`, and also for a line that needs a skill without naming its files. */
export async function findRoute(line: string, places: Places): Promise<Rerouting> {
  const named = routeOf(line, places);
  if (named) return named;
  const implied = await impliedSkill(line, parseScript(line), places);
  if (implied === undefined) return undefined;
  const route = routeOf(implied.line, places, implied.skill);
  if (route === undefined || "refusal" in route) return route;
  return { ...route, lines: [...new Set([line, ...route.lines])], notice: implied.notice };
}
