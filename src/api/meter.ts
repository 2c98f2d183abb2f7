// `cordon meter`, and the budget that it and `cordon agent` can be started with.
import { randomBytes } from "node:crypto";
import { requirePerson } from "../consent/index.js";
import {
  checked,
  OPERATIONS,
  printableName,
  rethrowInSpace,
  setBudget,
  spaceOf,
  wouldRaise,
} from "../coordination/index.js";
import { budgetSchema } from "../policy/index.js";
import { chargeOf, openMetering, whileOpen, withMeteringProxy } from "../run/index.js";
import type { Opened } from "./open.js";

export interface BudgetOptions {
  taskId?: string;
  /** Tokens, or dollars as in `$5`. */
  budget?: string | number;
  env?: string;
}

/** Gives the task that pays, if there is one. A budget is set on the task that is named, or else on a new one. */
export async function payingTask(
  { services, caller }: Opened,
  options: BudgetOptions,
): Promise<string | undefined> {
  if (options.taskId === undefined && options.budget === undefined) return undefined;
  const named = options.taskId ?? `task-${randomBytes(4).toString("hex")}`;
  const taskId = checked(printableName, named, "The task's id", "Correct --task-id.");
  const space = spaceOf(services, caller, options.env);
  if (options.budget === undefined) {
    await OPERATIONS.guard.budgetCheck
      .run(space, { taskId })
      .catch((error) => rethrowInSpace(caller, options.env, error));
    return taskId;
  }
  const budget = checked(
    budgetSchema(),
    options.budget,
    "The budget",
    "Give --budget 200000, or --budget '$5'.",
  );
  if (await wouldRaise(space, taskId, budget)) await requirePerson(services, caller, ["a higher --budget"]);
  await setBudget(space, { taskId, budget });
  return taskId;
}

export function meterOperations(opened: Opened) {
  const { services, caller } = opened;
  return {
    /** `start` runs a program with the variables that it is given. */
    withMeter: <T>(
      options: BudgetOptions & { agent?: string },
      start: (env: NodeJS.ProcessEnv) => Promise<T>,
    ) =>
      whileOpen(services, async () => {
        const agent = checked(
          printableName,
          options.agent ?? "unknown",
          "The agent's name",
          "Correct --agent.",
        );
        const payer = { agent, taskId: await payingTask(opened, options) };
        const metering = await openMetering(spaceOf(services, caller, options.env), payer);
        const result = await withMeteringProxy(metering, caller.env, start);
        const { refusal, warnings } = metering.ledger;
        return { result, models: chargeOf(metering), refusal, warnings: [...warnings] };
      }),
  };
}
