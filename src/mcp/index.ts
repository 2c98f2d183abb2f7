import { once } from "node:events";
import { type Api, checked, environment, type InsideCommand, openApi, printableName } from "../api/index.js";
import type { HttpOptions } from "./http.js";
import { Service, type ServiceOptions } from "./service.js";
import { serveOnStdio } from "./stdio.js";

export interface McpOptions extends ServiceOptions {
  project?: string;
  /** Who may call. Stdio has one. */
  agents: [string, ...string[]];
  /** Serves HTTP in place of stdio. */
  http?: HttpOptions;
  signal: AbortSignal;
}

/** Serves until `signal`, or until the stdio client goes. Calls in progress are cancelled and recorded. */
export async function serveMcp(options: McpOptions): Promise<void> {
  const { project, agents, http, signal } = options;
  for (const name of [...agents, options.taskId ?? []].flat())
    checked(printableName, name, "A name", "Correct --agent or --task-id.");
  checked(environment.optional(), options.env, "The environment's name", "Correct --env.");
  const stopped = once(signal, "abort");
  await using api = await openApi({ project }, "mcp");
  const service = new Service(api, options);
  try {
    if (http) await (await import("./http.js")).serveOnHttp(service, agents, http, stopped);
    else await serveOnStdio(service, agents[0], stopped);
  } finally {
    service.catalogue.close();
  }
}

/** Serves one client inside an agent's sandbox, until it goes. */
export async function serveMcpInside(
  api: Api,
  agent: string,
  client: Pick<InsideCommand, "stdin" | "stdout" | "signal">,
  options: ServiceOptions,
): Promise<void> {
  if (client.signal.aborted) return;
  const service = new Service(api, options);
  await serveOnStdio(service, agent, once(client.signal, "abort"), client).finally(() =>
    service.catalogue.close(),
  );
}
