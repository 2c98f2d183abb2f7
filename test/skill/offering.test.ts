import { expect, test } from "vitest";
import { restoreArguments } from "../../src/skill/offering/arguments.js";
import { schemaForModel } from "../../src/skill/offering/model-schema.js";
import { modelToolName, searchTools } from "../../src/skill/offering/tool-list.js";

test("gives every tool a name of its own that model APIs accept, with an agent's prefix or without", () => {
  const pairs = [
    ["a", "b__c"],
    ["a__b", "c"],
    ["a_", "b"],
    ["a", "_b"],
    ["a.b", "c"],
    ["a_b", "c"],
    ["节气", "c"],
    ["天气", "c"],
    ["3d", "c"],
    ["_3d", "c"],
    ["a".repeat(50), "x"],
    ["a".repeat(64), "x"],
    ["a".repeat(64), "y"],
  ];
  const names = pairs.map(([skill, tool]) => modelToolName(skill, tool));
  expect(new Set(names).size).toBe(pairs.length);
  for (const name of names) expect(name).toMatch(/^[A-Za-z_][\w-]{0,50}$/);
});

test("gives every argument an accepted name of its own, and turns each back", () => {
  const long = "x".repeat(70);
  const real = [
    "id",
    "id[]",
    "$id",
    "+1",
    "-1",
    "",
    "名前",
    "a.b",
    "a-b",
    `${long}a`,
    `${long}b`,
    "__proto__",
  ];
  const schema = { properties: Object.fromEntries(real.map((name) => [name, {}])), required: real };
  const { properties, required } = schemaForModel(schema);
  const offered = Object.keys(properties);
  expect([offered.length, required]).toEqual([real.length, offered]);
  for (const name of offered) expect(name).toMatch(/^[A-Za-z_]\w{0,63}$/);
  const numbered = (names) => Object.fromEntries(names.map((name, index) => [name, index]));
  expect(restoreArguments(schema, numbered(offered))).toEqual(numbered(real));
});

test("follows references, lists and alternatives, and leaves free-form data alone", () => {
  const node = { properties: { "@type": { type: "string" }, next: { $ref: "#/$defs/node" } } };
  const schema = {
    properties: {
      nodes: { type: "array", items: { anyOf: [{ $ref: "#/$defs/node" }] } },
      kind: { $ref: "#/$defs/node/properties/@type" },
      labels: { type: "object" },
    },
    $defs: { node },
  };
  expect(schemaForModel(schema)).toMatchObject({
    properties: { kind: { $ref: "#/$defs/node/properties/type" } },
    $defs: { node: { properties: { type: { description: 'Stands for "@type".' } } } },
  });
  expect(restoreArguments(schema, { nodes: [{ next: { type: "a" } }], labels: { type: "b" } })).toEqual({
    nodes: [{ next: { "@type": "a" } }],
    labels: { type: "b" },
  });
  expect(() => restoreArguments(schema, { nodes: [{ type: "a", "@type": "b" }] })).toThrow(
    /the same argument/,
  );
});

test("offers a plain object at the top, and says what every array holds", () => {
  const schema = {
    allOf: [{ properties: { id: { type: "string" } }, required: ["id"] }],
    oneOf: [{ properties: { tags: { type: "array" } }, required: ["tags"] }, { $ref: "#" }],
  };
  expect(schemaForModel(schema)).toEqual({
    type: "object",
    properties: { id: { type: "string" }, tags: { type: "array", items: {} } },
    required: ["id"],
  });
});

test("a search reads the words inside names, in the singular or the plural", async () => {
  const tools = ["listRepositories", "repos_create-issue", "getUser"].map((tool) => ({
    tool,
    description: "",
  }));
  const best = async (query) => (await searchTools(tools, { query })).tools[0]?.tool;
  expect(await best("repository")).toBe("listRepositories");
  expect(await best("issues")).toBe("repos_create-issue");
  expect(await best("weather")).toBeUndefined();
});

test("a search prefers the tool whose first line matches to one that only mentions the words", async () => {
  const tools = [
    {
      tool: "pulls_list-reviewers",
      description: "Get reviewers\n\nLists who a pull request was requested of.",
    },
    {
      tool: "pulls_list",
      description: `List pull requests\n\n${Array.from({ length: 200 }, (_, n) => `w${n}`)}`,
    },
  ];
  expect((await searchTools(tools, { query: "list pull requests" })).tools[0].tool).toBe("pulls_list");
});
