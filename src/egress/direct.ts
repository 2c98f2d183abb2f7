// Connections that programs make with no proxy setting. Process 1 of the sandbox hands over the other end of each.
import { createSocket, type Socket as UdpSocket } from "node:dgram";
import type { Socket } from "node:net";
import {
  canonicalHost,
  formatTarget,
  isLoopback,
  localhostGrants,
  type Permissions,
  type Target,
} from "../policy/index.js";
import type { Egress } from "./egress.js";
import { EGRESS_LIMITS } from "./limits.js";
import { NAME_SERVER, Names } from "./names.js";

type Answer = (connected: boolean) => void;

const OWN_ADDRESSES = ["127.0.0.1", "[::1]", "0.0.0.0", "[::]", NAME_SERVER.address];

export class DirectConnections {
  readonly #names = new Names();
  readonly #clients = new Set<Socket>();
  /** The ports for which any address of the machine itself is called `localhost`. */
  readonly #localhostPorts: Set<number | undefined>;
  /** The targets that have answered before. */
  readonly #reachable = new Set<string>();
  #queries?: UdpSocket;

  constructor(
    private readonly network: Permissions["network"],
    private readonly egress: () => Promise<Egress>,
  ) {
    const named = localhostGrants(network).filter(({ host }) => host === "localhost");
    this.#localhostPorts = new Set(named.map(({ port }) => port));
  }

  /** The program's `connect` call waits until `answer` has been called. */
  connect(client: Socket, address: string, port: number, answer: Answer): void {
    let isAnswered = false;
    const answerOnce: Answer = (connected) => {
      if (!isAnswered) answer(connected);
      isAnswered = true;
    };
    client.allowHalfOpen = true;
    // The tunnel's two pipelines add most of ten listeners.
    client.setMaxListeners(0).on("error", () => client.destroy());
    client.on("close", () => {
      this.#clients.delete(client);
      answerOnce(false);
    });
    if (this.#clients.add(client).size > 2 * EGRESS_LIMITS.connections) return void client.destroy();
    const isQuery = address === NAME_SERVER.address && port === NAME_SERVER.port;
    const served = isQuery
      ? this.#answerQueries(client, answerOnce)
      : this.#tunnel(client, this.#targetOf(address, port), answerOnce);
    served.catch(() => client.destroy());
  }

  /** Answers the DNS queries that come to a UDP socket. */
  serveNames(fd: number): void {
    const socket = createSocket("udp4").bind({ fd, exclusive: true });
    this.#queries = socket.unref().on("error", () => {});
    socket.on("message", (query, { port, address }) => {
      import("./name-server.js")
        .then(({ answerQuery }) => socket.send(answerQuery(this.#names, query), port, address))
        .catch(() => {});
    });
  }

  close(): void {
    this.#queries?.close();
    this.#queries = undefined;
    for (const client of this.#clients) client.destroy();
  }

  async #answerQueries(client: Socket, answer: Answer): Promise<void> {
    answer(true);
    await (await import("./name-server.js")).serveQueries(this.#names, client.unref());
  }

  #targetOf(address: string, port: number): Target {
    const host = this.#names.nameAt(address) ?? canonicalHost(address) ?? address;
    const isNamed = localhostGrants(this.network).some(
      (grant) => grant.host === host && (grant.port ?? port) === port,
    );
    if (isNamed || !OWN_ADDRESSES.includes(host)) return { host, port };
    // A client that is given `localhost` tries ::1 and then 127.0.0.1, which must not count as two targets.
    if (host !== "127.0.0.1") this.#localhostPorts.add(port);
    return { host: this.#localhostPorts.has(port) ? "localhost" : host, port };
  }

  /**
   * A call that waits holds up its whole thread, also in a program that makes many connections at once. So it waits
   * only for a target's first answer, and not for long. A connection that fails after that is closed.
   */
  async #tunnel(client: Socket, target: Target, answer: Answer): Promise<void> {
    const egress = await this.egress();
    if (client.destroyed) return;
    const key = formatTarget(target);
    const stopWaiting = (): void => void (egress.isAsking(target) || answer(true));
    if (this.#reachable.has(key)) answer(true);
    const timer = setInterval(stopWaiting, EGRESS_LIMITS.connectMs).unref();
    client.once("close", () => clearInterval(timer));
    egress.accept(client, target, (connected) => {
      clearInterval(timer);
      this.#reachable[connected && !isLoopback(target.host) ? "add" : "delete"](key);
      answer(connected);
    });
  }
}
