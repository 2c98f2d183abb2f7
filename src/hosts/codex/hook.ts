// Codex's hook. It runs before every command, so it loads no library until a skill is involved.
import { resolve } from "node:path";
import {
  answer,
  answerFailure,
  commandOf,
  denial,
  eventOf,
  type Hook,
  patchedFiles,
  SERVER_PREFIX,
  toolCallOf,
} from "../hook/payload.js";
import { judgeCommand, judgeFiles, judgeServerCall } from "../hook/verdict.js";
import { textOf } from "../json-values.js";
import { placesFor } from "../places.js";

export const answerCodex: Hook = async (payload, { env, cwd, inside }) => {
  const event = eventOf(payload);
  if (!/^(Pre|Post)ToolUse$/.test(String(event.hook_event_name))) return undefined;
  const { tool, input } = toolCallOf(event);
  // The payload's `cwd` is whichever folder the model chose for this command. The hook starts where Codex did.
  const places = {
    ...placesFor(env, resolve(cwd, textOf(event.cwd) ?? "."), cwd, inside),
    session: textOf(event.session_id),
  };
  // Inside `cordon agent`, the payload could name any file of the machine's.
  const transcript = inside ? undefined : textOf(event.transcript_path);
  if (event.hook_event_name === "PostToolUse") {
    const call = { line: commandOf(input), id: String(event.tool_use_id), transcript };
    const result = inside ? undefined : await (await import("./finish-ticket.js")).finishTicket(call, places);
    if (result === undefined) return answerFailure(event, event.tool_response, places);
    // Blocking a result is the only way to replace it.
    return { decision: "block", reason: result };
  }
  const policyFor = async (lines: string[]) =>
    (await import("./policy.js")).codexPolicy(lines, places, { start: cwd, transcript });
  if (tool.startsWith(SERVER_PREFIX)) {
    const call = { tool: tool.slice(SERVER_PREFIX.length), input, id: textOf(event.tool_use_id) };
    return denial(await judgeServerCall(call, places, { policyFor, canAsk: false }));
  }
  if (tool !== "Bash")
    return denial(judgeFiles(tool === "apply_patch" ? patchedFiles(input.command) : [], places, "write"));
  const verdict = await judgeCommand(commandOf(input), places, { policyFor });
  if (verdict?.line === undefined) return denial(verdict);
  // Codex takes a new command only with `allow`, and then judges it by its rules, which is how `ask` is asked.
  return answer({
    permissionDecision: "allow",
    updatedInput: { command: verdict.line },
    additionalContext: verdict.ifUnanswered,
  });
};
