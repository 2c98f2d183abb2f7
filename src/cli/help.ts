import type { Command } from "commander";

/** A command that is not listed appears under "Commands:". */
const HEADINGS: Record<string, string> = {
  "Run:": "run exec bash apply undo redo clean doctor",
  "Inspect and write:": "list show validate init scan audit",
  "Install:": "add install update import remove verify sign",
  "Consent:": "allow revoke approve reject trust secret",
  "Serve agents:": "mcp connect hook console",
  "Coordinate agents:": "guard blackboard context permission export swarm worker evolve",
};

export const examplesText = (examples: string[]): string =>
  `\nExamples:\n${examples.map((example) => `  ${example}`).join("\n")}`;

/** Sorts the top-level commands under headings, and says where to start. */
export function arrangeHelp(program: Command): void {
  for (const [heading, listed] of Object.entries(HEADINGS)) {
    const names = listed.split(" ");
    for (const command of program.commands) if (names.includes(command.name())) command.helpGroup(heading);
  }
  program
    .configureHelp({ subcommandTerm: (command) => command.name() })
    .addHelpText(
      "after",
      examplesText([
        "cordon doctor",
        "cordon add anthropics/skills --skill pdf",
        "cordon init .agents/skills/hello",
        "cordon run --help",
      ]),
    );
}
