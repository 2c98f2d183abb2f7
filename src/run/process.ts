// Runs a workload's process: in a warm sandbox where one can serve the call, and in a fresh one otherwise.
import { setTimeout as sleep } from "node:timers/promises";
import type { CallNetworkPolicy } from "../egress/index.js";
import type { RunClock, Streams } from "../sandbox/index.js";
import type { Authorization } from "./authorization.js";
import { workerCommand } from "./command-line.js";
import { withheldSettingWarnings } from "./denials/variables.js";
import type { Execution } from "./events.js";
import { sandboxRequestFor } from "./sandbox-request.js";
import {
  callWorker,
  canStayUp,
  type Prepared,
  runFresh,
  type Started,
  slotOf,
  startWorker,
} from "./sandboxes.js";
import { type Services, track } from "./services.js";
import { runApart, runServing } from "./serving/join.js";
import { mayServe } from "./serving/start.js";
import { privateFoldersTime } from "./stray-output.js";
import type { ProcessWorkload, ToolWorkload } from "./workload.js";

/** Starting a process holds the host up, so a spent worker is replaced once its caller has the answer. */
const REPLACE_AFTER_MS = 2;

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
  const lease = (workers.noteCall(slot) || tool.reuse) && (await workers.acquire(slot, settings, start));
  if (!lease) return runFresh(prepared, streams);
  const replace = () =>
    lease.worker.usable ||
    track(
      services,
      sleep(REPLACE_AFTER_MS).then(() => workers.prepare(slot, settings, start)),
    );
  return callWorker(prepared, lease, () => lease.worker.call(streams), replace);
}

/** Gathers what the workload needs, and gives the function that starts it and waits for its end. */
export async function prepareProcess(
  services: Services,
  authorization: Authorization,
  workload: ProcessWorkload,
  network: CallNetworkPolicy,
  clock: RunClock,
): Promise<() => Promise<Execution>> {
  const { caller, call, host, settings, account } = authorization;
  const request = await sandboxRequestFor(services, authorization, workload);
  const prepared = { services, request, host, network, settings, call, authorization };
  if (call.onWarning) for (const text of withheldSettingWarnings(authorization)) call.onWarning(text);
  const result = workload.tool?.function !== undefined;
  const streams = {
    result,
    clock,
    // A model is shown only the ends of a long output. An entry point's stdout is its result, and is parsed whole.
    endsSuffice: caller.channel === "mcp" && (result || workload.tool === undefined),
    onOutput: account.holdsOutput ? undefined : call.onOutput,
    signals: [services.closing, call.signal ?? []].flat(),
  };
  async function start(): Promise<Started> {
    if (workload.kind === "agent")
      return (await import("./agent/run.js")).runAgent(prepared, workload, streams);
    if (workload.kind !== "mcp" && mayServe(authorization))
      return runServing(prepared, { ...streams, stdin: workload.tool ? workload.input : workload.stdin });
    return runApart(prepared, async (prepared) => {
      if (workload.kind === "tool") return runTool(prepared, workload, streams);
      if (workload.kind === "mcp")
        return (await import("./server-call.js")).callServer(prepared, workload, streams);
      return runFresh(prepared, { ...streams, stdin: workload.stdin });
    });
  }
  return async () => {
    const readyAt = privateFoldersTime(request);
    const { gateway, answer, supervised, agent, warning, ...sandbox } = await start();
    return {
      exit: { kind: "process", sandbox, request, readyAt, answer, supervised, agent, warning },
      gateway,
      dispose: sandbox.dispose,
    };
  };
}
