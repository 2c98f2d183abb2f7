// MCP prompts, which a person chooses: skills' templates, and the skills that a model is not told of.
import {
  type GetPromptResult,
  type Prompt,
  ProtocolError,
  ProtocolErrorCode,
} from "@modelcontextprotocol/server";
import { publicName, renderPrompt } from "../api/index.js";
import { CordonError } from "../errors.js";
import type { Skill } from "../skill/index.js";
import { isShownToModel, type SkillCatalogue } from "./catalogue.js";
import { cut } from "./results.js";

interface Offered {
  skill: Skill;
  prompt: Prompt;
  render(args?: Record<string, string>): string;
}

function startingPrompt(skill: Skill): Offered {
  const { name, description, instructions } = skill;
  const request = { name: "request", description: "What you want done", required: false };
  const opening =
    `Use the skill ${JSON.stringify(name)} through Cordon: run_command runs the commands in its instructions, ` +
    "and get_skill_info lists its tools.";
  return {
    skill,
    prompt: { name: /^[\w-]+$/.test(name) ? name : publicName(name, ""), description, arguments: [request] },
    render: (args) => [opening, cut(instructions.trim()), args?.request].filter(Boolean).join("\n\n"),
  };
}

async function offeredPrompts(catalogue: SkillCatalogue): Promise<Offered[]> {
  const skills = await catalogue.served((skill) => skill.prompts.length > 0 || !isShownToModel(skill));
  return skills.flatMap((skill) => [
    ...(isShownToModel(skill) ? [] : [startingPrompt(skill)]),
    ...skill.prompts.map((template): Offered => {
      const { template: _, ...prompt } = template;
      return {
        skill,
        prompt: { ...prompt, name: publicName(skill.name, prompt.name) },
        render: (args) => renderPrompt(template, args),
      };
    }),
  ]);
}

export const listPrompts = async (catalogue: SkillCatalogue): Promise<Prompt[]> =>
  (await offeredPrompts(catalogue)).map(({ prompt }) => prompt);

/** Choosing any of a skill's prompts starts that skill, so its folder is added to `invoked`. */
export async function getPrompt(
  catalogue: SkillCatalogue,
  params: { name: string; arguments?: Record<string, string> },
  invoked: Set<string>,
): Promise<GetPromptResult> {
  const found = (await offeredPrompts(catalogue)).find(({ prompt }) => prompt.name === params.name);
  if (!found) throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no prompt ${params.name}.`);
  try {
    const text = found.render(params.arguments);
    invoked.add(found.skill.root);
    const { description } = found.prompt;
    return { description, messages: [{ role: "user", content: { type: "text", text } }] };
  } catch (error) {
    if (!(error instanceof CordonError)) throw error;
    throw new ProtocolError(ProtocolErrorCode.InvalidParams, `${error.message} ${error.fix}`);
  }
}
