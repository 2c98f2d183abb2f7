// The whole of `skill.yaml` as one schema, for editors. The loader reads field by field, with the same parts,
// so that it can report every fault and tell warnings from errors.
import * as z from "zod";
import { declaredPermissionsSchema, limitsSchema } from "../policy/index.js";
import { SCHEMA_SPELLINGS } from "./input-schema.js";
import { memberName } from "./names.js";
import { REQUIRES_KEYS, textList } from "./requirements.js";
import {
  APPROVAL,
  handler,
  MANIFEST_KEYS,
  MAX_TOOLS,
  mcpSourceSchema,
  NODE,
  openApiSourceSchema,
  PYTHON,
  TIMEOUT,
  TOOL_KEYS,
} from "./skill-yaml.js";

/** A field that is left empty counts as absent. */
const fields = (keys: string[], schema: z.ZodType, description?: string) =>
  Object.fromEntries(keys.map((key) => [key, schema.nullish().meta({ description })]));

const yesOrNo = z.string().regex(/^([Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$/);
const flag = z.union([z.boolean(), yesOrNo]);
const names = z.union([z.string(), textList]);
/** The loader reads `1.10` as it is written. */
const text = z.union([z.string(), z.number(), z.boolean()]);
const commandLine = z.union([z.string(), mcpSourceSchema.unwrap().shape.command]).nonoptional();

const { network, execute } = declaredPermissionsSchema.unwrap().shape;
const permissions = declaredPermissionsSchema
  .unwrap()
  .extend({
    network: z.union([network, yesOrNo]).optional(),
    execute: z.union([execute, yesOrNo]).optional(),
  })
  .meta({ id: "permissions" });
const input = z.union([z.looseObject({}), z.array(z.looseObject({ name: z.string() }))]);

const tool = z.strictObject({
  ...fields(TOOL_KEYS, z.unknown()),
  name: memberName,
  description: z.string().min(1).describe("What the tool does, for the model that calls it"),
  handler: handler.describe("file:function, in Python, JavaScript or TypeScript"),
  permissions: z.never().optional().describe("Permissions belong to the skill, at the top level"),
  ...fields(["category"], z.string(), "A label. A read_only grant runs only the category `read`"),
  ...fields(["reuse"], flag, "Keep the worker between calls"),
  ...fields(APPROVAL, flag, "Each call needs a person's yes"),
  ...fields(TIMEOUT, limitsSchema.shape.timeoutSeconds, "Seconds"),
  ...fields(SCHEMA_SPELLINGS, input, "JSON Schema for the input, or a map or list of fields"),
});

/** Nothing is required, since a file that only adds permissions may sit beside a `SKILL.md`. */
export const manifestSchema = z.strictObject({
  ...fields(MANIFEST_KEYS, z.unknown()),
  ...fields(["name", "description", "version"], text),
  tools: z.array(tool).min(1).max(MAX_TOOLS).nullish(),
  ...fields(
    ["permissions"],
    z.union([permissions, z.array(permissions)]),
    "What a run may do, once approved",
  ),
  ...fields(
    ["openapi"],
    z.union([z.string(), openApiSourceSchema]),
    "An OpenAPI document in the skill, whose operations become tools",
  ),
  ...fields(
    ["mcp"],
    z.union([
      commandLine,
      mcpSourceSchema.unwrap().extend({ command: commandLine, args: commandLine.optional() }),
    ]),
    "A stdio MCP server to run in the sandbox",
  ),
  ...fields(["dependencies"], z.strictObject(fields([...PYTHON, ...NODE], names)), "Packages to install"),
  ...fields(["requires"], z.strictObject(fields(REQUIRES_KEYS, names)), "What the machine must have"),
  ...fields(["os"], names),
});
