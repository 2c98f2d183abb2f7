import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test, vi } from "vitest";
import { stopClock } from "../../coordination/support.js";
import { startProvider } from "../../support/billing-provider.js";
import { cli, scratchUser } from "../../support/cordon.js";
import { callOf, errorIn, gate, metered, startMeter } from "./support.js";

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);
/** Dollars for a million tokens of input, cached input and output, from the providers' price lists. */
const PRICES = { "claude-haiku-4-5": [1, 0.1, 5], "gpt-5": [1.25, 0.125, 10] };
const costOf = ({ body, input, cached, output }) =>
  sum([input - cached, cached, output].map((count, kind) => count * PRICES[body.model][kind])) / 1e6;

test.for([
  ["tokens", 60_000, 60_000, (call) => call.tokens, "tokens"],
  ["dollars", "$0.4", 0.4, costOf, "cost_usd"],
])("32 streaming clients, some aborting, never pass a cap in %s", async ([, budget, cap, billFor, field]) => {
  const [released, release] = gate();
  const provider = await startProvider({ beforeEnd: ({ body }) => body.leaves && released });
  const user = scratchUser();
  const meters = [];
  for (const agent of ["a", "b"])
    meters.push(await startMeter(user, provider, { taskId: "t", agent, budget }));

  async function client(index) {
    for (let turn = 0; ; turn++) {
      const leaves = (index + turn) % 5 === 0;
      const format = ["messages", "chat", "responses"][index % 3];
      const reply = await meters[index % 2].open(...callOf(format, { limit: 500, stream: true, leaves }));
      if (reply.statusCode !== 200) return [reply.statusCode, JSON.parse(await text(reply)).error.code];
      if (leaves) await once(reply, "data").then(() => reply.destroy());
      else await text(reply);
    }
  }
  const endings = await Promise.all(Array.from({ length: 32 }, (_, index) => client(index)));
  for (const meter of meters) await meter.end();
  release();

  expect(endings).toEqual(Array(32).fill([400, "budget_exceeded"]));
  const logged = await meters[0].api.audit({ event: "model_call", limit: 1000 });
  const charged = (basis) =>
    logged.filter(({ details }) => details.basis === basis).map(({ details }) => details[field]);
  const billed = (leaves) => provider.calls.filter(({ body }) => body.leaves === leaves).map(billFor);
  expect(billed(true).length).toBeGreaterThan(10);
  expect([charged("reported").length, charged("estimated").length]).toEqual([
    billed(false).length,
    billed(true).length,
  ]);
  expect(sum(charged("reported"))).toBeCloseTo(sum(billed(false)), 8);
  expect(sum(charged("estimated"))).toBeGreaterThanOrEqual(sum(billed(true)));

  const { summary } = await meters[0].guard.budgetReport({ taskId: "t" });
  const total = field === "tokens" ? summary.used_tokens : summary.cost_usd;
  expect(total).toBeCloseTo(sum([...charged("reported"), ...charged("estimated")]), 8);
  expect(summary).toMatchObject({ reserved_tokens: 0, overrun_tokens: 0 });
  expect(sum(provider.calls.map(billFor))).toBeLessThanOrEqual(total);
  expect(total).toBeLessThanOrEqual(cap);
  // Nobody was turned away while there was room, and only the last replies were cut short.
  expect(total).toBeGreaterThan(0.99 * cap);
  expect(provider.calls.filter(({ limit }) => limit < 500).length).toBeLessThanOrEqual(2);
});

test("the command in a refusal raises the cap, and the same program carries on", async () => {
  const { ask, user, provider, report } = await metered(700);
  expect([(await ask("messages")).status, (await ask("messages")).status]).toEqual([200, 200]);
  expect(provider.calls[1].limit).toBeLessThan(200);
  const refused = await ask("messages");
  expect(refused).toMatchObject({ status: 400, headers: { "x-should-retry": "false" } });
  const [, command] = errorIn(refused).message.split("A person can raise it: cordon ");
  expect((await cli(user, command.split(" "))).code).toBe(0);
  expect((await ask("messages")).status).toBe(200);
  expect((await report()).summary.used_tokens).toBe(provider.billed());
});

