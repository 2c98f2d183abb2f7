import { isUtf8 } from "node:buffer";
import { CordonError, type ErrorCode } from "../../errors.js";
import { parseJson } from "../../json.js";
import { targetOfUrl } from "../../policy/index.js";
import type { Egress } from "../egress.js";
import type { Reply } from "../exchange.js";
import type { HttpOperation } from "./operations.js";
import type { ApiRequest } from "./request.js";

/** @limit Redirects in a call */
const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];

/** What an OpenAPI tool returns. `body` is parsed JSON, text, or Base64 where `encoding` says so. */
export interface ApiResult {
  status: number;
  headers: Reply["headers"];
  body: unknown;
  encoding?: "base64";
}

const CHECK_ARGUMENTS = "Correct the arguments; the API's own answer is in the output.";
const CHECK_SECRET =
  "Check that the secret is current and has the rights for this: `cordon secret set NAME`.";
const STATUS_ERRORS: Record<number, [ErrorCode, string]> = {
  400: ["BAD_INPUT", CHECK_ARGUMENTS],
  401: ["API_UNAUTHORIZED", CHECK_SECRET],
  403: ["API_UNAUTHORIZED", CHECK_SECRET],
  404: ["NOT_FOUND", CHECK_ARGUMENTS],
  409: ["CONFLICT", "Read the current state, then try again."],
  410: ["NOT_FOUND", CHECK_ARGUMENTS],
  422: ["BAD_INPUT", CHECK_ARGUMENTS],
  429: ["LIMIT_EXCEEDED", "Wait, then try again; see the retry-after header in the output."],
};

/** The error that a status stands for; nothing for a success. */
export function errorOf(operation: HttpOperation, { status }: ApiResult): CordonError | undefined {
  if (status < 400) return undefined;
  const [code, fix] = STATUS_ERRORS[status] ?? [
    "RUN_FAILED",
    "See the API's answer in the output, or try later.",
  ];
  const { errors } = operation;
  const meaning = errors[status] ?? errors[`${Math.floor(status / 100)}XX`] ?? errors.DEFAULT;
  const message = `${operation.name} got status ${status}${meaning ? `: ${meaning}` : "."}`;
  return new CordonError(code, message, { fix, details: { status } });
}

function redirected(request: ApiRequest, status: number, url: URL): ApiRequest {
  const keepsBody =
    status >= 307 || (status !== 303 && request.method !== "POST") || request.method === "HEAD";
  // Headers may hold credentials and arguments meant for one origin only.
  const kept = (name: string) =>
    name.startsWith("content-")
      ? keepsBody
      : url.origin === request.url.origin || /^(accept|user-agent)$/.test(name);
  const headers = Object.fromEntries(Object.entries(request.headers).filter(([name]) => kept(name)));
  return keepsBody ? { ...request, url, headers } : { method: "GET", url, headers };
}

async function readResult({ status, headers, body }: Reply, maxBytes: number): Promise<ApiResult> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > maxBytes) {
      throw new CordonError(
        "LIMIT_EXCEEDED",
        `The API's reply is over the output limit of ${maxBytes / 2 ** 20} MB.`,
        {
          fix: "Ask for less, or raise it with `cordon allow SKILL outputMb=N`.",
        },
      );
    }
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  if (!isUtf8(bytes)) return { status, headers, body: bytes.toString("base64"), encoding: "base64" };
  const text = new TextDecoder().decode(bytes);
  try {
    return { status, headers, body: headers["content-type"]?.includes("json") ? parseJson(text) : text };
  } catch {
    // Error pages are often labelled JSON without being so, and the caller still needs to read them.
    return { status, headers, body: text };
  }
}

/**
 * The output is `{status, headers, body}`. `body` is JSON, text, or Base64 with `encoding: "base64"`. Each
 * redirect is checked again, and credentials do not follow one to another origin. From status 400 the call
 * fails, with one of these codes or `RUN_FAILED`.
 */
export async function sendRequest(
  egress: Egress,
  first: ApiRequest,
  { maxBytes, signal }: { maxBytes: number; signal: AbortSignal },
): Promise<ApiResult> {
  let request = first;
  for (let hops = 0; hops <= MAX_REDIRECTS; hops += 1) {
    const { url, ...rest } = request;
    const target = targetOfUrl(url);
    if (!target) {
      throw new CordonError(
        "RUN_FAILED",
        "The API redirected to something other than an HTTP or HTTPS address.",
        {
          fix: "Report this to the API's owner.",
        },
      );
    }
    const scheme = url.protocol === "https:" ? "https" : "http";
    const reply = await egress.request({ ...rest, scheme, target, path: url.pathname + url.search, signal });
    const { location } = reply.headers;
    if (!location || !REDIRECTS.includes(reply.status) || !URL.canParse(location, url.href)) {
      return readResult(reply, maxBytes);
    }
    reply.body.destroy();
    request = redirected(request, reply.status, new URL(location, url));
  }
  throw new CordonError("LIMIT_EXCEEDED", `The API redirected more than ${MAX_REDIRECTS} times.`, {
    fix: "Point `openapi.server` in skill.yaml at the API's current address.",
  });
}
