// Coordination results for people: the same fields as the JSON, as an outline.
import { isCollection, stringifyJson } from "../json.js";
import { inline, json, table } from "./terminal.js";

/** These are documents, whose shape is the point. */
const AS_JSON = ["context.show", "blackboard.snapshot"];
const ONE_LINE: Record<string, string> = {
  "context.init": "Started the project context.",
  "context.update": "Updated the project context.",
  "context.remove": "Removed it from the project context.",
};
/** The error that follows a refusal says these. */
const SAID_BY_ERROR = ["message", "violations", "recommendation", "recommendations"];

function cell(value: unknown): string {
  if (typeof value === "number") return String(Math.round(value * 100) / 100);
  if (typeof value === "boolean") return value ? "yes" : "no";
  return isCollection(value) ? stringifyJson(value) : String(value ?? "-");
}

function outline(value: object, indent: string): string[] {
  if (Array.isArray(value)) {
    if (!isCollection(value[0])) return value.map((item) => indent + inline(cell(item)));
    const columns = Object.keys(value[0]);
    return table([columns, ...value.map((row) => columns.map((column) => cell(row[column])))], indent);
  }
  return Object.entries(value).flatMap(([name, item]) => {
    const label = `${indent}${inline(name)}:`;
    // A blackboard value is the user's own, and is shown exactly.
    if (name === "value") return `${label} ${inline(stringifyJson(item))}`;
    if (!isCollection(item))
      return item === null || item === undefined ? [] : `${label} ${inline(cell(item))}`;
    const lines = outline(item, `${indent}  `);
    return lines.length > 0 ? [label, ...lines] : [];
  });
}

export function linesFor(operation: string, result: unknown): string[] {
  if (!isCollection(result)) return [];
  if (AS_JSON.includes(operation)) return [json(result)];
  if (ONE_LINE[operation]) return [ONE_LINE[operation]];
  if ("markdown" in result) return String(result.markdown).trimEnd().split("\n").map(inline);
  if (Array.isArray(result)) return outline(result, "");
  return outline(
    Object.fromEntries(Object.entries(result).filter(([name]) => !SAID_BY_ERROR.includes(name))),
    "",
  );
}
