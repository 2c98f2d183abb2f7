import { once } from "node:events";
import { createServer as createHttpServer } from "node:http";
import { createServer } from "node:net";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { TLSSocket } from "node:tls";
import { onTestFinished } from "vitest";
import { createAuthority } from "../../src/egress/authority.js";
import { scratchFolder } from "./scratch.js";

/** Listens on a free loopback port until the current test ends, and returns the port. */
export async function listenOnLoopback(server) {
  const sockets = new Set();
  server.on("connection", (socket) => sockets.add(socket.on("error", () => {})));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return server.address().port;
}

/** A certificate authority such as a company has, and the variable by which a user trusts it. */
export async function companyAuthority() {
  const authority = await createAuthority();
  const file = join(scratchFolder({ "ca.pem": authority.certificate }), "ca.pem");
  return { ...authority, env: { SSL_CERT_FILE: file } };
}

export function echo(request, response) {
  const { method, url, headers, body } = request;
  response.setHeader("content-type", "application/json").end(JSON.stringify({ method, url, headers, body }));
}

/** An HTTP server that keeps the requests it gets. With `authority` it speaks TLS, as `name`. */
export async function startServer({ reply = echo, authority = undefined, name = "localhost" } = {}) {
  const requests = [];
  const http = createHttpServer(async (request, response) => {
    const body = await buffer(request).catch(() => "");
    const { method, url, headers } = request;
    requests.push({ method, url, headers, body: body.toString() });
    reply(requests.at(-1), response);
  });
  const secureContext = await authority?.contextFor(name);
  const server = { requests, connections: 0 };
  const port = await listenOnLoopback(
    createServer((socket) => {
      server.connections += 1;
      const stream = secureContext ? new TLSSocket(socket, { isServer: true, secureContext }) : socket;
      http.emit("connection", stream);
    }),
  );
  const host = `127.0.0.1:${port}`;
  return Object.assign(server, { http, port, host, url: `${authority ? "https" : "http"}://${host}` });
}
