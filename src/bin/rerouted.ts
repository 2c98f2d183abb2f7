// What the `cordon-sandbox` launcher starts. It has no flags, and never asks at a terminal, where the agent could answer.

import { reportCommand, writeThrough } from "../cli/call-options.js";
import { INTERRUPTED, stopSignal } from "../cli/define.js";
import { ignoreClosedReaders, inline, tell, tellError } from "../cli/terminal.js";
import { CordonError, toCordonError } from "../errors.js";
import { loadTicketRunner } from "../hosts/index.js";

export async function runRerouted(words: string[]): Promise<void> {
  const signal = stopSignal();
  ignoreClosedReaders();
  try {
    const { runTicket } = await loadTicketRunner();
    const streams = { stdin: process.stdin, onOutput: writeThrough, signal };
    const { receipt, dryRun } = await runTicket(words, streams, (notice) =>
      tell(inline(`Cordon: ${notice}`)),
    );
    reportCommand(receipt);
    if (dryRun && receipt.changes.length > 0) {
      throw new CordonError(
        "PERMISSION_DENIED",
        "The agent may only read in its present mode, so no file was changed.",
        {
          fix: `Ask the user to run: cordon apply ${receipt.id}`,
        },
      );
    }
    if (signal.aborted) process.exitCode = INTERRUPTED;
  } catch (thrown) {
    const { code, message, fix, refused } = toCordonError(thrown);
    const forUser = `Ask the user to run \`${fix}\` in their own terminal, then repeat this command.`;
    tellError({ message, fix: code === "APPROVAL_REQUIRED" ? forUser : fix });
    process.exitCode = refused ? 2 : 1;
  }
  process.stdin.destroy();
}
