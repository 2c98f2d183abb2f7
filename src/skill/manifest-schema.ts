// The whole of `skill.yaml` as one schema, for editors. The loader reads field by field, with the same parts,
// so that it can report every fault and tell warnings from errors.
import * as z from "zod";
import { declaredPermissionsSchema, limitsSchema } from "../policy/index.js";
import { SCHEMA_SPELLINGS } from "./input-schema.js";
import { memberName } from "./names.js";
import { textList } from "./requirements.js";
import {
  APPROVAL,
  CREDIT_KEYS,
  handler,
  MAX_TOOLS,
  mcpSourceSchema,
  NODE,
  openApiSourceSchema,
  PYTHON,
  TIMEOUT,
} from "./skill-yaml.js";

/** A field that is left empty counts as absent. */
const fields = (keys: string[], schema: z.ZodType, description: string) =>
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
const NO_EFFECT = "Ignored. A skill cannot turn off its own sandbox.";
const input = z.union([z.looseObject({}), z.array(z.looseObject({ name: z.string() }))]);

const tool = z.strictObject({
  name: memberName.describe("The tool's name."),
  description: z.string().min(1).describe("What the tool does, for the model that calls it."),
  handler: handler.describe(
    "`file:function`, in a `.py`, `.js`, `.mjs`, `.cjs` or `.ts` file of the skill. Python gets the input as keyword arguments, and the others as one object.",
  ),
  ...fields(SCHEMA_SPELLINGS, input, "JSON Schema for the input, or a map or list of fields."),
  ...fields(TIMEOUT, limitsSchema.shape.timeoutSeconds, "Seconds for one call. Default: the run's limit."),
  ...fields(APPROVAL, flag, "Each call needs a person's yes."),
  ...fields(["reuse"], flag, "Asks to keep the worker between calls."),
  ...fields(["category"], z.string(), "A label, by default `general`. A `read_only` grant runs only `read`."),
  ...fields(["sandbox"], z.unknown(), NO_EFFECT),
  permissions: z.never().optional().describe("An error here. Permissions belong to the skill."),
});

const mcpServer = mcpSourceSchema.unwrap().extend({
  command: commandLine.describe("The program, with or without its arguments."),
  args: commandLine.optional().describe("More arguments."),
});

const dependencies = z.strictObject({
  ...fields(PYTHON, names, "Python packages, such as `pyyaml>=6`."),
  ...fields(NODE, names, "npm packages, such as `zod@^4`."),
});

const requires = z.strictObject({
  ...fields(["bins"], names, "Programs that must all be installed."),
  ...fields(["anyBins", "any_bins"], names, "Programs of which one must be installed."),
  ...fields(["env"], names, "Variables that must be set."),
  ...fields(["config"], names, "OpenClaw settings that the skill needs."),
  ...fields(["os"], names, "Systems that it runs on: `linux`, `darwin` or `win32`."),
});

/**
 * Alone, the file needs `name` and one of `tools`, `openapi` and `mcp`. Beside a `SKILL.md`, a file with none of those
 * three only adds its `permissions`, `requires`, `dependencies` and `version`. An unknown key gives a warning, but any
 * fault in `permissions` stops the load. Editors can use the JSON Schema in the package's `dist/schemas/skill.json`.
 */
export const manifestSchema = z.strictObject({
  ...fields(["name"], text, "The skill's name."),
  ...fields(["description"], text, "What the skill does, and when to use it."),
  ...fields(["version"], text, "Read as text, so `1.10` stays `1.10`."),
  ...fields(CREDIT_KEYS, z.unknown(), "For readers. Cordon does not use it."),
  ...fields(["tools"], z.array(tool).min(1).max(MAX_TOOLS), "Functions that an agent can call."),
  ...fields(
    ["openapi"],
    z.union([z.string(), openApiSourceSchema]),
    "An OpenAPI document in the skill, whose operations become tools.",
  ),
  ...fields(
    ["mcp"],
    z.union([commandLine, mcpServer]),
    "A stdio MCP server to run in the sandbox, whose tools become the skill's. No shell reads the command.",
  ),
  ...fields(
    ["permissions"],
    z.union([permissions, z.array(permissions)]),
    "What a run may do, once approved. An empty block declares that it needs nothing.",
  ),
  ...fields(["dependencies"], dependencies, "Packages that `cordon add` locks and installs."),
  ...fields(["requires"], requires, "What the machine must have."),
  ...fields(["os"], names, "The same as `requires.os`."),
  ...fields(["sandbox"], z.unknown(), NO_EFFECT),
});
