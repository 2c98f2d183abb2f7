import { once } from "node:events";
import { checked, environment, printableName } from "../coordination/index.js";
import { watchRuns } from "../evolution/index.js";
import { closeContext, openContext } from "../runtime/index.js";
import { Service, type ServiceOptions } from "./service.js";
import { listenOnStdio } from "./stdio.js";
import { tokensFor } from "./tokens.js";

export { watchSkillFolders } from "./folder-watch.js";
/** A stdio server needs none of it. */
export const loadLoopback = () => import("./loopback.js");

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
  const context = watchRuns(await openContext({ project }, "mcp"));
  context.cutsOutput = true;
  const service = new Service(context, options);
  try {
    if (http) {
      const tokens = tokensFor(agents, context.env.CORDON_MCP_TOKEN);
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
    await closeContext(context);
  }
}
