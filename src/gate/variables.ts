// What a run gets of the project's `.env`, and the keys and logins that it does not get.
import { envFileOf, readEnvFile } from "../config/index.js";
import {
  formatPermission,
  loginKeptAt,
  loginsOf,
  type PermissionItem,
  type Permissions,
  splitBinding,
  usualLogin,
} from "../policy/index.js";
import type { WithheldKey } from "../run/index.js";
import type { Addition } from "../sandbox/index.js";
import { commandNeeds, findNeeds, type Needs } from "../scan/index.js";
import { keyPermissions, variablesFor } from "./offers.js";
import type { Examined } from "./permissions.js";

/**
 * The variables of a run's logins, and those from `.env`. That file gives only what the user has allowed by name: a
 * skill's own `env` list does not open it.
 */
export function variableAdditions(
  { host }: Examined,
  permissions: Permissions,
  userItems: PermissionItem[],
  secretNames: string[],
): Addition[] {
  const logins = loginsOf(permissions).map(({ env }) => ({ env }));
  const allowed = permissions.env.filter((name) =>
    userItems.some(({ key, value }) => key === "env" && value === name),
  );
  if (allowed.length + secretNames.length === 0) return logins;
  const inFile = readEnvFile(host.project);
  const names = [...new Set([...secretNames, ...allowed])].filter((name) => Object.hasOwn(inFile, name));
  if (names.length === 0) return logins;
  const plain = names.filter((name) => !Object.hasOwn(permissions.secrets, name));
  const env = Object.fromEntries(plain.map((name) => [name, host.env[name] ?? inFile[name] ?? ""]));
  return [{ env, envFile: { path: envFileOf(host.project), names } }, ...logins];
}

const knownNeeds = new WeakMap<Examined, Needs>();

/** Nothing if the skill was edited or removed during the run, which must still get its receipt. */
function needsOf(examined: Examined): Needs | undefined {
  const { workload, scan } = examined;
  if (!workload.skill || !scan.capabilities) return undefined;
  try {
    const needs = knownNeeds.get(examined) ?? findNeeds(workload.skill, scan.capabilities);
    knownNeeds.set(examined, needs);
    return needs;
  } catch {
    return undefined;
  }
}

/** The keys that the skill or the command reads, that could be secrets, and that the user has and the run does not. */
export function withheldKeys(
  examined: Examined,
  permissions: Permissions,
  userItems: PermissionItem[],
): WithheldKey[] {
  const { workload, host } = examined;
  const { primaryEnv = "", permissions: declared } = workload.skill ?? {};
  const isBound =
    permissions.env.includes(primaryEnv) ||
    Object.hasOwn(declared?.secrets ?? {}, primaryEnv) ||
    userItems.some(({ key, value }) => key === "secrets" && splitBinding(value)[0] === primaryEnv);
  const variables = variablesFor(host, [], isBound ? undefined : primaryEnv);
  const { inFile } = variables;
  const all = [
    ...(workload.kind === "command" ? [commandNeeds(workload.command.join(" "))] : []),
    needsOf(examined),
  ];
  const found = new Map<string, WithheldKey>();
  for (const key of all.flatMap((needs) => needs?.keys ?? [])) {
    const { name } = key;
    const isGiven = permissions.env.includes(name) || Object.hasOwn(permissions.secrets, name);
    if (isGiven || !(host.env[name] || inFile[name]) || found.get(name)?.permissions.length) continue;
    const needed = keyPermissions(key, variables, permissions);
    found.set(name, { name, permissions: needed.map(formatPermission), isInEnvFile: Boolean(inFile[name]) });
  }
  return [...found.values()];
}

export function withheldLogin(
  examined: Examined,
  permissions: Permissions,
  program: string,
): string | undefined {
  if (loginsOf(permissions).some((lent) => lent.program === program)) return undefined;
  const { workload, host } = examined;
  const isRun =
    (workload.kind === "command" &&
      workload.command
        .join(" ")
        .split(/[\s;&|()]/)
        .includes(program)) ||
    needsOf(examined)?.programs.has(program) ||
    [...(needsOf(examined)?.homePaths.keys() ?? [])].some((path) => loginKeptAt(path) === program);
  return isRun ? usualLogin(program, host.env) : undefined;
}
