// A session with a skill's own MCP server, over its stdin and stdout, through the official client.
import { PassThrough } from "node:stream";
import { Client, type JSONRPCMessage, ProtocolError, type Transport } from "@modelcontextprotocol/client";
import * as z from "zod";
import { packageVersion } from "../config/index.js";
import { messageOf } from "../errors.js";
import { parseJson, stringifyJson } from "../json.js";
import type { McpWorkload, ServerAnswer } from "./workload.js";

const MAX_LIST_PAGES = 50;
/** The revision that has no handshake. */
const MODERN_REVISION = "2026-07-28";
/** The sandbox enforces the time limit. */
const NO_TIMEOUT = { timeout: 2 ** 31 - 1 };

const anyResult = z.looseObject({});

/** The server gets no roots, no model and no way to the person. */
export class ServerSession {
  readonly stdin = new PassThrough();
  #transport?: Transport;
  #client?: Promise<Client>;
  #unread: Buffer[] = [];
  #isClosed = false;

  /** Takes some of the server's stdout. */
  receive(chunk: Buffer): void {
    let rest = chunk;
    for (let end = rest.indexOf("\n"); end >= 0; end = rest.indexOf("\n")) {
      const line = Buffer.concat([...this.#unread.splice(0), rest.subarray(0, end)]).toString();
      rest = rest.subarray(end + 1);
      try {
        this.#transport?.onmessage?.(parseJson<JSONRPCMessage>(line));
      } catch {
        // A banner that the server should have put on stderr.
      }
    }
    this.#unread.push(rest);
  }

  /** Calls a tool, or with none, lists them. It never rejects. */
  async ask({ serverTool, input }: McpWorkload, signals: AbortSignal[] = []): Promise<ServerAnswer> {
    this.#client ??= this.#connect();
    const client = await this.#client.catch((error: unknown) => messageOf(error));
    if (typeof client === "string") return this.#isClosed ? {} : { handshakeError: client };
    // A cancelled call must not be sent, since the server may outlast the signal that stops it.
    if (signals.some(({ aborted }) => aborted)) return {};
    try {
      if (serverTool === undefined) return await listTools(client);
      const params = { name: serverTool, arguments: input as Record<string, unknown> };
      return { result: await client.request({ method: "tools/call", params }, anyResult, NO_TIMEOUT) };
    } catch (error) {
      return this.#isClosed ? {} : { refusal: messageOf(error) };
    }
  }

  /** Call it once the server has ended. */
  close(): void {
    this.#isClosed = true;
    this.#transport?.onclose?.();
  }

  /** The handshake comes first, because some servers end at any other message before it. */
  async #connect(mode: "legacy" | { pin: string } = "legacy"): Promise<Client> {
    const client = new Client(
      { name: "cordon", version: packageVersion() },
      { versionNegotiation: { mode } },
    );
    this.#transport = {
      start: async () => {},
      close: async () => {},
      // The client's own stdio transport would round long numbers.
      send: async (message) =>
        void (this.stdin.writableEnded || this.stdin.write(`${stringifyJson(message)}\n`)),
    };
    try {
      await client.connect(this.#transport, NO_TIMEOUT);
      return client;
    } catch (error) {
      if (mode === "legacy" && error instanceof ProtocolError) return this.#connect({ pin: MODERN_REVISION });
      throw error;
    }
  }
}

/** The client's own `listTools` would refuse the whole list for one malformed tool. */
async function listTools(client: Client): Promise<ServerAnswer> {
  let tools: unknown[] = [];
  let cursor: unknown;
  for (let page = 0; page < MAX_LIST_PAGES; page++) {
    const reply = await client.request({ method: "tools/list", params: { cursor } }, anyResult, NO_TIMEOUT);
    tools = tools.concat(reply.tools ?? []);
    cursor = reply.nextCursor;
    if (!cursor) return { result: { tools } };
  }
  return { refusal: `its list of tools has more than ${MAX_LIST_PAGES} pages` };
}
