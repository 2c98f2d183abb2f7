// Keeps a connection to a model open between calls, as the client would, so that no handshake delays the next one.
import type { Socket } from "node:net";

/** Less than the five seconds after which many servers close a connection. */
const KEEP_MS = 4000;

interface Idle {
  key: string;
  socket: Socket;
  stopWatching(): void;
}

export class IdleConnections {
  readonly #idle = new Set<Idle>();

  take(key: string): Socket | undefined {
    const found = [...this.#idle].findLast((idle) => idle.key === key && !idle.socket.destroyed);
    found?.stopWatching();
    return found?.socket;
  }

  /** Whatever the server sends meanwhile answers no request, so it ends the connection. */
  keep(key: string, socket: Socket): void {
    const drop = (): void => {
      idle.stopWatching();
      socket.destroy();
    };
    const timer = setTimeout(drop, KEEP_MS).unref();
    const stopWatching = (): void => {
      this.#idle.delete(idle);
      clearTimeout(timer);
      socket.off("data", drop).off("end", drop).off("close", drop);
    };
    const idle = { key, socket, stopWatching };
    this.#idle.add(idle);
    socket.setTimeout(0).removeAllListeners("timeout");
    socket.on("data", drop).on("end", drop).on("close", drop).resume();
  }
}
