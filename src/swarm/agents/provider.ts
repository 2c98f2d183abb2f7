// The connection to a model's API, and what its failures mean.

import { text } from "node:stream/consumers";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { APICallError, type LanguageModel } from "ai";
import { EnvHttpProxyAgent, fetch } from "undici";
import { proxySettings } from "../../config/index.js";
import { currentSettings, modelKeyFor, setLine } from "../../consent/index.js";
import { limitFieldAt } from "../../egress/index.js";
import { CordonError, type ErrorCode, messageOf, systemCodeOf } from "../../errors.js";
import { isCollection, mayHoldLongNumber, numberEscapes, parseJson, stringifyJson } from "../../json.js";
import { matchesHost, patternFor, targetOfUrl } from "../../policy/index.js";
import type { Work } from "../perform-step.js";
import type { Endpoint } from "../step.js";
import { fetchThrough, StepLedger } from "./metering.js";

/** @limit A model's reply */
const MAX_REPLY_MB = 8;

// Spelled out, since llama.cpp takes the empty schema to mean an object.
const ITEMS = ["string", "number", "boolean", "object"].map((type) => ({ type }));
const ANY_OUTPUT = { anyOf: [...ITEMS, { type: "array", items: { anyOf: ITEMS } }] };
const RESULT_FORMAT = {
  type: "json_schema",
  json_schema: {
    name: "result",
    schema: {
      type: "object",
      properties: { output: ANY_OUTPUT, confidence: { type: "number", minimum: 0, maximum: 1 } },
      required: ["output", "confidence"],
      additionalProperties: false,
    },
  },
};

/** The model library reads and writes JSON itself, and would round long numbers. They pass through it escaped. */
export const ESCAPED_NUMBERS = numberEscapes();

export type Provider = Awaited<ReturnType<typeof openProvider>>;

async function keyFor({ services, caller }: Work, { url, secret }: Endpoint): Promise<string | undefined> {
  const { settings } = await currentSettings(services, caller);
  const target = targetOfUrl(new URL(url));
  if (!target || settings.deniedHosts.some((pattern) => matchesHost(pattern, target))) {
    throw new CordonError("NETWORK_DENIED", `${url} is on a host that your settings deny.`, {
      fix: "Use another model, or remove the host from deniedHosts.",
    });
  }
  if (secret === undefined) return undefined;
  const [resource] =
    Object.entries(settings.resources).find(([, { secrets }]) => secrets.includes(secret)) ?? [];
  if (resource) {
    throw new CordonError(
      "GRANT_REQUIRED",
      `The secret ${secret} belongs to ${resource}, and is no model's key.`,
      {
        fix: "Name the provider's key in the plan.",
      },
    );
  }
  return modelKeyFor(services, caller, secret, patternFor(target));
}

function retryAfterMs(headers: Record<string, string> = {}): number | undefined {
  const given = headers["retry-after"] ?? "";
  const waits = [
    Number.parseFloat(headers["retry-after-ms"] ?? ""),
    given && 1000 * Number(given),
    Date.parse(given) - Date.now(),
  ];
  const wait = waits.find((ms): ms is number => Number.isFinite(ms));
  return wait === undefined ? undefined : Math.max(0, wait);
}

const rootOf = (error: unknown): unknown =>
  error instanceof Error && error.cause ? rootOf(error.cause) : error;

/** The code decides whether the call is made again. */
function remedyFor(call: APICallError, { url, secret }: Endpoint): [ErrorCode, string] {
  const { statusCode: status = 0, responseBody = "" } = call;
  if ([401, 403].includes(status)) {
    const unnamed = "Name the key's variable as the model's secret in the plan.";
    const target = targetOfUrl(new URL(url));
    return ["API_UNAUTHORIZED", secret && target ? setLine(secret, [patternFor(target)]) : unnamed];
  }
  // OpenAI gives an account with no credit the status of a rate limit.
  if (status === 402 || responseBody.includes('"insufficient_quota"'))
    return ["API_UNAUTHORIZED", "Add credit to the account with the provider."];
  if (call.isRetryable) return ["SOURCE_UNAVAILABLE", "Run the plan later, or raise its retries."];
  if (status < 400) return ["BAD_INPUT", "Redirects are not followed. Give the final address as the url."];
  if ([404, 405].includes(status))
    return [
      "BAD_INPUT",
      "Check the model's name, and that its url is the API's base, which often ends in /v1.",
    ];
  return ["BAD_INPUT", "Check the model's settings, and that the input fits its context."];
}

