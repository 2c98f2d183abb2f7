// Writes a run's events to the audit log as they happen.

import { type AuditEvent, appendAudit, type EventName, redact } from "../audit/index.js";
import type { CordonError } from "../errors.js";
import { parseJson, stringifyJson } from "../json.js";
import { formatPermission, permissionsNotCoveredBy } from "../policy/index.js";
import type { Authorization } from "./authorization.js";
import { ConnectionLog } from "./connection-log.js";
import { isOnCredentials } from "./denials/observed.js";
import type { RunEvent } from "./events.js";
import type { Receipt } from "./receipt.js";
import type { Services } from "./services.js";
import type { Workload } from "./workload.js";

const PREVIEW_CHARACTERS = 300;
export const LOGGED_PATHS = 50;

/** Redaction comes first: a secret cut in half would no longer be recognised. */
const preview = (value: unknown): string => stringifyJson(redact(value)).slice(0, PREVIEW_CHARACTERS);

function whatStarted(workload: Workload): object {
  if (workload.tool) return { tool: workload.tool.name, input: preview(parseJson(workload.input)) };
  const { command } = workload;
  if (workload.kind === "agent") return { command, agent: workload.name };
  return workload.kind === "mcp"
    ? { command, tool: workload.serverTool, input: preview(workload.input) }
    : { command };
}

function whatFinished({
  ok,
  exitCode,
  error,
  digest,
  usage,
  sandbox,
  applied,
  changes,
  held,
  denials,
  serving,
  joined,
}: Receipt): object {
  return {
    ...{ ok, exitCode, error: error?.code, digest, usage, sandbox, applied, serving, joined },
    changeCount: changes.length,
    changes: changes.slice(0, LOGGED_PATHS),
    held: held.slice(0, LOGGED_PATHS),
    denials: denials.map(({ fix: _, ...denial }) => denial),
  };
}

/** For a run that was refused or could not go on. If the log itself is what failed, `error` already says so. */
export function logFailure(
  services: Services,
  labels: Pick<AuditEvent, "runId" | "skill" | "actor">,
  { refused, code, message }: CordonError,
): Promise<void> {
  const event = refused ? "execution_refused" : "execution_failed";
  return appendAudit(services.store, { event, ...labels, details: { code, message } }, services.now()).catch(
    () => {},
  );
}

export class RunLog {
  readonly #services: Services;
  readonly #authorization: Authorization;
  readonly #connections: ConnectionLog;

  constructor(services: Services, authorization: Authorization) {
    this.#services = services;
    this.#authorization = authorization;
    this.#connections = new ConnectionLog(
      services,
      authorization.id,
      authorization.workload,
      authorization.caller.actor,
    );
  }

  async write(event: RunEvent): Promise<void> {
    const { id: runId, workload, permissions, settings, caller } = this.#authorization;
    const services = this.#services;
    const { project, actor } = caller;
    const labels = { skill: workload.skill?.name, runId, actor };
    const append = (name: EventName, details: object) =>
      appendAudit(services.store, { event: name, ...labels, details }, services.now());
    switch (event.type) {
      case "started":
        return append("execution_started", {
          ...{ ...whatStarted(event.workload), digest: workload.digest, project, level: settings.level },
          permissions: permissionsNotCoveredBy(permissions).map(formatPermission),
        });
      case "connection":
        return this.#connections.add(event.connection);
      case "exited":
        if (event.exit.kind === "process" && event.exit.supervised) return;
        return this.#connections.finish(event.connections);
      case "finished":
        // Each has an entry of its own, since a long list in the last entry is cut short.
        for (const { kind, target } of event.receipt.denials.filter(isOnCredentials))
          await append("credential_attempt", { kind, target });
        return append("execution_completed", {
          ...whatFinished(event.receipt),
          ...(workload.trial ? { trial: true } : { project }),
        });
      case "failed":
        return logFailure(services, labels, event.error);
    }
  }
}
