// A Python handler gets its input as keyword arguments.
import type { Node } from "web-tree-sitter";
import {
  fieldOf,
  type HandlerParameter,
  type JsonSchema,
  literalOf,
  MAX_TYPE_DEPTH,
  objectOf,
  partsOf,
  schemaOfLiteral,
  unionOf,
} from "./parameters.js";

const JSON_TYPES: [RegExp, string][] = [
  [/^str$/, "string"],
  [/^int$/, "integer"],
  [/^float$/, "number"],
  [/^bool$/, "boolean"],
  [/^None$/, "null"],
  [/^([Ll]ist|[Tt]uple|[Ss]et|Sequence|Iterable)$/, "array"],
  [/^([Dd]ict|Mapping)$/, "object"],
];

/** A line of a docstring that describes a parameter, in Google's style or in Sphinx's. */
const DESCRIBED = /^[ \t]*(?::param (?:\S+ )?)?(\w+)(?: \([^()\n]*\))?: +(\S.*)$/gm;

function schemaOfType(node: Node | undefined, depth = 0): JsonSchema {
  if (node === undefined || depth > MAX_TYPE_DEPTH) return {};
  const inner = (part: Node | undefined) => schemaOfType(part, depth + 1);
  const parts = partsOf(node);
  if (node.type === "type") return schemaOfType(parts[0], depth);
  if (node.type === "union_type" || node.type === "binary_operator") return unionOf(parts.map(inner));
  // The grammar reads `list[str]` as a generic type, and `typing.List[str]` as a subscript.
  const isGeneric = node.type === "generic_type" || node.type === "subscript";
  const given = node.type === "generic_type" ? partsOf(parts[1]) : isGeneric ? parts.slice(1) : [];
  const name = (isGeneric ? parts[0] : node)?.text.replace(/["']/g, "").split(".").at(-1) ?? "";
  if (name === "Optional" || name === "Union") return unionOf(given.map(inner));
  if (name === "Annotated") return inner(given[0]);
  if (name === "Literal") return unionOf(given.map((value) => schemaOfLiteral(literalOf(value))));
  const type = JSON_TYPES.find(([pattern]) => pattern.test(name))?.[1];
  if (type === "array") return { type, items: /tuple/i.test(name) ? {} : inner(given[0]) };
  return type ? { type } : {};
}

function descriptionsIn(definition: Node): Map<string | undefined, string | undefined> {
  const [docstring] = partsOf(partsOf(fieldOf(definition, "body"))[0]);
  const text = docstring?.type === "string" ? (partsOf(docstring)[1]?.text ?? "") : "";
  return new Map([...text.matchAll(DESCRIBED)].map(([, name, description]) => [name, description]));
}

function schemaOfFunction(definition: Node): JsonSchema {
  const written = partsOf(fieldOf(definition, "parameters"));
  const descriptions = descriptionsIn(definition);
  // What stands before `/` cannot be given by name.
  const byName = written.slice(written.findIndex(({ type }) => type === "positional_separator") + 1);
  const parameters = byName.flatMap((node): HandlerParameter[] => {
    const name = node.type === "identifier" ? node : partsOf(node)[0];
    if (name?.type !== "identifier" || node.text.startsWith("*")) return [];
    const value = fieldOf(node, "value");
    const about = { description: descriptions.get(name.text), fallback: literalOf(value) };
    return [{ name: name.text, schema: schemaOfType(fieldOf(node, "type")), required: !value, ...about }];
  });
  const takesMore = written.some(({ text }) => text.startsWith("**"));
  return { ...objectOf(parameters), ...(takesMore && { additionalProperties: true }) };
}

/** The module's own functions. As in Python, a later definition replaces an earlier one. */
export function pythonSchemas(module: Node): Map<string, JsonSchema> {
  const schemas = new Map<string, JsonSchema>();
  for (const statement of partsOf(module)) {
    const definition = fieldOf(statement, "definition") ?? statement;
    const name = fieldOf(definition, "name");
    if (name && definition.type === "function_definition")
      schemas.set(name.text, schemaOfFunction(definition));
  }
  return schemas;
}
