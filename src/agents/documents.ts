// Reads and edits the JSON and TOML of agent programs by place: keys joined by dots, where `*` stands for any key.
import JSON5 from "json5";
import { stringify as formatToml, parse as parseToml } from "smol-toml";
import { orUndefined } from "../errors.js";
import { parseJson, stringifyJson } from "../json.js";
import { isRecord } from "../skill/index.js";

export type Document = Record<string, unknown>;

/** One value that a place names. `keys` lead to it, and `star` is what the first `*` stood for. */
export interface Found {
  keys: string[];
  value: unknown;
  star?: string;
}

const isToml = (file: string): boolean => file.endsWith(".toml");

export function parseDocument(file: string, text: string): Document {
  if (text.trim() === "") return {};
  const value: unknown = isToml(file)
    ? parseToml(text, { integersAsBigInt: true })
    : (orUndefined(() => parseJson(text)) ?? JSON5.parse(text));
  if (!isRecord(value)) throw new Error("it holds no object");
  return value;
}

/** Whole numbers in TOML are read as bigints, so a plain number is one that was written as a float. */
export const formatDocument = (file: string, document: Document): string =>
  `${isToml(file) ? formatToml(document, { numbersAsFloat: true }) : stringifyJson(document, 2)}\n`;

const entriesOf = (value: unknown): [string, unknown][] =>
  isRecord(value) || Array.isArray(value) ? Object.entries(value) : [];

export function findAll(document: unknown, place: string): Found[] {
  let found: Found[] = [{ keys: [], value: document }];
  for (const step of place.split("."))
    found = found.flatMap(({ keys, value, star }) =>
      entriesOf(value)
        .filter(([key]) => step === "*" || key === step)
        .map(([key, inner]) => ({
          keys: [...keys, key],
          value: inner,
          star: star ?? (step === "*" ? key : undefined),
        })),
    );
  return found;
}

export function textAt(document: unknown, place: string | undefined): string | undefined {
  const value = place && findAll(document, place)[0]?.value;
  return typeof value === "string" && value !== "" ? value : undefined;
}

/** Makes the objects on the way. `undefined` removes the value. */
export function setAt(document: Document, [key, ...rest]: string[], value: unknown): void {
  if (key === undefined || key === "__proto__") return;
  if (rest.length > 0) {
    const inner = Object.hasOwn(document, key) ? document[key] : undefined;
    const isObject = typeof inner === "object" && inner !== null;
    if (!isObject && value === undefined) return;
    if (!isObject) document[key] = {};
    setAt(document[key] as Document, rest, value);
  } else if (value === undefined) delete document[key];
  else document[key] = value;
}

/** Changes the values that are there, and tells whether there were any. */
export function replaceAll(document: Document, place: string, value: unknown): boolean {
  const found = findAll(document, place);
  for (const { keys } of found) setAt(document, keys, value);
  return found.length > 0;
}
