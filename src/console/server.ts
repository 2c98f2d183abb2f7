// Serves the page to anyone on this machine, and its data only to whoever holds a token.
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { LRUCache } from "lru-cache";
import { builtFile } from "../api/index.js";
import { CordonError, type ErrorCode, toCordonError } from "../errors.js";
import { stringifyJson } from "../json.js";
import { BEARER_CHALLENGE, bearerHash, listenOnLoopback, tokenHash } from "../loopback.js";
import { CONSOLE_LIMITS } from "./limits.js";
import type { DataRoute, Served } from "./route.js";
import { ROUTES } from "./routes.js";

/** The tokens that open the console. They live only in this process, as hashes. */
class Tokens {
  readonly #hashes = new LRUCache<string, true>({ max: CONSOLE_LIMITS.tokens });

  issue(): string {
    const token = randomBytes(32).toString("base64url");
    this.#hashes.set(tokenHash(token), true);
    return token;
  }

  admits(hash: string): boolean {
    return this.#hashes.has(hash);
  }

  /** A link stays in the browser's history and on the terminal, so the page that opens it uses it up. */
  exchange(hash: string): string {
    this.#hashes.delete(hash);
    return this.issue();
  }
}

const API = "/api/";

const POLICY = [
  "default-src 'none'",
  ...["script", "style", "img", "connect"].map((kind) => `${kind}-src 'self'`),
  ...["base-uri", "form-action", "frame-ancestors", "trusted-types"].map(
    (directive) => `${directive} 'none'`,
  ),
  // With no policy allowed, the browser refuses to turn any string into markup or script.
  "require-trusted-types-for 'script'",
];

const HEADERS = {
  "content-security-policy": POLICY.join("; "),
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-resource-policy": "same-origin",
  "x-content-type-options": "nosniff",
  "referrer-policy": "same-origin",
  "cache-control": "no-store",
};

const FILES = [
  { path: "/", name: "index.html", type: "text/html" },
  { path: "/page.js", name: "page.js", type: "text/javascript" },
  { path: "/page.css", name: "page.css", type: "text/css" },
  { path: "/icon.svg", name: "icon.svg", type: "image/svg+xml" },
];

const STATUSES: Partial<Record<ErrorCode, number>> = { BAD_INPUT: 400, NOT_FOUND: 404, CONFLICT: 409 };

function send(response: ServerResponse, status: number, type: string, body: string | Buffer): void {
  response.writeHead(status, { ...HEADERS, "content-type": `${type}; charset=utf-8` }).end(body);
}

const sendJson = (response: ServerResponse, status: number, value: unknown): void =>
  send(response, status, "application/json", stringifyJson(value));

/** Any page on another local port has a local Origin too. */
const isOwnOrigin = ({ headers }: IncomingMessage): boolean =>
  headers.origin === undefined || headers.origin === `http://${headers.host}`;

export async function listenForPeople(served: Served, port: number, onOpened: () => void) {
  const access = new Tokens();
  const routes = new Map<string, DataRoute>(Object.entries(ROUTES));
  const files = FILES.map((file) => ({ ...file, body: readFileSync(builtFile("console", file.name)) }));

  async function respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const refuse = (status: number, code: ErrorCode, message: string, fix: string) =>
      sendJson(response, status, { error: new CordonError(code, message, { fix }) });
    if (!isOwnOrigin(request))
      return refuse(403, "PERMISSION_DENIED", "Only the console's own page may call it.", "Open its link.");
    const { pathname = "", searchParams = [] } = URL.parse(request.url ?? "", "http://localhost") ?? {};
    const file = files.find(({ path }) => path === pathname);
    if (file && request.method === "GET") return send(response, 200, file.type, file.body);

    const hash = bearerHash(request);
    if (!access.admits(hash)) {
      const fix = "Open a link that `cordon console` printed. Each works once.";
      response.setHeader("www-authenticate", BEARER_CHALLENGE);
      return refuse(401, "PERMISSION_DENIED", "This needs a token.", fix);
    }
    served.presence.pageSeen();
    if (pathname === `${API}session` && request.method === "POST") {
      onOpened();
      return sendJson(response, 200, { token: access.exchange(hash) });
    }
    const route = pathname.startsWith(API) ? routes.get(pathname.slice(API.length)) : undefined;
    if (route === undefined) return refuse(404, "NOT_FOUND", "There is no such route.", "Reload the page.");
    if (route.method !== request.method) {
      response.setHeader("allow", route.method);
      return refuse(405, "BAD_INPUT", `This route takes ${route.method}.`, `Send it with ${route.method}.`);
    }
    sendJson(response, 200, await route.answer(served, Object.fromEntries(searchParams)));
  }

  const { server, origin } = await listenOnLoopback(port, (request, response) => {
    served.api.track(respond(request, response)).catch((thrown: unknown) => {
      const error = toCordonError(thrown);
      sendJson(response, STATUSES[error.code] ?? (error.refused ? 403 : 500), { error });
    });
  });
  return {
    /** The token is in the fragment, which a browser puts in no request and no Referer. */
    newLink: (): string => `${origin}/#token=${access.issue()}`,
    close(): void {
      server.close();
      server.closeAllConnections();
    },
  };
}
