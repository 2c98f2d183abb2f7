// How every subcommand is declared, opens Cordon and reports.
import type { Command } from "commander";
import { type Cordon, type CordonOptions, isPersonPresent, isPersonWatching, openApi } from "../api/index.js";
import type { ErrorReport } from "../errors.js";
import { askAtTerminal, offerAtTerminal } from "./approval-prompt.js";
import { examplesText } from "./help.js";
import { json, print, tellError } from "./terminal.js";

export const atTerminal = (): boolean => isPersonPresent(process.env);

export const wantsJson = (command: Command): boolean => command.optsWithGlobals().json === true;

/** A subcommand with `--json` and examples in its help. */
export function define(parent: Command, usage: string, description: string, examples: string[]): Command {
  return parent
    .command(usage)
    .description(description)
    .option("--json", "print one JSON document")
    .addHelpText("after", examplesText(examples));
}

/** Opens Cordon in the current folder for the length of `work`. At a terminal, questions go to the person, through any `prompts` given. */
export async function withCordon<T>(
  work: (cordon: Cordon) => Promise<T>,
  prompts: Pick<CordonOptions, "ask" | "offer" | "askHost"> = {},
): Promise<T> {
  const { askHost, ...person } = { ask: askAtTerminal, offer: offerAtTerminal, ...prompts };
  await using api = await openApi(
    { ...(atTerminal() && person), ...(isPersonWatching(process.env) && { askHost }) },
    "cli",
  );
  return await work(api);
}

/** For a command that changes nothing. It also works inside an agent's sandbox, where Cordon's folder is read-only. */
export async function readingCordon<T>(work: (cordon: Cordon) => Promise<T>): Promise<T> {
  await using api = await openApi({}, "cli", true);
  return await work(api);
}

/** Prints a result as JSON, or through `forPeople`. With `error`, the command also fails. */
export function report(command: Command, result: object, forPeople: () => void, error?: ErrorReport): void {
  if (wantsJson(command)) print(json(error ? { ...result, error } : result));
  else {
    forPeople();
    if (error) tellError(error);
  }
  if (error) process.exitCode = 1;
}
