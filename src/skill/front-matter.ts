import { hiddenCause } from "../config/index.js";
import type { Remark } from "./problems.js";
import { type Fields, parseFields } from "./yaml-fields.js";

/** @limit Front matter that is read leniently */
const MAX_RECOVERED_CHARACTERS = 16 * 1024;
const FENCE = /^---[ \t]*$/;

export interface Markdown {
  fields: Fields;
  body: string;
}

/** A block scalar, a JSON value or a structure left open: guessing at these would hide a real mistake. */
const NOT_PROSE = /^([|>]|\{(?!\{)|\[[^\]]*$|"[^"]*$|'[^']*$)/;

/** Quotes the value of a `key: value` that does not parse alone. The number of lines stays the same. */
function requote(entry: string): string {
  const [, key, rest] = /^( *[\w-]+):(\s.*)$/s.exec(entry) ?? [];
  if (!key || !rest || parseFields(entry, "", [])) return entry;
  const lines = rest.split("\n").map((line) => line.trim());
  if (lines[0] === "" && key !== "description") {
    return `${key}:${rest.split(/^/m).map(requote).join("")}`;
  }
  const value = lines.filter(Boolean).join(" ");
  if (NOT_PROSE.test(value)) return entry;
  const text = /^(["']).*\1$/.test(value) ? value.slice(1, -1) : value;
  return `${key}: ${JSON.stringify(text)}${"\n".repeat(lines.length - 1)}`;
}

function parseLeniently(
  yaml: string,
  file: string,
  remarks: Remark[],
  firstLine: number,
): Fields | undefined {
  const earlier = remarks.length;
  const asWritten = parseFields(yaml, file, remarks, firstLine);
  if (asWritten || yaml.length > MAX_RECOVERED_CHARACTERS) return asWritten;
  // The second attempt reports whatever is still wrong.
  remarks.splice(earlier);
  const written = yaml.split(/^(?=[\w-]+:\s|#)/m);
  const mended = written.map(requote);
  const fields = parseFields(mended.join(""), file, remarks, firstLine);
  for (const entry of written.filter((text, index) => text !== mended[index])) {
    const key = entry.slice(0, entry.indexOf(":"));
    const advice = hiddenCause(entry) ?? "put it in quotes";
    fields?.remark("warning", [key], `${key} is not valid YAML and was read as text; ${advice}`);
  }
  return fields;
}

/** The first block between `---` lines, if it has a skill's fields and is no example inside a code block. */
function findLateFrontMatter(lines: string[]): { line: number; followsComments: boolean } | undefined {
  const line = lines.findIndex((each) => FENCE.test(each));
  const end = lines.findIndex((each, index) => index > line && FENCE.test(each));
  if (end < 0 || !/^([\w-]+:|#)/.test(lines[line + 1] ?? "")) return undefined;
  const above = lines.slice(0, line).join("\n");
  const hasFields = lines.slice(line, end).some((each) => /^(name|description):/.test(each));
  if (!hasFields || /^(```|~~~)/m.test(above)) return undefined;
  const followsComments =
    above.length <= MAX_RECOVERED_CHARACTERS && above.replace(/<!--[\s\S]*?-->|^#.*/gm, "").trim() === "";
  return { line, followsComments };
}

/**
 * `SKILL.md` is the [Agent Skills](https://agentskills.io/specification) format: YAML front matter, then
 * Markdown. Loading is lenient, so `description: Use when: it rains` is read as text, with a warning. An
 * unclosed bracket or quote, or a repeated key, is an error. `cordon validate` also lists each departure from
 * the specification.
 */
export function parseMarkdown(text: string, file: string, remarks: Remark[]): Markdown | undefined {
  const fail = (line: number, message: string) => void remarks.push({ level: "error", file, line, message });
  const lines = text.split("\n");
  const first = lines.findIndex((line) => line.trim() !== "");
  if (first < 0) return fail(1, "the file is empty");
  const late = FENCE.test(lines[first] ?? "") ? undefined : findLateFrontMatter(lines);
  const open = late?.followsComments ? late.line : first;
  if (late && !late.followsComments) {
    const message =
      "this looks like front matter, but text comes before it, so it is not read; move it to the top";
    remarks.push({ level: "warning", file, line: late.line + 1, message });
  }
  const fenced = FENCE.test(lines[open] ?? "");
  const close = fenced ? lines.findIndex((line, index) => index > open && FENCE.test(line)) : -1;
  if (fenced && close < 0) return fail(open + 1, "the front matter has no closing `---` line");
  if (fenced && open > 0) {
    remarks.push({ level: "style", file, line: 1, message: "the front matter must start on the first line" });
  }
  const yaml = fenced ? `${lines.slice(open + 1, close).join("\n")}\n` : "";
  const fields = parseLeniently(yaml, file, remarks, fenced ? open + 2 : 1);
  const body = lines.slice(close + 1).join("\n");
  return fields && { fields, body: body.replace(/^\n+/, "") };
}
