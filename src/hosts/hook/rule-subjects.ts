// What an agent program's rules could be matched against in a line. It finds more than the programs do, never less.
import { basename } from "node:path";
import { after, type Places, pathsIn, realPath } from "../places.js";
import { isWrapper } from "./programs.js";
import { parseScript } from "./shell-script.js";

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
export function filesIn(
  lines: string[],
  from: Places,
  texts: string[] = [],
): { named: string[]; written: string[] } {
  const inText = (text: string, places: Places) =>
    [...pathsIn(text, places)].flatMap((path) => [path, realPath(path)]);
  const [named, written]: [string[], string[]] = [texts.flatMap((text) => inText(text, from)), []];
  for (const line of lines) {
    let places = from;
    const pathsOf = (words: { text: string }[]) => words.flatMap(({ text }) => inText(text, places));
    for (const { words, reads, writes } of parseScript(line).commands) {
      named.push(...pathsOf([...words, ...reads]));
      written.push(...pathsOf(writes));
      places = after(words, places);
    }
  }
  return { named, written };
}
