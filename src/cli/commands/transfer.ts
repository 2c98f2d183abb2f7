// Moving coordination state in from Network-AI's files, and back out.
import { resolve } from "node:path";
import type { Command } from "commander";
import { sourcesIn } from "../../api/index.js";
import { define, openHere, report } from "../define.js";
import { inline, print, warn } from "../terminal.js";

export const isNetworkAiData = (from: string | undefined): from is string =>
  from !== undefined && sourcesIn(resolve(from)).length > 0;

export async function runDataImport(from: string, environment?: string): Promise<void> {
  await using cordon = await openHere();
  report(await cordon.importData(from, { env: environment }), ({ warnings, imported }) => {
    warn(warnings);
    for (const { path, env, context, ...counts } of imported) {
      const parts = Object.entries(counts).map(([kind, count]) => `${kind.replace("_", " ")} ${count}`);
      if (context) parts.push("the project context");
      print(inline(`Imported ${path}${env ? ` into the environment ${env}` : ""}: ${parts.join(", ")}`));
    }
  });
}

export function addExportCommand(program: Command): void {
  define(program, "export [folder]", "write the team's shared state as Network-AI's files", [
    "cordon export data",
    "cordon export for-review --redact",
  ])
    .option("--env <name>", "only this environment")
    .option("--redact", "redact secrets and personal data, and leave out grants")
    .action(async (folder: string | undefined, flags: { env?: string; redact?: boolean }) => {
      await using cordon = await openHere();
      const result = await cordon.exportData(folder ?? "data", flags);
      report(result, () => print(inline(`Wrote ${result.files.length} files to ${result.folder}`)));
    });
}
