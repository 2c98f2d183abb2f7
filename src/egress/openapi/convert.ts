// Turns an OpenAPI document into its operations. GitHub's REST API (@octokit/openapi 24.0.0, 13.1 MB) gives 1,234
// tools and Slack's Web API gives 174, both with no warning from `cordon show SKILL --json`.
import { join } from "node:path";
import type { Type } from "js-yaml";
import { readNumber, typeUnder } from "../../config/index.js";
import { CordonError } from "../../errors.js";
import { LongDecimal, mapScalars, parseJson, stringifyJson } from "../../json.js";
import { isRecord, readSkillFile, type SkillContent, type SkillFile } from "../../skill/index.js";
import { describeProblem } from "./document.js";
import { readCatalogue } from "./operations.js";
import { sizeLimit } from "./size.js";

const NUMBER = /^([-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?|0x[\da-fA-F]+|0o[0-7]+)$/;

const TEXT_KEY = /^(name|operationId|summary|title|description|required)$/;

function withNumbers(value: unknown, type?: unknown): unknown {
  if (value instanceof LongDecimal) return readNumber(value.digits, type);
  if (Array.isArray(value)) return value.map((item) => withNumbers(item, type));
  if (!isRecord(value)) return value;
  const typeOf = (key: string) => (TEXT_KEY.test(key) ? "string" : typeUnder(key, value.type));
  // A server's variables have no type, and are text.
  if (typeof value.url === "string" && value.variables)
    return mapScalars(value, (each) => withNumbers(each, "string"));
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, withNumbers(item, typeOf(key))]),
  );
}

async function parse(bytes: Buffer, path: string): Promise<unknown> {
  const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  if (/\.json$/i.test(path)) return parseJson(text);
  // Not the `yaml` package: that is several times slower, and rejects the loose indentation of published documents.
  const { default: yaml } = await import("js-yaml");
  const { merge } = (yaml as unknown as { types: { merge: Type } }).types;
  // A number keeps its spelling until the schema around it can say what it is.
  const numbers = ["int", "float"].map(
    (name) =>
      new yaml.Type(`tag:yaml.org,2002:${name}`, {
        kind: "scalar",
        resolve: (source) => NUMBER.test(source),
        construct: (source) => new LongDecimal(source),
      }),
  );
  const schema = yaml.CORE_SCHEMA.extend({ implicit: [merge, ...numbers] });
  const document = yaml.load(text, { schema, json: true });
  sizeLimit("aliases")(document);
  return withNumbers(document);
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
