// The skills that Cordon knows: those it discovers, and those that a program loads.
import { resolve } from "node:path";
import { allowancesOf, basesOf, type Caller } from "../consent/index.js";
import { apiProblems, withApiTools } from "../egress/index.js";
import { CordonError } from "../errors.js";
import { resolveSkill } from "../gate/index.js";
import { formatPermission, type Permissions, skillPermissions } from "../policy/index.js";
import type { Services } from "../run/index.js";
import { withToolSchemas } from "../scan/index.js";
import {
  discoverSkills,
  loadSkill,
  type Problem,
  renderPrompt,
  type Skill,
  validateSkill,
} from "../skill/index.js";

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

export async function listSkills(
  services: Services,
  caller: Caller,
): Promise<{
  skills: SkillSummary[];
  problems: Problem[];
  warnings: string[];
}> {
  const { skills, problems, warnings } = discoverSkills(basesOf(caller));
  const all: Skill[] = [];
  for (const skill of [
    ...services.loadedSkills.values(),
    ...skills.filter(({ name }) => !services.loadedSkills.has(name)),
  ]) {
    const unusable = await apiProblems(services, skill);
    problems.push(...unusable);
    if (unusable.length === 0) all.push(await withApiTools(services, skill));
  }
  return { skills: all.map(summarise).sort((a, b) => (a.name < b.name ? -1 : 1)), problems, warnings };
}

export async function showSkill(
  services: Services,
  caller: Caller,
  reference: string,
): Promise<SkillDetails> {
  const skill = await withApiTools(
    services,
    await withToolSchemas(resolveSkill(services, caller, reference)),
  );
  const { tools, mcp, prompts, allowedTools, requires, instructions, frontMatter } = skill;
  return {
    ...summarise(skill),
    ...{ tools, mcp, prompts, allowedTools, requires, instructions, frontMatter },
    permissions: skillPermissions(skill, "tool"),
    commandPermissions: skillPermissions(skill, "command"),
    allowed: (await allowancesOf(services, skill)).map(formatPermission),
  };
}

/** Every way in which the skill in a folder breaks its format. */
export async function validateFolder(
  services: Services,
  caller: Caller,
  folder: string,
): Promise<{ ok: boolean; problems: Problem[] }> {
  const path = resolve(caller.cwd, folder);
  const found = validateSkill(path);
  const problems = found.length > 0 ? found : await apiProblems(services, loadSkill(path));
  return { ok: problems.length === 0, problems };
}

export async function loadFolder(services: Services, caller: Caller, folder: string): Promise<SkillSummary> {
  const skill = await withApiTools(services, resolveSkill(services, caller, resolve(caller.cwd, folder)));
  const taken = services.loadedSkills.get(skill.name);
  if (taken && taken.root !== skill.root) {
    throw new CordonError(
      "ALREADY_EXISTS",
      `A skill named ${skill.name} is already loaded from ${taken.path}.`,
      {
        fix: "Unload that one first.",
      },
    );
  }
  services.loadedSkills.set(skill.name, skill);
  return summarise(skill);
}

export function fillPrompt(
  services: Services,
  caller: Caller,
  reference: string,
  name: string,
  args?: Record<string, unknown>,
): string {
  const skill = resolveSkill(services, caller, reference);
  const prompt = skill.prompts.find((template) => template.name === name);
  if (prompt) return renderPrompt(prompt, args);
  throw new CordonError("NOT_FOUND", `${skill.name} has no prompt named ${name}.`, {
    fix: "Run `cordon show SKILL` to list its prompts.",
  });
}
