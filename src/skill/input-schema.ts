import * as z from "zod";
import { orUndefined } from "../errors.js";
import { isLongNumber } from "../json.js";
import { isRecord } from "./is-record.js";
import { checkValue, type FieldPath, type Fields, fieldAt, spelledAs } from "./yaml-fields.js";

export const SCHEMA_SPELLINGS = [
  "input_schema",
  "inputSchema",
  "input-schema",
  "parameters",
  "input",
  "schema",
];

const SCHEMA_MARKERS = ["properties", "patternProperties", "additionalProperties", "allOf", "anyOf", "oneOf"];
const PYTHON_TYPES = new Map([
  ["str", "string"],
  ["int", "integer"],
  ["float", "number"],
  ["bool", "boolean"],
  ["list", "array"],
  ["dict", "object"],
]);

const compiles = (pattern: string): boolean => orUndefined(() => new RegExp(pattern, "u")) !== undefined;

const TYPES: unknown[] = ["string", "number", "integer", "boolean", "array", "object", "null"];
const types = z
  .unknown()
  .refine(
    (value) => [value].flat().every((name) => TYPES.includes(name)),
    `expected one of ${TYPES.join(", ")}`,
  );
const pattern = z
  .string()
  .refine(compiles, "expected a JavaScript regular expression, valid with the u flag");
const bound = z.preprocess((value) => (isLongNumber(value) ? 0 : value), z.number());
const bounds = ["minimum", "maximum", "minLength", "maxLength", "minItems", "maxItems", "multipleOf"];

/** The keywords whose misuse would make the validator throw, or pass everything. */
const jsonSchema: z.ZodType<Record<string, unknown>> = z.lazy(() => {
  const inner = z.union([z.boolean(), jsonSchema]);
  const named = z.record(z.string(), inner);
  return z
    .looseObject({
      type: types,
      required: z.array(z.string()),
      enum: z.array(z.unknown()),
      pattern,
      items: z.union([z.boolean(), jsonSchema, z.array(inner)]),
      additionalProperties: inner,
      patternProperties: z.record(pattern, inner),
      ...Object.fromEntries(["properties", "$defs", "definitions"].map((key) => [key, named])),
      ...Object.fromEntries(["allOf", "anyOf", "oneOf"].map((key) => [key, z.array(inner)])),
      ...Object.fromEntries(bounds.map((key) => [key, bound])),
    })
    .partial();
});

/** Rewrites the shorthands that people use: a bare type, Python's type names, `required: true` on a field. */
function expand(written: unknown): unknown {
  const schema = typeof written === "string" ? { type: written } : written;
  if (!isRecord(schema)) return schema;
  const result = { ...schema };
  if (typeof schema.type === "string") result.type = PYTHON_TYPES.get(schema.type) ?? schema.type;
  if (typeof schema.required === "boolean") delete result.required;
  if (schema.items) result.items = expand(schema.items);
  if (isRecord(schema.properties)) {
    const entries = Object.entries(schema.properties);
    const flagged = entries
      .filter(([, field]) => isRecord(field) && field.required === true)
      .map(([key]) => key);
    result.properties = Object.fromEntries(entries.map(([key, field]) => [key, expand(field ?? {})]));
    if (flagged.length > 0) result.required = [...new Set([result.required ?? [], flagged].flat())];
  }
  return result;
}

function isWholeSchema(value: Record<string, unknown>): boolean {
  return (
    value.type === "object" ||
    Array.isArray(value.required) ||
    Object.keys(value).some((key) => key.startsWith("$") || SCHEMA_MARKERS.includes(key))
  );
}

/**
 * A tool's input is described by JSON Schema 2020-12, a map such as `{ sku: { type: string, required: true },
 * count: int }`, or a list such as `[{ name: sku, type: string }]`. The short forms also take Python's type
 * names. Input that does not fit is refused. Defaults are not filled in, and `$ref` fetches nothing.
 */
export function readInputSchema(fields: Fields, tool: FieldPath): Record<string, unknown> | undefined {
  const path = spelledAs(fields, tool, SCHEMA_SPELLINGS);
  let written = fieldAt(fields, path);
  if (written == null) return undefined;
  if (Array.isArray(written)) {
    const listed = checkValue(fields, path, written, z.array(z.looseObject({ name: z.string() }))) ?? [];
    written = { properties: Object.fromEntries(listed.map(({ name, ...field }) => [name, field])) };
  }
  const map = checkValue(fields, path, written, z.looseObject({}));
  if (!map) return undefined;
  const schema = expand({ type: "object", ...(isWholeSchema(map) ? map : { properties: map }) });
  return checkValue(fields, path, schema, jsonSchema) && isRecord(schema) ? schema : undefined;
}
