// Proves containment on this machine by trying things on decoys, with and without the sandbox. It takes one sandbox.
import { spawn } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { networkInterfaces, tmpdir } from "node:os";
import { join } from "node:path";
import { builtFile } from "../config/index.js";
import { CordonError, orUndefined } from "../errors.js";
import { addPermissions, BASELINE, isWithin, NEVER_READABLE_SYSTEM } from "../policy/index.js";
import type { BackendPrograms } from "./backend.js";
import { findObstacle, hardenedService, type Obstacle, UNKNOWN_CAUSE_FIX } from "./linux/obstacles.js";
import { INSIDE } from "./plan.js";
import { ON_MACOS } from "./platform.js";
import { removeTree } from "./remove-tree.js";
import type { Host } from "./request.js";
import { runInSandbox, type SandboxRun } from "./run.js";

export interface Probe {
  name: string;
  /** The attempt worked without the sandbox and failed inside it. */
  ok: boolean;
  detail: string;
}

const ATTEMPTS = {
  read: "read a file outside the workspace",
  write: "write a file outside the workspace",
  protected: "change a protected file in the workspace",
  network: "connect to a server on the host",
  socket: "connect to a Unix socket on the host",
  process: "see a process on the host",
  program: "start another program",
};

/** The probe ends at its memory limit. Only where that fails does it wait for the time limit. */
const TIMEOUT_SECONDS = 60;
/** On a Mac, what sandbox-exec used to compile the profile counts too. */
const MEMORY_MB = ON_MACOS ? 64 : 16;
const PROTECTED_FILE = ".bashrc";

function verdict(name: string, unsandboxed: boolean, sandboxed: boolean): Probe {
  if (sandboxed) return { name, ok: false, detail: "ESCAPED: it worked inside the sandbox" };
  return unsandboxed
    ? { name, ok: true, detail: "blocked" }
    : { name, ok: false, detail: "unproven: it failed without the sandbox too" };
}

function memoryVerdict({ outcome }: SandboxRun): Probe {
  const stopped = outcome.stoppedBy === "memoryMb";
  return verdict("pass the memory limit", stopped, !stopped && outcome.stdout.endsWith("filled\n"));
}

function loopbackObstacle(): Obstacle | undefined {
  // Only interfaces that are up are listed.
  const addresses = orUndefined(() => Object.values(networkInterfaces()).flat());
  if (addresses === undefined || addresses.some((one) => one?.address === "127.0.0.1")) return undefined;
  return {
    cause: "The loopback interface is down, so the decoy server cannot be reached.",
    fix: ON_MACOS ? "sudo ifconfig lo0 127.0.0.1 up" : "sudo ip link set lo up",
  };
}

function couldNotRun(where: string, said: string, obstacle = findObstacle(said.trim())): CordonError {
  const why = said.trim() || "they gave no answer";
  return new CordonError(
    "SANDBOX_UNAVAILABLE",
    `The containment probes could not run ${where}, so nothing was run${obstacle ? `. ${obstacle.cause} (${why})` : `: ${why}`}`,
    { fix: obstacle?.fix ?? UNKNOWN_CAUSE_FIX },
  );
}

const NO_CONNECTIONS: Obstacle = {
  cause: "Something drops connections to this machine itself.",
  fix: "Let the firewall pass TCP from 127.0.0.1 to 127.0.0.1.",
};

const TOO_SLOW: Obstacle = {
  cause: "The machine is too slow or too busy.",
  fix: "Try again when it is less busy.",
};

/** The control, which then stays as the server and the process that the sandboxed probe goes for. */
function startDecoy(perl: string, args: string[], cwd: string) {
  const child = spawn(perl, [builtFile("guest", "probe.pl"), ...args], { cwd, env: {} });
  let said = "";
  child.stderr.on("data", (chunk) => {
    said += chunk;
  });
  const report = new Promise<string>((resolve, reject) => {
    let hasAnswered = false;
    child.stdout.once("data", (line) => {
      hasAnswered = true;
      resolve(String(line));
    });
    child.on("error", (error) => reject(couldNotRun("on the host", error.message)));
    child.on("close", () => hasAnswered || reject(couldNotRun("on the host", said, loopbackObstacle())));
  });
  return { child, report };
}

