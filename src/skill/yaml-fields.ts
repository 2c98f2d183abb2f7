// Parses a skill's YAML within bounds, and reads its fields so that each fault is reported at its line.

import {
  type Alias,
  type Document,
  isAlias,
  isCollection,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  visit,
} from "yaml";
import type * as z from "zod";
import { readAsMeant, type ValueKinds, withHiddenCause } from "../config/index.js";
import { messageOf } from "../errors.js";
import { isRecord } from "./is-record.js";
import { type Level, quoted, type Remark } from "./problems.js";

/** @limit A manifest's YAML */
const MAX_YAML_CHARACTERS = 256 * 1024;
const MAX_SYNTAX_ERRORS = 10;
/** @limit Aliases in it */
const MAX_ALIASES = 100;
/** @limit Levels in it */
const MAX_DEPTH = 64;
/** @limit Entries in one of its lists or maps */
const MAX_ENTRIES = 1000;
/** @limit Its values, with aliases expanded */
const MAX_EXPANDED_VALUES = 100_000;
/** @limit Its text, with aliases expanded */
const MAX_EXPANDED_CHARACTERS = 1024 * 1024;

const VALUE_KINDS: ValueKinds = {
  textAt: /^(name|description|(metadata\.)?version|(mcp|dependencies)(\..*)?)$/,
  proseAt:
    /(^|\.)(description|short-description|summary|title)$|^(when[-_]to[-_]use|argument-hint|template|prompt|content)$/,
  dataAt: /^(tools|metadata)\./,
};

/** These are text even where YAML reads `2` or `true`. */
const TEXT_FIELDS = [["name"], ["description"], ["version"], ["metadata", "version"]];

export type FieldPath = readonly PropertyKey[];

/** A YAML map that can pin a remark to the line of any of its fields. */
export interface Fields {
  values: Record<string, unknown>;
  remark(level: Level, path: FieldPath, message: string): void;
}

/** Where the field starts or, when it is missing, its nearest parent. */
function offsetOf(document: Document, path: FieldPath): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const step of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => String(key) === String(step)) : undefined;
    const start = isSeq(node) ? node.items[Number(step)] : pair?.key;
    if (!isNode(start)) break;
    offset = start.range?.[0] ?? offset;
    node = pair ? pair.value : start;
  }
  return offset;
}

function valuesOf(document: Document): Record<string, unknown> {
  for (const path of TEXT_FIELDS) {
    const node = document.getIn(path, true);
    if (isScalar(node) && ["number", "boolean"].includes(typeof node.value)) node.value = node.source;
  }
  const values: unknown = document.toJS({ maxAliasCount: -1 }) ?? {};
  if (!isRecord(values)) throw new Error("expected `key: value` lines");
  return values;
}

