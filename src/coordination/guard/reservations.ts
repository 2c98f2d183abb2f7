// Reserve, then settle. Either step can be repeated under the same key, and then changes nothing. A settled key is spent.
import { randomUUID } from "node:crypto";
import { sql } from "kysely";
import { redact } from "../../audit/index.js";
import { CordonError, shellWord } from "../../errors.js";
import { withTransaction } from "../../store/index.js";
import { selectIn, updateIn, upsertIn } from "../rows.js";
import { type Space, timeIn } from "../space.js";
import { available, balanceOf, budgetWarning, charge, refusal, type Spend, shutDown } from "./budget.js";
import { changeTask, lockTask, SHUT_DOWN, type Task, withBudget } from "./task.js";

/** @limit A reservation's life by default */
export const DEFAULT_HOLD_SECONDS = 3600;
/** @limit A reservation's life */
export const MAX_HOLD_SECONDS = 604_800;
/** How the key of a swarm's reservation begins: with the id of its run. */
const STEP_KEY = /^swarm-[0-9a-f]{12}:/;
export const MODEL_CALL = "model_call";
/** How the key of the meter's reservation begins. */
export const METER_KEY = "model-call:";

const findReservation = (space: Space, task_id: string, key: string) =>
  selectIn(space, "reservations", { task_id, key }).selectAll().executeTakeFirst();

const conflict = (key: string, what: string) =>
  new CordonError("CONFLICT", `The reservation ${key} ${what}.`, {
    fix: "Give each piece of work a key of its own.",
  });

/**
 * A reservation that does not fit gets `BUDGET_EXCEEDED`. Repeating its `key` gives the first outcome again,
 * or `ALREADY_SETTLED`. One that is not settled in time lapses, and a late settlement is still charged.
 */
export function reserve(outer: Space, input: Spend & { taskId: string; key?: string; ttl?: number }) {
  const { taskId, tokens, key = randomUUID(), agent = "unknown", operation = "unknown" } = input;
  return withTransaction(outer, async (space) => {
    const task = withBudget(await lockTask(space, taskId), taskId);
    const earlier = await findReservation(space, taskId, key);
    if (earlier && earlier.agent_id !== agent) throw conflict(key, `belongs to ${earlier.agent_id}`);
    if (earlier && earlier.charged !== null) {
      const message = `The reservation ${key} is settled, and holds nothing. New work needs a new key.`;
      return { ...refusal(task, "ALREADY_SETTLED", message), key, repeated: true, settled: true };
    }
    if (task.status === SHUT_DOWN) return shutDown(space, task, input);
    // One that has lapsed holds nothing, so it is taken afresh.
    const standing = earlier?.tokens ? earlier : undefined;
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
      settled: false,
      expires_at,
    };
    return { allowed: true, task_id: taskId, key, ...held, ...balanceOf(task) } as const;
  });
}

/** Holds tokens that are known to be free in a locked task. The meter settles them, also if their call is lost. */
export async function reserveForModel(
  space: Space,
  {
    task_id,
    agent_id,
    key,
    model,
    tokens,
  }: { task_id: string; agent_id: string; key: string; model: string; tokens: number },
): Promise<void> {
  await sql`
    update tasks set reserved_tokens = reserved_tokens + ${tokens} where scope = ${space.scope} and task_id = ${task_id}
  `.execute(space.store);
  await sql`
    insert into reservations (scope, task_id, "key", tokens, reason, agent_id, operation, expires_at)
    values (${space.scope}, ${task_id}, ${key}, ${tokens}, ${model}, ${agent_id}, ${MODEL_CALL},
      ${timeIn(space, MAX_HOLD_SECONDS * 1000)})
  `.execute(space.store);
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
    const remaining = task.max_tokens - task.used_tokens;
    // Other model calls seldom use all that they hold, so one that passes its estimate may take from their share.
    const room = key.startsWith(METER_KEY) ? remaining : Math.min(remaining, held.tokens + available(task));
    const charged = held.charged ?? Math.min(tokens, room);
    const spend = { ...held, agent: held.agent_id };
    if (held.charged === null) {
      await updateIn(space, "reservations", { task_id: taskId, key })
        .set({ reported: tokens, charged, expires_at: null })
        .execute();
      await changeTask(space, task, { reserved_tokens: task.reserved_tokens - held.tokens });
      if (charged > 0) await charge(space, task, { ...spend, tokens: charged });
      if (charged < tokens) await shutDown(space, task, { ...spend, tokens: tokens - charged });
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

/** As `settleReservation`, but not for what the gate, the meter or a swarm's step holds: an agent could otherwise settle its running call at nothing. */
export async function settleOwn(space: Space, input: Parameters<typeof settleReservation>[1]) {
  const held = await findReservation(space, input.taskId, input.key);
  const isGates = held?.operation === "skill_call" && held.key.startsWith("run-");
  const isMeters = held?.key.startsWith(METER_KEY);
  if (!held || !(isGates || isMeters || STEP_KEY.test(held.key))) return settleReservation(space, input);
  const holder = isGates ? "a skill's call" : isMeters ? "a model call" : "a swarm's step";
  throw new CordonError("CONFLICT", `The reservation ${held.key} is that of ${holder}.`, {
    fix: "Leave it: Cordon settles it when the call ends, or it lapses.",
  });
}

/** What work really used beyond the task's maximum, and so could not be charged. */
export async function overrunsOf(space: Space, { task_id }: Task) {
  const rows = await selectIn(space, "reservations", { task_id })
    .select(["key", "agent_id", "operation", "reason", "reported", "charged"])
    .whereRef("reported", ">", "charged")
    .orderBy("key")
    .execute();
  return rows.map(({ reported, charged, ...rest }) => ({
    ...rest,
    tokens: (reported ?? 0) - (charged ?? 0),
  }));
}

/** Gives a locked task another maximum. A higher one first pays for the overruns, and then lifts a shutdown. */
export async function changeMaximum(space: Space, task: Task, max: number): Promise<void> {
  const isRaised = max > task.max_tokens;
  const overruns = isRaised ? await overrunsOf(space, task) : [];
  const least = overruns.reduce((sum, { tokens }) => sum + tokens, task.used_tokens + task.reserved_tokens);
  if (max < least && max !== task.max_tokens) {
    throw new CordonError(
      "BAD_INPUT",
      `The task ${task.task_id} has already used or reserved ${least} tokens.`,
      {
        fix: `Give a budget of at least ${least}.`,
      },
    );
  }
  const lifted = isRaised && task.status === SHUT_DOWN && { status: "active", shutdown: null };
  await changeTask(space, task, { max_tokens: max, ...lifted });
  for (const { key, agent_id: agent, ...spend } of overruns) {
    await charge(space, task, { ...spend, agent });
    await updateIn(space, "reservations", { task_id: task.task_id, key })
      .set(({ ref }) => ({ charged: ref("reported") }))
      .execute();
  }
}
