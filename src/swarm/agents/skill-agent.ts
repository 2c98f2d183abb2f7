import { withApiTools } from "../../egress/index.js";
import { CordonError } from "../../errors.js";
import { resolveSkill } from "../../gate/index.js";
import { isRecord } from "../../skill/index.js";
import { callSkill } from "./skill-call.js";
import type { Work } from "./work.js";

/** Most tools were not written for a swarm, so one with a schema gets only the inherited fields that it names. */
function inputFor({ shared, brief }: Work, schema: Record<string, unknown> | undefined) {
  const { previous, results, instruction } = brief;
  const inherited = {
    ...shared.input,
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
  const { output, error } = await callSkill(work, { ...call, input: inputFor(work, tool?.inputSchema) });
  if (error) throw new CordonError(error.code, error.message, error);
  return output;
}
