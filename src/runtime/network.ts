// Gives a run its way out, and turns what went through it into receipt and audit entries.
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { builtFile, type Settings } from "../config/index.js";
import { type CallTerms, type Connection, Gateway } from "../egress/index.js";
import type { Permissions } from "../policy/index.js";
import { type Addition, INSIDE, ON_MACOS, type SandboxRequest } from "../sandbox/index.js";
import { ConnectionLog } from "./connection-log.js";
import type { Context } from "./context.js";
import type { CallOptions, Job } from "./jobs/job.js";
import { secretValuesFor } from "./secrets/lookup.js";

const CERTIFICATE_FOLDER = "/run/cordon/certificates";

export type RunTerms = CallTerms & { log: ConnectionLog };

/** What a call may reach. Throws if one of its secrets has no value. */
export async function networkTerms(
  context: Context,
  job: Job,
  run: { id: string; call: CallOptions; permissions: Permissions; settings: Settings },
): Promise<RunTerms> {
  const { id, call, permissions, settings } = run;
  const log = new ConnectionLog(context, id, job);
  return {
    permissions,
    secretValues: await secretValuesFor(context, job, call, permissions),
    deniedHosts: settings.deniedHosts,
    env: context.env,
    log,
    onConnection: log.add,
  };
}

export const gatewayFor = ({ permissions, secretValues }: CallTerms): Gateway =>
  new Gateway(permissions.network, Object.keys(secretValues));

async function clientSetup(
  gateway: Gateway,
  terms: CallTerms,
  proxy: { port: number; password?: string },
): Promise<Addition> {
  const places = { ...proxy, folder: CERTIFICATE_FOLDER, guestFolder: INSIDE.guest };
  const { files, env } = await gateway.guest(places, terms.env);
  return {
    env,
    mounts: Object.entries(files).map(([name, content]) => ({
      kind: "file",
      path: join(CERTIFICATE_FOLDER, name),
      content,
    })),
  };
}

async function onOwnLoopback(gateway: Gateway, terms: CallTerms): Promise<Addition> {
  const { proxy, forwarded } = gateway.ports;
  return {
    ...(await clientSetup(gateway, terms, { port: proxy })),
    loopback: {
      ports: [proxy, ...forwarded],
      accept: (listener, port) => gateway.serve(listener, port),
      dialWith: (dial) => gateway.reachInsideWith(dial),
    },
  };
}

async function listenOnHost(gateway: Gateway): Promise<number> {
  const listener = createServer();
  gateway.serve(listener);
  await once(listener.listen(0, "127.0.0.1"), "listening");
  return (listener.address() as AddressInfo).port;
}

/** Under Seatbelt the loopback is the machine's, where any program could use what this run was allowed. */
async function onSharedLoopback(gateway: Gateway, terms: CallTerms): Promise<Addition> {
  const password = gateway.requirePassword();
  const port = await listenOnHost(gateway);
  return { ...(await clientSetup(gateway, terms, { port, password })), proxyPort: port };
}

/** Level 1 has no loopback of its own. Another user who finds this port still lacks the placeholders. */
async function onHost(gateway: Gateway, terms: CallTerms, folder: string): Promise<Addition> {
  const port = await listenOnHost(gateway);
  const { files, env } = await gateway.guest({ folder, guestFolder: builtFile("guest"), port }, terms.env);
  for (const [name, content] of Object.entries(files)) writeFileSync(join(folder, name), content);
  return { env };
}

/** Adds a gateway to a request, for the caller to close. With no sandbox, only secrets need one. */
export async function attachGateway(request: SandboxRequest, terms: CallTerms): Promise<Gateway | undefined> {
  const { level, folder, additions } = request;
  if (level === 1 && Object.keys(terms.secretValues).length === 0) return undefined;
  const gateway = gatewayFor(terms);
  const insideSandbox = ON_MACOS ? onSharedLoopback : onOwnLoopback;
  try {
    additions.push(await (level > 1 ? insideSandbox(gateway, terms) : onHost(gateway, terms, folder)));
    return gateway;
  } catch (error) {
    gateway.close();
    throw error;
  }
}

/** Ends a call's traffic, and completes its part of the audit log. */
export async function endConnections({ log }: RunTerms, gateway: Gateway | undefined): Promise<Connection[]> {
  const connections = gateway?.endCall() ?? [];
  await log.finish(connections);
  return connections;
}
