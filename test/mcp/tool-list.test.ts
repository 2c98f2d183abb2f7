import { expect, test } from "vitest";
import { MCP_LIMITS } from "../../src/mcp/limits.js";
import { apiSkill } from "../support/api-skill.js";
import { plainSkill, pythonSkill, scratchUser } from "../support/cordon.js";
import { startServer } from "../support/servers.js";
import { connect, YES } from "./clients.js";

const ONE = pythonSkill("one", "def main(): return 1");
const bytesOf = (value) => Buffer.byteLength(JSON.stringify(value));
const skillTools = async ({ toolNames }) => (await toolNames()).filter((name) => name.includes("__"));
const many = (count, make) => Object.assign({}, ...Array.from({ length: count }, (_, n) => make(n)));

test("with no skills, the list is at most 12 tools in 6 KB", async () => {
  const { client } = await connect(scratchUser());
  const { tools } = await client.listTools();
  expect(tools.length).toBeLessThanOrEqual(12);
  expect(bytesOf(tools)).toBeLessThanOrEqual(6_000);
});

test("a large API stays out of the list, and each operation can be found, read and called", async () => {
  const server = await startServer();
  const mcp = await connect(scratchUser({ ...apiSkill("shop", server, 300), ...ONE }), { answer: () => YES });
  const { call } = mcp;
  expect(await skillTools(mcp)).toEqual(["one__main"]);
  for (const told of [await call("list_skills"), await call("get_skill_info", { skill_name: "shop" })]) {
    expect(JSON.stringify(told)).toContain("It has 301 tools. Use search_tools");
    expect(bytesOf(told)).toBeLessThan(6_000);
  }

  const [best] = (await call("search_tools", { query: "an order" })).tools;
  expect(best).toMatchObject({ skill_name: "shop", tool: "listOrders" });
  const { inputSchema } = await call("describe_tool", { skill_name: "shop", tool: "listOrders" });
  expect(Object.keys(inputSchema.properties)).toEqual(["include", "filter"]);
  await call("run_skill", { skill_name: "shop", tool: "listOrders", input: { filter: "new" } });
  await call("shop__getShelf299");
  expect(server.requests.map(({ url }) => decodeURIComponent(url))).toEqual([
    "/orders?$filter=new",
    "/shelves/299",
  ]);

  const seen = new Set();
  for (let offset = 0; offset !== undefined; ) {
    const page = await call("search_tools", { skill_name: "shop", offset });
    for (const { tool } of page.tools) seen.add(tool);
    offset = page.next_offset;
  }
  expect(seen.size).toBe(301);
  expect((await call("describe_tool", { skill_name: "shop", tool: "absent" })).error.code).toBe("NOT_FOUND");
});

test("many skills, or one vast schema, do not grow the list past its limits", async () => {
  const input_schema = {
    properties: { text: { description: "word ".repeat(12_000) }, n: { type: "integer" } },
  };
  const mcp = await connect(
    scratchUser({
      ...pythonSkill("a-vast", "def main(): return 1", { tool: { input_schema } }),
      ...many(55, (n) => pythonSkill(`small-${n}`, "def main(): return 1")),
    }),
  );
  const listed = await skillTools(mcp);
  expect(listed).toHaveLength(MCP_LIMITS.listed.tools);
  expect(listed).not.toContain("a-vast__main");
  const asked = { skill_name: "a-vast", tool: "main" };
  expect((await mcp.call("describe_tool", asked)).inputSchema.properties).toEqual({ text: "…", n: "…" });
  expect((await mcp.call("describe_tool", { ...asked, part: "/properties/n" })).inputSchema).toEqual({
    type: "integer",
  });
});

test("list_skills gives many skills a page at a time", async () => {
  const about = (n) => ({ "SKILL.md": `---\nname: s${n}\ndescription: ${"word ".repeat(300)}\n---\n` });
  const { call } = await connect(scratchUser(many(60, (n) => plainSkill(`s${n}`, about(n)))));
  const first = await call("list_skills");
  const second = await call("list_skills", { offset: first.next_offset });
  expect(bytesOf(first)).toBeLessThan(MCP_LIMITS.outputCharacters + 200);
  expect(new Set([...first.skills, ...second.skills].map(({ name }) => name)).size).toBe(60);
  expect(second.next_offset).toBeUndefined();
});

test("an argument that model APIs would refuse has an alias, and reaches the API under its own name", async () => {
  const server = await startServer();
  const { client, call } = await connect(scratchUser(apiSkill("shop", server)), { answer: () => YES });
  const { inputSchema } = (await client.listTools()).tools.find(({ name }) => name === "shop__listOrders");
  expect(Object.keys(inputSchema.properties)).toEqual(["include", "filter"]);
  await call("shop__listOrders", { include: ["a"], filter: "b" });
  await call("shop__listOrders", { "include[]": ["a"], $filter: "b" });
  const sent = "/orders?include[]=a&$filter=b";
  expect(server.requests.map(({ url }) => decodeURIComponent(url))).toEqual([sent, sent]);
});

test("a long name is listed with room for an agent's prefix, and answers to both", async () => {
  const name = "a".repeat(55);
  const mcp = await connect(scratchUser(pythonSkill(name, "def main(): return 1")));
  const [listed] = await skillTools(mcp);
  expect(`mcp__cordon__${listed}`).toHaveLength(64);
  expect(listed).toContain("__main_");
  for (const tool of [listed, `${name}__main`]) expect((await mcp.call(tool)).output).toBe(1);
});

test("a tool with no schema is listed with its handler's parameters, which are not enforced", async () => {
  const { client, call } = await connect(
    scratchUser(pythonSkill("echo", "def main(word: str): return word")),
  );
  const schema = { type: "object", properties: { word: { type: "string" } }, required: ["word"] };
  expect((await client.listTools()).tools.find(({ name }) => name === "echo__main").inputSchema).toEqual(
    schema,
  );
  expect((await call("get_skill_info", { skill_name: "echo" })).tools[0].inputSchema).toEqual(schema);
  expect((await call("echo__main", { word: 7 })).output).toBe(7);
});
