import { hash } from "node:crypto";
import { closeSync, constants, fstatSync, openSync, readFileSync, statSync } from "node:fs";
import type { Document } from "yaml";
import type * as z from "zod";
import { CordonError, type ErrorCode, messageOf, systemCodeOf } from "../errors.js";
import { withHiddenCause } from "./hidden-causes.js";

const DEFAULT_MAX_BYTES = 65_536;
const MAX_REPORTED_PROBLEMS = 20;

export interface YamlFile<T> {
  value: T;
  /** Of the very bytes that gave `value`, in hex. */
  sha256: string;
  /** The line of a key, or of its nearest parent that is present. */
  lineOf(path: readonly PropertyKey[]): number;
}

/** A long-lived host reads its few settings files for every call, and parses one only when it has changed. */
const latest = new Map<string, { bytes: Buffer; schema: unknown; read: YamlFile<unknown> }>();
const MAX_REMEMBERED_FILES = 32;

interface Reading {
  code?: ErrorCode;
  maxBytes?: number;
  /** Matches the keys, joined by dots, under which `3.10` or `007` is text and must keep its digits. */
  textAt?: RegExp;
}

interface Problem {
  line?: number;
  message: string;
}

/**
 * Reads and checks a YAML file that a person wrote. A missing file gives undefined, and an empty one
 * counts as `{}`. Anything wrong throws one error with `code`, naming each problem's line.
 */
export async function readYamlFile<T>(
  file: string,
  schema: z.ZodType<T>,
  { code = "INVALID_SETTINGS", maxBytes = DEFAULT_MAX_BYTES, textAt }: Reading = {},
): Promise<YamlFile<T> | undefined> {
  const attempt = <R>(step: () => R): R => {
    try {
      return step();
    } catch (error) {
      throw invalidFile(code, file, [{ message: messageOf(error) }]);
    }
  };
  const bytes = attempt(() => readBounded(file, maxBytes));
  if (!bytes) return undefined;
  const known = latest.get(file);
  if (known?.schema === schema && known.bytes.equals(bytes)) return known.read as YamlFile<T>;
  const text = attempt(() => new TextDecoder("utf-8", { fatal: true }).decode(bytes)).replace(/\r\n?/g, "\n");

  // Bundled, a CommonJS package that is imported lazily has only its default export.
  const { default: yaml } = await import("yaml");
  const lineCounter = new yaml.LineCounter();
  const lineAt = (offset: number) => lineCounter.linePos(offset).line;
  const document = attempt(() =>
    yaml.parseDocument(text, { lineCounter, prettyErrors: false, logLevel: "error" }),
  );
  if (document.errors.length > 0) {
    const lines = text.split("\n");
    const problems = document.errors.map((error) => ({
      line: lineAt(error.pos[0]),
      // The library's own message here is advice for programmers.
      message:
        error.code === "MULTIPLE_DOCS"
          ? "the file holds more than one YAML document"
          : withHiddenCause(error.message, lines[lineAt(error.pos[0]) - 1]),
    }));
    throw invalidFile(code, file, problems);
  }

  if (textAt) keepDigits(yaml, document, textAt);
  const lineOf = (path: readonly PropertyKey[]) => lineAt(offsetOf(yaml, document, path));
  const result = schema.safeParse(attempt(() => document.toJS()) ?? {});
  if (!result.success) {
    const problems = result.error.issues.flatMap(splitIssue).map(({ path, message }) => ({
      line: lineOf(path),
      message: path.length > 0 ? `${path.join(".")}: ${message}` : message,
    }));
    throw invalidFile(code, file, problems);
  }
  const read = { value: result.data, sha256: hash("sha256", bytes), lineOf };
  if (latest.size >= MAX_REMEMBERED_FILES) latest.clear();
  latest.set(file, { bytes, schema, read });
  return read;
}

function readBounded(file: string, maxBytes: number): Buffer | undefined {
  let descriptor: number;
  try {
    // Most of these files do not exist, and an exception is slow.
    if (!statSync(file, { throwIfNoEntry: false })) return undefined;
    // Opening a named pipe would otherwise wait for ever.
    descriptor = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK);
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes(systemCodeOf(error) ?? "")) return undefined;
    throw error;
  }
  try {
    const stats = fstatSync(descriptor);
    if (!stats.isFile()) throw new Error("it is not a regular file");
    if (stats.size > maxBytes) throw new Error(`it is larger than the limit of ${maxBytes} bytes`);
    return readFileSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

function keepDigits(yaml: typeof import("yaml"), document: Document, textAt: RegExp): void {
  yaml.visit(document, {
    Scalar(_, node, parents) {
      if (typeof node.value !== "number" || String(node.value) === node.source) return;
      const keys = parents.filter(yaml.isPair).map(({ key }) => String(key));
      if (textAt.test(keys.join("."))) node.value = node.source;
    },
  });
}

function splitIssue(issue: z.core.$ZodIssue): { path: PropertyKey[]; message: string }[] {
  if (issue.code !== "unrecognized_keys") return [issue];
  return issue.keys.map((key) => ({ path: [...issue.path, key], message: "unknown key" }));
}

function offsetOf(yaml: typeof import("yaml"), document: Document, path: readonly PropertyKey[]): number {
  if (path.length === 0) return document.contents?.range?.[0] ?? 0;
  const parent = document.getIn(path.slice(0, -1), true);
  const step = path.at(-1);
  const node = yaml.isMap(parent)
    ? parent.items.find(({ key }) => String(key) === step)?.key
    : document.getIn(path, true);
  return (yaml.isNode(node) ? node.range?.[0] : undefined) ?? offsetOf(yaml, document, path.slice(0, -1));
}

function invalidFile(code: ErrorCode, file: string, all: Problem[]): CordonError {
  const problems = all.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0)).slice(0, MAX_REPORTED_PROBLEMS);
  const lines = problems.map(({ line, message }) => `${file}${line ? `:${line}` : ""}: ${message}`);
  if (all.length > problems.length) lines.push(`and ${all.length - problems.length} more`);
  return new CordonError(code, lines.join("\n"), { fix: `Correct ${file}.`, details: { file, problems } });
}
