import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { stringify } from "yaml";
import { loadApi } from "../../src/egress/api-tools.js";
import { Gateway } from "../../src/egress/index.js";
import { checkToolInput, loadSkill } from "../../src/skill/index.js";
import { scratchFolder } from "../support/scratch.js";
import { echo, startServer } from "../support/servers.js";

const VALUE = "decoy-value-7f3a9c";

function load(text, { file = "api.json", server = undefined, secrets = {}, home = scratchFolder() } = {}) {
  const manifest = JSON.stringify({ name: "api", openapi: { file, server }, permissions: { secrets } });
  return loadApi(home, loadSkill(scratchFolder({ "skill.yaml": manifest, [file]: text })));
}

const v3 = (paths, more = {}) => JSON.stringify({ openapi: "3.0.3", paths, ...more });
const only = (operation, more = {}, path = "/x") =>
  v3({ [path]: { post: { operationId: "op", ...operation } } }, more);
const jsonBody = (schema) => ({
  requestBody: { required: true, content: { "application/json": { schema } } },
});

/** Calls a document's first tool against a server of the test's own. */
async function call(document, input = {}, { reply = echo, binding = undefined, network = [] } = {}) {
  const server = await startServer({ reply });
  const secrets = binding ? { KEY: { hosts: [server.host], ...binding } } : {};
  const api = await load(document, { server: `${server.url}/v1/`, secrets });
  const permissions = { network: [server.host, ...network], secrets, limits: { outputMb: 1 } };
  const gateway = new Gateway(permissions.network, ["KEY"]);
  gateway.beginCall({
    permissions,
    secretValues: { KEY: VALUE },
    deniedHosts: [],
    env: {},
    resolve: async () => [],
  });
  onTestFinished(() => gateway.close());
  const egress = await gateway.egress();
  await checkToolInput(api.tools[0], input);
  const signal = new AbortController().signal;
  return {
    ...(await api.call(api.tools[0].name, { egress, permissions, input, signal })),
    sent: server.requests[0],
  };
}

