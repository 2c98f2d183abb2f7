// Calls a tool of an OpenAPI skill. It holds no code, so the host sends its request, under the same policy.

import { type CallNetworkPolicy, type Gateway, loadApi } from "../egress/index.js";
import { CordonError } from "../errors.js";
import { parseJson } from "../json.js";
import type { RunClock } from "../sandbox/index.js";
import type { Authorization } from "./authorization.js";
import { allowLine } from "./denials/observed.js";
import type { Execution, HttpExit } from "./events.js";
import { gatewayFor } from "./network.js";
import { MAX_RESULT_DEPTH, nestsTooDeep } from "./receipt.js";
import type { Services } from "./services.js";
import type { HttpWorkload } from "./workload.js";

/** Sends the request, and gives up at the time limit or when the call is cancelled. */
async function send(
  services: Services,
  { call, permissions }: Authorization,
  workload: HttpWorkload,
  gateway: Gateway,
  clock: RunClock,
): Promise<Omit<HttpExit, "kind" | "wallMs">> {
  const { timeoutSeconds } = permissions.limits;
  const [api, egress] = await Promise.all([loadApi(services.cordonHome, workload.skill), gateway.egress()]);
  const stop = new AbortController();
  // A lookup or a handshake in progress takes no signal, so the call does not wait for one.
  const stopped = new Promise<never>((_, reject) => stop.signal.addEventListener("abort", reject));
  const cancel = (): void =>
    stop.abort(new CordonError("CANCELLED", "The call was cancelled.", { fix: "Run it again." }));
  const cancelTimeout = clock.after(timeoutSeconds * 1000, () => {
    const message = `The API did not finish answering in ${timeoutSeconds} s.`;
    const fix = allowLine(workload, `timeoutSeconds=${Math.ceil(timeoutSeconds * 2)}`);
    stop.abort(new CordonError("LIMIT_EXCEEDED", message, { fix }));
  });
  const signals = [services.closing, ...(call.signal ? [call.signal] : [])];
  for (const signal of signals) signal.addEventListener("abort", cancel);
  if (signals.some(({ aborted }) => aborted)) cancel();
  try {
    const input = parseJson<Record<string, unknown>>(workload.input);
    const sent = api.call(workload.tool.name, { egress, permissions, input, signal: stop.signal });
    const answer = await Promise.race([stopped, sent]);
    if (!nestsTooDeep(answer.result)) return answer;
    throw new CordonError("LIMIT_EXCEEDED", `The API's reply is over ${MAX_RESULT_DEPTH} levels deep.`, {
      fix: "Ask for less.",
    });
  } catch (thrown) {
    return { thrown: stop.signal.reason ?? thrown };
  } finally {
    cancelTimeout();
    for (const signal of signals) signal.removeEventListener("abort", cancel);
  }
}

/** Checks the operation, and gives the function that sends it. */
export function prepareHttpOperation(
  services: Services,
  authorization: Authorization,
  workload: HttpWorkload,
  network: CallNetworkPolicy,
  clock: RunClock,
): () => Promise<Execution> {
  const { name, category } = workload.tool;
  if (authorization.call.dryRun && category !== "read") {
    const message = `${name} changes data at the API, which a dry run cannot hold back.`;
    throw new CordonError("BAD_INPUT", message, { fix: "Leave out --dry-run." });
  }
  return async () => {
    const started = performance.now();
    const gateway = gatewayFor(network);
    gateway.beginCall(network);
    const answer = await send(services, authorization, workload, gateway, clock);
    return {
      exit: { kind: "http", ...answer, wallMs: Math.round(performance.now() - started) },
      gateway,
      dispose: async () => {},
    };
  };
}
