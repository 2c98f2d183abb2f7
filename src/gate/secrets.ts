// Finds the values of a run's secrets.

import { envFileOf, readEnvFile } from "../config/index.js";
import {
  allowancesOf,
  type Caller,
  findEnvFileValue,
  findSecretValue,
  type SecretUse,
  secretRefusal,
  setLine,
} from "../consent/index.js";
import { exportedValue } from "../egress/index.js";
import { CordonError, shellWord } from "../errors.js";
import {
  formatBinding,
  hostOfPattern,
  loginsOf,
  type PermissionItem,
  type Permissions,
  type SecretBinding,
  splitBinding,
  splitItem,
} from "../policy/index.js";
import { allowLine, type CallOptions, holderOf, type Services, type Workload } from "../run/index.js";
import type { Skill } from "../skill/index.js";
import { readLoginToken } from "./logins.js";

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

/** A host that a `.env` named gets only the value in that file, and only in that file's project. */
async function envFileValueFor(
  services: Services,
  { project }: Caller,
  workload: Workload,
  use: SecretUse,
  binding: SecretBinding,
): Promise<string | undefined> {
  if (workload.trial || binding.from !== envFileOf(project)) return undefined;
  const value = exportedValue(readEnvFile(project), use.name);
  if (value === undefined) return undefined;
  const found = await findEnvFileValue(services, use, value);
  if (found.value !== undefined) return found.value;
  throw secretRefusal(use, found.holders, allowLine(workload, `secrets=${formatBinding(use.name, binding)}`));
}

function unsetWarning({ reference = "SKILL" }: Workload, name: string, binding: SecretBinding): string {
  const revoke = ["cordon", "revoke", reference, `secrets=${formatBinding(name, binding)}`].map(shellWord);
  return `${name} is not set, since it may come only from ${binding.from}, in that project. To use another value, first run: ${revoke.join(" ")}`;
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
  let found = await findSecretValue(services, caller, use);
  if (found.value !== undefined) return found.value;
  // A `.env` may have come with a clone, so it never takes the place of a value that the user gave this skill.
  const isOwn = root !== null && found.holders.some((holder) => holder.root === root);
  const inFile = isOwn || workload.trial ? undefined : exportedValue(readEnvFile(caller.project), name);
  // It is held to the hosts that it first went to, as an exported value is.
  if (inFile !== undefined)
    found = await findSecretValue(services, caller.at({ env: { [name]: inFile } }), use);
  if (found.value !== undefined) return found.value;
  const { holders, isAllowable } = found;
  // A skill may name a main credential without requiring it.
  if (!isOwn && name === skill?.primaryEnv && !skill.requires.env.includes(name)) return undefined;
  // Nor need the user have every key that was found in its code. The skill then sees that the variable is not set.
  const isDeclared = name === skill?.primaryEnv || Object.hasOwn(skill?.permissions?.secrets ?? {}, name);
  if (skill && !isDeclared && holders.length === 0) return undefined;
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
  permissions: Permissions,
): Promise<{ secretValues: Record<string, string>; warnings: string[] }> {
  const bindings = Object.entries(permissions.secrets);
  const warnings: string[] = [];
  if (bindings.length === 0) return { secretValues: {}, warnings };
  // A proposal's hosts come from the skill's text, so like declared ones they cannot move a value that is held.
  const named = await allowancesOf(services, holderOf(workload), "named");
  const userItems = [...named, ...(call.allow ?? []).map(splitItem)];
  const values: [string, string][] = [];
  for (const [name, binding] of bindings) {
    const login = loginsOf(permissions).find(({ variable }) => variable === name);
    if (login) {
      // The skill's other commands may have no use for the login, so they still run.
      await readLoginToken(login, caller).then(
        (token) => values.push([name, token]),
        (error: unknown) => {
          if (!(error instanceof CordonError)) throw error;
          warnings.push(`${error.message} ${error.fix}`);
        },
      );
      continue;
    }
    const { hosts } = binding;
    // A trial has the permissions that a person is approving, and can use a value only for that value's hosts.
    const root = workload.trial ? null : (workload.skill?.root ?? null);
    const allowedHosts = hostsAllowed(name, userItems, workload);
    const use = { name, root, hosts, allowedHosts, isTrial: workload.trial, actor: caller.actor };
    const value = await (binding.from ? envFileValueFor : valueFor)(services, caller, workload, use, binding);
    if (value !== undefined) values.push([name, value]);
    else if (binding.from) warnings.push(unsetWarning(workload, name, binding));
  }
  return { secretValues: Object.fromEntries(values), warnings };
}

/** The variables against which a skill's `requires` is checked. Those that it takes as secrets may be in `.env`. */
export function withSecretsInEnvFile(
  skill: Skill,
  { project }: Caller,
  env: NodeJS.ProcessEnv,
): NodeJS.ProcessEnv {
  const missing = skill.requires.env.filter(
    (name) =>
      !env[name] && (name === skill.primaryEnv || Object.hasOwn(skill.permissions?.secrets ?? {}, name)),
  );
  const inFile = missing.length > 0 ? readEnvFile(project) : {};
  return { ...env, ...Object.fromEntries(missing.map((name) => [name, inFile[name]])) };
}
