// What other processes see of an agent's run: its entry in `cordon ps`, its ports, its notes and its way to be stopped.
import { appendFileSync, rmSync } from "node:fs";
import { type Actor, appendAudit, redactedStart, valuesToMask } from "../../audit/index.js";
import { messageOf, orUndefined } from "../../errors.js";
import type { LiveResult, SandboxRequest } from "../../sandbox/index.js";
import type { Authorization } from "../authorization.js";
import type { Services } from "../services.js";
import { endingOf } from "../serving/ending.js";
import { PortPublisher } from "../serving/ports.js";
import {
  createRecord,
  type ServingRecord,
  saveRecord,
  servingFile,
  stopRequest,
} from "../serving/records.js";
import type { AgentWorkload } from "../workload.js";

const POLL_MS = { stopFile: 200, consent: 2_000 };
const MAX_ACTION_CHARACTERS = 200;
/** @limit Cordon's notes in an agent's log */
const MAX_NOTES = 2_000;

export class AgentRecord {
  readonly #services: Services;
  readonly #record: ServingRecord;
  readonly #actor: Actor;
  readonly #stop = new AbortController();
  readonly #ports = new PortPublisher();
  readonly #timers: NodeJS.Timeout[];
  readonly #noted = new Set<string>();
  readonly #onNote?: (text: string) => void;

  constructor(
    services: Services,
    { id, host, permissions, isStillAllowed, caller }: Authorization,
    agent: AgentWorkload,
  ) {
    this.#services = services;
    this.#actor = caller.actor;
    this.#onNote = agent.streams.onNote;
    this.#record = {
      ...{ id, skill: agent.holder.name, root: agent.holder.root, project: host.project, agent: agent.name },
      action: redactedStart(agent.action, MAX_ACTION_CHARACTERS, valuesToMask(permissions.env, host.env)),
      ...{ pid: process.pid, startedAt: services.now().toISOString(), ports: [] },
    };
    createRecord(services, this.#record);
    this.#log("");
    const checkFiles = (): void => {
      const reason = stopRequest(services, id);
      if (reason) this.stop(reason);
    };
    // A store that is busy for a moment is no reason to end hours of work.
    const checkConsent = async (): Promise<void> => {
      if (!(await isStillAllowed().catch(() => true))) this.stop("Its permissions were withdrawn.");
    };
    this.#timers = [setInterval(checkFiles, POLL_MS.stopFile), setInterval(checkConsent, POLL_MS.consent)];
  }

  get stopped(): AbortSignal {
    return this.#stop.signal;
  }

  stop(reason: string): void {
    this.#stop.abort(reason);
  }

  /** Tells `cordon logs` once, and the caller too unless it is `onlyLogged`. The agent's own output is not kept. */
  note(text: string, onlyLogged = false): void {
    if (this.#noted.has(text) || this.#noted.size >= MAX_NOTES) return;
    this.#noted.add(text);
    this.#log(`[cordon] ${text}\n`);
    if (!onlyLogged) this.#onNote?.(text);
  }

  publishPorts(request: SandboxRequest): void {
    this.#ports.attachTo(request, (port) => {
      this.#publish(port).catch((error) => this.note(`Port ${port} was not published: ${messageOf(error)}.`));
    });
  }

  /** Gives the reason for which Cordon was told to stop the run, if it was. */
  end(result: LiveResult): string | undefined {
    this.#close();
    const asked = this.stopped.aborted ? String(this.stopped.reason) : undefined;
    const { exitCode, stoppedBy, failure } = result.outcome;
    const ended = endingOf(result, [], asked, this.#services.now());
    if (!asked && !failure)
      ended.reason =
        stoppedBy && stoppedBy !== "cancel"
          ? `It was stopped at its limit on ${stoppedBy}.`
          : `The agent exited with code ${exitCode}.`;
    this.#log(`[cordon] ${ended.reason}\n`);
    // Only `cordon ps` reads it, so a full disk must not cost the run its receipt.
    orUndefined(() => saveRecord(this.#services, { ...this.#record, ended }));
    return asked;
  }

  discard(): void {
    this.#close();
    rmSync(servingFile(this.#services, this.#record.id, ""), { recursive: true, force: true });
  }

  #close(): void {
    for (const timer of this.#timers) clearInterval(timer);
    this.#ports.close();
  }

  async #publish(port: number): Promise<void> {
    const published = await this.#ports.publish(port);
    if (published === undefined) return;
    const [services, { id: runId, ports }] = [this.#services, this.#record];
    ports.push(published);
    saveRecord(services, this.#record);
    const text = `Port ${port} is at ${published.url}`;
    // A server prints its own address, which is right unless the number had to change.
    this.note(text, published.hostPort === port);
    const entry = {
      event: "port_published" as const,
      runId,
      actor: this.#actor,
      details: { port, hostPort: published.hostPort },
    };
    await appendAudit(services.store, entry, services.now()).catch(() => {});
  }

  #log(text: string): void {
    orUndefined(() =>
      appendFileSync(servingFile(this.#services, this.#record.id, "log"), text, { mode: 0o600 }),
    );
  }
}
