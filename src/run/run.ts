// One run, from its authorization to its receipt. Nothing in `run/` decides a permission or reads an approval.

import { join } from "node:path";
import type { AskAboutHost, CallNetworkPolicy } from "../egress/index.js";
import { toCordonError } from "../errors.js";
import { type Outcome, PrestartPool, RunClock, removeTree } from "../sandbox/index.js";
import { type Authorization, useAuthorization } from "./authorization.js";
import { type Execution, type Exit, eventsOfType, type RunEvent } from "./events.js";
import { recoverWorkspaces, removeOwnFolders, runFolder } from "./folders.js";
import { keepHomeFiles } from "./home-output.js";
import { prepareHttpOperation } from "./http-operation.js";
import { keepReceipt } from "./kept-receipts.js";
import { receiptFrom } from "./make-receipt.js";
import { withModelCharge } from "./metering.js";
import { prepareProcess } from "./process.js";
import type { Receipt } from "./receipt.js";
import { markRegistries, registriesFor } from "./registries.js";
import { sweep } from "./retention.js";
import { RunLog } from "./run-log.js";
import { emit, type Services, track } from "./services.js";
import { connectToOwnServer } from "./serving/records.js";
import { outputInTmp } from "./tmp-paths.js";
import { WorkerPool } from "./worker-pool.js";
import type { Workload } from "./workload.js";

export class Run implements AsyncDisposable {
  readonly #services: Services;
  readonly #authorization: Authorization;
  readonly #log: RunLog;
  readonly #events: RunEvent[] = [];
  readonly #clock = new RunClock();
  /** The latest question about a host. They are asked one at a time. */
  #question?: Promise<unknown>;
  #execution?: Execution;
  #hasSpawned = false;

  constructor(services: Services, authorization: Authorization) {
    this.#services = services;
    this.#authorization = authorization;
    this.#log = new RunLog(services, authorization);
  }

