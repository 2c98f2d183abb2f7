// `cordon hook`: one JSON document in, at most one out.

import { readBoundedStream } from "../../api/early.js";
import { messageOf } from "../../errors.js";
import { parseJson, stringifyJson } from "../../json.js";
import { answerClaude } from "../claude/hook.js";
import { answerCodex } from "../codex/hook.js";
import { answerGemini } from "../gemini/hook.js";
import { answerOpenClaw } from "../openclaw/hook.js";
import { answerOpenCode } from "../opencode/hook.js";
import { badPayload, type HookOptions } from "./pre-tool-use.js";

const MAX_PAYLOAD_MB = 32;

async function readPayload(): Promise<unknown> {
  try {
    return parseJson(
      new TextDecoder().decode(await readBoundedStream(process.stdin, MAX_PAYLOAD_MB * 2 ** 20)),
    );
  } catch (error) {
    throw badPayload(`is not usable JSON: ${messageOf(error)}`);
  }
}

/** Each gives what to print for a payload. Nothing leaves the call to the agent program's own rules. */
export const HOOKS = new Map<string, (payload: unknown, options: HookOptions) => Promise<object | undefined>>(
  [
    ["claude", answerClaude],
    ["codex", answerCodex],
    ["gemini", answerGemini],
    ["opencode", answerOpenCode],
    ["openclaw", answerOpenClaw],
  ],
);

async function answerFor(host: string, all: boolean): Promise<object | undefined> {
  const hook = HOOKS.get(host);
  if (hook) return hook(await readPayload(), { all, env: process.env, cwd: process.cwd() });
  throw new Error(
    `There is no hook for ${stringifyJson(host)}. Use one of: ${[...HOOKS.keys()].join(", ")}.`,
  );
}

/** Any failure exits 2, the one code that makes every host block the call. */
export async function runHook(host: string, all: boolean): Promise<void> {
  try {
    const answer = await answerFor(host, all);
    if (answer) process.stdout.write(`${stringifyJson(answer)}\n`);
  } catch (error) {
    process.stderr.write(`Cordon could not check this call, so it is blocked. ${messageOf(error)}\n`);
    process.exitCode = 2;
  }
}
