// Checks and counts the grants of a call that uses resources.

import * as z from "zod";
import { CordonError, shellWord } from "../../errors.js";
import { name } from "../fields.js";
import { type Space, timeIn } from "../space.js";
import { faultOf, type Grant, validateGrant } from "./records.js";
import { LONGEST_WINDOW_MS, rateLimitsOf } from "./restrictions.js";

const MAX_GRANTS = 200;

/** Who is calling, with what, and at whose cost. */
export const callerSchema = () =>
  z.object({
    agent: name.optional(),
    grants: z.array(name).max(MAX_GRANTS).default([]),
    taskId: name.optional(),
  });

/** One live grant for each resource, from among the caller's tokens. */
export async function grantsFor(
  space: Space,
  resources: string[],
  caller: { agent?: string; tokens: string[] },
): Promise<Grant[]> {
  const held: Grant[] = [];
  const faults = new Set<string>();
  for (const token of caller.tokens) {
    const result = await validateGrant(space, { token });
    if (!result.valid) faults.add(faultOf(result));
    else if (result.grant.agent_id === caller.agent) held.push(result.grant);
    else
      faults.add(
        caller.agent ? `Token was not granted to ${caller.agent}` : "A token counts only with --agent",
      );
  }
  return resources.map((resource) => {
    const grant = held.find(({ resource_type }) => resource_type === resource);
    if (grant) return grant;
    const agent = shellWord(caller.agent ?? "AGENT");
    throw new CordonError(
      "GRANT_REQUIRED",
      `${[`This call needs a live grant for ${resource}`, ...faults].join(". ")}.`,
      {
        fix: `Run \`cordon permission request --agent ${agent} --resource ${resource} --justification WHY\`, then add --agent ${agent} --grant TOKEN.`,
        details: { resource },
      },
    );
  });
}

/** Counts a call against its rate limits. The count is the agent's, so a fresh grant does not reset it. */
export async function countUse(space: Space, grant: Grant, id: string): Promise<void> {
  const limits = rateLimitsOf(grant.restrictions);
  if (limits.length === 0) return;
  const { store, scope } = space;
  const { agent_id, resource_type: resource } = grant;
  await store
    .deleteFrom("resource_uses")
    .where("scope", "=", scope)
    .where("time", "<", timeIn(space, -LONGEST_WINDOW_MS))
    .execute();
  for (const { calls, unit, windowMs } of limits) {
    const blocking = await store
      .selectFrom("resource_uses")
      .select("time")
      .where("scope", "=", scope)
      .where("agent_id", "=", agent_id)
      .where("resource", "=", resource)
      .where("time", ">", timeIn(space, -windowMs))
      .orderBy("time", "desc")
      .limit(1)
      .offset(calls - 1)
      .executeTakeFirst();
    if (!blocking) continue;
    const retryAfterSeconds = Math.ceil(
      (Date.parse(blocking.time) + windowMs - space.now().getTime()) / 1000,
    );
    throw new CordonError(
      "GRANT_RESTRICTED",
      `${agent_id} may use ${resource} ${calls} times each ${unit}.`,
      {
        fix: `Try again in ${retryAfterSeconds} s.`,
        details: { resource, retryAfterSeconds },
      },
    );
  }
  await store
    .insertInto("resource_uses")
    .values({ scope, agent_id, resource, id, time: timeIn(space) })
    .execute();
}
