// Tools as `tools/list` gives them, in the forms that every client and model API takes.
import type { Tool } from "@modelcontextprotocol/server";
import * as z from "zod";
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

/** An older client refuses the whole list for one property whose schema is `true` or `false`. */
const asObject = (schema: unknown) => (schema === true ? {} : schema === false ? { not: {} } : schema);

export function describeOffered({ name, description, inputSchema }: OfferedTool): Tool {
  const fields = Object.entries(inputSchema?.properties ?? {}).map(([key, field]) => [key, asObject(field)]);
  const properties = Object.fromEntries(fields);
  return { name, description, inputSchema: { ...inputSchema, type: "object", properties } };
}
