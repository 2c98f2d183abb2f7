// Receipts and errors as tool results: one JSON object, given both as text and as structured content.

import type { CallToolResult } from "@modelcontextprotocol/server";
import { type Receipt, stdoutIsOutput } from "../api/index.js";
import type { CordonError } from "../errors.js";
import { mapScalars, numberEscapes, stringifyJson } from "../json.js";
import { MCP_LIMITS } from "./limits.js";

/** The MCP library reads and writes JSON itself, and would round long numbers. They pass through it escaped. */
export const ESCAPES = numberEscapes();

/** A client written in JavaScript would round a long integer, and show the model another record's id. */
export const forAnyClient = (value: unknown): unknown =>
  mapScalars(value, (scalar) => (typeof scalar === "bigint" ? String(scalar) : scalar));

export function jsonResult(value: object, isError = false): CallToolResult {
  return {
    content: [{ type: "text", text: stringifyJson(value) }],
    structuredContent: forAnyClient(value),
    isError,
  };
}

/** Keeps both ends, since a failure is usually explained last. */
export function cut(text: string): string {
  const most = MCP_LIMITS.outputCharacters;
  if (text.length <= most) return text;
  const note = `\n[Cordon cut ${text.length - most} of ${text.length} characters here. Ask for less, or have it written to a file.]\n`;
  // Buffer mends a surrogate pair that was cut in two.
  return Buffer.from(text.slice(0, most / 2) + note + text.slice(-most / 2)).toString();
}

/** A value that is too long becomes the cut text of its JSON. */
export function cutValue(value: unknown): unknown {
  const text = typeof value === "string" ? value : (stringifyJson(value) ?? "");
  return text.length <= MCP_LIMITS.outputCharacters ? value : cut(text);
}

export function cutList<T>(items: T[]): (T | string)[] {
  const more = items.length - MCP_LIMITS.listItems;
  return more > 0 ? [...items.slice(0, MCP_LIMITS.listItems), `[Cordon cut ${more} more.]`] : items;
}

/** What a receipt says besides the result, where it says anything. */
export function remarksOf(receipt: Receipt): Record<string, unknown> {
  const { changes, held, discarded, denials, warnings, asked = [] } = receipt;
  const lists = Object.entries<unknown[]>({ changes, held, discarded, denials, asked, warnings });
  return Object.fromEntries(
    lists.flatMap(([key, items]) => (items.length > 0 ? [[key, cutList(items)]] : [])),
  );
}

/**
 * A run's result is one JSON object, as text and as structured content: `ok`, `id`, `exitCode` and `output`,
 * with `stdout`, `stderr`, `changes`, `held`, `denials`, `warnings`, `charge` and `error` where there are
 * any. They mean what they do in a [receipt](log.md#receipts).
 */
export function receiptResult(receipt: Receipt): CallToolResult {
  const { ok, id, tool, exitCode, output, stdout, stderr, changes, applied, error } = receipt;
  const body = {
    ok,
    id,
    exitCode,
    ...(tool !== null && { output: cutValue(output) }),
    ...(stdout !== "" && !(output !== null && stdoutIsOutput(receipt)) && { stdout: cut(stdout) }),
    ...(stderr !== "" && { stderr: cut(stderr) }),
    ...remarksOf(receipt),
    ...(changes.length > 0 && { applied }),
    ...(receipt.serving && { serving: receipt.serving }),
    ...(receipt.joined && { joined: receipt.joined }),
    ...(receipt.charge && { charge: receipt.charge }),
    ...(error && { error }),
  };
  return jsonResult(body, !ok);
}

export function errorResult(error: CordonError, more: object = {}): CallToolResult {
  const critical = error.code === "CRITICAL_FINDING" && { has_critical: true, requires_confirmation: false };
  return jsonResult({ ok: false, ...critical, ...more, error: error.toJSON() }, true);
}
