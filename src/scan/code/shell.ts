// Follows values through a shell script without running it.

import { callFollower } from "./call-follower.js";
import { resolveEscapes } from "./escapes.js";
import { followProgram } from "./programs.js";
import { bind, inBranch, lookUp, newScope, type Variable } from "./scope.js";
import { readFile, readVariable, send, wholeEnvironment, writeFile } from "./sinks.js";
import { child, childrenOf, type Syntax } from "./syntax.js";
import type { Trace } from "./trace.js";
import {
  concat,
  derived,
  either,
  elementOf,
  HARMLESS_VALUE,
  has,
  identified,
  isConstant,
  isDownloaded,
  isFixed,
  list,
  marked,
  optionsOf,
  text,
  UNKNOWN,
  unknown,
  type Value,
} from "./values.js";

const FORK_BOMB = /^\{?\s*(\S+)\s*\|\s*\1\s*&/;
const SOCKET_PATH = /^\/dev\/(?:tcp|udp)\/([^/]+)/;

/** `${command//$old/$new}`, where a command line that the script built is taken to keep its program. */
function withEditedArguments(command: Value, [old, ...replacement]: Value[]): Value | undefined {
  const programs = optionsOf(command).map((option) => /^[\w./-]+ /.exec(option.text)?.[0]);
  const edit = derived([command, old, ...replacement]);
  const isForeign = isDownloaded(edit) || has(edit, "decoded") || has(edit, "socket");
  if (!old || isFixed(old) || isForeign || programs.includes(undefined)) return undefined;
  return either(programs.map((program = "") => concat([text(program), edit])));
}

/** Returns what the script prints. */
export function interpretShell(root: Syntax, trace: Trace): Value {
  const scope = newScope();
  const follow = callFollower();
  const functions = new Map<string, Syntax>();
  const uncalled = new Set<Syntax>();
  /** Descriptors that `exec` connected to the network. */
  const sockets = new Map<string, Value>();
  let positional: Value[] | undefined;
  /** The function being followed: its outermost branch, and the variables that its `local` ones hide. */
  let frame: { branch: number; hidden: Map<string, Variable | undefined> } | undefined;

  function literal(content: string): Value {
    const value = text(content);
    return isConstant(value) ? value : marked(value, ...trace.inherited);
  }

  function variable(name: string): Value {
    if (/^[@*]$/.test(name)) return positional ? list(positional) : UNKNOWN;
    if (/^[1-9]$/.test(name)) return positional?.[Number(name) - 1] ?? UNKNOWN;
    if (/^([0?$#!]|BASH_SOURCE|RANDOM)$/.test(name)) return HARMLESS_VALUE;
    if (name === "IFS" || name === "SHELL") return text(name === "IFS" ? " " : "sh");
    return lookUp(scope, name) ?? (name === name.toUpperCase() ? readVariable(trace, text(name)) : UNKNOWN);
  }

  function expansion(node: Syntax): Value {
    const [first, ...rest] = node.children.filter(({ field }) => field !== "operator");
    const operator = child(node, "operator")?.text;
    const value = variable((child(first, "name") ?? first)?.text ?? "");
    const others = rest.map(word);
    if (first?.type === "subscript" && !/\[[@*]\]$/.test(first.text))
      return value.items?.[Number(child(first, "index")?.text)] ?? elementOf(value);
    if (!operator) return value;
    if (/^\/\/?$/.test(operator) && rest[0]?.text.startsWith("$")) {
      const edited = withEditedArguments(value, others);
      if (edited) return edited;
    }
    if (operator === "!")
      return either(
        optionsOf(value).map((name) => (isConstant(name) ? variable(name.text) : derived([name]))),
      );
    return /^:?[-=]$/.test(operator)
      ? either([value, concat(others)])
      : /^:?\?$/.test(operator)
        ? value
        : derived([value, ...others]);
  }

  /** Text between a node's children is literal, as in strings and here-documents. */
  function interpolated(node: Syntax, from: number, to: number): Value {
    const parts: Value[] = [];
    let next = from;
    const upTo = (end: number) =>
      parts.push(literal(node.text.slice(next, end).replace(/\\([$`"\\\n])/g, "$1")));
    for (const piece of node.children.filter(({ type }) => !type.endsWith("_content"))) {
      upTo(piece.start - node.start);
      const value = word(piece);
      parts.push(value.items ? concat(value.items, " ") : value);
      next = piece.start - node.start + piece.text.length;
    }
    upTo(to);
    return concat(parts);
  }

  function word(node: Syntax | undefined): Value {
    trace.step();
    if (!node) return text("");
    switch (node.type) {
      case "word":
      case "number":
        trace.literal(node.text);
        return literal(node.text.replace(/\\(.)/g, "$1"));
      case "raw_string":
        trace.literal(node.text.slice(1, -1));
        return literal(node.text.slice(1, -1));
      case "ansi_c_string":
        return literal(resolveEscapes(node.text.slice(2, -1)));
      case "string": {
        const [only, ...rest] = node.children;
        if (
          only &&
          rest.length === 0 &&
          only.type !== "string_content" &&
          only.text.length === node.text.length - 2
        )
          return word(only);
        trace.literal(node.text.slice(1, -1));
        return interpolated(node, 1, node.text.length - 1);
      }
      case "command_name":
        return word(node.children[0]);
      case "concatenation":
        return concat(node.children.map(word));
      case "simple_expansion":
        return variable(node.text.trim().slice(1));
      case "expansion":
        return expansion(node);
      case "array":
        return list(words(node.children));
      case "arithmetic_expansion":
        sequence(node.children);
        return HARMLESS_VALUE;
      case "command_substitution": {
        const [only] = node.children;
        return only?.type === "file_redirect"
          ? readFile(trace, word(child(only, "destination")))
          : sequence(node.children);
      }
      case "process_substitution": {
        const path = identified(unknown("temporary"));
        writeFile(trace, path, sequence(node.children));
        return path;
      }
      default:
        return derived(node.children.map((piece) => run(piece)));
    }
  }

  /** Arrays spread, and an unquoted expansion splits at spaces. */
  function words(nodes: Syntax[]): Value[] {
    return nodes.flatMap((node) => {
      const value = word(node);
      const items = value.items ?? value.options?.findLast((option) => option.items)?.items;
      const splits =
        !/["']/.test(node.text[0] ?? "") &&
        /[$`]/.test(node.text) &&
        /\S\s+\S/.test(value.text) &&
        !/=["']/.test(node.text);
      return (
        items ??
        (splits
          ? value.text
              .trim()
              .split(/\s+/)
              .map((piece) => text(piece, value.marks))
          : [value])
      );
    });
  }

  function sequence(nodes: Syntax[], input?: Value): Value {
    const outputs = nodes.map((node) => run(node, input));
    return outputs.length === 1 && outputs[0] ? outputs[0] : derived(outputs);
  }

  function runFunction(body: Syntax, args: Value[] | undefined, input?: Value): Value {
    const outer = { positional, frame };
    const hidden = new Map<string, Variable | undefined>();
    positional = args;
    uncalled.delete(body);
    const output = inBranch(scope, () => {
      frame = { branch: scope.branch, hidden };
      return run(body, input);
    });
    for (const [name, before] of hidden) {
      if (before) scope.variables.set(name, before);
      else scope.variables.delete(name);
    }
    ({ positional, frame } = outer);
    return output;
  }

  /** A `local` that surely runs hides the variable of that name until its function returns. */
  function declareLocal(node: Syntax): Value {
    for (const piece of node.children) {
      const target = child(piece, "name") ?? piece;
      if (frame?.branch === scope.branch && target.type === "variable_name") {
        const before = scope.variables.get(target.text);
        if (!frame.hidden.has(target.text)) frame.hidden.set(target.text, before);
        // The new value may be computed from the old one, which it then replaces.
        if (before) scope.variables.set(target.text, { ...before, branch: scope.branch });
      }
      run(piece);
    }
    return text("");
  }

  function command(node: Syntax, input?: Value): Value {
    for (const assignment of node.children) if (assignment.type === "variable_assignment") run(assignment);
    const given = words([...childrenOf(node, "name"), ...childrenOf(node, "argument")]);
    const [name = UNKNOWN, ...args] = given;
    trace.offset = node.start;
    const body = functions.get(name.text);
    if (body)
      return (
        follow(body, body.text.length, [...args, input ?? UNKNOWN], () => runFunction(body, args, input)) ??
        derived(args)
      );
    if (!/^(read|mapfile|readarray)$/.test(name.text)) return followProgram(trace, given, input);
    for (const target of args)
      if (/^\w+$/.test(target.text)) bind(scope, target.text, derived([input]), true);
    return UNKNOWN;
  }

  function redirected(node: Syntax, piped: Value | undefined, body: (input?: Value) => Value): Value {
    const redirects = node.children
      .filter(({ type }) => type.endsWith("_redirect"))
      .flatMap((one) => [one, ...childrenOf(one, "redirect")]);
    const targets: Value[] = [];
    const later: Syntax[] = [];
    let input = piped;
    let socket: Value | undefined;
    for (const redirect of redirects) {
      const document = redirect.children.find(({ type }) => type === "heredoc_body");
      if (document) {
        const isQuoted = /^<<-?\s*['"\\]/.test(redirect.text);
        input = isQuoted ? literal(document.text) : interpolated(document, 0, document.text.length);
        later.push(
          ...redirect.children.filter(({ type, field }) => type === "pipeline" || field === "right"),
        );
      } else if (redirect.type === "herestring_redirect") input = word(redirect.children.at(-1));
      else if (redirect.type === "file_redirect") {
        const path = word(child(redirect, "destination"));
        const host = SOCKET_PATH.exec(path.text)?.[1];
        trace.offset = redirect.start;
        const connection = host
          ? marked(send(trace, { address: text(host), body: [] }), "socket")
          : /&\d$/.test(redirect.text)
            ? sockets.get(path.text)
            : undefined;
        if (connection) sockets.set(child(redirect, "descriptor")?.text ?? "", connection);
        socket ??= connection;
        if (/^\d*</.test(redirect.text)) input = connection ?? readFile(trace, path);
        else if (!connection && !/^(\/dev\/null|\d|-)$/.test(path.text)) targets.push(path);
      }
    }
    if (socket && /\b0 ?[<>]&1/.test(redirects.map((redirect) => redirect.text).join(" "))) input = socket;
    const output = body(input);
    if (socket && has(output, "shell")) trace.report("reverse-shell");
    if (socket) send(trace, { body: [output], through: socket });
    for (const target of targets) writeFile(trace, target, output);
    return later.length > 0
      ? sequence(later, output)
      : targets.length > 0 && !/^2>/.test(redirects[0]?.text ?? "")
        ? text("")
        : output;
  }

  function assignment(node: Syntax): Value {
    const target = child(node, "name");
    const name = (child(target, "name") ?? target)?.text ?? "";
    const value = word(child(node, "value"));
    const before =
      target?.type === "subscript" || node.text.startsWith(`${name}+=`) ? lookUp(scope, name) : undefined;
    const items = before && (before.items ?? before.options?.findLast((option) => option.items)?.items);
    bind(
      scope,
      name,
      items
        ? list([...items, ...(value.items ?? [value])].slice(0, 500))
        : before
          ? concat([before, value])
          : value,
      true,
    );
    return text("");
  }

  function run(node: Syntax, input?: Value): Value {
    trace.step();
    trace.offset = node.start;
    switch (node.type) {
      case "command":
        return redirected(node, input, (given) => command(node, given));
      case "redirected_statement":
        return redirected(node, input, (given) => sequence(childrenOf(node, "body"), given));
      case "pipeline":
        return node.children.reduce<Value | undefined>((piped, stage) => run(stage, piped), input) ?? UNKNOWN;
      case "variable_assignment":
        return assignment(node);
      case "declaration_command":
        if (/^local\s/.test(node.text)) return declareLocal(node);
        return /^(export|declare)( -[px]+)?$/.test(node.text)
          ? wholeEnvironment(trace)
          : sequence(node.children);
      case "function_definition": {
        const body = child(node, "body") ?? node;
        functions.set(child(node, "name")?.text ?? "", body);
        uncalled.add(body);
        if (FORK_BOMB.exec(body.text)?.[1] === child(node, "name")?.text) trace.report("destructive-command");
        return text("");
      }
      case "for_statement":
        bind(scope, child(node, "variable")?.text ?? "", either(words(childrenOf(node, "value"))), true);
        return inBranch(scope, () => sequence(childrenOf(node, "body"), input));
      case "list":
      case "if_statement":
      case "elif_clause":
      case "else_clause":
      case "while_statement":
      case "case_item":
        return inBranch(scope, () => sequence(node.children, input));
      case "test_command":
        sequence(node.children);
        return text("");
      case "program":
      case "subshell":
      case "compound_statement":
      case "do_group":
      case "case_statement":
      case "negated_command":
      case "ERROR":
        return sequence(node.children, input);
      default:
        return word(node);
    }
  }

  const output = run(root);
  // Callers go first, so that a helper is followed with the arguments that it really gets.
  const named = new Set([...uncalled].flatMap((body) => body.text.match(/[\w:.-]+/g) ?? []));
  for (const [name, body] of [...functions])
    if (uncalled.has(body) && !named.has(name)) runFunction(body, undefined);
  for (const body of uncalled) runFunction(body, undefined);
  return output;
}
