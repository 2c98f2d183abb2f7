// `cordon hook`: one JSON document in, at most one out.

import type { Readable, Writable } from "node:stream";
import { readBoundedStream } from "../../api/early.js";
import { messageOf } from "../../errors.js";
import { parseJson, stringifyJson } from "../../json.js";
import { answerClaude } from "../claude/hook.js";
import { answerCodex } from "../codex/hook.js";
import { answerGemini } from "../gemini/hook.js";
import { answerOpenClaw } from "../openclaw/hook.js";
import { answerOpenCode } from "../opencode/hook.js";
import { badPayload, type Hook, type HookOptions } from "./payload.js";

/** @limit A hook's input; with more the call is blocked */
const MAX_PAYLOAD_MB = 32;

const parsePayload = (bytes: Buffer): unknown => parseJson(bytes.toString().replace(/^\uFEFF/, ""));

async function readPayload(stdin: Readable): Promise<unknown> {
  try {
    return parsePayload(await readBoundedStream(stdin, MAX_PAYLOAD_MB * 2 ** 20));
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

type Streams = { stdin: Readable; stdout: Writable; stderr: Writable };

function blocked({ stderr }: Streams, why: string): number {
  stderr.write(`Cordon could not check this call, so it is blocked. ${why}\n`);
  return 2;
}

/** Gives the exit code. Any failure gives 2, the one code that makes every host block the call. */
export async function answerHook(host: string, streams: Streams, options: HookOptions): Promise<number> {
  try {
    const hook = HOOKS.get(host);
    const known = [...HOOKS.keys()].join(", ");
    if (!hook) throw new Error(`There is no hook for ${stringifyJson(host)}. Use one of: ${known}.`);
    const answer = await hook(await readPayload(streams.stdin), options);
    if (answer) streams.stdout.write(`${stringifyJson(answer)}\n`);
    return 0;
  } catch (error) {
    return blocked(streams, messageOf(error));
  }
}

/** Whether the hook has nothing to say about a call. */
export async function leavesAlone(host: string, input: Buffer): Promise<boolean> {
  const hook = HOOKS.get(host);
  return hook !== undefined && !(await hook(parsePayload(input), { env: process.env, cwd: process.cwd() }));
}

export async function runHook(host: string, flags: string[] = []): Promise<void> {
  // Going on would quietly leave outside the commands that `--all` once sandboxed.
  const upgrade = `\`cordon agent ${host}\` has replaced --all. Ask the user to run \`cordon connect ${host}\`, and to start you that way.`;
  process.exitCode = flags.includes("--all")
    ? blocked(process, upgrade)
    : await answerHook(host, process, { env: process.env, cwd: process.cwd() });
}
