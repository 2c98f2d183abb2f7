// An OpenAPI skill's operations, as tools.
import { join } from "node:path";
import { CordonError } from "../errors.js";
import type { Problem, Skill } from "../skill/index.js";
import type { Stores } from "../store/index.js";
import type { OpenApi } from "./openapi/api.js";

/** The skill with its document's operations among its tools. A handler of the same name replaces one. */
export async function withApiTools(stores: Stores, skill: Skill): Promise<Skill> {
  if (!skill.openapi) return skill;
  const { tools, warnings } = await loadApi(stores.cordonHome, skill);
  const added = tools.filter(({ name }) => !skill.tools.some((tool) => tool.name === name));
  return { ...skill, tools: [...skill.tools, ...added], warnings: [...skill.warnings, ...warnings] };
}

/** Why a skill's document gives no tools, if it has one and it does not. */
export async function apiProblems(stores: Stores, skill: Skill): Promise<Problem[]> {
  if (!skill.openapi) return [];
  try {
    await loadApi(stores.cordonHome, skill);
    return [];
  } catch (error) {
    if (!(error instanceof CordonError)) throw error;
    const message = error.message.replace(`${join(skill.root, skill.openapi.file)} is `, "");
    return [{ file: join(skill.path, skill.openapi.file), line: 1, message }];
  }
}

export async function loadApi(home: string, skill: Skill): Promise<OpenApi> {
  return (await import("./openapi/api.js")).readApi(home, skill);
}
