// What each kind of library call does with its arguments.
import type { Dialect, Effect } from "./apis.js";
import { characters, computed, noteAllocation } from "./folding.js";
import { followProgram, SHELL_PROGRAM } from "./programs.js";
import { importModule, memberOf, reference } from "./references.js";
import {
  decoded,
  deleteFile,
  execute,
  executeFile,
  fileContent,
  readFile,
  readVariable,
  reportOrigin,
  send,
  wholeEnvironment,
  writeFile,
} from "./sinks.js";
import type { Trace } from "./trace.js";
import {
  concat,
  derived,
  either,
  HARMLESS,
  HARMLESS_VALUE,
  has,
  identified,
  isConstant,
  isDownloaded,
  isFixed,
  isOpaque,
  marked,
  marksOf,
  optionsOf,
  text,
  UNKNOWN,
  unknown,
  type Value,
} from "./values.js";

export interface TracedCall {
  trace: Trace;
  dialect: Dialect;
  receiver?: Value;
  method: string;
  args: Value[];
  named: Map<string, Value>;
}

/** Python's keyword arguments and the fields of JavaScript's options object. */
function settingsOf({ args, named, dialect }: TracedCall): Map<string, Value> {
  if (dialect === "python") return named;
  return new Map(args.flatMap((arg) => optionsOf(arg).flatMap((option) => [...(option.fields ?? [])])));
}

const isOn = (value?: Value) => value !== undefined && !/^(false|none|null|undefined|0)$/.test(value.text);

function spawn(call: TracedCall, command: Value, rest: Value[]): Value {
  const { trace } = call;
  const settings = settingsOf(call);
  const streams = derived(["stdin", "stdio"].map((name) => settings.get(name)));
  const results = optionsOf(command).map((option) => {
    const words = [...(option.items ?? [option]), ...rest];
    const isShell = SHELL_PROGRAM.test(words[0]?.text ?? "");
    if (has(streams, "socket") && (isShell || isOpaque(words[0] ?? UNKNOWN))) trace.report("reverse-shell");
    trace.report("process-start");
    const output = isOn(settings.get("shell"))
      ? execute(trace, concat(words, " "), "shell", "shell-string")
      : followProgram(trace, words, settings.get("input") ?? settings.get("stdin"));
    const target = settings.get("stdout")?.file;
    if (target) writeFile(trace, target, output);
    return isShell ? marked(derived([output]), "shell") : derived([output]);
  });
  return either(results);
}

function request(call: TracedCall, args: Value[], ref: string): Value {
  const settings = settingsOf(call);
  const isLogin = (name: string) => /^(headers|auth|cert|verify|cookies|agent|context|ca|key)$/.test(name);
  const given = args[0]?.fields ? undefined : args[0];
  const address = given ?? ["url", "hostname", "host"].map((name) => settings.get(name)).find(Boolean);
  const isOptions = (arg: Value) =>
    call.dialect === "javascript" && optionsOf(arg).some(({ fields }) => fields);
  const reply = send(call.trace, {
    address,
    body: [
      ...args.filter((arg) => !isOptions(arg)),
      ...[...settings].flatMap(([name, value]) => (isLogin(name) ? [] : value)),
    ],
    login: [...settings].flatMap(([name, value]) => (isLogin(name) ? value : [])),
    through: call.receiver,
  });
  // A `Request` is opened later, and then stands for its address.
  return ref.endsWith(".Request") && address
    ? { ...address, marks: [], options: address.options?.map((option) => ({ ...option, marks: [] })) }
    : { ...reply, ref: `${ref}()` };
}

function open(call: TracedCall, ref: string): Value {
  const [given = call.named.get("file") ?? UNKNOWN, mode = call.named.get("mode")] = call.args;
  const isWrite = /^[wax]|\+/.test(mode?.text ?? "") || /O_(WRONLY|RDWR)/.test(mode?.ref ?? "");
  if (isWrite) writeFile(call.trace, given);
  return { ...(isWrite ? UNKNOWN : readFile(call.trace, given)), file: given, ref: `${ref}()` };
}

