import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { cli, openFor, plainSkill, scratchCordon, scratchUser } from "../support/cordon.js";
import { PROVIDERS, SILENCE, says, startModel } from "./providers.js";
import { COUNTER, DOUBLE, statuses } from "./support.js";

const KEY = "decoy-value-of-a-key";
const alone = (model, rest = {}) => ({ plan: { goal: "Test", model, agents: [{ name: "a" }], ...rest } });
const open = (files = {}) => openFor(scratchUser(files, { MODEL_KEY: KEY }), { yes: true });

describe.each(PROVIDERS)("with an %s API", (provider) => {
  test("a goal and a model become three roles, which get the project context and earlier results", async () => {
    const { model, calls } = await startModel(({ agent }) => says(`said by ${agent}`), provider);
    // The SDK has a warning for this temperature, which must not spoil the JSON.
    const plan = JSON.stringify({
      goal: "Cut costs",
      model: { ...model, secret: "MODEL_KEY", temperature: 1.5 },
    });
    const user = scratchUser({ "plan.yaml": plan }, { MODEL_KEY: KEY });
    await (await openFor(user)).context.init({ name: "Ledger" });
    const { json, stdout } = await cli(user, ["swarm", "run", "plan.yaml", "--yes", "--json"]);

    const roles = ["data_analyst", "risk_assessor", "strategy_advisor"];
    expect(json.verdict).toBe("APPROVED");
    expect(json.result).toEqual(Object.fromEntries(roles.map((role) => [role, `said by ${role}`])));
    expect(json.agents.map(({ tokens }) => tokens)).toEqual([120, 120, 120]);
    expect(calls.map(({ agent, key }) => [agent, key])).toEqual(roles.map((role) => [role, KEY]));
    for (const { system } of calls) expect(system).toMatch(/Cut costs.*\*\*Project:\*\* Ledger/s);
    expect(calls[2].text).toMatch(/said by data_analyst.*said by risk_assessor/);
    expect(stdout).not.toContain(KEY);
  });

  test("a model calls skills through the gate, is told of its mistakes, and repeats no call after a 429", async () => {
    const cordon = await open({ ...DOUBLE, ...COUNTER });
    const asks = [
      ["double__main", { n: 21 }],
      ["counter__main", {}],
      ["double__main", { n: "x" }],
      ["other__main", {}],
    ];
    const limited = { status: 429, message: "Slow down.", headers: { "retry-after": "1" } };
    const { model, calls } = await startModel([{ calls: asks }, limited, says(42)], provider);
    const events = [];
    const report = await cordon.swarmRun({
      ...alone(model, { skills: ["double", "counter"] }),
      onProgress: (event) => events.push(event),
    });

    expect(report).toMatchObject({ verdict: "APPROVED", result: { a: 42 } });
    expect(calls[2].text).toBe(calls[1].text);
    for (const told of [String.raw`{\"n\":42}`, String.raw`{\"calls\":1}`, "number", "unavailable tool"])
      expect(JSON.stringify(calls[2].body.messages)).toContain(told);
    const [first, second] = report.steps;
    expect(first.note).toMatch(/answered 429.*Slow down/);
    expect(Date.parse(second.startedAt) - Date.parse(first.endedAt)).toBeGreaterThan(990);
    expect(events.map(({ note }) => note)).toEqual(
      expect.arrayContaining(["calling double__main", "retry 1 of 2 in 1.0 s"]),
    );
    const { by_operation } = await cordon.guard.budgetReport({ taskId: report.id });
    expect(by_operation).toMatchObject({ model_call: 240, skill_call: 154 + 153 });
    expect((await cordon.run({ skill: "counter" })).output).toEqual({ calls: 2 });
  });

  test("a call reserves first, is capped to what it holds, and settles on the reported usage", async () => {
    const cordon = await open();
    let during = {};
    const { model, calls } = await startModel(async () => {
      during = await cordon.guard.budgetCheck({ taskId: (await cordon.swarmRuns())[0].id });
      return { ...says("ok"), usage: [91, 7] };
    }, provider);
    const report = await cordon.swarmRun(alone(model, { budget: 1000 }));
    expect(during.available_tokens).toBe(0);
    expect(calls[0].body.max_tokens).toBeGreaterThan(400);
    expect(calls[0].body.max_tokens).toBeLessThan(during.reserved_tokens - 91);
    expect(report.tokens.used).toBe(report.tokens.handoffs + 98);
  });

  test("malformed replies are charged, shown and corrected", async () => {
    const fenced = { text: `Here:\n\`\`\`json\n${says("ok").text}\n\`\`\`` };
    const replies = [
      { text: "" },
      { text: "\n\n" },
      { text: '{"output": "o', cutOff: true },
      { text: '{"output": 1}' },
      fenced,
    ];
    const { model, calls } = await startModel(replies, provider);
    const report = await (await open()).swarmRun(alone(model, { retries: 4 }));
    expect(report).toMatchObject({ verdict: "APPROVED", result: { a: "ok" }, agents: [{ tokens: 600 }] });
    expect(report.steps.map(({ note }) => note).join()).toMatch(
      /not one JSON object.*cut off at 2048.*lacks.*It began: \{"output": 1\}/,
    );
    expect(calls[3].text).toContain("cut off at 2048 tokens. Give a shorter answer.");
  });

  test("a model that declines is charged, and not asked again", async () => {
    const { model, calls } = await startModel(() => ({ declined: true }), provider);
    const { steps } = await (await open()).swarmRun(alone(model));
    expect(steps).toMatchObject([{ tokens: 120, note: expect.stringContaining("declined the task") }]);
    expect(calls).toHaveLength(1);
  });

  test("a rejected key is not retried, charged or shown", async () => {
    const { model, calls } = await startModel(
      () => ({ status: 401, message: `Incorrect: ${KEY}` }),
      provider,
    );
    const cordon = await open();
    const report = await cordon.swarmRun(alone({ ...model, secret: "MODEL_KEY" }));
    expect(report).toMatchObject({
      verdict: "BLOCKED",
      agents: [{ tokens: 0 }],
      error: { fix: `cordon secret set MODEL_KEY --host ${new URL(model.url).host}` },
    });
    expect(calls).toHaveLength(1);
    expect(JSON.stringify([report, await cordon.audit()])).not.toContain(KEY);
  });
});

