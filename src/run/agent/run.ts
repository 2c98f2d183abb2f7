// Runs an agent in a live sandbox. The caller's own process supervises it.
import { AGENT_EGRESS_LIMITS, type CallNetworkPolicy, type Gateway } from "../../egress/index.js";
import { messageOf } from "../../errors.js";
import { requireProof, runAttached, type Streams } from "../../sandbox/index.js";
import { allowLine } from "../denials/observed.js";
import { attachGateway } from "../network.js";
import type { Prepared, Started } from "../sandboxes.js";
import type { AgentWorkload } from "../workload.js";
import { type AgentPart, type AgentRun, PARTS } from "./parts.js";
import { AgentRecord } from "./record.js";

/** The receipt may be hours away, so a denied host is noted at once. */
function forLongRun(
  network: CallNetworkPolicy,
  workload: AgentWorkload,
  record: AgentRecord,
): CallNetworkPolicy {
  return {
    ...network,
    limits: { ...AGENT_EGRESS_LIMITS, ...network.limits },
    async onConnection(connection) {
      const { outcome, target, pattern } = connection;
      const fix = pattern ? ` To allow it: ${allowLine(workload, `network=${pattern}`)}` : "";
      if (outcome === "denied") record.note(`A connection to ${target} was denied.${fix}`, true);
      await network.onConnection?.(connection);
    },
  };
}

export async function runAgent(
  prepared: Prepared,
  workload: AgentWorkload,
  streams: Streams,
): Promise<Started> {
  const { services, authorization, request, network, host } = prepared;
  await requireProof(host);
  const warnings: string[] = [];
  const warn = (text: string): void => void warnings.push(text);
  const record = new AgentRecord(services, authorization, workload);
  const stop = (reason: string): void => record.stop(reason);
  const run: AgentRun = { services, authorization, workload, request, network, stop, warn };
  const parts: AgentPart[] = [];
  let gateway: Gateway | undefined;
  try {
    for (const start of [...PARTS, ...workload.parts]) parts.push(await start(run));
    run.network = forLongRun(run.network, workload, record);
    request.additions.unshift(...parts.flatMap(({ additions = [] }) => additions));
    gateway = await attachGateway(request, run.network);
    gateway?.beginCall(run.network);
    record.publishPorts(request);
    const { changeReport, ...sandbox } = await runAttached(host, request, {
      ...streams,
      ...workload.streams,
      signals: [...(streams.signals ?? []), record.stopped],
      onHeld: (path) =>
        record.note(`${JSON.stringify(path)} was moved out of the workspace, and is held back.`, true),
      onNote: (text) => record.note(text, true),
    });
    const stoppedFor = record.end({ changeReport, ...sandbox });
    return {
      ...{ ...sandbox, gateway, agent: { warnings, stoppedFor } },
      applyChanges: async () => changeReport,
      dispose: async () => gateway?.close(),
    };
  } catch (error) {
    gateway?.close();
    record.discard();
    throw error;
  } finally {
    for (const part of parts.toReversed()) {
      try {
        await part.end?.();
      } catch (error) {
        warn(messageOf(error));
      }
    }
  }
}
