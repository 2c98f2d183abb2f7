// `cordon agent`: runs a whole agent program in a sandbox.
import { type AgentCall, authorizeAndRun } from "../gate/index.js";
import type { StartPart } from "../run/index.js";
import { type BudgetOptions, payingTask } from "./meter.js";
import type { Opened } from "./open.js";

/** The agent programs that Cordon, or a file of the user's, describes. */
export const agentNames = async (userHome: string): Promise<string[]> =>
  (await import("../agents/index.js")).profileNames({ userHome, env: process.env });

export function wholeAgentOperations(opened: Opened) {
  const { services, caller } = opened;
  /** The parts of an agent's run that need the API. */
  const parts: StartPart[] = [];
  return {
    /** Resolves when the agent has ended. A refusal throws. */
    async runAgent({ budget, ...given }: AgentCall & BudgetOptions, more: StartPart[] = []) {
      const call = { ...given, taskId: await payingTask(opened, { ...given, budget }) };
      return authorizeAndRun(services, caller, { kind: "agent", call, parts: [...more, ...parts] });
    },
  };
}