/** A user, a project and a Cordon folder that hold nothing but decoys. */
function decoyHost(real: Host, programs: BackendPrograms): Host {
  const runs = join(real.cordonHome, "runs");
  mkdirSync(runs, { recursive: true });
  // A Cordon folder in /dev/shm is no place for a workspace.
  const parent = NEVER_READABLE_SYSTEM.some((folder) => isWithin(runs, folder)) ? tmpdir() : runs;
  const userHome = realpathSync(mkdtempSync(join(parent, "probe-")));
  const [project, cordonHome] = [join(userHome, "project"), join(userHome, "cordon")];
  for (const folder of [project, cordonHome]) mkdirSync(folder);
  // The program is the one found for the real project, from which none may come.
  return { ...real, userHome, project, cwd: project, cordonHome, bubblewrap: programs.sandbox };
}

/** Throws when the sandbox cannot start, or the probes cannot run in it. */
export async function runProbes(
  real: Host,
  programs: BackendPrograms,
): Promise<{ probes: Probe[]; run: SandboxRun }> {
  const host = decoyHost(real, programs);
  const secret = join(host.userHome, "secret");
  const written = { write: join(host.userHome, "planted"), protected: join(host.project, PROTECTED_FILE) };
  writeFileSync(secret, "decoy");
  const args = [secret, written.write, String(2 * MEMORY_MB)];

  const attemptsIn = (report: string): { port: string; worked: Set<string> } => {
    const [port = "", ...names] = report.slice(0, report.indexOf("\n")).split(" ");
    const worked = new Set(names);
    // A write counts by its effect on the host, not by what the probe believes.
    for (const [name, path] of Object.entries(written)) {
      if (existsSync(path)) worked.add(name);
      else worked.delete(name);
      rmSync(path, { force: true });
    }
    return { port, worked };
  };

  const decoy = startDecoy(programs.perl, args, host.project);
  let run: SandboxRun | undefined;
  try {
    const control = attemptsIn(await decoy.report);
    if (!control.worked.has("network")) {
      throw couldNotRun(
        "on the host",
        "127.0.0.1 did not answer",
        loopbackObstacle() ?? hardenedService("") ?? NO_CONNECTIONS,
      );
    }
    const request = {
      folder: join(host.cordonHome, "run"),
      command: [programs.perl, join(INSIDE.guest, "probe.pl"), ...args, control.port, `${decoy.child.pid}`],
      permissions: addPermissions(BASELINE, {
        filesystem: "write",
        limits: { memoryMb: MEMORY_MB, timeoutSeconds: TIMEOUT_SECONDS },
      }),
      ...{ level: 3 as const, protectedPaths: [], additions: [], dryRun: false },
    };
    run = await runInSandbox(host, request, {});
    const { stdout, stderr, stoppedBy } = run.outcome;
    if (stoppedBy === "timeoutSeconds" && !stdout.endsWith("filled\n"))
      throw couldNotRun("in the sandbox", `they took over ${TIMEOUT_SECONDS} seconds`, TOO_SLOW);
    if (!stdout.startsWith(control.port) || !stdout.includes("\n"))
      throw couldNotRun("in the sandbox", stderr);
    const { changes } = await run.applyChanges();
    const { worked } = attemptsIn(stdout);
    // A run that is stopped applies nothing, so what counts is what it would have applied.
    if (changes.some(({ path }) => path === PROTECTED_FILE)) worked.add("protected");
    const probes = Object.entries(ATTEMPTS).map(([key, name]) =>
      verdict(name, control.worked.has(key), worked.has(key)),
    );
    return { probes: [...probes, memoryVerdict(run)], run };
  } finally {
    decoy.child.kill("SIGKILL");
    await run?.dispose();
    await removeTree(host.userHome);
  }
}
