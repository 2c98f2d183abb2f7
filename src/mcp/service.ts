// What all of a server's connections share, and the protocol handlers that each one gets.
import {
  type CallToolRequest,
  type CallToolResult,
  CLIENT_CAPABILITIES_META_KEY,
  type ClientCapabilities,
  type InputRequiredResult,
  McpServer,
  ProtocolError,
  ProtocolErrorCode,
  type ServerContext,
  type Tool,
} from "@modelcontextprotocol/server";
import { SkillsExtension } from "@modelcontextprotocol/server/ext/skills";
import { type Api, type HostPrompt, PENDING_MS, packageVersion } from "../api/index.js";
import { CordonError, toCordonError } from "../errors.js";
import { SkillCatalogue } from "./catalogue.js";
import { Confirmations } from "./confirmation.js";
import { coordinationTools } from "./coordination-tools.js";
import { EVOLUTION_TOOLS } from "./evolution-tools.js";
import { FINDING_TOOLS } from "./finding-tools.js";
import { HostDialogs } from "./host-dialogs.js";
import { MCP_LIMITS } from "./limits.js";
import type { CallLimits, OwnTool, ToolCaller } from "./own-tool.js";
import { reportProgress } from "./progress.js";
import { getPrompt, listPrompts } from "./prompts.js";
import { ESCAPES, errorResult } from "./results.js";
import { skillSource } from "./skill-files.js";
import { callSkillTool, SKILL_TOOLS } from "./skill-tools.js";
import { describeTool, listSkillTools } from "./tool-listing.js";

const INSTRUCTIONS =
  "Cordon runs skills in a sandbox. Read a skill with get_skill_info, then call its tools, or use run_command " +
  "for the commands in its instructions. Large skills' tools are not listed: use search_tools. " +
  "Only a person can approve a refused call or add a permission.";

export interface ServiceOptions {
  /** The task that pays for every run. */
  taskId?: string;
  /** The coordination environment. */
  env?: string;
  /** Whether the coordination operations are among the tools. */
  coordination: boolean;
  /** Finds what the agent program's hook has left for a request with this `_meta`. */
  limitsFor?(cordonHome: string, meta?: Record<string, unknown>): CallLimits | undefined;
  warn(message: string): void;
}

/** What the server remembers of one agent between its calls. */
type AgentMemory = Pick<ToolCaller, "grants" | "invoked">;

export class Service {
  readonly catalogue: SkillCatalogue;
  readonly #api: Api;
  readonly #confirmations: Confirmations;
  readonly #hostDialogs = new HostDialogs();
  readonly #skills: SkillsExtension;
  readonly #own: Map<string, OwnTool>;
  readonly #identity = { name: "cordon", version: packageVersion() };
  readonly options: ServiceOptions;
  readonly #agents = new Map<string, AgentMemory>();
  #running = 0;

