// TypeScript's types as JSON Schema, as far as one file declares them.
import type { Node } from "web-tree-sitter";
import {
  fieldOf,
  type HandlerParameter,
  type JsonSchema,
  literalOf,
  MAX_TYPE_DEPTH,
  MAX_TYPES,
  objectOf,
  partsOf,
  schemaOfLiteral,
  unionOf,
} from "./parameters.js";

const WRAPPERS = /^(type_annotation|parenthesized_type|readonly_type)$/;

/** The name of a property, whether or not it is written in quotes. */
export const keyOf = (node: Node | undefined): string | undefined =>
  node?.type === "computed_property_name" ? undefined : node?.text.replace(/^["']|["']$/g, "");

/** The grammar nests a union to the left, one level for each `|`. */
function alternativesOf(union: Node): Node[] {
  const found: Node[] = [];
  let rest: Node | undefined = union;
  for (; rest?.type === "union_type"; rest = partsOf(rest)[0]) found.push(...partsOf(rest).slice(1));
  return [...found, ...(rest ? [rest] : [])].reverse();
}

function commentBefore({ previousNamedSibling: comment }: Node): string | undefined {
  return comment?.text.startsWith("/**") ? comment.text.slice(3, -2).replace(/\s[\s*]*/g, " ") : undefined;
}

/** Returns the function that gives a type's members. `declared` holds the file's interfaces and aliases. */
export function typeReader(declared: Map<string, Node>) {
  let typesRead = 0;
  const isSpent = (node: Node | undefined, depth: number): node is undefined =>
    node === undefined || depth > MAX_TYPE_DEPTH || ++typesRead > MAX_TYPES;

  /** Nothing, for a type that is not an object with named members. */
  function membersOf(node: Node | undefined, depth = 0): HandlerParameter[] {
    if (isSpent(node, depth)) return [];
    const inner = (part: Node | undefined) => membersOf(part, depth + 1);
    const parts = partsOf(node);
    typesRead += parts.length;
    if (node.type === "type_identifier") return inner(declared.get(node.text));
    if (node.type === "type_alias_declaration") return membersOf(fieldOf(node, "value"), depth);
    if (node.type === "interface_declaration")
      return parts.slice(1).flatMap((part) => membersOf(part, depth));
    if (WRAPPERS.test(node.type) || /^(intersection_type|extends_type_clause)$/.test(node.type))
      return parts.flatMap(inner);
    return parts.flatMap((member) => {
      const name = member.type === "property_signature" && keyOf(fieldOf(member, "name"));
      if (!name) return [];
      const required = !member.children.some(({ type }) => type === "?");
      const schema = schemaOf(partsOf(fieldOf(member, "type"))[0], depth + 1);
      return [{ name, schema, required, description: commentBefore(member) }];
    });
  }

  function schemaOf(node: Node | undefined, depth: number): JsonSchema {
    if (isSpent(node, depth)) return {};
    const inner = (part: Node | undefined) => schemaOf(part, depth + 1);
    const [first, second] = partsOf(node);
    if (/^(string|number|boolean|object)$/.test(node.text)) return { type: node.text };
    if (node.type === "literal_type")
      return schemaOfLiteral(node.text === "undefined" ? null : literalOf(first));
    if (WRAPPERS.test(node.type)) return inner(first);
    if (node.type === "union_type") {
      const members = alternativesOf(node);
      typesRead += members.length;
      return unionOf(members.map(inner));
    }
    if (node.type === "array_type") return { type: "array", items: inner(first) };
    if (node.type === "generic_type" && first?.text === "Record") return { type: "object" };
    if (node.type === "generic_type" && /^(Readonly)?Array$/.test(first?.text ?? ""))
      return { type: "array", items: inner(partsOf(second)[0]) };
    const aliased = node.type === "type_identifier" && fieldOf(declared.get(node.text), "value");
    if (aliased) return inner(aliased);
    const members = membersOf(node, depth);
    return members.length > 0 ? objectOf(members) : {};
  }

  return membersOf;
}
