// The supervisor's side of a skill's later commands: it runs in its own sandbox those that are allowed the same.
import type { Server } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { type AskAboutHost, type Connection, connectionKey } from "../../egress/index.js";
import { toCordonError } from "../../errors.js";
import { hashJson } from "../../hash.js";
import { type Addition, type LiveRun, RunClock, runJoined } from "../../sandbox/index.js";
import { CallerLink } from "./caller-link.js";
import { listenIn, type SocketChannel } from "./channel.js";
import type { Assignment, FromSupervisor } from "./messages.js";
import type { PublishedPort } from "./records.js";

/**
 * How long a command that left processes behind waits for one of them to listen, so that its receipt has the
 * address.
 * @limit Waiting for a server's first port
 */
export const FIRST_PORT_MS = 2_000;

/**
 * Stands for all that an assignment may reach. Processes in one sandbox can use each other's rights, so two commands
 * share one only if this is equal. It names what it leaves out, so that a field which is added later counts.
 */
export function accessOf({ request, network, host, digest, metering }: Assignment): string {
  const {
    folder: _folder,
    command: _command,
    outputFolder: _output,
    additions,
    permissions,
    ...view
  } = request;
  const { timeoutSeconds: _time, outputMb: _size, ...limits } = permissions.limits;
  const { env: _callers, permissions: _same, ...policy } = network;
  // A tool's function gets other search paths than a command, and the same folders.
  const added = additions.map(({ searchPaths: _paths, ...addition }) => addition);
  return hashJson([
    { ...view, digest, policy, project: host.project, userHome: host.userHome },
    { ...permissions, limits },
    // The proxy cannot tell the commands apart, so under a cap they must have one payer.
    metering?.readsTunnels ? [metering.scope, metering.payer.agent, metering.payer.taskId ?? null] : null,
    added.filter((addition) => Object.keys(addition).length > 0),
    permissions.env.map((name) => host.env[name] ?? null),
  ]);
}

function connectionsSince(before: Connection[], now: Connection[]): Connection[] {
  const counts = new Map(before.map((one) => [connectionKey(one), one.count]));
  return now
    .map((one) => ({ ...one, count: one.count - (counts.get(connectionKey(one)) ?? 0) }))
    .filter(({ count }) => count > 0);
}

/** The run that later commands join. */
export interface Hosting {
  run: LiveRun;
  connections(): Connection[];
  /** What its proxy brought into its sandbox. */
  additions: Addition[];
  ports: PublishedPort[];
}

interface Guest {
  caller: CallerLink;
  clock: RunClock;
  mayAsk: boolean;
  held: string[];
  onPort(): void;
}

export class LaterCommands {
  readonly #access: string;
  readonly #guests = new Set<Guest>();
  readonly #replies = new Set<Promise<unknown>>();
  #server?: Server;

  /** Call it before the proxy is added to the request. */
  constructor(first: Assignment) {
    this.#access = accessOf(first);
  }

  listen(folder: string, hosting: Hosting): void {
    this.#server = listenIn(folder, (channel) => void this.#serve(channel, hosting));
  }

  /** Takes no more commands, and resolves when each that it took has had its answer. */
  async close(): Promise<void> {
    this.#server?.close();
    await Promise.all(this.#replies);
  }

  onHeld(path: string): void {
    for (const { held } of this.#guests) held.push(path);
  }

  onPort(): void {
    for (const guest of this.#guests) guest.onPort();
  }

  /** The proxy cannot tell the run's processes apart, so the latest caller who can answer is asked. */
  readonly askAboutHost: AskAboutHost = async (host, signal) => {
    const guest = [...this.#guests].findLast(({ mayAsk }) => mayAsk);
    return guest?.clock.pausedFor(() => guest.caller.askAboutHost(host, signal));
  };

  async #serve(channel: SocketChannel, hosting: Hosting): Promise<void> {
    const caller = new CallerLink(channel);
    const assignment = await caller.assignment;
    const reply = this.#answer(caller, assignment, hosting)
      .catch((error): FromSupervisor => ({ type: "failed", error: toCordonError(error).toJSON() }))
      .then((answer) => {
        caller.release();
        return caller.send(answer);
      });
    this.#replies.add(reply);
    await reply;
    this.#replies.delete(reply);
    channel.disconnect();
  }

  async #answer(caller: CallerLink, assignment: Assignment, hosting: Hosting): Promise<FromSupervisor> {
    const { run, additions, ports } = hosting;
    const apart = (): FromSupervisor => ({
      type: "apart",
      isOver: run.isOver(),
      hasUnixSocket: run.sandbox.launched.later?.hasUnixSocket() === true,
    });
    if (!assignment.mayJoin || run.isOver() || accessOf(assignment) !== this.#access) return apart();
    const { host, request, mayAskAboutHosts: mayAsk } = assignment;
    const guest: Guest = { caller, mayAsk, clock: new RunClock(), held: [], onPort() {} };
    const newPort = new Promise<void>((resolve) => (guest.onPort = resolve));
    const before = hosting.connections();
    this.#guests.add(guest);
    try {
      const joined = await runJoined(
        run,
        host,
        { ...request, additions: [...request.additions, ...additions] },
        {
          ...{ ...assignment.streams, stdin: caller.stdin, clock: guest.clock, signals: [caller.cancelled] },
          onOutput: (stream, chunk) => caller.write(stream, chunk),
          settled: () => Promise.race([newPort, sleep(FIRST_PORT_MS)]),
          heldSince: () => guest.held,
        },
      );
      if (joined === undefined) return apart();
      const { hasLeftovers, ...result } = joined;
      const connections = connectionsSince(before, hosting.connections());
      return {
        type: "returned",
        result: { ...result, connections, ports: hasLeftovers ? ports : undefined },
      };
    } finally {
      this.#guests.delete(guest);
    }
  }
}
