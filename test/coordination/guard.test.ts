import { describe, expect, test } from "vitest";
import { openFor, scratchCordon, scratchUser } from "../support/cordon.js";
import {
  codes,
  GOOD_RESULT,
  handoff,
  interactiveUser,
  spend,
  stopClock,
  withBudget,
  writeUserSettings,
} from "./support.js";

const task = { taskId: "t" };

describe("budgets", () => {
  test("default to 50,000 tokens and cannot be started twice", async () => {
    const { guard } = (await withBudget(undefined)).cordon;
    await expect(guard.budgetInit({ ...task, budget: 9 })).rejects.toMatchObject({ code: "ALREADY_EXISTS" });
    expect(await guard.budgetCheck(task)).toMatchObject({ max_tokens: 50_000, status: "OK" });
  });

  test("warn from 75%, and can be spent exactly", async () => {
    const { guard } = (await withBudget(100)).cordon;
    expect((await guard.budgetSpend(spend(74))).warning).toBeNull();
    await guard.budgetSpend(spend(1));
    expect(await guard.budgetCheck(task)).toMatchObject({ status: "WARNING", can_continue: true });
    expect((await guard.budgetSpend(spend(25))).allowed).toBe(true);
    expect(await guard.budgetCheck(task)).toMatchObject({ status: "EXHAUSTED", can_continue: false });
    expect((await guard.interceptHandoff(handoff())).reason).toBe("BUDGET_EXHAUSTED");
  });

  test("once exceeded, refuse everything for good", async () => {
    const { cordon } = await withBudget(1000);
    const { guard } = cordon;
    await guard.budgetSpend(spend(1001));
    expect(await guard.budgetSpend(spend(1))).toMatchObject({ reason: "SAFETY_SHUTDOWN", used_tokens: 0 });
    expect((await guard.budgetReserve(spend(1))).allowed).toBe(false);
    expect((await guard.recordHandoff(handoff())).allowed).toBe(false);
    expect((await guard.checkHandoff(task)).status).toBe("budget_terminated");
    expect(await guard.completeTask(task)).toMatchObject({ verdict: "BLOCKED", completed: false });
    expect(await cordon.audit({ event: "safety_shutdown" })).toHaveLength(3);
  });

  test("are reported by agent and by operation, whatever those are called", async () => {
    const { guard } = (await withBudget(1000)).cordon;
    await guard.budgetSpend(spend(10, { agent: "__proto__", operation: "llm" }));
    await guard.budgetSpend(spend(20, { agent: "b", operation: "llm", reason: "Mail ann@example.com" }));
    await guard.budgetSpend(spend(5));
    const report = await guard.budgetReport(task);
    expect(Object.entries(report.by_agent)).toEqual([
      ["__proto__", 10],
      ["b", 20],
      ["unknown", 5],
    ]);
    expect(report.by_operation).toEqual({ llm: 30, unknown: 5 });
    expect(report.spending_log[1]).toMatchObject({ running_total: 30, reason: "Mail [REDACTED]" });
  });

  test.each([-1, 0, 1.5, 1e21, 1_000_000_001, Number.NaN, "5"])(
    "refuse the amount %s and change nothing",
    async (tokens) => {
      const { guard } = (await withBudget(100)).cordon;
      const bad = { code: "BAD_INPUT", message: expect.stringContaining("whole number") };
      await expect(guard.budgetSpend(spend(tokens))).rejects.toMatchObject(bad);
      await expect(guard.budgetReserve(spend(tokens))).rejects.toMatchObject(bad);
      await expect(guard.budgetInit({ taskId: "u", budget: tokens })).rejects.toMatchObject(bad);
      expect(await guard.budgetCheck(task)).toMatchObject({ available_tokens: 100, status: "OK" });
    },
  );

  test("of an unknown task are an error", async () => {
    const { guard } = (await scratchCordon()).cordon;
    const calls = [
      guard.budgetSpend(spend(1)),
      guard.budgetCheck(task),
      guard.budgetReport(task),
      guard.validateResult({ ...task, agent: "a", result: GOOD_RESULT }),
    ];
    expect((await Promise.allSettled(calls)).map(({ reason }) => reason?.code)).toEqual(
      calls.map(() => "NOT_FOUND"),
    );
    expect((await guard.checkHandoff(task)).exists).toBe(false);
  });

  test("are separate for each project and environment", async () => {
    const user = scratchUser({ "other/file": "" });
    const { guard } = await openFor(user);
    await guard.budgetInit({ ...task, budget: 1 });
    await guard.budgetInit({ ...task, budget: 2, env: "dev" });
    const inDev = (await openFor({ ...user, env: { ...user.env, NETWORK_AI_ENV: "dev" } })).guard;
    expect((await inDev.budgetCheck(task)).max_tokens).toBe(2);
    await expect(inDev.budgetCheck({ ...task, env: "qa" })).rejects.toMatchObject({ code: "NOT_FOUND" });
    await expect(guard.budgetCheck({ ...task, env: "../x" })).rejects.toMatchObject({ code: "BAD_INPUT" });
    const other = await openFor({ ...user, project: `${user.project}/other` });
    await expect(other.guard.budgetCheck(task)).rejects.toMatchObject({ code: "NOT_FOUND" });
  });
});