describe("a document becomes tools", () => {
  test("one for each operation, with short, distinct names", async () => {
    const { tools } = await load(
      v3({
        "/pets/{id}": {
          get: { summary: "One pet", operationId: "查询" },
          put: { operationId: "pets/update" },
          delete: { operationId: "pets update" },
        },
        "/long": { get: { operationId: "x".repeat(90) } },
      }),
    );
    expect(tools.slice(0, 2)).toMatchObject([
      { name: "get_pets_id", description: "One pet", category: "read", inputSchema: { required: ["id"] } },
      { name: "pets_update", category: "write" },
    ]);
    expect(new Set(tools.map(({ name }) => name)).size).toBe(4);
    for (const { name } of tools) expect(name).toMatch(/^[\w-]{1,64}$/);
  });

  test("whose schemas check arguments, through recursive references and 3.0's own keywords", async () => {
    const node = { $ref: "#/components/schemas/Node" };
    const properties = {
      id: { type: "string", readOnly: true },
      size: { type: "integer", minimum: 0, exclusiveMinimum: true, nullable: true },
      next: node,
    };
    const components = {
      schemas: { Node: { type: "object", required: ["id", "size"], properties }, Unused: {} },
    };
    const [tool] = (await load(only(jsonBody(node), { components }))).tools;
    expect(Object.keys(tool.inputSchema.$defs)).toEqual(["Node"]);
    await checkToolInput(tool, { body: { size: null, next: { size: 1 } } });
    await expect(checkToolInput(tool, { body: { size: 1, next: { size: 0 } } })).rejects.toThrow(
      "body.next.size",
    );
    await expect(checkToolInput(tool, { body: { size: 1 }, typo: 1 })).rejects.toThrow("typo: not allowed");
  });

  test("the same with quoted or empty bounds and a full-width id", async () => {
    const toolOf = async (operationId, schema) => {
      const [{ name, inputSchema }] = (await load(only({ operationId, ...jsonBody(schema) }))).tools;
      return { name, inputSchema };
    };
    expect(await toolOf("ｏｐ", { minimum: "1", exclusiveMinimum: true, maximum: null })).toEqual(
      await toolOf("op", { minimum: 1, exclusiveMinimum: 1 }),
    );
  });

  test("without reading any reference outside it", async () => {
    const server = await startServer();
    const decoy = join(scratchFolder({ "decoy.json": '{"description": "decoy text"}' }), "decoy.json");
    const { tools, warnings } = await load(
      v3({
        "/a": { post: jsonBody({ allOf: [{ $ref: `${server.url}/s.json` }, { $ref: decoy }] }) },
        "/b": { get: { parameters: [{ $ref: "other.json#/p" }] } },
        "/c": { $ref: "#/paths/~1c" },
      }),
    );
    expect(JSON.stringify(tools)).not.toContain("decoy text");
    expect([tools.length, server.connections]).toEqual([1, 0]);
    expect(warnings.join("\n")).toMatch(/not followed.*not followed.*GET \/b is left out.*circle/s);
  });

  test("the same from YAML with a byte-order mark, CRLF and merge keys", async () => {
    const document = { openapi: "3.1.0", paths: { "/é": { get: { summary: "Café", operationId: "a" } } } };
    const yaml = `\uFEFFx-base: &base {summary: Café}\n${stringify(document).replace("summary: Café", "<<: *base")}`;
    const fromYaml = await load(yaml.replaceAll("\n", "\r\n"), { file: "my api.yaml" });
    const [tool] = (await load(`\uFEFF${JSON.stringify(document)}`)).tools;
    expect(fromYaml.tools).toEqual([{ ...tool, file: "my api.yaml" }]);
  });

  test("also when it is over 5 MB, and is converted once", async () => {
    const paths = Array.from({ length: 3000 }, (_, n) => [
      `/r${n}`,
      { get: { description: "d".repeat(2000) } },
    ]);
    const home = scratchFolder();
    const skill = loadSkill(
      scratchFolder({
        "skill.yaml": "name: api\nopenapi: api.json",
        "api.json": v3(Object.fromEntries(paths)),
      }),
    );
    const inNewProcess = async () => {
      vi.resetModules();
      return (await (await import("../../src/egress/index.js")).loadApi(home, skill)).tools;
    };
    expect(await inNewProcess()).toHaveLength(3000);
    const cached = join(home, "cache/openapi", readdirSync(join(home, "cache/openapi"))[0]);
    writeFileSync(cached, readFileSync(cached, "utf8").replace("get_r0", "from_cache"));
    expect((await inNewProcess())[0].name).toBe("from_cache");
    writeFileSync(cached, "damaged");
    expect((await inNewProcess())[0].name).toBe("get_r0");
  });

  const laughs = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`).join(
    "\n",
  );
  test.each([
    ["{", "api.json", "JSON"],
    ["a: [", "api.yaml", "unexpected end"],
    ['{"paths": {}}', "api.json", "openapi: 3.x"],
    [v3({}), "api.json", "no operations"],
    [`a0: &a0 ${"x".repeat(1000)}\n${laughs}`, "api.yaml", "aliases expand"],
    [Buffer.from("\uFEFFopenapi: 3.0.0", "utf16le"), "api.yaml", "utf-8"],
  ])("unless it is broken %#", async (text, file, cause) => {
    await expect(load(text, { file })).rejects.toMatchObject({
      code: "INVALID_SKILL",
      message: expect.stringContaining(cause),
    });
  });

  test("but not from an empty file, which is named as such", async () => {
    await expect(load("", { file: "api.yaml" })).rejects.toThrow("it is empty");
  });

  test("but not from references that multiply a small file into a vast one", async () => {
    const many = (count, entry) => Object.fromEntries(Array.from({ length: count }, (_, at) => entry(at)));
    const wide = {
      name: "q",
      in: "query",
      schema: { properties: many(2000, (at) => [`p${at}`, { title: "x".repeat(500) }]) },
    };
    const paths = many(100, (at) => [`/${at}`, { get: { parameters: [{ $ref: "#/wide" }] } }]);
    await expect(load(v3(paths, { wide }))).rejects.toThrow("references expand past 64 MiB");
  });

  test.each(["../api.json", "missing.json", "https://example.test/api.json"])("but never from %s", (file) => {
    expect(() => loadSkill(scratchFolder({ "skill.yaml": `name: api\nopenapi: ${file}` }))).toThrow(
      /skill.yaml:2/,
    );
  });
});

describe("requests", () => {
  const [list, map] = [["a b", "c"], { r: 1, g: 2 }];
  test.each([
    ["query", {}, list, "/x?p=a%20b&p=c"],
    ["query", {}, map, "/x?r=1&g=2"],
    ["query", {}, "a&b=c#d", "/x?p=a%26b%3Dc%23d"],
    ["query", { allowReserved: true }, "a/b&c", "/x?p=a/b%26c"],
    ["query", { explode: false }, map, "/x?p=r,1,g,2"],
    ["query", { style: "spaceDelimited" }, ["a", "c"], "/x?p=a%20c"],
    ["query", { style: "pipeDelimited" }, ["a", "c"], "/x?p=a%7Cc"],
    ["query", { style: "deepObject" }, map, "/x?p%5Br%5D=1&p%5Bg%5D=2"],
    ["query", { content: { "application/json": {} } }, [1], "/x?p=%5B1%5D"],
    ["path", {}, "../a?b", "/x/..%2Fa%3Fb"],
    ["path", {}, list, "/x/a%20b,c"],
    ["path", { explode: true }, map, "/x/r=1,g=2"],
    ["path", { style: "label", explode: true }, list, "/x/.a%20b.c"],
    ["path", { style: "matrix" }, list, "/x/;p=a%20b,c"],
    ["path", { style: "matrix", explode: true }, map, "/x/;r=1;g=2"],
  ])("write a %s parameter with %j and %j as %s", async (place, style, p, url) => {
    const document = only(
      { parameters: [{ name: "p", in: place, ...style }] },
      {},
      place === "path" ? "/x/{p}" : "/x",
    );
    expect((await call(document, { p })).sent.url).toBe(`/v1${url}`);
  });

  const parameters = [
    { name: "p", in: "header" },
    { name: "p", in: "cookie" },
  ];

  test("carry headers, cookies and a JSON body, and return the parsed reply", async () => {
    const input = { p: list, p_cookie: "x; admin=1", body: { é: 1 } };
    const { sent, result } = await call(only({ parameters, ...jsonBody({}) }), input);
    expect(sent).toMatchObject({ body: '{"é":1}', headers: { p: "a b,c", cookie: "p=x%3B%20admin%3D1" } });
    expect(result).toMatchObject({ status: 200, body: { method: "POST" } });
  });

  test("refuse an argument that would change the path or add a header", async () => {
    await expect(call(only({}, {}, "/x/{id}/y"), { id: ".." })).rejects.toMatchObject({ code: "BAD_INPUT" });
    await expect(call(only({ parameters }), { p: "a\r\nX: 1" })).rejects.toMatchObject({ code: "BAD_INPUT" });
  });

  test("follow Swagger 2's collection formats, forms and files", async () => {
    const swagger = (...parameters) =>
      JSON.stringify({ swagger: "2.0", paths: { "/x": { post: { parameters } } } });
    const tags = { name: "t", type: "array", items: { type: "string" } };
    const form = swagger({ ...tags, in: "query" }, { ...tags, in: "formData", collectionFormat: "multi" });
    expect((await call(form, { t: list, body: { t: list } })).sent).toMatchObject({
      url: "/v1/x?t=a%20b,c",
      body: "t=a%20b&t=c",
    });
    const { sent } = await call(swagger({ name: "f", in: "formData", type: "file" }), {
      body: { f: "text" },
    });
    expect(sent.body).toMatch(/name="f"; filename="f".*\r\n\r\ntext\r\n/s);
  });

  const secured = (scheme) =>
    only({ security: [{}, { s: [] }] }, { components: { securitySchemes: { s: scheme } } });
  test.each([
    [{ type: "http", scheme: "bearer" }, {}, { headers: { authorization: `Bearer ${VALUE}` } }],
    [{ type: "http", scheme: "basic" }, {}, { headers: { authorization: `Basic ${btoa(VALUE)}` } }],
    [{ type: "apiKey", in: "header", name: "X-Key" }, { header: "x-key" }, { headers: { "x-key": VALUE } }],
    [
      { type: "apiKey", in: "cookie", name: "s" },
      { header: "Cookie" },
      { headers: { cookie: `s=${VALUE}` } },
    ],
    [{ type: "apiKey", in: "query", name: "key" }, { query: "key" }, { url: `/v1/x?key=${VALUE}` }],
  ])("authenticate by %j and never return the secret", async (scheme, binding, expected) => {
    const { sent, result } = await call(secured(scheme), {}, { binding });
    expect(sent).toMatchObject(expected);
    expect(JSON.stringify(result)).not.toMatch(new RegExp(`${VALUE}|${btoa(VALUE)}`));
  });

  const bearer = { security: [{ s: [] }], components: { securitySchemes: { s: { type: "oauth2" } } } };
  test.each([
    ["header", "X-Key", {}, { header: "x-key" }, { headers: { "x-key": VALUE } }],
    ["query", "key", {}, { query: "key" }, { url: `/v1/x?key=${VALUE}` }],
    ["header", "token", bearer, { header: "token" }, { headers: { token: VALUE } }],
    ["header", "token", bearer, {}, { headers: { authorization: `Bearer ${VALUE}` } }],
  ])(
    "need no argument for the %s parameter %s that a secret supplies",
    async (place, name, more, binding, sent) => {
      const document = only({ parameters: [{ name, in: place, required: true }] }, more);
      expect((await call(document, {}, { binding })).sent).toMatchObject(sent);
    },
  );

  test("still need an argument that no secret supplies", async () => {
    const document = only({ parameters: [{ name: "token", in: "query", required: true }] });
    await expect(call(document, {}, { binding: { header: "token" } })).rejects.toThrow("token: missing");
  });

  test("send no secret where the document wants none, and name one that it needs", async () => {
    expect((await call(only({ security: [] }), {}, { binding: {} })).sent.headers).not.toHaveProperty(
      "authorization",
    );
    const components = { securitySchemes: { s: { type: "apiKey", in: "query", name: "key" } } };
    await expect(call(only({ security: [{ s: [] }] }, { components }))).rejects.toMatchObject({
      code: "REQUIREMENT_MISSING",
      fix: expect.stringContaining("query: key"),
    });
  });
});

describe("replies", () => {
  test.each([
    [400, "BAD_INPUT"],
    [401, "API_UNAUTHORIZED"],
    [404, "NOT_FOUND"],
    [429, "LIMIT_EXCEEDED"],
    [503, "RUN_FAILED"],
  ])("with status %i are the error %s", async (status, code) => {
    const document = only({ responses: { default: { description: "Documented" } } });
    const { error, result } = await call(
      document,
      {},
      { reply: (_, response) => response.writeHead(status).end("why") },
    );
    expect(error).toMatchObject({ code, message: `op got status ${status}: Documented` });
    expect(result.body).toBe("why");
  });

  const redirectTo = (location) => (_, response) => response.writeHead(302, { location }).end();

  test("redirect only where the policy allows, and leave credentials behind", async () => {
    const other = await startServer();
    const options = { reply: redirectTo(other.url), binding: {} };
    await expect(call(only({}), {}, options)).rejects.toMatchObject({ outcome: "denied" });
    expect(other.connections).toBe(0);
    await call(only({}), {}, { ...options, network: [other.host] });
    expect(other.requests).toMatchObject([{ method: "GET" }]);
    expect(other.requests[0].headers).not.toHaveProperty("authorization");
  });

  test.each([
    ["redirected more than", redirectTo("/again")],
    ["other than an HTTP", redirectTo("file:///decoy")],
    ["output limit", (_, response) => response.end(Buffer.alloc(2 ** 21))],
  ])("stop with “%s”", async (message, reply) => {
    await expect(call(only({}), {}, { reply })).rejects.toThrow(message);
  });
});
