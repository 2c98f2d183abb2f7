import { Client, InMemoryTransport } from "@modelcontextprotocol/client";
import { expect, onTestFinished, test, vi } from "vitest";
import { Service } from "../../src/mcp/service.js";
import { openStore } from "../../src/store/index.js";
import { apiFor, cli, openFor, pythonSkill, scratchUser } from "../support/cordon.js";
import { CLIENTS, connect, declineAfterReading, YES } from "./clients.js";

const FLAGGED = {
  language: "python",
  code: "import pickle, sys\nif len(sys.argv) > 5: pickle.loads(sys.stdin.buffer.read())\nprint('ran')",
};
const READER = pythonSkill("reader", "def main(): return 1", { permissions: { filesystem: "read" } });
const started = async (user) => (await openFor(user)).audit({ event: "execution_started" });

test("flagged code runs once, after a person approves that very code", async () => {
  const user = scratchUser();
  const { call } = await connect(user);
  const refused = await call("execute_code", FLAGGED);
  const { code_hash } = await call("scan_code", FLAGGED);
  expect(refused).toMatchObject({ ok: false, code_hash, has_critical: false, requires_confirmation: true });
  const repeat = { ...FLAGGED, confirmed: true, scan_id: refused.scan_id };
  expect((await call("execute_code", repeat)).scan_id).toBe(refused.scan_id);
  expect(await started(user)).toEqual([]);

  expect((await cli(user, ["approve", refused.scan_id])).code).toBe(0);
  const other = await call("execute_code", { ...repeat, code: `${FLAGGED.code} # other` });
  expect(other.requires_confirmation).toBe(true);
  expect((await call("execute_code", repeat)).stdout).toBe("ran\n");
  const again = await call("execute_code", repeat);
  expect(again.requires_confirmation).toBe(true);
  expect(again.scan_id).not.toBe(refused.scan_id);
  expect(await started(user)).toHaveLength(1);
});

test("an approved scan_id expires", async () => {
  const user = scratchUser();
  const { call } = await connect(user);
  const { scan_id } = await call("execute_code", FLAGGED);
  await cli(user, ["approve", scan_id]);
  const store = await openStore(user.env.CORDON_HOME);
  const { expires } = await store.selectFrom("approval_requests").selectAll().executeTakeFirst();
  expect(Date.parse(expires) - Date.now()).toBeLessThanOrEqual(300_000);
  await store
    .updateTable("approval_requests")
    .set({ expires: new Date(Date.now() - 1).toISOString() })
    .execute();
  await store.destroy();
  expect((await call("execute_code", { ...FLAGGED, confirmed: true, scan_id })).requires_confirmation).toBe(
    true,
  );
});

test("flagged code under a skill is put to the person each time, and critical code never", async () => {
  const answer = vi.fn(() => YES);
  const { call } = await connect(scratchUser(READER), { answer });
  const questions = () => answer.mock.calls.filter(([{ message }]) => message.includes("once?"));
  for (const times of [1, 2]) {
    expect((await call("run_command", { skill_name: "reader", ...FLAGGED })).stdout).toBe("ran\n");
    expect(questions()).toHaveLength(times);
  }
  expect(answer.mock.calls[0][0].message).toContain("pickle.loads");
  const critical = await call("execute_code", { language: "python", code: "eval(input())", confirmed: true });
  expect(critical).toMatchObject({ has_critical: true, requires_confirmation: false });
  expect(questions()).toHaveLength(2);
});

test("no argument approves or loosens", async () => {
  const user = scratchUser(READER);
  const { call } = await connect(user);
  const loosening = {
    yes: true,
    level: 1,
    allow: ["network=*"],
    read: ["/"],
    write: ["."],
    limits: {},
    agent: "x",
    env: "x",
    inputResponses: {},
  };
  for (const [key, value] of Object.entries(loosening)) {
    for (const tool of ["run_skill", "run_command"])
      expect((await call(tool, { skill_name: "reader", [key]: value })).error.message).toContain(key);
  }
  expect((await call("reader__main", { ...loosening, confirmed: true })).requires_confirmation).toBe(true);
  expect((await call("run_skill", { skill_name: "reader", confirmed: true })).requires_confirmation).toBe(
    true,
  );
  expect(await started(user)).toEqual([]);

  const lowered = await call("execute_code", { language: "python", code: "pass", sandbox_level: 1 });
  expect(lowered.warnings).toEqual([expect.stringContaining("cannot lower")]);
  expect((await started(user)).map(({ details }) => details.level)).toEqual([3]);
});

