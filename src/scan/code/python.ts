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
import { child, childrenOf, type Syntax } from "./syntax.js";

const part = (node: Syntax, field: string) => lowerPython(child(node, field));
const all = (node: Syntax) => node.children.map(lowerPython);

function string(node: Syntax): Expression {
  const isRaw = /r/i.test(node.children[0]?.text ?? "");
  const parts = node.children.flatMap((piece) => {
    if (piece.type === "interpolation") return part(piece, "expression");
    if (piece.type !== "string_content") return [];
    return literal(isRaw ? piece.text : resolveEscapes(piece.text), piece.start);
  });
  return parts.length === 1 && parts[0]?.kind === "text" ? parts[0] : group("concat", parts);
}

function imports(node: Syntax): Expression {
  const from = child(node, "module_name")?.text;
  const module = (name: string): Expression => ({ kind: "module", name, at: node.start });
  if (from && node.children.some(({ type }) => type === "wildcard_import")) {
    return { kind: "module", name: from, at: node.start, everything: true };
  }
  const bindings = childrenOf(node, "name").map((entry) => {
    const name = (child(entry, "name") ?? entry).text;
    const alias = child(entry, "alias")?.text;
    if (from) return assign(named(alias ?? name), member(module(from), name, node.start), node.start);
    const top = name.split(".")[0] ?? name;
    return assign(named(alias ?? top), module(alias ? name : top), node.start);
  });
  return group("sequence", bindings);
}

function definition(node: Syntax): Expression {
  const parameters = (child(node, "parameters")?.children ?? [])
    .filter(
      ({ type, text }, index) => !type.endsWith("separator") && !(index === 0 && /^(self|cls)$/.test(text)),
    )
    .map((parameter) => ({
      target: lowerPython(
        child(parameter, "name") ??
          (parameter.type === "typed_parameter" ? parameter.children[0] : parameter),
      ),
      fallback: child(parameter, "value") && part(parameter, "value"),
    }));
  const body = part(node, "body");
  const result: Expression = node.type === "lambda" ? { kind: "return", of: body } : body;
  return { kind: "function", parameters, body: result, size: node.text.length };
}

function classOf(node: Syntax): Expression {
  const statements = (child(node, "body")?.children ?? []).map(lowerPython);
  const members = statements.map((statement): Entry => {
    const last = statement.kind === "sequence" ? statement.parts.at(-1) : statement;
    if (last?.kind !== "assign" || last.target.kind !== "name") return { value: statement };
    const before = statement.kind === "sequence" ? statement.parts.slice(0, -1) : [];
    return { key: literal(last.target.name), value: group("sequence", [...before, last.value]) };
  });
  const bound = assign(part(node, "name"), { kind: "class", members }, node.start);
  return group("sequence", [part(node, "superclasses"), bound]);
}

function callOf(node: Syntax): Expression {
  const list = child(node, "arguments");
  const given = list?.type === "argument_list" ? list.children : list ? [list] : [];
  const isNamed = ({ type }: Syntax) => type === "keyword_argument" || type === "dictionary_splat";
  const args = given.filter((argument) => !isNamed(argument)).map(lowerPython);
  return {
    kind: "call",
    callee: part(node, "function"),
    args,
    named: given.filter(isNamed).map(entry),
    at: node.start,
  };
}

function entry(node: Syntax): Entry {
  if (node.type === "pair") return { key: part(node, "key"), value: part(node, "value") };
  const name = child(node, "name");
  return name
    ? { key: literal(name.text), value: part(node, "value") }
    : { value: lowerPython(node.children[0]) };
}

function subscript(node: Syntax): Expression {
  const key = child(node, "subscript");
  const object = part(node, "value");
  if (key?.text.replaceAll(" ", "") === "::-1")
    return call(member(object, "reverse", node.start), [], node.start);
  if (key?.type === "slice") return group("mix", [object, group("test", all(key))]);
  return { kind: "member", object, key: lowerPython(key), at: node.start };
}

const loopVariable = (node: Syntax) =>
  assign(part(node, "left"), { kind: "element", of: part(node, "right") }, node.start);

