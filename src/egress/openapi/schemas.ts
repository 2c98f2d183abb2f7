import { isLongNumber, parseNumber } from "../../json.js";
import { isRecord } from "../../skill/index.js";
import { describeProblem, follow, type Json, pointAt } from "./document.js";

/** @limit Levels in a schema */
const MAX_DEPTH = 64;
const DEFINITIONS = "#/$defs/";

const TYPES = ["string", "number", "integer", "boolean", "array", "object", "null"];
const ONE_SCHEMA = [
  "items",
  "additionalProperties",
  "not",
  "contains",
  "propertyNames",
  "if",
  "then",
  "else",
];
const SCHEMA_LISTS = ["allOf", "anyOf", "oneOf", "prefixItems"];
const COPIED = /^(title|description|default|enum|const|format|uniqueItems)$/;
const NUMERIC = /^(multipleOf|(min|max)(imum|Length|Items|Properties))$/;

/** A schema and the definitions that it refers to directly. */
export interface Definition {
  schema: unknown;
  uses: string[];
}

function compiles(pattern: unknown): boolean {
  try {
    return typeof pattern === "string" && Boolean(new RegExp(pattern, "u"));
  } catch {
    return false;
  }
}

/** Documents quote numbers and leave bounds empty. An empty bound is none, not zero. */
function numberOf(written: unknown): unknown {
  if (isLongNumber(written)) return written;
  if (typeof written === "string" && /^-?[1-9]\d*$/.test(written)) return parseNumber(written);
  const number = typeof written === "string" && written.trim() ? Number(written) : written;
  return Number.isFinite(number) ? number : undefined;
}

function typesOf(source: Json): Json {
  const written = [source.type].flat().map((type) => (type === "file" ? "string" : type));
  const types = TYPES.filter((type) => written.includes(type));
  if (types.length === 0) return {};
  const nullable = (source.nullable === true || source["x-nullable"] === true) && !types.includes("null");
  if (!nullable) return { type: types.length === 1 ? types[0] : types };
  return {
    type: [...types, "null"],
    ...(Array.isArray(source.enum) && { enum: [...new Set([...source.enum, null])] }),
  };
}

/** OpenAPI 3.0 marks a bound as exclusive with a flag; JSON Schema gives the number. */
function exclusiveBounds(source: Json): Json {
  const pairs = Object.entries({ exclusiveMinimum: source.minimum, exclusiveMaximum: source.maximum });
  const bounds = pairs.map(([key, bound]) => [key, numberOf(source[key] === true ? bound : source[key])]);
  return Object.fromEntries(bounds.filter(([, bound]) => bound !== undefined));
}

/** Rewrites a document's schemas as JSON Schema 2020-12, converting each `$ref` target once. */
export class SchemaConverter {
  readonly definitions: Record<string, Definition> = Object.create(null);
  private readonly names = new Map<string, string>();
  private readonly waiting: [name: string, source: unknown][] = [];

  constructor(
    private readonly document: Json,
    private readonly warn: (message: string) => void,
    /** Is shown each `$ref` target, which may lie inside another, and throws when they add up to too much. */
    private readonly spend: (source: unknown) => void,
  ) {}

  convert(source: unknown): Definition {
    const converted = this.definition(source);
    // A queue, because references may chain deeper than the stack.
    for (let next = this.waiting.pop(); next; next = this.waiting.pop()) {
      this.spend(next[1]);
      this.definitions[next[0]] = this.definition(next[1]);
    }
    return converted;
  }

  private definition(source: unknown): Definition {
    const uses = new Set<string>();
    return { schema: this.schema(source, uses, 0), uses: [...uses] };
  }

  private reference(reference: string, uses: Set<string>): Json {
    let name = this.names.get(reference);
    if (name === undefined) {
      try {
        follow(this.document, { $ref: reference });
      } catch (error) {
        this.warn(`${describeProblem(error)}; any value is accepted there`);
        return {};
      }
      name = reference.slice(reference.lastIndexOf("/") + 1).replace(/[^\w.-]/g, "_");
      while (name in this.definitions || name in Object.prototype) name += `_${this.names.size}`;
      this.names.set(reference, name);
      this.definitions[name] = { schema: {}, uses: [] };
      this.waiting.push([name, pointAt(this.document, reference)]);
    }
    uses.add(name);
    return { $ref: DEFINITIONS + name };
  }

  private schema(source: unknown, uses: Set<string>, depth: number): unknown {
    if (!isRecord(source)) return typeof source === "boolean" ? source : {};
    if (depth > MAX_DEPTH) throw new Error(`a schema is nested more than ${MAX_DEPTH} deep`);
    const inner = (each: unknown) => this.schema(each, uses, depth + 1);
    const schema: Json = typeof source.$ref === "string" ? this.reference(source.$ref, uses) : {};
    for (const [key, value] of Object.entries(source)) {
      if (COPIED.test(key) || (key === "pattern" && compiles(value))) schema[key] = value;
      else if (NUMERIC.test(key)) schema[key] = numberOf(value);
      else if (ONE_SCHEMA.includes(key)) schema[key] = inner(value);
      else if (SCHEMA_LISTS.includes(key) && Array.isArray(value)) schema[key] = value.map(inner);
    }
    // Published documents write `oneOf` for alternatives that overlap, and their servers accept either.
    if (schema.oneOf && !schema.anyOf) [schema.anyOf, schema.oneOf] = [schema.oneOf, undefined];
    const properties = isRecord(source.properties) ? source.properties : {};
    for (const key of ["properties", "patternProperties"]) {
      const entries = Object.entries(isRecord(source[key]) ? source[key] : {});
      if (entries.length > 0)
        schema[key] = Object.fromEntries(entries.map(([name, each]) => [name, inner(each)]));
    }
    if (Array.isArray(source.required)) {
      // The server fills in read-only properties, so a request need not.
      schema.required = source.required.filter((name) => (properties[name] as Json)?.readOnly !== true);
    }
    return { ...schema, ...typesOf(source), ...exclusiveBounds(source) };
  }
}

/** A schema that stands alone: it carries every definition that it can reach. */
export function withDefinitions({ schema, uses }: Definition, definitions: Record<string, Definition>): Json {
  const reached = new Set(uses);
  for (const name of reached) for (const used of definitions[name]?.uses ?? []) reached.add(used);
  const $defs = Object.fromEntries([...reached].map((name) => [name, definitions[name]?.schema]));
  return reached.size > 0 ? { ...(schema as Json), $defs } : (schema as Json);
}
