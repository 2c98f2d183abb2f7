// Reads `skill.yaml`: its tools, OpenAPI document or MCP server, and what it asks of the machine.
import * as z from "zod";
import {
  type DeclaredPermissions,
  declaredPermissionsSchema,
  limitsSchema,
  splitWords,
} from "../policy/index.js";
import { readInputSchema, SCHEMA_SPELLINGS } from "./input-schema.js";
import { isRecord } from "./is-record.js";
import { memberName } from "./names.js";
import { quoted } from "./problems.js";
import { REQUIRES_KEYS, readRequirements, textList } from "./requirements.js";
import { locateScript } from "./scripts.js";
import type { Skill, SkillContent, Tool } from "./skill.js";
import { locateFile } from "./source.js";
import {
  checkValue,
  type FieldPath,
  type Fields,
  fieldAt,
  readField,
  requireField,
  spelledAs,
  warnOfUnknownKeys,
  yesOrNo,
} from "./yaml-fields.js";

export const MAX_TOOLS = 500;
export const APPROVAL = ["requires_approval", "requiresApproval", "requires-approval"];
export const TIMEOUT = ["timeout", "timeout_seconds", "timeoutSeconds"];
export const NODE = ["node", "npm", "javascript"];
export const PYTHON = ["python", "pip"];
export const CREDIT_KEYS = ["author", "license", "homepage", "tags", "metadata"];
const ABOUT_KEYS = ["name", "description", "version", ...CREDIT_KEYS];
/** @limit An OpenAPI document */
const MAX_DOCUMENT_MIB = 32;
const MAX_WORDS = 100;

const SOURCE_KEYS = ["tools", "openapi", "mcp"];
const NEED_KEYS = ["permissions", "dependencies", "requires", "os", "sandbox"];
export const MANIFEST_KEYS = [...ABOUT_KEYS, ...SOURCE_KEYS, ...NEED_KEYS];
export const TOOL_KEYS = [
  ...["name", "description", "handler", "category", "sandbox", "reuse", "permissions"],
  ...APPROVAL,
  ...TIMEOUT,
  ...SCHEMA_SPELLINGS,
];

const flag = z.preprocess(yesOrNo, z.boolean());
export const handler = z
  .string()
  .regex(/^[^:]+:[\p{L}_$][\p{L}\p{N}_$]*$/u, "expected file:function, as in main.py:run");

function ignoreSandboxKey(fields: Fields, parent: FieldPath): void {
  const path = [...parent, "sandbox"];
  if ((yesOrNo(fieldAt(fields, path)) ?? true) === true) return;
  const message = "`sandbox` is ignored: a skill cannot turn off or configure its own sandbox";
  fields.remark("warning", path, message);
}

function readHandler(content: SkillContent, fields: Fields, path: FieldPath) {
  const [file, name] = requireField(fields, path, handler)?.split(":") ?? [];
  if (!file) return undefined;
  const script = locateScript(content, file);
  if (typeof script !== "string" && script.language !== "shell") return { ...script, function: name };
  const cause = typeof script === "string" ? script : "is not Python, JavaScript or TypeScript";
  fields.remark("error", path, `the handler ${quoted(file)} ${cause}`);
  return undefined;
}

function readTool(content: SkillContent, fields: Fields, path: FieldPath): Tool | undefined {
  if (!checkValue(fields, path, fieldAt(fields, path), z.looseObject({}))) return undefined;
  warnOfUnknownKeys(fields, path, TOOL_KEYS);
  ignoreSandboxKey(fields, path);
  const misplaced = [...path, "permissions"];
  if (fieldAt(fields, misplaced) !== undefined)
    fields.remark("error", misplaced, "permissions belong to the skill; move them to the top level");
  const name = requireField(fields, [...path, "name"], memberName);
  const description = requireField(fields, [...path, "description"], z.string().trim().min(1));
  const script = readHandler(content, fields, [...path, "handler"]);
  const options = {
    category: readField(fields, [...path, "category"], z.string()) ?? "general",
    inputSchema: readInputSchema(fields, path),
    timeoutSeconds: readField(fields, spelledAs(fields, path, TIMEOUT), limitsSchema.shape.timeoutSeconds),
    requiresApproval: readField(fields, spelledAs(fields, path, APPROVAL), flag) ?? false,
    reuse: readField(fields, [...path, "reuse"], flag) || undefined,
  };
  return name && description && script ? { name, description, ...script, ...options } : undefined;
}

