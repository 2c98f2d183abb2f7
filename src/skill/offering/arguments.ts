// Turns the arguments that a model sends into those of the tool's own schema. One named `include[]` makes a model
// API refuse the whole request, so it is offered under an alias. An MCP client written in JavaScript rounds a
// 64-bit id, so that may be sent as text.
import { CordonError } from "../../errors.js";
import { sha256Hex } from "../../hash.js";
import { isCollection, parseNumber } from "../../json.js";
import { isRecord } from "../is-record.js";
import {
  ALTERNATIVES,
  fieldsOf,
  MAX_SCHEMA_DEPTH,
  mapSchemas,
  requiredOf,
  type Schema,
  schemasInPlay,
} from "./schema-walk.js";

/** Gemini's rule, which is stricter than Anthropic's and OpenAI's. */
const ACCEPTED = /^[A-Za-z_]\w{0,63}$/;
const LONG_INTEGER = /^-?[1-9]\d{15,}$/;
/** With fewer digits before its last zeros, a number is a round amount and no id. */
const LEAST_ID_DIGITS = 13;

const namesIn = (schema: Schema): string[] => [
  ...fieldsOf(schema.properties).map(([name]) => name),
  ...requiredOf(schema),
];

/** The alias of each name that needs one. No alias is a name or another alias anywhere in the schema. */
function aliasesIn(root: Schema): Map<string, string> {
  const taken = new Set<string>();
  mapSchemas(root, (schema) => {
    for (const name of namesIn(schema)) taken.add(name);
    return schema;
  });
  const refused = [...taken].filter((name) => !ACCEPTED.test(name));
  const aliases = new Map<string, string>();
  for (const name of refused.sort()) {
    const plain = (name.match(/\w+/g) ?? []).join("_").replace(/^(?=\d)/, "_");
    let alias = plain;
    while (!ACCEPTED.test(alias) || taken.has(alias))
      alias = `${plain.slice(0, 55)}_${sha256Hex(name + alias).slice(0, 8)}`;
    taken.add(alias);
    aliases.set(name, alias);
  }
  return aliases;
}

/** A schema in which every property, at any depth, has a name that model APIs accept. */
export function withAcceptedNames(root: Schema): Schema {
  const aliases = aliasesIn(root);
  if (aliases.size === 0) return root;
  const rename = (name: string) => aliases.get(name) ?? name;
  // A skill's instructions and an API's errors use the real name, so the model is told it.
  const explained = (name: string, field: unknown) =>
    aliases.has(name) && isRecord(field)
      ? { ...field, description: `Stands for ${JSON.stringify(name)}. ${field.description ?? ""}`.trim() }
      : field;
  return mapSchemas(root, (schema) => ({
    ...schema,
    ...(isRecord(schema.properties) && {
      properties: Object.fromEntries(
        fieldsOf(schema.properties).map(([name, field]) => [rename(name), explained(name, field)]),
      ),
    }),
    ...(Array.isArray(schema.required) && { required: requiredOf(schema).map(rename) }),
    ...(typeof schema.$ref === "string" && {
      $ref: schema.$ref.replace(/(?<=\/properties\/)[^/]+/g, rename),
    }),
  }));
}

/**
 * A model's input with each alias turned back into the name in the tool's own schema. A key is changed only where
 * the schema has that name, so free-form data stays as it is. The real names are accepted too.
 */
export function restoreArguments(root: Schema | undefined, input: unknown): unknown {
  const realNames = new Map([...aliasesIn(root ?? {})].map(([name, alias]) => [alias, name]));
  if (root === undefined || realNames.size === 0) return input;
  const restore = (value: unknown, described: unknown[], depth: number): unknown => {
    if (!isCollection(value) || depth > MAX_SCHEMA_DEPTH) return value;
    const schemas = schemasInPlay(root, described, ["allOf", ...ALTERNATIVES]);
    if (Array.isArray(value)) {
      const items = schemas.flatMap(({ items, prefixItems }) => [items, prefixItems].flat());
      return value.map((item) => restore(item, items, depth + 1));
    }
    const declared = new Set(schemas.flatMap(namesIn));
    const entries = Object.entries(value).map(([key, item]) => {
      const real = realNames.get(key);
      const name = real !== undefined && declared.has(real) ? real : key;
      if (name !== key && Object.hasOwn(value, name)) {
        throw new CordonError("BAD_INPUT", `${key} and ${name} are the same argument.`, {
          fix: `Give only ${key}.`,
        });
      }
      const inner = schemas.flatMap(({ properties, patternProperties, additionalProperties }) =>
        isRecord(properties) && Object.hasOwn(properties, name)
          ? [properties[name]]
          : [additionalProperties, ...fieldsOf(patternProperties).map(([, each]) => each)],
      );
      return [name, restore(item, inner, depth + 1)];
    });
    return Object.fromEntries(entries);
  };
  return restore(input, [root], 0);
}

/** Whether these are just the digits that JavaScript prints for some double. Few true ids are. */
const looksRounded = (digits: string): boolean =>
  String(Number(digits)) === digits && digits.replace(/^-|0+$/g, "").length >= LEAST_ID_DIGITS;

/** Where the schema wants an integer, makes one of long digits in text, and refuses one that was probably rounded. */
export function withExactIntegers(root: Schema | undefined, input: unknown): unknown {
  if (root === undefined) return input;
  const convert = (value: unknown, described: unknown[], path: string[]): unknown => {
    const isCandidate = typeof value === "bigint" || (typeof value === "string" && LONG_INTEGER.test(value));
    if (!(isCandidate || isCollection(value)) || path.length > MAX_SCHEMA_DEPTH) return value;
    const schemas = schemasInPlay(root, described, ["allOf", ...ALTERNATIVES]);
    if (schemas.length === 0) return value;
    if (Array.isArray(value)) {
      const items = schemas.flatMap(({ items, prefixItems }) => [items, prefixItems].flat());
      return value.map((item, index) => convert(item, items, [...path, String(index)]));
    }
    if (isCollection(value)) {
      const named = schemas.map((schema) => ({
        fields: new Map(fieldsOf(schema.properties)),
        others: schema.additionalProperties,
      }));
      const inner = (key: string) => named.map(({ fields, others }) => fields.get(key) ?? others);
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [key, convert(item, inner(key), [...path, key])]),
      );
    }
    const types = schemas.flatMap(({ type }) => type);
    if (!types.includes("integer")) return value;
    if (typeof value === "string") return types.includes("string") ? value : parseNumber(value);
    if (!looksRounded(String(value))) return value;
    throw new CordonError(
      "BAD_INPUT",
      `${path.join(".")} arrived as ${value}, which your client may have rounded.`,
      {
        fix: "Send the exact digits as a string, in quotes.",
      },
    );
  };
  return convert(input, [root], []);
}
