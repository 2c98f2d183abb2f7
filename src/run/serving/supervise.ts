// Holds one run that may stay up, in a process of its own: its sandbox, its proxy, its ports, its log and its record.
import { appendFileSync, existsSync, openSync, rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { appendAudit, type EventName, redactedStart, valuesToMask } from "../../audit/index.js";
import type { AskAboutHost, CallNetworkPolicy, Connection, Gateway } from "../../egress/index.js";
import { messageOf, toCordonError } from "../../errors.js";
import { type LiveResult, RunClock, runLive } from "../../sandbox/index.js";
import { ConnectionLog } from "../connection-log.js";
import { allowLine, isOnCredentials } from "../denials/observed.js";
import type { RunMetering } from "../metering.js";
import { attachGateway } from "../network.js";
import { LOGGED_PATHS } from "../run-log.js";
import type { Services } from "../services.js";
import type { CallerLink } from "./caller-link.js";
import { endingOf, laterDenials } from "./ending.js";
import { FIRST_PORT_MS, LaterCommands } from "./later-commands.js";
import type { Assignment } from "./messages.js";
import { PortPublisher } from "./ports.js";
import {
  connectToOwnServer,
  createRecord,
  type ServingRecord,
  saveRecord,
  servingFile,
  stopRequest,
} from "./records.js";

/**
 * The sweep of old runs takes a folder that is older than this for abandoned.
 * @limit A server's life
 */
const MAX_HOURS = 24;
const POLL_MS = { stopFile: 100, consent: 2_000 };
const MAX_ACTION_CHARACTERS = 200;
/** @limit Cordon's notes in a server's log */
const MAX_NOTES = 2_000;

export class Supervisor {
  readonly #record: ServingRecord;
  readonly #log: number;
  readonly #stop = new AbortController();
  readonly #clock = new RunClock();
  readonly #ports = new PortPublisher();
  readonly #connections: ConnectionLog;
  readonly #later: LaterCommands;
  readonly #noted = new Set<string>();
  #onPort = (): void => {};
  #isBackground = false;

  constructor(
    private readonly services: Services,
    private readonly assignment: Assignment,
    private readonly caller: CallerLink,
    private readonly metering?: RunMetering,
  ) {
    const { id, skill, host, request } = assignment;
    const masked = valuesToMask(request.permissions.env, host.env);
    this.#record = {
      ...{ id, skill: skill?.name ?? null, root: skill?.root ?? null, project: host.project },
      action: redactedStart(assignment.action, MAX_ACTION_CHARACTERS, masked),
      ...{ pid: process.pid, startedAt: services.now().toISOString(), ports: [] },
    };
    this.#later = new LaterCommands(assignment);
    createRecord(services, this.#record);
    this.#log = openSync(servingFile(services, id, "log"), "a", 0o600);
    this.#connections = new ConnectionLog(services, id, assignment, assignment.actor);
  }

  /** Ends the run. The first reason is the one that is reported. */
  stop(reason: string): void {
    this.#stop.abort(reason);
  }

  /** Resolves when the run has ended and is on record. */
  async run(isStillAllowed: () => Promise<boolean>): Promise<void> {
    const { services, assignment, caller } = this;
    const { id, host, request } = assignment;
    const timers = this.#watchForEnd(isStillAllowed);
    let gateway: Gateway | undefined;
    let onRecord = (): void => {};
    const recorded = new Promise<void>((resolve) => (onRecord = resolve));
    let connections: Connection[] | undefined;
    try {
      const network = this.#networkPolicy();
      const given = request.additions.length;
      gateway = await attachGateway(request, network);
      gateway?.beginCall(network);
      this.#publishPorts();
      const firstPort = new Promise<void>((resolve) => (this.#onPort = resolve));
      const signals = [caller.cancelled, this.#stop.signal];
      const run = await runLive(host, request, {
        ...{ ...assignment.streams, stdin: caller.stdin, clock: this.#clock },
        signals,
        onOutput: (stream, chunk) => {
          this.#write(chunk);
          return caller.write(stream, chunk);
        },
        onHeld: (path) => {
          this.#note(`${JSON.stringify(path)} was moved out of the workspace, and is held back.`);
          this.#later.onHeld(path);
        },
        onNote: (text) => this.#note(text),
        settled: () => Promise.race([firstPort, sleep(FIRST_PORT_MS)]),
      });
      // A failure is handled where the end is awaited.
      run.ended.catch(() => {});
      const returned = await run.returned;
      if (returned) {
        this.#isBackground = true;
        caller.release();
        const { ports } = this.#record;
        const soFar = (): Connection[] => connections ?? gateway?.connectionsSoFar() ?? [];
        // A command that ends the run returns once that is on record, so that `cordon ps` agrees with it.
        const ended = recorded.then(() => run.ended);
        ended.catch(() => {});
        this.#later.listen(servingFile(services, id, ""), {
          ...{ run: { ...run, ended }, ports, connections: soFar },
          additions: request.additions.slice(given),
        });
        await caller.send({ type: "returned", result: { ...returned, connections: soFar(), ports } });
      }
      const ended = await run.ended;
      this.#ports.close();
      if (ended.outcome.stoppedBy === undefined) await gateway?.finishUploads(false, signals);
      connections = gateway?.endCall() ?? [];
      await this.#connections.finish(connections);
      if (returned) await this.#recordEnd(ended, connections);
      else await caller.send({ type: "returned", result: { ...ended, connections } });
    } catch (thrown) {
      const error = toCordonError(thrown).toJSON();
      const ending = { time: services.now().toISOString(), reason: error.message, error };
      if (!this.#isBackground) await caller.send({ type: "failed", error });
      else
        saveRecord(services, { ...this.#record, ended: { ...ending, changes: [], held: [], warnings: [] } });
    } finally {
      for (const timer of timers) clearTimeout(timer);
      this.#ports.close();
      gateway?.close();
      onRecord();
      await this.#later.close();
      await this.metering?.ledger.settled();
      // The caller has all the output of a run that never went on without it.
      if (!this.#isBackground) rmSync(servingFile(services, id, ""), { recursive: true, force: true });
    }
  }

  #watchForEnd(isStillAllowed: () => Promise<boolean>): NodeJS.Timeout[] {
    const { id, root } = this.#record;
    const checkFiles = (): void => {
      const reason = stopRequest(this.services, id);
      if (reason) this.stop(reason);
    };
    const checkConsent = async (): Promise<void> => {
      if (root !== null && !existsSync(root)) this.stop("Its skill was removed.");
      else if (!(await isStillAllowed().catch(() => false)))
        this.stop("Its skill's permissions were withdrawn.");
    };
    return [
      setInterval(checkFiles, POLL_MS.stopFile),
      setInterval(checkConsent, POLL_MS.consent),
      setTimeout(
        () => this.stop(`It had run for ${MAX_HOURS} hours, the most that a run may.`),
        MAX_HOURS * 3_600_000,
      ),
    ];
  }

  #networkPolicy(): CallNetworkPolicy {
    const { services, assignment, caller } = this;
    const ask: AskAboutHost = (host, signal) =>
      this.#isBackground
        ? this.#later.askAboutHost(host, signal)
        : this.#clock.pausedFor(() => caller.askAboutHost(host, signal));
    return {
      ...assignment.network,
      metering: this.metering,
      askAboutHost: assignment.mayAskAboutHosts ? ask : undefined,
      connectBeside: (port) => connectToOwnServer(services, this.#record, port),
      onConnection: (connection) => {
        const { outcome, target, pattern } = connection;
        const fix = pattern ? ` To allow it next time: ${allowLine(assignment, `network=${pattern}`)}` : "";
        if (outcome === "denied") this.#note(`A connection to ${target} was denied.${fix}`);
        return this.#connections.add(connection);
      },
    };
  }

  #publishPorts(): void {
    this.#ports.attachTo(this.assignment.request, (port) => {
      this.#publish(port).catch((error) =>
        this.#note(`Port ${port} was not published: ${messageOf(error)}.`),
      );
    });
  }

  async #publish(port: number): Promise<void> {
    const published = await this.#ports.publish(port);
    if (published === undefined) return;
    this.#record.ports.push(published);
    saveRecord(this.services, this.#record);
    this.#note(`Port ${port} is at ${published.url}`);
    this.#onPort();
    this.#later.onPort();
    await this.#audit("port_published", { port, hostPort: published.hostPort }).catch(() => {});
  }

  async #recordEnd(result: LiveResult, connections: Parameters<typeof laterDenials>[2]): Promise<void> {
    const { services, assignment } = this;
    const { signal } = this.#stop;
    const denials = laterDenials(assignment, result, connections);
    const ended = endingOf(
      result,
      denials,
      signal.aborted ? String(signal.reason) : undefined,
      services.now(),
    );
    for (const { kind, target, fix } of denials)
      this.#note(`Denied ${kind}: ${JSON.stringify(target)}. ${fix}`);
    this.#write(`[cordon] ${ended.reason}\n`);
    saveRecord(services, { ...this.#record, ended });
    for (const { kind, target } of denials.filter(isOnCredentials))
      await this.#audit("credential_attempt", { kind, target });
    const { changes, held } = result.changeReport;
    await this.#audit("background_ended", {
      ...{ reason: ended.reason, usage: result.outcome.usage, project: assignment.host.project },
      ...{
        changeCount: changes.length,
        changes: changes.slice(0, LOGGED_PATHS),
        held: held.slice(0, LOGGED_PATHS),
      },
      denials: denials.map(({ fix: _, ...denial }) => denial),
    });
  }

  #audit(event: EventName, details: object): Promise<void> {
    const { services, assignment } = this;
    const entry = {
      event,
      skill: assignment.skill?.name,
      runId: assignment.id,
      actor: assignment.actor,
      details,
    };
    return appendAudit(services.store, entry, services.now());
  }

  #note(text: string): void {
    if (this.#noted.has(text) || this.#noted.size >= MAX_NOTES) return;
    this.#noted.add(text);
    this.#write(`[cordon] ${text}\n`);
  }

  #write(bytes: string | Buffer): void {
    try {
      appendFileSync(this.#log, bytes);
    } catch (error) {
      this.stop(`Its log could not be written: ${messageOf(error)}.`);
    }
  }
}
