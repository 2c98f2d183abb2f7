// What an agent program's rules could be matched against in a line. It finds more than the programs do, never less.
import { basename } from "node:path";
import { type Places, pathsIn, realPath, withPlaces } from "../places.js";
import { isShell, isWrapper } from "./programs.js";
import { parseScript, type SimpleCommand } from "./shell-script.js";

/** A wrapper's own arguments come before the program that it starts. */
const MAX_WRAPPER_WORDS = 8;

/** Each simple command's words, also without its wrappers and without the folder of its program. */
export function commandsIn(lines: string[]): string[][] {
  const found = lines
    .flatMap((line) => parseScript(line).commands)
    .flatMap((command) => {
      const words = command.words.map(({ text }) => text);
      const starts = words.slice(0, isWrapper(command) ? MAX_WRAPPER_WORDS : 1);
      return starts.flatMap((program, at) =>
        [program, basename(program)].map((name) => [name, ...words.slice(at + 1)]),
      );
    });
  return [...new Map(found.map((words) => [JSON.stringify(words), words])).values()];
}

/** The paths that the lines and `texts` may name, and among them those that a redirection writes. */
export function filesIn(lines: string[], from: Places, texts: string[] = []) {
  const inText = (text: string, places: Places) =>
    [...pathsIn(text, places)].flatMap((path) => [path, realPath(path)]);
  const [named, written]: [string[], string[]] = [texts.flatMap((text) => inText(text, from)), []];
  for (const line of lines) {
    for (const [{ words, reads, writes }, places] of withPlaces(parseScript(line).commands, from)) {
      named.push(...[...words, ...reads].flatMap(({ text }) => inText(text, places)));
      written.push(...writes.flatMap(({ text }) => inText(text, places)));
    }
  }
  return { named, written };
}

/** @limit Nested shells, under OpenCode's or Gemini CLI's rules */
const MAX_SHELL_DEPTH = 6;

function asTyped({ assignments, words, reads, writes, nested }: SimpleCommand, line: string): string {
  if (nested) return [...assignments, ...words].map(({ text }) => text).join(" ");
  const parts = [...assignments, ...words, ...reads, ...writes].toSorted((a, b) => a.start - b.start);
  return line.slice(parts[0]?.start, parts.at(-1)?.end);
}

/** The lines, and the lines that they give to `sh -c` or `eval`. */
function withInnerLines(lines: string[], depth = 0): string[] {
  if (lines.length === 0) return [];
  if (depth > MAX_SHELL_DEPTH) throw new Error(`It nests more than ${MAX_SHELL_DEPTH} shells.`);
  const inner = commandsIn(lines).flatMap(([program = "", ...rest]) => {
    if (program === "eval") return rest.join(" ");
    const flag = isShell(basename(program)) ? rest.findIndex((word) => /^-\w*c$/.test(word)) : -1;
    return flag < 0 ? [] : rest.slice(flag + 1, flag + 2);
  });
  return [...lines, ...withInnerLines([...new Set(inner)], depth + 1)];
}

/**
 * `typed` is each command as it stands in the line. `implied` is what those also amount to, without quotes or
 * wrappers. A rule that names a command applies to both, and a rule for every command only to the first.
 */
export function commandTexts(lines: string[]): { typed: string[]; implied: string[] } {
  const textsOf = (line: string) => parseScript(line).commands.map((command) => asTyped(command, line));
  const all = withInnerLines(lines);
  return {
    typed: lines.flatMap(textsOf),
    implied: [...all.flatMap(textsOf), ...commandsIn(all).map((words) => words.join(" "))],
  };
}
