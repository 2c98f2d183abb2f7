import type { Command } from "commander";
import { currentBases, openApi } from "../../api/index.js";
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
  const ask = atTerminal() ? askAtTerminal : undefined;
  await using api = await openApi({ project: currentBases().project, ask }, "cli");
  await api.runWorker({
    concurrency,
    yes: flags.yes,
    onReady: (worker) =>
      report(command, worker, () =>
        print(
          `Worker ${worker.id} is taking up to ${worker.concurrency} steps at once from queue ${worker.queue}.`,
        ),
      ),
    tell,
    signal: stopSignal(),
  });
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