test("an agent's cap and the day's count every task, and the day starts again", async () => {
  const advance = stopClock();
  const { ask, guard, user, provider } = await metered(100_000);
  const other = await startMeter(user, provider, { agent: "b" });
  await ask("chat");
  await guard.budgetSet({ agent: "a", budget: 450 });
  expect(errorIn(await ask("chat")).message).toMatch(
    /budget of the agent a has \d+ tokens left of 450.*--agent a --budget/,
  );
  expect((await other.ask("chat")).status).toBe(200);

  await guard.budgetSet({ daily: true, budget: "$0.008" });
  expect(errorIn(await other.ask("chat")).message).toContain("--daily --budget '$0.02'");
  expect(await guard.bill()).toMatchObject({
    summary: { model_calls: 2, model_tokens: provider.billed() },
    by_agent: [{ name: "a" }, { name: "b" }],
    by_task: [{ name: null }, { name: "t" }],
  });
  advance(86_400);
  expect([(await other.ask("chat")).status, (await ask("chat")).status]).toEqual([200, 400]);
  await guard.budgetSet({ agent: "a", remove: true });
  expect((await ask("chat")).status).toBe(200);
  expect((await guard.bill({ days: 2 })).by_day.map(({ calls }) => calls)).toEqual([2, 2]);
});

test("a model with no known price is refused under a cap in dollars, until a person gives one", async () => {
  const { ask, guard, provider, report } = await metered(100_000);
  const local = () => ask("chat", { limit: 500, model: "local-llama" });
  await local();
  expect((await report()).by_model).toMatchObject([
    { name: "local-llama", cost_usd: null, unpriced_calls: 1 },
  ]);
  await guard.budgetSet({ taskId: "t", budget: "$1" });
  expect(errorIn(await local()).message).toContain("cordon guard price-set --model local-llama");
  expect(errorIn(await ask("messages", { limit: 500, speed: "fast" })).message).toContain("no known price");
  await guard.priceSet({ model: "local-llama", input: 2, output: 10 });
  expect((await local()).status).toBe(200);
  expect((await report()).summary.cost_usd).toBeCloseTo((provider.calls[1].input * 2 + 400 * 10) / 1e6, 9);
});

test("a call waits for others' reservations, which no agent can settle and a lost meter pays in full", async () => {
  const advance = stopClock();
  const [released, release] = gate();
  const { open, ask, guard, provider, report } = await metered(1200, {
    beforeEnd: ({ body }) => body.stream && released,
  });
  const stuck = await open(...callOf("chat", { limit: 900, stream: true }));
  const [{ key, tokens }] = (await report()).reservations;
  await expect(guard.budgetSettle({ taskId: "t", key, tokens: 0 })).rejects.toMatchObject({
    code: "CONFLICT",
  });
  const waiting = ask("chat");
  await vi.waitFor(async () => expect((await report()).summary.reserved_tokens).toBe(tokens));
  expect(provider.calls).toHaveLength(1);
  advance(61);
  expect((await waiting).status).toBe(200);
  release();
  await text(stuck);
  expect((await report()).spending_log.map((spend) => spend.tokens)).toEqual([
    tokens,
    provider.calls[1].tokens,
  ]);
});

test("a lost call is charged by the time that its budget is checked", async () => {
  const advance = stopClock();
  const [released, release] = gate();
  const { open, guard } = await metered(1200, { beforeEnd: () => released });
  const stuck = await open(...callOf("chat", { limit: 900, stream: true }));
  const { reserved_tokens } = await guard.budgetCheck({ taskId: "t" });
  advance(61);
  expect(await guard.budgetCheck({ taskId: "t" })).toMatchObject({
    used_tokens: reserved_tokens,
    reserved_tokens: 0,
  });
  release();
  await text(stuck);
});

test("a call that passes two meters counts once under each cap, and a call's id is no ticket", async () => {
  const [released, release] = gate();
  const outer = await metered(100_000, { beforeEnd: ({ body }) => body.stream && released });
  const { user, provider, guard } = outer;
  const used = async (taskId) => (await guard.budgetReport({ taskId })).summary;
  await guard.budgetSet({ daily: true, budget: 100_000 });
  // An inner meter's open call, whose ticket the provider gets in the outer meter's place.
  user.env.CORDON_PROXY = "set";
  const inner = await startMeter(user, provider, { agent: "b", taskId: "u", budget: 100_000 });
  const open = await inner.open(...callOf("chat", { limit: 500, stream: true }));
  const [{ key }] = (await guard.budgetReport({ taskId: "u" })).reservations;
  for (const ticket of [provider.calls[0].headers["x-cordon-ticket"], key.split(":")[1]])
    await outer.send(...callOf("chat"), { headers: { "x-cordon-ticket": ticket } });
  release();
  await text(open);

  const [first, relayed, other] = provider.calls.map(({ tokens }) => tokens);
  expect(await used("t")).toMatchObject({ used_tokens: relayed + other, model_tokens: relayed + other });
  expect(await used("u")).toMatchObject({ used_tokens: first, model_tokens: first });
  await guard.budgetSet({ daily: true, budget: 200_000 });
  expect(await guard.bill()).toMatchObject({
    summary: { model_tokens: first + other },
    caps: [{ used_tokens: first + other }],
  });
});

