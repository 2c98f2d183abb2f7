import { hash } from "node:crypto";
import type * as z from "zod";
import { isRecord } from "../../skill/index.js";
import {
  type ApiDocument,
  describeProblem,
  documentSchema,
  follow,
  type Json,
  operationSchema,
  pathItemSchema,
  securitySchemeSchema,
} from "./document.js";
import { type Body, type Parameter, readInputs } from "./inputs.js";
import { type Definition, SchemaConverter } from "./schemas.js";
import { sizeLimit, TooLarge } from "./size.js";

const METHODS = ["get", "put", "post", "delete", "options", "head", "patch"];
/** @limit Operations in a document */
const MAX_OPERATIONS = 20_000;
const MAX_NAME_LENGTH = 64;
const MAX_DESCRIPTION_LENGTH = 1024;
const MAX_WARNINGS = 50;

/** Where a security scheme wants its credential, and how it is written there. */
export interface Credential {
  in: "header" | "query" | "cookie";
  name: string;
  form: "plain" | "bearer" | "basic";
}

export interface HttpOperation {
  name: string;
  description: string;
  method: string;
  path: string;
  /** Absent or relative when the document does not say where the API is. */
  server?: string;
  parameters: Parameter[];
  body?: Body;
  input: Definition;
  /** Alternatives, each a set that goes together. Absent when the document is silent. */
  security?: Credential[][];
  /** The document's description of each error status. */
  errors: Record<string, string>;
}

/** All that calls need of a document, as plain JSON. */
export interface Catalogue {
  operations: HttpOperation[];
  definitions: Record<string, Definition>;
  warnings: string[];
}

const asName = (text: string): string =>
  text
    .normalize("NFKC")
    .replace(/[^\w-]+/g, "_")
    .replace(/^[_-]+|_+$/g, "");

/** `identity` is the method and path. It stands in for an id that is absent or has no ASCII letter or digit. */
function toolName(id: string, identity: string, taken: Set<string>): string {
  const plain = asName(id) || asName(identity.replace(/^\w+/, (method) => method.toLowerCase()));
  const suffix = `_${hash("sha256", identity).slice(0, 6)}`;
  const usable = plain.length <= MAX_NAME_LENGTH && !taken.has(plain);
  const name = usable ? plain : plain.slice(0, MAX_NAME_LENGTH - suffix.length) + suffix;
  taken.add(name);
  return name;
}

function serverOf(api: ApiDocument, servers = api.servers): string | undefined {
  if (api.swagger) {
    const scheme = api.schemes?.includes("http") && !api.schemes.includes("https") ? "http" : "https";
    return api.host && `${scheme}://${api.host}${api.basePath ?? ""}`;
  }
  const [server] = servers ?? [];
  return server?.url.replace(/\{([^{}]+)\}/g, (whole, name) => server.variables?.[name]?.default ?? whole);
}

function credentialOf(document: Json, api: ApiDocument, schemeName: string): Credential[] {
  const schemes = api.components?.securitySchemes ?? api.securityDefinitions ?? {};
  const scheme = securitySchemeSchema.safeParse(follow(document, schemes[schemeName])).data;
  if (!scheme || scheme.type === "mutualTLS") return [];
  if (scheme.type === "apiKey") {
    const place = scheme.in === "query" || scheme.in === "cookie" ? scheme.in : "header";
    return [{ in: place, name: scheme.name ?? "", form: "plain" }];
  }
  const basic = scheme.type === "basic" || scheme.scheme?.toLowerCase() === "basic";
  return [{ in: "header", name: "authorization", form: basic ? "basic" : "bearer" }];
}

function errorsOf(document: Json, responses: Json): Record<string, string> {
  const described = Object.entries(responses).flatMap(([status, written]) => {
    const local = !isRecord(written) || !written.$ref || String(written.$ref).startsWith("#/");
    const response = local && /^([45]|default)/.test(status) ? follow(document, written) : undefined;
    const description = isRecord(response) ? response.description : undefined;
    return typeof description === "string" ? [[status.toUpperCase(), description.trim().slice(0, 200)]] : [];
  });
  return Object.fromEntries(described);
}

/**
 * Each operation becomes a tool, named by its `operationId` or its method and path. Its arguments are the
 * parameters by name, and the request body as `body`. A handler of the same name replaces it. A `$ref` to
 * another file is never read, and an operation that cannot be read is left out with a warning.
 */
export function readCatalogue(parsed: unknown): Catalogue {
  if (!isRecord(parsed)) throw new Error("it is empty, or is not a map with `paths`");
  const api = documentSchema.parse(parsed);
  const document = parsed;
  const warnings = new Set<string>();
  const spend = sizeLimit("references");
  const converter = new SchemaConverter(document, (message) => warnings.add(message), spend);
  const taken = new Set<string>();
  const operations: HttpOperation[] = [];

  function read(method: string, path: string, item: z.infer<typeof pathItemSchema>): HttpOperation {
    const written = operationSchema.parse(item[method.toLowerCase()]);
    const security = (written.security ?? api.security)?.map((requirement) =>
      Object.keys(requirement).flatMap((name) => credentialOf(document, api, name)),
    );
    const parameters = [...(item.parameters ?? []), ...(written.parameters ?? [])];
    const server = serverOf(api, written.servers ?? item.servers);
    // Counted before the work, since any number of operations may refer to the same large parts.
    const parts = [...parameters, written.requestBody].map((part) => follow(document, part));
    spend([parts, security, server, written.operationId, written.summary, written.description]);
    const { schema, ...inputs } = readInputs(document, {
      path,
      swagger: api.swagger !== undefined,
      parameters,
      requestBody: written.requestBody,
      consumes: written.consumes ?? api.consumes ?? [],
      supplied: security?.flat() ?? [],
    });
    const errors = errorsOf(document, written.responses ?? {});
    spend([inputs.body, errors]);
    const identity = `${method} ${path}`;
    const description = [written.summary, written.description].filter(Boolean).join("\n\n") || identity;
    return {
      ...inputs,
      input: converter.convert(schema),
      errors,
      name: toolName(written.operationId ?? "", identity, taken),
      description: description.trim().slice(0, MAX_DESCRIPTION_LENGTH),
      server,
      method,
      path,
      security,
    };
  }

  function orWarn(what: string, work: () => void): void {
    try {
      work();
    } catch (error) {
      if (error instanceof TooLarge) throw error;
      warnings.add(`${what} is left out: ${describeProblem(error)}`);
    }
  }

  for (const [path, written] of Object.entries(api.paths).filter(([key]) => key.startsWith("/"))) {
    orWarn(path, () => {
      const item = pathItemSchema.parse(follow(document, written));
      for (const method of METHODS.filter((each) => item[each]).map((each) => each.toUpperCase())) {
        orWarn(`${method} ${path}`, () => operations.push(read(method, path, item)));
      }
    });
    if (operations.length > MAX_OPERATIONS) throw new Error(`it has more than ${MAX_OPERATIONS} operations`);
  }
  if (operations.length === 0) throw new Error([...warnings][0] ?? "it has no operations");
  const shown = [...warnings].slice(0, MAX_WARNINGS);
  if (warnings.size > shown.length) shown.push(`and ${warnings.size - shown.length} more`);
  return { operations, definitions: converter.definitions, warnings: shown };
}
