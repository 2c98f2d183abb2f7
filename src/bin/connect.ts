import type { Command } from "commander";
import { confirm } from "../cli/approval-prompt.js";
import { atTerminal, define, report, wantsJson } from "../cli/define.js";
import { block, print, tell, warn } from "../cli/terminal.js";
import { CordonError } from "../errors.js";
import { HOOKS, HOST_NAMES, loadConnect, runHook } from "../hosts/index.js";

interface Flags {
  remove?: boolean;
  yes?: boolean;
  dryRun?: boolean;
  interactiveApprovals?: boolean;
}

async function connectHost(host: string, flags: Flags): Promise<void> {
  const { remove, yes, dryRun, interactiveApprovals } = flags;
  const asks = atTerminal() && !yes && !dryRun;
  const { connectAgent } = await loadConnect();
  const result = await connectAgent({
    ...{ host, remove, dryRun },
    wantsInteractive: async () =>
      interactiveApprovals ||
      (asks && confirm("Also make --yes and every loosening flag need a terminal, which an agent lacks?")),
    async confirm(changes) {
      if (!wantsJson()) print(...changes.map(({ diff }) => `${block(diff, "")}\n`));
      if (dryRun || yes) return !dryRun;
      if (asks && (await confirm("Write this?"))) return true;
      throw new CordonError(asks ? "APPROVAL_DECLINED" : "APPROVAL_REQUIRED", "Nothing was written.", {
        fix: asks ? "Run it again to be asked again." : "Run it at a terminal, or add --yes.",
        details: { changes },
      });
    },
  });
  report(result, () => {
    warn([...result.warnings, ...result.problems.map(({ problem, fix }) => `${host}: ${problem}. ${fix}`)]);
    if (!result.written)
      return tell(result.changes.length > 0 ? "Nothing was written." : "Nothing to change.");
    if (remove) return tell(`Disconnected ${result.host}.`);
    tell(`Connected. ${result.nextStep}`, `To undo: cordon connect ${result.host} --remove`);
    if (!result.interactiveApprovals)
      tell("Add --interactive-approvals, so that no process without a terminal can approve.");
  });
}

/** For completion only: a wrong host gets the command's own error, and for a hook its own exit code. */
function suggest(command: Command, hosts: string[]): void {
  for (const argument of command.registeredArguments) argument.argChoices = hosts;
}

export function addHostCommands(program: Command): void {
  const connect = define(program, "connect <agent>", "have an agent program run its skills through Cordon", [
    "cordon connect claude",
    "cordon connect codex --interactive-approvals",
    "cordon connect claude --remove",
  ])
    .option(
      "--interactive-approvals",
      "also set `approvals: interactive`, so that only a person at a terminal can approve",
    )
    .option("--remove", "take Cordon out of the agent's settings")
    .option("--dry-run", "show the change and write nothing")
    .option("-y, --yes", "write without asking")
    .action(connectHost);
  suggest(connect, [...HOST_NAMES]);

  const hook = define(program, "hook <agent>", "answer an agent program's hook, on stdin", [
    "cordon hook claude < payload.json",
  ]).action((host: string) => runHook(host));
  suggest(hook, [...HOOKS.keys()]);
}