/** The parser makes an Error for each fault, and a malformed file has so many that their stack traces take seconds. */
function parseYaml(text: string, lineCounter: LineCounter): Document {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return parseDocument(text, {
      lineCounter,
      prettyErrors: false,
      logLevel: "error",
      merge: true,
      uniqueKeys: false,
      resolveKnownTags: false,
    });
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

/** Parses YAML that begins on `firstLine` of `file`. What stops it is recorded as errors. */
export function parseFields(
  text: string,
  file: string,
  remarks: Remark[],
  firstLine = 1,
): Fields | undefined {
  const fail = (message: string, line = firstLine) =>
    void remarks.push({ level: "error", file, line, message: `invalid YAML: ${message}` });
  if (text.length > MAX_YAML_CHARACTERS) return fail(`over the limit of ${MAX_YAML_CHARACTERS} characters`);
  const lineCounter = new LineCounter();
  const lastOffset = Math.max(text.trimEnd().length - 1, 0);
  const lineAt = (offset: number) => firstLine - 1 + lineCounter.linePos(Math.min(offset, lastOffset)).line;
  try {
    const document = parseYaml(text, lineCounter);
    for (const error of document.errors.slice(0, MAX_SYNTAX_ERRORS)) {
      const line = lineAt(error.pos[0]);
      fail(withHiddenCause(error.message, text.split("\n")[line - firstLine]), line);
    }
    if (document.errors.length > 0) return undefined;
    const fault = findStructureFault(document);
    if (fault) return fail(fault.message, lineAt(fault.offset));
    const doubts = readAsMeant({ visit, isPair, isMap }, document, text, VALUE_KINDS);
    for (const { offset, message } of doubts.slice(0, MAX_SYNTAX_ERRORS))
      remarks.push({ level: "warning", file, line: lineAt(offset), message });
    return {
      values: valuesOf(document),
      remark: (level, path, message) =>
        remarks.push({ level, file, line: lineAt(offsetOf(document, path)), message }),
    };
  } catch (error) {
    return fail(messageOf(error));
  }
}

function fieldName(path: FieldPath): string {
  return path
    .map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step)}`))
    .join("")
    .replace(/^\./, "");
}

/** A union says only "Invalid input"; the branch that got furthest says why. */
function causesOf(issue: z.core.$ZodIssue): { path: FieldPath; message: string }[] {
  const { path } = issue;
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((key) => ({ path: [...path, key], message: "unknown key" }));
  }
  if (issue.code === "invalid_key") return issue.issues.map(({ message }) => ({ path, message }));
  if (issue.code !== "invalid_union")
    return [{ path, message: issue.message.replace("Invalid input: ", "") }];
  const deeper = issue.errors.flat().filter((inner) => inner.path.length > 0);
  if (deeper.length > 0) {
    return deeper.flatMap(causesOf).map((cause) => ({ ...cause, path: [...path, ...cause.path] }));
  }
  const kinds = issue.errors.flat().flatMap((inner) => ("expected" in inner ? [inner.expected] : []));
  return [{ path, message: kinds.length > 0 ? `expected ${kinds.join(" or ")}` : issue.message }];
}

export function fieldAt(fields: Fields, path: FieldPath): unknown {
  return path.reduce<unknown>(
    (value, step) => (value ? Reflect.get(Object(value), step) : undefined),
    fields.values,
  );
}

/** Checks a value against a schema, remarking on each fault at the line of the field at `path`. */
export function checkValue<T>(
  fields: Fields,
  path: FieldPath,
  value: unknown,
  schema: z.ZodType<T>,
  level: Level = "error",
): T | undefined {
  const result = schema.safeParse(value);
  for (const cause of result.error?.issues.flatMap(causesOf) ?? []) {
    const at = [...path, ...cause.path];
    fields.remark(level, at, `${fieldName(at)}: ${cause.message}`);
  }
  return result.data;
}

/** An optional field. One left empty counts as absent. */
export function readField<T>(
  fields: Fields,
  path: FieldPath,
  schema: z.ZodType<T>,
  level?: Level,
): T | undefined {
  const value = fieldAt(fields, path);
  return value === undefined || value === null ? undefined : checkValue(fields, path, value, schema, level);
}

export function requireField<T>(fields: Fields, path: FieldPath, schema: z.ZodType<T>): T | undefined {
  if (fieldAt(fields, path) == null) fields.remark("error", path, `${fieldName(path)} is missing`);
  return readField(fields, path, schema);
}

/** The path of a field that has several spellings. Two at once are an error, since one would be lost. */
export function spelledAs(fields: Fields, parent: FieldPath, spellings: readonly string[]): FieldPath {
  const [first, second] = spellings.filter((key) => fieldAt(fields, [...parent, key]) !== undefined);
  if (second) fields.remark("error", [...parent, second], `${first} and ${second} mean the same; keep one`);
  return [...parent, first ?? String(spellings[0])];
}

export function warnOfUnknownKeys(fields: Fields, path: FieldPath, known: readonly string[]): void {
  for (const key of Object.keys(fieldAt(fields, path) ?? {})) {
    if (known.includes(key)) continue;
    fields.remark("warning", [...path, key], `unknown key ${quoted(fieldName([...path, key]))}`);
  }
}

/** YAML 1.1, which Python's parser follows, reads these words as booleans. */
export function yesOrNo(value: unknown): unknown {
  if (typeof value !== "string" || !/^(yes|no|on|off)$/i.test(value)) return value;
  return /^(yes|on)$/i.test(value);
}

interface Fault {
  message: string;
  offset: number;
}

/**
 * Walks a document with its aliases expanded, within bounds. The parser's own alias limit misses merge
 * keys and values that contain themselves, and its test for repeated keys takes quadratic time.
 */
function findStructureFault(document: Document): Fault | undefined {
  const targets = new Map<Alias, unknown>();
  let values = 0;
  let characters = 0;

  function check(node: unknown, depth: number): Fault | undefined {
    if (!isNode(node)) return undefined;
    const fault = (message: string, at = node) => ({ message, offset: at.range?.[0] ?? 0 });
    if (isScalar(node)) characters += node.source?.length ?? 0;
    if (++values > MAX_EXPANDED_VALUES || characters > MAX_EXPANDED_CHARACTERS) {
      return fault("too large once its aliases are expanded");
    }
    if (depth > MAX_DEPTH) return fault(`values may nest at most ${MAX_DEPTH} deep`);
    if (isAlias(node)) {
      if (!targets.has(node)) targets.set(node, node.resolve(document));
      if (targets.size > MAX_ALIASES) return fault(`at most ${MAX_ALIASES} aliases are allowed`);
      const target = targets.get(node);
      return target ? check(target, depth) : fault("a value that starts with `*` needs quotes, or an anchor");
    }
    if (!isCollection(node)) return undefined;
    if (node.items.length > MAX_ENTRIES)
      return fault(`a list or map may have at most ${MAX_ENTRIES} entries`);
    const keys = new Set<string>();
    for (const item of node.items) {
      if (isPair(item) && isNode(item.key)) {
        if (!isScalar(item.key))
          return fault("a key must be plain text; put a value with `{{` in quotes", item.key);
        const key = String(typeof item.key.value === "number" ? item.key.source : item.key.value);
        if (keys.has(key)) return fault(`the key ${quoted(key)} is given twice`, item.key);
        keys.add(key);
      }
      const inner = isPair(item)
        ? (check(item.key, depth + 1) ?? check(item.value, depth + 1))
        : check(item, depth + 1);
      if (inner) return inner;
    }
    return undefined;
  }

  return check(document.contents, 0);
}
