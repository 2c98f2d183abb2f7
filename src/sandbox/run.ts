import { type ChangeReport, NO_CHANGES } from "../workspace/index.js";
import { openSandbox } from "./backend.js";
import type { LayerMode } from "./linux/bubblewrap.js";
import type { StartOptions } from "./opened.js";
import { connectPipes } from "./output-and-timeout.js";
import type { SandboxPlan } from "./plan.js";
import type { Host, Outcome, SandboxRequest, Streams } from "./request.js";
import { ranToItsEnd, superviseCall } from "./supervisor.js";

export interface SandboxRun {
  outcome: Outcome;
  /** Absent at level 1. */
  plan?: SandboxPlan;
  layerMode?: LayerMode;
  /** A sandbox that was kept ready served it. */
  warm?: true;
  /** Records the run's file changes, and applies them unless it was a dry run or was cut off. */
  applyChanges(moreInTmp?: string[]): Promise<ChangeReport>;
  /** When its inputs in /tmp were in place, on the file system's clock. */
  inputsReadyAt?: number;
  /** Frees what the run alone used. Call it once, last. */
  dispose(): Promise<void>;
}

/** Runs one command in a fresh sandbox. When it resolves, no process that ran the command's code is alive. */
export async function runInSandbox(
  host: Host,
  request: SandboxRequest,
  streams: Streams,
  prestart?: StartOptions["prestart"],
): Promise<SandboxRun> {
  const since = performance.now();
  const sandbox = await openSandbox(host, request, {
    result: streams.result === true,
    reports: false,
    prestart,
  });
  const { launched, plan, layerMode, dispose } = sandbox;
  const { stdin, isInput } = streams;
  const relocated = isInput && typeof stdin === "string" ? sandbox.relocateInput?.(stdin) : undefined;
  const outcome = await superviseCall(sandbox, streams, {
    limits: request.permissions.limits,
    since,
    begin: (supervision) => ({
      ended: launched.ended,
      drain: connectPipes(launched.openPipes(), relocated ?? stdin, supervision),
    }),
  }).catch(async (error: unknown) => {
    await dispose();
    throw error;
  });
  const apply = !request.dryRun && ranToItsEnd(outcome);
  const applyChanges = async (moreInTmp?: string[]): Promise<ChangeReport> =>
    outcome.stoppedBy === "diskMb" ? NO_CHANGES : sandbox.applyChanges(apply, moreInTmp);
  return { outcome, plan, layerMode, applyChanges, dispose, inputsReadyAt: sandbox.handover?.readyMs };
}
