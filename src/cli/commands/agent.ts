import type { Command } from "commander";
import { reportCommand, writeThrough } from "../call-options.js";
import { define, openHere, repeatedFlag, stopSignal } from "../define.js";
import { askAboutHost } from "../host-prompt.js";

const FLAGS_WITH_VALUES = ["--read", "--write", "--allow", "--task-id", "--env"];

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

export function addAgentCommand(program: Command, passedOn: string[]): void {
  define(program, "agent [name]", "run a whole agent in the sandbox, with a live view of the project", [
    "cordon agent claude",
    "cordon agent --allow network=docs.example.com codex resume --last",
    "cordon agent -- aider --model sonnet",
  ])
    .usage("[options] <name> [arguments...] | [options] -- <command...>")
    .option("-y, --yes", "approve what the prompt would have shown")
    .option("--read <path>", "let this run read a host path (repeatable)", repeatedFlag)
    .option("--write <folder>", "let this run change a host folder (repeatable)", repeatedFlag)
    .option("--allow <key=value>", "add a permission for this run (repeatable)", repeatedFlag)
    .option("--task-id <id>", "charge the agent's work to this task's budget")
    .option("--env <name>", "the environment that holds the task")
    .action(async (name: string | undefined, flags: object) => {
      await using cordon = await openHere({ askHost: askAboutHost });
      const streams = { stdin: process.stdin, onOutput: writeThrough };
      reportCommand(
        await cordon.runAgent({ ...flags, name, command: passedOn, streams, signal: stopSignal() }),
      );
      process.stdin.destroy();
    });
}
