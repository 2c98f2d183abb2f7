// An orchestrator's side of the queue: it sees each step through to an outcome, whatever becomes of a worker.
import { setTimeout as sleep } from "node:timers/promises";
import type { DBOSClient } from "@dbos-inc/dbos-sdk";
import { type Caller, currentSettings } from "../../consent/index.js";
import { record, type Space, spaceOf } from "../../coordination/index.js";
import { CordonError, type ErrorReport } from "../../errors.js";
import type { Services } from "../../run/index.js";
import { runSwarm, type SwarmCall } from "../orchestrate.js";
import { performStep } from "../perform-step.js";
import { type Elsewhere, inRun, type Step, type StepOutcome, skillsOf } from "../step.js";
import { storedOutcome } from "../step-record.js";
import { APPLICATION, type Delivery, loadDbos, queueOf, VERSION, WORKFLOW } from "./delivery.js";
import { approverKeyOf, signed, signingKeyOf } from "./signed-steps.js";
import { bounded, liveWorkers, noWorker, Watch } from "./watch.js";
import type { StepReceipt } from "./worker.js";

/**
 * A step that ends every worker that takes it must not go round for ever.
 * @limit Deliveries of one step; the run then stops
 */
const MAX_DELIVERIES = 5;
/** @limit Waiting for a first worker */
const FIRST_WORKER_WAIT_MS = 10_000;
/** A worker hears of a cancellation within a second, and then knows best what the step has cost. */
const CANCEL_WAIT_MS = 3000;
const MAX_SWEPT = 1000;

async function waitFor<T>(find: () => Promise<T>, ms: number, signal?: AbortSignal): Promise<T> {
  const deadline = performance.now() + ms;
  for (;;) {
    const found = await find();
    if (found || signal?.aborted || performance.now() > deadline) return found;
    await sleep(100);
  }
}

function dispatcher(services: Services, caller: Caller, client: DBOSClient, queueName: string): Elsewhere {
  const watch = new Watch(client, services.shared, queueName);
  const key = signingKeyOf(services);

  async function cancel(space: Space, step: Step, id: string): Promise<StepOutcome> {
    const wasTaken = (await bounded(client.getWorkflow(id)))?.status === "PENDING";
    await bounded(client.cancelWorkflow(id));
    if (wasTaken) await waitFor(() => storedOutcome(space, step), CANCEL_WAIT_MS);
    // This runs nothing. It ends the step if no worker has, so that none can start or charge it later.
    return performStep(services, caller, step, AbortSignal.abort());
  }

  return async (step, signal, digests) => {
    const delivery: Delivery = {
      step,
      skills: [...digests].filter(([name]) => skillsOf(step.agent).includes(name)),
    };
    const space = inRun({ ...spaceOf(services, caller), scope: step.scope }, step.runId);
    // Enqueueing an id again changes nothing, so a resumed run finds the steps that it left behind.
    const workflowID = `${step.scope}:${step.key}`;
    const options = { queueName, workflowID, workflowName: WORKFLOW, appVersion: VERSION };
    let trouble: ErrorReport | undefined;
    for (let deliveries = 0; deliveries < MAX_DELIVERIES; deliveries++) {
      await bounded(client.enqueue(options, signed(delivery, key)));
      const ending = await watch.ending(workflowID, signal);
      if (ending === "aborted") return cancel(space, step, workflowID);
      if (ending === "abandoned") {
        await record(space, "step_requeued", { task_id: step.runId, step: step.key });
        await bounded(client.resumeWorkflow(workflowID, { queueName }));
        continue;
      }
      const outcome = await storedOutcome(space, step);
      await bounded(client.deleteWorkflow(workflowID));
      const receipt = ending === "missing" ? undefined : (ending.output as StepReceipt | undefined);
      if (outcome) return attributed(services, outcome, receipt);
      trouble = receipt?.trouble ?? trouble;
    }
    const why = trouble?.message ?? "Each worker that took it fell silent.";
    throw new CordonError("RUN_FAILED", `No worker finished ${step.key} in ${MAX_DELIVERIES} tries. ${why}`, {
      fix: trouble?.fix ?? "See what the workers printed, then run the plan again to resume it.",
    });
  };
}

/** A failure's fix, such as an approval, has to be made on the machine that had it. */
function attributed(services: Services, outcome: StepOutcome, receipt?: StepReceipt): StepOutcome {
  if (outcome.status !== "failed" || !receipt) return outcome;
  const message = `${outcome.error.message} (On the worker ${receipt.worker}.)`;
  const lacksKey = outcome.error.code === "APPROVAL_REQUIRED" && !receipt.knowsApprover;
  const orKey = lacksKey ? `  # or start every worker with --approver ${approverKeyOf(services)}` : "";
  const fix = `On that worker's machine: ${outcome.error.fix}${orKey}`;
  return { ...outcome, error: { ...outcome.error, message, fix } };
}

/** A step that was cancelled, or whose orchestrator died, leaves its workflow behind. */
async function forgetOldWorkflows(client: DBOSClient, queue: string, before: Date): Promise<void> {
  const endTime = before.toISOString();
  const old = { workflow_id_prefix: queue, endTime, limit: MAX_SWEPT, loadInput: false, loadOutput: false };
  const ids = (await client.listWorkflows(old)).map(({ workflowID }) => workflowID);
  if (ids.length > 0) await client.deleteWorkflows(ids);
}

/** As `runSwarm`, with the steps of skills and models performed by the project's workers. */
export async function runOnWorkers(services: Services, caller: Caller, call: SwarmCall) {
  const queue = queueOf(services, caller);
  const anyWorker = async () => (await liveWorkers(services.shared, queue)).count > 0;
  if (!(await waitFor(anyWorker, FIRST_WORKER_WAIT_MS, call.signal))) throw noWorker(queue);
  const { DBOSClient, options } = await loadDbos(services);
  const client = await DBOSClient.create({ ...options, applicationName: APPLICATION });
  try {
    const { runRetentionDays } = (await currentSettings(services, caller)).settings;
    const before = new Date(services.now().getTime() - runRetentionDays * 86_400_000);
    await bounded(forgetOldWorkflows(client, queue, before));
    return await runSwarm(services, caller, call, dispatcher(services, caller, client, queue));
  } finally {
    await client.destroy();
    await options.systemDatabasePool.end();
  }
}
