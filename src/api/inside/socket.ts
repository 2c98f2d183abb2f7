// The socket on which an agent's supervisor takes commands from inside its sandbox.
import { once } from "node:events";
import { closeSync, openSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import { CordonError } from "../../errors.js";
import { type InsideCommand, serveConnection } from "./connection.js";

/** @limit `cordon` commands at once inside, with MCP servers and hooks */
const MAX_COMMANDS = 64;

function refuseOneTooMany({ stderr }: InsideCommand): Promise<number> {
  const { message, fix } = new CordonError(
    "LIMIT_EXCEEDED",
    `${MAX_COMMANDS} of this agent's cordon commands are already running.`,
    { fix: "Wait for one to end, and run it again." },
  );
  stderr.write(`error ${message}\n  fix ${fix}\n`);
  return Promise.resolve(2);
}

/** Listens on `socket` in the folder. Gives the function that cancels the commands in progress and waits for them. */
export async function listenIn(
  folder: string,
  run: (command: InsideCommand) => Promise<number>,
): Promise<() => Promise<void>> {
  const open = new Map<Socket, Promise<unknown>>();
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    const served = serveConnection(socket, open.size < MAX_COMMANDS ? run : refuseOneTooMany);
    open.set(
      socket,
      served.finally(() => open.delete(socket)),
    );
  });
  server.maxConnections = 2 * MAX_COMMANDS;
  // A socket's path may have only 107 bytes, and Cordon's folder can be anywhere.
  const descriptor = openSync(folder, "r");
  await once(server.listen(`/proc/self/fd/${descriptor}/socket`), "listening");
  return async () => {
    server.close();
    closeSync(descriptor);
    for (const socket of open.keys()) socket.destroy();
    await Promise.all(open.values());
  };
}
