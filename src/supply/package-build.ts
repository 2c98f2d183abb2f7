// A package's own build code, which the user approved by name, runs through the gate like any other command.
import { cpSync, existsSync, mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import type { Caller } from "../consent/index.js";
import type { BuildJob } from "../dependencies/index.js";
import { CordonError } from "../errors.js";
import { authorizeAndRun, packageAdditions } from "../gate/index.js";
import type { Services } from "../run/index.js";
import { type Addition, removeTree } from "../sandbox/index.js";

const BUILD_SECONDS = 900;

/** With no network, node-gyp cannot download the headers of the Node.js that it builds for. */
function nodeHeaders(): Addition {
  const prefix = dirname(dirname(process.execPath));
  const path = join(prefix, "include/node");
  return existsSync(path)
    ? { mounts: [{ kind: "read", path, source: path }], env: { npm_config_nodedir: prefix } }
    : {};
}

export async function runBuild(
  services: Services,
  caller: Caller,
  { label, command, folder, tools }: BuildJob,
): Promise<void> {
  // The job's folder is inside Cordon's own, which no sandbox may see.
  const workspace = realpathSync(mkdtempSync(join(tmpdir(), "cordon-build-")));
  try {
    cpSync(folder, workspace, { recursive: true, verbatimSymlinks: true });
    const call = { command, yes: true, level: 3, fresh: true, limits: { timeoutSeconds: BUILD_SECONDS } };
    const additions = [...packageAdditions(tools ? [tools] : [], call.level), nodeHeaders()];
    const { error } = await authorizeAndRun(services, caller.at({ project: workspace, cwd: workspace }), {
      kind: "command",
      call,
      additions,
      isBuild: true,
    });
    if (error) {
      throw new CordonError("PACKAGE_UNAVAILABLE", `The build of ${label} failed. ${error.message}`, {
        fix: "A build has no network and only this machine's compilers. Install what it names, or use a prebuilt release.",
      });
    }
    await removeTree(folder);
    cpSync(workspace, folder, { recursive: true, verbatimSymlinks: true });
  } finally {
    await removeTree(workspace);
  }
}
