// Decides whether a run may ask about hosts that no permission covers, and gives it the function that asks.
import { redactedStart } from "../audit/index.js";
import { type Caller, canAskAboutHosts, obtainHostAnswer } from "../consent/index.js";
import { HOST_ANSWERS } from "../policy/index.js";
import type { Authorization, Services } from "../run/index.js";
import type { RunRequest } from "./load.js";

const MAX_ACTION_CHARACTERS = 200;

/** Gives nothing if nobody is there to ask, or if no answer may widen this run's network. */
export function hostAskerFor(
  services: Services,
  caller: Caller,
  request: RunRequest,
  { id, workload, account }: Pick<Authorization, "id" | "workload" | "account">,
): Authorization["askAboutHost"] {
  // A server's tools are listed in the background, with no call that a person could connect the question to.
  const onlyListsTools = workload.kind === "mcp" && workload.serverTool === undefined;
  if (request.trial || request.isBuild || account.isLocalOnly || onlyListsTools) return undefined;
  if (!canAskAboutHosts(services, caller)) return undefined;
  const skill = workload.skill && { name: workload.skill.name, root: workload.skill.root };
  return (host, signal) => {
    const question = {
      ...{ ...host, runId: id, skill, digest: workload.digest, project: caller.project },
      action: redactedStart(workload.action, MAX_ACTION_CHARACTERS),
      choices: HOST_ANSWERS.filter((answer) => answer !== "always" || skill !== undefined),
    };
    return obtainHostAnswer(services, caller, question, signal);
  };
}
