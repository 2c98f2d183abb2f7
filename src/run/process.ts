// Runs a workload's process: in a warm sandbox where one can serve the call, and in a fresh one otherwise.
import { setTimeout as sleep } from "node:timers/promises";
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
  SERVER_EXIT_MS,
  type Streams,
  viewStamp,
  Worker,
  type WorkerMode,
} from "../sandbox/index.js";
import type { Authorization } from "./authorization.js";
import { workerCommand } from "./command-line.js";
import type { Execution } from "./events.js";
import { newRunId, runFolder } from "./folders.js";
import type { ServerSession } from "./mcp-server.js";
import { attachGateway } from "./network.js";
import { sandboxRequestFor } from "./sandbox-request.js";
import { type Services, track } from "./services.js";
import { temporaryFolderTime } from "./stray-output.js";
import type { Slot, WarmSandbox } from "./worker-pool.js";
import type { CallOptions, McpWorkload, ProcessWorkload, ServerAnswer, ToolWorkload } from "./workload.js";

/** Starting a process holds the host up, so a spent worker is replaced once its caller has the answer. */
const REPLACE_AFTER_MS = 2;

type Started = SandboxRun & { gateway?: Gateway; answer?: ServerAnswer };

interface Prepared {
  services: Services;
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
function canStayUp({ request, settings }: Prepared): boolean {
  const { level, dryRun, permissions } = request;
  return settings.warmSandboxes > 0 && backendFor(level).canStayUp && !dryRun && !writesHost(permissions);
}

function slotOf(name: string, { request, host, network, call }: Prepared): Slot {
  const { folder: _, ...shape } = request;
  const variables = request.permissions.env.map((name) => host.env[name]);
  const secrets = Object.keys(network.secretValues);
  return {
    tool: JSON.stringify([request.skill?.root, name, call.agent]),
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
async function callWorker(
  { network }: Prepared,
  lease: WarmSandbox & { release(): void },
  call: () => Promise<SandboxRun>,
  released: () => void,
): Promise<Started> {
  const { worker, gateway } = lease;
  const release = (): void => {
    gateway?.endCall();
    lease.release();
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

async function runTool(
  prepared: Prepared,
  { tool, input, trial }: ToolWorkload,
  given: Streams,
): Promise<Started> {
  const { services, settings, request } = prepared;
  const { workers } = services.runs;
  const streams = { ...given, stdin: input, isInput: true };
  // A worker's /tmp is emptied between calls, so it cannot be one that lasts.
  if (!streams.result || trial || request.scratchFolder || !canStayUp(prepared))
    return runFresh(prepared, streams);
  const slot = slotOf(tool.name, prepared);
  const start = () => startWorker(prepared, workerCommand(request.command, tool));
  const lease = (workers.repeats(slot) || tool.reuse) && (await workers.acquire(slot, settings, start));
  if (!lease) return runFresh(prepared, streams);
  const replace = () =>
    lease.worker.usable ||
    track(
      services,
      sleep(REPLACE_AFTER_MS).then(() => workers.prepare(slot, settings, start)),
    );
  return callWorker(prepared, lease, () => lease.worker.call(streams), replace);
}

/** A server's stdout is its side of the session, so only its stderr is passed on. */
const streamsFor = (server: ServerSession, streams: Streams): Streams => ({
  ...streams,
  onOutput: (name, chunk) => (name === "stdout" ? server.receive(chunk) : streams.onOutput?.(name, chunk)),
});

async function runServerOnce(
  prepared: Prepared,
  workload: McpWorkload,
  given: Streams,
  server: ServerSession,
): Promise<Started> {
  const overdue = new AbortController();
  const answered = server.ask(workload).finally(() => {
    server.stdin.end();
    setTimeout(() => overdue.abort(), SERVER_EXIT_MS).unref();
  });
  const streams = {
    ...streamsFor(server, given),
    stdin: server.stdin,
    signals: [...(given.signals ?? []), overdue.signal],
  };
  const run = await runFresh(prepared, streams).finally(() => server.close());
  return { ...run, answer: { lingered: overdue.signal.aborted, ...(await answered) } };
}

async function runServer(prepared: Prepared, workload: McpWorkload, streams: Streams): Promise<Started> {
  const { ServerSession } = await import("./mcp-server.js");
  const { services, settings, request, call } = prepared;
  const once = () => runServerOnce(prepared, workload, streams, new ServerSession());
  if (workload.trial || call.fresh || !canStayUp(prepared)) return once();

  const { workers } = services.runs;
  const slot = slotOf("", prepared);
  const endTurn = await workers.takeTurn(slot);
  workers.repeats(slot);
  const lease = await workers.acquire(slot, settings, async () => {
    const warm = await startWorker(prepared, { command: request.command, mode: "server" });
    const server = new ServerSession();
    if (warm) server.stdin.pipe(warm.worker.stdin);
    return warm && { ...warm, server };
  });
  if (lease?.server === undefined) return once().finally(endTurn);
  const { worker, server } = lease;
  const answered = server.ask(workload);
  const ask = () =>
    worker.call(streamsFor(server, streams), answered).finally(() => worker.usable || server.close());
  return { ...(await callWorker(prepared, lease, ask, endTurn)), answer: await answered };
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
  const prepared = { services, request, host, network, settings, call };
  const result = workload.tool?.function !== undefined;
  const streams = {
    result,
    // A model is shown only the ends of a long output. An entry point's stdout is its result, and is parsed whole.
    endsSuffice: caller.channel === "mcp" && (result || workload.tool === undefined),
    onOutput: account.holdsOutput ? undefined : call.onOutput,
    signals: [services.closing, call.signal ?? []].flat(),
  };
  function start(): Promise<Started> {
    if (workload.kind === "tool") return runTool(prepared, workload, streams);
    if (workload.kind === "mcp") return runServer(prepared, workload, streams);
    return runFresh(prepared, { ...streams, stdin: workload.stdin });
  }
  return async () => {
    const tmpReadyAt = temporaryFolderTime(request);
    const { gateway, answer, ...sandbox } = await start();
    return {
      exit: { kind: "process", sandbox, request, tmpReadyAt, answer },
      gateway,
      dispose: sandbox.dispose,
    };
  };
}
