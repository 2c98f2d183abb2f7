import { hash } from "node:crypto";
import { jsonEscape } from "../../audit/index.js";
import { stringifyJson } from "../../json.js";
import { isRecord } from "../../skill/index.js";
import type { Entry } from "./entries.js";

/** JSON as Python writes it with sorted keys, so that a change staged by Network-AI still finds its base. */
function canonical(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonical).join(", ")}]`;
  if (isRecord(value)) {
    return `{${Object.keys(value)
      .sort()
      .map((key) => `${canonical(key)}: ${canonical(value[key])}`)
      .join(", ")}}`;
  }
  return stringifyJson(value).replace(/[^ -~]/g, jsonEscape);
}

export const entryHash = (entry: Entry): string => hash("sha256", canonical(entry)).slice(0, 16);
