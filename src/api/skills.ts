// The skills that Cordon knows: those it discovers, and those that a program loads.
import { resolve } from "node:path";
import { allowancesOf, basesOf } from "../consent/index.js";
import { apiProblems, withApiTools } from "../egress/index.js";
import { CordonError } from "../errors.js";
import { resolveSkill } from "../gate/index.js";
import { syncSkillLinks } from "../links/index.js";
import { formatPermission, type Permissions, skillPermissions } from "../policy/index.js";
import type { Services } from "../run/index.js";
import { withToolSchemas } from "../scan/index.js";
import {
  discoverSkills,
  initSkill,
  loadSkill,
  type Problem,
  renderPrompt,
  type Skill,
  validateSkill,
} from "../skill/index.js";
import type { Opened } from "./open.js";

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

function summarise(skill: Skill): SkillSummary {
  const { name, description, version, format, path, digest, warnings, tools } = skill;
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

/** Adds each OpenAPI document's operations to its skill's tools. A skill whose document is unusable goes to `problems`. */
export async function usableSkills(
  services: Services,
  skills: Skill[],
  problems: Problem[],
): Promise<Skill[]> {
  const usable: Skill[] = [];
  for (const skill of skills) {
    const unusable = await apiProblems(services, skill);
    problems.push(...unusable);
    if (unusable.length === 0) usable.push(await withApiTools(services, skill));
  }
  return usable;
}

export function skillOperations({ services, caller }: Opened) {
  async function show(reference: string): Promise<SkillDetails> {
    const found = await withToolSchemas(resolveSkill(services, caller, reference));
    const skill = await withApiTools(services, found);
    const { tools, mcp, prompts, allowedTools, requires, instructions, frontMatter } = skill;
    return {
      ...summarise(skill),
      ...{ tools, mcp, prompts, allowedTools, requires, instructions, frontMatter },
      permissions: skillPermissions(skill, "tool"),
      commandPermissions: skillPermissions(skill, "command"),
      allowed: (await allowancesOf(services, skill)).map(formatPermission),
    };
  }

  return {
    /** The installed and loaded skills, and the problems of those that cannot load. */
    async list() {
      const { skills, problems, warnings } = discoverSkills(basesOf(caller));
      const installed = skills.filter(({ name }) => !services.loadedSkills.has(name));
      const all = await usableSkills(services, [...services.loadedSkills.values(), ...installed], problems);
      return { skills: all.map(summarise).sort((a, b) => (a.name < b.name ? -1 : 1)), problems, warnings };
    },

    /** Describes one skill: its tools, permissions and requirements. */
    show,

    /** Makes the skill in a folder callable by its name, until `unload` or `close`. Runs nothing. */
    async load(folder: string): Promise<SkillSummary> {
      const skill = await withApiTools(services, resolveSkill(services, caller, resolve(caller.cwd, folder)));
      const taken = services.loadedSkills.get(skill.name);
      if (taken && taken.root !== skill.root) {
        const message = `A skill named ${skill.name} is already loaded from ${taken.path}.`;
        throw new CordonError("ALREADY_EXISTS", message, { fix: "Unload that one first." });
      }
      services.loadedSkills.set(skill.name, skill);
      return summarise(skill);
    },

    /** Forgets a loaded skill and its tools. False if none had that name. */
    unload: async (name: string) => services.loadedSkills.delete(name),

    /** Fills in one of a skill's prompt templates. */
    async prompt(reference: string, name: string, args?: Record<string, unknown>): Promise<string> {
      const skill = resolveSkill(services, caller, reference);
      const prompt = skill.prompts.find((template) => template.name === name);
      if (prompt) return renderPrompt(prompt, args);
      throw new CordonError("NOT_FOUND", `${skill.name} has no prompt named ${name}.`, {
        fix: "Run `cordon show SKILL` to list its prompts.",
      });
    },

    /** Every way in which the skill in a folder breaks its format. */
    async validate(folder: string): Promise<{ ok: boolean; problems: Problem[] }> {
      const path = resolve(caller.cwd, folder);
      const found = validateSkill(path);
      const problems = found.length > 0 ? found : await apiProblems(services, loadSkill(path));
      return { ok: problems.length === 0, problems };
    },

    /** Creates a small working skill. */
    async init(folder: string, options?: Parameters<typeof initSkill>[1]): Promise<SkillDetails> {
      const { path } = initSkill(resolve(caller.cwd, folder), options);
      await syncSkillLinks(services, caller);
      return show(path);
    },
  };
}
