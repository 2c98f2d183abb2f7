import { pipeline } from "node:stream/promises";
import type { Command } from "commander";
import type { Cordon } from "../../api/index.js";
import { shellWord } from "../../errors.js";
import { auditLines } from "../audit-view.js";
import { define, openReadOnly, report, wantsJson } from "../define.js";
import { print, tell } from "../terminal.js";

type Flags = Parameters<Cordon["audit"]>[0] & { run?: string; taskId?: string };

export function addAuditCommands(program: Command): void {
  const audit = define(program, "audit", "show what ran, what it changed and what was denied", [
    "cordon audit --skill pdf --limit 20",
    "cordon audit --agent reviewer --task-id monthly",
  ])
    .option("--skill <name>", "only this skill")
    .option("--event <event>", "only this kind of entry")
    .option("--run <id>", "only this run of a skill or a swarm")
    .option("--agent <name>", "only this agent")
    .option("--task-id <id>", "only this task")
    .option("--swarm <id>", "only this swarm's run")
    .option("--since <time>", "from this ISO 8601 time", (text) => new Date(text))
    .option("--limit <count>", "how many entries, up to 10000 (default: 100)", Number)
    .action(async ({ run, taskId, ...filter }: Flags) => {
      await using cordon = await openReadOnly();
      const entries = await cordon.audit({ ...filter, runId: run, task: taskId });
      report({ entries }, () =>
        entries.length > 0 ? print(...auditLines(entries, process.stdout.isTTY)) : tell("No entries."),
      );
    });

  define(audit, "verify", "check that no entry was changed or removed", ["cordon audit verify"]).action(
    async () => {
      await using cordon = await openReadOnly();
      const verdict = await cordon.verifyAudit();
      const { firstBroken, entries, endMarker } = verdict;
      const error = firstBroken && {
        code: "AUDIT_BROKEN" as const,
        message: `The log breaks at entry ${firstBroken.seq}: ${firstBroken.reason}.`,
        fix: endMarker
          ? `Restore the store from a backup, or accept the loss with: rm ${shellWord(endMarker)}`
          : "Keep the evidence with `cordon audit export`, and compare it with a backup.",
      };
      report(verdict, () => verdict.ok && print(`${entries} entries are intact.`), error);
    },
  );

  define(audit, "export", "print the whole log, one JSON entry a line", [
    "cordon audit export > audit.jsonl",
  ]).action(async () => {
    await using cordon = await openReadOnly();
    const lines = cordon.exportAudit();
    await pipeline(wantsJson() ? asDocument(lines) : lines, process.stdout, { end: false });
  });
}

/** Streams the lines as one document, since the log may not fit in memory. */
async function* asDocument(lines: AsyncIterable<string>): AsyncIterable<string> {
  let separator = "";
  yield '{"entries": [\n';
  for await (const line of lines) {
    yield separator + line;
    separator = ",";
  }
  yield "]}\n";
}
