// The tools by which a model finds skills and their tools, and reads about them. None of their answers is unbounded.

import * as z from "zod";
import { modelToolName, publicName, schemaForModel, schemaPart, searchTools } from "../api/index.js";
import { CordonError } from "../errors.js";
import { stringifyJson } from "../json.js";
import type { Skill } from "../skill/index.js";
import { isShownToModel, requireInvocable } from "./catalogue.js";
import { MCP_LIMITS } from "./limits.js";
import { type OwnTool, ownTool, skill_name, type ToolCaller } from "./own-tool.js";
import { cut, cutList, jsonResult } from "./results.js";
import { listedTogether, searchNote } from "./tool-listing.js";
import type { OfferedTool } from "./wrapped-tools.js";

const offset = z.int().min(0).max(1_000_000).optional().describe("a result's next_offset");

/** Says where the tools are, when an answer does not hold them all. */
function noteOn({ mcp }: Skill, tools: OfferedTool[], isWhole: boolean): { note?: string } {
  if (!isWhole) return searchNote(tools);
  return mcp
    ? { note: "It wraps an MCP server. Call run_skill with no tool to list that server's tools." }
    : {};
}

async function readableSkill({ catalogue, invoked }: ToolCaller, name: string) {
  const vetted = await catalogue.vetted(name);
  requireInvocable(vetted.skill, invoked);
  return vetted;
}

async function summaryOf({ api, catalogue }: ToolCaller, skill: Skill): Promise<object> {
  const { name, description, version } = skill;
  const vetted = await api.vetSkill(skill);
  if (vetted instanceof CordonError) return { name, refused: vetted.code };
  const tools = catalogue.toolsOf(skill);
  const named = tools.length <= MCP_LIMITS.listed.tools ? tools.map((tool) => tool.name) : undefined;
  return {
    ...{ name, description: description.slice(0, MCP_LIMITS.descriptionCharacters), version, tools: named },
    ...noteOn(skill, tools, named !== undefined),
  };
}

export const FINDING_TOOLS: Record<string, OwnTool> = {
  list_skills: ownTool({
    description: "List the installed skills, with what each is for and its tools.",
    readOnly: true,
    fields: { offset },
    async call(caller, { offset: start = 0 }) {
      const { skills: installed, problems } = await caller.catalogue.refresh();
      const rest = [...installed.values()].filter(isShownToModel).slice(start);
      const skills: object[] = [];
      let size = 0;
      for (const skill of rest) {
        const summary = await summaryOf(caller, skill);
        size += stringifyJson(summary).length;
        if (skills.length > 0 && size > MCP_LIMITS.outputCharacters) break;
        skills.push(summary);
      }
      return jsonResult({
        skills,
        ...(skills.length < rest.length && { next_offset: start + skills.length }),
        ...(problems.length > 0 && { problems: cutList(problems) }),
      });
    },
  }),

  get_skill_info: ownTool({
    description: "Read a skill's instructions, tools, permissions and risk. Do this before using the skill.",
    readOnly: true,
    fields: { skill_name },
    async call(caller, input) {
      const { skill, review } = await readableSkill(caller, input.skill_name);
      const details = await caller.api.show(skill.path);
      const { frontMatter: _, prompts, instructions, ...shown } = details;
      const tools = caller.catalogue.toolsOf(details);
      const isWhole = listedTogether([tools]).length > 0;
      return jsonResult({
        ...shown,
        ...noteOn(skill, tools, isWhole),
        risk: review.report.risk,
        concerns: cutList(review.concerns.map(({ text }) => text)),
        instructions: cut(instructions),
        tools: tools.slice(0, MCP_LIMITS.listed.tools).map((tool) => ({
          name: tool.name,
          ...(isWhole && { description: tool.description, inputSchema: schemaForModel(tool.inputSchema) }),
          mcpName: modelToolName(shown.name, tool.name),
        })),
        prompts: prompts.map(({ name }) => publicName(shown.name, name)),
      });
    },
  }),

  search_tools: ownTool({
    description:
      "Search the skills' tools and API operations by keywords. Those of large skills are found only here.",
    readOnly: true,
    fields: { query: z.string().optional(), skill_name: skill_name.optional(), offset },
    async call(caller, input) {
      const named = input.skill_name && (await readableSkill(caller, input.skill_name)).skill;
      const served = await caller.catalogue.servedTools(
        named ? ({ name }) => name === named.name : isShownToModel,
      );
      const tools = served.flatMap(({ skill, tools }) =>
        tools.map(({ name, description }) => ({ skill_name: skill.name, tool: name, description })),
      );
      return jsonResult(await searchTools(tools, input));
    },
  }),

  describe_tool: ownTool({
    description: "Read the input schema of one tool, to call it with run_skill.",
    readOnly: true,
    fields: {
      skill_name,
      tool: z.string(),
      part: z.string().optional().describe("a JSON Pointer into a schema that was too long"),
    },
    async call(caller, input) {
      const { skill } = await readableSkill(caller, input.skill_name);
      const [served] = await caller.catalogue.servedTools(({ name }) => name === skill.name);
      const tool = served?.tools.find(({ name }) => name === input.tool);
      if (tool === undefined) {
        throw new CordonError("NOT_FOUND", `${skill.name} has no tool of that name.`, {
          fix: "Call search_tools for the names.",
        });
      }
      const schema = schemaPart(tool.inputSchema, input.part ?? "", MCP_LIMITS.outputCharacters);
      return jsonResult({ description: cut(tool.description), ...schema });
    },
  }),
};
