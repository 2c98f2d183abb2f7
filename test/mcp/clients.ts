import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { Client as OldClient } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as OldStdio } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as OldHttp } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema, ToolListChangedNotificationSchema } from "@modelcontextprotocol/sdk/types.js";
import { onTestFinished } from "vitest";
import { builtFile } from "../../src/config/index.js";
import { MCP_LIMITS } from "../../src/mcp/limits.js";
import { startCli } from "../support/cordon.js";

/** The current revision and the one before, through the current SDK and the old one. */
export const CLIENTS = ["stdio 2026", "stdio 2025", "stdio v1", "http 2026", "http v1"];

export async function startHttp(user, args = []) {
  const child = startCli(user, ["mcp", "--http", "--port", "0", "--json", ...args]);
  const [printed] = await once(child.stdout, "data");
  return { child, ...JSON.parse(printed) };
}

/** `answer` plays the person at the host's dialog. `server` is one from `startHttp`. */
export async function connect(user, options = {}) {
  const { kind = "stdio 2026", args = [], answer, onToolsChanged, agent = "mcp" } = options;
  const isOld = kind.endsWith("v1");
  let transport: unknown;
  if (kind.startsWith("http")) {
    const { url, tokens } = options.server ?? (await startHttp(user, args));
    const requestInit = { headers: { authorization: `Bearer ${tokens[agent]}` } };
    transport = new (isOld ? OldHttp : StreamableHTTPClientTransport)(new URL(url), { requestInit });
  } else {
    const start = options.start ?? { command: process.execPath, args: [builtFile("cli.js"), "mcp", ...args] };
    transport = new (isOld ? OldStdio : StdioClientTransport)({ ...start, cwd: user.project, env: user.env });
  }
  const client = new (isOld ? OldClient : Client)(
    { name: "test", version: "1" },
    {
      capabilities: answer ? { elicitation: {} } : {},
      ...(kind.endsWith("2026") && { versionNegotiation: { mode: { pin: "2026-07-28" } } }),
      ...options.client,
    },
  );
  if (answer)
    client.setRequestHandler(isOld ? ElicitRequestSchema : "elicitation/create", ({ params }) =>
      answer(params),
    );
  if (onToolsChanged) {
    const changed = isOld ? ToolListChangedNotificationSchema : "notifications/tools/list_changed";
    client.setNotificationHandler(changed, onToolsChanged);
  }
  await client.connect(transport);
  onTestFinished(() => client.close());
  if (onToolsChanged && kind.endsWith("2026")) await client.listen({ toolsListChanged: true });

  const send = (name, input = {}, extra = undefined) =>
    client.callTool({ name, arguments: input }, ...(isOld ? [undefined, extra] : [extra]));
  return {
    client,
    send,
    call: async (...given) => JSON.parse((await send(...given)).content[0].text),
    toolNames: async () => (await client.listTools()).tools.map(({ name }) => name),
  };
}

export const YES = { action: "accept", content: { approve: true } };

/** A person's no, which takes longer than the one that a client gives by itself. */
export const declineAfterReading = () => setTimeout(MCP_LIMITS.fastestPersonMs + 50, { action: "decline" });
