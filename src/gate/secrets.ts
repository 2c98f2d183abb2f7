// Finds the values of a run's secrets.

import {
  allowancesOf,
  type Caller,
  findSecretValue,
  type SecretUse,
  secretRefusal,
  setLine,
} from "../consent/index.js";
import {
  formatBinding,
  hostOfPattern,
  type PermissionItem,
  type Permissions,
  type SecretBinding,
  splitBinding,
  splitItem,
} from "../policy/index.js";
import { allowLine, type CallOptions, type Services, type Workload } from "../run/index.js";

function hostsAllowed(name: string, items: PermissionItem[], workload: Workload): string[] {
  return items.flatMap(({ key, value }) => {
    // A main credential is proposed for each of the skill's hosts, and the person is asked about each new one.
    if (key === "network") {
      const host = hostOfPattern(value);
      return name === workload.skill?.primaryEnv && !/^\*(:|$)/.test(host) ? [host] : [];
    }
    const [bound, { hosts }] = splitBinding(value);
    return key === "secrets" && bound === name ? hosts : [];
  });
}

async function valueFor(
  services: Services,
  caller: Caller,
  workload: Workload,
  use: SecretUse,
  binding: SecretBinding,
) {
  const { skill, reference } = workload;
  const { name, root, hosts } = use;
  const found = await findSecretValue(services, caller, use);
  if (found.value !== undefined) return found.value;
  const { holders, isAllowable } = found;
  const isOwn = root !== null && holders.some((holder) => holder.root === root);
  // A skill may name a main credential without requiring it.
  if (!isOwn && name === skill?.primaryEnv && !skill.requires.env.includes(name)) return undefined;
  const store = setLine(name, hosts, reference);
  const allow = allowLine(workload, `secrets=${formatBinding(name, binding)}`);
  const lend = isAllowable ? `${store}  # or, to use that same value: ${allow}` : store;
  throw secretRefusal(use, holders, isOwn ? allow : lend);
}

/** The values of a run's secrets, by name. Throws if one has no value that is for this skill and these hosts. */
export async function secretValuesFor(
  services: Services,
  caller: Caller,
  { workload, call }: { workload: Workload; call: CallOptions },
  { secrets }: Permissions,
): Promise<Record<string, string>> {
  const bindings = Object.entries(secrets);
  if (bindings.length === 0) return {};
  const userItems = [...(await allowancesOf(services, workload.skill)), ...(call.allow ?? []).map(splitItem)];
  const values: [string, string][] = [];
  for (const [name, binding] of bindings) {
    const { hosts } = binding;
    // A trial has the permissions that a person is approving, and can use a value only for that value's hosts.
    const root = workload.trial ? null : (workload.skill?.root ?? null);
    const allowedHosts = hostsAllowed(name, userItems, workload);
    const use = { name, root, hosts, allowedHosts, isTrial: workload.trial };
    const value = await valueFor(services, caller, workload, use, binding);
    if (value !== undefined) values.push([name, value]);
  }
  return Object.fromEntries(values);
}
