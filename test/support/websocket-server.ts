import { WebSocketServer } from "ws";
import { startServer } from "./servers.js";

/** A server that accepts WebSockets, compressed if the client offers that, and keeps their handshakes. */
export async function startWebSocketServer({ onWebSocket, authority = undefined }) {
  const server = await startServer({ authority });
  const options = { server: server.http, perMessageDeflate: { threshold: 0 } };
  new WebSocketServer(options).on("connection", (socket, request) => {
    server.requests.push({ url: request.url, headers: request.headers });
    socket.on("error", () => {});
    onWebSocket(socket, request);
  });
  return server;
}