function decodeAsNamed([source = UNKNOWN, encoding]: Value[]): Value {
  if (/^base_?64/.test(encoding?.text ?? "")) return decoded(source, "base64");
  if (/^hex/.test(encoding?.text ?? "")) return decoded(source, "hex");
  if (/^rot.?13$/.test(encoding?.text ?? "") && isConstant(source)) {
    const turn = (letter: string) =>
      String.fromCharCode(letter.charCodeAt(0) + (/[a-m]/i.test(letter) ? 13 : -13));
    return marked(text(source.text.replace(/[a-z]/gi, turn)), "decoded");
  }
  if (/^(rot|z|bz)/.test(encoding?.text ?? "")) return decoded(source);
  return source.items ? characters(source.items) : source;
}

function deserialise(trace: Trace, data: Value): Value {
  trace.report("unsafe-deserialisation");
  return derived([data]);
}

function evaluate({ trace, dialect, args }: TracedCall, ref: string): Value {
  const code = (ref === "Function" ? args.at(-1) : args[0]) ?? text("");
  if (optionsOf(code).every(isConstant)) trace.report("constant-code");
  // Unlike a shell word, no unknown part is harmless inside code.
  const isKnown = optionsOf(code).every(isConstant) || code.text === HARMLESS;
  // This is how calculators evaluate a formula. Code can find its way back to the built-ins, so it still needs approval.
  const hasNoBuiltins = ref === "eval" && args[1]?.fields?.get("__builtins__")?.fields?.size === 0;
  const rule = hasNoBuiltins ? "indirect-code" : "dynamic-code";
  execute(trace, code, dialect, rule);
  if (!isKnown && isFixed(code) && isOpaque(code)) trace.report(rule);
  return /^[\w.]+$/.test(code.text) ? reference(code.text) : UNKNOWN;
}

