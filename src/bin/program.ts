// The tree of commands, with those that start the other entry points, and the running of one command line.

import { Command, CommanderError } from "commander";
import { packageVersion, servingInside } from "../api/index.js";
import { addAgentCommand, splitAgentLine } from "../cli/commands/agent.js";
import { addAuditCommands } from "../cli/commands/audit.js";
import { addBackgroundCommands } from "../cli/commands/background.js";
import { addChangeCommands } from "../cli/commands/changes.js";
import { addCompletionCommand } from "../cli/commands/completion.js";
import { addConsentCommands } from "../cli/commands/consent.js";
import { addCoordinationCommands } from "../cli/commands/coordination.js";
import { addEvolveCommands } from "../cli/commands/evolve.js";
import { addMeterCommand } from "../cli/commands/meter.js";
import { addRunCommands } from "../cli/commands/run.js";
import { addScanCommand } from "../cli/commands/scan.js";
import { addSecretCommands } from "../cli/commands/secret.js";
import { addSkillCommands } from "../cli/commands/skills.js";
import { addSupplyCommands } from "../cli/commands/supply.js";
import { addSwarmCommands, addWorkerCommand } from "../cli/commands/swarm.js";
import { addExportCommand } from "../cli/commands/transfer.js";
import { arrangeHelp } from "../cli/help.js";
import { invocation } from "../cli/invocation.js";
import { ignoreClosedReaders, json, print, tellError } from "../cli/terminal.js";
import { CordonError, systemCodeOf, toCordonError } from "../errors.js";
import { addHostCommands } from "./connect.js";
import { addDoctorCommand } from "./doctor.js";
import { insideServer } from "./inside.js";
import { addConsoleCommand, addMcpCommand } from "./servers.js";

/** The tree of commands for one command line, the command that it names, and the words that are Cordon's own. */
export function programFor(words: string[]): { program: Command; named?: string; own: string[] } {
  const named = words.find((word) => !word.startsWith("-"));
  // For `exec` and `meter`, all that follows `--` is the command, whatever it looks like.
  const dashes = named === "exec" || named === "meter" ? words.indexOf("--") : -1;
  const agentLine = named === "agent" ? splitAgentLine(words) : undefined;
  const own = agentLine?.own ?? (dashes < 0 ? words : words.slice(0, dashes));

  const { stdout, stderr } = invocation();
  const program = new Command("cordon")
    .description("Install, scan and sandbox the skills that AI agents run.")
    .option("--json", "print one JSON document")
    .helpOption("-h, --help", "show this help")
    .exitOverride()
    .configureOutput({
      outputError: () => {},
      writeOut: (text) => stdout.write(text),
      writeErr: (text) => stderr.write(text),
    });
  // `context init` has a --version of its own.
  if (named !== "context") program.version(packageVersion(), "-V, --version", "print the version");

  addRunCommands(program, dashes < 0 ? undefined : words.slice(dashes + 1));
  // Agents wait for these three, which need none of the others.
  const wantsHelp = own.includes("--help") || own.includes("-h");
  if (["run", "exec", "bash"].includes(words[0] ?? "") && !wantsHelp) return { program, named, own };
  addAgentCommand(program, agentLine?.passedOn ?? [], servingInside(insideServer(runCommandLine)));
  addBackgroundCommands(program);
  addChangeCommands(program);
  addSkillCommands(program);
  addScanCommand(program);
  addSupplyCommands(program);
  addConsentCommands(program);
  addSecretCommands(program);
  addMcpCommand(program);
  addHostCommands(program);
  addConsoleCommand(program);
  addCoordinationCommands(program, own);
  addMeterCommand(program, dashes < 0 ? [] : words.slice(dashes + 1));
  addExportCommand(program);
  addSwarmCommands(program);
  addWorkerCommand(program);
  addEvolveCommands(program);
  addAuditCommands(program);
  addDoctorCommand(program);
  addCompletionCommand(program);

  arrangeHelp(program);
  return { program, named, own };
}

function commandPath(parent: Command, [word, ...rest]: string[]): string[] {
  const child = parent.commands.find((command) => command.name() === word);
  return child ? [child.name(), ...commandPath(child, rest)] : [];
}

function fail(
  thrown: unknown,
  words: string[],
  { program, named, own }: ReturnType<typeof programFor>,
): void {
  const lacksDashes = named === "exec" && !words.includes("--");
  const fix = lacksDashes
    ? "cordon exec [SKILL] -- COMMAND…"
    : ["cordon", ...commandPath(program, own), "--help"].join(" ");
  const asJson = own.includes("--json");
  const isUsage = thrown instanceof CommanderError;
  // Help has been printed: it was asked for, or a subcommand is missing.
  if (isUsage && (thrown.exitCode === 0 || thrown.code === "commander.help")) {
    const error = new CordonError("BAD_INPUT", "A subcommand is missing.", { fix });
    if (asJson && thrown.exitCode !== 0) print(json({ ok: false, error }));
    invocation().exitCode = thrown.exitCode;
    return;
  }
  const error = isUsage
    ? new CordonError("BAD_INPUT", thrown.message.replace(/^error: /, ""), { fix })
    : toCordonError(thrown);
  if (asJson) print(json({ ok: false, error }));
  else tellError(error);
  // `permission` keeps 1 for a denial, so its usage errors exit 2.
  invocation().exitCode = error.refused || named === "permission" ? 2 : 1;
}

/**
 * A command exits with 0 on success, 1 on failure or bad input, 2 if policy refused it, and 130 if it was
 * interrupted.
 *
 * - Without `--json`, `exec` and `bash` give the command's own code, but 1 if its changes were not applied or
 *   its result was left in the skill's folder. `agent` and `meter` give the program's code.
 * - `blackboard` and `context` never give 2. `permission` gives 1 for a denial and 2 for bad input.
 * - With `--json`, stdout has one JSON document, and a failure has `error: {code, message, fix}`.
 */
export async function runCommandLine(words: string[]): Promise<void> {
  const line = programFor(words);
  ignoreClosedReaders();
  await line.program
    .parseAsync(line.own, { from: "user" })
    .catch((error) => systemCodeOf(error) === "EPIPE" || fail(error, words, line));
}
