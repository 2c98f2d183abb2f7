import * as z from "zod";
import { CordonError, shellWord } from "../../errors.js";
import { budgetSchema, guardLimitsSchema } from "../../policy/index.js";
import { amount, count, name, note, wholeNumber } from "../fields.js";
import { operation } from "../operation.js";
import { checkBudget, DEFAULT_BUDGET, initBudget, spendBudget } from "./budget.js";
import { setBudget, setPrice } from "./caps.js";
import { checkHandoffs, handOff, handoffFields } from "./handoffs.js";
import { closeLostCalls } from "./model-calls.js";
import { reportBill, reportBudget } from "./reports.js";
import { DEFAULT_HOLD_SECONDS, MAX_HOLD_SECONDS, reserve, settleOwn } from "./reservations.js";
import { checkHealth, completeTask, heartbeat, reviewTask, validateResult } from "./review.js";
import { unknownTask } from "./task.js";

/** @limit Dollars for a million tokens, in a price */
const MAX_PRICE = 10_000;
/** @limit The period of a bill */
const MAX_BILL_DAYS = 366;

const task = () => ({ taskId: name.describe("the task") });

const spend = () => ({
  ...task(),
  tokens: amount.describe("how many tokens"),
  reason: note.min(1).describe("what they are for"),
  agent: name.optional().describe("the agent that uses them"),
  operation: name.optional().describe("the kind of work, for the report"),
});

export const budgetError = (taskId: string, message: string) =>
  new CordonError("BUDGET_EXCEEDED", message, {
    fix: `See where it went with: cordon guard budget-report --task-id ${shellWord(taskId)}`,
  });

type Answer = { allowed: true } | { allowed: false; task_id: string; reason: string; message: string };

function blocked(result: Answer): CordonError | false {
  if (result.allowed) return false;
  if (result.reason !== "HANDOFF_TAX_EXCEEDED")
    return budgetError(result.task_id, `${result.reason}: ${result.message}`);
  return new CordonError("TASK_BLOCKED", result.message, {
    fix: "Put results on the blackboard and send only the key, or finish without another handoff.",
  });
}

const MAY_BE_BLOCKED = { problem: blocked, failed: { allowed: false } };

function notApproved(result: Awaited<ReturnType<typeof reviewTask>>): CordonError | false {
  if (!result.found) return unknownTask(result.task_id, "has had no handoff");
  const message = `The task ${result.task_id} is blocked: ${result.issues.join("; ")}.`;
  return (
    result.verdict === "BLOCKED" &&
    new CordonError("TASK_BLOCKED", message, { fix: result.recommendations.join(" ") })
  );
}