describe("reservations", () => {
  test("keep parallel work within the cap, without shutting the task down", async () => {
    const { guard } = (await withBudget(500)).cordon;
    const held = await Promise.all(Array.from({ length: 8 }, () => guard.budgetReserve(spend(200))));
    const granted = held.filter(({ allowed }) => allowed);
    expect(granted).toHaveLength(2);
    expect((await guard.budgetSpend(spend(101))).reason).toBe("BUDGET_RESERVED");
    expect((await guard.budgetReport(task)).reservations).toHaveLength(2);
    await guard.budgetSettle({ ...task, key: granted[0].key, tokens: 50 });
    await guard.budgetSettle({ ...task, key: granted[1].key, tokens: 0 });
    expect(await guard.budgetCheck(task)).toMatchObject({
      used_tokens: 50,
      available_tokens: 450,
      status: "OK",
    });
  });

  test("can be made and settled again under the same key", async () => {
    const { guard } = (await withBudget(500)).cordon;
    const step = { key: "step", agent: "a" };
    await guard.budgetReserve(spend(400, step));
    expect(await guard.budgetReserve(spend(100, step))).toMatchObject({
      repeated: true,
      settled: false,
      tokens_reserved: 400,
      reserved_tokens: 400,
    });
    await expect(guard.budgetSettle({ ...task, ...step, tokens: 0, agent: "b" })).rejects.toMatchObject({
      code: "CONFLICT",
    });
    await guard.budgetSettle({ ...task, ...step, tokens: 30 });
    expect(await guard.budgetSettle({ ...task, ...step, tokens: 30 })).toMatchObject({
      repeated: true,
      used_tokens: 30,
    });
    await expect(guard.budgetSettle({ ...task, ...step, tokens: 31 })).rejects.toMatchObject({
      code: "CONFLICT",
    });
    expect(await guard.budgetReserve(spend(400, step))).toMatchObject({
      allowed: false,
      reason: "ALREADY_SETTLED",
      settled: true,
      reserved_tokens: 0,
    });
  });

  test("that overrun never take what others hold", async () => {
    const { guard } = (await withBudget(500)).cordon;
    for (const key of ["a", "b"]) await guard.budgetReserve(spend(200, { key }));
    expect(await guard.budgetSettle({ ...task, key: "a", tokens: 900 })).toMatchObject({
      reason: "SAFETY_SHUTDOWN",
      tokens_spent: 300,
    });
    expect(await guard.budgetSettle({ ...task, key: "b", tokens: 200 })).toMatchObject({
      allowed: true,
      used_tokens: 500,
    });
  });

  test("that overrun are reported with the shutdown's cause, and a raised budget pays for them first", async () => {
    const { cordon } = await withBudget(1000);
    const { guard } = cordon;
    await guard.budgetReserve(spend(500, { key: "a", agent: "writer", reason: "Draft" }));
    await guard.budgetSettle({ ...task, key: "a", tokens: 5432 });
    expect((await guard.budgetSpend(spend(1, { agent: "later" }))).message).toContain("The cause was writer");
    expect(await guard.budgetReport(task)).toMatchObject({
      summary: { used_tokens: 1000, overrun_tokens: 4432 },
      overruns: [{ key: "a", agent_id: "writer", tokens: 4432 }],
      shutdown: { agent_id: "writer", purpose: "Draft", tokens: 4432 },
    });
    await expect(guard.budgetSet({ ...task, budget: 5000 })).rejects.toMatchObject({
      fix: "Give a budget of at least 5432.",
    });
    await guard.budgetSet({ ...task, budget: 6000 });
    expect(await guard.budgetSpend(spend(8))).toMatchObject({ allowed: true, used_tokens: 5440 });
    expect(await guard.budgetReport(task)).toMatchObject({
      summary: { overrun_tokens: 0 },
      by_agent: { writer: 5432 },
      shutdown: null,
    });
  });
});

