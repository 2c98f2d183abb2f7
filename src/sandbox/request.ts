import type { Server, Socket } from "node:net";
import type { Readable } from "node:stream";
import type { ErrorReport } from "../errors.js";
import type { LimitName, Permissions } from "../policy/index.js";
import type { SandboxPlan } from "./plan.js";
import type { RunClock } from "./run-clock.js";

/** A host file or folder, shown read-only at `path`. */
export interface ReadMount {
  kind: "read";
  path: string;
  source: string;
}

/** How the sandbox's own network is laid out. */
export interface LoopbackPlan {
  proxyPort: number;
  /** The sandbox's address besides the loopback's, where it finds its name server. */
  ownAddress: string;
  /** Ports of localhost that are the machine's, whatever listens on them inside. */
  hostPorts: number[];
  /** For a system that cannot be watched, where only clients of the proxy get out. */
  unwatchedEnv: Record<string, string>;
}

/** The host's hold on the sandbox's own network. */
export interface Loopback {
  plan: LoopbackPlan;
  /** Takes the proxy's listening socket, and on a system that cannot be watched, one for each of `hostPorts`. */
  accept(listener: Server, port: number): void;
  /** Takes the descriptor of the name server's UDP socket, where the system allows one. */
  serveNames(fd: number): void;
  /** Takes the other end of a connection that a program is making. Its `connect` call waits for the answer. */
  connect(socket: Socket, address: string, port: number, answer: (connected: boolean) => void): void;
  /** Is told when a program inside starts to listen on a port. */
  onListening(port: number): void;
  /** Receives a way to connect to a port inside, which gives nothing if no one listens there. */
  dialWith(dial: (port: number) => Promise<Socket | undefined>): void;
}

/** What another part of Cordon brings into a sandbox: an interpreter, packages, a proxy. */
export interface Addition {
  mounts?: (
    | ReadMount
    /** A folder of Cordon's own, written directly. */
    | { kind: "write"; path: string; source: string }
    | { kind: "link"; path: string; target: string }
    | { kind: "file"; path: string; content: string }
  )[];
  env?: Record<string, string>;
  /** A hidden file of variables. The run finds one there that sets only these, to the values that it has. */
  envFile?: { path: string; names: string[] };
  /** Entries for `PATH`, `PYTHONPATH` and `NODE_PATH`. Earlier additions come first. */
  searchPaths?: { PATH?: string[]; PYTHONPATH?: string[]; NODE_PATH?: string[] };
  loopback?: Loopback;
  /** Where a sandbox with no loopback of its own finds the proxy, on the host's. */
  proxyPort?: number;
}

/** The machine and the user that a sandbox is made for. */
export interface Host {
  env: NodeJS.ProcessEnv;
  userHome: string;
  cordonHome: string;
  /** The workspace, as a real path. */
  project: string;
  /** Where a command with a workspace starts, as a real path. */
  cwd: string;
  /** For a run that an agent starts from inside its sandbox: the folder behind the agent's /tmp, which stands for the machine's. */
  agentTmp?: string;
  bubblewrap?: string;
  workspaceMode: "auto" | "overlay" | "copy";
  copyLimitMb: number;
}

/** Absolute glob patterns. What matches `read` is hidden, and a change to what matches either is held back. */
export interface DeniedPaths {
  read: string[];
  write: string[];
}

export interface LiveView {
  plan: SandboxPlan;
  /** Resolves when the checkpoint is complete. */
  saved: Promise<unknown>;
  /** Whether a file is one that gets hidden when it appears, which the plan does not show. */
  mustHide(path: string): boolean;
}

export interface SandboxRequest {
  /** Where to make a folder of Cordon's own, for this run's layers and its record of changes. */
  folder: string;
  command: string[];
  permissions: Permissions;
  level: 1 | 2 | 3;
  skill?: {
    path: string;
    root: string;
    snapshot: string;
    /** What `$CLAUDE_PLUGIN_ROOT` names. */
    pluginRoot: string;
    siblings: { root: string; snapshot: string }[];
  };
  /** Backs `CORDON_STATE`. */
  stateFolder?: string;
  /** Backs a `/tmp` that outlasts the run. */
  scratchFolder?: string;
  /** Later runs get the same `scratchFolder`. */
  tmpLasts?: boolean;
  /** The paths, relative to the machine's `/tmp`, that are copied to the run's and back. Absent if none may be. */
  handedOver?: string[];
  /** Backs `$HOME`, so that what the run leaves there can be kept. */
  homeFolder?: string;
  /** Other runs have that folder too: earlier, later and at the same time. */
  homeLasts?: boolean;
  /** The id of a run that stays up and has those folders. Waiting for it is no use, and empty ones would hide its files. */
  besideRun?: string;
  /** Where to keep the files that the run writes in the skill's own folder. */
  outputFolder?: string;
  /** Host paths that the run must not change, besides the protected names. */
  protectedPaths: string[];
  denied?: DeniedPaths;
  additions: Addition[];
  dryRun: boolean;
  /** Is called when a live sandbox has started. */
  onLive?(view: LiveView): void;
  /** The run of the agent that asked for this one. */
  parent?: string;
}

export interface Streams {
  stdin?: string | Readable;
  /** `stdin` is a tool's JSON input. */
  isInput?: boolean;
  /** Gives the command descriptor 3 for its result. */
  result?: boolean;
  onOutput?: (stream: "stdout" | "stderr", chunk: Buffer) => void | Promise<void>;
  /** The caller shows only the start and end of a long stdout or stderr. */
  endsSuffice?: boolean;
  /** Any one of these cancels the run. */
  signals?: AbortSignal[];
  /** Measures the time limit. Default: one that never pauses. */
  clock?: RunClock;
}

/** Something that a run tried and that failed, or a gap in what was seen. */
export interface Attempt {
  action: // The target is a path as the sandbox has it. `look` only asks whether it is there, and `change` removes or renames.
    | ("read" | "look" | "execute" | "write" | "mkdir" | "change")
    // A folder could not be renamed in an overlay.
    | "rename"
    // The target is the name of a program that was refused, or an address.
    | ("start" | "network")
    // No target: it ran out of processes, or of room in a private folder.
    | ("processes" | "full")
    // No target: there were too many to report, a process could not be read, or the system cannot be watched.
    | ("overflow" | "unreadable" | "unwatched");
  target: string;
  /** The program, if it is one that looks for its own credentials. */
  by?: string;
}

/** How a command ended. */
export interface Outcome {
  /** 128 plus the signal's number when a signal ended it. */
  exitCode: number;
  signalled: boolean;
  stdout: string;
  stderr: string;
  result: string;
  /** Why Cordon stopped it. */
  stoppedBy?: LimitName | "cancel";
  /** It was killed because this secret came into view and could not be hidden. */
  exposed?: string;
  /** It was killed to keep a live workspace safe. */
  failure?: ErrorReport;
  /** The kernel refused it a new process or thread. */
  outOfProcesses: boolean;
  /** The error code of a command that could not start. */
  unstartable?: string;
  /** The command lines of the processes that outlasted the command, and were killed. */
  survivors?: string[][];
  /** Absent with no sandbox. */
  attempts?: Attempt[];
  usage: { wallMs: number; peakMemoryMb: number };
  limitsBy: "cgroup" | "watcher";
}
