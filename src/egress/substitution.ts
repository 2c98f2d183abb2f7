import type { OutgoingHttpHeaders } from "node:http";
import {
  formatBinding,
  matchesHost,
  type SecretBinding,
  secretBinding,
  type Target,
} from "../policy/index.js";

/**
 * Replies are searched for the whole login, which the skill could otherwise make slow.
 * @limit A Basic login in which a placeholder is replaced
 */
const MAX_LOGIN_BYTES = 1024;

/** A secret as the proxy holds it. The skill gets only `placeholder`. */
export interface Secret extends SecretBinding {
  name: string;
  value: string;
  placeholder: string;
}

/** The parts of a request that may carry a secret. Header names are in lower case. */
export interface RequestHead {
  path: string;
  headers: OutgoingHttpHeaders;
}

export interface Substitution extends RequestHead {
  /** The names of the secrets that went in. */
  used: string[];
  /** Encoded text that now holds a secret, and what the skill had written there. */
  rewritten: [sent: string, written: string][];
}

export const isBoundTo = ({ hosts }: SecretBinding, target: Target): boolean =>
  hosts.some((pattern) => matchesHost(pattern, target));

export const secretsFor = (secrets: Secret[], target: Target): Secret[] =>
  secrets.filter((secret) => isBoundTo(secret, target));

/** Node writes each character of a header as one byte. */
export const utf8Bytes = (text: string): string => Buffer.from(text).toString("latin1");

function fillQuery(path: string, { query, placeholder, value }: Secret): string {
  const start = path.indexOf("?") + 1;
  if (start === 0) return path;
  const fill = (pair: string) => {
    const [[name, written] = []] = new URLSearchParams(pair);
    if (name !== query || !written?.includes(placeholder)) return pair;
    // Encoded afresh: a stray % before the value would have the server decode, and echo, it past the mask.
    return `${pair.slice(0, pair.indexOf("="))}=${encodeURIComponent(written.replace(placeholder, () => value))}`;
  };
  return path.slice(0, start) + path.slice(start).split("&").map(fill).join("&");
}

function fillHeader(written: string, secret: Secret, rewritten: Substitution["rewritten"]): string {
  const fill = (text: string) => text.replace(secret.placeholder, () => utf8Bytes(secret.value));
  const [, scheme, token] = /^(basic +)([A-Za-z0-9+/]+=*)$/i.exec(written) ?? [];
  const login = Buffer.from(token ?? "", "base64").toString("latin1");
  if (!token || login.length > MAX_LOGIN_BYTES || !login.includes(secret.placeholder)) return fill(written);
  const sent = Buffer.from(fill(login), "latin1").toString("base64");
  rewritten.push([sent, rewritten.find(([earlier]) => earlier === token)?.[1] ?? token]);
  return scheme + sent;
}

/** Puts each value in the one header or query parameter that it is bound to, and nowhere else. */
export function substitute(head: RequestHead, secrets: Secret[]): Substitution {
  const result: Substitution = { path: head.path, headers: { ...head.headers }, used: [], rewritten: [] };
  for (const secret of secrets) {
    const header = (secret.header ?? "authorization").toLowerCase();
    const written = secret.query ? result.path : result.headers[header];
    if (typeof written !== "string") continue;
    const filled = secret.query ? fillQuery(written, secret) : fillHeader(written, secret, result.rewritten);
    if (filled === written) continue;
    result.used.push(secret.name);
    if (secret.query) result.path = filled;
    else result.headers[header] = filled;
  }
  return result;
}

/** Finds a placeholder that was sent only where its secret is not bound, which is why an API would say 401. */
export function misplacedSecret(
  { path, headers, used }: Substitution,
  secrets: Secret[],
): string | undefined {
  const places = [
    ...Object.entries(headers).map(([header, text]) => ({ place: { header }, text })),
    ...[...new URLSearchParams(path.split("?")[1])].map(([query, text]) => ({ place: { query }, text })),
  ];
  for (const { name, hosts, from, placeholder } of secrets.filter((secret) => !used.includes(secret.name))) {
    const found = places.find(({ text }) => String(text).includes(placeholder));
    const binding = found && secretBinding.safeParse({ hosts, ...found.place }).data;
    if (binding) return formatBinding(name, { ...binding, from });
  }
  return undefined;
}
