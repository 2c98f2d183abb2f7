import { expect, test } from "vitest";
import { apiSkill } from "../support/api-skill.js";
import { openFor, pythonSkill, scratchUser } from "../support/cordon.js";
import { startServer } from "../support/servers.js";
import { says, startModel } from "./providers.js";

/** Runs one model that makes these calls, and returns the tools that it was offered and what it was told. */
async function converse(files, skills, asks) {
  const { model, calls } = await startModel([{ calls: asks }, says("ok")], "anthropic");
  const cordon = await openFor(scratchUser(files), { yes: true });
  const report = await cordon.swarmRun({ plan: { goal: "Test", model, skills, agents: [{ name: "a" }] } });
  expect(report.verdict).toBe("APPROVED");
  const told = calls[1].body.messages.at(-1).content.map(({ content }) => JSON.parse(content));
  return { tools: calls[0].body.tools, told };
}

test("a model is offered accepted names and a handler's parameters, and its calls are turned back", async () => {
  const server = await startServer();
  const files = { ...apiSkill("shop", server), ...pythonSkill("echo", "def main(word: str): return word") };
  const { tools } = await converse(files, ["shop", "echo"], [["shop__listOrders", { filter: "new" }]]);
  expect(tools.map(({ input_schema }) => Object.keys(input_schema.properties))).toEqual([
    ["include", "filter"],
    ["word"],
  ]);
  expect(decodeURIComponent(server.requests[0].url)).toBe("/orders?$filter=new");
});

test("a model searches, reads and calls the operations of an API too large to list", async () => {
  const server = await startServer();
  const tool = "shop__listOrders";
  const { tools, told } = await converse(
    apiSkill("shop", server, 200),
    ["shop"],
    [
      ["search_tools", { query: "orders" }],
      ["describe_tool", { tool }],
      ["call_tool", { tool, input: { filter: "new" } }],
    ],
  );
  expect(tools.map(({ name }) => name)).toEqual(["search_tools", "describe_tool", "call_tool"]);
  expect(told).toMatchObject([
    { tools: [{ tool }] },
    { inputSchema: { properties: { filter: { type: "string" } } } },
    { status: 200 },
  ]);
  expect(decodeURIComponent(server.requests[0].url)).toBe("/orders?$filter=new");
});
