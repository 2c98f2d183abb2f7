import * as z from "zod";
import {
  coversHost,
  hostPatterns,
  isLoopback,
  matchesHost,
  reachableHosts,
  splitPort,
  type Target,
} from "./hosts.js";
import { type Permissions, type SecretBinding, secretBinding, variableName } from "./permissions.js";
import { hostOfPattern, isRule, type Rule } from "./request-rules.js";

const RULES_AT = ",rules=";
const SPELLING = /^([^@]*)@([^,]*)(?:,(header|query)=(.*?))?(?:,from=([^,]*))?$/;
const ENV_FILE = /^\/(.*\/)?\.env$/s;

/** A comma would end the path, so it is percent-encoded. */
const encodePath = (path: string): string => path.replace(/[%,]/g, encodeURIComponent);
const decodePath = (text: string): string => text.replace(/%25|%2C/g, decodeURIComponent);

/** A binding as `cordon allow` spells it: `NAME@HOST+HOST`, then `,header=NAME` or `,query=NAME`, then `,from=PATH`. */
export function formatBinding(name: string, { hosts, header, query, from }: SecretBinding): string {
  const place = query ? `,query=${query}` : header ? `,header=${header}` : "";
  return `${name}@${hosts.join("+")}${place}${from ? `,from=${encodePath(from)}` : ""}`;
}

/** Whether a rule is for a host that a secret would go to. The secret then goes there only where a rule matches. */
export function confinesSecret(rule: Rule, { hosts }: SecretBinding, target: Target): boolean {
  // A rule for one port also holds at the binding's other ports, which often lead to the same server.
  const { host, port = target.port } = splitPort(rule.host);
  // `*` stands for public hosts only.
  if (host === "*" && isLoopback(target.host)) return false;
  const ruled = { ...target, port };
  return matchesHost(rule.host, ruled) && hosts.some((pattern) => matchesHost(pattern, ruled));
}

function overlap(one: string, other: string): boolean {
  const port = splitPort(one).port ?? splitPort(other).port ?? 1;
  const withPort = (pattern: string) =>
    splitPort(pattern).port === undefined ? `${pattern}:${port}` : pattern;
  return coversHost(withPort(one), withPort(other)) || coversHost(withPort(other), withPort(one));
}

/**
 * A binding as it is approved: with `,rules=HOST+HOST` where rules confine it. Dropping a host's last rule lets the
 * secret go with every request there, and this spelling makes that a new permission.
 */
export function formatRuledBinding(
  name: string,
  binding: SecretBinding,
  network: Permissions["network"],
): string {
  const ruled = [...new Set(hostPatterns(network).filter(isRule).map(hostOfPattern))]
    .filter((host) => binding.hosts.some((bound) => overlap(host, bound)))
    .sort();
  return formatBinding(name, binding) + (ruled.length > 0 ? RULES_AT + ruled.join("+") : "");
}

export function splitRuledBinding(text: string): { binding: string; ruledHosts: string[] } {
  const [binding = "", hosts] = text.split(RULES_AT);
  return { binding, ruledHosts: hosts?.split("+") ?? [] };
}

/** Whether `wanted` is the same binding as `held`, and is confined by rules wherever that one is. */
export function coversBinding(held: string, wanted: string): boolean {
  const [outer, inner] = [splitRuledBinding(held), splitRuledBinding(wanted)];
  return outer.binding === inner.binding && outer.ruledHosts.every((host) => inner.ruledHosts.includes(host));
}

/** Splits a spelled binding without checking it. */
export function splitBinding(text: string): [name: string, binding: SecretBinding] {
  const [, name = "", hosts = "", place, key, from] = SPELLING.exec(splitRuledBinding(text).binding) ?? [];
  const binding = { hosts: hosts.split("+").filter(Boolean), ...(place && { [place]: key }) };
  return [name, from === undefined ? binding : { ...binding, from: decodePath(from) }];
}

export function parseBinding(text: string): Record<string, SecretBinding> {
  z.string()
    .refine((one) => !one.includes(RULES_AT), "leave out rules=, which follows from the rules in network")
    .regex(SPELLING, "expected NAME@HOST, then ,header=NAME or ,query=NAME if needed")
    .parse(text);
  const [name, { from, ...binding }] = splitBinding(text);
  z.string().regex(ENV_FILE, "from= takes the full path of a project's .env").optional().parse(from);
  return { [variableName.parse(name)]: { ...secretBinding.parse(binding), ...(from && { from }) } };
}

/**
 * Proposes a skill's main credential as a secret for the hosts that its network permission names.
 * A binding or an `env` entry that someone wrote for that variable is left as it is.
 */
export function proposedSecret(
  { network, secrets, env }: Permissions,
  name: string | undefined,
): Permissions["secrets"] {
  if (!name || !variableName.safeParse(name).success || name in secrets || env.includes(name)) return {};
  const hosts = reachableHosts(network).filter((host) => secretBinding.safeParse({ hosts: [host] }).success);
  return { [name]: { hosts } };
}
