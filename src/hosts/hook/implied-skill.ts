// A skill's instructions also lead to commands that name none of its files: a script by its path inside the skill,
// and the model's own code that imports the skill's packages. Only a command that would fail as it stands is moved.
import { existsSync, statSync } from "node:fs";
import { basename, dirname, isAbsolute, join, resolve } from "node:path";
import { shellWord } from "../../errors.js";
import { expand, isInside, type Places, realPath, textOrNothing, withPlaces } from "../places.js";
import { loadedSkills } from "./loaded-skills.js";
import { programOf } from "./programs.js";
import type { ShellScript, SimpleCommand, Word } from "./shell-script.js";
import { skillsOnDisk } from "./skill-paths.js";

/** @limit A script that is read for its imports */
const MAX_SCRIPT_BYTES = 2 ** 20;
const MAX_IMPORT_LINE_CHARACTERS = 4096;

export type ScriptLanguage = "python" | "node";

/** Only by the bare name. An interpreter that is named by its path is one that the user has chosen. */
const INTERPRETERS: Record<string, ScriptLanguage | "shell"> = {
  python: "python",
  python3: "python",
  node: "node",
  bash: "shell",
  sh: "shell",
};

export interface InterpreterCall {
  language: ScriptLanguage | "shell";
  cwd: string;
  /** The commands that come before it in the line. */
  earlier: SimpleCommand[];
  script?: { word: Word; path: string; isWrittenEarlier: boolean };
  /** The code that is in the line itself. */
  inline?: string;
}

function callOf(
  command: SimpleCommand,
  earlier: SimpleCommand[],
  places: Places,
): InterpreterCall | undefined {
  const [program, ...rest] = command.words;
  if (program === undefined || command.nested) return undefined;
  const isScript = /^(\.\/)?\w[\w./-]*\/[\w.-]+\.(py|[cm]?js|sh)$/.test(program.text);
  const language = Object.hasOwn(INTERPRETERS, program.text)
    ? INTERPRETERS[program.text]
    : isScript && "shell";
  if (!language) return undefined;
  const call = { language, cwd: places.cwd, earlier };
  const at = rest.findIndex(({ text }) => /^([^-]|-$|-[cmep]$|--eval$)/.test(text));
  const [word, value = ""] = isScript ? [program] : [rest[at], rest[at + 1]?.text];
  if (word === undefined || word.text === "-") {
    const source = command.inputs[0] ? command : earlier.find(({ pipesTo }) => pipesTo === command);
    return { ...call, inline: source?.inputs.join("\n") };
  }
  if (word.text.startsWith("-")) return { ...call, inline: word.text === "-m" ? `import ${value}` : value };
  const inFull = ({ text }: Word) => resolve(places.cwd, expand(text, places));
  const path = inFull(word);
  const writer = earlier.findLast(({ words, writes }) =>
    [...writes, ...(words[0]?.text === "tee" ? words : [])].map(inFull).includes(path),
  );
  return { ...call, script: { word, path, isWrittenEarlier: !!writer }, inline: writer?.inputs.join("\n") };
}

const interpreterCalls = ({ commands }: ShellScript, from: Places): InterpreterCall[] =>
  [...withPlaces(commands, from)].flatMap(
    ([command, places], index) => callOf(command, commands.slice(0, index), places) ?? [],
  );

/** The folder in which the interpreter first looks for what the code imports. */
const importFolder = ({ script, cwd }: InterpreterCall): string => (script ? dirname(script.path) : cwd);

function codeOf({ inline, script }: InterpreterCall): string {
  if (inline !== undefined || script === undefined) return inline ?? "";
  return existsSync(script.path) && statSync(script.path).size <= MAX_SCRIPT_BYTES
    ? textOrNothing(script.path)
    : "";
}

function pythonImports(line: string): string[] {
  return line.split(";").flatMap((statement) => {
    const [, from, listed = ""] = /^\s*(?:from (\w+)[\w.]* import\b|import (.*))/.exec(statement) ?? [];
    return from ?? listed.split(",").flatMap((part) => /^\s*(\w+)/.exec(part)?.[1] ?? []);
  });
}