function explain(thrown: unknown, endpoint: Endpoint, key: string | undefined) {
  const { url } = endpoint;
  const { host } = new URL(url);
  // Providers quote a key that they reject.
  const said = (error: unknown) => (key ? messageOf(error).replaceAll(key, "[key]") : messageOf(error));
  const call = APICallError.isInstance(thrown) ? thrown : undefined;
  const status = call?.statusCode ?? 0;
  if (!call || status < 300) {
    const cause = rootOf(thrown);
    const message =
      systemCodeOf(cause) === "UND_ERR_RES_EXCEEDED_MAX_SIZE"
        ? `${host} sent a reply of over ${MAX_REPLY_MB} MB.`
        : status
          ? `${host} sent a reply that is not its API's.`
          : `The call to ${host} failed: ${said(cause)}`;
    const fix = `Check that ${url} is the API's base address, and that the server is running.`;
    return new CordonError("SOURCE_UNAVAILABLE", message, { fix });
  }
  const details = { retryAfterMs: retryAfterMs(call.responseHeaders) };
  const wait = details.retryAfterMs
    ? `, to be tried again in ${Math.ceil(details.retryAfterMs / 1000)} s`
    : "";
  const message = `${host} answered ${status}${wait}: ${said(thrown)}`;
  const [code, fix] = remedyFor(call, endpoint);
  return new CordonError(code, message, { fix, details });
}

function chatRequest(endpoint: Endpoint, { max_tokens: cap, ...body }: Record<string, unknown>) {
  const { capField = limitFieldAt(new URL(endpoint.url).hostname), structuredOutput } = endpoint;
  return {
    ...body,
    [capField]: cap,
    ...(structuredOutput && !body.tools && { response_format: RESULT_FORMAT }),
  };
}

export async function openProvider(work: Work, endpoint: Endpoint) {
  const key = await keyFor(work, endpoint);
  const dispatcher = new EnvHttpProxyAgent({
    ...proxySettings(work.caller.env),
    maxResponseSize: MAX_REPLY_MB * 2 ** 20,
    // The step's own limit bounds the wait.
    headersTimeout: 0,
    bodyTimeout: 0,
  });
  const direct = (address: string, init: Parameters<typeof fetch>[1]) =>
    fetch(address, { ...init, dispatcher });
  const ledger = new StepLedger(work);
  const metered = fetchThrough(work, ledger, direct as unknown as typeof globalThis.fetch, [endpoint]);
  const send: typeof globalThis.fetch = async (address, init) => {
    const body = ESCAPED_NUMBERS.restoreText(String(init?.body));
    // A redirect would take the key and the prompt to an address that nobody approved.
    return withEscapedCalls(await metered.fetch(address, { ...init, body, redirect: "manual" }));
  };
  const settings = { baseURL: endpoint.url, fetch: send };
  const model: LanguageModel =
    endpoint.provider === "anthropic"
      ? // Given no key at all, the SDK would send the one in this process's environment.
        createAnthropic({ ...settings, apiKey: key ?? "none" })(endpoint.name)
      : createOpenAICompatible({
          ...{ ...settings, name: "openai-compatible", apiKey: key },
          transformRequestBody: (body) => chatRequest(endpoint, body),
        })(endpoint.name);
  return {
    model,
    /** The output limit of the latest call, which the meter may have lowered. */
    outputLimit: () => endpoint.maxOutputTokens - ledger.lowered,
    explain: (error: unknown) => ledger.refusal ?? explain(error, endpoint, key),
    close: () => metered.close().finally(() => dispatcher.destroy()),
  };
}

/** Anthropic's API gives a call's arguments as `input`, and OpenAI's as JSON text in `arguments`. */
function escapeCalls(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(escapeCalls);
  if (!isCollection(value)) return value;
  const entries = Object.entries(value).map(([key, item]) => {
    if (key !== "input" && key !== "arguments") return [key, escapeCalls(item)];
    return [key, typeof item === "string" ? ESCAPED_NUMBERS.escapeText(item) : ESCAPED_NUMBERS.escape(item)];
  });
  return Object.fromEntries(entries);
}

function withEscapedCalls(response: Response): Response {
  const { ok, body, status, headers } = response;
  if (!ok || !body) return response;
  async function* escaped(chunks: AsyncIterable<Uint8Array>) {
    const reply = await text(chunks);
    yield Buffer.from(mayHoldLongNumber(reply) ? stringifyJson(escapeCalls(parseJson(reply))) : reply);
  }
  return new Response(escaped(body), { status, headers });
}
