// Handoffs are checked first. One that is blocked is logged, and neither charged nor counted.
import * as z from "zod";
import { CordonError, shellWord } from "../../errors.js";
import { sha256Hex } from "../../hash.js";
import type { GuardLimits } from "../../policy/index.js";
import { withTransaction } from "../../store/index.js";
import { entryHash, readEntry } from "../board/entries.js";
import { entryKey, name } from "../fields.js";
import type { InputFor } from "../operation.js";
import { insertIn, selectIn } from "../rows.js";
import { record, type Space, secondsSince, timeIn } from "../space.js";
import {
  budgetStatus,
  budgetWarning,
  charge,
  costOf,
  DEFAULT_BUDGET,
  openBudget,
  refuseSpend,
} from "./budget.js";
import { COMPLETED, changeTask, findTask, limitsOf, lockOrCreateTask, SHUT_DOWN, type Task } from "./task.js";

export const DECLARED = "declared";

const MAX_MESSAGE_CHARACTERS = 1_000_000;

/** `artifact` is only someone's word. Under the `key` of an earlier handoff, nothing is charged or counted again. */
export const handoffFields = () => ({
  taskId: name.describe("the task"),
  from: name.describe("the sender"),
  to: name.describe("the receiver"),
  message: z.string().min(1).max(MAX_MESSAGE_CHARACTERS).describe("the message"),
  artifact: z.boolean().optional().describe("declare that it carries an artifact"),
  artifactKey: entryKey.optional().describe("the blackboard entry that it carries, which is checked"),
  key: name.optional().describe("makes this handoff safe to repeat"),
});

type Handoff = InputFor<typeof handoffFields>;

const findHandoff = (space: Space, { task_id }: Task, match: { key: string } | { artifact: string }) =>
  selectIn(space, "handoffs", { task_id, ...match })
    .selectAll()
    .executeTakeFirst();

async function artifactOf(
  space: Space,
  task: Task,
  { artifact, artifactKey }: Handoff,
): Promise<string | null> {
  if (artifactKey === undefined) return artifact ? DECLARED : null;
  const entry = await readEntry(space, { key: artifactKey });
  if (!entry) {
    throw new CordonError("NOT_FOUND", `The artifact ${artifactKey} is not on the blackboard.`, {
      fix: `cordon blackboard write ${shellWord(artifactKey)} VALUE`,
    });
  }
  // Passing the same thing round again produces nothing.
  const hash = entryHash(entry);
  return (await findHandoff(space, task, { artifact: hash })) ? null : hash;
}

function applyRules(space: Space, task: Task, limits: GuardLimits, length: number, hasArtifact: boolean) {
  const number = task.handoffs + 1;
  const artifacts = task.artifacts + Number(hasArtifact);
  const planning = task.started_at ? secondsSince(space, task.started_at) : 0;
  const violations = [
    number > limits.maxHandoffs &&
      `HANDOFF_TAX: handoff ${number} would pass the limit of ${limits.maxHandoffs}`,
    length > limits.maxHandoffLength &&
      `VERBOSE_HANDOFF: the message has ${length} characters, over the limit of ${limits.maxHandoffLength}`,
    planning > limits.planningSeconds &&
      artifacts === 0 &&
      `PLANNING_TIMEOUT: ${Math.round(planning)} s have passed without an artifact`,
  ];
  const warnings = [
    number === limits.maxHandoffs && `HANDOFF_TAX: handoff ${number} is the last one allowed`,
    number >= 2 &&
      artifacts / number < limits.minActionRatio &&
      `LOW_ACTION_RATIO: ${artifacts} of ${number} handoffs carried an artifact`,
  ];
  return {
    violations: violations.filter((text) => text !== false),
    warnings: warnings.filter((text) => text !== false),
  };
}

function allowed(task: Task, limits: GuardLimits, handoff: Handoff, taken: { seq: number; tokens: number }) {
  return {
    allowed: true,
    blocked: false,
    task_id: task.task_id,
    from_agent: handoff.from,
    to_agent: handoff.to,
    tokens_spent: taken.tokens,
    remaining_budget: task.budget_at ? task.max_tokens - task.used_tokens : null,
    handoff_number: taken.seq,
    remaining_handoffs: Math.max(0, limits.maxHandoffs - task.handoffs),
    artifacts_produced: task.artifacts,
  } as const;
}

