import type { Command } from "commander";
import type { Receipt, StartPart } from "../../api/index.js";
import { AgentSession } from "../agent/session.js";
import { reportCommand } from "../call-options.js";
import { define, INTERRUPTED, openHere, repeatedFlag, wantsJson } from "../define.js";
import { printLongJson } from "../long-output.js";

const FLAGS_WITH_VALUES = ["--read", "--write", "--allow", "--task-id", "--budget", "--env"];

/** Where Cordon's own words end: after the agent's name, or at `--`. All that follows is the agent's. */
export function splitAgentLine(words: string[]): { own: string[]; passedOn: string[] } {
  for (let index = words.indexOf("agent") + 1; index < words.length; index++) {
    const word = words[index] ?? "";
    if (FLAGS_WITH_VALUES.includes(word)) index++;
    else if (word === "--" || !word.startsWith("-"))
      return { own: words.slice(0, word === "--" ? index : index + 1), passedOn: words.slice(index + 1) };
  }
  return { own: words, passedOn: [] };
}

/** The exit code is the agent's own, also when a change of its was held back. */
async function reportAgent(whole: Receipt, notes: string[]): Promise<void> {
  const { error, exitCode } = whole;
  const receipt = { ...whole, warnings: [...whole.warnings, ...notes] };
  const endedBySignal = error?.code === "RUN_FAILED" && exitCode > 128;
  if (wantsJson()) await printLongJson(receipt);
  else reportCommand({ ...receipt, error: endedBySignal ? undefined : error });
  process.exitCode = exitCode || (error?.code === "CANCELLED" ? INTERRUPTED : 0);
}

export function addAgentCommand(program: Command, passedOn: string[], inside: StartPart): void {
  define(program, "agent [name]", "run Claude Code, Codex or another agent in the sandbox", [
    "cordon agent claude",
    "cordon agent --budget '$5' claude",
    "cordon agent --allow network=docs.example.com codex resume --last",
    "cordon agent -- aider --model sonnet",
  ])
    .usage("[options] <name> [arguments...] | [options] -- <command...>")
    .option("-y, --yes", "approve without asking")
    .option("--read <path>", "let this run read a file or folder of yours (repeatable)", repeatedFlag)
    .option("--write <folder>", "let this run change a folder of yours (repeatable)", repeatedFlag)
    .option("--allow <key=value>", "add a permission for this run (repeatable)", repeatedFlag)
    .option("--task-id <id>", "charge the agent's work to this task's budget")
    .option("--budget <amount>", "the most to spend on models: tokens, or dollars as in '$5'")
    .option("--env <name>", "the environment that holds the task")
    .action(async (name: string | undefined, flags: object) => {
      const session = new AgentSession();
      await using cordon = await openHere({ askHost: session.askHost });
      const call = { ...flags, name, command: passedOn, streams: session.streams(), signal: session.signal };
      await reportAgent(await cordon.runAgent(call, [inside]), session.notes);
      process.stdin.destroy();
    });
}
