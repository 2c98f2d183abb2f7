import { isIP } from "node:net";
import { hostOfPattern } from "./request-rules.js";

/** Where a connection goes. `host` is canonical: lower-case ASCII, with IPv6 in brackets. */
export interface Target {
  host: string;
  port: number;
}

const HOST_SYNTAX = /^([a-z0-9_][a-z0-9_.-]{0,252}|\[[0-9a-f:.]{2,45}\])$/;
const MAPPED_IPV4 = /^\[::ffff:([0-9a-f]{1,4}):([0-9a-f]{1,4})\]$/;
const LOCALHOST_ADDRESSES = ["127.0.0.1", "[::1]"];

/** The one spelling of a host: `0x7f.1`, `2130706433` and `::ffff:127.0.0.1` are all `127.0.0.1`. */
export function canonicalHost(text: string): string | undefined {
  const host = isIP(text) === 6 ? `[${text}]` : text;
  if (!/^([^\s/\\?#@:%]+|\[[^\]]+\])$/.test(host) || !URL.canParse(`http://${host}`)) return undefined;
  const name = new URL(`http://${host}`).hostname.replace(/\.$/, "");
  const [, high, low] = MAPPED_IPV4.exec(name) ?? [];
  if (high && low) return canonicalHost(`0x${high}${low.padStart(4, "0")}`);
  return HOST_SYNTAX.test(name) && !name.endsWith(".") ? name : undefined;
}

export function splitPort(text: string): { host: string; port?: number } {
  const [, host = text, port] = /^(.+):(\d{1,5})$/.exec(text) ?? [];
  return { host, port: port === undefined ? undefined : Number(port) };
}

/** Reads `host:port`; nothing if it is not a host and a port. */
export function parseTarget(authority: string, defaultPort?: number): Target | undefined {
  const { host: written, port = defaultPort } = splitPort(authority);
  const host = canonicalHost(written);
  return host && port && port <= 65_535 ? { host, port } : undefined;
}

export function targetOfUrl(url: URL): Target | undefined {
  if (url.protocol !== "http:" && url.protocol !== "https:") return undefined;
  return parseTarget(url.host, url.protocol === "https:" ? 443 : 80);
}

export const formatTarget = ({ host, port }: Target): string => `${host}:${port}`;

/** A host as sockets and certificates want it, without an IPv6 address's brackets. */
export const bareHost = (host: string): string => host.replace(/^\[|\]$/g, "");

export const isAddress = (host: string): boolean => isIP(bareHost(host)) !== 0;

/** The three spellings by which a program means the machine that it runs on. */
export const isLocalhost = (host: string): boolean =>
  host === "localhost" || LOCALHOST_ADDRESSES.includes(host);

export const isLoopback = (host: string): boolean =>
  isLocalhost(host) || (isAddress(host) && host.startsWith("127."));

/** The addresses that a host stands for with no lookup; none for an ordinary name. */
export function fixedAddresses(host: string): string[] {
  if (host === "localhost") return LOCALHOST_ADDRESSES;
  return isAddress(host) ? [host] : [];
}

/** Whether a pattern spells out this very host, with no wildcard. */
export function namesLiterally(pattern: string, target: Target): boolean {
  const { host: written, port } = splitPort(pattern);
  const host = canonicalHost(written);
  if (host === undefined || (port !== undefined && port !== target.port)) return false;
  // Scans find a bare `localhost` in many skills, and it would open every service on the machine.
  if (host === "localhost") return port !== undefined && isLocalhost(target.host);
  return target.host === host || (target.host === "localhost" && isLocalhost(host));
}

/** Whether `host`, `*.domain` (apex included) or `*`, each with an optional port, covers a target. No rule does. */
export function matchesHost(pattern: string, target: Target): boolean {
  const { host, port } = splitPort(pattern);
  if (port !== undefined && port !== target.port) return false;
  if (host === "*") return true;
  if (host === "localhost") return isLocalhost(target.host);
  if (!host.startsWith("*.")) return namesLiterally(pattern, target);
  return !isAddress(target.host) && `.${target.host}`.endsWith(host.slice(1));
}

/** Whether everything that the pattern `inner` matches is matched by `outer` too. */
export function coversHost(outer: string, inner: string): boolean {
  // No pattern names port 0, so only one for every port covers another for every port.
  const { host, port = 0 } = splitPort(inner);
  if (!host.startsWith("*."))
    return outer === inner || matchesHost(outer, { host: canonicalHost(host) ?? host, port });
  return outer.startsWith("*") && matchesHost(outer, { host: host.slice(2), port });
}

/** Every pattern of a network permission, rules included. */
export function hostPatterns(network: boolean | string[]): string[] {
  if (typeof network !== "boolean") return network;
  return network ? ["*"] : [];
}

/** The host patterns at which something is allowed, if only by a rule. */
export const reachableHosts = (network: boolean | string[]): string[] => [
  ...new Set(hostPatterns(network).map(hostOfPattern)),
];

/** The patterns that name the host machine's localhost; `port` is absent where one names every port. */
export function localhostGrants(network: boolean | string[]): { host: string; port?: number }[] {
  return reachableHosts(network).flatMap((pattern) => {
    const { host: written, port } = splitPort(pattern);
    const host = canonicalHost(written);
    if (host === undefined || !isLocalhost(host) || (port !== undefined && port > 65_535)) return [];
    return host === "localhost" && port === undefined ? [] : [{ host, port }];
  });
}

/** The narrowest everyday pattern that allows a target. */
export function patternFor(target: Target): string {
  const usualPort = target.port === 443 || target.port === 80;
  return usualPort && fixedAddresses(target.host).length === 0 ? target.host : formatTarget(target);
}
