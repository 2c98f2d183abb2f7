// An OpenAPI skill's operations, as tools.
import { join } from "node:path";
import { loadApi } from "../../egress/index.js";
import { CordonError } from "../../errors.js";
import type { Problem, Skill } from "../../skill/index.js";
import type { Context } from "../context.js";

/** The skill with its document's operations among its tools. A handler of the same name replaces one. */
export async function withApiTools(context: Context, skill: Skill): Promise<Skill> {
  if (!skill.openapi) return skill;
  const { tools, warnings } = await loadApi(context.cordonHome, skill);
  const added = tools.filter(({ name }) => !skill.tools.some((tool) => tool.name === name));
  return { ...skill, tools: [...skill.tools, ...added], warnings: [...skill.warnings, ...warnings] };
}

/** Why a skill's document gives no tools, if it has one and it does not. */
export async function apiProblems(context: Context, skill: Skill): Promise<Problem[]> {
  if (!skill.openapi) return [];
  try {
    await loadApi(context.cordonHome, skill);
    return [];
  } catch (error) {
    if (!(error instanceof CordonError)) throw error;
    const message = error.message.replace(`${join(skill.root, skill.openapi.file)} is `, "");
    return [{ file: join(skill.path, skill.openapi.file), line: 1, message }];
  }
}
