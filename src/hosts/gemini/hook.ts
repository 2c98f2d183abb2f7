// Gemini CLI's hook. It runs before every command, so it loads no library until a skill is involved.
import { join, resolve } from "node:path";
import { noteLoadedByName } from "../hook/loaded-skills.js";
import { commandOf, eventOf, type Hook, toolCallOf } from "../hook/payload.js";
import { judgeCommand, judgeFiles, judgeServerCall, type Verdict } from "../hook/verdict.js";
import { textOf, textsOf } from "../json-values.js";
import { placesFor } from "../places.js";
import { extensionFolders } from "./extensions.js";

const SERVER_PREFIX = "mcp_cordon_";

const denial = (verdict: Verdict) =>
  verdict?.refusal === undefined ? undefined : { decision: "deny", reason: verdict.refusal };

export const answerGemini: Hook = async (payload, { env, cwd: start, inside }) => {
  const event = eventOf(payload);
  if (event.hook_event_name !== "BeforeTool") return undefined;
  const { tool, input } = toolCallOf(event);
  const started = { ...placesFor(env, start, start, inside), session: textOf(event.session_id) };
  if (tool === "activate_skill") return void noteLoadedByName(input.name, started);
  if (tool.startsWith(SERVER_PREFIX)) {
    const verdict = await judgeServerCall({ tool: tool.slice(SERVER_PREFIX.length), input }, started, {
      canAsk: false,
      policyFor: async (lines) => (await import("./policy.js")).geminiServerPolicy(lines, started),
    });
    return denial(verdict);
  }
  if (tool !== "run_shell_command") return denial(judgeFiles(textsOf([input.file_path]), started, "write"));
  const places = {
    ...started,
    cwd: resolve(start, textOf(input.dir_path) ?? "."),
    moreSkillFolders: extensionFolders(started).map((folder) => join(folder, "skills")),
  };
  const verdict = await judgeCommand(commandOf(input), places, {
    policyFor: async (lines) => (await import("./policy.js")).geminiPolicy(lines, input, started),
  });
  if (verdict?.line === undefined) return denial(verdict);
  // The answer has no decision, because a hook's "ask" would override a policy that denies the new line.
  return {
    hookSpecificOutput: { hookEventName: "BeforeTool", tool_input: { ...input, command: verdict.line } },
  };
};