/** Applies the rules and, if `charged`, the budget. */
export async function handOff(outer: Space, handoff: Handoff, { charged }: { charged: boolean }) {
  const settings = await outer.settings();
  const { taskId, from, to, key } = handoff;
  const digest = key && sha256Hex(handoff.message).slice(0, 32);
  return withTransaction(outer, async (space) => {
    const task = await lockOrCreateTask(space, taskId);
    const limits = limitsOf(task, settings);
    const earlier = key && (await findHandoff(space, task, { key }));
    if (earlier && (earlier.sender !== from || earlier.receiver !== to || earlier.digest !== digest)) {
      throw new CordonError(
        "CONFLICT",
        `The key ${key} is that of another handoff, with other agents or another message.`,
        {
          fix: "Give each handoff a key of its own.",
        },
      );
    }
    const length = Array.from(handoff.message).length;
    const block = async <Reason extends string>(
      reason: Reason,
      message: string,
      violations: string[] = [],
    ) => {
      await record(space, "handoff_blocked", { task_id: taskId, from, to, reason, violations });
      const parties = { task_id: taskId, from_agent: from, to_agent: to };
      return { allowed: false, blocked: true, ...parties, reason, message, violations } as const;
    };
    if (task.status === SHUT_DOWN) return block("BUDGET_EXHAUSTED", `The task ${taskId} is shut down.`);
    if (earlier)
      return { ...allowed(task, limits, handoff, earlier), repeated: true, warnings: [], violations: [] };

    const artifact = await artifactOf(space, task, handoff);
    if (charged && !task.budget_at)
      await openBudget(space, task, DEFAULT_BUDGET, `Opened by a handoff from ${from}`);
    if (charged && budgetStatus(task) === "EXHAUSTED")
      return block("BUDGET_EXHAUSTED", `The task ${taskId} has no tokens left.`);
    const { violations, warnings } = applyRules(space, task, limits, length, artifact !== null);
    if (violations.length > 0) return block("HANDOFF_TAX_EXCEEDED", `${violations.join("; ")}.`, violations);
    const tokens = charged ? costOf(length) : 0;
    if (charged) {
      const spend = { tokens, reason: `Handoff: ${from} → ${to}`, agent: from, operation: "handoff" };
      const refused = await refuseSpend(space, task, spend);
      if (refused) return block("BUDGET_EXCEEDED", refused.message);
      await charge(space, task, spend);
    }

    const timestamp = timeIn(space);
    await changeTask(space, task, {
      status: task.status === COMPLETED ? "active" : task.status,
      started_at: task.started_at ?? timestamp,
      handoffs: task.handoffs + 1,
      artifacts: task.artifacts + Number(artifact !== null),
    });
    const taken = { seq: task.handoffs, tokens, key, digest, timestamp, artifact };
    const message = { task_id: taskId, sender: from, receiver: to, message_length: length };
    await insertIn(space, "handoffs", { ...taken, ...message }).execute();
    await record(space, "handoff_allowed", {
      task_id: taskId,
      from,
      to,
      tokens_spent: tokens,
      handoff_number: taken.seq,
      artifact,
    });
    const warning = charged && budgetWarning(task);
    return {
      ...allowed(task, limits, handoff, taken),
      repeated: false,
      warnings: [...(warning ? [warning] : []), ...warnings],
      violations,
    };
  });
}

export async function checkHandoffs(space: Space, { taskId }: { taskId: string }) {
  const task = await findTask(space, taskId);
  const { maxHandoffs } = limitsOf(task, await space.settings());
  const { handoffs = 0, artifacts = 0, status = "not_found" } = task ?? {};
  return {
    task_id: taskId,
    exists: task !== undefined,
    handoffs,
    remaining: Math.max(0, maxHandoffs - handoffs),
    artifacts_produced: artifacts,
    action_ratio: handoffs > 0 ? artifacts / handoffs : 1,
    status,
  };
}
