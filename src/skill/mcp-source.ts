import * as z from "zod";
import { splitWords } from "../policy/index.js";
import { isRecord } from "./is-record.js";
import type { Skill } from "./skill.js";
import { checkValue, type Fields } from "./yaml-fields.js";

const MAX_WORDS = 100;

const word = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const words = z.lazy(() =>
  z.preprocess(
    (value) => (typeof value === "string" ? (splitWords(value) ?? value) : value),
    z.array(word, "expected a command, as a list of words or as text with its quotes closed").max(MAX_WORDS),
  ),
);
export const mcpSourceSchema = z.lazy(() =>
  z.strictObject({
    command: words.refine(([program]) => Boolean(program), "expected a program"),
    args: words.optional(),
  }),
);

/** Reads `mcp: COMMAND` or `mcp: {command, args}`: a stdio MCP server whose tools are the skill's. */
export function readMcpSource(fields: Fields): Skill["mcp"] {
  const written = fields.values.mcp;
  if (written == null) return undefined;
  const source = checkValue(
    fields,
    ["mcp"],
    isRecord(written) ? written : { command: written },
    mcpSourceSchema,
  );
  return source && { command: [...source.command, ...(source.args ?? [])] };
}
