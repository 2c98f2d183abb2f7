// Holds a call that uses resources to its grants and their restrictions.
import * as z from "zod";
import { CordonError, shellWord } from "../../errors.js";
import { isCollection } from "../../json.js";
import { RATE_LIMIT, RECORD_CAP } from "../../policy/index.js";
import { name } from "../fields.js";
import { deleteIn, insertIn, selectIn } from "../rows.js";
import { type Space, timeIn } from "../space.js";
import { faultOf, type Grant, validateGrant } from "./records.js";

const WINDOW_MS = { second: 1000, minute: 60_000, hour: 3_600_000 };
const LONGEST_WINDOW_MS = WINDOW_MS.hour;
const MAX_GRANTS = 200;

const isEnforced = (restriction: string): boolean =>
  ["read_only", "local_only", "audit_required"].includes(restriction) ||
  RATE_LIMIT.test(restriction) ||
  RECORD_CAP.test(restriction);

/**
 * Cordon enforces these. It passes any other, and the scope, to the tool in `CORDON_GRANTS`.
 *
 * - `read_only` runs only tools with `category: read` and an API's reading operations, and no commands.
 * - `max_records:N` cuts every list in the result to N items, and runs no commands.
 * - `rate_limit:N_per_second`, `_minute` or `_hour` refuses further calls by that agent.
 * - `local_only` removes every host but localhost, and refuses level 1.
 * - `audit_required` logs each use before the call starts, as for every grant.
 */
export const sortRestrictions = (restrictions: string[]) => ({
  enforced: restrictions.filter(isEnforced),
  passed_to_tool: restrictions.filter((restriction) => !isEnforced(restriction)),
});

function rateLimitsOf(restrictions: string[]): { calls: number; unit: string; windowMs: number }[] {
  return restrictions.flatMap((restriction) => {
    const [, calls, unit] = RATE_LIMIT.exec(restriction) ?? [];
    return unit ? { calls: Number(calls), unit, windowMs: WINDOW_MS[unit as keyof typeof WINDOW_MS] } : [];
  });
}

/** The lowest cap, or infinity. */
export const recordCapOf = (restrictions: string[]): number =>
  Math.min(...restrictions.flatMap((restriction) => RECORD_CAP.exec(restriction)?.[1] ?? []).map(Number));

/** Cuts every list in a value to `cap` items, and says how many that dropped. */
export function capRecords(value: unknown, cap: number): { value: unknown; dropped: number } {
  let dropped = 0;
  const cut = (inner: unknown): unknown => {
    if (!isCollection(inner)) return inner;
    if (!Array.isArray(inner))
      return Object.fromEntries(Object.entries(inner).map(([key, item]) => [key, cut(item)]));
    dropped += Math.max(0, inner.length - cap);
    return inner.slice(0, cap).map(cut);
  };
  return { value: cut(value), dropped };
}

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

  const { agent_id, resource_type: resource } = grant;
  await deleteIn(space, "resource_uses").where("time", "<", timeIn(space, -LONGEST_WINDOW_MS)).execute();
  for (const { calls, unit, windowMs } of limits) {
    const blocking = await selectIn(space, "resource_uses", { agent_id, resource })
      .select("time")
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
  await insertIn(space, "resource_uses", { agent_id, resource, id, time: timeIn(space) }).execute();
}
