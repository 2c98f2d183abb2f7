// Everything the command prints passes through here, because much of it is a skill's own text.

import { styleText } from "node:util";
import { systemCodeOf } from "../errors.js";
import { stringifyJson } from "../json.js";
import { invocation } from "./invocation.js";

/** Control characters, and the invisible ones that reorder or hide text. Joiners stay: emoji need them. */
const UNSAFE = /[\p{Cc}\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}]/gu;

const escaped = (character: string): string =>
  character
    .split("")
    .map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)
    .join("");

/** Text that must stay on its line, such as a name or a path. */
export const inline = (text: string): string =>
  text.replace(UNSAFE, (c) => (c === "\n" ? "\\n" : escaped(c)));

/** Text of several lines, indented so that it cannot pass for Cordon's own. */
export const block = (text: string, indent = "  "): string =>
  text
    .trimEnd()
    .split(/\r?\n/)
    .map((line) => indent + inline(line.replaceAll("\t", "    ")))
    .join("\n");

/** JSON that is safe to show. The escapes are JSON's own, so it parses to the same value. */
export const json = (value: unknown): string =>
  stringifyJson(value ?? null, 2).replace(UNSAFE, (c) => (c === "\n" ? c : escaped(c)));

export function paint(style: "bold" | "dim" | "red" | "green" | "yellow", text: string): string {
  const plain = process.env.NO_COLOR || !invocation().stdout.isTTY || !invocation().stderr.isTTY;
  return plain ? text : styleText(style, text);
}

/** Lines in columns. Cells are escaped here. */
export function table(rows: string[][], indent = ""): string[] {
  const cells = rows.map((row) => row.map(inline));
  const width = (column: number): number =>
    cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0);
  const widths = (cells[0] ?? []).map((_, column) => width(column));
  return cells.map((row) =>
    (indent + row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  ")).trimEnd(),
  );
}

const joined = (lines: string[]): string => lines.map((line) => `${line}\n`).join("");

/** The command's result. */
export function print(...lines: string[]): void {
  invocation().stdout.write(joined(lines));
}

/** Messages about it. */
export function tell(...lines: string[]): void {
  invocation().stderr.write(joined(lines));
}

export function warn(warnings: string[]): void {
  tell(...warnings.map((warning) => `${paint("yellow", "warning")} ${inline(warning)}`));
}

export function tellError({ message, fix }: { message: string; fix: string }): void {
  tell(
    `${paint("red", "error")} ${block(message, "      ").trimStart()}`,
    `  ${paint("bold", "fix")} ${inline(fix)}`,
  );
}

/** A reader that has seen enough, such as `head`, is no error. */
export function ignoreClosedReaders(): void {
  for (const stream of [invocation().stdout, invocation().stderr]) {
    stream.on("error", (error) => {
      if (systemCodeOf(error) !== "EPIPE") throw error;
    });
  }
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

/** At most `width` characters, of which the last is an ellipsis if there were more. */
export function clip(text: string, width: number): string {
  const characters = [...text.slice(0, 2 * width + 1)];
  return characters.length > width ? `${characters.slice(0, width - 1).join("")}…` : text;
}

/** The line that ends a list which was cut short. */
export const leftOut = (count: number, indent = ""): string[] =>
  count > 0 ? [`${indent}… and ${count} more; --json lists them all`] : [];

/** Each title beside its first line. A section with no lines is left out. */
export const sectionLines = (sections: Record<string, string[]>): string[] =>
  table(
    Object.entries(sections).flatMap(([title, lines]) =>
      lines.map((line, index) => [index === 0 ? title : "", line]),
    ),
    "  ",
  );

export const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;

/** A length of time in the units that a person would say. */
export function duration(ms: number): string {
  if (ms < 60_000) return seconds(Math.max(ms, 100));
  const [minutes, rest] = [Math.floor(ms / 60_000), Math.floor(ms / 1000) % 60];
  return minutes < 60 ? `${minutes} min ${rest} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
