// Tools as `tools/list` gives them, in the forms that every client and model API takes.

import type { Tool } from "@modelcontextprotocol/server";
import * as z from "zod";
import { groupsThatFit, modelToolName, schemaForModel } from "../api/index.js";
import { isShownToModel, type SkillCatalogue } from "./catalogue.js";
import { MCP_LIMITS } from "./limits.js";
import type { OwnTool } from "./own-tool.js";
import type { OfferedTool } from "./wrapped-tools.js";

const NOT_LISTS = (["object", "string", "number", "boolean", "null"] as const).map((type) => ({ type }));

/** Some model APIs refuse the empty schema that means "anything". */
function spellOutAny({ jsonSchema: schema }: { jsonSchema: z.core.JSONSchema.BaseSchema }): void {
  if (schema.type === "object" && schema.additionalProperties) schema.additionalProperties = true;
  if (Object.keys(schema).every((key) => key === "description"))
    schema.anyOf = [...NOT_LISTS, { type: "array", items: { anyOf: [...NOT_LISTS, { type: "array" }] } }];
}

export function describeTool(name: string, { description, input, readOnly }: OwnTool): Tool {
  const { $schema: _, ...schema } = z.toJSONSchema(input, {
    io: "input",
    unrepresentable: "any",
    override: spellOutAny,
  });
  const inputSchema = schema as Tool["inputSchema"];
  return { name, description, inputSchema, ...(readOnly && { annotations: { readOnlyHint: true } }) };
}

const describeOffered = ({ name, description, inputSchema }: OfferedTool): Tool => ({
  name,
  description,
  inputSchema: schemaForModel(inputSchema),
});

/** Those of the skills' sets of tools that one list has room for. */
export const listedTogether = (groups: OfferedTool[][]): OfferedTool[][] =>
  groupsThatFit(groups, MCP_LIMITS.listed, describeOffered);

/** What a model is told in place of tools that there is no room for. */
export const searchNote = (tools: OfferedTool[]): { note: string } => ({
  note: `It has ${tools.length} tools. Use search_tools, then describe_tool and run_skill.`,
});

/**
 * A skill's tool is listed as `SKILL__TOOL`. A skill's tools are listed together or not at all, and the
 * skills with the fewest go first. A name that a model API would refuse becomes a simpler one that ends in a
 * hash.
 */
export async function listSkillTools(catalogue: SkillCatalogue): Promise<Tool[]> {
  const served = await catalogue.servedTools(isShownToModel);
  const groups = served.map(({ skill, tools }) =>
    // Copying a tool works out its schema, which is wasted on a skill that has too many to list.
    tools.length > MCP_LIMITS.listed.tools
      ? []
      : tools.map((tool) => ({ ...tool, name: modelToolName(skill.name, tool.name) })),
  );
  return listedTogether(groups).flat().map(describeOffered);
}
