import { existsSync } from "node:fs";
import type { Command } from "commander";
import { CordonError } from "../../errors.js";
import { closeContext, openContext } from "../../runtime/index.js";
import { currentBases, lockScope } from "../../skill/index.js";
import { askAtTerminal } from "../approval-prompt.js";
import { atTerminal, define, report } from "../define.js";
import { wholeNumber } from "../flag-values.js";
import { stopSignal } from "../stop-signal.js";
import { print, tell } from "../terminal.js";

const MAX_CONCURRENCY = 256;

async function work(flags: { concurrency?: string; yes?: boolean }, command: Command): Promise<void> {
  const concurrency =
    flags.concurrency === undefined
      ? undefined
      : wholeNumber("--concurrency", flags.concurrency, 1, MAX_CONCURRENCY);
  const { runWorker } = await (await import("../../swarm/index.js")).loadWorker();
  const { install } = await import("../../supply/index.js");
  // With nobody to ask, a step that needs approval is refused and leaves a request on this machine.
  const context = await openContext({ project: currentBases().project }, "cli");
  const restore = async (mayAsk: boolean) => {
    const ask = mayAsk && atTerminal() ? askAtTerminal : undefined;
    if (!existsSync(lockScope(context.project, context.userHome).lockFile)) return;
    await install({ ...context, ask }, { yes: flags.yes }).catch((error: unknown) => {
      if (!(error instanceof CordonError) || !error.fix.includes("--force")) throw error;
      // That flag is the install's, and this command has none.
      const fix = `Run \`cordon install\` in the worker's ${context.project}. ${error.fix}`;
      throw new CordonError(error.code, error.message, { fix, cause: error });
    });
  };
  try {
    await runWorker(context, {
      concurrency,
      restore,
      onReady: (worker) =>
        report(command, worker, () =>
          print(
            `Worker ${worker.id} is taking up to ${worker.concurrency} steps at once from queue ${worker.queue}.`,
          ),
        ),
      tell,
      signal: stopSignal(),
    });
  } finally {
    await closeContext(context);
  }
}

export function addWorkerCommand(program: Command): void {
  define(program, "worker", "perform the steps of this project's swarms, from a shared store", [
    "cordon worker",
    "cordon worker --yes --concurrency 8",
  ])
    .option("--concurrency <count>", "steps at once, for each of the project's workers (at first: 4)")
    .option("-y, --yes", "approve the skills that cordon.lock names, as `cordon install --yes` does")
    .action(work);
}
