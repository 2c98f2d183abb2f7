// Asks what a sandbox has, such as which programs or packages, with a command of Cordon's own.
import { mkdirSync, mkdtempSync } from "node:fs";
import { join } from "node:path";
import { type Host, removeTree, runInSandbox, type SandboxRequest } from "../sandbox/index.js";

/** The lines that a command prints in a sandbox that holds no skill and changes nothing. */
export async function askInside(
  host: Host,
  request: Pick<SandboxRequest, "command" | "permissions" | "additions" | "level">,
): Promise<string[]> {
  mkdirSync(join(host.cordonHome, "runs"), { recursive: true });
  const folder = mkdtempSync(join(host.cordonHome, "runs", "probe-"));
  try {
    const run = await runInSandbox(
      host,
      { ...request, folder, protectedPaths: [], dryRun: request.level > 1 },
      {},
    );
    await run.dispose();
    return run.outcome.stdout.split("\n");
  } finally {
    await removeTree(folder);
  }
}
