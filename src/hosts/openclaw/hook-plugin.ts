// The plugin that `cordon connect` copies into OpenClaw. It gathers what only OpenClaw knows, and leaves every
// decision to `cordon hook openclaw`. It loads none of Cordon, so a copy outlives an upgrade or a move.
import { execFile } from "node:child_process";
import { resolve } from "node:path";
import type { ExecFacts, ExecSettings, OpenClawDecision, OpenClawToolCall } from "./call.js";

const COMMAND_TOOLS = ["exec", "cordon__run_command", "cordon__execute_code"];
const TOOLS = [
  ...COMMAND_TOOLS,
  "process",
  "terminal",
  "read",
  "write",
  "edit",
  "apply_patch",
  "plugins",
  "openclaw",
];
const TIMEOUT_MS = 60_000;
const MAX_ANSWER_BYTES = 2 ** 22;

interface AgentSettings {
  cwd?: string;
  tools?: { exec?: ExecSettings };
}

interface Settings extends AgentSettings {
  agents?: { defaults?: AgentSettings; entries?: Record<string, AgentSettings> };
  skills?: { load?: { extraDirs?: string[] } };
}

interface Session {
  permissionMode?: string;
  execHost?: string;
  spawnedCwd?: string;
  spawnedWorkspaceDir?: string;
}

interface Caller {
  agentId?: string;
  sessionKey?: string;
  sessionId?: string;
  requester?: { channel?: string };
}

interface ToolEvent {
  toolName: string;
  toolKind?: string;
  params: Record<string, unknown>;
}

/** As much of OpenClaw's plugin interface as this uses. */
interface PluginApi {
  pluginConfig: { hook: string; rerouter: string };
  runtime: {
    config: { current(): Settings };
    agent: {
      resolveAgentWorkspaceDir(settings: Settings, agentId: string): string;
      session: { getSessionEntry(caller: Caller): Session | undefined };
    };
    sandbox: { resolveWorkspaceAuthority(of: Caller & { config: Settings }): { sandboxed: boolean } };
  };
  on(
    hook: "before_tool_call",
    handler: (event: ToolEvent, caller: Caller) => Promise<OpenClawDecision | undefined>,
    options: { matcher: string[]; timeoutMs: number },
  ): void;
}

/** The modules of OpenClaw's plugin SDK that judge a command. */
interface Sdk {
  "exec-approvals-runtime": {
    loadExecApprovals(): object;
    resolveExecApprovalsFromFile(of: object): { agent: ExecFacts["approvals"]; allowlist: object[] };
  };
  "infra-runtime": {
    resolveSafeBins(): Set<string>;
    evaluateShellAllowlistWithAuthorization(of: object): Promise<{ allowlistSatisfied: boolean }>;
  };
  "agent-harness-exec-review-runtime": {
    buildExecAutoReviewInputForShellCommand(
      of: object,
    ): Promise<{ analysis: { inlineEval: boolean } } | undefined>;
  };
}

const loadSdk = <Name extends keyof Sdk>(name: Name): Promise<Sdk[Name]> =>
  import(`openclaw/plugin-sdk/${name}`);

async function isListed(command: string, cwd: string, allowlist: object[]): Promise<boolean> {
  if (allowlist.length === 0) return false;
  const sdk = await loadSdk("infra-runtime");
  const asked = { command, cwd, allowlist, safeBins: sdk.resolveSafeBins(), env: process.env };
  return (await sdk.evaluateShellAllowlistWithAuthorization(asked)).allowlistSatisfied;
}

/** OpenClaw describes only a single plain command, so any other may hold inline code. */
async function mayHoldCode(command: string, cwd: string): Promise<boolean> {
  const sdk = await loadSdk("agent-harness-exec-review-runtime");
  const described = await sdk.buildExecAutoReviewInputForShellCommand({ command, cwd, host: "gateway" });
  return described?.analysis.inlineEval ?? true;
}

