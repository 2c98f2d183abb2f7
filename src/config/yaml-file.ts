import { hash } from "node:crypto";
import { statSync } from "node:fs";
import { LRUCache } from "lru-cache";
import type { Document } from "yaml";
import type * as z from "zod";
import { CordonError, type ErrorCode, messageOf, systemCodeOf } from "../errors.js";
import { readBoundedFile } from "./read-bounded.js";
import { readAsMeant, type ValueKinds, withHiddenCause } from "./yaml-values.js";

/** @limit A settings, rules or agent file */
const DEFAULT_MAX_BYTES = 65_536;
const MAX_REPORTED_PROBLEMS = 20;

interface YamlFile<T> {
  value: T;
  /** Of the very bytes that gave `value`, in hex. */
  sha256: string;
  /** About values that can be read in two ways. */
  warnings: string[];
  /** The line of a key, or of its nearest parent that is present. */
  lineOf(path: readonly PropertyKey[]): number;
}

const MAX_REMEMBERED_FILES = 32;

/** A long-lived host reads its few settings files for every call, and parses one only when it has changed. */
const latest = new LRUCache<string, { bytes: Buffer; schema: unknown; read: YamlFile<unknown> }>({
  max: MAX_REMEMBERED_FILES,
});

interface Reading extends ValueKinds {
  code?: ErrorCode;
  maxBytes?: number;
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
  { code = "INVALID_SETTINGS", maxBytes = DEFAULT_MAX_BYTES, ...kinds }: Reading = {},
): Promise<YamlFile<T> | undefined> {
  const invalid = (problems: Problem[]) => invalidFile(code, file, problems);
  const attempt = <R>(step: () => R): R => {
    try {
      return step();
    } catch (error) {
      throw invalid([{ message: messageOf(error) }]);
    }
  };
  const bytes = attempt(() => readIfPresent(file, maxBytes));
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
    throw invalid(problems);
  }

  const doubts = readAsMeant(yaml, document, text, kinds);
  const losses = doubts.filter(({ losesData }) => losesData);
  if (losses.length > 0)
    throw invalid(losses.map(({ offset, message }) => ({ line: lineAt(offset), message })));
  const warnings = doubts
    .slice(0, MAX_REPORTED_PROBLEMS)
    .map(({ offset, message }) => `${file}:${lineAt(offset)}: ${message}.`);
  const lineOf = (path: readonly PropertyKey[]) => lineAt(offsetOf(yaml, document, path));
  const result = schema.safeParse(attempt(() => document.toJS()) ?? {});
  if (!result.success) {
    const problems = result.error.issues.flatMap(splitIssue).map(({ path, message }) => ({
      line: lineOf(path),
      message: path.length > 0 ? `${path.join(".")}: ${message}` : message,
    }));
    throw invalid(problems);
  }
  const read = { value: result.data, sha256: hash("sha256", bytes), warnings, lineOf };
  latest.set(file, { bytes, schema, read });
  return read;
}

function readIfPresent(file: string, maxBytes: number): Buffer | undefined {
  try {
    // Most of these files do not exist, and an exception is slow.
    return statSync(file, { throwIfNoEntry: false }) && readBoundedFile(file, maxBytes);
  } catch (error) {
    if (["ENOENT", "ENOTDIR"].includes(systemCodeOf(error) ?? "")) return undefined;
    throw error;
  }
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
