import { spawn } from "node:child_process";
import { availableParallelism, constants, tmpdir } from "node:os";
import { CordonError, systemCodeOf } from "../errors.js";
import { NO_CHANGES } from "../workspace/index.js";
import { environmentFor } from "./environment.js";
import { sampleProcesses, signalProcess } from "./host/processes.js";
import { pathFolders } from "./host/programs.js";
import type { Ending, Launched } from "./linux/launch.js";
import type { OpenSandbox } from "./opened.js";
import { ON_MACOS } from "./platform.js";
import { removeTree } from "./remove-tree.js";
import type { Host, SandboxRequest } from "./request.js";

/** How long output may trail a command whose children left its process group with the pipes. */
const DRAIN_MS = 1_000;

/** Level 1: the snapshot, a cleared environment and the watcher, but all of the user's files and network. */
export async function openUnsandboxed(host: Host, request: SandboxRequest): Promise<OpenSandbox> {
  if (request.dryRun) {
    throw new CordonError("BAD_INPUT", "A dry run needs the sandbox, and level 1 has none.", {
      fix: "Use level 2 or 3.",
    });
  }
  const { skill, permissions } = request;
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
  const [stdin, stdout, stderr, result] = child.stdio;
  const pipes = { stdin, stdout, stderr, result } as ReturnType<Launched["openPipes"]>;
  const ended = new Promise<Ending>((resolve) => {
    child.on("error", (error) => resolve({ status: 127 << 8, peakKb: 0, unstartable: systemCodeOf(error) }));
    child.on("exit", (code, name) =>
      resolve({ status: name ? constants.signals[name] : (code ?? 1) << 8, peakKb: 0 }),
    );
  }).finally(() => {
    signal("SIGKILL");
    setTimeout(() => Object.values(pipes).map((pipe) => pipe.destroy()), DRAIN_MS).unref();
  });
  const sample = () =>
    macos?.sampleSession(pid) ?? sampleProcesses("/proc").filter(({ session }) => session === pid);
  return {
    launched: {
      openPipes: () => pipes,
      signal,
      sample,
      ended,
      gone: ended.then(() => {}),
      holdHost: () => {},
    },
    layers: [],
    exposed: () => undefined,
    disk: { folders: [], baseMb: 0 },
    applyChanges: async () => NO_CHANGES,
    dispose: () => removeTree(request.folder),
  };
}
