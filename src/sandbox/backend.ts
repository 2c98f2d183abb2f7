// The three ways to start a command: bubblewrap, Seatbelt and no sandbox. Other modules ask these what the machine can do.
import { existsSync, mkdirSync, statSync } from "node:fs";
import { CordonError } from "../errors.js";
import { capabilityWarnings } from "./linux/obstacles.js";
import { openBubblewrap } from "./linux/open.js";
import { findSandboxPrograms } from "./linux/requirements.js";
import type { Channels } from "./linux/start.js";
import type { OpenSandbox, StartOptions } from "./opened.js";
import { ON_MACOS, SEATBELT_PROGRAMS } from "./platform.js";
import type { Host, SandboxRequest } from "./request.js";
import { openUnsandboxed } from "./unsandboxed.js";

export type BackendName = "bubblewrap" | "seatbelt" | "none";

export interface Backend {
  name: BackendName;
  /** A sandbox can stay up between calls, since it has its own process and mount namespaces. */
  canStayUp: boolean;
  /** The command has a loopback of its own, which no other program can reach. */
  hasOwnLoopback: boolean;
  /** The request's folder exists. With no working sandbox this throws, having run nothing. */
  start(host: Host, request: SandboxRequest, options: StartOptions): Promise<OpenSandbox>;
}

/** The programs on which a back end's containment rests. */
export interface BackendPrograms {
  sandbox: string;
  perl: string;
}

interface SandboxBackend extends Backend {
  /** Throws, with the fix, on a machine that lacks them. */
  programs(host: Host): BackendPrograms;
  /** A writable folder's layer is at the folder's own path. */
  hasLayersInPlace: boolean;
  /** What it guarantees, for `doctor`. */
  guarantees(workspace: string): string[];
  /** What works less well on this machine than it could, each with its fix. */
  shortcomings(programs: BackendPrograms): string[];
}

const BUBBLEWRAP: SandboxBackend = {
  ...{ name: "bubblewrap", canStayUp: true, hasOwnLoopback: true, hasLayersInPlace: true },
  start: openBubblewrap,
  shortcomings: ({ sandbox, perl }) => capabilityWarnings(sandbox, perl),
  programs(host) {
    const { bubblewrap, perl } = findSandboxPrograms(host);
    return { sandbox: bubblewrap, perl };
  },
  guarantees: (workspace) => [
    "Files: only system folders, the interpreter, the skill and what you shared are visible.",
    "Network: a private namespace.",
    "Processes: a private namespace and a system call filter; all end with the run.",
    workspace === "copy"
      ? "Workspace: copied for each run. bubblewrap 0.11, with CORDON_HOME on a local disk, gives an overlay."
      : "Workspace: an overlay, which costs the same at any size.",
  ],
};

const SEATBELT: SandboxBackend = {
  ...{ name: "seatbelt", canStayUp: false, hasOwnLoopback: false, hasLayersInPlace: false },
  start: async (...given) => (await import("./macos/open.js")).openSeatbelt(...given),
  shortcomings: () => [],
  programs() {
    const { sandbox, perl } = SEATBELT_PROGRAMS;
    const missing = [sandbox, perl].find((program) => !existsSync(program));
    if (missing === undefined) return { sandbox, perl };
    const message = `The sandbox needs ${missing}, which this macOS lacks. Nothing was run.`;
    throw new CordonError("SANDBOX_UNAVAILABLE", message, { fix: "Run Cordon in a Linux virtual machine." });
  },
  guarantees: () => [
    "Files: only system folders, the interpreter, the skill and what you shared can be opened. Other names can be guessed at.",
    "Network: only Cordon's proxy, with a password for each run. A run cannot listen on a port.",
    "Processes: others cannot be signalled, and there is no system call filter. All end with the run; if Cordon is killed, one that left its group stays, confined.",
    "Identity: your user name and the machine's are visible.",
    "Workspace: copied for each run, to another path. No sandbox is kept warm.",
  ],
};

const NO_SANDBOX: Backend = { name: "none", canStayUp: false, hasOwnLoopback: false, start: openUnsandboxed };

/** This machine's sandbox. */
export const SANDBOX: SandboxBackend = ON_MACOS ? SEATBELT : BUBBLEWRAP;

export const backendFor = (level: number): Backend => (level === 1 ? NO_SANDBOX : SANDBOX);

/** Seatbelt has no mounts for a live workspace, no loopback of its own, and no way to end every process with a supervisor. */
export function requireLiveSandbox(): void {
  if (SANDBOX.canStayUp) return;
  throw new CordonError(
    "SANDBOX_UNAVAILABLE",
    "serve=true needs Linux: on macOS, Cordon cannot contain a server.",
    {
      fix: "Start the server yourself, or run Cordon in a Linux virtual machine.",
    },
  );
}

export function openSandbox(
  host: Host,
  request: SandboxRequest,
  options: Channels & Pick<StartOptions, "prestart">,
  adapt?: StartOptions["adapt"],
): Promise<OpenSandbox> {
  mkdirSync(request.folder, { recursive: true });
  const startedNs = statSync(request.folder, { bigint: true }).ctimeNs;
  return backendFor(request.level).start(host, request, { ...options, startedNs, adapt });
}
