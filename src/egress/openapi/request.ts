import { CordonError } from "../../errors.js";
import { isCollection, stringifyJson } from "../../json.js";
import { isRecord } from "../../skill/index.js";
import { utf8Bytes } from "../substitution.js";
import { credentialText, type Supplied } from "./credentials.js";
import type { Json } from "./document.js";
import { BODY_ARGUMENT, type Body } from "./inputs.js";
import type { HttpOperation } from "./operations.js";
import { asText, pairsOf, segmentOf } from "./styles.js";

export interface ApiRequest {
  method: string;
  url: URL;
  headers: Record<string, string>;
  body?: Buffer;
}

function badArgument(name: string, problem: string): CordonError {
  return new CordonError("BAD_INPUT", `The argument ${name} ${problem}.`, {
    fix: `Give ${name} another value.`,
  });
}

async function encodeBody({ mediaType, files, styles }: Body, value: unknown): Promise<[string, Buffer]> {
  const fields = isRecord(value) ? Object.entries(value) : undefined;
  if (fields && mediaType.includes("x-www-form-urlencoded")) {
    const pairs = fields.flatMap(([name, each]) =>
      pairsOf({ name, style: "form", explode: true, ...styles[name] }, each),
    );
    return [mediaType, Buffer.from(pairs.join("&"))];
  }
  if (fields && mediaType.startsWith("multipart/")) {
    const form = new FormData();
    for (const [name, each] of fields) {
      for (const text of [each].flat().map(asText)) {
        if (files.includes(name)) form.append(name, new Blob([text]), name);
        else form.append(name, text);
      }
    }
    const encoded = new Response(form);
    return [encoded.headers.get("content-type") ?? mediaType, Buffer.from(await encoded.arrayBuffer())];
  }
  const type = mediaType.includes("*") ? "application/json" : mediaType;
  if (type.includes("json")) return [type, Buffer.from(stringifyJson(value))];
  if (value === null || isCollection(value))
    throw badArgument(BODY_ARGUMENT, `must be text, to be sent as ${type}`);
  return [type, Buffer.from(asText(value))];
}

function pathOf(operation: HttpOperation, input: Json): string {
  // Some documents add a fragment only to tell two operations on one path apart.
  return operation.path.replace(/#.*/, "").replace(/\{([^{}]+)\}/g, (_whole, name) => {
    const parameter = operation.parameters.find((each) => each.in === "path" && each.name === name);
    const text = parameter ? segmentOf(parameter, input[parameter.argument], encodeURIComponent) : "";
    // Any of these would address a different operation.
    if (/^\.{0,2}$/.test(text))
      throw badArgument(name, 'is part of the path and cannot be empty, "." or ".."');
    return text;
  });
}

/** Builds the request for arguments that have passed the tool's schema. Secrets go in as placeholders. */
export async function buildRequest(
  operation: HttpOperation,
  server: URL,
  input: Json,
  credentials: (Supplied & { placeholder: string })[],
): Promise<ApiRequest> {
  const url = new URL(server.origin + server.pathname.replace(/\/$/, "") + pathOf(operation, input));
  const headers: Record<string, string> = { accept: "application/json, */*;q=0.5", "user-agent": "cordon" };
  const pairs = { query: url.search ? [url.search.slice(1)] : [], cookie: [] as string[] };

  const given = operation.parameters.filter(
    ({ argument }) => Object.hasOwn(input, argument) && input[argument] != null,
  );
  for (const parameter of given) {
    const value = input[parameter.argument];
    if (parameter.in === "query" || parameter.in === "cookie")
      pairs[parameter.in].push(...pairsOf(parameter, value));
    if (parameter.in !== "header") continue;
    const text = segmentOf(parameter, value, String);
    if (/\p{Cc}/u.test(text))
      throw badArgument(parameter.argument, "is a header and cannot hold control characters");
    headers[parameter.name.toLowerCase()] = utf8Bytes(text);
  }
  for (const credential of credentials) {
    const text = credentialText(credential, credential.placeholder);
    if (credential.in === "header") headers[credential.name.toLowerCase()] = text;
    else pairs[credential.in].push(`${encodeURIComponent(credential.name)}=${text}`);
  }
  url.search = pairs.query.join("&");
  if (pairs.cookie.length > 0) headers.cookie = pairs.cookie.join("; ");

  if (!operation.body || input[BODY_ARGUMENT] === undefined)
    return { method: operation.method, url, headers };
  const [type, body] = await encodeBody(operation.body, input[BODY_ARGUMENT]);
  const described = { ...headers, "content-type": type, "content-length": String(body.length) };
  return { method: operation.method, url, headers: described, body };
}
