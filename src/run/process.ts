// Runs a workload's process: in a warm sandbox where one can serve the call, and in a fresh one otherwise.
import { setTimeout as sleep } from "node:timers/promises";
import type { Settings } from "../config/index.js";
import type { CallNetworkPolicy, Gateway } from "../egress/index.js";
import { addPermissions, writesHost } from "../policy/index.js";
import {
  type Host,
  ON_MACOS,
  requireProof,
  runInSandbox,
  type SandboxRequest,
  type SandboxRun,
  type Streams,
  viewStamp,
  Worker,
} from "../sandbox/index.js";
import type { Tool } from "../skill/index.js";
import type { Authorization } from "./authorization.js";
import { workerCommand } from "./command-line.js";
import type { Execution } from "./events.js";
import { newRunId, runFolder } from "./folders.js";
import { ServerExchange } from "./mcp-server.js";
import { attachGateway } from "./network.js";
import { sandboxRequestFor } from "./sandbox-request.js";
import { type Services, track } from "./services.js";
import { temporaryFolderTime } from "./stray-output.js";
import type { Slot, WarmSandbox } from "./worker-pool.js";
import type { CallOptions, ProcessWorkload } from "./workload.js";

/** Starting a process holds the host up, so a spent worker is replaced once its caller has the answer. */
const REPLACE_AFTER_MS = 2;

type Started = SandboxRun & { gateway?: Gateway };

interface Prepared {
  request: SandboxRequest;
  host: Host;
  network: CallNetworkPolicy;
  settings: Settings;
  call: CallOptions;
}

async function runFresh({ request, host, network }: Prepared, streams: Streams): Promise<Started> {
  if (request.level > 1) await requireProof(host);
  const gateway = await attachGateway(request, network);
  try {
    gateway?.beginCall(network);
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

function slotOf(tool: Tool, { request, host, network, call }: Prepared): Slot {
  const { folder: _, ...shape } = request;
  const variables = request.permissions.env.map((name) => host.env[name]);
  const secrets = Object.keys(network.secretValues);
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
  services: Services,
  tool: Tool,
  { request: fresh, host, network }: Prepared,
): Promise<WarmSandbox | undefined> {
  await requireProof(host);
  const { command, mode } = workerCommand(fresh.command, tool);
  const processes = fresh.permissions.limits.processes + Number(mode === "fork");
  const request = {
    ...fresh,
    command,
    folder: runFolder(services, newRunId(services)),
    permissions: addPermissions(fresh.permissions, { limits: { processes } }),
    additions: [...fresh.additions],
  };
  const gateway = await attachGateway(request, network);
  let worker: Worker | undefined;
  try {
    worker = await Worker.start(host, request, mode, [services.closing]);
    return worker && { worker, gateway };
  } finally {
    if (worker === undefined) gateway?.close();
  }
}

async function runWarm(
  services: Services,
  tool: Tool,
  prepared: Prepared,
  streams: Streams & { stdin: string },
): Promise<Started | undefined> {
  const { workers } = services.runs;
  const { settings, network } = prepared;
  const slot = slotOf(tool, prepared);
  if (!workers.repeats(slot) && !tool.reuse) return undefined;
  const start = () => startWorker(services, tool, prepared);
  const lease = await workers.acquire(slot, settings, start);
  if (lease === undefined) return undefined;

  const { worker, gateway } = lease;
  try {
    gateway?.beginCall(network);
    const run = await worker.call(streams);
    const dispose = (): Promise<void> => {
      gateway?.endCall();
      lease.release();
      if (!worker.usable)
        track(
          services,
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

/** Gathers what the workload needs, and gives the function that starts it and waits for its end. */
export async function prepareProcess(
  services: Services,
  authorization: Authorization,
  workload: ProcessWorkload,
  network: CallNetworkPolicy,
): Promise<() => Promise<Execution>> {
  const { caller, call, host, settings, account } = authorization;
  const request = await sandboxRequestFor(services, authorization, workload);
  const prepared = { request, host, network, settings, call };
  return async () => {
    const passOn = account.holdsOutput ? undefined : call.onOutput;
    const exchange =
      workload.kind === "mcp"
        ? new ServerExchange({ tool: workload.serverTool, input: workload.input }, passOn)
        : undefined;
    const result = workload.tool?.function !== undefined;
    const streams = {
      result,
      // A model is shown only the ends of a long output. An entry point's stdout is its result, and is parsed whole.
      endsSuffice: caller.channel === "mcp" && (result || workload.tool === undefined),
      onOutput: exchange?.onOutput ?? passOn,
      signals: [services.closing, call.signal ?? [], exchange?.signal ?? []].flat(),
    };
    const tmpReadyAt = temporaryFolderTime(request);
    const stdin =
      workload.kind === "tool"
        ? workload.input
        : workload.kind === "command"
          ? workload.stdin
          : exchange?.stdin;
    const warm =
      workload.kind === "tool" &&
      result &&
      !workload.trial &&
      canBeWarm(prepared) &&
      (await runWarm(services, workload.tool, prepared, { ...streams, stdin: workload.input }));
    const sandbox =
      warm || (await runFresh(prepared, { ...streams, stdin, isInput: workload.kind === "tool" }));
    return {
      exit: { kind: "process", sandbox, request, tmpReadyAt, exchange },
      gateway: sandbox.gateway,
      dispose: sandbox.dispose,
    };
  };
}
