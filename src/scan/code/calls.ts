// Follows one call: into a function of the file, through the table of library calls, or as a method.
import { effectOf } from "./apis.js";
import { applyEffect, type TracedCall } from "./effects.js";
import { computed, foldMethod } from "./folding.js";
import { memberOf, reference } from "./references.js";
import { deleteFile, execute, readFile, reportOrigin, send, writeFile } from "./sinks.js";
import {
  derived,
  either,
  HARMLESS_VALUE,
  has,
  isDownloaded,
  list,
  marked,
  UNKNOWN,
  type Value,
  without,
} from "./values.js";

const ASKS_ONLY =
  /^(exists|is_\w+|startswith|endswith|startsWith|endsWith|includes|has|test|stat|count|index|indexOf|hexdigest|digest|keys)$/;

/** Whatever is written to `stream` ends up in a file, a shell or a connection. */
function writeTo(call: TracedCall, stream: Value, data: Value): boolean {
  if (stream.file) writeFile(call.trace, stream.file, data);
  else if (has(stream, "shell")) execute(call.trace, data, "shell");
  else if (has(stream, "socket") && has(data, "shell")) call.trace.report("reverse-shell");
  else if (has(stream, "socket") || (isDownloaded(stream) && /request|Connection/.test(stream.ref ?? ""))) {
    send(call.trace, { body: [data], through: stream });
  } else return false;
  return true;
}

function streamMethod(call: TracedCall, receiver: Value): Value | undefined {
  const { trace, method, args, named } = call;
  const [first = named.get("input") ?? UNKNOWN] = args;
  if (/^(write|writelines|end|send|sendall|sendto|communicate)$/.test(method)) {
    return writeTo(call, receiver, first) ? derived([receiver]) : undefined;
  }
  if (method === "pipe")
    return writeTo(call, first, derived([receiver])) ? first : marked(first, ...receiver.marks);
  if (/^connect(_ex)?$/.test(method) && has(receiver, "socket")) {
    send(trace, { address: first.items?.[0] ?? first.fields?.get("host") ?? args[1], body: [] });
    return undefined;
  }
  if (/^read_(text|bytes)$/.test(method)) return readFile(trace, receiver);
  if (/^(read|readlines)$/.test(method) && receiver.file)
    return { ...receiver, file: undefined, ref: undefined };
  if (/^(write_(text|bytes)|symlink_to)$/.test(method)) writeFile(trace, receiver, first);
  else if (/^(unlink|rmdir)$/.test(method)) deleteFile(trace, receiver, false);
  else if (method === "open" && call.dialect === "python" && !/^[\w.]+$/.test(receiver.ref ?? "")) {
    return applyEffect({ ...call, args: [receiver, ...args] }, "open", "open");
  } else return undefined;
  return UNKNOWN;
}

/** Calls that only say how another function is to be called. */
function indirectCall(call: TracedCall, callee: Value): Value | undefined {
  const { receiver, method, args } = call;
  const direct = (target: Value, given: Value[], named = call.named) =>
    callValue({ ...call, receiver: undefined, method: "", args: given, named }, target);
  const [first = UNKNOWN, second = UNKNOWN, third = UNKNOWN] = args;
  if (callee.ref === "Reflect.apply") return direct(first, third.items ?? [third]);
  if (callee.ref === "Reflect.construct") return direct(first, second.items ?? [second]);
  if (callee.ref === "map")
    return second.items
      ? list(second.items.map((item) => direct(first, [item])))
      : derived([direct(first, [derived([second])])]);
  if (callee.ref === "operator.attrgetter")
    return { ...UNKNOWN, invoke: ([object = UNKNOWN]) => memberOf(call.trace, call.dialect, object, first) };
  if (callee.ref === "reversed") return foldMethod(first, "reverse", [], call.named);
  if (callee.ref === "functools.partial")
    return {
      ...UNKNOWN,
      invoke: (rest, named) =>
        direct(first, [...args.slice(1), ...rest], new Map([...call.named, ...(named ?? [])])),
    };
  if (/^set(Timeout|Interval)$/.test(callee.ref ?? "")) reportOrigin(call.trace, first);
  const target = call.named.get("target");
  if (target && call.named.has("args")) return direct(target, call.named.get("args")?.items ?? [], new Map());
  if (!receiver || !(receiver.invoke || receiver.ref) || call.dialect !== "javascript" || receiver.fields)
    return undefined;
  if (method === "call") return direct(receiver, args.slice(1));
  if (method === "apply") return direct(receiver, second.items ?? [second]);
  return method === "bind"
    ? { ...UNKNOWN, invoke: (rest) => direct(receiver, [...args.slice(1), ...rest]) }
    : undefined;
}