test("what a provider bills past the cap is shown, and stops the task until it is raised", async () => {
  const usage = { prompt_tokens: 5000, completion_tokens: 10 };
  const { ask, guard, report } = await metered(1000, {
    intercept: (_, response) => response.end(JSON.stringify({ usage })),
  });
  expect((await ask("chat")).status).toBe(200);
  expect(await report()).toMatchObject({
    summary: { used_tokens: 1000, overrun_tokens: 4010, model_tokens: 5010 },
    shutdown: { agent_id: "a", operation: "model_call", purpose: "gpt-5" },
  });
  const [, budget] = /shut down.*--budget (\d+)/.exec(errorIn(await ask("chat")).message);
  await guard.budgetSet({ taskId: "t", budget });
  expect((await ask("chat")).status).toBe(200);
});

test("caps, prices and the bill move to another store with export and import, and still stop calls", async () => {
  const first = await metered("$1");
  await first.guard.priceSet({ model: "own-model", input: 2, output: 8 });
  await first.guard.budgetSet({ daily: true, budget: "$3" });
  await first.guard.budgetSet({ daily: true, budget: "$4", env: "staging" });
  expect((await first.ask("chat")).status).toBe(200);
  await first.end();
  await first.guard.budgetSet({ agent: "a", budget: (await first.report()).summary.model_tokens });
  await first.guard.budgetInit({ taskId: "small", budget: 10 });
  await first.guard.budgetSpend({ taskId: "small", tokens: 11, reason: "Too much" });
  await first.api.exportData("out");

  const user = scratchUser({}, { OPENAI_BASE_URL: first.provider.url });
  const second = await startMeter(user, first.provider, { agent: "a" });
  expect((await second.api.importData(join(first.user.project, "out"))).warnings).toEqual([]);
  const state = ({ guard }) =>
    Promise.all([guard.bill({}), guard.bill({ env: "staging" }), guard.budgetReport({ taskId: "small" })]);
  const [bill, staging, small] = await state(second);
  expect([bill, staging, small]).toEqual(await state(first));
  expect([bill.caps.length, staging.caps.length, small.shutdown.tokens]).toEqual([3, 1, 11]);
  expect(errorIn(await second.ask("chat")).code).toBe("budget_exceeded");
  await second.api.exportData("again");
  const { prices } = JSON.parse(readFileSync(join(user.project, "again/model_calls.json"), "utf8"));
  expect(prices).toEqual([expect.objectContaining({ model: "own-model", output: 8e9 })]);
});

test.for([
  ["messages", "claude-opus-9-1", /^claude-opus-4-1$/, [15, 75]],
  ["responses", "gpt-9.3-nano", /^gpt-5\.4-nano$/, [0.2, 1.25]],
])(
  "%s: %s, which the list lacks, is charged as its dearest version",
  async ([format, model, listed, rates]) => {
    const { ask, end, api, guard, provider, report } = await metered("$5");
    expect((await ask(format, { limit: 500, model })).status).toBe(200);
    await vi.waitFor(async () => expect((await report()).summary.model_calls).toBe(1));
    const [{ input, cached, output }] = provider.calls;
    const { cost_usd: first } = (await report()).summary;
    expect(first).toBeGreaterThanOrEqual(((input - cached) * rates[0] + output * rates[1]) / 1e6);
    expect(first).toBeLessThanOrEqual((input * rates[0] + output * rates[1]) / 1e6 + 1e-9);
    expect((await api.audit({ event: "model_call" }))[0].details.priced_as).toMatch(listed);

    await guard.priceSet({ model, input: 0, output: 1 });
    await ask(format, { limit: 500, model });
    expect((await end()).warnings).toEqual([expect.stringContaining(`price-set --model ${model} `)]);
    expect((await report()).summary.cost_usd - first).toBeCloseTo(output / 1e6, 9);
  },
);

test("a task with a cap in dollars is reported in dollars", async () => {
  const user = scratchUser();
  await cli(user, ["guard", "budget-set", "--task-id", "t", "--budget", "$1.5"]);
  const { stdout } = await cli(user, ["guard", "budget-report", "--task-id", "t"]);
  expect(stdout).toMatch(/\$1\.50 +\$0\.00/);
  expect(stdout).not.toMatch(/1000000000|usage_percentage/);
});
