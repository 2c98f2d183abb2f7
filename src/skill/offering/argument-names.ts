// One argument named `include[]` makes a model API refuse the whole request, so such a name is offered under an alias.

import { CordonError } from "../../errors.js";
import { sha256Hex } from "../../hash.js";
import { isCollection } from "../../json.js";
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
