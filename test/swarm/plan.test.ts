import { expect, test } from "vitest";
import { planSchema } from "../../src/swarm/index.js";
import { plainSkill, pythonSkill, scratchCordon } from "../support/cordon.js";
import { DOUBLE, team } from "./support.js";

const agents = (...lines) => `goal: Test\nagents:\n${lines.map((line) => `  - {${line}}\n`).join("")}`;

test.each([
  ["", "goal"],
  ["goal: Test", "list the agents, or give a model"],
  [`${agents("name: a, skill: double")}stratgy: vote`, "plan.yaml:4: stratgy: unknown key"],
  [`${agents("name: a, skill: double")}voteBy: majority`, "goes with strategy: vote"],
  [
    agents("name: a, skill: double", "name: a, skill: double"),
    "plan.yaml:4: agents.1: another agent is named a",
  ],
  [agents("name: a, skill: double, needs: [a]"), "not an agent listed before it"],
  [agents("name: a, skill: double, function: f"), "only one of"],
  [agents("name: a"), "give it a skill"],
  [agents("name: final, skill: double"), "reserved"],
  [agents("name: 'a:brief', skill: double"), "letters, digits"],
  [agents("name: a, function: constructor"), "which was not given"],
  [agents("name: a, skill: double, tool: triple"), "has no tool triple"],
  [agents("name: a, skill: prose"), "has only instructions"],
  [agents("name: a, skill: absent"), "absent"],
])("the plan %j is refused before it starts", async (text, reason) => {
  const { cordon } = await scratchCordon({ ...DOUBLE, ...plainSkill("prose"), "plan.yaml": text });
  await expect(cordon.swarmRun({ plan: "plan.yaml" })).rejects.toThrow(reason);
  expect(await cordon.swarmRuns()).toEqual([]);
});

test.each([
  [{}, "needs a url"],
  [{ provider: "anthropic", structuredOutput: true }, "goes with provider: openai-compatible"],
  [{ url: "file:///etc/hosts" }, "http or https"],
  [{ url: "https://models.invalid@other.invalid/v1" }, "no login"],
  [{ url: "http://models.invalid/v1", secret: "KEY" }, "only over https"],
])("the model %j is refused", (model, reason) => {
  expect(planSchema.safeParse({ goal: "Test", model: { name: "m", ...model } }).error.message).toContain(
    reason,
  );
});

test("an agent can be named in a script that has combining marks", async () => {
  const { cordon } = await scratchCordon();
  expect((await cordon.swarmRun(team({ विश्लेषक: () => 1 }))).result).toEqual({ विश्लेषक: 1 });
});

test("a plan and a file saved on Windows work, and a tool gets only the fields that it names", async () => {
  const properties = { text: {}, goal: {}, project_context: {} };
  const echo = pythonSkill("echo", "def main(**given):\n    return given\n", {
    tool: { input_schema: { properties } },
  });
  const plan = `\ufeff${agents("name: a, skill: echo, input: {own: 1}")}files: {text: a.txt}\ninput: {other: 2}\n`;
  const files = { ...echo, "team/plan.yaml": plan.replaceAll("\n", "\r\n"), "team/a.txt": "\ufeffcafé" };
  const { cordon } = await scratchCordon(files, { yes: true });
  await cordon.context.init({ name: "Ledger" });
  expect((await cordon.swarmRun({ plan: "team/plan.yaml" })).result).toEqual({
    a: { text: "café", goal: "Test", own: 1, project_context: expect.stringContaining("Ledger") },
  });
});
