import * as z from "zod";
import { hostPatterns } from "./hosts.js";
import { type Permissions, type SecretBinding, secretBinding, variableName } from "./permissions.js";

const SPELLING = /^([^@]*)@([^,]*)(?:,(header|query)=(.*))?$/;

/** A binding as `cordon allow` spells it: `NAME@HOST+HOST`, then `,header=NAME` or `,query=NAME`. */
export function formatBinding(name: string, { hosts, header, query }: SecretBinding): string {
  const place = query ? `,query=${query}` : header ? `,header=${header}` : "";
  return `${name}@${hosts.join("+")}${place}`;
}

/** Splits a spelled binding without checking it. */
export function splitBinding(text: string): [name: string, binding: SecretBinding] {
  const [, name = "", hosts = "", place, key] = SPELLING.exec(text) ?? [];
  return [name, { hosts: hosts.split("+").filter(Boolean), ...(place && { [place]: key }) }];
}

export function parseBinding(text: string): Record<string, SecretBinding> {
  z.string().regex(SPELLING, "expected NAME@HOST, then ,header=NAME or ,query=NAME if needed").parse(text);
  const [name, binding] = splitBinding(text);
  return { [variableName.parse(name)]: secretBinding.parse(binding) };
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
  const hosts = hostPatterns(network).filter((host) => secretBinding.safeParse({ hosts: [host] }).success);
  return { [name]: { hosts } };
}
