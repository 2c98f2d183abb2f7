// `cordon mcp` and `cordon console`. Each loads its server only when it is run.

import type { Interface } from "node:readline";
import type { Command } from "commander";
import { atTerminal, define, portNumber, repeatedFlag, report, stopSignal } from "../cli/define.js";
import { paint, print, table, tell, warn } from "../cli/terminal.js";
import { tuneV8 } from "../cli/tune-v8.js";
import { CordonError } from "../errors.js";
import { readCallLimits } from "../hosts/index.js";

interface Flags {
  http?: boolean;
  port?: string;
  project?: string;
  agent?: string[];
  taskId?: string;
  env?: string;
  coordination?: boolean;
}

const DEFAULT_PORT = "7411";
const DEFAULT_AGENT = "mcp";

function portOf({ http, port, agent = [] }: Flags): number | undefined {
  if (!http && port === undefined) {
    if (agent.length <= 1) return undefined;
    throw new CordonError("BAD_INPUT", "A stdio server has one agent.", {
      fix: "Start one for each agent, or add --http.",
    });
  }
  return portNumber(port ?? DEFAULT_PORT);
}

async function startMcp(flags: Flags): Promise<void> {
  const port = portOf(flags);
  const [first = DEFAULT_AGENT, ...others] = new Set(flags.agent);
  const signal = stopSignal();
  const onListening = (address: { url: string; tokens: Record<string, string> }) =>
    report(address, () =>
      print(`Serving MCP at ${address.url}. Bearer tokens:`, ...table(Object.entries(address.tokens), "  ")),
    );
  const { serveMcp } = await import("../mcp/index.js");
  // Left alone, a busy server's heap grows to several times what it holds before it is collected.
  tuneV8("heap-growing-percent", 30, 0);
  await serveMcp({
    ...flags,
    agents: [first, ...others],
    http: port === undefined ? undefined : { port, onListening },
    signal,
    limitsFor: readCallLimits,
    coordination: flags.coordination ?? (flags.agent !== undefined || flags.taskId !== undefined),
    warn: (message) => warn([message]),
  });
  if (port === undefined) process.stdin.destroy();
}

export function addMcpCommand(program: Command): void {
  define(program, "mcp", "serve the installed skills to an agent over MCP", [
    "cordon mcp",
    "cordon mcp --http --agent planner --agent data_analyst",
  ])
    .option("--http", "serve Streamable HTTP on loopback, in place of stdio")
    .option("--port <number>", `the HTTP port; 0 takes any free one (default: ${DEFAULT_PORT})`)
    .option("--project <folder>", "the workspace (default: the project that holds the current folder)")
    .option(
      "--agent <name>",
      `who is calling; with --http, repeat it for a token each (default: ${DEFAULT_AGENT})`,
      repeatedFlag,
    )
    .option("--task-id <id>", "charge every run to this task's budget")
    .option("--env <name>", "the coordination environment")
    .option(
      "--coordination",
      "offer the tools for budgets, the blackboard, context and grants (default with --agent or --task-id)",
    )
    .option("--no-coordination", "leave those tools out")
    .action(startMcp);
}

async function startConsole({ port = "0", env }: { port?: string; env?: string }): Promise<void> {
  const options = { port: portNumber(port), env, signal: stopSignal() };
  const { createInterface } = await import("node:readline");
  let typed: Interface | undefined;
  function onListening(newLink: () => string): void {
    const url = newLink();
    report({ url }, () => {
      print(`The console is at ${paint("bold", url)}`);
      tell("The link works once, and whoever opens it can approve. Press Ctrl-C to stop.");
      if (atTerminal()) typed = createInterface({ input: process.stdin }).on("line", () => print(newLink()));
    });
  }
  const onOpened = () =>
    tell(`A browser has opened the console.${typed ? " Press Enter for another link." : ""}`);
  const { serveConsole } = await import("../console/index.js");
  await serveConsole({ ...options, onListening, onOpened }).finally(() => typed?.close());
}

export function addConsoleCommand(program: Command): void {
  define(program, "console", "watch, approve and undo runs in a local web page", [
    "cordon console",
    "cordon console --port 7412 --env staging",
  ])
    .option("--port <number>", "the port on 127.0.0.1 (default: any free one)")
    .option("--env <name>", "the coordination environment whose budgets, swarms and blackboard are shown")
    .action(startConsole);
}
