// A JavaScript or TypeScript handler gets its input as one object, its first parameter.
import type { Node } from "web-tree-sitter";
import {
  fieldOf,
  type HandlerParameter,
  type JsonSchema,
  literalOf,
  objectOf,
  partsOf,
} from "./parameters.js";
import { keyOf, typeReader } from "./typescript-types.js";

const FUNCTION = /^(function_(declaration|expression)|arrow_function|method_definition)$/;
/** @limit Exports read for a handler's signature */
const MAX_EXPORTS = 1_000;
const EXPORTED = /^(?:module\.)?exports(?:\.([\w$]+))?$/;
/** `@param {string} [input.name] What it is`, where brackets mean that it is optional. */
const JSDOC_PARAMETER =
  /@param +\{([^{}\n]*)\} +(\[?)[\w$]+\.([\w$]+)(?:=[^\]\n]*)?\]?(?![\w$.[])(?: +-)?([^\n]*)/g;

const untyped = (name: string): HandlerParameter => ({ name, schema: {}, required: false });

/** The keys that a pattern such as `{ path, limit = 10 }` takes. It does not say which of them must be given. */
function keysIn(pattern: Node | undefined): HandlerParameter[] {
  if (pattern?.type !== "object_pattern") return [];
  return partsOf(pattern).flatMap((part) => {
    const name = part.type !== "rest_pattern" && keyOf(fieldOf(part, "key") ?? fieldOf(part, "left") ?? part);
    const fallback = literalOf(fieldOf(fieldOf(part, "value") ?? part, "right"));
    return name ? [{ ...untyped(name), fallback }] : [];
  });
}

/** What a function reads of a parameter that it takes whole: `input.path`, or `const { path } = input`. */
function keysRead(handler: Node, parameter: string): HandlerParameter[] {
  const uses =
    fieldOf(handler, "body")?.descendantsOfType(["member_expression", "variable_declarator"]) ?? [];
  return uses.flatMap((use) => {
    const source = fieldOf(use, "object") ?? fieldOf(use, "value");
    if (source?.type !== "identifier" || source.text !== parameter) return [];
    const property = fieldOf(use, "property");
    return property ? [untyped(property.text)] : keysIn(fieldOf(use, "name"));
  });
}

function documented(handler: Node): HandlerParameter[] {
  let statement = handler;
  while (statement.parent && !/^(program|object)$/.test(statement.parent.type)) statement = statement.parent;
  const comment = statement.previousNamedSibling;
  const text = comment?.type === "comment" ? comment.text.slice(0, -2) : "";
  return [...text.matchAll(JSDOC_PARAMETER)].map(([, written = "", bracket, name = "", description]) => {
    const [, type, list] = /^(string|number|boolean|object)(\[\])?$/.exec(written.toLowerCase()) ?? [];
    const schema = type === undefined ? {} : list ? { type: "array", items: { type } } : { type };
    return { name, schema, required: !bracket, description: description?.trim() };
  });
}

function schemaOfFunction(handler: Node, membersOf: ReturnType<typeof typeReader>): JsonSchema | undefined {
  const first = fieldOf(handler, "parameter") ?? partsOf(fieldOf(handler, "parameters"))[0];
  if (first === undefined) return objectOf([]);
  const pattern = fieldOf(first, "pattern") ?? fieldOf(first, "left") ?? first;
  const stated = [...documented(handler), ...membersOf(fieldOf(first, "type"))];
  const used = pattern.type === "identifier" ? keysRead(handler, pattern.text) : keysIn(pattern);
  const parameters = new Map<string, HandlerParameter>();
  for (const { name, fallback, description, ...rest } of [...used, ...stated]) {
    const earlier = parameters.get(name);
    const about = {
      fallback: fallback ?? earlier?.fallback,
      description: description ?? earlier?.description,
    };
    parameters.set(name, { name, ...rest, ...about });
  }
  return parameters.size > 0 ? objectOf([...parameters.values()]) : undefined;
}

/** What a statement declares, by name: functions, variables' values and types. */
function declarationsIn(statement: Node): [string, Node][] {
  const declaration = fieldOf(statement, "declaration") ?? statement;
  const isVariables = /^(lexical|variable)_declaration$/.test(declaration.type);
  return (isVariables ? partsOf(declaration) : [declaration]).flatMap((each): [string, Node][] => {
    const name = fieldOf(each, "name");
    return name ? [[name.text, (isVariables && fieldOf(each, "value")) || each]] : [];
  });
}

const propertiesOf = (object: Node | undefined): [string, Node][] =>
  partsOf(object?.type === "object" ? object : undefined).map((part) => [
    keyOf(fieldOf(part, "key") ?? fieldOf(part, "name") ?? part) ?? "",
    fieldOf(part, "value") ?? part,
  ]);

/** What a statement exports, as an ES module or as CommonJS. A value may be the name of a declaration. */
function exportsIn(statement: Node): [string, Node][] {
  const [first] = partsOf(statement);
  if (statement.type === "export_statement") {
    if (fieldOf(statement, "source")) return [];
    const renamed = partsOf(first?.type === "export_clause" ? first : undefined).map(
      (each): [string, Node] => [partsOf(each).at(-1)?.text ?? "", fieldOf(each, "name") ?? each],
    );
    return [...declarationsIn(statement), ...renamed, ...propertiesOf(fieldOf(statement, "value"))];
  }
  const target = first?.type === "assignment_expression" && EXPORTED.exec(fieldOf(first, "left")?.text ?? "");
  const value = fieldOf(first, "right");
  if (!target || !value) return [];
  return target[1] ? [[target[1], value]] : propertiesOf(value);
}

export function javascriptSchemas(program: Node): Map<string, JsonSchema> {
  const statements = partsOf(program);
  const declared = new Map(statements.flatMap(declarationsIn));
  const membersOf = typeReader(declared);
  const schemas = new Map<string, JsonSchema>();
  /** One function may be exported under many names, and is read once. */
  const byNode = new Map<number, JsonSchema | undefined>();
  for (const [name, value] of statements.flatMap(exportsIn).slice(0, MAX_EXPORTS)) {
    const handler = value.type.endsWith("identifier") ? declared.get(value.text) : value;
    if (!handler || !FUNCTION.test(handler.type)) continue;
    if (!byNode.has(handler.id)) byNode.set(handler.id, schemaOfFunction(handler, membersOf));
    const schema = byNode.get(handler.id);
    if (schema) schemas.set(name, schema);
  }
  return schemas;
}
