// The parts of a hook's payload that agent programs have in common, and the answers that Claude Code and Codex share.

import { isRecord } from "../../api/early.js";
import { CordonError } from "../../errors.js";
import { textOf } from "../json-values.js";
import type { Places } from "../places.js";
import type { Verdict } from "./verdict.js";

export interface HookOptions {
  env: NodeJS.ProcessEnv;
  /** The folder that the hook's own process was started in. */
  cwd: string;
  inside?: Places["inside"];
}

/** Gives what to print for a payload. Nothing leaves the call to the agent program's own rules. */
export type Hook = (payload: unknown, options: HookOptions) => Promise<object | undefined>;

export function badPayload(problem: string): CordonError {
  return new CordonError("BAD_INPUT", `The hook's input ${problem}.`, {
    fix: "Let the host run this command: cordon connect HOST",
  });
}

export function eventOf(payload: unknown): Record<string, unknown> {
  if (isRecord(payload) && textOf(payload.hook_event_name)) return payload;
  throw badPayload("has no hook_event_name");
}

export function toolCallOf({ tool_name: tool, tool_input: input }: Record<string, unknown>) {
  if (typeof tool === "string" && isRecord(input)) return { tool, input };
  throw badPayload("has no tool_name or tool_input");
}

export function commandOf({ command }: Record<string, unknown>): string {
  if (typeof command === "string") return command;
  throw badPayload("has no tool_input.command");
}

/** How both programs begin the name of a tool of Cordon's MCP server. */
export const SERVER_PREFIX = "mcp__cordon__";

/** Makes the payloads that an agent program sends before its shell tool runs a command. */
export const shellPayload = (hook_event_name: string, tool_name: string) => (command: string) => ({
  hook_event_name,
  tool_name,
  tool_input: { command },
});

const PATCHED_FILE = /^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.+)$/gm;

/** The files that the text of an `apply_patch` call would change. */
export const patchedFiles = (patch: unknown): string[] =>
  Array.from((textOf(patch) ?? "").matchAll(PATCHED_FILE), ([, file = ""]) => file.trim());

export const answer = (fields: object) => ({
  hookSpecificOutput: { hookEventName: "PreToolUse", ...fields },
});

/** The answer to an event that follows a command. `output` is what the command printed. */
export async function answerFailure(event: Record<string, unknown>, output: unknown, places: Places) {
  const additionalContext = await (await import("./skill-packages.js")).hintAfter(
    textOf(output) ?? "",
    places,
  );
  return additionalContext ? answer({ hookEventName: event.hook_event_name, additionalContext }) : undefined;
}

export const denial = (verdict: Verdict) =>
  verdict?.refusal === undefined
    ? undefined
    : answer({ permissionDecision: "deny", permissionDecisionReason: verdict.refusal });
