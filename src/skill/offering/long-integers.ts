// An MCP client written in JavaScript rounds a 64-bit id before it sends it, so such an id may be sent as text.
import { CordonError } from "../../errors.js";
import { isCollection, parseNumber } from "../../json.js";
import { ALTERNATIVES, fieldsOf, MAX_SCHEMA_DEPTH, type Schema, schemasInPlay } from "./schema-walk.js";

const LONG_INTEGER = /^-?[1-9]\d{15,}$/;
/** With fewer digits before its last zeros, a number is a round amount and no id. */
const LEAST_ID_DIGITS = 13;

/** Whether these are just the digits that JavaScript prints for some double. Few true ids are. */
const looksRounded = (digits: string): boolean =>
  String(Number(digits)) === digits && digits.replace(/^-|0+$/g, "").length >= LEAST_ID_DIGITS;

/** Where the schema wants an integer, makes one of long digits in text, and refuses one that was probably rounded. */
export function withExactIntegers(root: Schema | undefined, input: unknown): unknown {
  if (root === undefined) return input;
  const convert = (value: unknown, described: unknown[], path: string[]): unknown => {
    const isCandidate = typeof value === "bigint" || (typeof value === "string" && LONG_INTEGER.test(value));
    if (!(isCandidate || isCollection(value)) || path.length > MAX_SCHEMA_DEPTH) return value;
    const schemas = schemasInPlay(root, described, ["allOf", ...ALTERNATIVES]);
    if (schemas.length === 0) return value;
    if (Array.isArray(value)) {
      const items = schemas.flatMap(({ items, prefixItems }) => [items, prefixItems].flat());
      return value.map((item, index) => convert(item, items, [...path, String(index)]));
    }
    if (isCollection(value)) {
      const named = schemas.map((schema) => ({
        fields: new Map(fieldsOf(schema.properties)),
        others: schema.additionalProperties,
      }));
      const inner = (key: string) => named.map(({ fields, others }) => fields.get(key) ?? others);
      return Object.fromEntries(
        Object.entries(value).map(([key, item]) => [key, convert(item, inner(key), [...path, key])]),
      );
    }
    const types = schemas.flatMap(({ type }) => type);
    if (!types.includes("integer")) return value;
    if (typeof value === "string") return types.includes("string") ? value : parseNumber(value);
    if (!looksRounded(String(value))) return value;
    throw new CordonError(
      "BAD_INPUT",
      `${path.join(".")} arrived as ${value}, which your client may have rounded.`,
      {
        fix: "Send the exact digits as a string, in quotes.",
      },
    );
  };
  return convert(input, [root], []);
}
