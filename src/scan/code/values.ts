import { CREDENTIAL_PATH, DOTENV_PATH, SECRET_PATH } from "../indicators.js";
import { SCAN_LIMITS, ScanLimit } from "../limits.js";

/** Where a value came from. Marks follow it through everything that is computed from it. */
export type Mark =
  | "download"
  | "vendor-download"
  /** A download from an address that `isInstallerAddress` accepts. */
  | "installer-download"
  /** A download that was saved from a public repository. */
  | "published"
  | "decoded"
  | "socket"
  | "shell"
  | "secret-path"
  | "credential-path"
  | "dotenv-path"
  | "secret"
  | "dotenv"
  | "private-file"
  | "file"
  | "environment"
  | "temporary"
  | "program-output"
  | `credential:${string}`
  | `peer:${string}`;

/** What is known about a value without running anything. */
export interface Value {
  /** Its text, with one private-use character for each part that is unknown. */
  text: string;
  marks: readonly Mark[];
  /** The library name that it stands for, such as `os.system` or `requests.Session().post`. */
  ref?: string;
  items?: Value[];
  fields?: Map<string, Value>;
  /** It is one of these. */
  options?: Value[];
  /** For an open file, its path. */
  file?: Value;
  /** It is a local file's content, as it was read. Nothing that is computed from it is. */
  isWholeFile?: boolean;
  /** It is some lines or one field of a local file, unchanged. */
  isFilePart?: boolean;
  /** For a function or class of the scanned file. */
  invoke?: (args: Value[], named?: Map<string, Value>) => Value;
}

/** An unknown part that cannot change a command's meaning: a number, a quoted word, the script's own path. */
export const HARMLESS = "\ue000";
export const HOLE = "\ue001";
const FIRST_NAMED_HOLE = 0xe002;
const NAMED_HOLES = 6000;
const MAX_OPTIONS = 12;
const MAX_TEXT = 200_000;
const MAX_PATH = 300;
const MAX_MARKS = 24;

export const UNKNOWN: Value = { text: HOLE, marks: [] };
export const HARMLESS_VALUE: Value = { text: HARMLESS, marks: [] };

export const isConstant = (value: Pick<Value, "text">) => !/[\ue000-\uf8ff]/.test(value.text);
export const isFixed = (value: Pick<Value, "text">) => !/[\ue001-\uf8ff]/.test(value.text);
export const isOpaque = (value: Value) => !/[^\ue000-\uf8ff\s]/.test(value.text);
export const has = (value: Value | undefined, mark: Mark) => value?.marks.includes(mark) ?? false;
/** Whether it came from an address that is not a well-known vendor's. */
export const isDownloaded = (value?: Value) => has(value, "download") || has(value, "installer-download");
export const optionsOf = (value: Value) => value.options ?? [value];

/** Text for a message. */
export const shown = (value: Value) => value.text.replace(/[\ue000-\uf8ff]+/g, "…").slice(0, 120);

export function marksOf(values: Iterable<Value | undefined>): readonly Mark[] {
  let marks: readonly Mark[] = UNKNOWN.marks;
  for (const value of values) {
    if (!value || value.marks.length === 0 || value.marks === marks) continue;
    marks = marks.length === 0 ? value.marks : [...new Set([...marks, ...value.marks])];
  }
  // Only marks that carry a name can pile up.
  return marks.length > MAX_MARKS ? marks.filter((mark) => !mark.startsWith("peer:")) : marks;
}

export function unknown(...marks: Mark[]): Value {
  return { text: HOLE, marks };
}

export function derived(from: Iterable<Value | undefined>): Value {
  return { text: HOLE, marks: marksOf(from) };
}

export function marked(value: Value, ...added: readonly Mark[]): Value {
  if (added.every((mark) => value.marks.includes(mark))) return value;
  const options = value.options?.map((option) => marked(option, ...added));
  return { ...value, options, marks: [...new Set([...value.marks, ...added])] };
}

export function without(value: Value, ...removed: Mark[]): Value {
  return { ...value, marks: value.marks.filter((mark) => !removed.includes(mark)) };
}

let folded = 0;

/** Starts the count of `SCAN_LIMITS.foldedCharacters` again. */
export function startFolding(): void {
  folded = 0;
}

export function text(content: string, marks: readonly Mark[] = UNKNOWN.marks): Value {
  folded += content.length;
  if (folded > SCAN_LIMITS.foldedCharacters) throw new ScanLimit("its code builds too much text to follow");
  if (content.length > MAX_TEXT) return { text: content.slice(0, MAX_TEXT) + HOLE, marks };
  const value = { text: content, marks };
  // A sentence that mentions a path is not a path.
  if (
    content.length < 4 ||
    content.length > MAX_PATH ||
    !/[./\\_]|^nkbi/.test(content) ||
    /^[^\s/\\]*\s|\n/.test(content)
  ) {
    return value;
  }
  if (SECRET_PATH.test(content)) return marked(value, "secret-path");
  if (CREDENTIAL_PATH.test(content)) return marked(value, "credential-path");
  return DOTENV_PATH.test(content) ? marked(value, "dotenv-path") : value;
}

export function list(items: Value[]): Value {
  return { text: HOLE, marks: marksOf(items), items };
}

export function either(values: Value[]): Value {
  const options: Value[] = [];
  const add = (option: Value) => {
    if (options.length > MAX_OPTIONS * 2 || !options.some((other) => alike(option, other)))
      options.push(option);
  };
  for (const value of values) {
    if (value.options) value.options.forEach(add);
    else add(value);
  }
  const [first] = options;
  if (!first) return UNKNOWN;
  if (options.length === 1) return first;
  const [text, marks] = [options.every(isFixed) ? HARMLESS : HOLE, marksOf(options)];
  if (options.length <= MAX_OPTIONS) return { text, marks, options };
  return { text, marks, options: [...options.slice(1 - MAX_OPTIONS), { text, marks }] };
}

const plain = (value: Value) => !value.items && !value.fields && !value.invoke && !value.file;

function alike(a: Value, b: Value): boolean {
  return a === b || (a.text === b.text && a.ref === b.ref && a.marks === b.marks && plain(a) && plain(b));
}

/** Joins texts, keeping alternatives apart while there are few of them. */
export function concat(parts: Value[], separator = ""): Value {
  let texts = [""];
  for (const [index, part] of parts.entries()) {
    const spread = part.options && texts.length * part.options.length <= MAX_OPTIONS ? part.options : [part];
    const glue = index > 0 ? separator : "";
    const heads = texts;
    texts = [];
    for (const head of heads)
      for (const tail of spread) texts.push(head.length > MAX_TEXT ? head : head + glue + tail.text);
  }
  const marks = marksOf(parts);
  return either(texts.map((joined) => text(joined, marks)));
}

/** Any one element of a collection. */
export function elementOf(value: Value): Value {
  if (value.options) return either(value.options.map(elementOf));
  return value.items?.length ? either(value.items) : derived([value]);
}

let namedHoles = 0;

/** Gives an unknown value an identity, so that a path written earlier is recognised when it is run later. */
export function identified(value: Value): Value {
  if (value.text !== HOLE || value.fields) return value;
  const { marks, ref, items, options, file, isWholeFile, isFilePart, invoke } = value;
  const text = String.fromCharCode(FIRST_NAMED_HOLE + (namedHoles++ % NAMED_HOLES));
  return { text, marks, ref, items, options, file, isWholeFile, isFilePart, invoke };
}
