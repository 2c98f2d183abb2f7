import { join } from "node:path";
import { createInterface } from "node:readline";
import { describe, expect, test } from "vitest";
import { dropJson, jsonAt, setJson } from "../../src/hosts/connect/config-text.js";
import { setTomlTable, tomlAt } from "../../src/hosts/connect/toml-text.js";
import { parseJson, stringifyJson } from "../../src/index.js";
import { checkToolInput } from "../../src/skill/tool-input.js";
import { connect, startHttp } from "../mcp/clients.js";
import { cli, openFor, pythonSkill, scratchUser, startCli } from "../support/cordon.js";
import { startServer } from "../support/servers.js";
import { PROVIDERS, says, startModel } from "../swarm/providers.js";

const ID = "1234567890123456789";
const TEXT = `{"id":${ID},"amount":0.1000000000000000055511,"huge":1e400,"plain":[7,1.5,1e+21]}`;
const VALUE = parseJson(TEXT);
const ECHO = pythonSkill("echo", "def main(**given): return given");
const compact = (text) => text.replace(/\s/g, "");

const handlerSkill = (file, source, more = "") => ({
  ".agents/skills/echo/skill.yaml": `name: echo\ndescription: A test\n${more}tools: [{name: main, description: A test, handler: "${file}:main"}]`,
  [`.agents/skills/echo/${file}`]: source,
});

describe.each([
  [
    "tool.py",
    "def main(**given): return [given, [str(given['id'] + 1), str(given['amount']), given['amount'] * 10]]",
  ],
  [
    "tool.mjs",
    "export const main = (given) => [given, [String(given.id + 1n), String(given.amount), given.amount * 10]];",
  ],
])("the handler %s", (file, source) => {
  const expected = [VALUE, ["1234567890123456790", "0.1000000000000000055511", 1]];

  test("gets and gives every digit on the command line, and the log has them", async () => {
    const user = scratchUser(handlerSkill(file, source));
    const { stdout } = await cli(user, ["run", "echo", "--yes", "--json", "--input", "-"], TEXT);
    expect(parseJson(stdout).output).toEqual(expected);
    expect((await cli(user, ["audit", "export"])).stdout).toContain(ID);
    expect((await cli(user, ["audit", "verify"])).code).toBe(0);
  });

  test("gets and gives every digit in repeated calls from the library", async () => {
    const cordon = await openFor(scratchUser(handlerSkill(file, source)), { yes: true });
    for (let call = 0; call < 4; call++)
      expect((await cordon.run({ skill: "echo", input: VALUE })).output).toEqual(expected);
  });
});

test("a Python handler may return a Decimal", async () => {
  const source = "from decimal import Decimal\ndef main(): return Decimal('12345678901234567890.12')";
  const cordon = await openFor(scratchUser(pythonSkill("sum", source)), { yes: true });
  expect(stringifyJson((await cordon.run({ skill: "sum" })).output)).toBe("12345678901234567890.12");
});

test("a request for approval shows every digit", async () => {
  const user = scratchUser(
    pythonSkill("echo", "def main(**given): pass", { tool: { requires_approval: true } }),
  );
  const cordon = await openFor(user);
  await expect(cordon.run({ skill: "echo", input: VALUE })).rejects.toMatchObject({
    code: "APPROVAL_REQUIRED",
  });
  expect((await cordon.requests())[0].call.input).toEqual(VALUE);
});

test.each([
  ['{"type":"integer","maximum":9223372036854775807}', "9223372036854775807", "9223372036854775808"],
  ['{"exclusiveMinimum":1}', "1.00000000000000000001", "0.99999999999999999999"],
  [`{"enum":[${ID}]}`, ID, "1234567890123456788"],
  ['{"type":"integer"}', "1e400", "12345678901234567890.5"],
  ['{"multipleOf":3}', ID, "1234567890123456790"],
  ['{"items":{"multipleOf":2}}', "[4,1234567890123456790]", "[3,1234567890123456790]"],
  ['{"uniqueItems":true}', `[${ID},1234567890123456788]`, `[${ID},${ID}]`],
  ['{"type":"string"}', `"${ID}"`, ID],
])("the schema %s takes %s and refuses %s", async (schema, good, bad) => {
  const tool = { name: "t", inputSchema: parseJson(schema) };
  await checkToolInput(tool, parseJson(good));
  await expect(checkToolInput(tool, parseJson(bad))).rejects.toMatchObject({ code: "BAD_INPUT" });
});

