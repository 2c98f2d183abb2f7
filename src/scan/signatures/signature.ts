import { LRUCache } from "lru-cache";
import { copyData } from "../../json.js";
import { decodeText, readSkillFile, type SkillContent, type Tool } from "../../skill/index.js";
import type { Schema } from "./parameters.js";

const MAX_SOURCE_BYTES = 1024 * 1024;
const MAX_CACHED_FILES = 256;

/** The schemas of a file's functions, by the file's language and hash. */
const known = new LRUCache<string, Map<string, Schema>>({ max: MAX_CACHED_FILES });

/** The input that a tool's handler takes, as JSON Schema, if its source says. None of the skill's code runs. */
export async function readSignature(skill: SkillContent, tool: Tool): Promise<Schema | undefined> {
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
