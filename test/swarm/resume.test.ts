import { once } from "node:events";
import { text } from "node:stream/consumers";
import { expect, test, vi } from "vitest";
import { runSwarm } from "../../src/swarm/index.js";
import { performStep } from "../../src/swarm/perform-step.js";
import { cli, openFor, scratchCordon, scratchUser, servicesFor, startCli } from "../support/cordon.js";
import { SILENCE, says, startModel } from "./providers.js";
import { COUNTER, never, statuses, team } from "./support.js";

const RUN = ["swarm", "run", "plan.yaml", "--yes", "--json"];
const WAIT = { timeout: 60_000 };

/** A chain of a skill and a model, stopped by `signal` while the model is on its second turn. */
async function stoppedBy(signal) {
  const { model, calls } = await startModel([{ calls: [["counter__main", {}]] }, SILENCE, says("done")]);
  const agents = [
    { name: "a", skill: "counter" },
    { name: "b", model, skills: ["counter"] },
  ];
  const plan = JSON.stringify({ goal: "Test", strategy: "chain", retries: 0, agents });
  const user = scratchUser({ ...COUNTER, "plan.yaml": plan });
  const cordon = await openFor(user);
  const child = startCli(user, RUN);
  await vi.waitUntil(() => calls.length === 2, WAIT);
  const [{ id }] = await cordon.swarmRuns();
  const during = await cordon.swarmReport(id);
  child.kill(signal);
  const [stdout, [code]] = await Promise.all([text(child.stdout), once(child, "close")]);
  return { user, cordon, calls, id, during, stdout, code };
}

test("after a kill, the same command goes on, and repeats no finished step, turn, tool call or charge", async () => {
  const { user, cordon, calls, id, during } = await stoppedBy("SIGKILL");
  expect(during).toMatchObject({ status: "running", verdict: null, endedAt: null });
  expect(during.steps[1]).toMatchObject({
    status: "running",
    endedAt: null,
    tokens: 120 + 153,
    note: "Called counter__main",
  });
  expect(statuses(await cordon.swarmReport(id))).toEqual(["a succeeded", "b interrupted"]);

  const resumedAt = Date.now();
  const { json } = await cli(user, RUN);
  expect(Date.parse(json.steps[1].startedAt)).toBeGreaterThanOrEqual(resumedAt);
  expect(json).toMatchObject({ id, verdict: "APPROVED", result: "done" });
  expect(statuses(json)).toEqual(["a succeeded", "b succeeded"]);
  expect(calls[2].text).toBe(calls[1].text);
  expect((await cordon.run({ skill: "counter" })).output).toEqual({ calls: 3 });
  const { spending_log, summary } = await cordon.guard.budgetReport({ taskId: id });
  expect(spending_log.map(({ operation }) => operation).join(" ")).toBe(
    "handoff skill_call handoff model_call skill_call model_call model_call",
  );
  // The call that the kill cut off may have been billed in full.
  expect(spending_log.at(-2).tokens).toBeGreaterThan(calls[1].body.max_tokens);
  expect(summary.reserved_tokens).toBe(0);
});

test("Ctrl-C says how to resume, and uses up no retry", async () => {
  const { user, id, stdout, code } = await stoppedBy("SIGINT");
  expect(code).toBe(130);
  expect(JSON.parse(stdout)).toMatchObject({
    status: "interrupted",
    error: { fix: `cordon swarm run plan.yaml --resume ${id}` },
  });
  const { json } = await cli(user, [...RUN, "--resume", id]);
  expect([json.verdict, ...statuses(json)]).toEqual([
    "APPROVED",
    "a succeeded",
    "b cancelled",
    "b succeeded",
  ]);
});

test("only the same plan resumes a run, and only one that is neither live nor finished", async () => {
  const { cordon } = await scratchCordon();
  const interrupt = new AbortController();
  const first = cordon.swarmRun({ ...team({ a: never }), signal: interrupt.signal });
  const { id } = await vi.waitUntil(async () => (await cordon.swarmRuns())[0], WAIT);
  const a = vi.fn(() => 1);
  await expect(cordon.swarmRun({ ...team({ a }), resume: id })).rejects.toThrow("is still going");
  interrupt.abort();
  expect((await first).status).toBe("interrupted");

  await expect(cordon.swarmRun({ ...team({ a }, { input: { n: 1 } }), resume: id })).rejects.toThrow(
    "another plan",
  );
  const fresh = await cordon.swarmRun({ ...team({ a }), fresh: true });
  const resumed = await cordon.swarmRun({ ...team({ a }), resume: id });
  expect(await cordon.swarmRun({ ...team({ a }), resume: id })).toEqual(resumed);
  expect(a).toHaveBeenCalledTimes(2);
  const again = await cordon.swarmRun(team({ a }));
  expect((await cordon.swarmRuns({ limit: 2 })).map((run) => run.id)).toEqual([again.id, fresh.id]);
  await expect(cordon.swarmRuns({ limit: Number("many") })).rejects.toThrow("a whole number from 1 to 1000");
});

