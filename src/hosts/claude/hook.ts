// Claude Code's hook. It runs before every command, so it loads no library until a skill is involved.
import { resolve } from "node:path";
import {
  answer,
  answerFailure,
  commandOf,
  denial,
  eventOf,
  type HookOptions,
  SERVER_PREFIX,
  toolCallOf,
} from "../hook/pre-tool-use.js";
import { judgeServerCall } from "../hook/server-calls.js";
import { judgeCommand, judgeFiles } from "../hook/verdict.js";
import { textOf } from "../json-values.js";
import { placesFor } from "../places.js";

/** Claude Code makes its worktrees inside the project, and each is a project of its own. */
const WORKTREE = /^.*\/\.claude\/worktrees\/[^/]+/;

const loadSkillCheck = () => import("./skill-loading.js");

export async function answerClaude(
  payload: unknown,
  { all, env, cwd: own }: HookOptions,
): Promise<object | undefined> {
  const event = eventOf(payload);
  const cwd = resolve(own, textOf(event.cwd) ?? ".");
  const start = WORKTREE.exec(cwd)?.[0] ?? textOf(env.CLAUDE_PROJECT_DIR) ?? own;
  const places = { ...placesFor(env, cwd, start), session: textOf(event.session_id) };
  if (event.hook_event_name === "PostToolUseFailure") return answerFailure(event, event.error, places);
  if (event.hook_event_name === "UserPromptExpansion") {
    const refused = await (await loadSkillCheck()).judgeTypedSkill(String(event.command_name), places);
    return refused && { decision: "block", reason: refused.refusal };
  }
  if (event.hook_event_name !== "PreToolUse") return undefined;

  const { tool, input } = toolCallOf(event);
  if (tool.startsWith(SERVER_PREFIX)) {
    const call = { tool: tool.slice(SERVER_PREFIX.length), input, id: textOf(event.tool_use_id) };
    // The server stays in the folder in which Claude Code was started.
    const server = { ...places, cwd: textOf(env.CLAUDE_PROJECT_DIR) ?? own };
    const verdict = await judgeServerCall(call, server, {
      canAsk: true,
      policyFor: async (lines, texts) =>
        (await import("./policy.js")).claudePolicy(lines, server, event.permission_mode, texts),
    });
    if (verdict === undefined || "refusal" in verdict) return verdict && denial(verdict);
    return answer({ permissionDecision: "ask", permissionDecisionReason: verdict.question });
  }
  if (tool === "Bash" || (tool === "Monitor" && "command" in input)) {
    const verdict = await judgeCommand(commandOf(input), places, {
      all,
      policyFor: async (lines) =>
        (await import("./policy.js")).claudePolicy(lines, places, event.permission_mode),
    });
    if (verdict === undefined || "refusal" in verdict) return verdict && denial(verdict);
    const { line, question, ifUnanswered } = verdict;
    return answer({
      updatedInput: { ...input, command: line },
      ...(question && {
        permissionDecision: "ask",
        permissionDecisionReason: question,
        additionalContext: ifUnanswered,
      }),
    });
  }
  const files = [input.file_path, input.notebook_path].flatMap((file) => textOf(file) ?? []);
  const refused =
    tool === "Skill"
      ? await (await loadSkillCheck()).judgeSkillCall(String(input.skill), textOf(input.args) ?? "", places)
      : tool === "Agent" || tool === "Task"
        ? await (await loadSkillCheck()).judgeSubagent(textOf(input.subagent_type), places)
        : judgeFiles(files, places, /^(Read|Grep|Glob)$/.test(tool) ? "read" : "write");
  return refused && denial(refused);
}
