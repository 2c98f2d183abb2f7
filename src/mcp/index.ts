import { once } from "node:events";
import { checked, environment, openApi, printableName } from "../api/index.js";
import { Service, type ServiceOptions } from "./service.js";
import { listenOnStdio } from "./stdio.js";
import { tokensFor } from "./tokens.js";

export interface McpOptions extends ServiceOptions {
  project?: string;
  /** Who may call. Stdio has one. */
  agents: [string, ...string[]];
  /** Serves HTTP in place of stdio. */
  http?: { port: number; onListening(address: { url: string; tokens: Record<string, string> }): void };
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
    if (http) {
      const tokens = tokensFor(agents, api.env.CORDON_MCP_TOKEN);
      const { url, close } = await (await import("./http.js")).listenOnHttp(service, { ...http, tokens });
      http.onListening({ url, tokens });
      await stopped;
      await close();
    } else {
      const { ended, close } = listenOnStdio(service, agents[0], options.warn);
      await Promise.race([stopped, ended]).finally(close);
    }
  } finally {
    service.catalogue.close();
  }
}
