import * as z from "zod";
import { messageOf } from "../../errors.js";
import { isRecord } from "../../skill/index.js";

export type Json = Record<string, unknown>;

const MAX_REFERENCE_HOPS = 32;

/** What a `$ref` points at. Only this document is ever read: no other file, and no URL. */
export function pointAt(document: Json, reference: string): unknown {
  if (!reference.startsWith("#/"))
    throw new Error(`$ref ${reference} is outside the document and is not followed`);
  let node: unknown = document;
  for (const segment of reference.slice(2).split("/")) {
    const key = decodeURIComponent(segment).replaceAll("~1", "/").replaceAll("~0", "~");
    if (typeof node !== "object" || node === null || !Object.hasOwn(node, key)) {
      throw new Error(`$ref ${reference} points at nothing`);
    }
    node = (node as Json)[key];
  }
  return node;
}

export function follow(document: Json, start: unknown): unknown {
  let node = start;
  for (let hops = 0; isRecord(node) && typeof node.$ref === "string"; hops += 1) {
    if (hops === MAX_REFERENCE_HOPS) throw new Error(`$ref ${node.$ref} goes round in a circle`);
    node = pointAt(document, node.$ref);
  }
  return node;
}

const text = z.string().optional().catch(undefined);
const map = z.record(z.string(), z.unknown());
const content = z.record(z.string(), z.looseObject({ schema: z.unknown().optional() }).nullable());
const security = z.array(map).optional();
const servers = z
  .array(
    z.object({
      url: z.string(),
      variables: z.record(z.string(), z.object({ default: z.coerce.string() })).optional(),
    }),
  )
  .optional();

export const parameterSchema = z.looseObject({
  name: z.coerce.string().min(1),
  in: z.enum(["path", "query", "header", "cookie", "body", "formData"]),
  description: text,
  required: z.boolean().optional(),
  style: text,
  explode: z.boolean().optional(),
  allowReserved: z.boolean().optional(),
  collectionFormat: text,
  schema: z.unknown().optional(),
  content: content.optional(),
});

export const requestBodySchema = z.object({ description: text, required: z.boolean().optional(), content });

export const operationSchema = z.object({
  operationId: text,
  summary: text,
  description: text,
  parameters: z.array(z.unknown()).nullish(),
  requestBody: z.unknown().optional(),
  responses: map.nullish(),
  consumes: z.array(z.string()).optional(),
  security,
  servers,
});

export const pathItemSchema = z.looseObject({ parameters: z.array(z.unknown()).nullish(), servers });

export const securitySchemeSchema = z.object({ type: z.string(), scheme: text, in: text, name: text });

export const documentSchema = z
  .object({
    // YAML reads an unquoted `2.0` as the number 2.
    swagger: z.union([z.literal("2.0"), z.literal(2)]).optional(),
    openapi: z.coerce
      .string()
      .regex(/^3(\.|$)/, "expected version 3")
      .optional(),
    paths: map,
    servers,
    security,
    components: z.object({ securitySchemes: map.optional() }).nullish(),
    securityDefinitions: map.optional(),
    host: text,
    basePath: text,
    schemes: z.array(z.string()).optional(),
    consumes: z.array(z.string()).optional(),
  })
  .refine(({ swagger, openapi }) => swagger ?? openapi, "expected `openapi: 3.x` or `swagger: 2.0`");

export type ApiDocument = z.infer<typeof documentSchema>;

/** The first thing wrong, on one line. */
export function describeProblem(error: unknown): string {
  if (!(error instanceof z.ZodError)) return messageOf(error);
  const [{ path = [], message = "" } = {}] = error.issues;
  return path.length > 0 ? `${path.join(".")}: ${message}` : message;
}
