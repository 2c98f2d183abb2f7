// Gets a call a sandbox: a fresh one, or a worker that stays up.

import type { Settings } from "../config/index.js";
import type { CallNetworkPolicy, Gateway } from "../egress/index.js";
import { addPermissions, writesHost } from "../policy/index.js";
import {
  backendFor,
  type Host,
  requireProof,
  runInSandbox,
  type SandboxRequest,
  type SandboxRun,
  type Streams,
  viewStamp,
  Worker,
  type WorkerMode,
} from "../sandbox/index.js";
import type { Authorization } from "./authorization.js";
import type { ProcessExit } from "./events.js";
import { newRunId, runFolder } from "./folders.js";
import { attachGateway } from "./network.js";
import type { Services } from "./services.js";
import type { Lease, Slot, WarmSandbox } from "./worker-pool.js";
import type { CallOptions } from "./workload.js";

export type Started = SandboxRun & { gateway?: Gateway } & Pick<
    ProcessExit,
    "answer" | "supervised" | "agent" | "warning"
  >;

export interface Prepared {
  services: Services;
  request: SandboxRequest;
  host: Host;
  network: CallNetworkPolicy;
  settings: Settings;
  call: CallOptions;
  authorization: Authorization;
}

export async function runFresh(
  { services, settings, request, host, network }: Prepared,
  streams: Streams,
): Promise<Started> {
  if (request.level > 1) await requireProof(host);
  const gateway = await attachGateway(request, network);
  try {
    gateway?.beginCall(network);
    const run = await runInSandbox(host, request, streams, {
      pool: services.runs.prestarted,
      limits: settings,
    });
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
export function canStayUp({ request, settings }: Prepared): boolean {
  const { level, dryRun, permissions } = request;
  return settings.warmSandboxes > 0 && backendFor(level).canStayUp && !dryRun && !writesHost(permissions);
}

/**
 * Whom a warm sandbox serves. A swarm's agent often makes one call, so a sandbox of its own would never be used again.
 * Such agents share, unless the tool keeps its memory between calls or is given an agent's grants.
 */
function ownerOf({ call, authorization: { caller, workload, account } }: Prepared) {
  const keepsNothing = workload.kind !== "mcp" && !workload.tool?.reuse && !account.hasGrants;
  return keepsNothing && caller.actor.swarm !== undefined ? { isSwarm: true } : call.agent;
}

export function slotOf(name: string, prepared: Prepared): Slot {
  const { request, host, network } = prepared;
  const { folder: _, ...shape } = request;
  const variables = request.permissions.env.map((name) => host.env[name]);
  const secrets = Object.keys(network.secretValues);
  return {
    tool: JSON.stringify([request.skill?.root, name, ownerOf(prepared)]),
    key: JSON.stringify([
      shape,
      variables,
      secrets,
      network.registries?.files,
      network.askAboutHost !== undefined,
      network.metering?.readsTunnels === true,
      host.cwd,
      host.bubblewrap,
      host.workspaceMode,
      viewStamp(host, request),
    ]),
  };
}

export async function startWorker(
  { services, request: fresh, host, network }: Prepared,
  { command, mode }: { command: string[]; mode: WorkerMode },
): Promise<WarmSandbox | undefined> {
  await requireProof(host);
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

/** Makes one call at a leased worker. `released` is called once the worker has been given back. */
export async function callWorker(
  { network, authorization: { workload, isStillAllowed } }: Prepared,
  lease: Lease,
  call: () => Promise<SandboxRun>,
  released: () => void,
): Promise<Started> {
  const { worker, gateway } = lease;
  const release = (): void => {
    gateway?.endCall();
    lease.release(workload.kind === "mcp" || workload.tool?.reuse ? isStillAllowed : undefined);
    released();
  };
  try {
    gateway?.beginCall(network);
    const run = await call();
    return {
      ...run,
      gateway,
      dispose() {
        release();
        return run.dispose();
      },
    };
  } catch (error) {
    worker.end();
    release();
    throw error;
  }
}
