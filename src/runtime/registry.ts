// The skills that Cordon knows: those it discovers, and those that a program loads.
import { resolve } from "node:path";
import { CordonError } from "../errors.js";
import { type Permissions, spell } from "../policy/index.js";
import {
  discoverSkills,
  loadSkill,
  type Problem,
  renderPrompt,
  type Skill,
  validateSkill,
} from "../skill/index.js";
import { basesOf, type Context } from "./context.js";
import { allowancesOf, skillPermissions } from "./decide.js";
import { apiProblems, withApiTools } from "./jobs/api-tools.js";
import { resolveSkill } from "./jobs/job.js";
import { withToolSchemas } from "./offering/index.js";

export type SkillSummary = Pick<
  Skill,
  "name" | "description" | "version" | "format" | "path" | "digest" | "warnings"
> & {
  tools: string[];
};

export type SkillDetails = Omit<SkillSummary, "tools"> &
  Pick<Skill, "tools" | "mcp" | "prompts" | "allowedTools" | "requires" | "instructions" | "frontMatter"> & {
    /** What its tools run with, before the user's additions. */
    permissions: Permissions;
    /** What an agent's commands for it run with. */
    commandPermissions: Permissions;
    /** What the user has added, as `KEY=VALUE`. */
    allowed: string[];
  };

function summarise({
  name,
  description,
  version,
  format,
  path,
  digest,
  warnings,
  tools,
}: Skill): SkillSummary {
  return {
    name,
    description,
    version,
    format,
    path,
    digest,
    warnings,
    tools: tools.map((tool) => tool.name),
  };
}

export async function listSkills(context: Context): Promise<{
  skills: SkillSummary[];
  problems: Problem[];
  warnings: string[];
}> {
  const { skills, problems, warnings } = discoverSkills(basesOf(context));
  const all: Skill[] = [];
  for (const skill of [
    ...context.loaded.values(),
    ...skills.filter(({ name }) => !context.loaded.has(name)),
  ]) {
    const unusable = await apiProblems(context, skill);
    problems.push(...unusable);
    if (unusable.length === 0) all.push(await withApiTools(context, skill));
  }
  return { skills: all.map(summarise).sort((a, b) => (a.name < b.name ? -1 : 1)), problems, warnings };
}

export async function showSkill(context: Context, reference: string): Promise<SkillDetails> {
  const skill = await withApiTools(context, await withToolSchemas(resolveSkill(context, reference)));
  const { tools, mcp, prompts, allowedTools, requires, instructions, frontMatter } = skill;
  return {
    ...summarise(skill),
    ...{ tools, mcp, prompts, allowedTools, requires, instructions, frontMatter },
    permissions: skillPermissions(skill, "tool"),
    commandPermissions: skillPermissions(skill, "command"),
    allowed: (await allowancesOf(context, skill)).map(spell),
  };
}

/** Every way in which the skill in a folder breaks its format. */
export async function validateFolder(
  context: Context,
  folder: string,
): Promise<{ ok: boolean; problems: Problem[] }> {
  const path = resolve(context.cwd, folder);
  const found = validateSkill(path);
  const problems = found.length > 0 ? found : await apiProblems(context, loadSkill(path));
  return { ok: problems.length === 0, problems };
}

export async function loadFolder(context: Context, folder: string): Promise<SkillSummary> {
  const skill = await withApiTools(context, resolveSkill(context, resolve(context.cwd, folder)));
  const taken = context.loaded.get(skill.name);
  if (taken && taken.root !== skill.root) {
    throw new CordonError(
      "ALREADY_EXISTS",
      `A skill named ${skill.name} is already loaded from ${taken.path}.`,
      {
        fix: "Unload that one first.",
      },
    );
  }
  context.loaded.set(skill.name, skill);
  return summarise(skill);
}

export function fillPrompt(
  context: Context,
  reference: string,
  name: string,
  args?: Record<string, unknown>,
): string {
  const skill = resolveSkill(context, reference);
  const prompt = skill.prompts.find((template) => template.name === name);
  if (prompt) return renderPrompt(prompt, args);
  throw new CordonError("NOT_FOUND", `${skill.name} has no prompt named ${name}.`, {
    fix: "Run `cordon show SKILL` to list its prompts.",
  });
}
