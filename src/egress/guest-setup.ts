import { join } from "node:path";
import { localhostGrants } from "../policy/index.js";
import { PROXY_USER } from "./login.js";

/** Above the range from which Linux picks ports, and not one that a skill's own server is likely to want. */
const PROXY_PORT = 61_080;
const FIRST_UNPRIVILEGED_PORT = 1024;
const MAX_FORWARDED_PORTS = 16;

export interface Ports {
  proxy: number;
  /** Granted localhost ports, opened inside the sandbox too for clients that know nothing of proxies. */
  forwarded: number[];
}

export function sandboxPorts(network: boolean | string[]): Ports {
  const granted = [...new Set(localhostGrants(network).flatMap(({ port }) => port ?? []))];
  let proxy = PROXY_PORT;
  while (granted.includes(proxy)) proxy += 1;
  const forwarded = granted.filter((port) => port >= FIRST_UNPRIVILEGED_PORT).slice(0, MAX_FORWARDED_PORTS);
  return { proxy, forwarded };
}

/** Where things are, as the sandbox sees them. */
export interface Places {
  port: number;
  password?: string;
  /** For the files of a `GuestSetup`. */
  folder: string;
  guestFolder: string;
}

export interface GuestSetup {
  /** Content by name. */
  files: Record<string, string>;
  env: Record<string, string>;
}

/** Points clients at the proxy: Node by a preload, and the others by the usual variables and `more`. */
export function proxyVariables(
  { port, password, guestFolder }: Places,
  more: string[] = [],
): Record<string, string> {
  const names = ["http_proxy", "https_proxy", "CORDON_PROXY", ...more];
  const login = password ? `${PROXY_USER}:${password}@` : "";
  return {
    ...Object.fromEntries(names.map((name) => [name, `http://${login}127.0.0.1:${port}`])),
    NODE_OPTIONS: `--require=${JSON.stringify(join(guestFolder, "network-preload.cjs"))}`,
  };
}
