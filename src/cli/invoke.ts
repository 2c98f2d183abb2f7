// Runs the command that this process was started with.
import { type Command, CommanderError } from "commander";
import { CordonError, systemCodeOf, toCordonError } from "../errors.js";
import { commandFor } from "./index.js";
import { ignoreClosedReaders, json, print, tellError } from "./terminal.js";

const { program, named, own } = commandFor(process.argv.slice(2));

function commandPath(parent: Command, [word, ...rest]: string[]): string[] {
  const child = parent.commands.find((command) => command.name() === word);
  return child ? [child.name(), ...commandPath(child, rest)] : [];
}

function usageFix(): string {
  if (named === "exec" && !process.argv.includes("--")) return "cordon exec [SKILL] -- COMMAND…";
  return ["cordon", ...commandPath(program, own), "--help"].join(" ");
}

function fail(thrown: unknown): void {
  const asJson = own.includes("--json");
  const isUsage = thrown instanceof CommanderError;
  // Help has been printed: it was asked for, or a subcommand is missing.
  if (isUsage && (thrown.exitCode === 0 || thrown.code === "commander.help")) {
    const error = new CordonError("BAD_INPUT", "A subcommand is missing.", { fix: usageFix() });
    if (asJson && thrown.exitCode !== 0) print(json({ ok: false, error }));
    process.exitCode = thrown.exitCode;
    return;
  }
  const error = isUsage
    ? new CordonError("BAD_INPUT", thrown.message.replace(/^error: /, ""), { fix: usageFix() })
    : toCordonError(thrown);
  if (asJson) print(json({ ok: false, error }));
  else tellError(error);
  // `permission` keeps 1 for a denial, so its usage errors exit 2.
  process.exitCode = error.refused || named === "permission" ? 2 : 1;
}

ignoreClosedReaders();

export const finished = program
  .parseAsync(own, { from: "user" })
  .catch((error) => systemCodeOf(error) === "EPIPE" || fail(error));
