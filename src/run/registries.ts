// Gives a run with the permission `registries` its way to them, and tells one without it that it needs that.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import type { RegistryAccess } from "../dependencies/index.js";
import type { CallRegistries, Connection } from "../egress/index.js";
import { formatRule, formatTarget, targetOfUrl } from "../policy/index.js";
import { type Addition, type Host, resolvePython, type SandboxRequest } from "../sandbox/index.js";

const INSIDE_SETTINGS = "/run/cordon/registries";

async function accessFor(host: Host): Promise<RegistryAccess> {
  const { cordonHome, env, project } = host;
  const { registryAccess } = await import("../dependencies/index.js");
  // A Python may have a pip.conf of its own. One that cannot be found must not keep npm from its registry.
  const python = async () => (await resolvePython(host).catch(() => undefined))?.program;
  return registryAccess({ folder: join(cordonHome, "environments"), env, project, python });
}

export async function registriesFor(host: Host): Promise<CallRegistries> {
  const { registries, files } = await accessFor(host);
  const targets = new Set(targetsOf(registries.map(({ url }) => url)));
  return {
    rules: [...targets].map((target) => formatRule({ methods: ["GET", "HEAD"], host: target, path: "/**" })),
    logins: registries.flatMap(({ url, login }) => (login ? { url, ...login } : [])),
    files,
  };
}

const variables = (folder: string) => ({
  PIP_CONFIG_FILE: join(folder, "pip.conf"),
  XDG_CONFIG_DIRS: folder,
  NPM_CONFIG_USERCONFIG: join(folder, "npmrc"),
  // The machine's own file may name authorities, which would replace the proxy's.
  NPM_CONFIG_GLOBALCONFIG: "/dev/null",
});

/** The settings that lead pip, uv, npm and Bun to the registries. With no sandbox they are written to the run's folder. */
export function registrySettings({ files }: CallRegistries, request: SandboxRequest): Addition {
  const folder = request.level === 1 ? join(request.folder, "registries") : INSIDE_SETTINGS;
  const mounts = Object.entries(files).map(
    ([name, content]) => ({ kind: "file", path: join(folder, name), content }) as const,
  );
  if (request.level > 1) return { env: variables(folder), mounts };
  for (const { path, content } of mounts) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
  return { env: variables(folder) };
}

export const targetsOf = (urls: string[]): string[] =>
  urls.flatMap((url) => targetOfUrl(new URL(url)) ?? []).map(formatTarget);

/** Marks the denied connections that went to a registry: the user's, or one that a tool uses when it has no settings. */
export async function markRegistries(host: Host, connections: Connection[]): Promise<Connection[]> {
  const couldBeAllowed = ({ outcome, pattern, request }: Connection) =>
    outcome === "denied" && pattern && !request;
  if (!connections.some(couldBeAllowed)) return connections;
  // Settings that cannot be read must not cost a finished run its receipt. The host is then advised.
  const access = await accessFor(host).catch(() => undefined);
  const targets = access ? targetsOf([...access.defaults, ...access.registries.map(({ url }) => url)]) : [];
  return connections.map((connection) =>
    couldBeAllowed(connection) && targets.includes(connection.target)
      ? { ...connection, isRegistry: true }
      : connection,
  );
}
