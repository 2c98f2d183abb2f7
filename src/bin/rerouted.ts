// What the `cordon-sandbox` launcher starts. It has no flags, and never asks at a terminal, where the agent could answer.

import { outputWriter, reportCommand } from "../cli/call-options.js";
import { INTERRUPTED, stopSignal } from "../cli/define.js";
import { invocation } from "../cli/invocation.js";
import { ignoreClosedReaders, inline, tell, tellError } from "../cli/terminal.js";
import { CordonError, toCordonError } from "../errors.js";
import { type InsideTickets, loadTicketRunner } from "../hosts/index.js";

export async function runRerouted(words: string[], inside?: InsideTickets): Promise<void> {
  const signal = stopSignal();
  ignoreClosedReaders();
  try {
    const { runTicket } = await loadTicketRunner();
    const streams = { stdin: invocation().stdin, onOutput: outputWriter(), signal };
    const { receipt, dryRun } = await runTicket(
      words,
      streams,
      (notice) => tell(inline(`Cordon: ${notice}`)),
      inside,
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
    if (signal.aborted) invocation().exitCode = INTERRUPTED;
  } catch (thrown) {
    const { code, message, fix, refused } = toCordonError(thrown);
    const forUser = `Ask the user to run \`${fix}\` in their own terminal, then repeat this command.`;
    tellError({ message, fix: code === "APPROVAL_REQUIRED" && !inside ? forUser : fix });
    invocation().exitCode = refused ? 2 : 1;
  }
  invocation().stdin.destroy();
}