test("an OpenAPI call keeps them in its document, path, query, headers, body and reply", async () => {
  const server = await startServer({
    reply: (_, response) => response.writeHead(200, { "content-type": "application/json" }).end(TEXT),
  });
  const user = scratchUser({
    ".agents/skills/shop/skill.yaml": `name: shop\nopenapi: {file: api.yml, server: "${server.url}"}\npermissions: {network: ["${server.host}"]}`,
    ".agents/skills/shop/api.yml": `
openapi: 3.0.3
paths:
  /orders/{id}:
    put:
      operationId: put
      parameters:
        - {name: id, in: path, required: true, schema: {type: integer, enum: [${ID}]}}
        - {name: zip, in: query, schema: {type: string, enum: [01234, 1.10]}}
        - {name: rate, in: header, schema: {type: number, minimum: 0.10}}
      requestBody: {content: {application/json: {schema: {type: object}}}}
      responses: {200: {description: Done}}`,
  });
  const cordon = await openFor(user, { yes: true });
  const input = { id: VALUE.id, zip: "01234", rate: VALUE.amount, body: VALUE };
  expect((await cordon.run({ skill: "shop", input })).output.body).toEqual(VALUE);
  expect(server.requests).toMatchObject([
    { url: `/orders/${ID}?zip=01234`, headers: { rate: "0.1000000000000000055511" }, body: TEXT },
  ]);
  await expect(cordon.run({ skill: "shop", input: { ...input, id: VALUE.id + 1n } })).rejects.toThrow(ID);
  expect(compact((await cli(user, ["show", "shop", "--json"])).stdout)).toContain('["01234","1.10"]');
});

describe("the MCP server", () => {
  const WRAPPED = {
    ".agents/skills/inner/skill.yaml": "name: inner\ndescription: A test\nmcp: python server.py",
    ".agents/skills/inner/server.py": `
import json, re, sys
for line in sys.stdin:
    id = json.loads(line).get("id")
    given = re.search(r'"arguments":(.*?})', line)
    tools = '{"tools":[{"name":"main","inputSchema":{"properties":{"id":{"const":${ID}}}}}]}'
    result = '{"content":[],"structuredContent":%s}' % given[1] if given else tools
    if '"initialize"' in line: result = '{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}'
    if id is not None: print('{"jsonrpc":"2.0","id":%d,"result":%s}' % (id, result), flush=True)
`,
  };
  const STRUCTURED = `"output":${stringifyJson({ ...VALUE, id: ID })}`;
  const hello = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}`;
  const call = (name, meta = "") =>
    `{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"${name}","arguments":${TEXT}${meta}}}`;

  test("keeps them over stdio, also for a wrapped server and its schema", async () => {
    const child = startCli(scratchUser({ ...ECHO, ...WRAPPED }), ["mcp"]);
    const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
    async function ask(message) {
      child.stdin.write(`${message}\n`);
      for (;;) {
        const { id, result } = parseJson((await lines.next()).value);
        if (id) return result;
      }
    }
    await ask(hello);
    const { content, structuredContent } = await ask(call("echo__main"));
    expect(structuredContent.output).toEqual({ ...VALUE, id: ID });
    expect(content[0].text).toContain(TEXT);
    expect((await ask(call("inner__main"))).structuredContent).toEqual({ ...VALUE, id: ID });
    expect(stringifyJson(await ask('{"jsonrpc":"2.0","id":3,"method":"tools/list"}'))).toContain(
      `"const":${ID}`,
    );
  });

  test("a client that rounds is refused, and can send and read the id as text", async () => {
    const ids = { type: "array", items: { $ref: "#/$defs/id" } };
    const input_schema = { properties: { ids }, $defs: { id: { type: "integer" } } };
    const source = "def main(ids): return [id + 1 for id in ids]";
    const { send, call } = await connect(
      scratchUser(pythonSkill("next", source, { tool: { input_schema } })),
    );
    expect((await call("next__main", { ids: [Number(ID)] })).error).toMatchObject({
      message: expect.stringContaining("ids.0 arrived as 1234567890123456800"),
      fix: expect.stringContaining("as a string"),
    });
    const { structuredContent } = await send("next__main", { ids: [ID, 7, 1e18] });
    expect(structuredContent.output).toEqual(["1234567890123456790", 8, "1000000000000000001"]);
  });

  test("keeps them over HTTP, with and without a session", async () => {
    const { url, tokens } = await startHttp(scratchUser(ECHO));
    const headers = {
      authorization: `Bearer ${tokens.mcp}`,
      accept: "application/json, text/event-stream",
      "content-type": "application/json",
    };
    const post = (body, more = {}) => fetch(url, { method: "POST", body, headers: { ...headers, ...more } });
    const session = (await post(hello)).headers.get("mcp-session-id");
    const old = await post(call("echo__main"), { "mcp-session-id": session });
    expect(await old.text()).toContain(STRUCTURED);
    const meta = `,"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`;
    const named = {
      "mcp-protocol-version": "2026-07-28",
      "mcp-method": "tools/call",
      "mcp-name": "echo__main",
    };
    expect(await (await post(call("echo__main", meta), named)).text()).toContain(STRUCTURED);
  });
});

