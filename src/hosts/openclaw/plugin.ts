// The OpenClaw plugin: every `sessions_send` passes handoff interception before it is delivered.
import { homedir } from "node:os";
import { type CordonOptions, openApi } from "../../api/index.js";
import { toCordonError } from "../../errors.js";
import { textOf } from "../json-values.js";

interface ToolEvent {
  toolName: string;
  params: Record<string, unknown>;
  runId?: string;
}

interface Sender {
  agentId?: string;
  sessionKey?: string;
  runId?: string;
}

type Decision = { block: true; blockReason: string } | undefined;

/** As much of OpenClaw's plugin interface as this uses. */
interface PluginApi {
  pluginConfig?: { project?: string; env?: string };
  config?: { agents?: { defaults?: { workspace?: string } } };
  on(hook: "before_tool_call", handler: (event: ToolEvent, sender: Sender) => Promise<Decision>): void;
}

const ID = String.raw`([\p{L}\p{N}_](?:[\p{L}\p{N}_.-]*[\p{L}\p{N}_])?)`;
/** `task:ID`, as in a blackboard key, or a field such as `task_id: ID`. "Task: count them" names nothing. */
const NAMED_TASK = new RegExp(String.raw`\btask(?::|[ _-]?id["']? ?[:=] ?["']?)${ID}`, "iu");
const NAMED_ARTIFACT = /\[artifact:([^\s\]]+)\]/;

/** A session key such as `agent:analyst:main` belongs to the agent `analyst`. */
const agentOf = (sessionKey: string | undefined) =>
  /^agent:([^:]+):/.exec(sessionKey ?? "")?.[1] ?? sessionKey;

const block = (why: string): Decision => ({
  block: true,
  blockReason: `Cordon blocked this message. ${why}`,
});

async function intercept(
  options: CordonOptions,
  env: string | undefined,
  event: ToolEvent,
  sender: Sender,
): Promise<Decision> {
  const { message, sessionKey, agentId, label } = event.params;
  const from = sender.agentId ?? agentOf(sender.sessionKey);
  const to = (agentOf(textOf(sessionKey)?.trim()) ?? textOf(agentId) ?? textOf(label))?.trim();
  if (!from || !to || typeof message !== "string") return block("Its sender, receiver or text is missing.");
  const run = sender.runId ?? event.runId;
  const ownTask = run ? `run-${run}` : `agent-${from}`;
  const taskId = NAMED_TASK.exec(message)?.[1] ?? (run && ownTask);
  if (!taskId) return block("It belongs to no run, so it has to name its task, as in [task:ID].");

  await using api = await openApi(options, "hook");
  const handoff = { env, taskId, from, to, message, artifactKey: NAMED_ARTIFACT.exec(message)?.[1] };
  const { guard } = api;
  // A new task has fresh limits, so opening one is itself a handoff. Otherwise new names would never run out.
  if (taskId !== ownTask && !(await guard.checkHandoff({ env, taskId })).exists) {
    const opening = await guard.recordHandoff({ ...handoff, taskId: ownTask });
    if (!opening.allowed) {
      return block(
        `Opening the task ${taskId} counts as a handoff of ${ownTask}. ${opening.reason}: ${opening.message}`,
      );
    }
  }
  const result = await guard.interceptHandoff(handoff);
  return result.allowed ? undefined : block(`${result.reason} (task ${taskId}): ${result.message}`);
}

export default {
  id: "cordon",
  name: "Cordon",
  register(api: PluginApi): void {
    const { project = api.config?.agents?.defaults?.workspace ?? "~/.openclaw/workspace", env } =
      api.pluginConfig ?? {};
    api.on("before_tool_call", async (event, sender) => {
      if (event.toolName !== "sessions_send") return undefined;
      // Some versions of OpenClaw carry on when a hook throws.
      try {
        return await intercept({ project: project.replace(/^~(?=\/|$)/, homedir) }, env, event, sender);
      } catch (thrown) {
        const { message, fix } = toCordonError(thrown);
        return block(`${message} ${fix}`);
      }
    });
  },
};
