// Streamable HTTP on loopback. The token says which agent is calling.
import { createHmac, randomBytes, randomUUID } from "node:crypto";
import type { ServerResponse } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  isLegacyRequest,
  WebStandardStreamableHTTPServerTransport as SessionTransport,
} from "@modelcontextprotocol/server";
import { CordonError } from "../errors.js";
import { BEARER_CHALLENGE, bearerHash, listenOnLoopback, tokenHash } from "../loopback.js";
import { MCP_LIMITS } from "./limits.js";
import { ESCAPES } from "./results.js";
import type { Service } from "./service.js";

/**
 * One agent's token is the secret itself. Several get one each, from which the others cannot be worked out.
 * @variable CORDON_MCP_TOKEN A fixed bearer token for `cordon mcp --http`. With several agents, each one's
 * token is derived from it.
 */
function tokensFor(agents: string[], given: string | undefined): Record<string, string> {
  const secret = given?.trim() || randomBytes(32).toString("base64url");
  if (!/^[\w.~+/=-]{16,512}$/.test(secret)) {
    throw new CordonError("BAD_INPUT", "CORDON_MCP_TOKEN must be 16 to 512 letters, digits or `_.~+/=-`.", {
      fix: "Leave it unset, and Cordon makes one.",
    });
  }
  const derived = (agent: string) => createHmac("sha256", secret).update(agent).digest("base64url");
  return Object.fromEntries(agents.map((agent) => [agent, agents.length > 1 ? derived(agent) : secret]));
}

type Fetch = (request: Request) => Promise<Response>;

/** The library sends a whole reply or event in each chunk. */
const withLongNumbers =
  (fetch: Fetch): Fetch =>
  async (request) => {
    const body = request.body && ESCAPES.escapeText(await request.text());
    const response = await fetch(new Request(request, { body }));
    const restore = new TransformStream<Uint8Array, Uint8Array>({
      transform: (chunk, out) => out.enqueue(Buffer.from(ESCAPES.restoreText(Buffer.from(chunk).toString()))),
    });
    return new Response(response.body?.pipeThrough(restore), response);
  };

const PATH = "/mcp";
const maxRequestBodySize = MCP_LIMITS.messageMb * 2 ** 20;

const failure = (message: string) => ({ jsonrpc: "2.0", id: null, error: { code: -32000, message } });

function refuse(response: ServerResponse, status: number, message: string): void {
  const challenge = status === 401 && { "www-authenticate": BEARER_CHALLENGE };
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

export interface HttpOptions {
  port: number;
  /** `tokens` maps each agent to its bearer token. */
  onListening(address: { url: string; tokens: Record<string, string> }): void;
}

/** Serves until `stopped`. */
export async function serveOnHttp(
  service: Service,
  names: string[],
  http: HttpOptions,
  stopped: Promise<unknown>,
): Promise<void> {
  const tokens = tokensFor(names, process.env.CORDON_MCP_TOKEN);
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

  const { server, origin } = await listenOnLoopback(http.port, (request, response) => {
    if (request.url?.split("?")[0] !== PATH) return refuse(response, 404, `The endpoint is ${PATH}.`);
    const agent = agents.get(bearerHash(request));
    if (agent === undefined) return refuse(response, 401, "Send the bearer token that `cordon mcp` printed.");
    handlerFor(agent)(request, response).catch(() => response.destroy());
  });
  http.onListening({ url: origin + PATH, tokens });
  await stopped;
  server.close();
  await Promise.all([modern.close(), legacy.close()]);
  server.closeAllConnections();
}
