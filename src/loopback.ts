// What Cordon's HTTP servers share: loopback only, a local Host and Origin, and bearer tokens.
import { once } from "node:events";
import { createServer, type IncomingMessage, type RequestListener, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { localhostHostValidation, localhostOriginValidation } from "@modelcontextprotocol/node";
import { CordonError, messageOf } from "./errors.js";
import { sha256Hex } from "./hash.js";

const ADDRESS = "127.0.0.1";

/** The `www-authenticate` header of a 401. */
export const BEARER_CHALLENGE = 'Bearer realm="cordon"';

/** Tokens are looked up by hash, so the time that takes says nothing about them. */
export const tokenHash = sha256Hex;

export const bearerHash = ({ headers }: IncomingMessage): string =>
  tokenHash(/^Bearer +(\S+)$/i.exec(headers.authorization ?? "")?.[1] ?? "");

/** A request whose Host or Origin is not local gets 403, and never reaches `listener`. */
export async function listenOnLoopback(
  port: number,
  listener: RequestListener,
): Promise<{ server: Server; origin: string }> {
  const guards = [localhostHostValidation(), localhostOriginValidation()];
  const server = createServer((request, response) => {
    if (guards.every((passes) => passes(request, response))) listener(request, response);
  });
  await once(server.listen(port, ADDRESS), "listening").catch((cause: unknown) => {
    throw new CordonError("SYSTEM_ERROR", `Cannot listen on port ${port}: ${messageOf(cause)}.`, {
      fix: "Choose another with --port.",
      cause,
    });
  });
  return { server, origin: `http://${ADDRESS}:${(server.address() as AddressInfo).port}` };
}
