// A tool's schema as a model is given it. The gate checks each call against the tool's own schema, not this one.

import { CordonError } from "../../errors.js";
import { isCollection, stringifyJson } from "../../json.js";
import { withAcceptedNames } from "./arguments.js";
import {
  ALTERNATIVES,
  fieldsOf,
  mapSchemas,
  requiredOf,
  type Schema,
  schemasInPlay,
  valueAtPointer,
} from "./schema-walk.js";

/** Model APIs want a plain object at the top of a schema, and refuse these keywords there. */
const REFUSED_AT_TOP = new Set([...ALTERNATIVES, "allOf", "if", "not", "enum", "$ref"]);
const MAX_SHORTENED_DEPTH = 16;

/** An older client refuses the whole list for one property whose schema is `true` or `false`. */
const asObject = (schema: unknown) => (schema === true ? {} : schema === false ? { not: {} } : schema);

/** OpenAI and Gemini refuse an array that does not say what its items are. */
const withItems = (schema: Schema): Schema =>
  [schema.type].flat().includes("array") && schema.items === undefined ? { ...schema, items: {} } : schema;

/** One object with the properties of every alternative. Only what all of them must have stays required. */
function flattened(root: Schema): Schema {
  const always = schemasInPlay(root, [root], ["allOf"]);
  const choices = new Map<string, unknown[]>();
  for (const schema of schemasInPlay(root, [root], ["allOf", ...ALTERNATIVES])) {
    for (const [name, field] of fieldsOf(schema.properties)) {
      if (!choices.has(name)) choices.set(name, []);
      choices.get(name)?.push(asObject(field));
    }
  }
  const properties = [...choices].map(([name, fields]) => [
    name,
    fields.length > 1 ? { anyOf: fields } : fields[0],
  ]);
  const required = [...new Set(always.flatMap(requiredOf))];
  return {
    ...Object.fromEntries(Object.entries(root).filter(([keyword]) => !REFUSED_AT_TOP.has(keyword))),
    properties: Object.fromEntries(properties),
    ...(required.length > 0 && { required }),
  };
}

/**
 * Schemas are adapted for the Anthropic, OpenAI and Gemini APIs. An argument such as `include[]` or `$filter`
 * becomes `include` or `filter`, and a call may use either name. Alternatives at the top become one object. A
 * 64-bit integer may be sent as a string.
 */
export function schemaForModel(schema: Schema = {}): Schema & { type: "object" } {
  return { ...flattened(mapSchemas(withAcceptedNames(schema), withItems)), type: "object" };
}

function shortened(value: unknown, depth: number): unknown {
  if (!isCollection(value)) return value;
  if (depth === 0) return "…";
  if (Array.isArray(value)) return value.map((item) => shortened(item, depth - 1));
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, shortened(item, depth - 1)]));
}

/** The part of a model's schema that a JSON Pointer names, without its deepest levels if it is over `most` characters. */
export function schemaPart(
  schema: Schema | undefined,
  pointer: string,
  most: number,
): { inputSchema: unknown; note?: string } {
  const part = /^#?(\/|$)/.test(pointer) ? valueAtPointer(schemaForModel(schema), pointer) : undefined;
  if (part === undefined) {
    throw new CordonError("NOT_FOUND", "The tool's schema has no such part.", {
      fix: "Leave out part, or give a JSON Pointer such as /properties/body.",
    });
  }
  const fits = (value: unknown) => stringifyJson(value).length <= most;
  if (fits(part)) return { inputSchema: part };
  let depth = MAX_SHORTENED_DEPTH;
  while (depth > 0 && !fits(shortened(part, depth))) depth--;
  const note = 'It is too long to give whole. To read what a "…" stands for, give its JSON Pointer as part.';
  return { inputSchema: shortened(part, depth), note };
}
