// What every subcommand shares: how it is declared, reads its flags, opens Cordon, reports and is stopped.

import type { Command } from "commander";
import { type Api, type CordonOptions, isPersonPresent, isPersonWatching, openApi } from "../api/index.js";
import { CordonError, type ErrorReport } from "../errors.js";
import { askAtTerminal } from "./approval-prompt.js";
import { type Invocation, invocation } from "./invocation.js";
import { json, print, tellError } from "./terminal.js";

export const atTerminal = (): boolean => isPersonPresent(process.env);

const printingJson = new WeakSet<Invocation>();

/** Whether the command that is running was given `--json`. */
export const wantsJson = (): boolean => printingJson.has(invocation());

export const examplesText = (examples: string[]): string =>
  `\nExamples:\n${examples.map((example) => `  ${example}`).join("\n")}`;

/** A subcommand with `--json` and examples in its help. */
export function define(parent: Command, usage: string, description: string, examples: string[]): Command {
  return parent
    .command(usage)
    .description(description)
    .option("--json", "print one JSON document")
    .addHelpText("after", examplesText(examples))
    .hook("preAction", (command) => {
      if (command.optsWithGlobals().json === true) printingJson.add(invocation());
    });
}

/** Opens Cordon in the current folder. At a terminal, questions go to the person, through any `prompts` given. */
export function openHere(prompts: Pick<CordonOptions, "ask" | "askHost"> = {}): Promise<Api> {
  const { inside } = invocation();
  if (inside) return Promise.resolve(inside.open());
  const { askHost, ...person } = { ask: askAtTerminal, ...prompts };
  return openApi({ ...(atTerminal() && person), ...(isPersonWatching(process.env) && { askHost }) }, "cli");
}

/** For a command that changes nothing. It also works inside an agent's sandbox, where Cordon's folder is read-only. */
export const openReadOnly = async (): Promise<Api> => invocation().inside?.open() ?? openApi({}, "cli", true);

/** Prints a result as JSON, or through `forPeople`. With `error`, the command also fails. */
export function report<T extends object>(
  result: T,
  forPeople: (result: T) => void,
  error?: ErrorReport,
): void {
  if (wantsJson()) print(json(error ? { ...result, error } : result));
  else {
    forPeople(result);
    if (error) tellError(error);
  }
  if (error) invocation().exitCode = 1;
}

/** For a flag that may be repeated. */
export const repeatedFlag = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function wholeNumberFlag(flag: string, text: string, least: number, most: number): number {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  throw new CordonError("BAD_INPUT", `${flag} cannot be ${JSON.stringify(text)}.`, {
    fix: `Give a whole number from ${least} to ${most}.`,
  });
}

export const portNumber = (text: string): number => wholeNumberFlag("--port", text, 0, 65_535);

/** The exit code of a command that was stopped before its work was done. */
export const INTERRUPTED = 130;

/** Aborts on Ctrl-C, `kill` or a closed terminal, so that the command can end in good order. */
export function stopSignal(): AbortSignal {
  const { inside } = invocation();
  if (inside) return inside.signal;
  const stop = new AbortController();
  for (const name of ["SIGINT", "SIGTERM", "SIGHUP"]) process.once(name, () => stop.abort());
  return stop.signal;
}
