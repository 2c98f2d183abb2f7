import * as z from "zod";
import { limitsSchema } from "../policy/index.js";
import { readPermissions, yesOrNo } from "./declared-permissions.js";
import { readInputSchema, SCHEMA_SPELLINGS } from "./input-schema.js";
import { isRecord } from "./is-record.js";
import { memberName } from "./names.js";
import { quoted } from "./problems.js";
import { REQUIRES_KEYS, readRequirements, textList } from "./requirements.js";
import { locateScript } from "./scripts.js";
import type { Skill, SkillContent, Tool } from "./skill.js";
import {
  checkValue,
  type FieldPath,
  type Fields,
  readField,
  requireField,
  spelledAs,
  valueAt,
  warnOfUnknownKeys,
} from "./yaml-fields.js";

export const MAX_TOOLS = 500;
export const APPROVAL = ["requires_approval", "requiresApproval", "requires-approval"];
export const TIMEOUT = ["timeout", "timeout_seconds", "timeoutSeconds"];
export const NODE = ["node", "npm", "javascript"];
export const PYTHON = ["python", "pip"];
const ABOUT_KEYS = ["name", "description", "version", "author", "license", "homepage", "tags", "metadata"];
export const MANIFEST_KEYS = [
  ...ABOUT_KEYS,
  "tools",
  "openapi",
  "mcp",
  "permissions",
  "dependencies",
  "requires",
  "os",
  "sandbox",
];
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
  if ((yesOrNo(valueAt(fields, path)) ?? true) === true) return;
  fields.remark(
    "warning",
    path,
    "`sandbox` is ignored: a skill cannot turn off or configure its own sandbox",
  );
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
  if (!checkValue(fields, path, valueAt(fields, path), z.looseObject({}))) return undefined;
  warnOfUnknownKeys(fields, path, TOOL_KEYS);
  ignoreSandboxKey(fields, path);
  if (valueAt(fields, [...path, "permissions"]) !== undefined) {
    fields.remark(
      "error",
      [...path, "permissions"],
      "permissions belong to the skill; move them to the top level",
    );
  }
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
    const name = valueAt(fields, ["tools", index, "name"]);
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
