// Decides whether a run may ask about hosts that no permission covers, and gives it the function that asks.
import { redactedStart } from "../audit/index.js";
import { allowancesOf, type Caller, canAskAboutHosts, obtainHostAnswer } from "../consent/index.js";
import type { AskAboutHost } from "../egress/index.js";
import { HOST_ANSWERS } from "../policy/index.js";
import { type Authorization, holderOf, type Services } from "../run/index.js";
import type { RunRequest } from "./load.js";

const MAX_ACTION_CHARACTERS = 200;
/** @limit Pause in an agent's questions after one that nobody answered */
const QUIET_MS = 600_000;

/** While an agent runs, a person may come and go, open a console, or allow a host from another terminal. */
function forAgent(
  services: Services,
  caller: Caller,
  holder: { root: string },
  ask: AskAboutHost,
): AskAboutHost {
  let quietUntil = 0;
  return async (host, signal) => {
    const allowed = await allowancesOf(services, holder);
    if (allowed.some(({ key, value }) => key === "network" && value === host.pattern)) return "run";
    if (Date.now() < quietUntil || !canAskAboutHosts(services, caller)) return undefined;
    const until = Date.now() + (host.waitSeconds - 1) * 1000;
    const answer = await ask(host, signal);
    if (answer === undefined && Date.now() >= until) quietUntil = Date.now() + QUIET_MS;
    return answer;
  };
}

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
  if (workload.kind !== "agent" && !canAskAboutHosts(services, caller)) return undefined;
  const holder = holderOf(workload);
  const skill = holder && { name: holder.name, root: holder.root };
  const ask: AskAboutHost = (host, signal) => {
    const question = {
      ...{ ...host, runId: id, skill, digest: workload.digest, project: caller.project },
      ...(workload.kind === "agent" && { agent: workload.name }),
      action: redactedStart(workload.action, MAX_ACTION_CHARACTERS),
      choices: HOST_ANSWERS.filter((answer) => answer !== "always" || skill !== undefined),
    };
    return obtainHostAnswer(services, caller, question, signal);
  };
  return workload.kind === "agent" ? forAgent(services, caller, workload.holder, ask) : ask;
}
