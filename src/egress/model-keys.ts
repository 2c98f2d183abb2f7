// Puts the user's key into an agent's requests to its model, and refuses requests that carry any other. A provider
// stores what it is sent, so a stranger's key would let a misled agent upload the project to the stranger's account.
import { Readable } from "node:stream";
import {
  formatTarget,
  isLocalhost,
  isLoopback,
  readRequest,
  type Target,
  targetOfUrl,
} from "../policy/index.js";
import type { OutboundRequest, Reply } from "./exchange.js";
import { Refusal } from "./record.js";
import type { Secret } from "./substitution.js";

export interface ModelKey {
  /** Where the user keeps it, for messages and the log. */
  name: string;
  /** What the agent holds in its place. */
  placeholder: string;
  /** The present value. A login's token changes during a run. */
  read(): Promise<string>;
  /** The only paths, with all below them, that it may be sent to. `GET PATH` is for reading only. A login opens much more than the model. */
  paths?: string[];
}

/** A model's base URL, and the keys that may go to its host. */
export interface ModelAccess {
  url: string;
  keys: ModelKey[];
}

const KEY_HEADERS = ["authorization", "x-api-key", "x-goog-api-key", "api-key"];
const KEY_PARAMETERS = ["key", "$key", "api_key", "api-key", "access_token", "oauth_token", "bearer_token"];
/** A browser cannot set a WebSocket's headers, so OpenAI also takes a key as the name of a protocol. */
const KEY_AS_PROTOCOL = /api-key\./i;
const VERSION_AT_END = /(\/v\d\w*)?\/*$/;
/** A local server's customary key, such as `ollama`, is an ordinary word, and masking it would garble replies. */
const MIN_MASKED_LENGTH = 10;

const sameServer = (one: Target, other: Target): boolean =>
  one.port === other.port && (one.host === other.host || (isLocalhost(one.host) && isLocalhost(other.host)));

/** The model endpoints at a target whose requests Cordon reads. A local server with no key has no account to tell apart. */
export function modelsAt(models: ModelAccess[], target: Target): ModelAccess[] {
  const found = models.filter(({ url }) => {
    const own = targetOfUrl(new URL(url));
    return own !== undefined && sameServer(own, target);
  });
  return isLoopback(target.host) && found.every(({ keys }) => keys.length === 0) ? [] : found;
}

/** Each key that a request carries, with its place. */
function keysIn({ headers, path }: OutboundRequest) {
  const parameters = [...new URLSearchParams(/\?(.*)/s.exec(path)?.[1])];
  return [
    ...KEY_HEADERS.map((header) => ({
      place: { header },
      text: String(headers[header] ?? "").replace(/^bearer( +|$)/i, ""),
    })),
    ...parameters.flatMap(([query, text]) =>
      KEY_PARAMETERS.includes(query) ? { place: { query }, text } : [],
    ),
  ].filter(({ text }) => text !== "");
}

/** A shared gateway tells its customers apart by path, so a key stays below its base URL, in any version of the API. */
function pathsFor({ paths }: ModelKey, url: string): string[] | undefined {
  const base = new URL(url).pathname.replace(VERSION_AT_END, "");
  return paths ?? (base === "" ? undefined : [base]);
}

function isAllowedPath(paths: string[] | undefined, { method, path, headers }: OutboundRequest): boolean {
  if (paths === undefined) return true;
  const request = readRequest(method, path, headers);
  if ("unclear" in request || !path.startsWith(request.path) || /%2f|%5c/i.test(request.path)) return false;
  return paths.some((allowed) =>
    [`${request.path}/`, `${request.methods} ${request.path}/`].some((one) => one.startsWith(`${allowed}/`)),
  );
}

/** The values that have been sent, which a provider could give back in any later reply. */
const sentValues = new WeakMap<ModelKey, Map<string, Secret>>();

/** The secrets to put into a request to `models`, and those to mask in its reply. Throws a `Refusal` for another key. */
export async function modelSecrets(models: ModelAccess[], outbound: OutboundRequest) {
  const { target, scheme, method, headers } = outbound;
  const refusal = (reason: string) => new Refusal("denied", target, reason, undefined, method);
  const lent = models.flatMap(({ url, keys }) =>
    url.startsWith(`${scheme}:`) ? keys.map((key) => ({ key, paths: pathsFor(key, url) })) : [],
  );
  const carried = keysIn(outbound);
  if (models.length > 0 && KEY_AS_PROTOCOL.test(String(headers["sec-websocket-protocol"])))
    throw refusal("it carries a key in the name of a WebSocket protocol");
  const hasBody = Number(headers["content-length"]) > 0 || headers["transfer-encoding"] !== undefined;
  const onlyReads = (method === "GET" || method === "HEAD") && !hasBody;
  if (carried.length === 0 && !onlyReads && models.length > 0 && models.every(({ keys }) => keys.length > 0))
    throw refusal("a request to the model's provider must carry the key that the agent was given");

  const used: Secret[] = [];
  for (const { place, text } of carried.filter(() => models.length > 0)) {
    const given = lent.filter(({ key }) => key.placeholder === text);
    if (given.length === 0) throw refusal("it carries a key that is not the one that the agent was given");
    const key = given.find(({ paths }) => isAllowedPath(paths, outbound))?.key;
    if (!key) throw refusal("your key or login is lent only for calls to the model");
    const { name, placeholder } = key;
    const secret = { name, placeholder, value: await key.read(), hosts: [formatTarget(target)], ...place };
    sentValues.set(key, (sentValues.get(key) ?? new Map()).set(secret.value, secret));
    used.push(secret);
  }
  const sent = lent.flatMap(({ key }) => [...(sentValues.get(key)?.values() ?? [])]);
  return { used, masked: sent.filter(({ value }) => value.length >= MIN_MASKED_LENGTH) };
}

/** Codex tries a WebSocket seven times before it falls back to HTTP, unless it gets this status. */
export function declineWebSocket({ opensWebSocket, path }: OutboundRequest): Reply | undefined {
  if (!opensWebSocket || !/\/responses(\?|$)/.test(path)) return undefined;
  const headers = { "content-length": "0", connection: "close" };
  return { status: 426, statusText: "Use HTTP", headers, body: Readable.from([]) };
}
