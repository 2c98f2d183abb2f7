import { Command } from "commander";
import { packageVersion } from "../api/index.js";
import { addAuditCommands } from "./commands/audit.js";
import { addChangeCommands } from "./commands/changes.js";
import { addCompletionCommand } from "./commands/completion.js";
import { addConsentCommands } from "./commands/consent.js";
import { addConsoleCommand } from "./commands/console.js";
import { addCoordinationCommands } from "./commands/coordination.js";
import { addDoctorCommand } from "./commands/doctor.js";
import { addEvolveCommands } from "./commands/evolve.js";
import { addHostCommands } from "./commands/hosts.js";
import { addMcpCommand } from "./commands/mcp.js";
import { addRunCommands } from "./commands/run.js";
import { addScanCommand } from "./commands/scan.js";
import { addSecretCommands } from "./commands/secret.js";
import { addSkillCommands } from "./commands/skills.js";
import { addSupplyCommands } from "./commands/supply.js";
import { addSwarmCommands } from "./commands/swarm.js";
import { addExportCommand } from "./commands/transfer.js";
import { addWorkerCommand } from "./commands/worker.js";
import { arrangeHelp } from "./help.js";

/** The tree of commands for one command line, the command that it names, and the words that are Cordon's own. */
export function commandFor(words: string[]): { program: Command; named?: string; own: string[] } {
  const named = words.find((word) => !word.startsWith("-"));
  // For `exec`, all that follows `--` is the command, whatever it looks like.
  const dashes = named === "exec" ? words.indexOf("--") : -1;
  const own = dashes < 0 ? words : words.slice(0, dashes);

  const program = new Command("cordon")
    .description("Install, scan and sandbox the skills that AI agents run.")
    .option("--json", "print one JSON document")
    .exitOverride()
    .configureOutput({ outputError: () => {} });
  // `context init` has a --version of its own.
  if (named !== "context") program.version(packageVersion());

  addRunCommands(program, dashes < 0 ? undefined : words.slice(dashes + 1));
  // Agents wait for these three, which need none of the others.
  if (["run", "exec", "bash"].includes(words[0] ?? "")) return { program, named, own };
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
