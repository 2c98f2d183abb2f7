import { isCollection, stringifyJson } from "../../json.js";
import { isRecord } from "../../skill/index.js";
import type { Parameter } from "./inputs.js";

type Styled = Pick<Parameter, "name" | "style" | "explode" | "allowReserved">;
type Encode = (text: string) => string;

const DELIMITERS: Record<string, string> = { spaceDelimited: " ", pipeDelimited: "|", tabDelimited: "\t" };

export const asText = (value: unknown): string =>
  isCollection(value) || typeof value === "number" ? stringifyJson(value) : String(value ?? "");

/** `&` and `#` stay encoded even so: an argument must not be able to add a parameter or end the query. */
const keepReserved: Encode = (text) => encodeURI(text).replace(/[&#]/g, encodeURIComponent);

/** An array's items or an object's keys and values, in order. */
function flatten(value: unknown, encode: Encode): string[] {
  const parts = isRecord(value) ? Object.entries(value).flat() : Array.isArray(value) ? value : [value];
  return parts.map((part) => encode(asText(part)));
}

const assignments = (value: object, encode: Encode): string[] =>
  Object.entries(value).map(([key, each]) => `${encode(key)}=${encode(asText(each))}`);

function nested(name: string, value: unknown): string[] {
  if (!isCollection(value)) return assignments({ [name]: value }, encodeURIComponent);
  return Object.entries(value).flatMap(([key, each]) => nested(`${name}[${key}]`, each));
}

/** The `name=value` pairs of a query, cookie or form parameter. */
export function pairsOf({ name, style, explode, allowReserved }: Styled, value: unknown): string[] {
  const encode = allowReserved ? keepReserved : encodeURIComponent;
  const key = encodeURIComponent(name);
  if (style === "json") return [`${key}=${encode(stringifyJson(value))}`];
  if (style === "deepObject") return nested(name, value);
  if (explode && isRecord(value)) return assignments(value, encodeURIComponent);
  const parts = flatten(value, encode);
  if (explode) return parts.map((part) => `${key}=${part}`);
  const delimiter = DELIMITERS[style];
  return [`${key}=${parts.join(delimiter ? encodeURIComponent(delimiter) : ",")}`];
}

/** The text of a path or header parameter. */
export function segmentOf(parameter: Styled, value: unknown, encode: Encode): string {
  const { style, explode } = parameter;
  if (style === "json") return encode(stringifyJson(value));
  if (style === "matrix") return `;${pairsOf({ ...parameter, allowReserved: false }, value).join(";")}`;
  const parts = explode && isRecord(value) ? assignments(value, encode) : flatten(value, encode);
  if (style === "label") return `.${parts.join(explode ? "." : ",")}`;
  const delimiter = DELIMITERS[style];
  return parts.join(delimiter ? encode(delimiter) : ",");
}
