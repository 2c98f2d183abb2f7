// A line's commands as text, for agent programs whose rules are patterns over what was typed.
import { basename } from "node:path";
import { commandsIn } from "./rule-subjects.js";
import { parseScript, type SimpleCommand } from "./shell-script.js";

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
    const flag = /^(ba|da|z)?sh$/.test(basename(program))
      ? rest.findIndex((word) => /^-\w*c$/.test(word))
      : -1;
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
