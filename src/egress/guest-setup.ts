import { join } from "node:path";
import { hostPatterns, localhostGrants } from "../policy/index.js";
import { PROXY_USER } from "./login.js";
import type { CallRegistries } from "./registry-logins.js";

/** Above the range from which Linux picks ports, and not one that a skill's own server is likely to want. */
const PROXY_PORT = 61_080;

export interface Ports {
  proxy: number;
  /** The ports of localhost that a permission gives to the machine. */
  forwarded: number[];
}

/** All that a call may reach. */
export const withRegistries = (
  network: boolean | string[],
  registries?: CallRegistries,
): boolean | string[] => (registries ? [...hostPatterns(network), ...registries.rules] : network);

export function sandboxPorts(network: boolean | string[]): Ports {
  const forwarded = [...new Set(localhostGrants(network).flatMap(({ port }) => port ?? []))];
  let proxy = PROXY_PORT;
  while (forwarded.includes(proxy)) proxy += 1;
  return { proxy, forwarded };
}

/** Where things are, as the sandbox sees them. */
export interface Places {
  port: number;
  password?: string;
  /** For the files of a `GuestSetup`. */
  folder: string;
}

export interface GuestSetup {
  /** Content by name. */
  files: Record<string, string>;
  env: Record<string, string>;
}

/**
 * Points clients at the proxy, by the usual variables and `more`.
 * @provides CORDON_PROXY The address of Cordon's proxy, as in `http_proxy` and `https_proxy`.
 */
export function proxyVariables({ port, password }: Places, more: string[] = []): Record<string, string> {
  const login = password ? `${PROXY_USER}:${password}@` : "";
  const names = ["http_proxy", "https_proxy", "CORDON_PROXY", ...more];
  return Object.fromEntries(names.map((name) => [name, `http://${login}127.0.0.1:${port}`]));
}

/** Node ignores those variables. Where no process 1 takes over its connections, it needs a preload. */
export const nodePreload = (guestFolder: string): Record<string, string> => ({
  NODE_OPTIONS: `--require=${JSON.stringify(join(guestFolder, "network-preload.cjs"))}`,
});
