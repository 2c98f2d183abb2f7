import { Socket } from "node:net";
import type { LauncherMessage, LauncherRequest } from "./launcher.js";
import { receiveDescriptor } from "./libc.js";

/** The host's end of its talk with the launcher: lines of JSON, and beside them the sockets that some announce. */
export class Control {
  readonly socket: Socket;
  private readonly listeners: ((message: LauncherMessage) => void)[] = [];

  constructor(
    lines: number,
    private readonly handed: number,
  ) {
    this.socket = new Socket({ fd: lines, readable: true, writable: true });
    let unfinished = "";
    // A launcher that has gone fails a write, and `close` says so.
    this.socket.on("error", () => {});
    this.socket.on("data", (chunk) => {
      const received = `${unfinished}${chunk}`.split("\n");
      unfinished = received.pop() ?? "";
      for (const line of received) for (const listener of this.listeners) listener(JSON.parse(line));
    });
  }

  onMessage(listener: (message: LauncherMessage) => void): void {
    this.listeners.push(listener);
  }

  send(request: LauncherRequest): void {
    if (this.socket.writable) this.socket.write(`${JSON.stringify(request)}\n`);
  }

  /** The descriptor of the socket that the present message announces. */
  takeSocket(): number | undefined {
    return receiveDescriptor(this.handed);
  }
}
