import type { Skill, Tool } from "../skill/index.js";
import { readSignature } from "./signatures/signature.js";

/**
 * The skill with a schema for each handler that declares none, read from its signature. This is for showing a tool.
 * A call is not checked against such a schema, because neither Python nor JavaScript enforces a signature's types.
 */
export async function withToolSchemas(skill: Skill): Promise<Skill> {
  const tools: Tool[] = [];
  for (const tool of skill.tools) {
    const inputSchema =
      tool.function !== undefined && !tool.inputSchema && (await readSignature(skill, tool));
    tools.push(inputSchema ? { ...tool, inputSchema } : tool);
  }
  return { ...skill, tools };
}
