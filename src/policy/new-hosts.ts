// Which refused connections a person may be asked about while the run waits.
import {
  fixedAddresses,
  formatTarget,
  hostPatterns,
  isAddress,
  isLocalhost,
  matchesHost,
  patternFor,
  type Target,
} from "./hosts.js";
import { hostOfPattern, isRule } from "./request-rules.js";
import { classifyAddress, decideRoute, type NetworkPolicy } from "./routes.js";

/** A host that no permission covers. */
export interface NewHost {
  /** `host:port`, as the run tried to reach it. */
  target: string;
  /** The `network` pattern that a yes adds. */
  pattern: string;
  /**
   * `public`, `private` or `this machine`. A name counts as public, since a yes to it reaches only its public
   * addresses.
   */
  place: "public" | "private" | "this machine";
}

export const HOST_ANSWERS = ["once", "run", "always", "no"] as const;
/** `once`, `run`, `always` or `no`. */
export type HostAnswer = (typeof HOST_ANSWERS)[number];

/** Clouds' metadata services, by the names and addresses that are not link-local. */
const METADATA_HOSTS = [
  "metadata",
  "metadata.goog",
  "metadata.google.internal",
  "metadata.tencentyun.com",
  "instance-data",
  "instance-data.ec2.internal",
  "100.100.100.200",
  "168.63.129.16",
  "[fd00:ec2::23]",
  "[fd00:ec2::254]",
  "[fd20:ce::254]",
  "[fd00:c1::a9fe:a9fe]",
];

/** The ranges that are asked about. The others, such as link-local, take a permission that names the address. */
const PLACES: Record<string, NewHost["place"] | undefined> = {
  public: "public",
  private: "private",
  uniqueLocal: "private",
  carrierGradeNat: "private",
  loopback: "this machine",
};

async function placeOf(host: string): Promise<NewHost["place"] | undefined> {
  // An IPv4 address inside an IPv6 one would be a second spelling of each address that is never asked about.
  if (METADATA_HOSTS.includes(host) || host.startsWith("[64:ff9b:")) return undefined;
  if (host === "localhost") return "this machine";
  if (isAddress(host)) return PLACES[await classifyAddress(host)];
  return host.endsWith(".localhost") ? undefined : "public";
}

export function withHosts(policy: NetworkPolicy, patterns: string[]): NetworkPolicy {
  const { network, deniedHosts, registryRules } = policy;
  if (patterns.length === 0) return policy;
  return {
    deniedHosts,
    registryRules,
    network: [...(Array.isArray(network) ? network : hostPatterns(network)), ...patterns],
  };
}

/** Rules say all that may be sent to a name, on any port. At an address, another port is another server. */
function hasRules({ network }: NetworkPolicy, { host, port }: Target): boolean {
  const ruled = hostPatterns(network).filter(isRule).map(hostOfPattern);
  if (fixedAddresses(host).length === 0)
    return ruled.some((pattern) => matchesHost(pattern.replace(/:\d+$/, ""), { host, port }));
  return ruled.some((pattern) =>
    matchesHost(pattern, { host: isLocalhost(host) ? "localhost" : host, port }),
  );
}

/** Describes a target that the policy refused, if a person's yes would let it through. No name is looked up. */
export async function asNewHost(policy: NetworkPolicy, target: Target): Promise<NewHost | undefined> {
  const place = await placeOf(target.host);
  if (place === undefined || hasRules(policy, target)) return undefined;
  // A permission already covers this name, so it was refused for the address that it has.
  if (place === "public" && hostPatterns(policy.network).some((held) => matchesHost(held, target)))
    return undefined;
  const pattern = patternFor(target);
  const { allowed } = await decideRoute(withHosts(policy, [pattern]), target, async () => []);
  return allowed ? { target: formatTarget(target), pattern, place } : undefined;
}
