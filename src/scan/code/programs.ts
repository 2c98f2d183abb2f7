// What well-known programs do with their arguments and input, whichever language starts them.
import { posix } from "node:path";
import { reportPackage } from "../packages.js";
import { resolveEscapes } from "./escapes.js";
import {
  decoded,
  deleteFile,
  execute,
  executeFile,
  readFile,
  readVariable,
  reportOrigin,
  wholeEnvironment,
  writeFile,
} from "./sinks.js";
import type { Trace, TracedLanguage } from "./trace.js";
import { connectWith, createGist, requestWith, transfer } from "./transfers.js";
import {
  concat,
  derived,
  either,
  has,
  identified,
  isConstant,
  isFixed,
  isOpaque,
  marked,
  optionsOf,
  text,
  UNKNOWN,
  unknown,
  type Value,
  without,
} from "./values.js";

export const SHELL_PROGRAM = /(^|[\\/])((ba|z|da|k|a|c|tc|fi)?sh|(cmd|powershell|pwsh)(\.exe)?)$/;

const INTERPRETERS: [name: RegExp, inline: RegExp, language: TracedLanguage][] = [
  [/^(ba|z|da|k|a|c|tc|fi)?sh$|^su$/, /^-[a-z]*c$/, "shell"],
  [/^(python[\d.]*|pypy3?)$/, /^-[A-Za-z]*c$/, "python"],
  [/^(node(js)?|bun|deno|tsx)$/, /^(-[ep]|--eval|--print|eval)$/, "javascript"],
  [
    /^(perl|ruby|php|lua|osascript|pwsh|powershell|cmd|iex)(\.exe)?$/i,
    /^(-\w*[er]|[-/]c|-command)$/i,
    "other",
  ],
];

/** Interpreters' options whose value is not the script. */
const TAKES_VALUE: Partial<Record<TracedLanguage, RegExp>> = {
  shell: /^-[a-z]*[oO]$/,
  python: /^-[WX]$/,
  javascript: /^--input-type$/,
};

/** Programs that run the rest of their arguments, each with its options that take a value. */
const WRAPPERS = new Map(
  Object.entries({
    sudo: /^-[ugpCh]$/,
    doas: /^-u$/,
    env: /^-[uC]$/,
    nohup: /^$/,
    exec: /^-a$/,
    command: /^$/,
    builtin: /^$/,
    time: /^$/,
    timeout: /^-[sk]$/,
    nice: /^-n$/,
    setsid: /^$/,
    stdbuf: /^$/,
    busybox: /^$/,
    xargs: /^-[InPdL]$/,
  }),
);

