// `cordon agent`: runs a whole agent program in a sandbox.
import { type AgentCall, authorizeAndRun } from "../gate/index.js";
import type { StartPart } from "../run/index.js";
import type { Opened } from "./open.js";

export function wholeAgentOperations({ services, caller }: Opened) {
  /** The parts of an agent's run that need the API. */
  const parts: StartPart[] = [];
  return {
    /** Resolves when the agent has ended. A refusal throws. */
    runAgent: (call: AgentCall, more: StartPart[] = []) =>
      authorizeAndRun(services, caller, { kind: "agent", call, parts: [...more, ...parts] }),
  };
}
