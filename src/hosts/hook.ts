// The PreToolUse hook of Claude Code and Codex. It runs before every command, so it loads no library.

import { resolve } from "node:path";
import { CordonError } from "../errors.js";
import { isRecord } from "../skill/is-record.js";
import { textOf } from "./json-values.js";
import { type Places, placesFor, withHome } from "./places.js";
import { execLine, routeOf } from "./reroute.js";
import { guardedFile, selfApproval } from "./self-approval.js";

/** Linux passes at most 128 KiB as one argument, which is how a shell gets its command. */
const MAX_COMMAND_CHARACTERS = 128 * 1024;
const PATCHED_FILE = /^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$/gm;

interface HookOptions {
  host: "claude" | "codex";
  /** Reroute every shell command, not only those that run a skill's files. */
  all: boolean;
  env: NodeJS.ProcessEnv;
}

const answer = (fields: object) => ({ hookSpecificOutput: { hookEventName: "PreToolUse", ...fields } });
const deny = (reason: string) =>
  answer({ permissionDecision: "deny", permissionDecisionReason: `Cordon stopped this. ${reason}` });
const forPerson = (what: string) =>
  deny(
    `An agent cannot approve or loosen for itself: ${what} is for the user. Ask them to do it in their own terminal.`,
  );

export function badPayload(problem: string): CordonError {
  return new CordonError("BAD_INPUT", `The hook's input ${problem}.`, {
    fix: "Let the host run this command: cordon connect HOST",
  });
}

/** Never 1: Codex counts a rerouted command as allowed, and a host's rules no longer match it. */
async function levelFor({ env, project }: Places): Promise<number> {
  const { loadSettings } = await import("../config/index.js");
  const { settings } = await loadSettings({ flags: {}, env, project, isTrusted: async () => false });
  return Math.max(settings.level, 2);
}

async function shellAnswer(input: Record<string, unknown>, places: Places, { host, all }: HookOptions) {
  const { command } = input;
  if (typeof command !== "string") throw badPayload("has no tool_input.command");
  if (command.length > MAX_COMMAND_CHARACTERS)
    return deny("The command is too long to check. Put it in a file.");
  const personal = selfApproval(command, places);
  if (personal) return forPerson(personal);
  const route = routeOf(command, places, all);
  if (route === undefined) return undefined;
  if ("refusal" in route) return deny(route.refusal);
  const rerouted = execLine(route, places, { level: await levelFor(places), knowsFolder: host === "claude" });
  // Claude Code judges the new command by its own rules. Codex takes a new command only with `allow`.
  return host === "claude"
    ? answer({ updatedInput: { ...input, command: rerouted } })
    : answer({ permissionDecision: "allow", updatedInput: { command: rerouted } });
}

/** What to print for a payload. Nothing leaves the call to the host's own rules. */
export async function answerHook(payload: unknown, options: HookOptions): Promise<object | undefined> {
  if (!isRecord(payload) || !textOf(payload.hook_event_name)) throw badPayload("has no hook_event_name");
  if (payload.hook_event_name !== "PreToolUse") return undefined;
  const { tool_name: tool, tool_input: input } = payload;
  if (typeof tool !== "string" || !isRecord(input)) throw badPayload("has no tool_name or tool_input");
  const cwd = resolve(textOf(payload.cwd) ?? ".");
  const project = options.host === "claude" ? textOf(options.env.CLAUDE_PROJECT_DIR) : undefined;
  const places = placesFor(options.env, cwd, project && resolve(project));
  if (tool === "Bash" || (tool === "Monitor" && "command" in input))
    return shellAnswer(input, places, options);

  const patch = tool === "apply_patch" ? (textOf(input.command) ?? "") : "";
  const patched = [...patch.matchAll(PATCHED_FILE)].map(([, file]) => file?.trim());
  const access = /^(Read|Grep|Glob)$/.test(tool) ? "read" : "write";
  for (const file of [input.file_path, input.notebook_path, ...patched].flatMap((one) => textOf(one) ?? [])) {
    const problem = guardedFile(resolve(cwd, withHome(file, places)), places, access);
    if (problem) return forPerson(problem);
  }
  return undefined;
}