const NODE_IMPORT = /\b(?:require\(|import\(|import|from) ?["']((?:@[\w.-]+\/)?\w[\w.-]*)["'/]/g;

/** An indented import may be optional or never reached, so only the others count. */
function importsOf(call: InterpreterCall): string[] {
  const lines = codeOf(call)
    .trimStart()
    .split("\n")
    .filter((line) => /^[^\s#/]/.test(line))
    .map((line) => line.slice(0, MAX_IMPORT_LINE_CHARACTERS));
  const names = lines.flatMap((line) =>
    call.language === "python"
      ? pythonImports(line)
      : Array.from(line.matchAll(NODE_IMPORT), ([, name = ""]) => name),
  );
  return [...new Set(names)];
}

export interface Implied {
  skill: string;
  /** The line, with the skill's scripts named in full. */
  line: string;
  /** Why it runs in that skill's sandbox, for the model and the user. */
  notice: string;
}

/** With these, the line chooses where its packages come from, or installs them. */
const OWN_PACKAGES = /^(source|\.|conda|pip3?|uv|poetry|npm|pnpm|yarn|(PYTHON|NODE_)?PATH=.*)$/;

const choosesPackages = ({ commands }: ShellScript): boolean =>
  commands.some(({ assignments, words }) => {
    const [program, ...rest] = words.map(({ text }) => text);
    const module = rest[0] === "-m" ? rest.slice(1, 2) : [];
    const texts = [
      program,
      ...module,
      ...assignments.map(({ text }) => text),
      ...(program === "export" ? rest : []),
    ];
    return texts.some((text) => OWN_PACKAGES.test(text ?? ""));
  });

/** The one skill that has the script which a call names, if the call's own folder lacks it. */
function skillWithScript({ script, cwd, earlier }: InterpreterCall, places: Places): string | undefined {
  if (script === undefined || script.isWrittenEarlier || existsSync(script.path) || !existsSync(cwd))
    return undefined;
  const { text, expands } = script.word;
  const mayBeMade = earlier.some((command) =>
    /^(cp|mv|ln|git|tar|unzip|curl|wget|make)$/.test(programOf(command)),
  );
  if (expands || mayBeMade || isAbsolute(text) || text.split("/").includes("..")) return undefined;
  const holds = (skill: string) => existsSync(join(skill, text));
  const loaded = loadedSkills(places).find(holds);
  // A bare name is more likely a slip of the user's, and an earlier command may make the file.
  if (loaded || !/\w\//.test(text) || earlier.some((command) => programOf(command) !== "cd")) return loaded;
  const [only, other] = new Set(skillsOnDisk(places).filter(holds).map(realPath));
  return other ? undefined : only;
}

function byScript(line: string, calls: InterpreterCall[], places: Places): Implied | undefined {
  const found = calls.flatMap((call) => {
    const skill = skillWithScript(call, places);
    return skill && call.script ? { skill, word: call.script.word } : [];
  });
  const [first] = found;
  if (first === undefined) return undefined;
  const inFull = found.reduceRight(
    (text, { skill, word }) =>
      text.slice(0, word.start) + shellWord(join(skill, word.text)) + text.slice(word.end),
    line,
  );
  const notice = `${first.word.text} is a script of the skill ${basename(first.skill)}, so this runs in that skill's sandbox.`;
  return { skill: first.skill, line: inFull, notice };
}

async function byImports(
  line: string,
  calls: InterpreterCall[],
  places: Places,
): Promise<Implied | undefined> {
  const skills = loadedSkills(places);
  if (skills.length === 0) return undefined;
  const isInProject = (path: string) => isInside(realPath(path), realPath(places.project));
  const needs = calls.flatMap((call) => {
    const { language: kind, script, cwd } = call;
    // The sandbox would not see a script that lies elsewhere.
    const isVisible = isInProject(cwd) && (!script || script.isWrittenEarlier || isInProject(script.path));
    if (kind === "shell" || !isVisible) return [];
    return importsOf(call).map((name) => ({ kind, name, from: importFolder(call) }));
  });
  if (needs.length === 0) return undefined;
  const found = await (await import("./skill-packages.js")).skillProviding(needs, skills, places);
  if (found === undefined) return undefined;
  const notice = `Only the skill ${basename(found.skill)} has ${found.names.join(" and ")}, so this runs in that skill's sandbox.`;
  return { skill: found.skill, line, notice };
}

export async function impliedSkill(
  line: string,
  script: ShellScript,
  places: Places,
): Promise<Implied | undefined> {
  const calls = interpreterCalls(script, places);
  if (calls.length === 0) return undefined;
  return (
    byScript(line, calls, places) ?? (choosesPackages(script) ? undefined : byImports(line, calls, places))
  );
}
