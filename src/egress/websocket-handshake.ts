// Lets the proxy's HTTP server hand over the socket of a WebSocket's handshake, and of no other upgrade.
import { IncomingMessage, ServerResponse } from "node:http";

const wantsUpgrade = new WeakSet<IncomingMessage>();

const opensWebSocket = ({ method, headers }: IncomingMessage): boolean =>
  method === "GET" &&
  headers.upgrade?.toLowerCase() === "websocket" &&
  !headers["transfer-encoding"] &&
  Number(headers["content-length"] ?? 0) === 0;

/**
 * Node stops parsing a connection at any request whose `upgrade` is set. Other offers, such as the one of HTTP/2
 * that Java and curl make, must stay ordinary requests, since what followed them could not be checked.
 */
export class ProxyRequest extends IncomingMessage {
  get upgrade(): boolean {
    return wantsUpgrade.has(this) && (this.method === "CONNECT" || opensWebSocket(this));
  }

  set upgrade(isWanted: boolean) {
    if (isWanted) wantsUpgrade.add(this);
    else wantsUpgrade.delete(this);
  }
}

/** Node gives a handshake no response object. This one closes the connection if it ends, as a refusal does. */
export function responseTo(handshake: IncomingMessage): ServerResponse {
  const { socket } = handshake;
  const response = new ServerResponse(handshake);
  response.shouldKeepAlive = false;
  response.assignSocket(socket);
  socket.on("drain", () => response.emit("drain"));
  return response.on("finish", () => socket.end(() => socket.destroy()));
}