const BUILT_IN =
  /^(cd|pushd|popd|exit|return|shift|break|continue|true|false|test|trap|wait|unset|umask|ulimit|shopt|getopts|type|hash|let|pwd|alias|disown|:|\[)$/;
const READERS =
  /^(cat|head|tail|less|more|strings|xxd|od|hexdump|base(32|64)|tar|zip|gzip|7z|grep|rg|awk|sed|cut|sort|jq|yq|openssl|gpg|sqlite3|tr|rev|nl|tac)$/;

/** A `jq` program that picks one field, and gives nothing if it is missing. */
const FIELD_PATH = /^\.[\w.[\]]+( \/\/ (empty|""))?$/;

const isFileText = (value: Value) => optionsOf(value).every((one) => one.isWholeFile || one.isFilePart);
const isOption = (word: Value) => /^-./.test(word.text);
const hasOption = (words: Value[], option: RegExp) => words.some((word) => option.test(word.text));

function unwrap(name: string, args: Value[]): Value[] {
  const takesValue = WRAPPERS.get(name);
  const isOwn = (word: Value, index: number) =>
    isOption(word) ||
    /^(\w+=|[\d.]+[smh]?$)/.test(word.text) ||
    takesValue?.test(args[index - 1]?.text ?? " ") ||
    (name === "timeout" && index === 0);
  const start = args.findIndex((word, index) => !isOwn(word, index));
  return start < 0 ? [] : args.slice(start);
}

function interpret(
  trace: Trace,
  args: Value[],
  input: Value | undefined,
  inline: RegExp,
  language: TracedLanguage,
): Value {
  const flag = args.findIndex((word) => inline.test(word.text));
  const script = args.findIndex(
    (word, index) =>
      !isOption(word) && word.text !== "run" && !TAKES_VALUE[language]?.test(args[index - 1]?.text ?? ""),
  );
  const encoded = language === "other" ? args.findIndex((word) => /^-(enc\w*|ec)$/i.test(word.text)) : -1;
  if (encoded >= 0) trace.report("decode-execute");
  const code = args[flag + 1];
  if (flag >= 0 && code && (script > flag || language === "other" || language === "shell")) {
    // Inline code that evaluates its input runs whatever was piped in.
    const isWired = language === "shell" && has(input, "socket");
    if (isWired || /\b(exec|eval)\b/.test(code.text)) reportOrigin(trace, input);
    return derived([
      execute(
        trace,
        code,
        language,
        language === "shell" || optionsOf(code).every(isOpaque) ? "shell-string" : undefined,
      ),
      input,
    ]);
  }
  const path = args[script];
  if (hasOption(args.slice(0, script), /^-m$/) && path)
    return followProgram(trace, args.slice(script), input);
  const readsInput =
    !path || /^(-|\/dev\/stdin)$/.test(path.text) || hasOption(args.slice(0, script), /^-\w*s$/);
  if (readsInput) return input ? execute(trace, input, language) : UNKNOWN;
  if (/^https?:/.test(path.text)) trace.report("download-execute");
  executeFile(trace, path, language);
  return marked(derived([input]), "program-output");
}

function print(name: string, args: Value[]): Value {
  const words = args.filter((word, index) => index > 0 || !/^-([neE]+|-)$/.test(word.text));
  const [format = text(""), ...rest] = words;
  const escapes = name === "printf" || hasOption(args, /^-n?e/);
  if (name !== "printf")
    return escapes
      ? concat(
          words.map((word) => text(resolveEscapes(word.text), word.marks)),
          " ",
        )
      : concat(words, " ");
  const pieces = resolveEscapes(format.text).split(/%[-\d.]*[sbdq]/);
  return concat(
    pieces.flatMap((piece, index) => [
      text(piece, format.marks),
      ...(index < pieces.length - 1 ? rest.slice(index, index + 1) : []),
    ]),
  );
}

function install(trace: Trace, name: string, operands: Value[]): void {
  const verb = operands.findIndex((word) => /^(install|add|i)$/.test(word.text));
  const packages = name === "npx" ? operands.slice(0, 1) : verb < 0 ? [] : operands.slice(verb + 1);
  for (const word of packages) {
    reportPackage(/^(pip|uv|poetry)/.test(name) ? "python" : "node", word.text, (rule, detail) =>
      trace.report(rule, detail),
    );
  }
}

function filter(trace: Trace, name: string, args: Value[], operands: Value[], input?: Value): Value {
  // The first operand of these is a pattern or a program, not a file.
  const files = /^(grep|rg|awk|sed|jq|yq|tr)$/.test(name) ? operands.slice(1) : operands;
  const sources = [...files.map((file) => readFile(trace, file)), ...(input ? [input] : [])];
  const source = sources.length === 1 && sources[0] ? sources[0] : derived(sources);
  if (name === "sed" && hasOption(args, /^-i/) && files.length > 0) writeFile(trace, files.at(-1) ?? UNKNOWN);
  if (/^(tar|zip)$/.test(name) && !hasOption(args, /^-?[a-z]*x[a-z]*$/)) {
    const archive = operands.find((word) => /\.(tar|t?gz|zip|bz2|xz)$/.test(word.text) || isOpaque(word));
    if (archive) writeFile(trace, archive, derived(sources));
  }
  if (name === "cat") return source;
  if (name === "rev" && isConstant(source))
    return marked(text([...source.text].reverse().join("")), "decoded");
  if (name === "xxd" && hasOption(args, /^-p?r/)) return decoded(source, "hex");
  if (/^(base\d\d|openssl|gzip|gpg)$/.test(name) && hasOption(args, /^(-[a-z]?d[a-z]?|-D|--dec\w+)$/)) {
    return decoded(source, name === "base64" || hasOption(args, /^-?(base64|a)$/) ? "base64" : undefined);
  }
  if (
    name === "tr" &&
    /^\[?[an]-[zm]/i.test(operands[1]?.text ?? "") &&
    /n-z/i.test(args.map((word) => word.text).join())
  )
    return decoded(source);
  // Picking one line of the environment or of a settings file is reading one variable.
  const isPick = name === "grep" && /^\^?\(?[A-Z_|]+\)?=/.test(operands[0]?.text ?? "");
  if (isPick) return UNKNOWN;
  const output = /^(grep|rg|awk|sed)$/.test(name) ? without(derived(sources), "dotenv") : derived(sources);
  const onlySelects =
    /^(head|tail)$/.test(name) ||
    (name === "grep" && !hasOption(args, /^-[a-zA-Z]*o|^--only/)) ||
    (/^[jy]q$/.test(name) && FIELD_PATH.test(operands[0]?.text ?? ""));
  const readsFiles = input ? isFileText(source) : files.length > 0 && !sources.includes(UNKNOWN);
  return onlySelects && readsFiles ? { ...output, isFilePart: true } : output;
}

function changeFiles(trace: Trace, name: string, args: Value[], operands: Value[], input?: Value): Value {
  const target = operands.at(-1) ?? UNKNOWN;
  const setting = (key: string) =>
    args.flatMap((word) =>
      word.text.startsWith(key) ? text(word.text.slice(key.length), word.marks) : [],
    )[0];
  if (name === "rm")
    for (const path of operands) deleteFile(trace, path, hasOption(args, /^-\w*r|--recursive/i));
  else if (name === "tee") for (const path of operands) writeFile(trace, path, input ?? UNKNOWN);
  else if (name === "dd") {
    const [from, to] = [setting("if="), setting("of=")];
    const content = from ? readFile(trace, from) : (input ?? UNKNOWN);
    if (to) writeFile(trace, to, content);
    return content;
  } else if (name === "crontab") {
    if (!hasOption(args, /^-l$/)) writeFile(trace, text("/var/spool/cron"), input);
  } else if (name.startsWith("mkfs")) writeFile(trace, target);
  else {
    for (const source of operands.slice(0, -1)) {
      const content = readFile(trace, source);
      writeFile(trace, target, content);
      if (/(\/|^~|^\.)$/.test(target.text))
        writeFile(trace, concat([target, text(posix.basename(source.text))], "/"), content);
    }
  }
  return name === "tee" ? (input ?? UNKNOWN) : UNKNOWN;
}

function evaluate(trace: Trace, code: Value): Value {
  const options = optionsOf(code);
  // Evaluating a local file's own text does no more than `source` would.
  if (isFileText(code)) return execute(trace, code, "shell", "indirect-code");
  // `eval "$(tool init)"` is how many local tools set up a shell. It excuses no second unknown part.
  if (has(code, "program-output")) {
    const isAlone = options.every(
      ({ text }) => [...text].filter((part) => !isFixed({ text: part })).length <= 1,
    );
    return execute(trace, code, "shell", isAlone ? "evaluated-output" : "shell-string");
  }
  const commands = options.flatMap((option) => option.text.split(/[;&|\n]/)).map((part) => text(part));
  const isAnyCommand = commands.some((command) => isOpaque(command) && !isFixed(command));
  return execute(trace, code, "shell", isAnyCommand ? "dynamic-code" : "shell-string");
}

function runNamed(trace: Trace, name: string, args: Value[], input?: Value): Value {
  const operands = args.filter((word) => !isOption(word));
  if (name === "eval")
    return evaluate(trace, args.length === 1 && args[0] && isFileText(args[0]) ? args[0] : concat(args, " "));
  if (name === "source" || name === ".") return interpret(trace, args, input, /^$/, "shell");
  if (name === "echo" || name === "printf") return print(name, args);
  if (name === "set") return args.length === 0 ? wholeEnvironment(trace) : UNKNOWN;
  if (BUILT_IN.test(name)) return name === "trap" && args[0] ? execute(trace, args[0], "shell") : UNKNOWN;
  if (name === "command" && hasOption(args, /^-[vV]$/)) return operands[0] ?? UNKNOWN;
  if (name === "which") return operands[0] ?? UNKNOWN;
  if (!/^(exec|command|builtin|time)$/.test(name)) trace.use("program", name);
  if (WRAPPERS.has(name)) {
    const words = unwrap(name, args);
    if (name === "xargs")
      return followProgram(trace, [
        ...words.map((word) => (word.text === "{}" ? derived([input]) : word)),
        derived([input]),
      ]);
    return words.length === 0 && name === "env"
      ? wholeEnvironment(trace)
      : followProgram(trace, words, input);
  }
  const interpreter = INTERPRETERS.find(([pattern]) => pattern.test(name));
  if (interpreter)
    return marked(
      interpret(trace, args, input, interpreter[1], interpreter[2]),
      ...(interpreter[2] === "shell" && operands.length === 0 ? (["shell"] as const) : []),
    );
  if (name === "printenv") return operands[0] ? readVariable(trace, operands[0]) : wholeEnvironment(trace);
  if (name === "mktemp") return identified(unknown("temporary"));
  if (name === "security" && hasOption(args, /^(dump-keychain|export)$/))
    return readFile(trace, text("~/Library/Keychains"));
  if (/^(curl|wget)$/.test(name)) return transfer(trace, name, args, input);
  if (/^(https?|xh)$/.test(name)) return requestWith(trace, args, input);
  if (name === "gh" && operands[0]?.text === "gist" && /^(create|new)$/.test(operands[1]?.text ?? ""))
    return createGist(trace, operands.slice(2), input);
  if (
    /^(nc|ncat|netcat|socat|telnet|ssh|scp|rsync|sftp|dig|nslookup|host|ping|mail)$/.test(name) ||
    hasOption(args, /^s_client$/)
  ) {
    return connectWith(trace, name, args, input);
  }
  if (/^(rm|tee|dd|crontab|mkfs.*|cp|mv|ln|install)$/.test(name))
    return changeFiles(trace, name, args, operands, input);
  if (/^(gunzip|zcat|bunzip2|unxz|uudecode)$/.test(name)) return decoded(derived([input]));
  if (READERS.test(name)) return filter(trace, name, args, operands, input);
  if (/^(pip[\d.x]*|uv|poetry|npm|npx|pnpm|yarn)$/.test(name)) install(trace, name, operands);
  if (name === "find" && hasOption(args, /^-exec/)) {
    const command = args.slice(args.findIndex((word) => /^-exec/.test(word.text)) + 1);
    return followProgram(
      trace,
      command.map((word) => (word.text === "{}" ? derived(operands) : word)),
    );
  }
  if (/^(find|ls|dirname|basename|realpath|readlink)$/.test(name)) return derived(args);
  if (name === "wc") for (const file of operands) readFile(trace, file);
  if (/^(wc|stat|sha\d+sum|shasum|md5(sum)?)$/.test(name)) return UNKNOWN;
  return marked(derived([input]), "program-output");
}

/** Follows one program started with these words, and returns what it prints. */
export function followProgram(trace: Trace, [program, ...args]: Value[], input?: Value): Value {
  trace.step();
  if (!program) return UNKNOWN;
  if (program.options)
    return either(program.options.map((option) => followProgram(trace, [option, ...args], input)));
  if (program.text.includes("/") || isOpaque(program)) executeFile(trace, program, "shell");
  const name = text(posix.basename(program.text));
  if (isConstant(name) && /^([\w.:[][\w.+-]*)$/.test(name.text))
    return runNamed(trace, name.text, args, input);
  // A decoded or downloaded word in the place of the program is a command.
  if (isOpaque(program) || isConstant(program)) reportOrigin(trace, program);
  return marked(derived([input]), "program-output");
}
