// Streamable HTTP on loopback. The token says which agent is calling.
import { randomUUID } from "node:crypto";
import type { ServerResponse } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  isLegacyRequest,
  WebStandardStreamableHTTPServerTransport as SessionTransport,
} from "@modelcontextprotocol/server";
import { BEARER_CHALLENGE, bearerHash, listenOnLoopback, tokenHash } from "../loopback.js";
import { MCP_LIMITS } from "./limits.js";
import { withLongNumbers } from "./long-numbers.js";
import type { Service } from "./service.js";

const PATH = "/mcp";
const maxRequestBodySize = MCP_LIMITS.messageMb * 2 ** 20;

const failure = (message: string) => ({ jsonrpc: "2.0", id: null, error: { code: -32000, message } });

function refuse(response: ServerResponse, status: number, message: string): void {
  const challenge = status === 401 && BEARER_CHALLENGE;
  response.writeHead(status, { "content-type": "application/json", ...challenge });
  response.end(JSON.stringify(failure(message)));
}

/** Revisions before 2026 need a session for elicitation, cancellation and list changes. */
function legacySessions(service: Service) {
  /** The least recently used comes first. */
  const sessions = new Map<string, { agent: string; transport: SessionTransport }>();

  async function open(request: Request, agent: string): Promise<Response> {
    const transport: SessionTransport = new SessionTransport({
      maxRequestBodySize,
      sessionIdGenerator: randomUUID,
      async onsessioninitialized(id) {
        const [oldest] = sessions.values();
        if (sessions.size >= MCP_LIMITS.httpSessions) await oldest?.transport.close();
        sessions.set(id, { agent, transport });
      },
    });
    transport.onclose = () => sessions.delete(transport.sessionId ?? "");
    await service.lastingServerFor(agent).connect(transport);
    const response = await transport.handleRequest(request);
    if (transport.sessionId === undefined) await transport.close();
    return response;
  }

  return {
    async fetch(request: Request, agent: string): Promise<Response> {
      const id = request.headers.get("mcp-session-id");
      if (id === null) return open(request, agent);
      const session = sessions.get(id);
      if (session?.agent !== agent)
        return Response.json(failure("There is no such session."), { status: 404 });
      sessions.delete(id);
      sessions.set(id, session);
      return session.transport.handleRequest(request);
    },
    close: () => Promise.all([...sessions.values()].map(({ transport }) => transport.close())),
  };
}

/** `tokens` maps each agent to its bearer token. */
export async function listenOnHttp(
  service: Service,
  { port, tokens }: { port: number; tokens: Record<string, string> },
): Promise<{ url: string; close(): Promise<void> }> {
  const agents = new Map(Object.entries(tokens).map(([agent, token]) => [tokenHash(token), agent]));
  const legacy = legacySessions(service);
  const modern = createMcpHandler(({ authInfo }) => service.serverFor(String(authInfo?.clientId)), {
    legacy: "reject",
    maxRequestBodySize,
  });
  service.catalogue.onChange(() => {
    modern.notify.toolsChanged();
    modern.notify.promptsChanged();
    modern.notify.resourcesChanged();
  });
  const handlerFor = (agent: string) =>
    toNodeHandler(
      {
        fetch: withLongNumbers(async (request) =>
          (await isLegacyRequest(request, undefined, { maxRequestBodySize }))
            ? legacy.fetch(request, agent)
            : modern.fetch(request, { authInfo: { clientId: agent, token: "", scopes: [] } }),
        ),
      },
      { maxRequestBodySize },
    );

  const { server, origin } = await listenOnLoopback(port, (request, response) => {
    if (request.url?.split("?")[0] !== PATH) return refuse(response, 404, `The endpoint is ${PATH}.`);
    const agent = agents.get(bearerHash(request));
    if (agent === undefined) return refuse(response, 401, "Send the bearer token that `cordon mcp` printed.");
    handlerFor(agent)(request, response).catch(() => response.destroy());
  });
  return {
    url: origin + PATH,
    async close() {
      server.close();
      await Promise.all([modern.close(), legacy.close()]);
      server.closeAllConnections();
    },
  };
}
