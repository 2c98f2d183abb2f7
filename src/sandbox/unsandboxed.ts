import { spawn } from "node:child_process";
import { availableParallelism, constants, tmpdir } from "node:os";
import type { Readable } from "node:stream";
import { CordonError, systemCodeOf } from "../errors.js";
import { environmentFor } from "./environment.js";
import { sampleProcesses, signalProcess } from "./host/processes.js";
import { pathFolders } from "./host/programs.js";
import { ON_MACOS } from "./platform.js";
import type { Host, Outcome, SandboxRequest, Streams } from "./request.js";
import { connectPipes, supervise } from "./supervise.js";
import { watch } from "./watcher.js";

/** How long output may trail a command whose children left its process group with the pipes. */
const DRAIN_MS = 1_000;

/** Level 1: the snapshot, a cleared environment and the watcher, but all of the user's files and network. */
export async function runUnsandboxed(
  host: Host,
  request: SandboxRequest,
  streams: Streams,
): Promise<Outcome> {
  if (request.dryRun) {
    throw new CordonError("BAD_INPUT", "A dry run needs the sandbox, and level 1 has none.", {
      fix: "Use level 2 or 3.",
    });
  }
  const { skill, permissions } = request;
  const { limits } = permissions;
  const [program = "", ...args] = request.command;
  const places = { home: host.userHome, tmp: tmpdir(), skill: skill?.snapshot, state: request.stateFolder };
  const macos = ON_MACOS ? await import("./macos/processes.js") : undefined;
  const child = spawn(program, args, {
    cwd: permissions.filesystem === "none" && skill ? skill.snapshot : host.cwd,
    env: environmentFor(
      request,
      { env: host.env, cores: availableParallelism() },
      { ...places, path: pathFolders(host.env) },
    ),
    detached: true,
    stdio: ["pipe", "pipe", "pipe", "pipe"],
  });
  const { pid } = child;
  const signal = (name: NodeJS.Signals): void => void (pid && signalProcess(-pid, name));
  const pipes = {
    stdin: child.stdin,
    stdout: child.stdout,
    stderr: child.stderr,
    result: child.stdio[3] as Readable,
  };
  const supervision = supervise(limits, streams, signal);
  const readRest = connectPipes(pipes, streams.stdin, supervision);
  const watcher = watch({
    limits,
    since: performance.now(),
    disk: { folders: [], baseMb: 0 },
    sample: () =>
      macos?.sampleSession(pid) ?? sampleProcesses("/proc").filter(({ session }) => session === pid),
    exceeded: supervision.stop,
  });

  const ending = await new Promise<Pick<Outcome, "exitCode" | "signalled" | "unstartable">>((resolve) => {
    child.on("error", (error) =>
      resolve({ exitCode: 127, signalled: false, unstartable: systemCodeOf(error) }),
    );
    child.on("exit", (code, name) =>
      resolve({ exitCode: name ? 128 + constants.signals[name] : (code ?? 1), signalled: name !== null }),
    );
  });
  signal("SIGKILL");
  supervision.end();
  const { peakMemoryMb, wallMs } = await watcher.finish();
  const drain = setTimeout(() => Object.values(pipes).map((pipe) => pipe.destroy()), DRAIN_MS);
  await readRest();
  clearTimeout(drain);
  const usage = { wallMs, peakMemoryMb: Math.ceil(peakMemoryMb) };
  return { ...supervision.collected(), ...ending, outOfProcesses: false, usage, limitsBy: "watcher" };
}
