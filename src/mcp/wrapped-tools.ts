// The tools of a skill's own MCP server. Only running the server can say what they are.

import { type CallToolResult, isCallToolResult } from "@modelcontextprotocol/server";
import * as z from "zod";
import { type Api, isAtLeast, type Receipt } from "../api/index.js";
import { isLongNumber, stringifyJson } from "../json.js";
import { MCP_LIMITS } from "./limits.js";
import { cut, cutList, forAnyClient, receiptResult, remarksOf } from "./results.js";

const toolSchema = z.object({
  name: z.string().min(1).max(128),
  description: z.string().default(""),
  // As much as a client checks, since one bad schema would spoil the whole list.
  inputSchema: z.looseObject({
    properties: z.record(z.string(), z.union([z.looseObject({}), z.boolean()])).optional(),
    required: z.array(z.string()).optional(),
  }),
});

export type OfferedTool = Omit<z.output<typeof toolSchema>, "inputSchema"> & {
  inputSchema?: Record<string, unknown>;
};

/** Every key and string, each a paragraph. */
function wordsOf(tool: unknown): string {
  const parts: string[] = [];
  JSON.stringify(tool, (key, value) => {
    parts.push(key, typeof value === "string" ? value : "");
    return isLongNumber(value) ? null : value;
  });
  return parts.filter(Boolean).join("\n\n");
}

/** The skill's digest does not cover what its server says, so that text is scanned before a model sees it. */
export async function vetWrappedTools(
  api: Api,
  { output }: Receipt,
): Promise<{ tools: OfferedTool[]; warnings: string[] }> {
  const listed = z.object({ tools: z.array(z.unknown()) }).parse(output).tools;
  const { wrappedTools: most, outputCharacters } = MCP_LIMITS;
  const tools: OfferedTool[] = [];
  const warnings = listed.length > most ? [`Only its first ${most} tools are offered.`] : [];
  for (const [index, given] of listed.slice(0, most).entries()) {
    const tool = toolSchema.safeParse(given).data;
    const words = wordsOf(tool);
    const usable =
      tool !== undefined && words.length <= outputCharacters && !tools.some(({ name }) => name === tool.name);
    const { findings = [] } = usable ? await api.scanCode("markdown", words) : {};
    const flagged = findings.find(({ severity }) => isAtLeast(severity, "high"));
    if (usable && !flagged) tools.push(tool);
    else
      warnings.push(
        `Its tool number ${index + 1} is left out: ${flagged?.ruleId ?? "malformed, too long or named twice"}.`,
      );
  }
  return { tools, warnings };
}

type Part = CallToolResult["content"][number];

function cutPart(part: Part | string): Part {
  if (typeof part === "string") return { type: "text", text: part };
  if (part.type === "text") return { ...part, text: cut(part.text) };
  if (part.type !== "resource" || !("text" in part.resource)) return part;
  return { ...part, resource: { ...part.resource, text: cut(part.resource.text) } };
}

/** The server's own content, images included, followed by what the receipt adds. */
export function wrappedResult(receipt: Receipt): CallToolResult {
  const { id, ok, output, error } = receipt;
  if (!isCallToolResult(output)) return receiptResult(receipt);
  const content = cutList(output.content).map(cutPart);
  const remarks = { ...remarksOf(receipt), ...(error && { error }) };
  // Some clients show only the structured content, which would hide the remarks.
  if (Object.keys(remarks).length > 0)
    return {
      content: [...content, { type: "text", text: stringifyJson({ id, ...remarks }) }],
      isError: !ok,
    };
  const { structuredContent } = output;
  const fits =
    z.looseObject({}).safeParse(structuredContent).success &&
    stringifyJson(structuredContent).length <= MCP_LIMITS.outputCharacters;
  return { content, ...(fits && { structuredContent: forAnyClient(structuredContent) }), isError: false };
}
