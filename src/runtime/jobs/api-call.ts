// Calls a tool of an OpenAPI skill. It holds no code, so the host sends its request, under the same policy.

import { type Api, type Gateway, loadApi, Refusal } from "../../egress/index.js";
import { CordonError, messageOf } from "../../errors.js";
import { parseJson } from "../../json.js";
import type { Permissions } from "../../policy/index.js";
import type { Tool } from "../../skill/index.js";
import type { Context } from "../context.js";
import { connectionDenials, forReceipt } from "../denials/network.js";
import { allowLine, type Denial } from "../denials/observed.js";
import { endConnections, gatewayFor, type RunTerms } from "../network.js";
import { MAX_RESULT_DEPTH, nestsTooDeep, type Receipt } from "../receipt.js";
import { logReceipt, logStart } from "../run-log.js";
import type { CallOptions, Job } from "./job.js";

type ApiJob = Extract<Job, { tool: Tool }>;

export const isApiJob = (job: Job): job is ApiJob & { tool: { language: "openapi" } } =>
  job.tool?.language === "openapi";

interface ApiRun {
  id: string;
  reference?: string;
  call: CallOptions;
  permissions: Permissions;
  terms: RunTerms;
  level: number;
  warnings: string[];
}

type Answer = Partial<Awaited<ReturnType<Api["call"]>>> & { thrown?: unknown };

function explain(thrown: unknown, [denial]: Denial[]): CordonError {
  if (thrown instanceof CordonError) return thrown;
  if (thrown instanceof Refusal && denial)
    return new CordonError("NETWORK_DENIED", `${thrown.message}.`, { fix: denial.fix });
  return new CordonError("RUN_FAILED", `The request failed: ${messageOf(thrown)}.`, {
    fix: "Check the API's address and your connection, then try again.",
  });
}

/** Sends the request, and gives up at the time limit or when the call is cancelled. */
async function send(context: Context, job: ApiJob, run: ApiRun, gateway: Gateway): Promise<Answer> {
  const { call, permissions } = run;
  const { timeoutSeconds } = permissions.limits;
  const [api, egress] = await Promise.all([loadApi(context.cordonHome, job.skill), gateway.egress()]);
  const stop = new AbortController();
  // A lookup or a handshake in progress takes no signal, so the call does not wait for one.
  const stopped = new Promise<never>((_, reject) => stop.signal.addEventListener("abort", reject));
  const cancel = (): void =>
    stop.abort(new CordonError("CANCELLED", "The call was cancelled.", { fix: "Run it again." }));
  const timer = setTimeout(() => {
    const message = `The API did not finish answering in ${timeoutSeconds} s.`;
    const fix = allowLine(run, `timeoutSeconds=${Math.ceil(timeoutSeconds * 2)}`);
    stop.abort(new CordonError("LIMIT_EXCEEDED", message, { fix }));
  }, timeoutSeconds * 1000);
  const signals = [context.closing.signal, ...(call.signal ? [call.signal] : [])];
  for (const signal of signals) signal.addEventListener("abort", cancel);
  if (signals.some(({ aborted }) => aborted)) cancel();
  try {
    const input = parseJson<Record<string, unknown>>(job.stdin);
    const sent = api.call(job.tool.name, { egress, permissions, input, signal: stop.signal });
    const answer = await Promise.race([stopped, sent]);
    if (!nestsTooDeep(answer.result)) return answer;
    throw new CordonError("LIMIT_EXCEEDED", `The API's reply is over ${MAX_RESULT_DEPTH} levels deep.`, {
      fix: "Ask for less.",
    });
  } catch (thrown) {
    return { thrown: stop.signal.reason ?? thrown };
  } finally {
    clearTimeout(timer);
    for (const signal of signals) signal.removeEventListener("abort", cancel);
  }
}

/** The gate's last steps, run and record, for an approved operation. */
export async function callApiTool(context: Context, job: ApiJob, run: ApiRun): Promise<Receipt> {
  const { skill, tool } = job;
  const { id, permissions, terms, level, warnings } = run;
  if (run.call.dryRun && tool.category !== "read") {
    const message = `${tool.name} changes data at the API, which a dry run cannot hold back.`;
    throw new CordonError("BAD_INPUT", message, { fix: "Leave out --dry-run." });
  }
  await logStart(context, id, job, permissions, level);
  const started = performance.now();
  const gateway = gatewayFor(terms);
  gateway.beginCall(terms);
  const answer = await send(context, job, run, gateway);
  const wallMs = Math.round(performance.now() - started);
  const connections = await endConnections(terms, gateway);

  const denials = connectionDenials(run, connections);
  const error = answer.result ? answer.error : explain(answer.thrown, denials);
  const receipt: Receipt = {
    ...{ id, ok: !error, skill: skill.name, tool: tool.name, digest: skill.digest, exitCode: error ? 1 : 0 },
    ...{ output: answer.result ?? null, stdout: "", stderr: "" },
    ...{ changes: [], applied: true, held: [], discarded: [] },
    denials,
    connections: connections.map(forReceipt),
    usage: { wallMs, peakMemoryMb: 0 },
    permissions,
    sandbox: { backend: "openapi", level, workspace: "direct", limitsBy: "watcher" },
    warnings,
    error: error?.toJSON(),
  };
  await logReceipt(context, receipt);
  return receipt;
}
