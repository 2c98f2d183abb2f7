// Resolves names, members and imports to the library names that the table of calls knows.
import { canonicalName, type Dialect, effectOf } from "./apis.js";
import { memoised } from "./memoised.js";
import { executeFile, readVariable, reportOrigin } from "./sinks.js";
import type { Trace } from "./trace.js";
import {
  derived,
  either,
  elementOf,
  HARMLESS_VALUE,
  HOLE,
  has,
  isConstant,
  isFixed,
  isOpaque,
  optionsOf,
  text,
  UNKNOWN,
  type Value,
  without,
} from "./values.js";

const MAX_REF = 100;
const FUNCTION = /^(any\.(constructor|method)|Object|Promise|Date|RegExp|Error|set(Timeout|Interval))$/;
const BUILT_IN_METHOD = /^(map|filter|find|fill|flat|sort|at|concat|slice|join|sub|trim|toString)$/;
const ENVIRONMENT = /^(os\.environb?|process\.env)$/;

const canonical = memoised(canonicalName);

export function reference(name: string): Value {
  if (name.length > MAX_REF) return UNKNOWN;
  const ref = canonical(name);
  if (/^(__file__|__dirname|__filename(\.\w+)?|process\.pid)$/.test(ref)) return { ...HARMLESS_VALUE, ref };
  if (ref === "sys.executable") return text("python3");
  if (ref === "process.execPath") return text("node");
  return { text: HOLE, marks: ENVIRONMENT.test(ref) ? ["environment"] : UNKNOWN.marks, ref };
}

export function importModule(trace: Trace, dialect: Dialect, name: Value): Value {
  const modules = optionsOf(name).map((option) => {
    executeFile(trace, option, dialect);
    if (/^https:\/\/[^/]+\/.*[@/]v?\d+\.\d+\.\d+(\/|$)/.test(option.text)) trace.report("remote-import");
    else if (/^https?:\/\//.test(option.text)) trace.report("download-execute");
    else if (/^data:/.test(option.text) && !reportOrigin(trace, option)) trace.report("decode-execute");
    if (!isConstant(option)) {
      if (isOpaque(option) && !isFixed(option)) trace.report("dynamic-import");
      return derived([option]);
    }
    const top =
      dialect === "python" ? /^\w+/.exec(option.text) : /^(?![./#]|\w+:\/)(@[^/]+\/)?[^/]+/.exec(option.text);
    if (top) trace.use(dialect === "python" ? "python" : "node", top[0]);
    return reference(option.text);
  });
  return either(modules);
}

function oneMember(trace: Trace, dialect: Dialect, object: Value, key: Value, isCalled: boolean): Value {
  const name = isConstant(key) ? key.text : undefined;
  if (object.ref && ENVIRONMENT.test(object.ref) && !isCalled) return readVariable(trace, key);
  // A copy of the environment is read in the same way.
  if (has(object, "environment") && !isCalled && /^[A-Z][A-Z\d_]*$/.test(name ?? ""))
    return readVariable(trace, key);
  if (name === "constructor" && dialect === "javascript") {
    // The constructor of any function is `Function`, and so is the constructor of any constructor.
    const { invoke, ref = "" } = object;
    const isFunction = invoke ? ref !== "this" : FUNCTION.test(ref) || effectOf(dialect, ref);
    return reference(isFunction ? "Function" : "any.constructor");
  }
  const isLiteral = object.items || isConstant(object);
  if (isLiteral && !isCalled && dialect === "javascript" && BUILT_IN_METHOD.test(name ?? ""))
    return reference("any.method");
  if (object.fields) {
    const field = name === undefined ? either([...object.fields.values()]) : object.fields.get(name);
    if (field) return field;
  }
  if (object.items && !isCalled && name !== "length") return object.items[Number(name)] ?? elementOf(object);
  if (object.ref && object.ref !== "this") {
    if (name !== undefined) {
      const found = reference(`${object.ref}.${name}`);
      return found.marks.length > 0 || object.marks.length === 0
        ? found
        : { ...found, marks: object.marks, file: object.file };
    }
    if (/^(builtins|globalThis|os|subprocess|child_process)$/.test(object.ref))
      return { ...derived([key]), ref: `${object.ref}.*` };
  }
  // One entry of a copy of the environment, or of a settings file, is not the whole of it.
  const isOneEntry = !isCalled && name !== undefined && !/^(std\w+|text|content|\d+)$/.test(name);
  const found = derived([isOneEntry ? without(object, "environment", "dotenv") : object, key]);
  if (name === "name" && has(object, "temporary")) return object;
  return isFixed(object) && isFixed(key) && !isCalled ? { ...found, text: HARMLESS_VALUE.text } : found;
}

export function memberOf(trace: Trace, dialect: Dialect, object: Value, key: Value, isCalled = false): Value {
  if (!object.options && !key.options) return oneMember(trace, dialect, object, key, isCalled);
  const keys = object.options ? [key] : optionsOf(key);
  return either(
    optionsOf(object).flatMap((one) => keys.map((name) => oneMember(trace, dialect, one, name, isCalled))),
  );
}
