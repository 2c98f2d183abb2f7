// Claude Code's hook. It runs before every command, so it loads no library until a skill is involved.
import { resolve } from "node:path";
import { noteLoadedByName } from "../hook/loaded-skills.js";
import {
  answer,
  answerFailure,
  commandOf,
  denial,
  eventOf,
  type Hook,
  SERVER_PREFIX,
  toolCallOf,
} from "../hook/payload.js";
import { judgeCommand, judgeFiles, judgeServerCall, type Verdict } from "../hook/verdict.js";
import { textOf, textsOf } from "../json-values.js";
import { type Places, placesFor } from "../places.js";
import { withoutSkillLinks } from "./linked-skills.js";

/** Claude Code makes its worktrees inside the project, and each is a project of its own. */
const WORKTREE = /^.*\/\.claude\/worktrees\/[^/]+/;

const loadSkillCheck = () => import("./skill-loading.js");

async function judgeTool(event: Record<string, unknown>, places: Places, start: string): Promise<Verdict> {
  const { tool, input } = toolCallOf(event);
  const policyIn = (where: Places) => async (lines: string[], texts?: string[]) =>
    (await import("./policy.js")).claudePolicy(lines, where, event.permission_mode, texts);
  if (tool.startsWith(SERVER_PREFIX)) {
    const call = { tool: tool.slice(SERVER_PREFIX.length), input, id: textOf(event.tool_use_id) };
    // The server stays in the folder in which Claude Code was started.
    const server = { ...places, cwd: start };
    return judgeServerCall(call, server, { canAsk: true, policyFor: policyIn(server) });
  }
  if (tool === "Bash" || (tool === "Monitor" && "command" in input))
    return judgeCommand(withoutSkillLinks(commandOf(input), places), places, { policyFor: policyIn(places) });
  // Inside `cordon agent`, the commands that a skill runs as it loads have only the agent's rights.
  if (places.inside) return tool === "Skill" ? void noteLoadedByName(input.skill, places) : undefined;
  if (tool === "Skill")
    return (await loadSkillCheck()).judgeSkillCall(String(input.skill), textOf(input.args) ?? "", places);
  if (tool === "Agent" || tool === "Task")
    return (await loadSkillCheck()).judgeSubagent(textOf(input.subagent_type), places);
  const files = textsOf([input.file_path, input.notebook_path]);
  return judgeFiles(files, places, /^(Read|Grep|Glob)$/.test(tool) ? "read" : "write");
}

export const answerClaude: Hook = async (payload, { env, cwd: own, inside }) => {
  const event = eventOf(payload);
  const cwd = resolve(own, textOf(event.cwd) ?? ".");
  const start = (inside ? undefined : textOf(env.CLAUDE_PROJECT_DIR)) ?? own;
  const places = {
    ...placesFor(env, cwd, WORKTREE.exec(cwd)?.[0] ?? start, inside),
    session: textOf(event.session_id),
  };
  if (event.hook_event_name === "PostToolUseFailure") return answerFailure(event, event.error, places);
  if (event.hook_event_name === "UserPromptExpansion") {
    if (inside) return void noteLoadedByName(event.command_name, places);
    const refused = await (await loadSkillCheck()).judgeTypedSkill(String(event.command_name), places);
    return refused && { decision: "block", reason: refused.refusal };
  }
  if (event.hook_event_name !== "PreToolUse") return undefined;

  const verdict = await judgeTool(event, places, start);
  if (verdict === undefined || verdict.refusal !== undefined) return denial(verdict);
  const { line, question, ifUnanswered } = verdict;
  return answer({
    ...(line && { updatedInput: { ...toolCallOf(event).input, command: line } }),
    ...(question && {
      permissionDecision: "ask",
      permissionDecisionReason: question,
      additionalContext: ifUnanswered,
    }),
  });
};
