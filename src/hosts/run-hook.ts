// `cordon hook`: one JSON document in, at most one out.
import { messageOf } from "../errors.js";
import { answerHook, badPayload } from "./hook.js";

const MAX_PAYLOAD_MB = 32;

async function readPayload(): Promise<unknown> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of process.stdin) {
      size += chunk.length;
      if (size > MAX_PAYLOAD_MB * 2 ** 20) throw new Error(`it is over ${MAX_PAYLOAD_MB} MB`);
      chunks.push(chunk);
    }
    return JSON.parse(new TextDecoder().decode(Buffer.concat(chunks)));
  } catch (error) {
    throw badPayload(`is not usable JSON: ${messageOf(error)}`);
  }
}

async function answerFor(host: string, all: boolean): Promise<object | undefined> {
  if (host === "claude" || host === "codex")
    return answerHook(await readPayload(), { host, all, env: process.env });
  if (host === "openclaw") return (await import("./install-policy.js")).installDecision(await readPayload());
  throw new Error(`There is no hook for ${JSON.stringify(host)}. Use claude, codex or openclaw.`);
}

/** Any failure exits 2, the one code that makes every host block the call. */
export async function runHook(host: string, all: boolean): Promise<void> {
  try {
    const answer = await answerFor(host, all);
    if (answer) process.stdout.write(`${JSON.stringify(answer)}\n`);
  } catch (error) {
    process.stderr.write(`Cordon could not check this call, so it is blocked. ${messageOf(error)}\n`);
    process.exitCode = 2;
  }
}
