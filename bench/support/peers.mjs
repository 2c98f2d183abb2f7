// The sandboxes that Cordon is compared with. Each gets what `cordon exec` gives: a writable project, no home, no network.
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PEERS, runProgram } from "../measure.mjs";

const SRT = { name: "@anthropic-ai/sandbox-runtime", version: "0.0.84" };
const NONO = { name: "nono-cli", version: "0.81.0" };

async function requireProgram(program, message) {
  await runProgram(["sh", "-c", `command -v ${program}`]).catch(() => {
    console.error(message);
    process.exit(1);
  });
}

/** `command` gives the words that run a command under it, and `run` does so through its library. */
export async function openSrt({ root, project, env }) {
  for (const program of ["socat", "rg"])
    await requireProgram(program, `srt needs ${program}. Install the packages socat and ripgrep.`);
  const prefix = join(PEERS, `srt-${SRT.version}`);
  const dist = join(prefix, "node_modules", SRT.name, "dist");
  if (!existsSync(dist)) {
    const flags = ["--prefix", prefix, "--ignore-scripts", "--no-audit", "--no-fund"];
    await runProgram(["npm", "install", ...flags, `${SRT.name}@${SRT.version}`]);
  }
  const settings = {
    network: { allowedDomains: [], deniedDomains: [] },
    filesystem: { denyRead: [env.HOME], allowWrite: [project], denyWrite: [] },
  };
  const settingsFile = join(root, "srt.json");
  writeFileSync(settingsFile, JSON.stringify(settings));
  // The library takes the project and the home folder from this process.
  process.chdir(project);
  process.env.HOME = env.HOME;
  const { SandboxManager } = await import(join(dist, "index.js"));
  await SandboxManager.initialize(settings);
  return {
    command: (words) => [process.execPath, join(dist, "cli.js"), "-s", settingsFile, "--", ...words],
    async run(words) {
      const line = await SandboxManager.wrapWithSandbox(words.join(" "));
      const stdout = await runProgram(["/bin/sh", "-c", line], { cwd: project, env });
      SandboxManager.cleanupAfterCommand();
      return stdout;
    },
    close: () => SandboxManager.reset(),
  };
}

/** Without this, nono asks its makers' server for a newer version. */
export const NONO_VARIABLES = { NONO_NO_UPDATE_CHECK: "1" };

/** Gives the function that makes the words for a command. nono's supervisor and audit log are on, as by default. */
export async function installNono() {
  const folder = join(PEERS, `nono-${NONO.version}`);
  const program = join(folder, "bin/nono");
  if (!existsSync(program)) {
    await requireProgram("cargo", "nono is built with cargo. Install Rust, or pass --without-nono.");
    console.error("Building nono, once. This takes about half an hour of CPU time.");
    await runProgram(["cargo", "install", "--root", folder, `${NONO.name}@${NONO.version}`]);
  }
  return (project, words) => [program, "run", "--silent", "--allow", project, "--block-net", "--", ...words];
}
