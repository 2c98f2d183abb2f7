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

/** What one run did, and what it was not let do. */
export interface Receipt {
  id: string;
  ok: boolean;
  skill: string | null;
  tool: string | null;
  digest: string | null;
  /** 128 plus the signal's number when a signal ended the command. */
  exitCode: number;
  /** A tool's JSON result. */
  output: unknown;
  stdout: string;
  stderr: string;
  /** Made, or when `applied` is false, waiting for `cordon apply`. */
  changes: FileChange[];
  applied: boolean;
  /** Waiting for a person to accept them, or standing in the way of `changes`. Unless it was a dry run, `ok` is false. */
  held: FileChange[];
  /** Writes to the skill's own folder, relative to it. */
  discarded: FileChange[];
  denials: Denial[];
  /** Where it connected or tried to, by target and outcome. */
  connections: ReceiptConnection[];
  /** Absent if there was no question. `permissions` is what the run started with, and does not include these. */
  asked?: AskedHost[];
  /** Present if the command left processes that are still running. More ports may follow, which `ps` lists. */
  serving?: { ports: PublishedPort[] };
  /** The id of the skill's run that was up and in whose sandbox this ran. `logs`, `stop` and `undo` take that one. */
  joined?: string;
  usage: { wallMs: number; peakMemoryMb: number };
  permissions: Permissions;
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
  /** What its model calls were charged, if it made any. */
  models?: ModelCharge;
  warnings: string[];
  error?: ErrorReport;
}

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
