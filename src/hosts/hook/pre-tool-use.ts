// The PreToolUse payload and answer, which Claude Code and Codex share.

import { isRecord } from "../../api/early.js";
import { CordonError } from "../../errors.js";
import { textOf } from "../json-values.js";
import type { Places } from "../places.js";
import type { HookRefusal } from "./verdict.js";

export interface HookOptions {
  /** Reroute every shell command, not only those that run a skill's files. */
  all: boolean;
  env: NodeJS.ProcessEnv;
  /** The folder that the hook's own process was started in. */
  cwd: string;
}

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

export const bashPayload = (command: string) => ({
  hook_event_name: "PreToolUse",
  tool_name: "Bash",
  tool_input: { command },
});

export const answer = (fields: object) => ({
  hookSpecificOutput: { hookEventName: "PreToolUse", ...fields },
});

/** The answer to an event that follows a command. `output` is what the command printed. */
export async function answerFailure(event: Record<string, unknown>, output: unknown, places: Places) {
  const additionalContext = await (await import("./failure-hint.js")).hintAfter(textOf(output) ?? "", places);
  return additionalContext ? answer({ hookEventName: event.hook_event_name, additionalContext }) : undefined;
}

export const denial = ({ refusal }: HookRefusal) =>
  answer({ permissionDecision: "deny", permissionDecisionReason: refusal });
