// The gate's run step: in a warm sandbox where one can serve the call, and in a fresh one otherwise.
import { setTimeout as sleep } from "node:timers/promises";
import type { Settings } from "../config/index.js";
import type { CallTerms, Gateway } from "../egress/index.js";
import { addPermissions, writesHost } from "../policy/index.js";
import {
  type Host,
  ON_MACOS,
  runInSandbox,
  type SandboxRequest,
  type SandboxRun,
  type Streams,
  viewStamp,
  Worker,
} from "../sandbox/index.js";
import type { Tool } from "../skill/index.js";
import { requireProof } from "./containment/proof.js";
import { type Context, track } from "./context.js";
import { newRunId, runFolder } from "./folders.js";
import { workerCommand } from "./jobs/command-line.js";
import type { CallOptions, Job } from "./jobs/job.js";
import { attachGateway } from "./network.js";
import type { Slot, WarmSandbox } from "./worker-pool.js";

/** Starting a process holds the host up, so a spent worker is replaced once its caller has the answer. */
const REPLACE_AFTER_MS = 2;

export type Execution = SandboxRun & { gateway?: Gateway };

interface Prepared {
  request: SandboxRequest;
  host: Host;
  terms: CallTerms;
  settings: Settings;
  call: CallOptions;
}

async function runFresh({ request, host, terms }: Prepared, streams: Streams): Promise<Execution> {
  if (request.level > 1) await requireProof(host);
  const gateway = await attachGateway(request, terms);
  try {
    gateway?.beginCall(terms);
    const run = await runInSandbox(host, request, streams);
    const dispose = (): Promise<void> => {
      gateway?.close();
      return run.dispose();
    };
    return { ...run, gateway, dispose };
  } catch (error) {
    gateway?.close();
    throw error;
  }
}

/** A layer is read only after its sandbox has ended, so a run that writes the workspace starts fresh. */
function canBeWarm({ request, settings }: Prepared): boolean {
  const { level, dryRun, scratchFolder, permissions } = request;
  return (
    settings.warmSandboxes > 0 &&
    level > 1 &&
    // A worker is swept between calls through its own process and mount namespaces.
    !ON_MACOS &&
    !dryRun &&
    !writesHost(permissions) &&
    scratchFolder === undefined
  );
}

function slotOf(tool: Tool, { request, host, terms, call }: Prepared): Slot {
  const { folder: _, ...shape } = request;
  const variables = request.permissions.env.map((name) => host.env[name]);
  const secrets = Object.keys(terms.secretValues);
  return {
    tool: JSON.stringify([request.skill?.root, tool.name, call.agent]),
    key: JSON.stringify([
      shape,
      variables,
      secrets,
      host.cwd,
      host.bubblewrap,
      host.workspaceMode,
      viewStamp(host, request),
    ]),
  };
}

async function startWorker(
  context: Context,
  tool: Tool,
  { request: fresh, host, terms }: Prepared,
): Promise<WarmSandbox | undefined> {
  await requireProof(host);
  const { command, mode } = workerCommand(fresh.command, tool);
  const processes = fresh.permissions.limits.processes + Number(mode === "fork");
  const request = {
    ...fresh,
    command,
    folder: runFolder(context, newRunId(context)),
    permissions: addPermissions(fresh.permissions, { limits: { processes } }),
    additions: [...fresh.additions],
  };
  const gateway = await attachGateway(request, terms);
  let worker: Worker | undefined;
  try {
    worker = await Worker.start(host, request, mode, [context.closing.signal]);
    return worker && { worker, gateway };
  } finally {
    if (worker === undefined) gateway?.close();
  }
}

async function runWarm(
  context: Context,
  tool: Tool,
  prepared: Prepared,
  streams: Streams & { stdin: string },
): Promise<Execution | undefined> {
  const { workers } = context;
  const { settings, terms } = prepared;
  const slot = slotOf(tool, prepared);
  if (!workers.repeats(slot) && !tool.reuse) return undefined;
  const start = () => startWorker(context, tool, prepared);
  const lease = await workers.acquire(slot, settings, start);
  if (lease === undefined) return undefined;

  const { worker, gateway } = lease;
  try {
    gateway?.beginCall(terms);
    const run = await worker.call(streams);
    const dispose = (): Promise<void> => {
      gateway?.endCall();
      lease.release();
      if (!worker.usable)
        track(
          context,
          sleep(REPLACE_AFTER_MS).then(() => workers.prepare(slot, settings, start)),
        );
      return run.dispose();
    };
    return { ...run, gateway, dispose };
  } catch (error) {
    worker.end();
    lease.release();
    throw error;
  }
}

export async function execute(context: Context, job: Job, prepared: Prepared): Promise<Execution> {
  const { onOutput } = job.exchange ?? prepared.call;
  const signals = [context.closing.signal, prepared.call.signal ?? [], job.exchange?.signal ?? []].flat();
  const result = job.tool?.function !== undefined;
  // An entry point's stdout is its result, and has to be parsed whole.
  const endsSuffice = context.cutsOutput && (result || job.tool === undefined);
  const streams = { result, endsSuffice, onOutput, signals };
  if (job.tool && streams.result && canBeWarm(prepared)) {
    const warm = await runWarm(context, job.tool, prepared, { ...streams, stdin: job.stdin });
    if (warm) return warm;
  }
  return runFresh(prepared, { ...streams, stdin: job.stdin, isInput: job.tool !== undefined });
}