export function readTools(content: SkillContent, fields: Fields): Tool[] {
  if ((fields.values.openapi ?? fields.values.mcp) != null && fields.values.tools == null) return [];
  const list = z.array(z.unknown()).min(1, "expected at least one tool").max(MAX_TOOLS);
  const seen = new Set<unknown>();
  return (requireField(fields, ["tools"], list) ?? []).flatMap((_, index) => {
    const name = fieldAt(fields, ["tools", index, "name"]);
    if (typeof name === "string" && seen.has(name)) {
      fields.remark("error", ["tools", index, "name"], `two tools are named ${quoted(name)}`);
    }
    seen.add(name);
    return readTool(content, fields, ["tools", index]) ?? [];
  });
}

/** What a `skill.yaml` asks of the machine, whether or not it has tools. */
export function readNeeds(fields: Fields): Pick<Skill, "permissions" | "requires" | "dependencies"> {
  warnOfUnknownKeys(fields, [], MANIFEST_KEYS);
  ignoreSandboxKey(fields, []);
  if (isRecord(fields.values.requires)) warnOfUnknownKeys(fields, ["requires"], REQUIRES_KEYS);
  if (readField(fields, ["dependencies"], z.looseObject({}))) {
    warnOfUnknownKeys(fields, ["dependencies"], [...PYTHON, ...NODE]);
  }
  const packages = (keys: string[]) =>
    readField(fields, spelledAs(fields, ["dependencies"], keys), textList) ?? [];
  return {
    // A server is a tool, not an agent's command, so with nothing declared it gets the baseline.
    permissions: readPermissions(fields) ?? (fields.values.mcp == null ? undefined : {}),
    requires: readRequirements(fields, [], "error"),
    dependencies: { python: packages(PYTHON), node: packages(NODE) },
  };
}

function readMap(fields: Fields, path: FieldPath, written: unknown): DeclaredPermissions | undefined {
  const map = isRecord(written) ? { ...written } : written;
  for (const key of ["network", "execute"]) if (isRecord(map) && key in map) map[key] = yesOrNo(map[key]);
  return checkValue(fields, path, map, declaredPermissionsSchema);
}

/** Reads `permissions`, a map or a list of maps. Every fault in it is an error. */
function readPermissions(fields: Fields): DeclaredPermissions | undefined {
  const written = fields.values.permissions;
  if (written === undefined) return undefined;
  // An empty block declares that nothing is needed, which is narrower than declaring nothing.
  if (!Array.isArray(written)) return readMap(fields, ["permissions"], written ?? {});
  const merged: DeclaredPermissions = {};
  for (const [index, entry] of written.entries()) {
    const part = readMap(fields, ["permissions", index], entry) ?? {};
    for (const key of Object.keys(part).filter((key) => key in merged)) {
      fields.remark("error", ["permissions", index], `permissions: ${quoted(key)} is given twice`);
    }
    Object.assign(merged, part);
  }
  return merged;
}

export const openApiSourceSchema = z.lazy(() =>
  z.strictObject({
    /** An OpenAPI 3 or Swagger 2 file, in JSON or YAML. */
    file: z
      .string()
      .refine((file) => !/^\w+:\/\//.test(file), "expected a file in the skill; save the document there"),
    /** The API's address. Default: the document's first server. */
    server: z.url({ protocol: /^https?$/, error: "expected an http or https address" }).optional(),
  }),
);

/** Reads `openapi: FILE` or `openapi: {file, server}`. The document itself is not opened here. */
export function readOpenApiSource(content: SkillContent, fields: Fields): Skill["openapi"] {
  const written = fields.values.openapi;
  if (written == null) return undefined;
  const map = typeof written === "string" ? { file: written } : written;
  const source = checkValue(fields, ["openapi"], map, openApiSourceSchema);
  if (!source) return undefined;
  const file = locateFile(content, source.file);
  if (typeof file !== "string" && file.size <= MAX_DOCUMENT_MIB * 2 ** 20)
    return { ...source, file: file.path };
  const cause = typeof file === "string" ? file : `is over the limit of ${MAX_DOCUMENT_MIB} MiB`;
  fields.remark("error", ["openapi"], `the OpenAPI document ${quoted(source.file)} ${cause}`);
  return undefined;
}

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
  const map = isRecord(written) ? written : { command: written };
  const source = checkValue(fields, ["mcp"], map, mcpSourceSchema);
  return source && { command: [...source.command, ...(source.args ?? [])] };
}
