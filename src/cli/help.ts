// How `cordon --help` is laid out, and how each command's own help is put together.
import { type Command, Help } from "commander";
import { commandDetails } from "./command-details.js";
import { examplesText } from "./define.js";

const HEADINGS: Record<string, string> = {
  "Start here:": "add agent audit allow undo",
  "Run things in the sandbox:": "exec run bash ps logs stop",
  "Review what a run changed:": "console apply redo clean home",
  "Manage skills:": "list show install update remove import verify",
  "Write and check skills:": "init validate scan sign",
  "Decide what is allowed:": "approve reject revoke trust secret",
  "Set up this machine:": "doctor connect completion mcp hook",
  "Budgets and teams of agents:": "guard meter swarm worker blackboard context permission evolve export",
};

const ENDING = `
\`cordon COMMAND --help\` explains a command. The exit code is 0 for success,
1 for a failure or bad input, 2 if Cordon refused, and 130 after Ctrl-C.`;

/** The source has its own line breaks, and commander wraps each paragraph to the terminal. */
const unwrapped = (text: string): string => text.replace(/(?<!\n)\n(?!\n)/g, " ");

/** A command's one line stays as its summary. Its description is that line as a sentence, and then its details. */
function describeCommands(parent: Command, details: Record<string, string>, prefix = ""): void {
  for (const command of parent.commands) {
    const [path, summary] = [prefix + command.name(), command.description()];
    const sentence = `${summary.charAt(0).toUpperCase()}${summary.slice(1)}.`;
    command
      .summary(summary)
      .description(details[path] ? `${sentence}\n\n${unwrapped(details[path])}` : sentence);
    describeCommands(command, details, `${path} `);
  }
}

export function arrangeHelp(program: Command): void {
  describeCommands(program, commandDetails());
  const order = Object.values(HEADINGS).flatMap((names) => names.split(" "));
  for (const [heading, names] of Object.entries(HEADINGS))
    for (const command of program.commands)
      if (names.split(" ").includes(command.name())) command.helpGroup(heading);
  const listed = (command: Command): Command[] =>
    order.flatMap((name) => command.commands.filter((child) => child.name() === name));
  program
    .configureHelp({
      subcommandTerm: (command) => command.name(),
      visibleCommands: listed,
      // Commander would put the headings in the order in which their commands were added.
      groupItems: (_, visible, headingOf) => new Help().groupItems(visible, visible, headingOf),
    })
    .addHelpText(
      "after",
      examplesText([
        "cordon add anthropics/skills --skill pdf",
        "cordon agent claude",
        "cordon audit --limit 20",
        "cordon allow pdf read=~/Documents",
        "cordon undo",
      ]),
    )
    .addHelpText("after", ENDING);
}
