// A run's entries on the blackboard.
import { checked, jsonValue, OPERATIONS, type Space } from "../coordination/index.js";
import { CordonError } from "../errors.js";
import { hashJson } from "../hash.js";
import type { Payload } from "./step.js";

export const boardKey = (runId: string, ...parts: string[]): string => ["task", runId, ...parts].join(":");

export function checkFits(value: unknown, subject: string): void {
  const fix = "Have a skill keep large data in a file, and pass on its path.";
  checked(jsonValue, value, `${subject} does not fit on the blackboard`, fix);
}

export async function post(
  space: Space,
  entry: { key: string; value: unknown; agent: string; ttl?: number },
): Promise<Payload> {
  checkFits(entry.value, entry.key);
  await OPERATIONS.blackboard.write.run(space, entry);
  return { key: entry.key, digest: hashJson(entry.value) };
}

/** Any agent can write to the blackboard, so a payload counts only as the orchestrator wrote it. */
export async function collect<T>(space: Space, { key, digest }: Payload, agent: string): Promise<T> {
  const entry = await OPERATIONS.blackboard.read.run(space, { key, agent });
  if (entry && hashJson(entry.value) === digest) return entry.value as T;
  throw new CordonError(
    "INTEGRITY_FAILED",
    `The blackboard entry ${key} was changed after it was handed off.`,
    {
      fix: "See who wrote it with `cordon audit`, then run the plan again.",
    },
  );
}
