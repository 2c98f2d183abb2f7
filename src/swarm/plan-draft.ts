// What a planner may decide. The model, its address and key, the budget, the guard and grants stay the person's.

import * as z from "zod";
import { malformed } from "./outcome.js";
import { agentSchema, SYNTHESIZER } from "./plan-schema.js";

/** @limit Agents in a plan that a model drafts */
export const MAX_DRAFTED_AGENTS = 12;

const { name, instruction, expectedOutput, forEach } = agentSchema.shape;
const names = z.array(z.string()).optional();
const draftSchema = z.strictObject({
  agents: z
    .array(
      z.strictObject({
        name,
        instruction: instruction.unwrap(),
        expectedOutput,
        forEach,
        needs: names,
        skills: names,
      }),
    )
    .min(1)
    .max(MAX_DRAFTED_AGENTS),
  synthesize: instruction,
});
const offeredSchema = z.array(z.object({ name: z.string() }));

export type Draft = z.output<typeof draftSchema>;

/** Throws what the model should be told if `output` is no plan, or uses a skill that it was not offered. */
export function readDraft(output: unknown, offered: unknown): Draft {
  const parsed = draftSchema.safeParse(output);
  if (!parsed.success) throw malformed(`it is not a plan: ${z.prettifyError(parsed.error)}`);
  const known = offeredSchema.parse(offered).map((skill) => skill.name);
  const earlier = new Set<string>();
  for (const { name, needs = [], skills = [] } of parsed.data.agents) {
    if (earlier.has(name) || name === SYNTHESIZER) throw malformed(`the name ${name} is taken`);
    for (const need of needs)
      if (!earlier.has(need)) throw malformed(`${name} needs ${need}, which is not listed before it`);
    for (const skill of skills) if (!known.includes(skill)) throw malformed(`there is no skill ${skill}`);
    earlier.add(name);
  }
  return parsed.data;
}
