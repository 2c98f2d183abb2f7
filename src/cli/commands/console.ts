import type { Interface } from "node:readline";
import type { Command } from "commander";
import { atTerminal, define, report } from "../define.js";
import { portNumber } from "../flag-values.js";
import { stopSignal } from "../stop-signal.js";
import { paint, print, tell } from "../terminal.js";

async function serve({ port = "0", env }: { port?: string; env?: string }, command: Command): Promise<void> {
  const options = { port: portNumber(port), env, signal: stopSignal() };
  const { createInterface } = await import("node:readline");
  let typed: Interface | undefined;
  function onListening(newLink: () => string): void {
    const url = newLink();
    report(command, { url }, () => {
      print(`The console is at ${paint("bold", url)}`);
      tell("The link works once, and whoever opens it can approve. Press Ctrl-C to stop.");
      if (atTerminal()) typed = createInterface({ input: process.stdin }).on("line", () => print(newLink()));
    });
  }
  const onOpened = () =>
    tell(`A browser has opened the console.${typed ? " Press Enter for another link." : ""}`);
  const { serveConsole } = await import("../../console/index.js");
  await serveConsole({ ...options, onListening, onOpened }).finally(() => typed?.close());
}

export function addConsoleCommand(program: Command): void {
  define(program, "console", "approve, inspect and undo in a local web page", [
    "cordon console",
    "cordon console --port 7412 --env staging",
  ])
    .option("--port <number>", "the port on 127.0.0.1 (default: any free one)")
    .option("--env <name>", "the coordination environment whose budgets, swarms and blackboard are shown")
    .action(serve);
}