test("a race that was won before the interruption is not run again", async () => {
  const { cordon } = await scratchCordon();
  const interrupt = new AbortController();
  const onProgress = ({ type }) => type === "succeeded" && interrupt.abort();
  const race = (a, b) => team({ a, b }, { strategy: "first-success" });
  await cordon.swarmRun({ ...race(never, () => "b"), signal: interrupt.signal, onProgress });
  const again = vi.fn(() => "again");
  expect(await cordon.swarmRun(race(again, again))).toMatchObject({ verdict: "APPROVED", result: "b" });
  expect(again).not.toHaveBeenCalled();
});

test("a step that is sent as JSON and delivered again, even at the same time, has one outcome and one charge", async () => {
  const { services, caller } = await servicesFor(scratchUser(COUNTER));
  const outcomes = [];
  async function dispatch(step, signal) {
    const deliver = () => performStep(services, caller, JSON.parse(JSON.stringify(step)), signal);
    const together = await Promise.allSettled([deliver(), deliver()]);
    outcomes.push(...together.flatMap((one) => one.value ?? []), await deliver());
    return outcomes[0];
  }
  const report = await runSwarm(
    services,
    caller,
    { plan: { goal: "Test", agents: [{ name: "a", skill: "counter" }] } },
    dispatch,
  );
  expect(outcomes.at(-1)).toEqual(outcomes[0]);
  expect([report.verdict, report.tokens.used - report.tokens.handoffs]).toEqual(["APPROVED", 153]);
});

test("another machine sends no key until its own user approves", async () => {
  const { model, calls } = await startModel([says("ok")]);
  const user = scratchUser({}, { MODEL_KEY: "decoy" });
  const { services, caller } = await servicesFor(user, { yes: true });
  const other = await servicesFor(scratchUser({}, { MODEL_KEY: "decoy" }));
  const worker = { ...other.services, shared: services.shared };
  const plan = { goal: "Test", model: { ...model, secret: "MODEL_KEY" }, agents: [{ name: "a" }] };
  const report = await runSwarm(services, caller, { plan }, (step, signal) =>
    performStep(worker, other.caller, step, signal),
  );
  expect(report.error.message).toContain("needs a person's approval");
  expect(calls).toEqual([]);
});

test("a dispatch that fails leaves the run to be resumed", async () => {
  const { services, caller } = await servicesFor(scratchUser(COUNTER));
  const call = { plan: { goal: "Test", agents: [{ name: "a", skill: "counter" }] } };
  const lost = (step, signal) =>
    performStep(services, caller, step, signal).then(() => Promise.reject(new Error("Lost")));
  await expect(runSwarm(services, caller, call, lost)).rejects.toThrow("Lost");
  expect((await runSwarm(services, caller, call)).result).toEqual({ a: { calls: 1 } });
});

test("a run that an outage blocked goes on from its finished steps and turns, with its retries", async () => {
  const down = { status: 503 };
  const script = [{ calls: [["counter__main", {}]] }, down, down, down, says("done"), says("anew")];
  const { model, calls } = await startModel(script);
  const { cordon } = await scratchCordon(COUNTER, { yes: true });
  const agents = [
    { name: "a", skill: "counter" },
    { name: "b", model, skills: ["counter"] },
  ];
  const call = { plan: { goal: "Test", strategy: "chain", retries: 1, agents } };
  const blocked = await cordon.swarmRun(call);
  expect(blocked).toMatchObject({ verdict: "BLOCKED", result: null });
  expect(blocked.error.fix).toContain("goes on from its finished steps");

  const resumed = await cordon.swarmRun(call);
  expect(resumed).toMatchObject({ id: blocked.id, verdict: "APPROVED", result: "done" });
  expect(resumed.tokens.used).toBe(blocked.tokens.used + 120);
  expect(calls[4].text).toBe(calls[1].text);
  expect((await cordon.run({ skill: "counter" })).output).toEqual({ calls: 3 });
  expect((await cordon.swarmRun(call)).id).not.toBe(blocked.id);
});

test.each([
  ["by an outage before any work", 503, ["b"]],
  ["by anything else", 400, ["a", "b"]],
])("a run that was blocked %s starts afresh", async (_, status, names) => {
  const { model } = await startModel(({ agent }) => (agent === "a" ? says("ok") : { status }));
  const { cordon } = await scratchCordon({}, { yes: true });
  const plan = {
    goal: "Test",
    strategy: "chain",
    retries: 0,
    model,
    agents: names.map((name) => ({ name })),
  };
  const first = await cordon.swarmRun({ plan });
  expect(first.verdict).toBe("BLOCKED");
  expect((await cordon.swarmRun({ plan })).id).not.toBe(first.id);
});
