import type { Command } from "commander";
import { CordonError } from "../../errors.js";
import { readCallLimits } from "../../hosts/index.js";
import { define, report } from "../define.js";
import { collect, portNumber } from "../flag-values.js";
import { stopSignal } from "../stop-signal.js";
import { print, table, warn } from "../terminal.js";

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

async function serve(flags: Flags, command: Command): Promise<void> {
  const port = portOf(flags);
  const [first = DEFAULT_AGENT, ...others] = new Set(flags.agent);
  const signal = stopSignal();
  const onListening = (address: { url: string; tokens: Record<string, string> }) =>
    report(command, address, () =>
      print(`Serving MCP at ${address.url}. Bearer tokens:`, ...table(Object.entries(address.tokens), "  ")),
    );
  const { serveMcp } = await import("../../mcp/index.js");
  // Left alone, a busy server's heap grows to several times what it holds before it is collected.
  process.getBuiltinModule("node:v8").setFlagsFromString("--heap-growing-percent=30");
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
      collect,
    )
    .option("--task-id <id>", "charge every run to this task's budget")
    .option("--env <name>", "the coordination environment")
    .option(
      "--coordination",
      "offer the tools for budgets, the blackboard, context and grants (default with --agent or --task-id)",
    )
    .option("--no-coordination", "leave those tools out")
    .action(serve);
}
