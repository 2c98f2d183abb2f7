// Reserve, then settle. Either step can be repeated under the same key, and then changes nothing.
import { randomUUID } from "node:crypto";
import { redact } from "../../audit/index.js";
import { CordonError, shellWord } from "../../errors.js";
import { withTransaction } from "../../store/index.js";
import { selectIn, updateIn, upsertIn } from "../rows.js";
import { type Space, timeIn } from "../space.js";
import { available, balanceOf, budgetWarning, charge, refusal, type Spend, shutDown } from "./budget.js";
import { changeTask, lockTask, SHUT_DOWN, withBudget } from "./task.js";

export const DEFAULT_HOLD_SECONDS = 3600;
export const MAX_HOLD_SECONDS = 604_800;
/** How the key of a swarm's reservation begins: with the id of its run. */
const STEP_KEY = /^swarm-[0-9a-f]{12}:/;

const findReservation = (space: Space, task_id: string, key: string) =>
  selectIn(space, "reservations", { task_id, key }).selectAll().executeTakeFirst();

const conflict = (key: string, what: string) =>
  new CordonError("CONFLICT", `The reservation ${key} ${what}.`, {
    fix: "Give each piece of work a key of its own.",
  });

export function reserve(outer: Space, input: Spend & { taskId: string; key?: string; ttl?: number }) {
  const { taskId, tokens, key = randomUUID(), agent = "unknown", operation = "unknown" } = input;
  return withTransaction(outer, async (space) => {
    const task = withBudget(await lockTask(space, taskId), taskId);
    const earlier = await findReservation(space, taskId, key);
    if (earlier && earlier.agent_id !== agent) throw conflict(key, `belongs to ${earlier.agent_id}`);
    const settled = earlier !== undefined && earlier.charged !== null;
    if (task.status === SHUT_DOWN && !settled) return shutDown(space, task, tokens);
    // One that has lapsed holds nothing, so it is taken afresh.
    const standing = settled || earlier?.tokens ? earlier : undefined;
    const expires_at = standing
      ? standing.expires_at
      : timeIn(space, (input.ttl ?? DEFAULT_HOLD_SECONDS) * 1000);
    if (!standing) {
      if (tokens > available(task)) {
        return refusal(
          task,
          "BUDGET_EXCEEDED",
          `${tokens} tokens were asked for, and ${available(task)} are free.`,
        );
      }
      await changeTask(space, task, { reserved_tokens: task.reserved_tokens + tokens });
      const spend = { tokens, reason: redact(input.reason), agent_id: agent, operation, expires_at };
      await upsertIn(space, "reservations", { task_id: taskId, key }, spend).execute();
    }
    // A caller that resumes may size its request by what is free now. What it holds is what it first got.
    const held = {
      tokens_reserved: standing?.tokens ?? tokens,
      repeated: standing !== undefined,
      settled,
      expires_at,
    };
    return { allowed: true, task_id: taskId, key, ...held, ...balanceOf(task) } as const;
  });
}

/** Charges what the work really used. Work that overran takes what is free, and beyond that shuts the task down. */
export function settleReservation(
  outer: Space,
  input: { taskId: string; key: string; tokens: number; agent?: string },
) {
  const { taskId, key, tokens, agent } = input;
  return withTransaction(outer, async (space) => {
    const task = withBudget(await lockTask(space, taskId), taskId);
    const held = await findReservation(space, taskId, key);
    if (!held) {
      throw new CordonError("NOT_FOUND", `The task ${taskId} has no reservation ${key}.`, {
        fix: `cordon guard budget-report --task-id ${shellWord(taskId)}`,
      });
    }
    if (agent !== undefined && agent !== held.agent_id) throw conflict(key, `belongs to ${held.agent_id}`);
    if (held.reported !== null && held.reported !== tokens)
      throw conflict(key, `was settled at ${held.reported} tokens`);
    const charged = held.charged ?? Math.min(tokens, held.tokens + available(task));
    if (held.charged === null) {
      await updateIn(space, "reservations", { task_id: taskId, key })
        .set({ reported: tokens, charged, expires_at: null })
        .execute();
      await changeTask(space, task, { reserved_tokens: task.reserved_tokens - held.tokens });
      if (charged > 0) await charge(space, task, { ...held, agent: held.agent_id, tokens: charged });
      if (charged < tokens) await shutDown(space, task, tokens - charged);
    }
    const outcome = { key, tokens_spent: charged, repeated: held.charged !== null };
    if (charged < tokens) {
      const message = `The work used ${tokens} tokens and only ${charged} were left, so the task is shut down.`;
      return { ...refusal(task, "SAFETY_SHUTDOWN", message), ...outcome };
    }
    return {
      allowed: true,
      task_id: taskId,
      ...outcome,
      ...balanceOf(task),
      warning: budgetWarning(task),
    } as const;
  });
}

/** As `settleReservation`, but not for what the gate or a swarm's step holds: an agent could otherwise settle its running call at nothing. */
export async function settleOwn(space: Space, input: Parameters<typeof settleReservation>[1]) {
  const held = await findReservation(space, input.taskId, input.key);
  const isGates = held?.operation === "skill_call" && held.key.startsWith("run-");
  if (!held || !(isGates || STEP_KEY.test(held.key))) return settleReservation(space, input);
  const holder = isGates ? "a skill's call" : "a swarm's step";
  throw new CordonError("CONFLICT", `The reservation ${held.key} is that of ${holder}.`, {
    fix: "Leave it: Cordon settles it when the call ends, or it lapses.",
  });
}
