// The shipped JSON Schemas must agree with Cordon's own reading of the same files.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { fileChoices } from "../../src/config/setting-choices.js";
import { initSkill, validateSkill } from "../../src/skill/index.js";
import { planSchema } from "../../src/swarm/index.js";
import { schemaErrors } from "../support/schemas.js";
import { scratchFolder } from "../support/scratch.js";

const tool = (more) => `tools: [{name: t, description: A tool, handler: "tool.py:main", ${more}}]`;

test.each(["skill", "plan"])("every %s.yaml in examples/ fits", (name) => {
  const paths = readdirSync("examples", { recursive: true }).filter((path) => path.endsWith(`${name}.yaml`));
  expect(paths).not.toEqual([]);
  for (const path of paths)
    expect(schemaErrors(name, readFileSync(join("examples", path), "utf8")), path).toEqual([]);
});

test("what init writes fits", () => {
  const { path } = initSkill(join(scratchFolder(), "hello"), { format: "skill.yaml" });
  expect(schemaErrors("skill", readFileSync(join(path, "skill.yaml"), "utf8"))).toEqual([]);
});

test.each([
  [true, "version: 1.10\nauthor: depot\ntags: [stock]"],
  [true, "permissions:"],
  [true, "permissions: [{network: no}, {filesystem: read}, {execute: [git]}]"],
  [true, "permissions: {secrets: {KEY: {hosts: ['*.example.com:443'], query: key}}, limits: {memoryMb: 16}}"],
  [true, "requires: {bins: git, any_bins: [a, b]}\nos: linux\ndependencies: {pip: pyyaml, node: [zod]}"],
  [true, "openapi: api.yaml"],
  [true, "openapi: {file: api.yaml, server: 'https://api.example.com'}"],
  [true, "mcp: server --root ."],
  [true, "mcp: {command: server, args: [--port, 1]}"],
  [true, tool("requires-approval: yes, timeoutSeconds: 0.5, parameters: [{name: a}]")],
  [true, tool("reuse: true, category: read, inputSchema: {type: object}")],
  [false, "permisions: {}"],
  [false, "permissions: {read: [/etc]}"],
  [false, "permissions: {filesystem: all}"],
  [true, "permissions: {network: ['GET,HEAD *.example.com:8443/a/*']}"],
  [false, "permissions: {network: ['https://example.com']}"],
  [false, "permissions: {limits: {memoryMb: 8}}"],
  [false, "permissions: {secrets: {KEY: {hosts: []}}}"],
  [false, "dependencies: {cargo: [serde]}"],
  [false, "requires: {bins: 3}"],
  [false, "openapi: {server: 'https://api.example.com'}"],
  [false, "mcp: {args: [a]}"],
  [false, "tools: []"],
  [false, "tools: [{name: t, description: A tool}]"],
  [false, "tools: [{name: t, description: A tool, handler: tool.py}]"],
  [false, tool("timeout: soon")],
  [false, tool("requires_aproval: true")],
  [false, tool("permissions: {}")],
])("skill.yaml, valid to both: %s: %j", (valid, text) => {
  const root = scratchFolder({
    "s/SKILL.md": "---\nname: s\ndescription: A test\n---\n",
    "s/skill.yaml": text,
    "s/tool.py": "",
    "s/api.yaml": "",
  });
  const faults = [schemaErrors("skill", text), validateSkill(join(root, "s"))];
  expect(
    faults.map(({ length }) => length === 0),
    JSON.stringify(faults),
  ).toEqual([valid, valid]);
});

test.each([
  [true, "level: 2\napprovals: interactive\nlimits:"],
  [true, "deniedHosts: ['*.example.com']\ntrustedSources: [github.com/acme]\nlimits: {timeoutSeconds: 0.5}"],
  [true, "resources: {CRM: {risk: 0.4}}\nagentTrust: {bot: 1}"],
  [false, "level: 4"],
  [false, "aprovals: any"],
  [false, "limits: {memory: 64}"],
  [false, "auditRetentionDays: 1.5"],
  [false, "resources: {CRM: {confirm: true}}"],
  [false, "- level: 3"],
])("cordon.yaml, valid to both: %s: %j", async (valid, text) => {
  const file = join(scratchFolder({ "cordon.yaml": text }), "cordon.yaml");
  const loads = await fileChoices(file, "user").then(Boolean, () => false);
  expect([schemaErrors("cordon", text).length === 0, loads]).toEqual([valid, valid]);
});

test.each([
  [true, "goal: Count\nmodel: {provider: anthropic, name: m}"],
  [
    true,
    "goal: Count\nstrategy: vote\nguard: {maxHandoffs: 9}\nagents: [{name: zählen, skill: s, input: {a: [1]}}]",
  ],
  [false, "agents: [{name: a, skill: s}]"],
  [false, "goal: Count\nagents: []"],
  [false, "goal: Count\nagents: [{skill: s}]"],
  [false, "goal: Count\nagents: [{name: a b, skill: s}]"],
  [false, "goal: Count\nagents: [{name: a, skil: s}]"],
  [false, "goal: Count\nstrategy: best\nagents: [{name: a, skill: s}]"],
  [false, "goal: Count\nbudget: 0\nagents: [{name: a, skill: s}]"],
])("a plan, valid to both: %s: %j", (valid, text) => {
  expect([schemaErrors("plan", text).length === 0, planSchema.safeParse(parse(text)).success]).toEqual([
    valid,
    valid,
  ]);
});