/** Code for Cordon's MCP server counts as the command that runs it. */
function commandOf({ command, language, code }: OpenClawToolCall["params"]): string {
  if (command !== undefined || language === "bash") return String(command ?? code);
  return `${language === "python" ? "python3 -c" : "node -e"} '${String(code).replaceAll("'", `'\\''`)}'`;
}

async function execFacts(
  api: PluginApi,
  call: OpenClawToolCall,
  caller: Caller,
  session?: Session,
): Promise<ExecFacts> {
  const { agentId, params } = call;
  const config = api.runtime.config.current();
  const layers = [config, config.agents?.entries?.[agentId]].map((owner) => {
    const { mode, security, ask, host, strictInlineEval } = owner?.tools?.exec ?? {};
    return { mode, security, ask, host, strictInlineEval };
  });
  const sdk = await loadSdk("exec-approvals-runtime");
  const { agent, allowlist } = sdk.resolveExecApprovalsFromFile({
    file: sdk.loadExecApprovals(),
    agentId,
    overrides: { security: "full", ask: "off" },
  });
  const command = commandOf(params);
  const cwd = resolve(call.sessionFolder ?? call.workspace, String(params.workdir ?? "."));
  const rerouted = `${api.pluginConfig.rerouter} run 0000000000000000 command`;
  const isStrict = layers[1]?.strictInlineEval ?? layers[0]?.strictInlineEval ?? false;
  return {
    layers,
    approvals: { security: agent.security, ask: agent.ask },
    permissionMode: session?.permissionMode,
    sessionHost: session?.execHost,
    sandboxed: api.runtime.sandbox.resolveWorkspaceAuthority({ ...caller, config }).sandboxed,
    listed: {
      command: await isListed(command, cwd, allowlist),
      rerouted: await isListed(rerouted, cwd, allowlist),
    },
    inlineCode: isStrict && (await mayHoldCode(command, cwd)),
  };
}

async function describeCall(
  api: PluginApi,
  event: ToolEvent,
  from: Caller,
  hasDialog: boolean,
): Promise<OpenClawToolCall> {
  const { agentId = "main", sessionKey = `agent:${agentId}:main` } = from;
  const config = api.runtime.config.current();
  const session = api.runtime.agent.session.getSessionEntry({ agentId, sessionKey });
  const { content: _content, edits: _edits, ...params } = event.params;
  const call: OpenClawToolCall = {
    hook_event_name: "before_tool_call",
    tool: event.toolName,
    params,
    agentId,
    sessionId: from.sessionId ?? sessionKey,
    workspace: session?.spawnedWorkspaceDir ?? api.runtime.agent.resolveAgentWorkspaceDir(config, agentId),
    sessionFolder:
      session?.spawnedCwd ?? config.agents?.entries?.[agentId]?.cwd ?? config.agents?.defaults?.cwd,
    extraSkillFolders: config.skills?.load?.extraDirs ?? [],
    hasDialog,
  };
  if (!COMMAND_TOOLS.includes(call.tool)) return call;
  // Only a command that runs a skill needs these, so a failure here must not block the others.
  const exec = await execFacts(api, call, { agentId, sessionKey }, session).catch((error) => ({
    unreadable: String(error),
  }));
  return { ...call, exec };
}

function askCordon(hook: string, call: OpenClawToolCall): Promise<string> {
  return new Promise((answer, fail) => {
    const options = { cwd: "/", timeout: TIMEOUT_MS, maxBuffer: MAX_ANSWER_BYTES };
    const child = execFile("/bin/sh", ["-c", hook], options, (error, stdout, stderr) =>
      error ? fail(stderr.trim() || error.message) : answer(stdout),
    );
    // A hook that ends before it has read the call is judged by its exit code.
    child.stdin?.on("error", () => {}).end(JSON.stringify(call));
  });
}

export default {
  id: "cordon-hook",
  name: "Cordon's hook",
  register(api: PluginApi): void {
    /** Sessions whose last dialog nobody could answer. Their next try is told how to approve in a terminal. */
    const unanswered = new Set<string | undefined>();

    async function decide(event: ToolEvent, caller: Caller): Promise<OpenClawDecision | undefined> {
      // Code mode's `exec` runs no shell. The tools that its code calls come here by themselves.
      if (event.toolKind === "code_mode_exec") return undefined;
      const hasDialog = caller.requester?.channel !== undefined && !unanswered.has(caller.sessionKey);
      const answer = await askCordon(
        api.pluginConfig.hook,
        await describeCall(api, event, caller, hasDialog),
      );
      if (answer === "") return undefined;
      unanswered.delete(caller.sessionKey);
      const decision: OpenClawDecision = JSON.parse(answer);
      if (decision.requireApproval === undefined) return decision;
      const onResolution = (outcome: string) => {
        if (outcome === "cancelled" || outcome === "timeout") unanswered.add(caller.sessionKey);
      };
      return { ...decision, requireApproval: { ...decision.requireApproval, onResolution } };
    }

    api.on(
      "before_tool_call",
      (event, caller) =>
        decide(event, caller).catch((error) => ({
          block: true,
          blockReason: `Cordon's hook failed, so this call is blocked. Ask the user to run \`cordon doctor\`. ${error}`,
        })),
      { matcher: TOOLS, timeoutMs: 2 * TIMEOUT_MS },
    );
  },
};
