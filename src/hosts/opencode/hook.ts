// What Cordon's plugin in OpenCode calls. It runs before every command, so it loads no library until a skill is involved.
import { resolve } from "node:path";
import { isRecord } from "../../api/early.js";
import { noteLoadedByName } from "../hook/loaded-skills.js";
import { badPayload, commandOf, eventOf, type HookOptions, toolCallOf } from "../hook/pre-tool-use.js";
import { judgeServerCall } from "../hook/server-calls.js";
import { judgeCommand, judgeFiles } from "../hook/verdict.js";
import { textOf } from "../json-values.js";
import { placesFor } from "../places.js";
import { skillRoots } from "./skill-roots.js";

const SERVER_PREFIX = "cordon_";
const PATCHED_FILE = /^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.+)$/gm;

/** What the plugin knows of OpenCode's state, which it sends as JSON in hexadecimal. */
function sessionOf({ session }: Record<string, unknown>): Record<string, unknown> {
  try {
    const state: unknown = JSON.parse(Buffer.from(textOf(session) ?? "", "hex").toString() || "{}");
    if (isRecord(state)) return state;
  } catch {
    // The error below names the field.
  }
  throw badPayload("has a session that cannot be read");
}

export async function answerOpenCode(
  payload: unknown,
  { all, env, cwd: start }: HookOptions,
): Promise<object | undefined> {
  const event = eventOf(payload);
  const session = sessionOf(event);
  const started = { ...placesFor(env, start), session: textOf(event.session_id) };
  const moreSkillFolders = skillRoots(started, session.skillPaths);
  if (event.hook_event_name === "config")
    return { commands: (await import("./skill-commands.js")).replacedCommands(moreSkillFolders) };

  const { tool, input } = toolCallOf(event);
  if (tool === "skill") return void noteLoadedByName(input.name, started);
  if (tool.startsWith(SERVER_PREFIX)) {
    return judgeServerCall({ tool: tool.slice(SERVER_PREFIX.length), input }, started, {
      canAsk: false,
      policyFor: async (lines) =>
        (await import("./policy.js")).openCodePolicy(lines, started, start, session),
    });
  }
  if (tool !== "bash") {
    const patched = Array.from((textOf(input.patchText) ?? "").matchAll(PATCHED_FILE), ([, file]) => file);
    const files = [input.filePath, ...patched].flatMap((file) => textOf(file)?.trim() ?? []);
    return judgeFiles(files, started, "write");
  }
  const places = { ...started, moreSkillFolders, cwd: resolve(start, textOf(input.workdir) ?? ".") };
  const verdict = await judgeCommand(commandOf(input), places, {
    all,
    policyFor: async (lines) => (await import("./policy.js")).openCodePolicy(lines, places, start, session),
  });
  return verdict === undefined || "refusal" in verdict ? verdict : { command: verdict.line };
}