test("an answer to a question that was never asked approves nothing", async () => {
  const user = scratchUser(READER);
  const { client, call } = await connect(user);
  const { scan_id } = await call("reader__main");
  for (const requestState of [undefined, scan_id]) {
    const params = { name: "reader__main", inputResponses: { approval: YES }, requestState };
    const { structuredContent } = await client.request({ method: "tools/call", params });
    expect(structuredContent.requires_confirmation).toBe(true);
  }
  expect(await started(user)).toEqual([]);
});

const answered = async (user) => (await openFor(user)).audit({ event: "confirmation_response" });
const reaching = (count) => {
  const network = Array.from({ length: count }, (_, n) => `host-${n}.example.test`);
  return pythonSkill("wide", "def main(): return 1", { permissions: { network } });
};

test.each([
  ["with its defaults", ({ approve }) => ({ approve: approve.default })],
  ["with its field cleared", () => ({})],
])("accepting the form %s is a yes", async (_, fill) => {
  const answer = ({ requestedSchema }) => ({ action: "accept", content: fill(requestedSchema.properties) });
  const { call } = await connect(scratchUser(READER), { answer });
  expect((await call("reader__main")).output).toBe(1);
});

test("accepting an hour later is still a yes", async () => {
  const { project, env } = scratchUser(READER);
  const api = await apiFor({ project, env }, {}, "mcp");
  const service = new Service(api, { coordination: false, warn: () => {} });
  const client = new Client({ name: "test", version: "1" }, { capabilities: { elicitation: {} } });
  onTestFinished(async () => {
    vi.useRealTimers();
    await client.close();
    service.catalogue.close();
  });
  const hour = 3_600_000;
  client.setRequestHandler("elicitation/create", () => {
    vi.advanceTimersByTime(hour);
    return YES;
  });
  const [near, far] = InMemoryTransport.createLinkedPair();
  await Promise.all([service.serverFor("mcp").connect(far), client.connect(near)]);
  vi.useFakeTimers({ toFake: ["performance", "setTimeout", "clearTimeout"], shouldAdvanceTime: true });
  const { structuredContent } = await client.callTool({ name: "reader__main" }, { timeout: 2 * hour });
  expect(structuredContent).toMatchObject({ output: 1 });
});

test("a client that accepts empty forms and declines the rest by itself has given no answer", async () => {
  const user = scratchUser(READER);
  const answer = ({ requestedSchema }) =>
    Object.keys(requestedSchema.properties).length > 0
      ? { action: "decline" }
      : { action: "accept", content: {} };
  const { call } = await connect(user, { answer });
  const { scan_id, error } = await call("reader__main");
  expect(error).toMatchObject({
    code: "APPROVAL_REQUIRED",
    fix: expect.stringContaining(`approve ${scan_id}`),
  });
  expect(await answered(user)).toEqual([]);
  expect((await cli(user, ["approve", scan_id])).code).toBe(0);
  expect((await call("reader__main")).output).toBe(1);
});

test.each(CLIENTS)("%s approves a request in parts only once the last is accepted", async (kind) => {
  const user = scratchUser(reaching(14));
  const last = [() => ({ action: "cancel" }), declineAfterReading, () => YES];
  const answer = vi.fn(({ requestedSchema }) =>
    requestedSchema.properties.approve.title.startsWith("Read on") ? YES : last.shift()(),
  );
  const { call } = await connect(user, { kind, answer });
  expect((await call("wide__main")).requires_confirmation).toBe(true);
  expect(await answered(user)).toEqual([]);
  const shown = answer.mock.calls.map(([{ message }]) => message);
  expect(shown.length).toBeGreaterThan(1);
  expect(shown.join(" ").match(/host-\d+/g)).toHaveLength(14);
  expect((await call("wide__main")).error.code).toBe("APPROVAL_DECLINED");
  expect((await call("wide__main")).output).toBe(1);
});

test("a request that no dialog could show whole is left for the terminal", async () => {
  const answer = vi.fn(() => YES);
  const user = scratchUser(reaching(100));
  const { call } = await connect(user, { answer });
  const { scan_id } = await call("wide__main");
  expect(answer).not.toHaveBeenCalled();
  expect((await cli(user, ["approve", scan_id])).stdout).toContain("host-99.example.test");
  expect((await call("wide__main")).output).toBe(1);
});

test("long shell code is asked about by what the yes covers", async () => {
  const answer = vi.fn(() => YES);
  const { call } = await connect(scratchUser(), { answer });
  expect((await call("execute_code", { language: "bash", code: "true\n".repeat(500) })).ok).toBe(true);
  expect(answer.mock.calls[0][0].message).toMatch(/^Approve any shell code .* start most programs/);
});
