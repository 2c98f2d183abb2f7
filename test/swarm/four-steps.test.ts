// From a goal to one answer: planning, an agent for each file, notes, and a model that merges.
import { readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, openFor, pythonSkill, scratchCordon, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { says, startModel } from "./providers.js";
import { DOUBLE, team } from "./support.js";

test("a goal becomes a plan that asks for approval, and runs to one answer in plain text", async () => {
  const review = { name: "review", instruction: "Find errors #1: yes", forEach: "docs/*.md" };
  const count = { name: "count", instruction: "Count", needs: ["review"], skills: ["double"] };
  const synthesize = "List them";
  const drafts = [
    { agents: [{ ...review, model: { name: "m", url: "http://models.invalid" } }], synthesize },
    { agents: [{ ...review, skills: ["shell"] }], synthesize },
    { agents: [review, count, { name: "extra", instruction: "Guess" }], synthesize },
  ];
  const { model, calls } = await startModel(({ agent }) => {
    if (agent === "planner") return says(drafts.shift());
    if (agent === "extra") return { status: 400 };
    return { text: agent === "synthesizer" ? 'Two "errors":\n- one\x1b[2J' : `seen by ${agent}` };
  });
  const user = scratchUser({ ...DOUBLE, "docs/a.md": "Alpha", "docs/b.md": "Beta", "docs/c.txt": "Gamma" });
  const planning = ["swarm", "plan", "Review docs", "--model", "m", "--url", model.url, "--skill", "double"];
  expect([(await cli(user, planning)).code, calls]).toEqual([2, []]);
  const planned = await cli(user, [...planning, "--yes"]);
  expect(planned.stdout).toMatch(/forEach: "docs.*cordon swarm run plan.yaml/s);
  expect(calls[2].text).toMatch(/Unrecognized key.*there is no skill shell/);
  const saved = readFileSync(join(user.project, "plan.yaml"), "utf8");
  expect((await cli(user, [...planning, "--yes"])).stderr).toContain("already exists");
  expect([readFileSync(join(user.project, "plan.yaml"), "utf8"), calls.length]).toEqual([saved, 3]);

  const cordon = await openFor(user);
  const refused = await cordon.swarmRun({ plan: "plan.yaml" }).catch((error) => error);
  expect(refused.message).toContain(`the file ${user.project}/docs/b.md`);
  await cordon.approve(refused.details.requestId);
  const { code, stdout } = await cli(user, ["swarm", "run", "plan.yaml"]);
  expect([code, stdout]).toEqual([0, expect.stringMatching(/^WARNING.*\n {2}! AGENT_FAILED: extra/)]);
  expect(stdout).toContain('\nTwo "errors":\n- one');
  expect(stdout).not.toContain("\x1b");
  const told = (name) => calls.find(({ agent }) => agent === name).body.messages[1].content;
  expect(told("review.docs--a.md")).toBe(
    'Find errors #1: yes\n\nYour file: {"path":"docs/a.md","text":"Alpha"}',
  );
  expect(told("count")).toContain('{"review":{"docs/a.md":"seen by review.docs--a.md","docs/b.md":');
  expect(told("synthesizer")).toMatch(/^List them.*seen by count.*missing: extra$/s);
});

test("a pattern gives a skill the fields that it names, leaves out secrets and links, and asks about new files", async () => {
  const echo = pythonSkill("echo", "def main(path):\n    return path\n", {
    tool: { input_schema: { properties: { path: {} } } },
  });
  const user = scratchUser({
    ...echo,
    "team/plan.yaml": "goal: Test\nagents: [{name: a, skill: echo, forEach: 'in/**'}]",
    ...{ "team/in/a b.pdf": Buffer.from([0xe9]), "team/in/a_b.pdf": "", "team/in/deep/c": "" },
    ...{ "team/in/prod.env": "KEY=decoy", "team/in/.hidden": "", "team/in/node_modules/d": "" },
  });
  symlinkSync("../plan.yaml", join(user.project, "team/in/link"));
  const cordon = await openFor(user);
  const { result, issues } = await cordon.swarmRun({ plan: "team/plan.yaml", yes: true });
  const paths = ["team/in/a b.pdf", "team/in/a_b.pdf", "team/in/deep/c"];
  expect(result).toEqual({ a: Object.fromEntries(paths.map((path) => [path, path])) });
  expect(issues.sort()).toEqual([
    "FILE_LEFT_OUT: in/link is not a regular file",
    "FILE_LEFT_OUT: in/prod.env may hold a secret",
  ]);
  writeTree(user.project, { "team/in/new": "" });
  await expect(cordon.swarmRun({ plan: "team/plan.yaml" })).rejects.toThrow("team/in/new");
});

test.each([
  [{}, { forEach: "*.none" }, "no file matches"],
  [{}, { forEach: "../*" }, "is outside"],
  [{ strategy: "chain" }, { forEach: "*" }, "goes with strategy: merge"],
  [{}, { format: "text" }, "format goes with a model"],
  [{ synthesize: true }, {}, "give it a model"],
  [{ synthesize: { skills: [] } }, {}, "skills"],
])("a plan with %j and an agent with %j is refused", async (plan, a, reason) => {
  const { cordon } = await scratchCordon({}, { yes: true });
  await expect(cordon.swarmRun(team({ a: () => 1 }, plan, { a }))).rejects.toThrow(reason);
});

test("plain text that was cut off is asked for again, and is not held to a schema", async () => {
  const { model, calls } = await startModel([{ text: "The ans", cutOff: true }, { text: "Yes.\n" }]);
  const { cordon } = await scratchCordon({}, { yes: true });
  const agents = [{ name: "a", format: "text", model: { ...model, structuredOutput: true } }];
  expect((await cordon.swarmRun({ plan: { goal: "Test", agents } })).result).toEqual({ a: "Yes." });
  expect(calls[0].body).not.toHaveProperty("response_format");
});

test("models share notes within a run, and reach the project's blackboard only if the plan says so", async () => {
  const write = (key) => ["blackboard_write", { key, value: "noted" }];
  const read = (key) => ["blackboard_read", { key }];
  const { model, calls } = await startModel([
    ...[{ calls: [write("found")] }, says(1)],
    ...[{ calls: [["blackboard_list", {}], read("found"), read("price")] }, says(2)],
    ...[{ calls: [read("price"), write("lasting"), write("task:swarm-0:final")] }, says(3)],
  ]);
  const { cordon } = await scratchCordon();
  await cordon.blackboard.write({ key: "price", value: 7 });
  const agents = [{ name: "a" }, { name: "b" }, { name: "c", blackboard: "project" }];
  const plan = { goal: "Test", strategy: "chain", model, blackboard: true, agents };
  await expect(cordon.swarmRun({ plan })).rejects.toThrow("read and write the project's blackboard");
  await cordon.swarmRun({ plan, yes: true });
  const answers = ({ body }) =>
    body.messages.flatMap(({ role, content }) => (role === "tool" ? content : []));
  expect(answers(calls[3])).toEqual(['["found"]', '{"value":"noted","writtenBy":"a"}', "null"]);
  expect(answers(calls[5])).toEqual([
    '{"value":7,"writtenBy":"cli"}',
    "Written.",
    "That key belongs to a swarm's run.",
  ]);
  expect(await cordon.blackboard.read({ key: "lasting" })).toMatchObject({ source_agent: "c", ttl: null });
});

test("the signatures on tool calls are sent back, also in a later attempt", async () => {
  const call = (id) => ({ id, type: "function", function: { name: "double__main", arguments: '{"n":1}' } });
  const message = {
    role: "assistant",
    reasoning_details: [{ type: "reasoning.encrypted", data: "b25l" }],
    tool_calls: [
      { ...call("1"), extra_content: { google: { thought_signature: "dHdv" } } },
      { ...call("2"), provider_specific_fields: { thought_signature: "dGhyZWU" } },
    ],
  };
  const usage = { prompt_tokens: 9, completion_tokens: 9 };
  const raw = { id: "1", choices: [{ index: 0, message, finish_reason: "tool_calls" }], usage };
  const { model, calls } = await startModel([{ raw }, { status: 529 }, says("ok")]);
  const { cordon } = await scratchCordon(DOUBLE, { yes: true });
  await cordon.swarmRun({ plan: { goal: "Test", model, skills: ["double"], agents: [{ name: "a" }] } });
  for (const later of [1, 2]) expect(calls[later].body.messages[2]).toMatchObject(message);
});
