// What reading a signature has in common in every language.
import type { Node } from "web-tree-sitter";

export type JsonSchema = Record<string, unknown>;

/** @limit Levels of a type in a signature; deeper ones mean any value */
export const MAX_TYPE_DEPTH = 8;
/** @limit Types and members read in a file, since a few can stand for a vast one */
export const MAX_TYPES = 20_000;
const MAX_DESCRIPTION_CHARACTERS = 300;

export interface HandlerParameter {
  name: string;
  schema: JsonSchema;
  required: boolean;
  description?: string;
  /** Its default, where that is a literal. */
  fallback?: unknown;
}

export const partsOf = (node: Node | null | undefined): Node[] =>
  node?.namedChildren.filter(({ type }) => type !== "comment") ?? [];

export const fieldOf = (node: Node | undefined, name: string): Node | undefined =>
  node?.childForFieldName(name) ?? undefined;

/** The value of a plain string, number, boolean or null, as Python or JavaScript writes it. */
export function literalOf(node: Node | undefined): unknown {
  const text = node?.text ?? "";
  if (/^(true|false)$/i.test(text) && node?.type !== "identifier") return /^t/i.test(text);
  if (text === "None" || text === "null") return null;
  if (/^-?\d{1,15}(\.\d{1,15})?$/.test(text)) return Number(text);
  return /^(["'])([^"'\\\n]{0,200})\1$/.exec(text)?.[2];
}

/** The schema that allows just one literal, or any value if it is none. */
export function schemaOfLiteral(value: unknown): JsonSchema {
  if (value === undefined) return {};
  return value === null ? { type: "null" } : { type: typeof value, enum: [value] };
}

/** A model leaves out an argument that it has no value for, so `null` is dropped from among other types. */
export function unionOf(members: JsonSchema[]): JsonSchema {
  const flat = members.flatMap((member): JsonSchema[] =>
    Array.isArray(member.anyOf) ? member.anyOf : [member],
  );
  const [first, ...others] = flat.filter(({ type }) => type !== "null");
  if (first === undefined || flat.some(({ type }) => type === undefined)) return {};
  if (others.length === 0) return first;
  const all = [first, ...others];
  const isEnum = all.every((member) => member.type === first.type && member.enum);
  return isEnum ? { type: first.type, enum: all.flatMap((member) => member.enum) } : { anyOf: all };
}

export function objectOf(parameters: HandlerParameter[]): JsonSchema {
  const properties = parameters.map(({ name, schema, description, fallback }) => [
    name,
    {
      ...(fallback != null && Object.keys(schema).length === 0 && { type: typeof fallback }),
      ...schema,
      ...(description && { description: description.trim().slice(0, MAX_DESCRIPTION_CHARACTERS) }),
      ...(fallback != null && { default: fallback }),
    },
  ]);
  const required = parameters.filter((parameter) => parameter.required).map(({ name }) => name);
  return {
    type: "object",
    properties: Object.fromEntries(properties),
    ...(required.length > 0 && { required }),
  };
}
