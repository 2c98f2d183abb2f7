import { CordonError } from "../../errors.js";
import { type Permissions, targetOfUrl } from "../../policy/index.js";
import type { Skill, Tool } from "../../skill/index.js";
import type { Egress } from "../egress.js";
import { type ApiResult, errorOf, sendRequest } from "./call.js";
import { loadCatalogue } from "./catalogue-cache.js";
import { chooseCredentials, filledParameters } from "./credentials.js";
import type { Json } from "./document.js";
import type { Catalogue, HttpOperation } from "./operations.js";
import { buildRequest } from "./request.js";
import { withDefinitions } from "./schemas.js";

export interface ApiCall {
  egress: Egress;
  permissions: Pick<Permissions, "secrets" | "limits">;
  /** Arguments that have passed the tool's schema. */
  input: Json;
  signal: AbortSignal;
}

/** An OpenAPI skill's operations. They have no code: the host builds each request and sends it under the policy. */
export interface OpenApi {
  tools: Tool[];
  warnings: string[];
  call(tool: string, call: ApiCall): Promise<{ result: ApiResult; error?: CordonError }>;
}

const targetOf = (address = "") => (URL.canParse(address) ? targetOfUrl(new URL(address)) : undefined);

/** An operation's schema, less the arguments that the skill's secrets supply. */
function callersSchema(operation: HttpOperation, { openapi, permissions }: Skill): Json {
  const target = targetOf(openapi?.server ?? operation.server);
  const filled = target ? filledParameters(operation, target, permissions?.secrets ?? {}) : [];
  const isOpen = (name: string) => !filled.some(({ argument }) => argument === name);
  const schema = operation.input.schema as { properties?: Json; required: string[] };
  return {
    ...schema,
    properties: Object.fromEntries(Object.entries(schema.properties ?? {}).filter(([name]) => isOpen(name))),
    required: schema.required.filter(isOpen),
  };
}

function toolOf(operation: HttpOperation, { definitions }: Catalogue, skill: Skill, file: string): Tool {
  let inputSchema: Json | undefined;
  return {
    name: operation.name,
    description: operation.description,
    category: ["GET", "HEAD", "OPTIONS"].includes(operation.method) ? "read" : "write",
    file,
    language: "openapi",
    requiresApproval: false,
    // A call needs one schema out of thousands.
    get inputSchema() {
      inputSchema ??= withDefinitions(
        { ...operation.input, schema: callersSchema(operation, skill) },
        definitions,
      );
      return inputSchema;
    },
  };
}

async function callOperation(operation: HttpOperation, server: string | undefined, call: ApiCall) {
  const { egress, permissions, input, signal } = call;
  const address = server ?? operation.server ?? "";
  const target = targetOf(address);
  if (!target) {
    throw new CordonError(
      "INVALID_SKILL",
      `The OpenAPI document gives no full address for ${operation.name}.`,
      {
        fix: "In skill.yaml, write `openapi: {file: FILE, server: https://HOST/BASE}`.",
      },
    );
  }
  const credentials = chooseCredentials(operation, target, permissions.secrets).map((credential) => ({
    ...credential,
    placeholder: egress.placeholders[credential.secret] ?? "",
  }));
  const request = await buildRequest(operation, new URL(address), input, credentials);
  const result = await sendRequest(egress, request, {
    maxBytes: permissions.limits.outputMb * 2 ** 20,
    signal,
  });
  return { result, error: errorOf(operation, result) };
}

export async function readApi(home: string, skill: Skill): Promise<OpenApi> {
  const file = skill.files.find(({ path }) => path === skill.openapi?.file);
  if (!file) throw new Error(`${skill.name} has no OpenAPI document`);
  const catalogue = await loadCatalogue(home, skill, file);
  return {
    tools: catalogue.operations.map((operation) => toolOf(operation, catalogue, skill, file.path)),
    warnings: catalogue.warnings.map((warning) => `${file.path}: ${warning}`),
    call(tool, call) {
      const operation = catalogue.operations.find(({ name }) => name === tool);
      if (!operation) throw new Error(`${file.path} has no operation ${tool}`);
      return callOperation(operation, skill.openapi?.server, call);
    },
  };
}