export const GUARD = {
  budgetInit: operation({
    description: "give a task its token budget",
    example: "--task-id report --budget 10000",
    fields: () => {
      const limits = guardLimitsSchema.partial().shape;
      return {
        ...task(),
        budget: amount.default(DEFAULT_BUDGET).describe("the most tokens that it may use"),
        description: note.default("").describe("what the task is"),
        maxHandoffs: limits.maxHandoffs.describe("this task's limit on handoffs"),
        maxHandoffLength: limits.maxHandoffLength.describe("its limit on a message, in characters"),
        minActionRatio: limits.minActionRatio.describe(
          "the share of its handoffs that should carry an artifact",
        ),
        planningSeconds: limits.planningSeconds.describe("how long it may go without an artifact"),
        heartbeatSeconds: limits.heartbeatSeconds.describe("how long its agents may be silent"),
      };
    },
    person: Object.keys(guardLimitsSchema.shape),
    run: initBudget,
    failed: { initialized: false },
  }),
  budgetSet: operation({
    description: "set or raise a cap, in tokens or dollars, for a task, an agent or a day",
    example: "--task-id report --budget '$5'",
    fields: () => ({
      taskId: name.optional().describe("cap this task"),
      agent: name.optional().describe("cap this agent"),
      daily: z.boolean().optional().describe("start again each day, at midnight UTC"),
      budget: budgetSchema().optional().describe("tokens, or dollars as in '$5'"),
      remove: z.boolean().optional().describe("remove the cap instead"),
    }),
    person: true,
    run: setBudget,
  }),
  priceSet: operation({
    description: "give a model's price, in dollars for a million tokens",
    example: "--model local-llama --input 0.1 --output 0.4",
    fields: () => {
      const dollars = z.number().min(0).max(MAX_PRICE);
      return {
        model: name.describe("its name in requests"),
        input: dollars.describe("for input"),
        output: dollars.describe("for output"),
        cachedInput: dollars.optional().describe("for cached input, if that costs less"),
      };
    },
    person: true,
    run: setPrice,
  }),
  budgetSpend: operation({
    description: "charge tokens to a task; passing its budget shuts the task down",
    example: '--task-id report --tokens 500 --reason "Model call" --agent data_analyst',
    fields: spend,
    identity: "agent",
    run: spendBudget,
    ...MAY_BE_BLOCKED,
  }),
  budgetReserve: operation({
    description: "hold tokens for work that is about to start",
    example: '--task-id report --tokens 2000 --reason "Model call" --key step-1',
    fields: () => ({
      ...spend(),
      key: name.optional().describe("makes this reservation safe to repeat"),
      ttl: wholeNumber(1, MAX_HOLD_SECONDS)
        .default(DEFAULT_HOLD_SECONDS)
        .describe("seconds until the tokens are freed, unless they are settled"),
    }),
    identity: "agent",
    run: reserve,
    ...MAY_BE_BLOCKED,
  }),
  budgetSettle: operation({
    description: "charge what reserved work really used, and free the rest",
    example: "--task-id report --key step-1 --tokens 1340",
    fields: () => ({
      ...task(),
      key: name.describe("the reservation"),
      tokens: count.describe("how many tokens were used; 0 frees them all"),
      agent: name.optional().describe("the agent that made the reservation"),
    }),
    identity: "agent",
    run: settleOwn,
    ...MAY_BE_BLOCKED,
  }),
  budgetCheck: operation({
    description: "show how much of a task's budget is left",
    example: "--task-id report",
    fields: task,
    onlyReads: true,
    run: (space, input) => closeLostCalls(space).then(() => checkBudget(space, input)),
    problem: (result) =>
      !result.can_continue && budgetError(result.task_id, `The budget of ${result.task_id} is exhausted.`),
    failed: { initialized: false },
  }),
  budgetReport: operation({
    description: "show a task's spending by agent, operation and model",
    example: "--task-id report",
    fields: task,
    onlyReads: true,
    run: reportBudget,
  }),
  bill: operation({
    description: "show the project's model calls by day, task, agent and model, and its caps",
    example: "--days 7",
    fields: () => ({
      days: wholeNumber(1, MAX_BILL_DAYS).default(1).describe("how many days, today included"),
    }),
    onlyReads: true,
    run: reportBill,
  }),
  interceptHandoff: operation({
    description: "check a handoff against the rules and the budget, and charge the sender",
    example: '--task-id report --from orchestrator --to data_analyst --message "Count overdue invoices"',
    fields: handoffFields,
    identity: "from",
    person: ["artifact"],
    run: (space, input) => handOff(space, input, { charged: true }),
    ...MAY_BE_BLOCKED,
  }),
  recordHandoff: operation({
    description: "check a handoff against the rules and count it, without a charge",
    example:
      '--task-id report --from data_analyst --to orchestrator --message "Done" --artifact-key task:report:data_analyst',
    fields: handoffFields,
    identity: "from",
    person: ["artifact"],
    run: (space, input) => handOff(space, input, { charged: false }),
    ...MAY_BE_BLOCKED,
  }),
  checkHandoff: operation({
    description: "show how many handoffs a task has had, and has left",
    example: "--task-id report",
    fields: task,
    onlyReads: true,
    run: checkHandoffs,
    problem: (result) => !result.exists && unknownTask(result.task_id),
  }),
  heartbeat: operation({
    description: "record that an agent is alive, or has finished",
    example: "--agent data_analyst --task-id report",
    fields: () => ({
      agent: name.describe("the agent"),
      taskId: name.optional().describe("the task that it is working on"),
      status: name
        .default("active")
        .describe("its state; `completed` means that no more heartbeats will come"),
    }),
    identity: "agent",
    run: heartbeat,
  }),
  healthCheck: operation({
    description: "check that an agent is alive",
    example: "--agent data_analyst",
    fields: () => ({ agent: name.describe("the agent to check") }),
    run: checkHealth,
    problem: (result) =>
      !result.healthy &&
      new CordonError("CHECK_FAILED", `${result.agent_id} is unhealthy: ${result.reason}.`, {
        fix: result.recommendation,
      }),
  }),
  validateResult: operation({
    description: "check an agent's result before others use it; a later one replaces the verdict",
    example: `--task-id report --agent data_analyst --result '{"status":"ok","output":12,"confidence":0.9}'`,
    fields: () => ({
      ...task(),
      agent: name.describe("the agent whose result this is"),
      result: z
        .record(z.string(), z.unknown(), "expected a JSON object")
        .describe("JSON with status, output and confidence"),
    }),
    run: validateResult,
    problem: (result) =>
      !result.valid &&
      new CordonError("CHECK_FAILED", `The result is invalid: ${result.issues.join("; ")}.`, {
        fix: "Run the agent again, and validate its new result.",
      }),
    failed: { valid: false },
  }),
  supervisorReview: operation({
    description: "judge a task: APPROVED, WARNING or BLOCKED",
    example: "--task-id report",
    fields: task,
    run: reviewTask,
    problem: notApproved,
  }),
  completeTask: operation({
    description: "review a task and, unless it is blocked, record it as finished",
    example: "--task-id report",
    fields: task,
    run: completeTask,
    problem: notApproved,
  }),
};
