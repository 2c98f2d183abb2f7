// The `cordon` command as it is inside an agent's sandbox. The supervisor runs each line, with the client's streams.
import type { Api, InsideAgent, InsideCommand, InsideServer } from "../api/index.js";
import { type Invocation, runAs } from "../cli/invocation.js";
import { inline, json, print, tellError } from "../cli/terminal.js";
import { CordonError, toCordonError } from "../errors.js";
import { answerHook, loadInsideSetup, readCallLimits } from "../hosts/index.js";
import { runRerouted } from "./rerouted.js";

type Open = Parameters<InsideServer<Api>["run"]>[2];
type RunLine = (words: string[]) => Promise<void>;

/** These go through the gate, or use only this project's skills and coordination state and the agent's own servers. All others are refused. */
const ALLOWED = [
  "run",
  "exec",
  "bash",
  "ps",
  "logs",
  "stop",
  "list",
  "show",
  "guard",
  "blackboard",
  "context",
  "permission",
  "help",
];

/** What an agent may have a reason to want, and only a person may do. */
const FOR_A_PERSON = [
  "add",
  "install",
  "update",
  "import",
  "remove",
  "trust",
  "revoke",
  "secret",
  "apply",
  "undo",
  "redo",
  "connect",
];

async function refusalOf(words: string[], api: Api): Promise<CordonError> {
  const [name = "", reference, ...permissions] = words.filter((word) => !word.startsWith("-"));
  if (name === "allow" && reference && permissions.length > 0)
    return api.requestAllowances(reference, permissions);
  // A secret's value may be among the words, and must not be stored.
  if (FOR_A_PERSON.includes(name)) return api.requestCommand(name === "secret" ? words.slice(0, 3) : words);
  if (name === "approve" || name === "reject") {
    const message = "Nothing inside an agent's sandbox can answer a request. It stays waiting for the user.";
    const line = reference ? `cordon approve ${reference}` : "cordon approve";
    return new CordonError("APPROVAL_REQUIRED", message, {
      fix: `Ask the user to run \`${line}\` in their own terminal.`,
    });
  }
  const message = `\`cordon ${name}\` is not available inside an agent's sandbox. These are: ${[...ALLOWED, "mcp"].join(", ")}.`;
  return new CordonError("COMMAND_REFUSED", message, {
    fix: "Ask the user to run it in their own terminal.",
  });
}

/** The agent's settings may start it with flags for the outside. Here the connection decides what those would. */
async function serveMcp(command: InsideCommand, agent: InsideAgent, api: Api): Promise<void> {
  const { words, stdin, stdout, stderr, signal } = command;
  const has = (...flags: string[]) => words.some((word) => flags.includes(word.replace(/=.*/s, "")));
  if (has("--http", "--port")) {
    const message = "Inside an agent's sandbox, MCP is served only on stdio.";
    throw new CordonError("COMMAND_REFUSED", message, { fix: "cordon mcp" });
  }
  const wantsCoordination = has("--coordination", "--agent", "--task-id") || agent.task !== undefined;
  const { serveMcpInside } = await import("../mcp/index.js");
  await serveMcpInside(
    api,
    agent.name,
    { stdin, stdout, signal },
    {
      taskId: agent.task,
      coordination: wantsCoordination && !has("--no-coordination"),
      limitsFor: (_, meta) => readCallLimits(agent.notes, meta),
      warn: (message) => void stderr.write(`warning ${inline(message)}\n`),
    },
  );
}

async function dispatch(
  command: InsideCommand,
  agent: InsideAgent,
  open: Open,
  runLine: RunLine,
): Promise<void> {
  const { words } = command;
  if (words[0] === "rerouted")
    return runRerouted(words.slice(1), { notes: agent.notes, open: (cwd) => open("hook", cwd) });
  if (words[0] === "mcp") return serveMcp(command, agent, open("mcp"));
  // Only these flags may come first, so that no parser can take another word for the subcommand.
  const named = words.find((word) => !["--json", "--help", "-h", "--version", "-V"].includes(word));
  if (named === undefined || ALLOWED.includes(named)) return runLine(words);
  throw await refusalOf(words, open("cli"));
}

export const insideServer = (runLine: RunLine): InsideServer<Api> => ({
  setup: async (agent) => (await loadInsideSetup()).setupInside(agent),
  async run(command, agent, open) {
    const { words, stdin, stdout, stderr, signal, readFile } = command;
    if (words[0] === "hook")
      return answerHook(words[1] ?? "", command, { env: agent.env, cwd: agent.start, inside: agent });
    const own: Invocation = { stdin, stdout, stderr, inside: { signal, readFile, open: () => open("cli") } };
    await runAs(own, () =>
      dispatch(command, agent, open, runLine).catch((thrown: unknown) => {
        const error = toCordonError(thrown);
        if (words.includes("--json")) print(json({ ok: false, error }));
        else tellError(error);
        own.exitCode = error.refused ? 2 : 1;
      }),
    );
    return Number(own.exitCode ?? 0);
  },
});
