import { once } from "node:events";
import { connect } from "node:net";
import { expect, test, vi } from "vitest";
import { WebSocket } from "ws";
import { startWebSocketServer } from "../support/websocket-server.js";
import { startProxy } from "./support.js";

const VALUE = "decoy-7f3a9c";

/** A client that asks the proxy for a full `ws://` address, with no tunnel, at a server that gets a secret. */
async function connected(onWebSocket, { hasSecret = true, limits = {} } = {}) {
  const server = await startWebSocketServer({ onWebSocket });
  const { port, egress } = await startProxy({
    network: [server.host],
    ...(hasSecret && {
      secrets: { KEY: { hosts: [server.host], query: "key" } },
      secretValues: { KEY: VALUE },
    }),
    limits,
  });
  const key = egress.placeholders.KEY;
  const url = `ws://${server.host}/live?key=${key}`;
  const client = new WebSocket(url, ["chat"], {
    createConnection: () => connect(port, "127.0.0.1"),
    finishRequest: (request) => Object.assign(request, { path: url }).end(),
  });
  const events = [];
  for (const name of ["message", "ping"]) client.on(name, (data) => events.push(`${name} ${data}`));
  const closed = once(client, "close").then(([status, reason]) => [status, String(reason)]);
  await once(client, "open");
  return { server, client, key, events, closed, egress };
}

test("every kind of frame is masked, across fragments, and compression is not negotiated", async () => {
  const { server, client, key, events, closed } = await connected((socket) => {
    socket.send(`é ${VALUE.slice(0, 5)}`, { fin: false });
    socket.ping(VALUE.repeat(10));
    socket.send(VALUE.slice(5));
    socket.send(Buffer.from(VALUE));
    socket.close(4001, `${VALUE}${"é".repeat(55)}`);
  });
  expect(await closed).toEqual([4001, `${key}${"é".repeat(42)}`]);
  expect(events).toEqual([`ping ${key.repeat(10).slice(0, 125)}`, `message é ${key}`, `message ${key}`]);
  expect([client.protocol, client.extensions]).toEqual(["chat", ""]);
  expect(server.requests).toMatchObject([{ url: `/live?key=${VALUE}` }]);
});

test.each([true, false])("large messages pass both ways, with a secret: %s", async (hasSecret) => {
  const echo = (socket) => socket.on("message", (data) => socket.send(data));
  const { client, closed } = await connected(echo, { hasSecret });
  const large = Buffer.alloc(3 * 2 ** 20, "\xff\x00z", "latin1");
  client.send(large);
  expect(large.equals((await once(client, "message"))[0])).toBe(true);
  expect(client.extensions).toBe(hasSecret ? "" : "permessage-deflate");
  client.close();
  expect(await closed).toEqual([1005, ""]);
});

test.each([
  [1009, (socket) => socket.send(VALUE.repeat(100))],
  [1002, (_socket, request) => request.socket.write(`\xc1\x0c${VALUE}`, "latin1")],
])("a message that cannot be checked is withheld, with status %i", async (status, onWebSocket) => {
  const { events, closed } = await connected(onWebSocket, { limits: { messageBytes: 1000 } });
  expect(await closed).toEqual([status, expect.stringContaining("Cordon cannot check")]);
  expect(events).toEqual([]);
});

test.each(["the call ends", "the client vanishes", "it is idle"])("both ends close when %s", async (how) => {
  const ended = vi.fn();
  const limits = how === "it is idle" ? { idleMs: 1000 } : {};
  const { client, closed, egress } = await connected((socket) => socket.on("close", ended), { limits });
  if (how === "the call ends") egress.endCall();
  if (how === "the client vanishes") client.terminate();
  expect(await closed).toEqual([1006, ""]);
  await vi.waitFor(() => expect(ended).toHaveBeenCalled(), 10_000);
});