  /** Starts the authorized workload, once. `exited` resolves when the call has ended; a server may still be running. */
  spawn(workload: Workload): { exited: Promise<Exit> } {
    return { exited: this.#orFail(() => this.#execute(workload)) };
  }

  /** Applies the run's changes, writes its log entry and charges its budget. */
  finish(exit: Exit): Promise<Receipt> {
    return this.#orFail(async () => {
      const { id, host, caller, workload, account, settings } = this.#authorization;
      const services = this.#services;
      if (exit.kind === "process") {
        const inTmp = outputInTmp(this.#authorization, exit);
        const changeReport = await exit.sandbox.applyChanges(inTmp.more);
        const keptIn = join(services.cordonHome, "output", `${id}-home`);
        const homeFiles = keepHomeFiles(exit, host, keptIn, workload);
        await this.#emit({ type: "changes-applied", changeReport, homeFiles, inTmp });
        track(services, sweep(services, caller, settings, changeReport.storedBytes));
        await this.#lookForPackages(exit.sandbox.outcome);
      }
      const receipt = receiptFrom(this.#authorization, this.#events);
      const asked = eventsOfType(this.#events, "host-asked").map((event) => event.asked);
      if (asked.length > 0) receipt.asked = asked;
      await this.#emit({ type: "finished", receipt });
      for (const { kind, target, fix, credential } of receipt.denials.filter(({ guess }) => !guess)) {
        const who = workload.skill ? `The skill ${workload.skill.name}` : "A command";
        caller.parent?.noteDenial(
          `${who} was denied ${kind}${credential ? " of credentials" : ""}: ${target}. ${fix}`,
        );
      }
      if (!receipt.ok && !workload.trial)
        receipt.warnings.push(
          ...(await emit(services, { type: "run-failed", caller, skill: receipt.skill })),
        );
      return keepReceipt(
        services,
        caller,
        await account.capAndCharge(withModelCharge(receipt, this.#authorization)),
      );
    });
  }

  /** Frees what the run used. The caller need not wait for that, unless it is about to remove a trial's folders. */
  async [Symbol.asyncDispose](): Promise<void> {
    const { id, workload, permissions } = this.#authorization;
    const services = this.#services;
    const exit = this.#execution?.exit;
    if (exit?.kind === "process" && exit.supervised?.ports && !exit.supervised.joined) return;
    // A live run that gave no result may still have changes on record, or be about to.
    const mayHaveChanges = this.#hasSpawned && (permissions.serve || workload.kind === "agent");
    const sandbox = this.#execution?.dispose() ?? (mayHaveChanges || removeTree(runFolder(services, id)));
    const { inTmp } = eventsOfType(this.#events, "changes-applied")[0] ?? {};
    const leftInTmp = inTmp !== undefined && (inTmp.error !== undefined || inTmp.warnings.length > 0);
    const freed = track(services, Promise.all([sandbox, removeOwnFolders(services, id, leftInTmp)]));
    if (workload.trial) await freed;
  }

  #emit(event: RunEvent): Promise<void> {
    if (event.type !== "connection") this.#events.push(event);
    return this.#log.write(event);
  }

  async #execute(workload: Workload): Promise<Exit> {
    if (workload !== this.#authorization.workload || this.#hasSpawned)
      throw new Error("a run starts its own workload, once");
    this.#hasSpawned = true;
    const [services, authorization] = [this.#services, this.#authorization];
    const { permissions, secretValues, settings, caller, host } = authorization;
    const ownRun = { id: authorization.id, root: workload.skill?.root ?? null, project: caller.project };
    const network: CallNetworkPolicy = {
      ...{ permissions, secretValues, deniedHosts: settings.deniedHosts, env: caller.env },
      registries: permissions.registries && workload.kind !== "http" ? await registriesFor(host) : undefined,
      metering: authorization.metering,
      onConnection: (connection) => this.#emit({ type: "connection", connection }),
      connectBeside: permissions.serve && ((port) => connectToOwnServer(services, ownRun, port)),
      askAboutHost: authorization.askAboutHost && this.#pausingFor(authorization.askAboutHost),
    };
    const recovered = await recoverWorkspaces(services).catch(() => []);
    for (const text of recovered) await this.#emit({ type: "warning", text });
    const start =
      workload.kind === "http"
        ? prepareHttpOperation(services, authorization, workload, network, this.#clock)
        : await prepareProcess(services, authorization, workload, network, this.#clock);
    await this.#emit({ type: "started", workload });
    this.#execution = await start();
    const { exit, gateway } = this.#execution;
    if (exit.kind === "process" && exit.sandbox.outcome.stoppedBy === undefined) {
      const signals = [services.closing, authorization.call.signal ?? []].flat();
      await gateway?.finishUploads(exit.sandbox.warm === true, signals);
    }
    const made =
      (exit.kind === "process" ? exit.supervised?.connections : undefined) ?? gateway?.endCall() ?? [];
    await authorization.metering?.ledger.settled();
    const lacksRegistries = exit.kind === "process" && !permissions.registries;
    const connections = lacksRegistries ? await markRegistries(host, made) : made;
    await this.#emit({ type: "exited", exit, connections });
    // Ending the call withdrew any open question, and an answer that came just before must be in the receipt.
    await this.#question;
    return exit;
  }

  /** Advice that cannot be worked out must not cost the run its receipt. */
  async #lookForPackages({ exitCode, stoppedBy, signalled }: Outcome): Promise<void> {
    if (exitCode === 0 || stoppedBy || signalled) return;
    const missing = await this.#authorization.findMissingPackages().catch(() => undefined);
    if (missing) await this.#emit({ type: "packages-missing", missing });
  }

  /** Stops the run's clock during each question, and keeps the answer for the receipt. */
  #pausingFor(ask: AskAboutHost): AskAboutHost {
    return (host, signal) => {
      const answered = this.#clock.pausedFor(async () => {
        const answer = await ask(host, signal);
        const { target, pattern } = host;
        const asked = { target, permission: `network=${pattern}`, answer: answer ?? "none" } as const;
        // An agent's asker is called whether or not anyone is there, and its denial says all there is to say.
        if (answer || this.#authorization.workload.kind !== "agent")
          await this.#emit({ type: "host-asked", asked });
        return answer;
      });
      this.#question = track(this.#services, answered).catch(() => {});
      return answered;
    };
  }

  /** A run that gives no receipt still settles its budget and ends its part of the log. */
  async #orFail<T>(work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (thrown) {
      const error = toCordonError(thrown);
      await this.#authorization.account.settleWithoutReceipt(this.#execution !== undefined).catch(() => {});
      await this.#emit({ type: "failed", error });
      throw error;
    }
  }
}

/** Opens runs, and holds the sandboxes that stay up between them. */
export class Runner {
  readonly workers = new WorkerPool();
  readonly prestarted = new PrestartPool();
  readonly #services: () => Services;

  constructor(services: () => Services) {
    this.#services = services;
  }

  async open(authorization: Authorization): Promise<Run> {
    useAuthorization(authorization);
    return new Run(this.#services(), authorization);
  }
}