describe("handoffs", () => {
  test("that are blocked are logged, and neither charged nor counted", async () => {
    const { cordon } = await withBudget(1000);
    const { guard } = cordon;
    expect(codes((await guard.interceptHandoff(handoff({ message: "x".repeat(9000) }))).violations)).toEqual([
      "VERBOSE_HANDOFF",
    ]);
    expect(await guard.budgetCheck(task)).toMatchObject({ used_tokens: 0, status: "OK" });
    expect(await guard.interceptHandoff(handoff({ message: "😀".repeat(500) }))).toMatchObject({
      handoff_number: 1,
      tokens_spent: 275,
    });
    expect((await guard.recordHandoff(handoff({ message: "x".repeat(501) }))).blocked).toBe(true);
    expect(await guard.recordHandoff(handoff({ artifact: true }))).toMatchObject({
      tokens_spent: 0,
      remaining_budget: 725,
    });
    expect(await guard.checkHandoff(task)).toMatchObject({
      handoffs: 2,
      remaining: 1,
      artifacts_produced: 1,
      action_ratio: 0.5,
    });
    expect(await cordon.audit({ event: "handoff_blocked" })).toHaveLength(2);
    expect(await cordon.audit({ event: "handoff_allowed" })).toHaveLength(2);
  });

  test("that cost more than is left are blocked", async () => {
    const { guard } = (await withBudget(154)).cordon;
    expect((await guard.interceptHandoff(handoff())).reason).toBe("BUDGET_EXCEEDED");
    expect((await guard.checkHandoff(task)).handoffs).toBe(0);
  });

  test("are blocked after 120 s of planning, unless they bring an artifact", async () => {
    const wait = stopClock();
    const { guard } = (await withBudget(5000, { maxHandoffs: 9 })).cordon;
    wait(1000);
    await guard.interceptHandoff(handoff());
    wait(120);
    expect((await guard.interceptHandoff(handoff())).allowed).toBe(true);
    wait(0.001);
    expect(codes((await guard.interceptHandoff(handoff())).violations)).toEqual(["PLANNING_TIMEOUT"]);
    expect((await guard.interceptHandoff(handoff({ artifact: true }))).allowed).toBe(true);
  });

  test("count a named artifact only if it is on the blackboard, and only once", async () => {
    const { guard, blackboard } = (await scratchCordon()).cordon;
    const carrying = handoff({ artifactKey: "rows" });
    await expect(guard.interceptHandoff(carrying)).rejects.toMatchObject({ code: "NOT_FOUND" });
    expect((await guard.checkHandoff(task)).exists).toBe(false);
    await blackboard.write({ key: "rows", value: [1] });
    expect((await guard.interceptHandoff(carrying)).artifacts_produced).toBe(1);
    expect((await guard.interceptHandoff(carrying)).artifacts_produced).toBe(1);
  });

  test("can be repeated under a key at no cost", async () => {
    const { guard } = (await withBudget(1000)).cordon;
    await guard.interceptHandoff(handoff({ key: "step" }));
    expect(await guard.interceptHandoff(handoff({ key: "step" }))).toMatchObject({
      repeated: true,
      handoff_number: 1,
      remaining_budget: 845,
    });
    for (const other of [{ to: "other" }, { message: "Count overdue payments" }]) {
      await expect(guard.interceptHandoff(handoff({ key: "step", ...other }))).rejects.toMatchObject({
        code: "CONFLICT",
      });
    }
  });

  test("follow the user's limits, which an untrusted project can only tighten", async () => {
    const user = scratchUser({ "cordon.yaml": "maxHandoffs: 50\nmaxHandoffLength: 10\n" });
    writeUserSettings(user, { maxHandoffs: 5 });
    const { guard } = await openFor(user);
    expect((await guard.interceptHandoff(handoff())).blocked).toBe(true);
    expect((await guard.interceptHandoff(handoff({ message: "Count" }))).remaining_handoffs).toBe(4);
  });

  test("need a person for a declared artifact or raised limits, when approvals are interactive", async () => {
    const { guard } = await openFor(interactiveUser());
    await expect(guard.interceptHandoff(handoff({ artifact: true }))).rejects.toMatchObject({
      code: "TERMINAL_REQUIRED",
    });
    await expect(guard.budgetInit({ ...task, maxHandoffs: 99 })).rejects.toMatchObject({
      code: "TERMINAL_REQUIRED",
    });
    expect((await guard.interceptHandoff(handoff())).allowed).toBe(true);
  });
});

