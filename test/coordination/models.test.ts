// Random sequences of operations, run against the store and against a plain model of what they should do.
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { scratchCordon } from "../support/cordon.js";
import { stopClock } from "./support.js";

// Thousands of transactions each, which a loaded machine takes a minute over.
vi.setConfig({ testTimeout: 600_000 });

const RUNS = { seed: 20_260_107, numRuns: 150 };
const outcome = (call) => call.catch(({ code }) => code);
const steps = (fields) => fc.array(fc.record(fields), { maxLength: 60, size: "max" });

function ledgerModel(max) {
  const state = { log: [], held: new Map(), settled: new Map(), stopped: false, handoffs: 0 };
  const used = () => state.log.reduce((sum, tokens) => sum + tokens, 0);
  const reserved = () => [...state.held.values()].reduce((sum, tokens) => sum + tokens, 0);
  const free = () => max - used() - reserved();
  function spend({ tokens }) {
    if (tokens < 1) return "BAD_INPUT";
    state.stopped ||= used() + tokens > max;
    return !state.stopped && tokens <= free() && state.log.push(tokens) > 0;
  }
  const act = {
    spend,
    reserve({ tokens, key }) {
      if (tokens < 1) return "BAD_INPUT";
      if (state.settled.has(key) || state.stopped) return false;
      if (!state.held.has(key) && tokens <= free()) state.held.set(key, tokens);
      return state.held.has(key);
    },
    settle({ tokens, key }) {
      if (tokens < 0) return "BAD_INPUT";
      const earlier = state.settled.get(key);
      if (earlier) return earlier.tokens === tokens ? earlier.fitted : "CONFLICT";
      if (!state.held.delete(key)) return "NOT_FOUND";
      const charged = Math.min(tokens, free());
      if (charged > 0) state.log.push(charged);
      state.stopped ||= charged < tokens;
      state.settled.set(key, { tokens, fitted: charged === tokens });
      return charged === tokens;
    },
    handoff() {
      const allowed = used() < max && state.handoffs < 3 && spend({ tokens: 151 });
      state.handoffs += Number(allowed);
      return allowed;
    },
  };
  return { state, act, used, reserved };
}

test("the ledger follows its model", async () => {
  const { guard } = (await scratchCordon()).cordon;
  const seen = new Set();
  let run = 0;
  const step = {
    kind: fc.constantFrom("spend", "reserve", "reserve", "settle", "settle", "handoff"),
    tokens: fc.oneof(fc.integer({ min: -1, max: 300 }), fc.constantFrom(0, 50, 100)),
    key: fc.constantFrom(..."abcdef"),
  };
  const property = fc.asyncProperty(fc.integer({ min: 1, max: 40 }), steps(step), async (size, sequence) => {
    const [taskId, max] = [`task${run++}`, size * 50];
    await guard.budgetInit({ taskId, budget: max });
    const { state, act, used, reserved } = ledgerModel(max);
    for (const { kind, tokens, key } of sequence) {
      const result = await outcome(
        {
          spend: () => guard.budgetSpend({ taskId, tokens, reason: "x" }),
          reserve: () => guard.budgetReserve({ taskId, tokens, key, reason: "x" }),
          settle: () => guard.budgetSettle({ taskId, tokens, key }),
          handoff: () => guard.interceptHandoff({ taskId, from: "a", to: "b", message: "Count" }),
        }[kind](),
      );
      expect(result.allowed ?? result).toBe(act[kind]({ tokens, key }));
      seen.add(result.reason ?? result);
      const can_continue = !state.stopped && used() < max;
      expect(await guard.budgetCheck({ taskId })).toMatchObject({
        used_tokens: used(),
        reserved_tokens: reserved(),
        can_continue,
      });
      expect(used() + reserved()).toBeLessThanOrEqual(max);
    }
    expect((await guard.budgetReport({ taskId })).spending_log.map(({ tokens }) => tokens)).toEqual(
      state.log,
    );
  });
  await fc.assert(property, RUNS);
  expect([...seen]).toEqual(
    expect.arrayContaining(["SAFETY_SHUTDOWN", "BUDGET_RESERVED", "BUDGET_EXCEEDED", "CONFLICT"]),
  );
});

function boardModel() {
  const [entries, changes] = [new Map(), new Map()];
  const live = (key) => (entries.get(key)?.expires >= Date.now() ? entries.get(key) : undefined);
  const put = (key, value, ttl) =>
    entries.set(key, { value, expires: Date.now() + (ttl ?? Infinity) * 1000 });
  const whenOpen =
    (act) =>
    ({ id }) =>
      /pending|validated/.test(changes.get(id)?.status) ? act(changes.get(id)) : "NOT_FOUND";
  const become = (change, status) => Boolean(Object.assign(change, { status }));
  const act = {
    write: ({ key, value, ttl }) => Boolean(put(key, value, ttl)),
    delete: ({ key }) => live(key) !== undefined && entries.delete(key),
    propose: ({ id, ...change }) =>
      changes.has(id)
        ? "ALREADY_EXISTS"
        : Boolean(changes.set(id, { ...change, base: live(change.key), status: "pending" })),
    validate: whenOpen((change) => {
      const hasRival = [...changes.values()].some(
        (other) => other !== change && other.key === change.key && other.status === "pending",
      );
      return live(change.key) === change.base && !hasRival && become(change, "validated");
    }),
    commit: whenOpen((change) => {
      if (change.status === "pending") return "CONFLICT";
      return (
        live(change.key) === change.base &&
        put(change.key, change.value, change.ttl) &&
        become(change, "committed")
      );
    }),
    abort: whenOpen((change) => become(change, "aborted")),
  };
  const values = () =>
    Object.fromEntries([...entries.keys()].filter(live).map((key) => [key, live(key).value]));
  return { act, values };
}

test("the blackboard follows its model", async () => {
  const wait = stopClock();
  const { blackboard } = (await scratchCordon()).cordon;
  const seen = new Set();
  let run = 0;
  const step = {
    kind: fc.constantFrom(
      "write",
      "delete",
      "propose",
      "propose",
      "validate",
      "validate",
      "commit",
      "commit",
      "abort",
    ),
    id: fc.constantFrom(..."12345"),
    key: fc.constantFrom("a", "b", "键"),
    value: fc.jsonValue({ maxDepth: 2, stringUnit: "binary" }),
    ttl: fc.constantFrom(undefined, 1, 10),
    pause: fc.constantFrom(0.001, 0.5, 1),
  };
  const property = fc.asyncProperty(steps(step), async (sequence) => {
    const env = `run${run++}`;
    const { act, values } = boardModel();
    for (const { kind, pause, id, key, value, ttl } of sequence) {
      wait(pause);
      const input = { write: { key, value, ttl }, delete: { key }, propose: { id, key, value, ttl } }[
        kind
      ] ?? { id };
      const result = await outcome(blackboard[kind]({ ...input, env }));
      const answer =
        typeof result === "string" ? result : (result.deleted ?? result.valid ?? result.committed ?? true);
      expect(answer).toBe(act[kind](input));
      seen.add(`${kind} ${answer}`);
      const stored = Object.values(await blackboard.snapshot({ env })).map((entry) => [
        entry.key,
        entry.value,
      ]);
      expect(Object.fromEntries(stored)).toEqual(JSON.parse(JSON.stringify(values())));
    }
  });
  await fc.assert(property, RUNS);
  expect([...seen]).toEqual(
    expect.arrayContaining(["commit true", "commit false", "validate false", "delete true"]),
  );
});
