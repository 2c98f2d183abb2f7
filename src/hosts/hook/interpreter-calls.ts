// The calls of an interpreter in a line: the script that each runs, and the packages that its code imports.
import { existsSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { after, expand, type Places, textOrNothing } from "../places.js";
import type { Script, SimpleCommand, Word } from "./shell-script.js";

const MAX_SCRIPT_BYTES = 2 ** 20;
const MAX_IMPORT_LINE_CHARACTERS = 4096;

export type Language = "python" | "node";

/** Only by the bare name. An interpreter that is named by its path is one that the user has chosen. */
const INTERPRETERS: Record<string, Language | "shell"> = {
  python: "python",
  python3: "python",
  node: "node",
  bash: "shell",
  sh: "shell",
};

export interface InterpreterCall {
  language: Language | "shell";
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

export function interpreterCalls({ commands }: Script, from: Places): InterpreterCall[] {
  let places = from;
  return commands.flatMap((command, index) => {
    const call = callOf(command, commands.slice(0, index), places);
    places = after(command.words, places);
    return call ?? [];
  });
}

/** The folder in which the interpreter first looks for what the code imports. */
export const importFolder = ({ script, cwd }: InterpreterCall): string =>
  script ? dirname(script.path) : cwd;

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
export function importsOf(call: InterpreterCall): string[] {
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
