// Moving coordination state in from Network-AI's files, and back out.
import { resolve } from "node:path";
import type { Command } from "commander";
import { sourcesIn } from "../../api/index.js";
import { define, report, withCordon } from "../define.js";
import { inline, print, warn } from "../terminal.js";

export const isNetworkAiData = (from: string | undefined): from is string =>
  from !== undefined && sourcesIn(resolve(from)).length > 0;

export function importData(from: string, command: Command): Promise<void> {
  return withCordon(async (cordon) => {
    const result = await cordon.importData(from, { env: command.opts().env });
    report(command, result, () => {
      warn(result.warnings);
      for (const { path, env, context, ...counts } of result.imported) {
        const parts = Object.entries(counts).map(([kind, count]) => `${kind.replace("_", " ")} ${count}`);
        const target = env ? ` into the environment ${env}` : "";
        print(
          inline(
            `Imported ${path}${target}: ${[...parts, ...(context ? ["the project context"] : [])].join(", ")}`,
          ),
        );
      }
    });
  });
}

export function addExportCommand(program: Command): void {
  define(program, "export [folder]", "write budgets, blackboard, context and grants as Network-AI's files", [
    "cordon export data",
    "cordon export for-review --redact",
  ])
    .option("--env <name>", "only this environment")
    .option("--redact", "redact secrets and personal data, and leave out grants")
    .action((folder: string | undefined, flags: { env?: string; redact?: boolean }, command: Command) =>
      withCordon(async (cordon) => {
        const result = await cordon.exportData(folder ?? "data", flags);
        report(command, result, () =>
          print(inline(`Wrote ${result.files.length} files to ${result.folder}`)),
        );
      }),
    );
}
