import { resolveEscapes } from "./escapes.js";
import {
  assign,
  binary,
  call,
  compoundAssign,
  type Entry,
  type Expression,
  group,
  literal,
  loop,
  member,
  NOTHING,
  named,
} from "./expressions.js";
import { child, type Syntax } from "./syntax.js";

const part = (node: Syntax, field: string) => lowerJavaScript(child(node, field));
const all = (node: Syntax) => node.children.map(lowerJavaScript);

const TYPE_ONLY =
  /^(type_|interface_declaration|ambient_declaration|function_signature|hash_bang_line|regex$)/;

function template(node: Syntax): Expression {
  const parts = node.children.map((piece) =>
    piece.type === "template_substitution"
      ? group("sequence", all(piece))
      : literal(resolveEscapes(piece.text), piece.start),
  );
  return group("concat", parts);
}

function imports(node: Syntax): Expression {
  const required = node.children.find(({ type }) => type === "import_require_clause");
  const at = node.start;
  const source = lowerJavaScript(child(required ?? node, "source"));
  if (/^import\s+type\s/.test(node.text)) return NOTHING;
  const module = call(named("import"), [source], at);
  const clause = required ?? node.children.find(({ type }) => type === "import_clause");
  const bindings = (clause?.children ?? []).flatMap((binding) => {
    if (binding.type === "identifier") return assign(named(binding.text), module, at);
    if (binding.type === "namespace_import") return assign(lowerJavaScript(binding.children[0]), module, at);
    return binding.children.map((specifier) => {
      const name = child(specifier, "name")?.text.replace(/['"]/g, "") ?? "";
      return assign(named(child(specifier, "alias")?.text ?? name), member(module, name, at), at);
    });
  });
  return group("sequence", [module, ...bindings]);
}

function definition(node: Syntax): Expression {
  const single = child(node, "parameter");
  const parameters = (single ? [single] : (child(node, "parameters")?.children ?? [])).map((parameter) => {
    const fallback = child(parameter, "right") ?? child(parameter, "value");
    const target = child(parameter, "pattern") ?? child(parameter, "left") ?? parameter;
    return { target: lowerJavaScript(target), fallback: fallback && lowerJavaScript(fallback) };
  });
  const body = part(node, "body");
  const isBlock = child(node, "body")?.type === "statement_block";
  return {
    kind: "function",
    parameters,
    body: isBlock ? body : { kind: "return", of: body },
    size: node.text.length,
  };
}

function keyOf(node: Syntax | undefined): Expression {
  return node?.type.endsWith("identifier") ? literal(node.text) : lowerJavaScript(node);
}

function entry(node: Syntax): Entry {
  if (node.type.startsWith("shorthand_property")) return { key: literal(node.text), value: named(node.text) };
  if (node.type === "method_definition") return { key: keyOf(child(node, "name")), value: definition(node) };
  if (node.type === "object_assignment_pattern") return entry(child(node, "left") ?? { ...node, type: "" });
  const key = child(node, "key") ?? child(node, "name") ?? child(node, "property");
  return key ? { key: keyOf(key), value: part(node, "value") } : { value: group("sequence", all(node)) };
}

function callOf(node: Syntax): Expression {
  const given = child(node, "arguments");
  const args = given?.type === "arguments" ? all(given) : given ? [lowerJavaScript(given)] : [];
  return call(lowerJavaScript(child(node, "function") ?? child(node, "constructor")), args, node.start);
}

/** Imports and function declarations take effect before the statements around them. */
function block(node: Syntax): Expression {
  const isHoisted = (statement: Syntax) =>
    /^import_statement|function_declaration$/.test((child(statement, "declaration") ?? statement).type);
  const ordered = [...node.children.filter(isHoisted), ...node.children.filter((next) => !isHoisted(next))];
  return group(node.type === "program" ? "sequence" : "branch", ordered.map(lowerJavaScript));
}

/** Reduces a JavaScript or TypeScript syntax tree to expressions. */
export function lowerJavaScript(node: Syntax | undefined): Expression {
  if (!node) return NOTHING;
  const at = node.start;
  switch (node.type) {
    case "identifier":
    case "this":
    case "import":
      return named(resolveEscapes(node.text));
    case "number":
      return literal(String(Number(node.text.replaceAll("_", ""))), at);
    case "true":
    case "false":
    case "null":
    case "undefined":
      return literal(node.text, at);
    case "string":
      return literal(resolveEscapes(node.text.slice(1, -1)), at);
    case "template_string":
      return template(node);
    case "meta_property":
      return named("__filename");
    case "member_expression":
      return member(part(node, "object"), resolveEscapes(child(node, "property")?.text ?? ""), at);
    case "subscript_expression":
      return { kind: "member", object: part(node, "object"), key: part(node, "index"), at };
    case "call_expression":
    case "new_expression":
      return callOf(node);
    case "binary_expression":
      return binary(child(node, "operator")?.text ?? "", part(node, "left"), part(node, "right"), at);
    case "unary_expression":
      return group("test", all(node));
    case "ternary_expression":
      return group("sequence", [
        part(node, "condition"),
        group("either", [part(node, "consequence"), part(node, "alternative")]),
      ]);
    case "array":
    case "array_pattern":
      return group("list", all(node));
    case "spread_element":
    case "rest_pattern":
      return { kind: "spread", of: lowerJavaScript(node.children[0]) };
    case "assignment_pattern":
      return part(node, "left");
    case "object":
    case "object_pattern":
      return { kind: "record", entries: node.children.map(entry) };
    case "variable_declarator":
      return assign(
        part(node, "name"),
        child(node, "value") ? part(node, "value") : literal("undefined"),
        at,
      );
    case "assignment_expression":
      return assign(part(node, "left"), part(node, "right"), at, false);
    case "augmented_assignment_expression":
      return compoundAssign(child(node, "operator")?.text ?? "", part(node, "left"), part(node, "right"), at);
    case "import_statement":
      return imports(node);
    case "export_statement":
      return child(node, "source")
        ? call(named("import"), [part(node, "source")], at)
        : group("sequence", all(node));
    case "arrow_function":
    case "function_expression":
    case "generator_function":
      return definition(node);
    case "function_declaration":
    case "generator_function_declaration":
      return assign(part(node, "name"), definition(node), at);
    case "class":
    case "abstract_class_declaration":
    case "class_declaration": {
      const members = (child(node, "body")?.children ?? []).map(entry);
      const others = node.children
        .filter(({ field }) => field !== "body" && field !== "name")
        .map(lowerJavaScript);
      return group("sequence", [
        ...others,
        assign(named(child(node, "name")?.text ?? ""), { kind: "class", members }, at),
      ]);
    }
    case "return_statement":
    case "yield_expression":
      return { kind: "return", of: lowerJavaScript(node.children[0]) };
    case "for_in_statement":
      return group("branch", [
        assign(part(node, "left"), { kind: "element", of: part(node, "right") }, at),
        part(node, "body"),
      ]);
    case "for_statement":
    case "while_statement":
      return loop(node, all(node));
    case "update_expression":
      return assign(part(node, "argument"), NOTHING, at, false);
    case "if_statement":
    case "else_clause":
    case "switch_case":
    case "switch_default":
      return group("branch", all(node));
    case "program":
    case "statement_block":
      return block(node);
    case "as_expression":
    case "satisfies_expression":
    case "non_null_expression":
      return lowerJavaScript(node.children[0]);
    case "type_assertion":
    case "parenthesized_expression":
    case "sequence_expression":
    case "await_expression":
    case "computed_property_name":
      return group("sequence", all(node));
    default:
      return TYPE_ONLY.test(node.type) ? NOTHING : group("mix", all(node));
  }
}
