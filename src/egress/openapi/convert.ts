import { join } from "node:path";
import type { Type } from "js-yaml";
import { CordonError } from "../../errors.js";
import { parseJson, stringifyJson } from "../../json.js";
import { readSkillFile, type SkillContent, type SkillFile } from "../../skill/index.js";
import { describeProblem } from "./document.js";
import { readCatalogue } from "./operations.js";
import { sizeLimit } from "./size.js";

async function parse(bytes: Buffer, path: string): Promise<unknown> {
  const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  if (/\.json$/i.test(path)) return parseJson(text);
  // Not the `yaml` package: that is several times slower, and rejects the loose indentation of published documents.
  const { default: yaml } = await import("js-yaml");
  const { merge } = (yaml as unknown as { types: { merge: Type } }).types;
  const document = yaml.load(text, { schema: yaml.CORE_SCHEMA.extend({ implicit: [merge] }), json: true });
  sizeLimit("aliases")(document);
  return document;
}

/** The catalogue of a skill's OpenAPI file, as JSON text. */
export async function convert(content: SkillContent, file: SkillFile): Promise<string> {
  const bytes = readSkillFile(content, file);
  try {
    return stringifyJson(readCatalogue(await parse(bytes, file.path)));
  } catch (error) {
    const path = join(content.root, file.path);
    const [problem] = describeProblem(error).split("\n");
    throw new CordonError("INVALID_SKILL", `${path} is not a usable OpenAPI document: ${problem}`, {
      fix: `Correct ${path}. It must be one UTF-8 file of OpenAPI 3 or Swagger 2, in JSON or YAML.`,
    });
  }
}
