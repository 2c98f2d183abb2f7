// Reads an agent program's JSON or JSON5 settings. An edit leaves the rest of the text, comments included, as it is.

import { isDeepStrictEqual } from "node:util";
import JSON5 from "json5";
import { applyEdits, modify } from "jsonc-parser";
import { isRecord } from "../../api/early.js";
import { mayHoldLongNumber, numberEscapes } from "../../json.js";
import { readSettingsText, unreadable } from "./settings-file.js";

export type JsonPath = (string | number)[];

function parseJson5(text: string): unknown {
  const value: unknown = JSON5.parse(text.trim() || "{}");
  if (!mayHoldLongNumber(text)) return value;
  const { escapeText, restore } = numberEscapes();
  return restore(
    JSON5.parse(text.replace(JSON5_TOKEN, (token) => (/^-?\d/.test(token) ? escapeText(token) : token))),
  );
}

export function jsonAt(text: string, path: JsonPath): unknown {
  let value = parseJson5(text);
  for (const [depth, key] of path.entries()) {
    if (value === undefined) return undefined;
    if (!isRecord(value))
      throw new Error(`${path.slice(0, depth).join(".") || "its content"} is not an object`);
    value = value[key];
  }
  return value;
}

const JSON5_TOKEN =
  /\/\/.*|\/\*[\s\S]*?\*\/|"(?:[^"\\]|\\[\s\S])*"|('(?:[^'\\]|\\[\s\S])*')|([\p{L}_$][\p{L}\p{N}_$]*)(?=\s*:)|[\w.+-]+/gu;

/** JSON5's bare keys and single quotes in their JSON spelling, which is what the editor can follow. */
const withJsonQuotes = (text: string): string =>
  text.replace(JSON5_TOKEN, (token, single, key) =>
    single || key ? JSON.stringify(key ?? JSON5.parse(single)) : token,
  );

/** Sets a value, or with `undefined` removes it. A number at the path's end is a place in a list. */
export function setJson(text: string, path: JsonPath, value: unknown): string {
  const source = withJsonQuotes(text.trim() === "" ? "{}\n" : text);
  const indent = /^[ \t]+/m.exec(source)?.[0] ?? "  ";
  const formattingOptions = {
    insertSpaces: indent[0] === " ",
    tabSize: indent[0] === " " ? indent.length : 4,
  };
  const escapes = numberEscapes();
  const edits = modify(source, path, escapes.escape(value), { formattingOptions });
  const edited = escapes.restoreText(applyEdits(source, edits));
  // With a repeated key, the editor and the host would each take a different one.
  if (typeof path.at(-1) === "string" && !isDeepStrictEqual(jsonAt(edited, path), value))
    throw new Error(`${path.join(".")} cannot be set; look for a repeated key`);
  return edited;
}

/** Removes a value, and then the objects that held nothing else. */
export function dropJson(text: string, path: JsonPath): string {
  if (path.length === 0 || jsonAt(text, path) === undefined) return text;
  const edited = setJson(text, path, undefined);
  const parent = path.slice(0, -1);
  return isDeepStrictEqual(jsonAt(edited, parent), {}) ? dropJson(edited, parent) : edited;
}

/** Sets a value unless it is there already. */
export const putJson = (text: string, path: JsonPath, value: unknown): string =>
  isDeepStrictEqual(jsonAt(text, path), value) ? text : setJson(text, path, value);

/** A file that does not parse throws, because the rules in it are then unknown. An absent file is empty. */
export function readJsonFile(path: string): unknown {
  const text = readSettingsText(path);
  try {
    return parseJson5(text);
  } catch (error) {
    throw unreadable(path, error);
  }
}

/** `path` is keys with dots between them. Unlike `jsonAt`, this takes a value of another type for an absent one. */
export const settingIn = (values: unknown, path: string): unknown =>
  path.split(".").reduce((value, key) => (isRecord(value) ? value[key] : undefined), values);

/** A file or a flag from which an agent program takes settings. */
export interface SettingsSource {
  name: string;
  values: unknown;
}

export const readSource = (file: string): SettingsSource => ({ name: file, values: readJsonFile(file) });

/** Each source that has the setting, with its value there. */
export const sourcesWith = <Source extends SettingsSource>(sources: Source[], path: string) =>
  sources
    .map((source) => ({ ...source, value: settingIn(source.values, path) }))
    .filter(({ value }) => value !== undefined);

/** The strings in a setting that may be one string or a list. */
export const stringsIn = (value: unknown): string[] =>
  [value].flat().filter((item) => typeof item === "string");
