// Serves the page to anyone on this machine, and its data only to whoever holds a token.

import { readFileSync } from "node:fs";
import type { IncomingMessage, ServerResponse } from "node:http";
import { builtFile } from "../api/index.js";
import { CordonError, type ErrorCode, toCordonError } from "../errors.js";
import { stringifyJson } from "../json.js";
import { BEARER_CHALLENGE, bearerHash, listenOnLoopback, tokenHash } from "../loopback.js";
import { Access } from "./access.js";
import type { Route, Served } from "./route.js";
import { ROUTES } from "./routes.js";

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
  ["/", "index.html", "text/html"],
  ["/page.js", "page.js", "text/javascript"],
  ["/page.css", "page.css", "text/css"],
  ["/icon.svg", "icon.svg", "image/svg+xml"],
] as const;

const STATUSES: Partial<Record<ErrorCode, number>> = { BAD_INPUT: 400, NOT_FOUND: 404, CONFLICT: 409 };

function send(
  response: ServerResponse,
  status: number,
  type: string,
  body: string | Buffer,
  headers = {},
): void {
  response.writeHead(status, { ...HEADERS, ...headers, "content-type": `${type}; charset=utf-8` }).end(body);
}

const sendJson = (response: ServerResponse, status: number, value: unknown, headers = {}): void =>
  send(response, status, "application/json", stringifyJson(value), headers);

const failure = (code: ErrorCode, message: string, fix: string) => ({
  error: new CordonError(code, message, { fix }),
});

/** Any page on another local port has a local Origin too. */
const isOwnOrigin = ({ headers }: IncomingMessage): boolean =>
  headers.origin === undefined || headers.origin === `http://${headers.host}`;

export async function listenForPeople(served: Served, port: number, onOpened: () => void) {
  const access = new Access(tokenHash);
  const routes = new Map<string, Route>(Object.entries(ROUTES));
  const files = new Map(
    FILES.map(([path, file, type]) => [
      path as string,
      { type, body: readFileSync(builtFile("console", file)) },
    ]),
  );

  async function respond(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!isOwnOrigin(request)) {
      const message = "Only the console's own page may call it.";
      return sendJson(response, 403, failure("PERMISSION_DENIED", message, "Open its link."));
    }
    const { pathname = "", searchParams = [] } = URL.parse(request.url ?? "", "http://localhost") ?? {};
    const file = files.get(pathname);
    if (file && request.method === "GET") return send(response, 200, file.type, file.body);

    const hash = bearerHash(request);
    if (!access.admits(hash)) {
      const fix = "Open a link that `cordon console` printed. Each works once.";
      return sendJson(
        response,
        401,
        failure("PERMISSION_DENIED", "This needs a token.", fix),
        BEARER_CHALLENGE,
      );
    }
    served.presence.pageSeen();
    if (pathname === `${API}session` && request.method === "POST") {
      onOpened();
      return sendJson(response, 200, { token: access.exchange(hash) });
    }
    const route = pathname.startsWith(API) ? routes.get(pathname.slice(API.length)) : undefined;
    if (route === undefined)
      return sendJson(response, 404, failure("NOT_FOUND", "There is no such route.", "Reload the page."));
    if (route.method !== request.method) {
      const wrong = failure(
        "BAD_INPUT",
        `This route takes ${route.method}.`,
        `Send it with ${route.method}.`,
      );
      return sendJson(response, 405, wrong, { allow: route.method });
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
