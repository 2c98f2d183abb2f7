import type { ErrorReport } from "../errors.js";
import { isCollection } from "../json.js";
import type { HostAnswer, Permissions } from "../policy/index.js";
import type { BackendName } from "../sandbox/index.js";
import type { FileChange } from "../workspace/index.js";
import type { ReceiptConnection } from "./denials/network.js";
import type { Denial } from "./denials/observed.js";
import type { PublishedPort } from "./serving/records.js";

/** A host that a person was asked about while the run waited. */
export interface AskedHost {
  target: string;
  /** What a yes added, as `cordon allow` takes it. */
  permission: string;
  /** With `none`, nobody answered and the connection was denied. */
  answer: HostAnswer | "none";
}

/**
 * What one run did, and what it was denied. `run`, `exec` and `bash` give one. Its paths start from the top
 * of the project.
 */
export interface Receipt {
  /** The run's id. */
  id: string;
  /** Whether it succeeded. */
  ok: boolean;
  /** What ran, or `null`. */
  skill: string | null;
  /** What ran, or `null`. */
  tool: string | null;
  /** What ran, or `null`. */
  digest: string | null;
  /** The exit code, or 128 plus the number of the signal that ended it. */
  exitCode: number;
  /** A tool's JSON result. */
  output: unknown;
  /** What it printed. */
  stdout: string;
  /** What it printed. */
  stderr: string;
  /** Its changes to files. */
  changes: FileChange[];
  /** Whether the changes were made. If not, they wait for `cordon apply`. */
  applied: boolean;
  /**
   * Changes that wait for you or stand in the way of the rest. Unless it was a dry run, `ok` is then false.
   */
  held: FileChange[];
  /** Writes to the skill's own folder, relative to it. */
  discarded: FileChange[];
  /** What it tried and was denied. */
  denials: Denial[];
  /** Where it connected or tried to, by target and outcome. */
  connections: ReceiptConnection[];
  /** The new hosts that you were asked about, with the answers. */
  asked?: AskedHost[];
  /** Present if the command left processes that are still running. More ports may follow, which `ps` lists. */
  serving?: { ports: PublishedPort[] };
  /** The id of the skill's run that was up and in whose sandbox this ran. `logs`, `stop` and `undo` take that one. */
  joined?: string;
  /** `wallMs` and `peakMemoryMb`. */
  usage: { wallMs: number; peakMemoryMb: number };
  /** What it started with. */
  permissions: Permissions;
  /** `backend`, `level`, `workspace`, `limitsBy` and `warm`. */
  sandbox: {
    /** `openapi` means that no code ran: Cordon itself sent the request. */
    backend: BackendName | "openapi" | "none";
    level: number;
    workspace: "overlay" | "premounted overlay" | "copy" | "live" | "direct";
    limitsBy: "cgroup" | "watcher";
    /** A sandbox that was kept ready served the call. */
    warm?: true;
  };
  /** The grants that let the call use its resources, with their restrictions. */
  grants?: {
    resource: string;
    agent: string;
    scope: string | null;
    enforced: string[];
    passed_to_tool: string[];
  }[];
  /** What the call cost its task, in tokens. */
  charge?: { taskId: string; tokens: number; remaining: number };
  /** What its model calls were charged: `calls`, `tokens`, `costUsd` and `unpricedCalls`. */
  models?: ModelCharge;
  /** About the skill, the settings, or output left in a private folder. */
  warnings: string[];
  /** `{code, message, fix}`, if it failed. */
  error?: ErrorReport;
}

/** @limit Levels in a tool's result */
export const MAX_RESULT_DEPTH = 200;

export function nestsTooDeep(value: unknown, depth = 0): boolean {
  if (!isCollection(value)) return false;
  return depth >= MAX_RESULT_DEPTH || Object.values(value).some((inner) => nestsTooDeep(inner, depth + 1));
}

export interface ModelCharge {
  calls: number;
  tokens: number;
  /** It leaves out the `unpricedCalls`, whose model has no known price. */
  costUsd: number;
  unpricedCalls: number;
  taskId?: string;
}
