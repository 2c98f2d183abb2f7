// The host's half of guest/network.pl.
import { Server, Socket } from "node:net";
import type { Loopback } from "../request.js";
import type { Control } from "./control.js";

const addressOf = (hex: string): string =>
  hex.length === 8 ? Buffer.from(hex, "hex").join(".") : hex.replace(/.{4}(?!$)/g, "$&:");

/** Joins the launcher's listeners and connections to whoever asked for them. */
export function attachLoopback(control: Control, loopback: Loopback): void {
  const waiting = new Map<number, (socket?: Socket) => void>();
  let asked = 0;
  const takeConnection = (): Socket | undefined => {
    const fd = control.takeSocket();
    return fd === undefined ? undefined : new Socket({ fd, readable: true, writable: true });
  };
  control.onMessage((message) => {
    if (message.event === "listener" || message.event === "nameServer") {
      const fd = control.takeSocket();
      if (fd === undefined) return;
      if (message.event === "nameServer") loopback.serveNames(fd);
      else loopback.accept(new Server().listen({ fd, exclusive: true }).unref(), message.port);
    } else if (message.event === "dialled") {
      const socket = message.connected ? takeConnection() : undefined;
      waiting.get(message.id)?.(socket);
      waiting.delete(message.id);
    } else if (message.event === "connect") {
      const answer = (connected: boolean): void => control.send({ answer: message.id, connected });
      const socket = takeConnection();
      if (socket) loopback.connect(socket, addressOf(message.hex), message.port, answer);
      else answer(false);
    } else if (message.event === "listening") loopback.onListening(message.port);
  });
  control.socket.on("close", () => {
    for (const answer of waiting.values()) answer();
  });
  loopback.dialWith(async (port) => {
    if (!control.socket.writable) return undefined;
    const id = ++asked;
    control.send({ dial: port, id });
    return new Promise((resolve) => waiting.set(id, resolve));
  });
}