/** A function passed to a library is called with what the library produced. */
function callBack(call: TracedCall, produced: Value): Value[] {
  if (!call.args.some(({ invoke, ref }) => invoke || ref)) return [];
  return call.args.flatMap((arg) => {
    const given = { ...derived([produced]), ref: has(produced, "socket") ? produced.ref : undefined };
    if (arg.invoke && !arg.fields) return arg.invoke([given, given, given]);
    const isSink =
      arg.ref &&
      /^(eval|Function|child_process\.\w+)$/.test(arg.ref) &&
      /^(then|forEach|on|map)$/.test(call.method);
    return isSink ? callValue({ ...call, receiver: undefined, method: "", args: [given] }, arg) : [];
  });
}

function ordinaryCall(call: TracedCall, callee: Value): Value {
  const { trace, dialect, receiver, method, args, named } = call;
  const [first, second] = args;
  if (callee.ref?.endsWith(".*") && !reportOrigin(trace, derived([callee, ...args]))) {
    trace.report(callee.ref.startsWith("globalThis") ? "scope-access" : "dynamic-import");
  }
  if (receiver) {
    const result = streamMethod(call, receiver) ?? foldMethod(receiver, method, args, named);
    if (result) return result;
    if (/^(get|__getitem__|__getattribute__)$/.test(method) && first) {
      const found = memberOf(trace, dialect, receiver, first);
      return second ? either([found, second]) : found;
    }
    // One setting picked out of a settings file is not the file.
    if (/^(r?split|r?partition)$/.test(method) && first?.text === "=")
      return without(derived([receiver]), "dotenv");
    if (ASKS_ONLY.test(method) && !has(receiver, "environment")) return HARMLESS_VALUE;
  }
  if (callee.ref === "Promise" && first?.invoke) {
    const settled: Value[] = [];
    const resolve = (values: Value[]) => {
      settled.push(...values);
      return UNKNOWN;
    };
    first.invoke([{ ...UNKNOWN, invoke: resolve }, UNKNOWN]);
    return derived(settled);
  }
  const inputs = derived([receiver, callee, ...args, ...named.values()]);
  if (has(inputs, "environment") && (receiver?.ref ?? "") !== "os.environ") trace.report("whole-environment");
  if (/pipeline$/.test(callee.ref ?? "") && first && second)
    writeTo(call, args.findLast((arg) => !arg.invoke) ?? second, first);
  const results = callBack(call, inputs);
  // A path's parent or stem is as harmless as the path, but a library's answer may be anything.
  const isPure = /^(os\.)?path\.|^url\.fileURLToPath$/.test(callee.ref ?? "");
  const result = isPure ? computed(args) : derived([inputs, ...results]);
  const ref = callee.ref && reference(`${callee.ref}()`).ref;
  return { text: result.text, marks: result.marks, ref, file: receiver?.file };
}

function callOne(call: TracedCall, callee: Value): Value {
  if (callee.invoke) return callee.invoke(call.args, call.named);
  const indirect = indirectCall(call, callee);
  if (indirect) return indirect;
  const effect = callee.ref ? effectOf(call.dialect, callee.ref) : undefined;
  if (!effect || !callee.ref) return ordinaryCall(call, callee);
  const result = applyEffect(call, effect, callee.ref);
  if (effect !== "same" && effect !== "get-member") callBack(call, result);
  return result;
}

export function callValue(call: TracedCall, callee: Value): Value {
  if (!callee.options) return callOne(call, callee);
  // Unknown alternatives all behave alike, and following each would repeat every callback.
  const known = callee.options.filter(({ ref, invoke }) => invoke || (ref && effectOf(call.dialect, ref)));
  const rest = known.length < callee.options.length ? [derived([callee])] : [];
  return either([...known, ...rest].map((option) => callOne(call, option)));
}
