// The tree of commands, for checking command lines without running them.
import { programFor } from "../../src/bin/program.js";
import { parseScript } from "../../src/hosts/hook/shell-script.js";

const descendants = (command) => [command, ...command.commands.flatMap(descendants)];

/** Every command, the program first. Some get their subcommands only when they are named. */
export function everyCommand() {
  const names = programFor([]).program.commands.map((command) => command.name());
  return descendants(programFor(["help", ...names]).program);
}

export const pathOf = (command) => (command.parent ? [...pathOf(command.parent), command.name()] : []);

export function helpOf(command) {
  let text = "";
  command.configureOutput({ writeOut: (part) => (text += part) }).outputHelp();
  return text;
}

/** What the command's own parser says against `cordon WORDS…`, if anything. No action runs. */
export function usageError(words) {
  const { program, own } = programFor(words);
  for (const command of descendants(program)) {
    command.configureOutput({ writeOut() {}, writeErr() {} });
    // An action on a mere group would take a mistyped subcommand for an argument.
    if (command._actionHandler) command.action(() => {});
  }
  try {
    program.parse(own, { from: "user" });
  } catch (error) {
    if (error.exitCode !== 0) return error;
  }
  return undefined;
}

/** The words after `cordon` in each of a script's commands that starts it. */
export const cordonCalls = (script) =>
  parseScript(script)
    .commands.map(({ words }) => words.map(({ text }) => text))
    .filter(([program]) => program === "cordon")
    .map((words) => words.slice(1));