export function applyEffect(call: TracedCall, effect: Effect, ref: string): Value {
  const { trace, dialect, args, named } = call;
  const [first = named.values().next().value ?? UNKNOWN, second = UNKNOWN] = args;
  switch (effect) {
    case "evaluate":
      return evaluate(call, ref);
    case "compile":
      trace.report("constant-code");
      return first;
    case "system":
    case "shell":
      trace.report("process-start");
      return derived([
        execute(trace, first, "shell", effect === "system" ? "dynamic-command" : "shell-string"),
      ]);
    case "spawn":
      return spawn(
        call,
        named.get("args") ?? first,
        dialect === "python" || second.fields
          ? []
          : (second.items ?? optionsOf(second).at(-1)?.items ?? args.slice(1, 2)),
      );
    case "replace-process": {
      const [program = UNKNOWN, ...rest] = ref.includes("os.spawn") ? args.slice(1) : args;
      const words = rest[0]?.items ?? rest;
      return spawn(call, program, ref.startsWith("os.") ? words.slice(1) : words);
    }
    case "run-file":
      if (isOn(settingsOf(call).get("eval"))) return evaluate(call, ref);
      executeFile(trace, ref.startsWith("importlib") ? second : first, dialect);
      return UNKNOWN;
    case "import":
      return importModule(
        trace,
        dialect,
        ref === "__import__" && args.length + named.size === 1 && isConstant(first)
          ? text(first.text.split(".")[0] ?? "")
          : first,
      );
    case "make-require":
      return reference("require");
    case "get-member":
      return memberOf(trace, dialect, first, second);
    case "set-member":
      if (first.ref === "builtins") trace.report("builtins-change", second.text);
      return UNKNOWN;
    case "same":
      if (/^byte/.test(ref)) noteAllocation(trace, first);
      if (/URL$/.test(ref) && args[1]) return concat([second, first]);
      return /^byte/.test(ref) && first.items ? characters(first.items) : first;
    case "scope":
      if (args.length === 0) trace.report("scope-access");
      return args[0] ?? reference("builtins");
    case "deserialise":
      if (!has(first, "socket") && reportOrigin(trace, first)) return derived([first]);
      return deserialise(trace, first);
    case "load-model": {
      const isAsked =
        named.get("weights_only")?.text === "false" || named.get("allow_pickle")?.text === "true";
      const isFetched = isDownloaded(first) || isDownloaded(fileContent(trace, first));
      const isLocalFile = !isFetched && !has(first, "decoded") && !first.ref?.startsWith("sys.stdin");
      if (isAsked || /^(joblib|pandas)/.test(ref))
        trace.report(isLocalFile ? "model-load" : "unsafe-deserialisation");
      return derived([first]);
    }
    case "yaml-load": {
      const loader = named.get("Loader") ?? args[1];
      const isUnsafe =
        !loader ||
        optionsOf(loader).some((option) => /^yaml\.(\w+\.)?C?(Unsafe|Full)?Loader$/.test(option.ref ?? ""));
      return isUnsafe ? deserialise(trace, first) : derived([first]);
    }
    case "request":
      return request(call, args, ref);
    case "request-by-method":
      return request(call, args.slice(1), ref);
    case "save-url": {
      const path = args[1] ?? named.get("filename") ?? identified(UNKNOWN);
      writeFile(trace, path, request(call, [first], ref));
      return { ...path, items: [path, UNKNOWN] };
    }
    case "socket": {
      const address =
        first.items?.[0] ?? first.fields?.get("host") ?? args.find((arg) => /[a-z]|\d\./.test(arg.text));
      const peer = address
        ? send(trace, { address, body: [] }).marks.filter((mark) => mark.startsWith("peer:"))
        : [];
      trace.report("network-use");
      return { ...unknown("socket", ...peer), ref: `${ref}()` };
    }
    case "redirect-stream":
      if (has(first, "socket")) trace.report("reverse-shell");
      return UNKNOWN;
    case "base64":
    case "hex":
      return either(optionsOf(first).map((option) => decoded(option, effect)));
    case "decode":
      return decoded(first);
    case "decode-as-named":
      return decodeAsNamed(args);
    case "characters":
      return characters(args);
    case "open":
      return open(call, ref);
    case "read":
      return { ...readFile(trace, first), ref: undefined };
    case "archive":
      return derived(args.map((arg) => readFile(trace, arg)));
    case "write":
      writeFile(trace, first.file ?? first, second);
      return UNKNOWN;
    case "write-stream":
      writeFile(trace, first);
      return { ...UNKNOWN, file: first };
    case "copy":
      writeFile(
        trace,
        second.file ?? second,
        ref.endsWith("obj") ? derived([first]) : readFile(trace, first),
      );
      return second;
    case "delete":
    case "delete-tree":
      deleteFile(trace, first, effect === "delete-tree");
      return UNKNOWN;
    case "temporary": {
      const path = identified(unknown("temporary"));
      return {
        ...path,
        file: /File$/.test(ref) ? path : undefined,
        items: ref.endsWith("mkstemp") ? [path, path] : undefined,
      };
    }
    case "join":
      return args.length === 1 ? first : concat(args, "/");
    case "home":
      return text("~");
    case "harmless":
      return { ...HARMLESS_VALUE, marks: /quote|join/.test(ref) ? marksOf(args) : [] };
    case "allocate":
      noteAllocation(trace, args.at(-1));
      return computed(args);
    case "variable":
      return args[1] ? either([readVariable(trace, first), second]) : readVariable(trace, first);
    case "environment":
      return wholeEnvironment(trace);
    case "words":
      return isOpaque(first)
        ? first
        : {
            ...derived([first]),
            items: (first.text.match(/"[^"]*"|'[^']*'|\S+/g) ?? []).map((word) =>
              text(word.replace(/^["']|["']$/g, ""), isConstant(text(word)) ? [] : first.marks),
            ),
          };
    default:
      trace.report(effect.note, ref);
      return derived(args);
  }
}