test.each([
  ["an overloaded server", { status: 529 }, "answered 529", false],
  ["a reply of another shape", { raw: { hello: 1 } }, "not its API's", true],
  ["a reply over the size limit", { raw: "x".repeat(9 * 2 ** 20) }, "8 MB", true],
])("%s is tried again", async (_, reply, note, isCharged) => {
  const { model } = await startModel([reply, says("ok")]);
  const report = await (await open()).swarmRun(alone(model));
  expect(statuses(report)).toEqual(["a failed", "a succeeded"]);
  expect([report.steps[0].note, report.steps[0].tokens > 2048]).toEqual([
    expect.stringContaining(note),
    isCharged,
  ]);
});

test.each([
  [{ status: 429, code: "insufficient_quota" }, "Add credit"],
  [{ status: 400, message: "The request exceeds the available context size." }, "fits its context"],
  [{ status: 404 }, "ends in /v1"],
])("the answer %j is final, and has its own fix", async (reply, fix) => {
  const { model, calls } = await startModel(() => reply);
  expect((await (await open()).swarmRun(alone(model))).error.fix).toContain(fix);
  expect(calls).toHaveLength(1);
});

test("with structured output, a model that has tools is held to the schema once it has strayed", async () => {
  const { model, calls } = await startModel(() => ({ text: "It is 42." }));
  const call = alone({ ...model, structuredOutput: true }, { skills: ["double"], retries: 1 });
  const { error } = await (await open(DOUBLE)).swarmRun(call);
  expect(calls.map(({ body }) => [body.tools?.length, body.response_format?.type])).toEqual([
    [1, undefined],
    [undefined, "json_schema"],
  ]);
  expect(error.fix).toBe("Use a stronger model.");
});