  constructor(api: Api, options: ServiceOptions) {
    this.#api = api;
    this.catalogue = new SkillCatalogue(api);
    this.#confirmations = new Confirmations(api);
    this.#skills = new SkillsExtension({
      source: skillSource(this.catalogue),
      onWarning: ({ path, message }) => options.warn(`${path}: ${message}`),
    });
    this.#own = new Map([
      ...Object.entries({ ...FINDING_TOOLS, ...SKILL_TOOLS }),
      // A proposal is read from files that the agent can change, and no skill can change while the agent runs.
      ...(api.isInside ? [] : Object.entries(EVOLUTION_TOOLS)),
      ...(options.coordination ? coordinationTools() : []),
    ]);
    this.options = options;
  }

  /** A server for one connection or request. `agent` is who the transport found the caller to be. */
  serverFor(agent: string): McpServer {
    const mcp = new McpServer(this.#identity, {
      instructions: INSTRUCTIONS,
      extensions: [this.#skills],
      // A person may come back to a dialog much later, so it can be answered for as long as its request waits.
      inputRequired: { roundTimeoutMs: PENDING_MS },
    });
    const { server } = mcp;
    server.registerCapabilities({ tools: { listChanged: true }, prompts: { listChanged: true } });
    server.setRequestHandler("tools/list", async () => ({ tools: ESCAPES.escape(await this.#listTools()) }));
    server.setRequestHandler("tools/call", async ({ params }, request) => {
      const envelope: Record<string, ClientCapabilities | undefined> = request.mcpReq.envelope ?? {};
      const client = envelope[CLIENT_CAPABILITIES_META_KEY] ?? server.getClientCapabilities();
      const { elicitation } = client ?? {};
      const showsForms = elicitation !== undefined && (elicitation.form !== undefined || !elicitation.url);
      // A client inside an agent's sandbox could be the agent's own code, which would answer for the person.
      const hasForms = showsForms && !this.#api.isInside;
      const repeatsRequests = envelope[CLIENT_CAPABILITIES_META_KEY] !== undefined;
      const result = await this.#hostDialogs.serve(
        request,
        { agent, hasForms, repeatsRequests },
        (open, askHost) => this.#answerCall(ESCAPES.restore(params), open, { agent, hasForms, askHost }),
      );
      return ESCAPES.escape(result);
    });
    server.setRequestHandler("prompts/list", async () => ({ prompts: await listPrompts(this.catalogue) }));
    server.setRequestHandler("prompts/get", ({ params }) =>
      getPrompt(this.catalogue, ESCAPES.restore(params), this.#memoryOf(agent).invoked),
    );
    return mcp;
  }

  /** As `serverFor`, for a connection that lasts: it is told when the lists change. */
  lastingServerFor(agent: string): McpServer {
    const mcp = this.serverFor(agent);
    const { server } = mcp;
    server.onclose = this.catalogue.onChange(() =>
      Promise.allSettled([
        server.sendToolListChanged(),
        server.sendPromptListChanged(),
        server.sendResourceListChanged(),
      ]),
    );
    return mcp;
  }

  #memoryOf(agent: string): AgentMemory {
    const memory = this.#agents.get(agent) ?? { grants: new Map(), invoked: new Set() };
    this.#agents.set(agent, memory);
    return memory;
  }

  async #listTools(): Promise<Tool[]> {
    const offered = await listSkillTools(this.catalogue);
    return [...[...this.#own].map(([name, tool]) => describeTool(name, tool)), ...offered];
  }

  async #answerCall(
    params: CallToolRequest["params"],
    request: ServerContext,
    { agent, hasForms, askHost }: { agent: string; hasForms: boolean; askHost?: HostPrompt },
  ): Promise<CallToolResult | InputRequiredResult> {
    const progress = reportProgress(request);
    const memory = this.#memoryOf(agent);
    const { taskId, env, limitsFor } = this.options;
    const options = { taskId, env, agent, signal: request.mcpReq.signal, onOutput: progress.onOutput };
    let canAsk = hasForms;
    try {
      if (++this.#running > MCP_LIMITS.callsAtOnce) {
        throw new CordonError("LIMIT_EXCEEDED", `${MCP_LIMITS.callsAtOnce} calls are already running.`, {
          fix: "Wait for one to end, and call again.",
        });
      }
      const answer = await this.#confirmations.takeAnswer(request, agent);
      if ("nextPart" in answer) return answer.nextPart;
      canAsk &&= answer.mayAsk;
      return await this.#call(params, {
        api: this.#api,
        catalogue: this.catalogue,
        ...memory,
        options: { ...options, askHost },
        limits: limitsFor?.(this.#api.cordonHome, params._meta),
      });
    } catch (thrown) {
      if (thrown instanceof ProtocolError) throw thrown;
      const error = toCordonError(thrown);
      if (error.code !== "APPROVAL_REQUIRED") return errorResult(error);
      return await this.#confirmations.ask(error, { agent, canAsk, code: params.arguments?.code });
    } finally {
      this.#running--;
      progress.stop();
    }
  }

  async #call(params: CallToolRequest["params"], caller: ToolCaller): Promise<CallToolResult> {
    const { name, arguments: input = {} } = params;
    const own = this.#own.get(name);
    if (own) return own.call(caller, input);
    const found = await this.catalogue.findTool(name);
    if (found) return callSkillTool(caller, found.skill, { tool: found.tool.name, input });
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool ${name}.`);
  }
}
