// Follows values through Python and JavaScript without running them.
import { type Dialect, effectOf } from "./apis.js";
import { callFollower, saysNothing } from "./call-follower.js";
import { callValue } from "./calls.js";
import type { Entry, Expression, FunctionExpression } from "./expressions.js";
import { operate } from "./folding.js";
import { importModule, memberOf, reference } from "./references.js";
import { bind, inBranch, lookUp, newScope, type Scope } from "./scope.js";
import type { Trace } from "./trace.js";
import {
  concat,
  derived,
  either,
  elementOf,
  HARMLESS_VALUE,
  HOLE,
  has,
  isConstant,
  isFixed,
  list,
  marked,
  marksOf,
  optionsOf,
  text,
  UNKNOWN,
  type Value,
} from "./values.js";

const MUTATORS =
  /^(append|push|add|extend|insert|unshift|update|set|setdefault|write|writestr|add_field|attach|set_content)$/;
/** Parameters through which pytest hands a test a temporary folder. */
const PYTEST_FOLDER = /^(tmp_path|tmpdir)(_factory)?$/;
const MAX_ITEMS = 2000;

export function interpret(program: Expression, dialect: Dialect, trace: Trace): void {
  const follow = callFollower();
  const wildcards: string[] = [];
  const followed = new Set<FunctionExpression>();
  /** Each function, to be followed at the end as if called from outside with unknown arguments. */
  const uncalled = new Map<FunctionExpression, Scope>();
  /** How many assignments the file's top level has made, and had made when each function last ran blind. */
  let assignments = 0;
  const ranBlind = new Map<FunctionExpression, number>();
  /** For each parameter, whether every call so far has given it a temporary folder. */
  const getsScratch = new Map<Expression, boolean>();
  const isPytestFolder = (target: Expression) =>
    dialect === "python" && target.kind === "name" && PYTEST_FOLDER.test(target.name);
  const isTest = ({ parameters }: FunctionExpression) =>
    parameters.some(({ target }) => isPytestFolder(target));
  let isInTest = false;

  function resolve(name: string, scope: Scope): Value {
    // In code that came from a string, a name may hold a part of that string that is unknown.
    if (!isConstant({ text: name })) return { text: HOLE, marks: trace.inherited };
    const imported = () =>
      wildcards.map((module) => `${module}.${name}`).find((ref) => effectOf(dialect, ref));
    return lookUp(scope, name) ?? reference(imported() ?? name);
  }

  function run(
    definition: FunctionExpression,
    outer: Scope,
    args?: Value[],
    named?: Map<string, Value>,
  ): Value {
    const scope = newScope(outer);
    followed.add(definition);
    const isUnknown = (value?: Value) =>
      value && saysNothing(value) && !isFixed(value) && value.marks.length === 0;
    if (definition.parameters.every((_, index) => isUnknown(args?.[index])))
      ranBlind.set(definition, assignments);
    for (const [index, { target, fallback }] of definition.parameters.entries()) {
      const preset = fallback && evaluate(fallback, outer);
      const given = (target.kind === "name" && named?.get(target.name)) || args?.[index];
      if (args)
        getsScratch.set(target, isInTest && has(given, "temporary") && getsScratch.get(target) !== false);
      const isScratch = isPytestFolder(target) || getsScratch.get(target);
      const unknown = preset ? either([preset, UNKNOWN]) : isScratch ? marked(UNKNOWN, "temporary") : UNKNOWN;
      if (target.kind === "spread")
        store(
          target.of,
          args ? marked(list(args.slice(index)), ...marksOf(named?.values() ?? [])) : UNKNOWN,
          scope,
          true,
        );
      else store(target, given ?? ((args && preset) || unknown), scope, true);
    }
    evaluate(definition.body, scope);
    return either(scope.returned);
  }

  function closure(definition: FunctionExpression, scope: Scope): Value {
    if (!uncalled.has(definition)) uncalled.set(definition, scope);
    const invoke: Value["invoke"] = (args, named) => {
      const given = [...args, ...(named?.values() ?? [])];
      const at = trace.offset;
      const result = follow(definition, definition.size, given, () => run(definition, scope, args, named));
      trace.offset = at;
      return result ?? derived(given);
    };
    return { ...UNKNOWN, invoke };
  }

  /** A class and all its instances share one set of fields. */
  function classOf(members: Entry[], outer: Scope): Value {
    const scope = newScope(outer);
    const fields = new Map<string, Value>();
    const instance: Value = { ...UNKNOWN, fields, ref: "this" };
    for (const name of ["self", "cls", "this"]) bind(scope, name, instance, true);
    for (const [name, value] of record(members, scope).fields ?? []) fields.set(name, value);
    const invoke: Value["invoke"] = (args, named) => {
      const construct = (fields.get("__init__") ?? fields.get("constructor"))?.invoke;
      construct?.(args, named);
      return construct ? instance : { ...instance, marks: marksOf([...args, ...(named?.values() ?? [])]) };
    };
    return { ...instance, invoke };
  }

  function record(entries: Entry[], scope: Scope): Value {
    const fields = new Map<string, Value>();
    for (const entry of entries) {
      const key = entry.key && evaluate(entry.key, scope);
      const value = evaluate(entry.value, scope);
      if (!key && value.fields) for (const [name, field] of value.fields) fields.set(name, field);
      else fields.set(key && isConstant(key) ? key.text : `${HOLE}${fields.size}`, value);
    }
    return { text: HOLE, marks: marksOf(fields.values()), fields };
  }

  function each(parts: Expression[], scope: Scope): Value[] {
    const values: Value[] = [];
    for (const part of parts) {
      const value = evaluate(part, scope);
      if (part.kind === "spread" && value.items && value.items.length < MAX_ITEMS)
        values.push(...value.items);
      else values.push(value);
    }
    return values;
  }

  function storeMember(target: Expression & { kind: "member" }, value: Value, scope: Scope): void {
    const object = evaluate(target.object, scope);
    const key = evaluate(target.key, scope);
    if (object.ref === "builtins" && dialect === "python") trace.report("builtins-change", key.text);
    if (object.ref === "globalThis" && isConstant(key))
      bind(scope, key.text, either([reference(key.text), value]), false);
    if (object.fields) {
      const name = isConstant(key) ? key.text : HOLE;
      const before = object.fields.get(name);
      object.fields.set(name, before ? either([before, value]) : value);
      if (object.ref !== "this") object.marks = marksOf([object, key, value]);
    } else if (target.object.kind === "name" && (!object.ref || object.ref.endsWith(")"))) {
      store(
        target.object,
        marked({ ...object, items: object.items && [...object.items, value] }, ...value.marks),
        scope,
        false,
      );
    }
  }

  function store(target: Expression, value: Value, scope: Scope, declares: boolean): void {
    if (target.kind === "name") {
      // A built-in that is shadowed only on some paths is still the built-in on the others.
      const mayRemain =
        scope.branch !== 0 && !value.ref && /^(eval|exec)$/.test(target.name) && dialect === "python";
      bind(scope, target.name, mayRemain ? either([resolve(target.name, scope), value]) : value, declares);
    } else if (target.kind === "member") storeMember(target, value, scope);
    else if (target.kind === "spread") store(target.of, derived([value]), scope, declares);
    else if (target.kind === "list") {
      for (const [index, part] of target.parts.entries()) {
        store(
          part,
          either(optionsOf(value).map((option) => option.items?.[index] ?? derived([option]))),
          scope,
          declares,
        );
      }
    } else if (target.kind === "record") {
      for (const { key, value: part } of target.entries) {
        const field = key ? memberOf(trace, dialect, value, evaluate(key, scope)) : value;
        store(part.kind === "sequence" ? (part.parts[0] ?? part) : part, field, scope, declares);
      }
    }
  }

  function call(node: Expression & { kind: "call" }, scope: Scope): Value {
    const { callee } = node;
    if (callee.kind === "name" && callee.name === "global" && node.args[0]?.kind === "name") {
      scope.outer.add(node.args[0].name);
      return UNKNOWN;
    }
    const receiver = callee.kind === "member" ? evaluate(callee.object, scope) : undefined;
    const key = callee.kind === "member" ? evaluate(callee.key, scope) : UNKNOWN;
    const target = receiver ? memberOf(trace, dialect, receiver, key, true) : evaluate(callee, scope);
    const args = each(node.args, scope);
    const named = node.named.length > 0 ? record(node.named, scope).fields : undefined;
    trace.offset = node.at;
    const result = callValue(
      { trace, dialect, receiver, method: key.text, args, named: named ?? new Map() },
      target,
    );
    if (
      receiver &&
      callee.kind === "member" &&
      MUTATORS.test(key.text) &&
      !target.invoke &&
      receiver.ref !== "this" &&
      (!receiver.ref || receiver.ref.endsWith(")"))
    ) {
      const added = key.text === "extend" ? args.flatMap((arg) => arg.items ?? arg) : args;
      const grow = (option: Value) => ({
        ...option,
        items: option.items && [...option.items, ...added].slice(0, MAX_ITEMS),
      });
      const grown = receiver.options?.some(({ items }) => items)
        ? either(receiver.options.map(grow))
        : grow(receiver);
      store(callee.object, marked(grown, ...marksOf([...args, ...(named?.values() ?? [])])), scope, false);
    }
    return result;
  }

  function evaluate(node: Expression, scope: Scope): Value {
    trace.step();
    switch (node.kind) {
      case "text": {
        if (node.at > 0) trace.offset = node.at;
        if (!node.value) trace.literal(node.text);
        node.value ??= text(node.text);
        const { value } = node;
        return trace.inherited.length > 0 && !isConstant(value) ? marked(value, ...trace.inherited) : value;
      }
      case "name":
        return resolve(node.name, scope);
      case "module":
        trace.offset = node.at;
        if (node.everything) wildcards.push(node.name);
        return importModule(trace, dialect, text(node.name));
      case "member": {
        const object = evaluate(node.object, scope);
        const key = evaluate(node.key, scope);
        trace.offset = node.at;
        return memberOf(trace, dialect, object, key);
      }
      case "call":
        return call(node, scope);
      case "operator":
        return operate(trace, node.operator, evaluate(node.left, scope), evaluate(node.right, scope));
      case "record":
        return record(node.entries, scope);
      case "class":
        return classOf(node.members, scope);
      case "function":
        return closure(node, scope);
      case "assign": {
        const value = evaluate(node.value, scope);
        trace.offset = node.at;
        if (!scope.parent) assignments++;
        store(node.target, value, scope, node.declares);
        return value;
      }
      case "element":
        return elementOf(evaluate(node.of, scope));
      case "spread":
        return evaluate(node.of, scope);
      case "return":
        scope.returned.push(evaluate(node.of, scope));
        return UNKNOWN;
      case "endless":
        trace.offset = node.at;
        trace.report("endless-loop");
        return UNKNOWN;
      case "concat":
        return concat(each(node.parts, scope));
      case "list":
        return list(each(node.parts, scope));
      case "either":
        return inBranch(scope, () => either(each(node.parts, scope)));
      case "sequence":
        return node.parts.reduce((_, part) => evaluate(part, scope), UNKNOWN);
      case "mix":
        return derived(each(node.parts, scope));
      case "branch":
        inBranch(scope, () => each(node.parts, scope));
        return UNKNOWN;
      case "test":
        each(node.parts, scope);
        return HARMLESS_VALUE;
    }
  }

  evaluate(program, newScope());
  // Tests go first, to show which of their helpers only ever work in a temporary folder.
  const tests = new Map([...uncalled].filter(([definition]) => isTest(definition)));
  isInTest = true;
  for (const [definition, scope] of tests) run(definition, scope);
  isInTest = false;
  for (const [definition, scope] of uncalled) {
    if (tests.has(definition)) continue;
    const isDone = definition.isInline ? followed.has(definition) : ranBlind.get(definition) === assignments;
    if (!isDone) run(definition, scope);
  }
}
