// The audit entries of a run.

import { appendAudit, redact } from "../audit/index.js";
import type { CordonError } from "../errors.js";
import { parseJson, stringifyJson } from "../json.js";
import { itemsBeyond, type Permissions, spell } from "../policy/index.js";
import type { Context } from "./context.js";
import type { Job } from "./jobs/job.js";
import type { Receipt } from "./receipt.js";

const PREVIEW_CHARACTERS = 300;
export const LOGGED_PATHS = 50;

/** Redaction comes first: a secret cut in half would no longer be recognised. */
const preview = (value: unknown): string => stringifyJson(redact(value)).slice(0, PREVIEW_CHARACTERS);

export function logStart(
  context: Context,
  id: string,
  job: Job,
  permissions: Permissions,
  level: number,
): Promise<void> {
  const details = {
    ...(job.tool ? { tool: job.tool.name, input: preview(parseJson(job.stdin)) } : { command: job.command }),
    ...(job.exchange && { tool: job.exchange.request.tool, input: preview(job.exchange.request.input) }),
    digest: job.digest,
    project: context.project,
    level,
    permissions: itemsBeyond(permissions).map(spell),
  };
  return appendAudit(
    context.store,
    { event: "execution_started", skill: job.skill?.name, runId: id, details },
    context.now(),
  );
}

export async function logReceipt(context: Context, receipt: Receipt): Promise<void> {
  const { id, skill, ok, exitCode, usage, sandbox, applied, changes, held, denials, error } = receipt;
  const details = {
    ok,
    exitCode,
    error: error?.code,
    digest: receipt.digest,
    ...(context.trial ? { trial: true } : { project: context.project }),
    usage,
    sandbox,
    applied,
    changeCount: changes.length,
    changes: changes.slice(0, LOGGED_PATHS),
    held: held.slice(0, LOGGED_PATHS),
    denials: denials.map(({ fix: _, ...denial }) => denial),
  };
  await appendAudit(
    context.store,
    { event: "execution_completed", skill: skill ?? undefined, runId: id, details },
    context.now(),
  );
  if (!ok && context.afterSetback) receipt.warnings.push(...(await context.afterSetback(skill)));
}

export function logRefusal(
  context: Context,
  id: string,
  skill: string | undefined,
  error: CordonError,
): Promise<void> {
  const event = error.refused ? "execution_refused" : "execution_failed";
  return appendAudit(
    context.store,
    { event, skill, runId: id, details: { code: error.code, message: error.message } },
    context.now(),
  );
}
