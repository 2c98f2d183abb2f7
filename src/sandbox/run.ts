import { NOTHING_TO_SETTLE, type Settlement } from "../workspace/index.js";
import type { LayerMode } from "./linux/bubblewrap.js";
import { explainSetupError } from "./linux/requirements.js";
import { openSandbox } from "./open.js";
import { outcomeOf, ranToItsEnd } from "./outcome.js";
import type { SandboxPlan } from "./plan.js";
import { removeTree } from "./remove-tree.js";
import type { Host, Outcome, SandboxRequest, Streams } from "./request.js";
import { connectPipes, supervise } from "./supervise.js";
import { runUnsandboxed } from "./unsandboxed.js";
import { watch } from "./watcher.js";

export interface SandboxRun {
  outcome: Outcome;
  /** Absent at level 1. */
  plan?: SandboxPlan;
  layerMode?: LayerMode;
  /** A sandbox that was kept ready served it. */
  warm?: true;
  /** Records the run's file changes, and applies them unless it was a dry run or was cut off. */
  settle(): Promise<Settlement>;
  /** Frees what the run alone used. Call it once, last. */
  dispose(): Promise<void>;
}

/** Runs one command in a fresh sandbox. When it resolves, no process that ran the command's code is alive. */
export async function runInSandbox(
  host: Host,
  request: SandboxRequest,
  streams: Streams,
): Promise<SandboxRun> {
  if (request.level === 1) {
    const outcome = await runUnsandboxed(host, request, streams);
    return { outcome, settle: async () => NOTHING_TO_SETTLE, dispose: () => removeTree(request.folder) };
  }

  const since = performance.now();
  const sandbox = await openSandbox(host, request, { result: streams.result === true, reports: false });
  const { launched, plan, layerMode, disk, dispose } = sandbox;
  const supervision = supervise(plan.limits, streams, launched.signal);
  const { stdin, isInput } = streams;
  const relocated = isInput && typeof stdin === "string" ? sandbox.relocateInput?.(stdin) : undefined;
  const readRest = connectPipes(launched.openPipes(), relocated ?? stdin, supervision);
  const watcher = watch({ ...launched, limits: plan.limits, disk, since, exceeded: supervision.stop });

  const ending = await launched.ended;
  supervision.end();
  const watched = await watcher.finish();
  await readRest();
  if (ending.broken) {
    await dispose();
    throw explainSetupError(ending.broken, "bwrap");
  }

  const outcome = outcomeOf(launched, ending, supervision.collected(), watched);
  if (outcome.signalled) outcome.exposed = sandbox.exposed();
  if (sandbox.violations) outcome.violations = await sandbox.violations(outcome);
  const apply = !request.dryRun && ranToItsEnd(outcome);
  const settle = async (): Promise<Settlement> =>
    outcome.stoppedBy === "diskMb" ? NOTHING_TO_SETTLE : sandbox.settle(apply);
  return { outcome, plan, layerMode, settle, dispose };
}
