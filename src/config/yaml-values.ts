// Reads plain YAML as its writer meant it, where YAML's own rules would change a value or hide why it fails.
import type { Document, Scalar } from "yaml";
import { isLongNumber, LongDecimal, type LongNumber, parseNumber } from "../json.js";

/** Each pattern matches the keys that lead to a value, joined by dots. Places in lists do not count. */
export interface ValueKinds {
  /** Text, wherever reading it as a number would change its spelling. */
  textAt?: RegExp;
  /** Sentences, in which `#42` is a word. */
  proseAt?: RegExp;
  /** The user's own data, of which Cordon does not know the type. */
  dataAt?: RegExp;
}

/** A value that can be read in two ways. */
interface Doubt {
  offset: number;
  message: string;
  /** Whether YAML's reading drops part of the user's data. */
  losesData: boolean;
}

const VERSION_KEY = /(version|release)s?$/i;
const SCHEMA_VALUE_KEY = /^(enum|const|default|examples?)$/;
const SCHEMA_BOUND_KEY = /^(multipleOf|(exclusiveM|m)(in|ax)imum)$/;
/** A comment that several spaces set apart is surely meant as one. */
const NEAR_COMMENT = / ?#.*/y;
/** A leading zero, a telephone number, or more hexadecimal digits than a double holds. */
const IDENTIFIER = /^([-+]?0\d|\+\d{7,}$|0x[\da-f]{14})/i;

/** A YAML number with all its digits. An identifier stays text, unless a schema's `type` says otherwise. */
export function readNumber(source: string, type?: unknown): string | number | LongNumber {
  const types = [type].flat();
  const isNumeric = types.some((name) => /^(integer|number|int|float)$/.test(String(name)));
  if (!isNumeric && (IDENTIFIER.test(source) || types.includes("string") || types.includes("str")))
    return source;
  if (/^0[box]/.test(source)) return parseNumber(String(BigInt(source)));
  const [, sign, whole, fraction, exponent = ""] =
    /^([-+]?)0*(\d*)(?:\.(\d*))?(e[-+]?\d+)?$/i.exec(source) ?? [];
  if (sign === undefined) return source;
  return parseNumber(`${sign.replace("+", "")}${whole || 0}${fraction ? `.${fraction}` : ""}${exponent}`);
}

/** The type that a key implies for its value. `declared` is the `type` beside that key. */
export const typeUnder = (key: string, declared: unknown): unknown =>
  SCHEMA_VALUE_KEY.test(key) ? declared : SCHEMA_BOUND_KEY.test(key) && declared ? "number" : undefined;

const shown = (text: string): string => JSON.stringify(text.length > 60 ? `…${text.slice(-60)}` : text);

/**
 * Manifests, plans, settings and rules are read as they were meant. Quotes always make text, and any `.yaml`
 * file may be called `.yml`.
 *
 * - `01234`, `+4915112345678` and long `0x` values are text, unless a schema says that they are numbers. Long
 *   numbers keep every digit.
 * - `1.10` is text in a command, and under a key that ends in `version` or `release`.
 * - `Fix issue #42` keeps its whole text in a sentence such as a description. In a plan's input, an example
 *   or a pattern, it is an error that asks for quotes. Elsewhere `#` starts a comment, with a warning unless
 *   two spaces come first.
 */
export function readAsMeant(
  yaml: Pick<typeof import("yaml"), "visit" | "isPair" | "isMap">,
  document: Document,
  text: string,
  { textAt, proseAt, dataAt }: ValueKinds,
): Doubt[] {
  const doubts: Doubt[] = [];

  function keepDigits(node: Scalar, source: string, path: string, type: unknown): void {
    const isData = dataAt?.test(path);
    const wouldChange = String(node.value) !== source || isLongNumber(readNumber(source));
    const isText = wouldChange && (textAt?.test(path) || (isData && VERSION_KEY.test(path)));
    const value = readNumber(source, isText ? "string" : type);
    // A field of Cordon's own, such as a time limit, needs no more than a double.
    node.value = value instanceof LongDecimal && !isData ? Number(value) : value;
    if (!isData || type || typeof value === "string" || isLongNumber(value)) return;
    if (!/^\d+\.\d*[1-9]0+$|^\d{3,}e\d+$/.test(source)) return;
    const message = `${source} was read as the number ${value}; write ${value}, or "${source}" for text`;
    doubts.push({ offset: node.range?.[0] ?? 0, message, losesData: false });
  }

  function keepHash(node: Scalar, path: string): void {
    const [offset = 0, end = 0] = node.range ?? [];
    NEAR_COMMENT.lastIndex = end;
    const [rest = ""] = NEAR_COMMENT.exec(text)?.[0].trimEnd().split("  #") ?? [];
    const isSpaced = /^ ?#(\s|$)/.test(rest);
    if (!rest || (node.value === null && node.source !== "")) return;
    const isProse = proseAt?.test(path);
    const whole = `${node.value ?? ""}${rest}`.trim();
    if (isProse && !isSpaced) node.value = whole;
    else if (!isSpaced || (isProse && node.value !== null)) {
      const message =
        `${shown(rest.trim())} was read as a comment; put the whole value in quotes, ` +
        "or for a comment, put two spaces before the #";
      doubts.push({ offset, message, losesData: Boolean(dataAt?.test(path)) });
    }
  }

  yaml.visit(document, {
    Scalar(place, node, parents) {
      const { value, source = "", type, tag } = node;
      if (type !== "PLAIN" || tag) return;
      const keys = parents.filter(yaml.isPair).map(({ key }) => String(key));
      const path = keys.join(".");
      if (place === "key") {
        if (typeof value === "number") node.value = source;
      } else if (typeof value === "number" && !/inf|nan/i.test(source)) {
        const declared = parents.findLast(yaml.isMap)?.get("type");
        keepDigits(node, source, path, typeUnder(keys.at(-1) ?? "", declared));
      } else if (typeof value === "string" || value === null) keepHash(node, path);
    },
  });
  return doubts;
}

/** Causes that the YAML parser's message leaves out, two of which cannot be seen in an editor. */
const HIDDEN_CAUSES: [RegExp, string][] = [
  [/^ *\t/, "indent with spaces, not tabs"],
  [/^[ \w-]*:?\u00a0/, "the line has a no-break space where a plain one is needed"],
  [/^```/, "remove the Markdown code fence"],
];

export const hiddenCause = (line: string): string | undefined =>
  HIDDEN_CAUSES.find(([sign]) => sign.test(line))?.[1];

export function withHiddenCause(message: string, line = ""): string {
  const cause = hiddenCause(line);
  return cause ? `${message} (${cause})` : message;
}
