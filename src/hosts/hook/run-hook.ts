// `cordon hook`: one JSON document in, at most one out.

import { readBoundedStream } from "../../api/early.js";
import { messageOf } from "../../errors.js";
import { parseJson, stringifyJson } from "../../json.js";
import { answerClaude } from "../claude/hook.js";
import { answerCodex } from "../codex/hook.js";
import { answerGemini } from "../gemini/hook.js";
import { answerOpenClaw } from "../openclaw/hook.js";
import { answerOpenCode } from "../opencode/hook.js";
import { badPayload, type Hook } from "./payload.js";

const MAX_PAYLOAD_MB = 32;

async function readPayload(): Promise<unknown> {
  try {
    const bytes = await readBoundedStream(process.stdin, MAX_PAYLOAD_MB * 2 ** 20);
    return parseJson(new TextDecoder().decode(bytes));
  } catch (error) {
    throw badPayload(`is not usable JSON: ${messageOf(error)}`);
  }
}

export const HOOKS = new Map<string, Hook>([
  ["claude", answerClaude],
  ["codex", answerCodex],
  ["gemini", answerGemini],
  ["opencode", answerOpenCode],
  ["openclaw", answerOpenClaw],
]);

/** Any failure exits 2, the one code that makes every host block the call. */
export async function runHook(host: string, flags: string[] = []): Promise<void> {
  try {
    const hook = HOOKS.get(host);
    const known = [...HOOKS.keys()].join(", ");
    if (!hook) throw new Error(`There is no hook for ${stringifyJson(host)}. Use one of: ${known}.`);
    // Going on would quietly leave outside the commands that this setting once sandboxed.
    if (flags.includes("--all"))
      throw new Error(
        `\`cordon agent ${host}\` has replaced --all. Ask the user to run \`cordon connect ${host}\`, and to start you that way.`,
      );
    const answer = await hook(await readPayload(), { env: process.env, cwd: process.cwd() });
    if (answer) process.stdout.write(`${stringifyJson(answer)}\n`);
  } catch (error) {
    process.stderr.write(`Cordon could not check this call, so it is blocked. ${messageOf(error)}\n`);
    process.exitCode = 2;
  }
}
