import type { Command } from "commander";
import type { Cordon, Receipt } from "../api/index.js";
import { confirm } from "./approval-prompt.js";
import { atTerminal, wantsJson } from "./define.js";
import { inline } from "./terminal.js";

const MAX_OFFERS = 5;

/** After a run at a terminal: asks, one by one, whether each denied host may be reached next time. */
export async function offerDeniedHosts(cordon: Cordon, command: Command, receipt: Receipt): Promise<void> {
  const [skill] = command.args;
  if (!skill || !atTerminal() || wantsJson()) return;
  const wanted = receipt.denials.flatMap(({ kind, permission }) => (kind === "network" && permission) || []);
  for (const permission of [...new Set(wanted)].slice(0, MAX_OFFERS)) {
    const question = `Let ${receipt.skill} reach ${permission.replace("network=", "")} from now on?`;
    if (await confirm(inline(question))) await cordon.allow(skill, [permission]);
  }
}