test.each(PROVIDERS)(
  "a swarm keeps them from its plan through a model's tool calls with %s",
  async (provider) => {
    const { model, calls } = await startModel([{ calls: [["echo__main", VALUE]] }, says(VALUE)], provider);
    const agents = [
      { name: "first", skill: "echo" },
      { name: "second", model, skills: ["echo"] },
    ];
    const plan = stringifyJson({ goal: "Test", strategy: "chain", input: VALUE, agents });
    const cordon = await openFor(scratchUser({ ...ECHO, "plan.yml": plan }), { yes: true });
    const report = await cordon.swarmRun({ plan: "plan.yml" });
    expect(report.result).toEqual(VALUE);
    expect((await cordon.swarmReport(report.id)).result).toEqual(VALUE);
    // The input, the previous agent's output, the model's own call and the tool's result.
    expect(calls[1].text.replaceAll("\\", "").split(TEXT)).toHaveLength(5);
  },
);

test("the blackboard and the project context keep them, also through export and import", async () => {
  const [user, other] = [scratchUser(), scratchUser()];
  await cli(user, ["blackboard", "write", "order", TEXT]);
  await cli(user, ["context", "init", "--name", "Shop"]);
  await cli(user, ["context", "update", "--section", "stack", "--set", TEXT]);
  const folder = join(user.root, "exported");
  await (await openFor(user)).exportData(folder, { redact: false });
  await (await openFor(other)).importData(folder);
  expect(parseJson((await cli(other, ["blackboard", "read", "order", "--json"])).stdout).value).toEqual(
    VALUE,
  );
  expect((await cli(other, ["blackboard", "read", "order"])).stdout).toContain(TEXT);
  expect(compact((await cli(other, ["context", "show"])).stdout)).toContain(TEXT);
  expect((await cli(other, ["context", "inject"])).stdout).toContain("0.1000000000000000055511");
});

test("an agent's settings keep them in an entry that is written again", () => {
  const text = `{ hooks: [{ id: ${ID}, rate: -0.1000000000000000055511 }, 'other'], x1234567890123456789: 1 }`;
  const edited = setJson(text, ["hooks"], jsonAt(text, ["hooks"]).slice(0, 1));
  expect(compact(dropJson(edited, [`x${ID}`]))).toBe(
    `{"hooks":[{"id":${ID},"rate":-0.1000000000000000055511}]}`,
  );
  const toml = `[server]\nid = ${ID}\n`;
  expect(setTomlTable(toml, ["server"], { ...tomlAt(toml, ["server"]), on: true })).toBe(
    `${toml}on = true\n`,
  );
});
