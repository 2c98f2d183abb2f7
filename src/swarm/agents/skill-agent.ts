// Calls a skill's tool or command, through the gate and at the run's cost.
import { costOf, OPERATIONS } from "../../coordination/index.js";
import { withApiTools } from "../../egress/index.js";
import { CordonError } from "../../errors.js";
import { authorizeAndRun, resolveSkill } from "../../gate/index.js";
import { stringifyJson } from "../../json.js";
import type { Receipt } from "../../run/index.js";
import { isRecord } from "../../skill/index.js";
import type { Work } from "../perform-step.js";

/** Grants last minutes, so each call gets its own and gives them back. */
async function withGrants<T>({ space, step }: Work, use: (grants: string[]) => Promise<T>): Promise<T> {
  const { permission } = OPERATIONS;
  const tokens: string[] = [];
  try {
    for (const [resource, terms] of Object.entries(step.agent.resources)) {
      // The confirmation is the person's approval of the plan, which named this resource and scope.
      const asked = { agent: step.agent.name, resource, ...terms, confirmHighRisk: true };
      const answer = await permission.request.run(space, asked);
      if (!answer.granted)
        throw new CordonError("PERMISSION_DENIED", answer.reason, { fix: answer.recommendation });
      tokens.push(answer.token);
    }
    return await use(tokens);
  } finally {
    for (const token of tokens) await permission.revoke.run(space, { token });
  }
}

/**
 * The step holds the tokens, not the gate: its charge has to end in the same transaction as its record.
 * @issue ACCESS_DENIED The sandbox denied a skill something.
 */
export async function callForStep(
  work: Work,
  call: { skill: string; yes?: boolean } & ({ tool?: string; input: unknown } | { command: string[] }),
  mostPassedOn = Number.POSITIVE_INFINITY,
): Promise<Receipt> {
  const { services, caller, step, record, signal } = work;
  const isCommand = "command" in call;
  const size = stringifyJson(isCommand ? call.command : (call.input ?? {})).length;
  const reason = [call.skill, isCommand ? "command" : call.tool].filter(Boolean).join(": ");
  const tokens = costOf(size);
  await record.hold(
    { least: tokens, most: tokens, operation: "skill_call", reason, seconds: step.timeoutSeconds },
    signal,
  );
  const asAgent = { agent: step.agent.name, env: step.scope.split(".")[1], signal };
  const modelsPaidBy = { taskId: step.runId, source: step.key };
  const receipt = await withGrants(work, (grants) =>
    isCommand
      ? authorizeAndRun(services, caller, {
          kind: "model-command",
          modelsPaidBy,
          call: { ...call, ...asAgent, grants },
        })
      : authorizeAndRun(services, caller, {
          kind: "tool",
          modelsPaidBy,
          call: { ...call, ...asAgent, grants },
        }),
  );
  record.metered += receipt.models?.tokens ?? 0;
  const given = isCommand ? receipt.stdout : receipt.ok ? stringifyJson(receipt.output) : "";
  record.owed = costOf(size + Math.min(given.length, mostPassedOn));
  work.issues.push(...receipt.denials.map(({ kind, target }) => `ACCESS_DENIED: ${kind} ${target}`));
  work.warnings.push(
    ...receipt.denials.map(({ kind, target }) => `Denied ${kind}: ${target}`),
    ...receipt.held.map(({ path }) => `A change to ${path} is held back in the run ${receipt.id}`),
    ...receipt.warnings,
  );
  return receipt;
}

/** Throws the error of a call that failed. */
export function outputOf({ output, error }: Receipt): unknown {
  if (error) throw new CordonError(error.code, error.message, error);
  return output;
}

/** Most tools were not written for a swarm, so one with a schema gets only the inherited fields that it names. */
function inputFor({ shared, brief }: Work, schema: Record<string, unknown> | undefined) {
  const { previous, results, instruction } = brief;
  const inherited = {
    ...shared.input,
    ...brief.file,
    ...(isRecord(previous) ? previous : previous !== undefined && { previous }),
    ...(results && { results }),
  };
  const named = schema?.properties;
  if (!isRecord(named)) return { ...inherited, ...brief.input };
  const offered = {
    goal: shared.goal,
    instruction,
    project_context: shared.projectContext,
    previous,
    ...inherited,
  };
  const taken = Object.entries(offered).filter(([field]) => Object.hasOwn(named, field));
  return { ...Object.fromEntries(taken), ...brief.input };
}

export async function runSkillAgent(work: Work, call: { skill: string; tool?: string; yes?: boolean }) {
  const { tools } = await withApiTools(work.services, resolveSkill(work.services, work.caller, call.skill));
  const tool = tools.find(({ name }) => name === (call.tool ?? name));
  return outputOf(await callForStep(work, { ...call, input: inputFor(work, tool?.inputSchema) }));
}
