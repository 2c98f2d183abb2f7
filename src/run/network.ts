// Gives a run its way out to the network.
import { once } from "node:events";
import { realpathSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join, resolve } from "node:path";
import { builtFile, homeFolders } from "../config/index.js";
import {
  type CallNetworkPolicy,
  Gateway,
  NAME_SERVER,
  nodePreload,
  withRegistries,
} from "../egress/index.js";
import { loginsOf } from "../policy/index.js";
import { type Addition, INSIDE, SANDBOX, type SandboxRequest } from "../sandbox/index.js";
import { registrySettings } from "./registries.js";

const CERTIFICATE_FOLDER = "/run/cordon/certificates";

export const gatewayFor = ({ permissions, secretValues, registries, metering }: CallNetworkPolicy): Gateway =>
  new Gateway(
    withRegistries(permissions.network, registries),
    Object.keys(secretValues),
    metering?.readsTunnels,
  );

async function clientSetup(
  gateway: Gateway,
  network: CallNetworkPolicy,
  proxy: { port: number; password?: string },
  moreFiles: Record<string, string> = {},
): Promise<Addition> {
  const places = { ...proxy, folder: CERTIFICATE_FOLDER };
  // Unreadable certificate authorities must not stop a run that was given no network.
  const { files, env } = await gateway
    .guest(places, network.env, network.askAboutHost !== undefined, network.models !== undefined)
    .catch(() => gateway.guest(places, network.env));
  return {
    env,
    mounts: Object.entries({ ...files, ...moreFiles }).map(([name, content]) => ({
      kind: "file",
      path: resolve(CERTIFICATE_FOLDER, name),
      content,
    })),
  };
}

/** Over TCP, a query reaches the name server as any connection does, which needs no right to its port. */
const RESOLVER_FILES = {
  "/etc/resolv.conf": `nameserver ${NAME_SERVER.address}\noptions use-vc\n`,
  // DNS has no passwords, so Perl's `getpwuid` is kept from trying /etc/shadow, which would count as an attempt on it.
  "/etc/nsswitch.conf": "hosts: files dns\nshadow: dns\n",
};

async function onOwnLoopback(gateway: Gateway, network: CallNetworkPolicy): Promise<Addition> {
  const { proxy: proxyPort, forwarded: hostPorts } = gateway.ports;
  return {
    ...(await clientSetup(gateway, network, { port: proxyPort }, RESOLVER_FILES)),
    loopback: {
      plan: {
        proxyPort,
        hostPorts,
        ownAddress: NAME_SERVER.address,
        unwatchedEnv: nodePreload(INSIDE.guest),
      },
      accept: (listener, port) => gateway.serve(listener, port),
      serveNames: (fd) => gateway.direct.serveNames(fd),
      connect: (...connection) => gateway.direct.connect(...connection),
      onListening: (port) => gateway.onListening(port),
      dialWith: (dial) => gateway.reachInsideWith(dial),
    },
  };
}

/** Where a script would read a lent login's token from a file, it finds the placeholder. */
function loginFiles(
  { placeholders }: Gateway,
  { permissions }: SandboxRequest,
  env: NodeJS.ProcessEnv,
): Addition {
  const mounts = loginsOf(permissions).flatMap(({ file, variable }) => {
    const placeholder = placeholders[variable];
    if (!file || !placeholder) return [];
    const path = join(realpathSync.native(homeFolders(env).userHome), file.path);
    return { kind: "file", path, content: file.holding(placeholder) } as const;
  });
  return { mounts };
}

async function listenOnHost(gateway: Gateway): Promise<number> {
  const listener = createServer();
  gateway.serve(listener);
  await once(listener.listen(0, "127.0.0.1"), "listening");
  return (listener.address() as AddressInfo).port;
}

/** Under Seatbelt the loopback is the machine's, where any program could use what this run was allowed. */
async function onSharedLoopback(gateway: Gateway, network: CallNetworkPolicy): Promise<Addition> {
  const password = gateway.requirePassword();
  const port = await listenOnHost(gateway);
  const { env, mounts } = await clientSetup(gateway, network, { port, password });
  return { env: { ...env, ...nodePreload(INSIDE.guest) }, mounts, proxyPort: port };
}

/** Level 1 has no loopback of its own. Another user who finds this port still lacks the placeholders. */
export async function onHost(
  gateway: Gateway,
  network: CallNetworkPolicy,
  folder: string,
  password?: string,
): Promise<Addition> {
  const port = await listenOnHost(gateway);
  const { files, env } = await gateway.guest({ folder, port, password }, network.env);
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return { env: { ...env, ...nodePreload(builtFile("guest")) } };
}

/** Adds a gateway to a request, for the caller to close. With no sandbox, only secrets, logins and budgets need one. */
export async function attachGateway(
  request: SandboxRequest,
  network: CallNetworkPolicy,
): Promise<Gateway | undefined> {
  const { level, folder, additions } = request;
  const { registries, secretValues } = network;
  if (registries) additions.push(registrySettings(registries, request));
  const isMetered = network.metering?.readsTunnels && network.permissions.network !== false;
  if (level === 1 && !isMetered && Object.keys(secretValues).length === 0 && !registries?.logins.length)
    return undefined;
  const gateway = gatewayFor(network);
  const insideSandbox = SANDBOX.hasOwnLoopback ? onOwnLoopback : onSharedLoopback;
  try {
    additions.push(await (level > 1 ? insideSandbox(gateway, network) : onHost(gateway, network, folder)));
    if (level > 1) additions.push(loginFiles(gateway, request, network.env));
    return gateway;
  } catch (error) {
    gateway.close();
    throw error;
  }
}
