import type * as z from "zod";
import { isRecord } from "../../skill/index.js";
import { follow, type Json, parameterSchema, requestBodySchema } from "./document.js";

/** The tool argument that holds the request body. */
export const BODY_ARGUMENT = "body";

export interface Parameter {
  /** Its name among the tool's arguments, which differs from `name` only after a clash. */
  argument: string;
  name: string;
  in: "path" | "query" | "header" | "cookie";
  /** An OpenAPI 3 style, `tabDelimited` for Swagger's `tsv`, or `json`. */
  style: string;
  explode: boolean;
  allowReserved?: boolean;
}

export interface Body {
  mediaType: string;
  /** Multipart fields that are sent as files. */
  files: string[];
  /** The style of each form field that does not simply repeat. */
  styles: Record<string, Pick<Parameter, "style" | "explode">>;
}

interface Source {
  path: string;
  swagger: boolean;
  parameters: unknown[];
  requestBody: unknown;
  consumes: string[];
  /** Where secrets go, which no argument may. */
  supplied: { in: string; name: string; form: string }[];
}

type Written = z.infer<typeof parameterSchema>;
type BodyInput = Body & { schema: unknown; required?: boolean };

const RESERVED_HEADERS =
  /^(accept|authorization|connection|content-length|content-type|host|transfer-encoding)$/i;
const COLLECTION_STYLES: Json = { ssv: "spaceDelimited", tsv: "tabDelimited", pipes: "pipeDelimited" };
const MEDIA_PREFERENCE = [
  /^application\/json/,
  /json/,
  /x-www-form-urlencoded/,
  /^multipart\/form-data/,
  /./,
];

const preferred = (mediaTypes: string[]) =>
  MEDIA_PREFERENCE.flatMap((kind) => mediaTypes.filter((type) => kind.test(type)))[0];

function styleOf(written: Written, swagger: boolean): Pick<Parameter, "style" | "explode"> {
  const usual = written.in === "path" || written.in === "header" ? "simple" : "form";
  if (written.content) return { style: "json", explode: false };
  if (swagger) {
    const format = written.collectionFormat ?? "csv";
    return { style: String(COLLECTION_STYLES[format] ?? usual), explode: format === "multi" };
  }
  const style = written.style ?? usual;
  return { style, explode: written.explode ?? style === "form" };
}

/** Swagger puts a parameter's schema keywords on the parameter itself. */
function schemaOf(written: Written): Json {
  const schema = written.schema ?? Object.values(written.content ?? {})[0]?.schema ?? written;
  return {
    ...(isRecord(schema) && schema),
    ...(written.description && { description: written.description }),
  };
}

function swaggerBody(all: Written[], consumes: string[]): BodyInput | undefined {
  const whole = all.find((written) => written.in === "body");
  if (whole) {
    const mediaType = preferred(consumes) ?? "application/json";
    return { mediaType, files: [], styles: {}, schema: schemaOf(whole), required: whole.required };
  }
  const fields = all.filter((written) => written.in === "formData");
  if (fields.length === 0) return undefined;
  const files = fields.filter(({ type }) => type === "file").map(({ name }) => name);
  const required = fields.filter((field) => field.required).map(({ name }) => name);
  const multipart = files.length > 0 || preferred(consumes)?.startsWith("multipart/");
  const properties = Object.fromEntries(fields.map((field) => [field.name, schemaOf(field)]));
  return {
    mediaType: multipart ? "multipart/form-data" : "application/x-www-form-urlencoded",
    files,
    styles: Object.fromEntries(fields.map((field) => [field.name, styleOf(field, true)])),
    schema: { type: "object", properties, required },
    required: required.length > 0,
  };
}

function openApiBody(document: Json, requestBody: unknown): BodyInput | undefined {
  if (!requestBody) return undefined;
  const { content, required } = requestBodySchema.parse(follow(document, requestBody));
  const mediaType = preferred(Object.keys(content));
  if (mediaType === undefined) return undefined;
  const { schema = {}, encoding } = content[mediaType] ?? {};
  const form = mediaType.startsWith("multipart/") ? follow(document, schema) : undefined;
  const fields = Object.entries(isRecord(form) && isRecord(form.properties) ? form.properties : {});
  const isFile = (field: unknown): boolean =>
    isRecord(field) && (field.format === "binary" || "contentMediaType" in field);
  const files = fields
    .filter(([, field]) => isFile(field) || isFile((field as Json)?.items))
    .map(([name]) => name);
  const styles = Object.entries(isRecord(encoding) ? encoding : {}).map(([name, each]) => [
    name,
    styleOf(parameterSchema.parse({ ...(each as Json), name, in: "query" }), false),
  ]);
  return { mediaType, files, styles: Object.fromEntries(styles), schema, required };
}

function declaredParameters(document: Json, source: Source): Written[] {
  const listed = source.parameters.map((each) => parameterSchema.parse(follow(document, each)));
  const implied = [...source.path.matchAll(/\{([^{}]+)\}/g)].map(
    ([, name = ""]): Written => ({ name, in: "path", schema: { type: ["string", "number"] } }),
  );
  // A later entry replaces an earlier one, so an operation overrides its path.
  const byPlace = new Map(
    [...implied, ...listed].map((written) => [`${written.in} ${written.name}`, written]),
  );
  const supplied = (written: Written) =>
    source.supplied.some(
      (each) => each.in === written.in && each.name.toLowerCase() === written.name.toLowerCase(),
    );
  // Slack's document, for one, asks for the bearer token a second time, as a parameter.
  const repeatsToken = ({ name }: Written) =>
    /^(access_)?token$/i.test(name) && source.supplied.some(({ form }) => form === "bearer");
  return [...byPlace.values()]
    .filter(
      (written) => !supplied(written) && !(written.in === "header" && RESERVED_HEADERS.test(written.name)),
    )
    .map((written) =>
      repeatsToken(written) && written.in !== "body" ? { ...written, required: false } : written,
    );
}

/** An operation's parameters and body, and one schema for the tool arguments that carry them. */
export function readInputs(
  document: Json,
  source: Source,
): { parameters: Parameter[]; body?: Body; schema: Json } {
  const all = declaredParameters(document, source);
  const body = source.swagger ? swaggerBody(all, source.consumes) : openApiBody(document, source.requestBody);
  const properties = new Map<string, unknown>(body ? [[BODY_ARGUMENT, body.schema]] : []);
  const required = body?.required ? [BODY_ARGUMENT] : [];
  const parameters: Parameter[] = [];
  for (const written of all) {
    const { name, in: place, allowReserved } = written;
    if (place === "body" || place === "formData") continue;
    const argument = properties.has(name) ? `${name}_${place}` : name;
    properties.set(argument, schemaOf(written));
    if (written.required || place === "path") required.push(argument);
    parameters.push({ argument, name, in: place, allowReserved, ...styleOf(written, source.swagger) });
  }
  return {
    parameters,
    body: body && { mediaType: body.mediaType, files: body.files, styles: body.styles },
    schema: {
      type: "object",
      properties: Object.fromEntries(properties),
      required,
      additionalProperties: false,
    },
  };
}
