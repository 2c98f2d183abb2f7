// Makes the ports on which a sandbox listens reachable on the machine's loopback, and nowhere else.
import { once } from "node:events";
import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import { EGRESS_LIMITS } from "../../egress/index.js";
import { systemCodeOf } from "../../errors.js";
import type { SandboxRequest } from "../../sandbox/index.js";
import type { PublishedPort } from "./records.js";

/** @limit Published ports; more stay private */
export const MAX_PORTS = 32;
/** Programs trust whatever listens below this, since only root can. */
const FIRST_UNPRIVILEGED_PORT = 1024;
const MAX_TRIES = 8;

export class PortPublisher {
  readonly #asked = new Set<number>();
  readonly #servers: Server[] = [];
  readonly #sockets = new Set<Socket>();
  #isClosed = false;
  /** Connects to a port inside the sandbox. */
  dial?: (port: number) => Promise<Socket | undefined>;

  /** Call it once the request has its gateway. `onListening` is told of each port on which a program inside listens. */
  attachTo({ additions }: SandboxRequest, onListening: (port: number) => void): void {
    const addition = additions.find(({ loopback }) => loopback);
    const loopback = addition?.loopback;
    if (!addition || !loopback) return;
    addition.loopback = {
      ...loopback,
      dialWith: (dial) => {
        this.dial = dial;
        loopback.dialWith(dial);
      },
      onListening(port) {
        loopback.onListening(port);
        onListening(port);
      },
    };
  }

  /** Gives nothing for a port that is already published. It throws if the port cannot be. */
  async publish(port: number): Promise<PublishedPort | undefined> {
    if (this.#asked.has(port)) return undefined;
    if (this.#asked.add(port).size > MAX_PORTS) throw new Error(`a run may publish ${MAX_PORTS} ports`);
    for (let tries = 1, wanted = port < FIRST_UNPRIVILEGED_PORT ? 0 : port; ; tries++, wanted = 0) {
      const servers: Server[] = [];
      try {
        const hostPort = await this.#listen(servers, port, wanted, "127.0.0.1");
        // `localhost` is both addresses, so a port counts as free only if no other program has it on either.
        await this.#listen(servers, port, hostPort, "::1").catch((error: unknown) => {
          if (systemCodeOf(error) === "EADDRINUSE") throw error;
        });
        this.#servers.push(...servers);
        if (this.#isClosed) this.close();
        return { port, hostPort, url: `http://localhost:${hostPort}` };
      } catch (error) {
        for (const server of servers) server.close();
        if (tries >= MAX_TRIES) throw error;
      }
    }
  }

  close(): void {
    this.#isClosed = true;
    for (const server of this.#servers.splice(0)) server.close();
    for (const socket of this.#sockets) socket.destroy();
  }

  async #listen(servers: Server[], port: number, hostPort: number, address: string): Promise<number> {
    const server = createServer(
      { allowHalfOpen: true, noDelay: true },
      (client) => void this.#join(client, port),
    );
    server.maxConnections = EGRESS_LIMITS.connections;
    await once(server.listen(hostPort, address), "listening");
    // A failed accept costs one client, and must not end the supervisor.
    servers.push(server.on("error", () => {}));
    return (server.address() as AddressInfo).port;
  }

  async #join(client: Socket, port: number): Promise<void> {
    this.#sockets.add(client.on("error", () => {}).on("close", () => this.#sockets.delete(client)));
    const inside = await this.dial?.(port);
    if (inside === undefined || client.destroyed) {
      inside?.destroy();
      return void client.destroy();
    }
    inside.allowHalfOpen = true;
    inside.setNoDelay().on("error", () => client.destroy());
    client.on("close", () => inside.destroySoon());
    client.pipe(inside).pipe(client);
  }
}
