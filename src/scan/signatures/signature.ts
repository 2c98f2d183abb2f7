// Gives a tool that declares no schema the one that its handler's signature implies.

import { LRUCache } from "lru-cache";
import { copyData } from "../../json.js";
import { decodeText, readSkillFile, type Skill, type SkillContent, type Tool } from "../../skill/index.js";
import type { JsonSchema } from "./parameters.js";

/** @limit A file read for a handler's signature */
const MAX_SOURCE_BYTES = 1024 * 1024;
const MAX_CACHED_FILES = 256;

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

/** The schemas of a file's functions, by the file's language and hash. */
const known = new LRUCache<string, Map<string, JsonSchema>>({ max: MAX_CACHED_FILES });

/**
 * With no schema, a model is shown the handler's parameters, read from its source: Python's type hints and
 * docstring, or JavaScript's destructuring, JSDoc and TypeScript types. Calls are not checked against them. A
 * handler that is imported from another file shows none.
 */
export async function readSignature(skill: SkillContent, tool: Tool): Promise<JsonSchema | undefined> {
  const { language } = tool;
  const file = skill.files.find(({ path }) => path === tool.file);
  if (!file || file.size > MAX_SOURCE_BYTES || language === "shell" || language === "openapi")
    return undefined;
  const key = `${language} ${file.sha256}`;
  let schemas = known.get(key);
  if (!schemas) {
    // The parsers are slow to load, and most commands never need them.
    const { schemasIn } = await import("./source-schemas.js");
    schemas = await schemasIn(language, decodeText(readSkillFile(skill, file)));
    known.set(key, schemas);
  }
  return copyData(schemas.get(tool.function ?? ""));
}
