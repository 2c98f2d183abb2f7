// Moving about in a JSON Schema that a skill wrote, and that may therefore be of any shape.
import { isRecord } from "../is-record.js";

export type Schema = Record<string, unknown>;

/**
 * What lies deeper is offered as "any value". The gate still checks a call against all of it.
 * @limit Levels of a schema that a model is shown
 */
export const MAX_SCHEMA_DEPTH = 64;

export const ALTERNATIVES = ["anyOf", "oneOf", "then", "else"];
const HOLD_SCHEMAS = [
  ...ALTERNATIVES,
  ...["allOf", "if", "not", "items", "prefixItems", "additionalItems", "contains", "additionalProperties"],
];
const HOLD_NAMED_SCHEMAS = ["properties", "patternProperties", "dependentSchemas", "$defs", "definitions"];

export const fieldsOf = (value: unknown): [string, unknown][] =>
  isRecord(value) ? Object.entries(value) : [];

export const requiredOf = ({ required }: Schema): string[] =>
  Array.isArray(required) ? required.filter((name) => typeof name === "string") : [];

/** A copy in which `change` has been applied to every schema, the inner ones first. */
export function mapSchemas(root: Schema, change: (schema: Schema) => Schema, depth = 0): Schema {
  if (depth > MAX_SCHEMA_DEPTH) return {};
  const inner = (value: unknown) => (isRecord(value) ? mapSchemas(value, change, depth + 1) : value);
  const entries = Object.entries(root).map(([keyword, value]) => {
    if (HOLD_SCHEMAS.includes(keyword))
      return [keyword, Array.isArray(value) ? value.map(inner) : inner(value)];
    if (!HOLD_NAMED_SCHEMAS.includes(keyword)) return [keyword, value];
    return [keyword, Object.fromEntries(fieldsOf(value).map(([name, each]) => [name, inner(each)]))];
  });
  return change(Object.fromEntries(entries));
}

/** The steps of a JSON Pointer, with or without the `#` of a reference. */
const pointerSteps = (pointer: string): string[] =>
  pointer
    .split("/")
    .slice(1)
    .map((step) => step.replaceAll("~1", "/").replaceAll("~0", "~"));

export const valueAtPointer = (root: unknown, pointer: string): unknown =>
  pointerSteps(pointer).reduce<unknown>(
    (value, step) => (value && Object.hasOwn(value, step) ? Reflect.get(Object(value), step) : undefined),
    root,
  );

/** These schemas, and all that describe the same value through a reference or one of the `keywords`. */
export function schemasInPlay(root: Schema, start: unknown[], keywords: string[]): Schema[] {
  const found = new Set(start.filter(isRecord));
  for (const schema of found) {
    const { $ref } = schema;
    const target = typeof $ref === "string" && $ref.startsWith("#") && valueAtPointer(root, $ref);
    for (const next of [target, ...keywords.flatMap((keyword) => schema[keyword])])
      if (isRecord(next)) found.add(next);
  }
  return [...found];
}