/** A comprehension with one loop is a `map`, which lets constants fold element by element. */
function comprehension(node: Syntax): Expression {
  const clauses = node.children.filter(({ field }) => field !== "body");
  const [first, ...rest] = clauses;
  if (first?.type !== "for_in_clause") return group("mix", all(node));
  const body = group("sequence", [...rest.map(lowerPython), { kind: "return", of: part(node, "body") }]);
  const each: Expression = {
    kind: "function",
    parameters: [{ target: part(first, "left") }],
    body,
    size: node.text.length,
  };
  return call(member(part(first, "right"), "map", node.start), [each], node.start);
}

/** Reduces a Python syntax tree to expressions. */
export function lowerPython(node: Syntax | undefined): Expression {
  if (!node) return NOTHING;
  const at = node.start;
  switch (node.type) {
    case "identifier":
      return named(node.text.normalize("NFKC"));
    case "integer":
      return literal(String(Number(node.text.replaceAll("_", ""))), at);
    case "float":
    case "true":
    case "false":
    case "none":
      return literal(node.text.toLowerCase(), at);
    case "string":
      return string(node);
    case "concatenated_string":
      return group("concat", all(node));
    case "attribute":
      return member(part(node, "object"), child(node, "attribute")?.text.normalize("NFKC") ?? "", at);
    case "subscript":
      return subscript(node);
    case "call":
      return callOf(node);
    case "binary_operator":
    case "boolean_operator":
      return binary(child(node, "operator")?.text ?? "", part(node, "left"), part(node, "right"), at);
    case "comparison_operator":
    case "not_operator":
    case "if_clause":
    case "assert_statement":
      return group("test", all(node));
    case "conditional_expression": {
      const [yes = NOTHING, condition = NOTHING, no = NOTHING] = all(node);
      return group("sequence", [condition, group("either", [yes, no])]);
    }
    case "list":
    case "tuple":
    case "set":
    case "expression_list":
    case "pattern_list":
    case "tuple_pattern":
    case "list_pattern":
      return group("list", all(node));
    case "list_splat":
    case "list_splat_pattern":
    case "dictionary_splat_pattern":
      return { kind: "spread", of: lowerPython(node.children[0]) };
    case "dictionary":
      return { kind: "record", entries: node.children.map(entry) };
    case "list_comprehension":
    case "set_comprehension":
    case "dictionary_comprehension":
    case "generator_expression":
      return comprehension(node);
    case "assignment":
      return child(node, "right") ? assign(part(node, "left"), part(node, "right"), at) : NOTHING;
    case "named_expression":
      return assign(part(node, "name"), part(node, "value"), at);
    case "augmented_assignment":
      return compoundAssign(child(node, "operator")?.text ?? "", part(node, "left"), part(node, "right"), at);
    case "as_pattern":
      return assign(lowerPython(child(node, "alias")?.children[0]), lowerPython(node.children[0]), at);
    case "global_statement":
    case "nonlocal_statement":
      return group(
        "sequence",
        all(node).map((name) => call(named("global"), [name], at)),
      );
    case "import_statement":
    case "import_from_statement":
      return imports(node);
    case "lambda":
      return definition(node);
    case "function_definition":
      return assign(part(node, "name"), definition(node), at);
    case "class_definition":
      return classOf(node);
    case "return_statement":
    case "yield":
      return { kind: "return", of: lowerPython(node.children[0]) };
    case "for_in_clause":
      return loopVariable(node);
    case "for_statement":
      return group("branch", [loopVariable(node), part(node, "body"), part(node, "alternative")]);
    case "while_statement":
      return loop(node, all(node));
    case "if_statement":
    case "elif_clause":
    case "else_clause":
    case "except_clause":
    case "case_clause":
      return group("branch", all(node));
    case "expression_statement":
      // A string on its own is documentation.
      return node.children.every(({ type, text }) => type === "string" && !/^r?f/i.test(text))
        ? NOTHING
        : group("sequence", all(node));
    case "module":
    case "block":
    case "decorated_definition":
    case "parenthesized_expression":
    case "await":
      return group("sequence", all(node));
    default:
      return group("mix", all(node));
  }
}
