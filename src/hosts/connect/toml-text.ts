// Edits of a TOML file that leave the rest of the text, comments included, as it is.

import { isDeepStrictEqual } from "node:util";
import { parse as parseToml } from "smol-toml";
import { isRecord } from "../../api/early.js";
import { parseJson, stringifyJson } from "../../json.js";

/** A table's header and its lines, without the comments before the next one. */
const TABLE = /^[ \t]*(\[[^[].*)\n?(?:(?:[ \t]*(?:#.*)?\n)*[ \t]*[^\s#[].*\n?)*/gm;

const plain = (text: string): unknown =>
  parseJson(stringifyJson(parseToml(text, { integersAsBigInt: "asNeeded" })));

export const tomlAt = (text: string, path: string[]): unknown =>
  path.reduce((value, key) => (isRecord(value) ? value[key] : undefined), plain(text));

/** Without the value at `path`, and without the tables that held nothing else. */
function without(value: unknown, [key, ...below]: string[]): unknown {
  if (key === undefined) return undefined;
  if (!isRecord(value)) return value;
  const entries = Object.entries(value)
    .map(([name, inner]) => [name, name === key ? without(inner, below) : inner])
    .filter(([, inner]) => inner !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

const keyText = (key: string): string => (/^[\w-]+$/.test(key) ? key : JSON.stringify(key));
const pairsOf = (table: object): string[] =>
  Object.entries(table).map(([key, value]) => `${keyText(key)} = ${valueText(value)}`);

function valueText(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(valueText).join(", ")}]`;
  return isRecord(value) ? `{ ${pairsOf(value).join(", ")} }` : stringifyJson(value);
}

function isHeaderOf(header: string, path: string[]): boolean {
  try {
    return tomlAt(header, path) !== undefined;
  } catch {
    // A line inside a string or a list can look like a header.
    return false;
  }
}

/** Sets the table at `path`, or with `undefined` removes it. */
export function setTomlTable(text: string, path: string[], table: object | undefined): string {
  if (isDeepStrictEqual(tomlAt(text, path), table)) return text;
  const name = path.map(keyText).join(".");
  const rest = text
    .replaceAll("\r\n", "\n")
    .replace(TABLE, (whole, header) => (isHeaderOf(header, path) ? "" : whole))
    .trimEnd();
  const parts = [rest, table && [`[${name}]`, ...pairsOf(table)].join("\n")].filter(Boolean);
  const edited = parts
    .map((part) => `${part}\n`)
    .join("\n")
    .replaceAll("\n", text.includes("\r\n") ? "\r\n" : "\n");
  const isRestKept = isDeepStrictEqual(without(plain(edited), path), without(plain(text), path));
  if (isRestKept && isDeepStrictEqual(tomlAt(edited, path), table)) return edited;
  throw new Error(`${name} is not written as a table of its own`);
}
