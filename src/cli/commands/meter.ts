import { spawn } from "node:child_process";
import { once } from "node:events";
import { constants } from "node:os";
import { isatty } from "node:tty";
import type { Command } from "commander";
import { CordonError, messageOf } from "../../errors.js";
import { define, openHere, wantsJson } from "../define.js";
import { modelChargeLine } from "../receipt-view.js";
import { json, tell, tellError, warn } from "../terminal.js";

const EXAMPLE = "cordon meter --task-id report --agent writer --budget '$5' -- python3 write.py";
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Gives the exit code as a shell would. Cordon outlives the program, so that its last calls are charged. */
async function runToEnd([program = "", ...args]: string[], env: NodeJS.ProcessEnv): Promise<number> {
  // A terminal sends Ctrl-C to the program itself.
  const atTerminal = [0, 1, 2].some(isatty);
  const passOn = (signal: NodeJS.Signals) => (signal === "SIGINT" && atTerminal) || child.kill(signal);
  for (const signal of SIGNALS) process.on(signal, passOn);
  // Only now, since a signal that came between its start and the listeners would end Cordon first.
  const child = spawn(program, args, { env, stdio: "inherit" });
  try {
    const [code, signal] = (await once(child, "exit")) as [number | null, NodeJS.Signals];
    return code ?? 128 + constants.signals[signal];
  } catch (cause) {
    throw new CordonError("NOT_FOUND", `${program} could not be started: ${messageOf(cause)}.`, {
      fix: "Check the command that follows --.",
      cause,
    });
  } finally {
    for (const signal of SIGNALS) process.off(signal, passOn);
  }
}

export function addMeterCommand(program: Command, command: string[]): void {
  define(program, "meter", "count and cap the model calls of your own program", [EXAMPLE])
    .usage("[options] -- <command...>")
    .option("--task-id <id>", "charge its model calls to this task's budget")
    .option("--agent <name>", "the agent that makes them")
    .option("--budget <amount>", "the most to spend on models: tokens, or dollars as in '$5'")
    .option("--env <name>", "the environment that holds the task")
    .action(async (flags: object) => {
      if (!command[0]) throw new CordonError("BAD_INPUT", "There is no command to run.", { fix: EXAMPLE });
      await using cordon = await openHere();
      const {
        result: exitCode,
        models,
        refusal,
        warnings,
      } = await cordon.withMeter(flags, (env) => runToEnd(command, env));
      process.exitCode = exitCode;
      // Stdout is the program's.
      if (wantsJson()) tell(json({ exitCode, models, refusal, warnings }));
      else if (models.calls > 0) tell(modelChargeLine(models));
      else if (!refusal)
        warn([
          "No model call was billed through the meter. A program that ignores HTTPS_PROXY is not counted.",
        ]);
      if (wantsJson()) return;
      warn(warnings);
      if (refusal) tellError(refusal);
    });
}
