import { Server, Socket } from "node:net";
import type { Loopback } from "../request.js";
import type { Control } from "./control.js";

/** Joins the launcher's listeners, and its way of connecting inside the sandbox, to whoever asked for them. */
export function attachLoopback(control: Control, loopback: Loopback): void {
  const waiting = new Map<number, (socket?: Socket) => void>();
  let asked = 0;
  control.onMessage((message) => {
    if (message.event === "listener") {
      const fd = control.takeSocket();
      if (fd !== undefined)
        loopback.accept(new Server().listen({ fd, exclusive: true }).unref(), message.port);
    } else if (message.event === "dialled") {
      const fd = message.connected ? control.takeSocket() : undefined;
      waiting.get(message.id)?.(
        fd === undefined ? undefined : new Socket({ fd, readable: true, writable: true }),
      );
      waiting.delete(message.id);
    }
  });
  control.socket.on("close", () => {
    for (const answer of waiting.values()) answer();
  });
  loopback.dialWith(async (port) => {
    if (!control.socket.writable) return undefined;
    const id = ++asked;
    control.socket.write(`${JSON.stringify({ dial: port, id })}\n`);
    return new Promise((resolve) => waiting.set(id, resolve));
  });
}
