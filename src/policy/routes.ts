import {
  bareHost,
  canonicalHost,
  fixedAddresses,
  formatTarget,
  hostPatterns,
  matchesHost,
  namesLiterally,
  patternFor,
  reachableHosts,
  type Target,
} from "./hosts.js";
import { formatRule, isRule, type Rule, splitRule } from "./request-rules.js";

export interface NetworkPolicy {
  network: boolean | string[];
  /** Patterns that no permission overrides. */
  deniedHosts: string[];
  /** The rules among `network` that are for the user's own package registries, whose names may lead to a private network. */
  registryRules?: string[];
}

/** Every address of a name; none if it has none. */
export type Resolver = (name: string) => Promise<string[]>;

export type RouteDecision =
  /** Connect to these addresses and no others. Empty when the name did not resolve. */
  | { allowed: true; addresses: string[] }
  /** `pattern` is the permission that is missing; it is absent when none would help. */
  | { allowed: false; reason: string; pattern?: string };

/** `public`, or the name of the special range that an address is in, such as `loopback` or `linkLocal`. */
export async function classifyAddress(address: string): Promise<string> {
  const { default: ipaddr } = await import("ipaddr.js");
  const parsed = ipaddr.process(bareHost(address));
  const range = parsed.range();
  // On an IPv6-only network every IPv4 host appears under this prefix, so what counts is the address inside.
  if (parsed.kind() === "ipv6" && parsed.match(ipaddr.parseCIDR("64:ff9b::/96"))) {
    return classifyAddress(parsed.toByteArray().slice(12).join("."));
  }
  if (range !== "unicast") return range;
  return parsed.kind() === "ipv4" || parsed.match(ipaddr.parseCIDR("2000::/3")) ? "public" : "reserved";
}

function denial(policy: NetworkPolicy, target: Target): RouteDecision | undefined {
  const rule = policy.deniedHosts.find((pattern) => matchesHost(pattern, target));
  return rule ? { allowed: false, reason: `the deniedHosts setting lists ${rule}` } : undefined;
}

async function decideAddress(
  policy: NetworkPolicy,
  target: Target,
  isOfRegistry: boolean,
): Promise<RouteDecision> {
  const denied = denial(policy, target);
  if (denied) return denied;
  const range = await classifyAddress(target.host);
  const named = reachableHosts(policy.network).some((pattern) => namesLiterally(pattern, target));
  // A cloud's metadata service is link-local, and no registry is.
  if (range === "public" || named || (isOfRegistry && range !== "linkLocal"))
    return { allowed: true, addresses: [target.host] };
  return {
    allowed: false,
    reason: `${target.host} is not a public address (${range}) and no permission names it`,
    pattern: formatTarget(target),
  };
}

/** One label, or an ending that is reserved or customary for private use. */
const INTRANET_NAME = /(^[^.]+|\.(localhost|localdomain|local|internal|intranet|corp|lan|home|arpa))$/;

/** Whether an allowed name may be left to a company proxy to resolve, with no check of its address. */
export function mayGoUnresolved({ network }: NetworkPolicy, target: Target): boolean {
  return (
    !INTRANET_NAME.test(target.host) || reachableHosts(network).some((each) => namesLiterally(each, target))
  );
}

/** The permission that names `host` for a target. Where only rules allow the target it is a rule too, and no wider. */
export function namingPattern({ network }: NetworkPolicy, target: Target, host: string): string {
  const patterns = hostPatterns(network);
  if (patterns.some((pattern) => matchesHost(pattern, target))) return host;
  const rule = patterns
    .filter(isRule)
    .map(splitRule)
    .find((one) => matchesHost(one.host, target));
  return rule ? formatRule({ ...rule, host }) : host;
}

/**
 * Whether anything may be sent to a target. Where there are rules, `decideRequest` then says what.
 * Decides on the name first, so that a lookup cannot carry data out, then on each address it resolves to.
 */
export async function decideRoute(
  policy: NetworkPolicy,
  target: Target,
  resolve: Resolver,
): Promise<RouteDecision> {
  const denied = denial(policy, target);
  if (denied) return denied;
  if (!reachableHosts(policy.network).some((pattern) => matchesHost(pattern, target))) {
    return { allowed: false, reason: "no network permission covers it", pattern: patternFor(target) };
  }
  const fixed = fixedAddresses(target.host);
  const found = fixed.length > 0 ? fixed : await resolve(target.host);
  const isRegistry = (policy.registryRules ?? []).some((rule) => matchesHost(splitRule(rule).host, target));
  const decisions = await Promise.all(
    found
      .flatMap((address) => canonicalHost(address) ?? [])
      .map((host) => decideAddress(policy, { ...target, host }, isRegistry)),
  );
  const addresses = decisions.flatMap((decision) => (decision.allowed ? decision.addresses : []));
  const [first] = decisions;
  if (addresses.length > 0 || !first || first.allowed) return { allowed: true, addresses };
  if (!first.pattern) return first;
  const host = fixed.length > 0 ? formatTarget(target) : first.pattern;
  return { ...first, pattern: namingPattern(policy, target, host) };
}

/**
 * Decides on a route again for one request, with only the rules that match it. With none, it decides on a stream
 * that Cordon does not read. So a rule for an address opens that address to nothing else, under any name.
 */
export async function decideRequest(
  policy: NetworkPolicy,
  { target, addresses }: { target: Target; addresses: string[] },
  matching: Rule[],
): Promise<RouteDecision> {
  const patterns = hostPatterns(policy.network);
  const isRuled = (host: string) =>
    patterns.some((pattern) => isRule(pattern) && matchesHost(splitRule(pattern).host, { ...target, host }));
  if (![target.host, ...addresses].some(isRuled)) return { allowed: true, addresses };
  const network = [...patterns.filter((pattern) => !isRule(pattern)), ...matching.map(({ host }) => host)];
  const registryRules = policy.registryRules?.filter((rule) => matching.map(formatRule).includes(rule));
  const narrowed = { ...policy, network, registryRules };
  const decision = await decideRoute(narrowed, target, async () => addresses);
  if (!decision.allowed || addresses.length > 0 || mayGoUnresolved(narrowed, target)) return decision;
  return { allowed: false, reason: "only a rule names it", pattern: patternFor(target) };
}