test("a call that times out is charged all that it held, since the provider may have used it", async () => {
  const { model, calls } = await startModel([SILENCE]);
  const { steps } = await (await open()).swarmRun(alone(model, { timeoutSeconds: 3, retries: 0 }));
  expect(steps).toMatchObject([{ status: "failed", note: "Timed out after 3 s." }]);
  expect(steps[0].tokens).toBeGreaterThan(calls[0].body.max_tokens);
});

test("a rate limit that lasts for an hour is reported, not waited for", async () => {
  const { model, calls } = await startModel(() => ({ status: 429, headers: { "retry-after": "3600" } }));
  expect((await (await open()).swarmRun(alone(model))).error.message).toContain("again in 3600 s");
  expect(calls).toHaveLength(1);
});

test("agents that cannot all reserve at once take turns", async () => {
  const { model } = await startModel(() => says("ok"));
  const report = await (await open()).swarmRun({
    plan: { goal: "Test", strategy: "vote", model, budget: 2000 },
  });
  expect([report.verdict, report.steps.length]).toEqual(["APPROVED", 3]);
});

test("a call that the budget cannot cover is not sent, and usage beyond the budget shuts the run down", async () => {
  const cordon = await open();
  const { model, calls } = await startModel([{ ...says("ok"), usage: [100, 90_000] }]);
  expect((await cordon.swarmRun(alone(model, { budget: 250 }))).error.code).toBe("BUDGET_EXCEEDED");
  expect(calls).toEqual([]);
  expect(await cordon.swarmRun(alone(model))).toMatchObject({
    verdict: "BLOCKED",
    result: null,
    tokens: { used: 50_000 },
  });
});

test("a reply with no usage is charged an estimate, which is shown", async () => {
  const { model } = await startModel([{ ...says("ok"), usage: null }]);
  const [{ tokens, note }] = (await (await open()).swarmRun(alone(model))).steps;
  expect(tokens).toBeGreaterThan(100);
  expect(note).toContain("no usage");
});

test("a model that only calls tools, and badly, is stopped at its last turn", async () => {
  const { model, calls } = await startModel(() => ({ calls: [["double__main", "{not json"]] }));
  const report = await (await open(DOUBLE)).swarmRun(
    alone({ ...model, maxTurns: 3 }, { skills: ["double"], retries: 0 }),
  );
  expect([calls.length, report.steps[0].note]).toEqual([
    3,
    expect.stringMatching(/^TOOL_FAILED: double__main.*no answer in 3 turns/),
  ]);
});

test("the plan can name the cap's field, and ask for structured output", async () => {
  const { model, calls } = await startModel([says("ok")]);
  await (await open()).swarmRun(
    alone({ ...model, capField: "max_completion_tokens", structuredOutput: true }),
  );
  expect(calls[0].body).toMatchObject({
    max_completion_tokens: 2048,
    response_format: { type: "json_schema" },
  });
  expect(calls[0].body).not.toHaveProperty("max_tokens");
  const { output } = calls[0].body.response_format.json_schema.schema.properties;
  expect(output.anyOf.map(({ type }) => type)).toEqual(["string", "number", "boolean", "object", "array"]);
});

test("a model reads a skill that is only instructions, and runs its commands in the sandbox", async () => {
  const files = plainSkill("notes", {
    "SKILL.md": "---\nname: notes\ndescription: Keeps notes\n---\nWrite notes to notes.txt.\n",
  });
  const { cordon, project, home } = await scratchCordon(files, { yes: true });
  const command = `echo hello > notes.txt; cat ${home}/.config/cordon/cordon.yaml`;
  const script = [
    {
      calls: [
        ["notes__instructions", {}],
        ["notes__run_command", { command }],
      ],
    },
    says("ok"),
  ];
  const { model, calls } = await startModel(script);
  await cordon.swarmRun(alone(model, { skills: ["notes"] }));
  expect(calls[1].text).toMatch(/Write notes to notes\.txt.*(No such file|not permitted)/);
  expect(readFileSync(join(project, "notes.txt"), "utf8")).toBe("hello\n");
});