describe("health and review", () => {
  async function underWay() {
    const wait = stopClock();
    const { guard } = (await withBudget(5000)).cordon;
    await guard.interceptHandoff(handoff({ artifact: true }));
    const beat = (agent, status) => guard.heartbeat({ ...task, agent, status });
    await Promise.all([beat("orchestrator"), beat("data_analyst")]);
    const validate = (result) => guard.validateResult({ ...task, agent: "data_analyst", result });
    const issues = async () => codes((await guard.supervisorReview(task)).issues);
    return { guard, wait, beat, validate, issues };
  }

  test("an agent goes stale after 60 s, unless it has finished", async () => {
    const { guard, wait, beat } = await underWay();
    expect((await guard.healthCheck({ agent: "nobody" })).reason).toBe("UNKNOWN_AGENT");
    await beat("orchestrator", "completed");
    wait(60);
    expect((await guard.healthCheck({ agent: "data_analyst" })).healthy).toBe(true);
    wait(0.001);
    expect((await guard.healthCheck({ agent: "data_analyst" })).reason).toBe("STALE_HEARTBEAT");
    expect((await guard.healthCheck({ agent: "orchestrator" })).healthy).toBe(true);
  });

  test.each([
    [{ status: "ok", output: 1 }, ["MISSING_FIELD"]],
    [{ ...GOOD_RESULT, status: "error" }, ["ERROR_STATUS"]],
    [{ ...GOOD_RESULT, output: null }, ["EMPTY_OUTPUT"]],
    [{ ...GOOD_RESULT, output: "" }, ["EMPTY_OUTPUT"]],
    [{ ...GOOD_RESULT, output: {} }, ["EMPTY_OUTPUT"]],
    [{ ...GOOD_RESULT, confidence: "high" }, ["INVALID_CONFIDENCE"]],
    [{ ...GOOD_RESULT, output: 0 }, []],
    [{ ...GOOD_RESULT, output: [] }, []],
  ])("the result %j has the issues %j", async (result, expected) => {
    const { issues, valid } = await (await underWay()).validate(result);
    expect([codes(issues), valid]).toEqual([expected, expected.length === 0]);
  });

  test("low confidence only warns, and a silent agent's result is refused", async () => {
    const { validate, wait } = await underWay();
    expect(await validate({ ...GOOD_RESULT, confidence: 0.69 })).toMatchObject({
      valid: true,
      warnings: [expect.stringMatching(/^LOW_CONFIDENCE/)],
    });
    wait(61);
    expect(codes((await validate(GOOD_RESULT)).issues)).toEqual(["UNHEALTHY_AGENT"]);
  });

  test("a retry supersedes a failed validation", async () => {
    const { guard, validate, issues } = await underWay();
    await validate({});
    expect(await issues()).toEqual(["VALIDATION_FAILURES"]);
    await validate(GOOD_RESULT);
    expect((await guard.supervisorReview(task)).verdict).toBe("APPROVED");
  });

  test("an agent that has delivered may fall silent, until it is given more work", async () => {
    const { guard, validate, issues, wait, beat } = await underWay();
    await validate(GOOD_RESULT);
    await beat("data_analyst", "completed");
    wait(301);
    await beat("orchestrator");
    expect(await issues()).toEqual(["LONG_RUNNING"]);
    for (const _ of [1, 2]) await guard.interceptHandoff(handoff());
    expect(await issues()).toEqual(["UNHEALTHY_AGENTS", "LONG_RUNNING", "INEFFICIENT"]);
  });

  test("a completed task keeps its verdict", async () => {
    const { guard, wait } = await underWay();
    expect((await guard.completeTask(task)).completed).toBe(true);
    wait(86_400);
    expect((await guard.supervisorReview(task)).verdict).toBe("APPROVED");
  });
});
