// Permissions in plain words, for whoever is asked to approve them.
import { coversHost } from "./hosts.js";
import { loginOf } from "./logins.js";
import type { PermissionItem } from "./permission-items.js";
import type { LimitName } from "./permissions.js";
import { isRule, splitRule } from "./request-rules.js";
import { splitBinding, splitRuledBinding } from "./secret-bindings.js";

function describeSecret(spelled: string): string {
  const [name, { hosts, header = "Authorization", query, from }] = splitBinding(spelled);
  if (hosts.length === 0) return `get a placeholder for your secret ${name}, which no host may receive yet`;
  const place = query ? `the query parameter ${query}` : `the header ${header}`;
  const { ruledHosts } = splitRuledBinding(spelled);
  const isEverywhere = hosts.every((host) => ruledHosts.some((ruled) => coversHost(ruled, host)));
  const where = isEverywhere ? "" : `at ${ruledHosts.join(", ")} `;
  const only = ruledHosts.length > 0 ? `, ${where}only in requests that a rule allows` : "";
  const secret = from ? `the ${name} in ${from}` : `your secret ${name}`;
  return `use ${secret}, without seeing it, in ${place} to ${hosts.join(", ")}${only}`;
}

function describeLogin(spelled: string): string {
  const { program = spelled, binding } = loginOf(spelled) ?? {};
  return `act as you at ${binding?.hosts.join(", ")} with your ${program} login, without seeing its token`;
}

function describeNetwork(pattern: string): string {
  const named = (host: string) => (host === "*" ? "any public host" : host);
  if (!isRule(pattern)) return `reach ${named(pattern)}`;
  const { methods, host, path } = splitRule(pattern);
  const requests = methods.length > 0 ? `${methods.join(" and ")} requests` : "requests with any method";
  return `send ${requests} for ${path === "/**" ? "any path" : path} to ${named(host)}`;
}

/** Each follows "it may". Limits have no entry. */
export const MEANINGS: Record<string, (value: string) => string> = {
  filesystem: (value) =>
    value === "write" ? "read and change files in the project" : "read the project's files",
  network: describeNetwork,
  registries: () => "download and run packages from your Python and npm registries",
  // A few programs, such as git and curl, stay out of reach until they are named.
  execute: (value) => (value === "true" ? "start most programs" : `also start ${value}`),
  env: (value) => `see the value of your variable ${value}`,
  secrets: describeSecret,
  login: describeLogin,
  resource: (value) => `use the resource ${value}`,
  read: (value) => `read ${value}`,
  write: (value) => `read and change files in ${value}`,
  serve: () =>
    "leave servers running that only this machine can reach, and change files as it goes, not when it ends",
  state: (value) => `keep what it writes to its ${value} folder`,
};

const size = (mb: number): string => (mb % 1024 === 0 ? `${mb / 1024} GB` : `${mb} MB`);

function duration(seconds: number): string {
  const [count, unit] =
    seconds % 3600 === 0
      ? [seconds / 3600, "hour"]
      : seconds % 60 === 0
        ? [seconds / 60, "minute"]
        : [seconds, "second"];
  return `${count} ${unit}${count === 1 ? "" : "s"}`;
}

const LIMIT_MEANINGS: Record<LimitName, (amount: number) => string | undefined> = {
  memoryMb: (mb) => `${size(mb)} of memory`,
  timeoutSeconds: (seconds) => (Number.isFinite(seconds) ? duration(seconds) : "unlimited time"),
  // It is the one limit that can be absent, and then the time limit bounds it.
  cpuSeconds: (seconds) => (Number.isNaN(seconds) ? undefined : `${duration(seconds)} of CPU time`),
  processes: (count) => `${count} processes`,
  fileMb: (mb) => `${size(mb)} per file`,
  diskMb: (mb) => `${size(mb)} of disk`,
  outputMb: (mb) => `${size(mb)} of output`,
};

/** The limits among `items`, in everyday units. Each follows "up to". */
export function describeLimits(items: PermissionItem[]): string[] {
  return Object.entries(LIMIT_MEANINGS).flatMap(([name, describe]) =>
    items.filter(({ key }) => key === name).flatMap(({ value }) => describe(Number(value)) ?? []),
  );
}

/** Everything that `items` allow, as phrases that follow "it may". `offered` phrases go before the limits. */
export function describeAccess(items: PermissionItem[], offered: string[] = []): string[] {
  const access = [...items.flatMap(({ key, value }) => MEANINGS[key]?.(value) ?? []), ...offered];
  const limits = describeLimits(items);
  return [
    ...(access.length > 0 ? access : ["use no files, network or other programs"]),
    ...(limits.length > 0 ? [`use up to ${limits.join(", ")}`] : []),
  ];
}
