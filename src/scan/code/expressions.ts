import { child, type Syntax } from "./syntax.js";
import type { Value } from "./values.js";

/** The small language that Python and JavaScript are both reduced to, so that one interpreter follows both. */
export type Expression =
  /** `value` is filled in when it is first followed. */
  | { kind: "text"; text: string; at: number; value?: Value }
  | { kind: "name"; name: string }
  | { kind: "module"; name: string; at: number; everything?: boolean }
  | { kind: "member"; object: Expression; key: Expression; at: number }
  | { kind: "call"; callee: Expression; args: Expression[]; named: Entry[]; at: number }
  | { kind: "operator"; operator: string; left: Expression; right: Expression; at: number }
  | { kind: "record"; entries: Entry[] }
  | { kind: "class"; members: Entry[] }
  | { kind: "assign"; target: Expression; value: Expression; declares: boolean; at: number }
  | { kind: "element" | "spread" | "return"; of: Expression }
  | { kind: "endless"; at: number }
  | { kind: Group; parts: Expression[] }
  | FunctionExpression;

/**
 * `concat` joins texts, `either` is one of its parts, `sequence` is its last part and `mix` is computed from
 * them all. A `branch` may not run, and a `test` yields nothing of what it looks at.
 */
type Group = "concat" | "list" | "either" | "sequence" | "mix" | "branch" | "test";

/** An entry without a key spreads its value. */
export interface Entry {
  key?: Expression;
  value: Expression;
}

export interface FunctionExpression {
  kind: "function";
  parameters: { target: Expression; fallback?: Expression }[];
  body: Expression;
  /** Characters of source. */
  size: number;
  /** Written in place as the argument of a call, so nothing else can call it. */
  isInline?: boolean;
}

export const NOTHING: Expression = { kind: "test", parts: [] };

export const group = (kind: Group, parts: Expression[]): Expression => ({ kind, parts });
export const literal = (text: string, at = 0): Expression => ({ kind: "text", text, at, value: undefined });
export const named = (name: string): Expression => ({ kind: "name", name });

export function member(object: Expression, key: string, at: number): Expression {
  return { kind: "member", object, key: literal(key, at), at };
}

export function call(callee: Expression, args: Expression[], at: number): Expression {
  const inline = args.map((arg) => (arg.kind === "function" ? { ...arg, isInline: true } : arg));
  return { kind: "call", callee, args: inline, named: [], at };
}

export function assign(target: Expression, value: Expression, at: number, declares = true): Expression {
  return { kind: "assign", target, value, declares, at };
}

export function binary(operator: string, left: Expression, right: Expression, at: number): Expression {
  if (["or", "and", "||", "&&", "??"].includes(operator)) return group("either", [left, right]);
  if (/^([=!]==?|[<>]=?|in|instanceof)$/.test(operator)) return group("test", [left, right]);
  return { kind: "operator", operator, left, right, at };
}

/** `operator` is as written, such as `+=`. */
export function compoundAssign(
  operator: string,
  target: Expression,
  operand: Expression,
  at: number,
): Expression {
  return assign(target, binary(operator.slice(0, -1), target, operand, at), at, false);
}

/** A loop over `parts`, noted as endless if its condition and body show no way out. */
export function loop(node: Syntax, parts: Expression[]): Expression {
  const isEndless =
    /^\(?(true|1|;?)\)?$/i.test(child(node, "condition")?.text ?? "") &&
    !/\b(break|return|raise|throw|exit|yield)\b/.test(child(node, "body")?.text ?? "");
  return group("branch", isEndless ? [{ kind: "endless", at: node.start }, ...parts] : parts);
}
