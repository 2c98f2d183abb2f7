import { expect, test } from "vitest";
import { cli, openFor, pythonSkill, scratchUser } from "../support/cordon.js";
import { startServer } from "../support/servers.js";
import { request, stopClock, writeUserSettings } from "./support.js";

const ROWS = `import json, os
def main(count=1):
    return {"rows": list(range(count)), "grants": json.loads(os.environ.get("CORDON_GRANTS", "null"))}
`;
const FETCH = `import os, urllib.request
def main(url):
    headers = {"Authorization": "Bearer " + os.environ.get("DB_KEY", "none")}
    return urllib.request.urlopen(urllib.request.Request(url, headers=headers)).status
`;
const agent = "data_analyst";

async function withSkill(permissions, { source = ROWS, category = "read", settings = {}, files = {} } = {}) {
  const user = scratchUser(
    { ...pythonSkill("books", source, { permissions, tool: { category } }), ...files },
    { DB_KEY: "decoy-value" },
  );
  writeUserSettings(user, settings);
  const cordon = await openFor(user, { yes: true });
  const grant = async (resource, more) => (await cordon.permission.request(request(resource, more))).token;
  return { user, cordon, grant, run: (call) => cordon.run({ skill: "books", ...call }) };
}

test("a tool that declares a resource runs only with the caller's own live grant for it", async () => {
  const wait = stopClock();
  const { cordon, grant, run } = await withSkill({ resources: ["PAYMENTS"] });
  const [token, revoked, email] = [await grant("PAYMENTS"), await grant("PAYMENTS"), await grant("EMAIL")];
  await cordon.permission.revoke({ token: revoked });
  for (const call of [
    {},
    { agent },
    { grants: [token] },
    { agent: "orchestrator", grants: [token] },
    { agent, grants: [email, revoked] },
    { agent, grants: [token], env: "dev" },
  ]) {
    await expect(run(call)).rejects.toMatchObject({ code: "GRANT_REQUIRED", refused: true });
  }
  await expect(cordon.exec({ skill: "books", command: ["true"] })).rejects.toMatchObject({
    code: "GRANT_REQUIRED",
  });
  expect(await cordon.audit({ event: "execution_started" })).toEqual([]);

  const receipt = await run({ agent, grants: [email, token] });
  const terms = [
    {
      resource: "PAYMENTS",
      agent,
      scope: "read:invoices",
      enforced: ["read_only", "audit_required"],
      passed_to_tool: ["no_pii_fields"],
    },
  ];
  expect([receipt.grants, receipt.output.grants]).toEqual([terms, terms]);
  expect(await cordon.audit({ event: "grant_used" })).toMatchObject([{ details: { run: receipt.id } }]);
  wait(300);
  await expect(run({ agent, grants: [token] })).rejects.toMatchObject({
    message: expect.stringContaining("expired"),
  });
});

test("a resource's secret is released only with a grant, even to a skill that does not declare the resource", async () => {
  const seen = [];
  const { port } = await startServer({
    reply: (asked, reply) => reply.end(String(seen.push(asked.headers.authorization))),
  });
  const host = `localhost:${port}`;
  const settings = { resources: { CRM: { risk: 0.1, secrets: ["DB_KEY"] } } };
  const { grant, run } = await withSkill(
    { network: [host], secrets: { DB_KEY: { hosts: [host] } } },
    { source: FETCH, settings },
  );
  const input = { url: `http://${host}/` };
  await expect(run({ input })).rejects.toMatchObject({ code: "GRANT_REQUIRED" });
  expect(seen).toEqual([]);
  expect((await run({ input, agent, grants: [await grant("CRM")] })).output).toBe(200);
  expect(seen).toEqual(["Bearer decoy-value"]);
  await expect((await withSkill({ env: ["DB_KEY"] }, { settings })).run()).rejects.toMatchObject({
    code: "GRANT_REQUIRED",
  });
});

test("a read-only grant refuses other tools, and commands", async () => {
  const { cordon, grant, run } = await withSkill({ resources: ["DATABASE"] }, { category: "general" });
  const caller = { agent, grants: [await grant("DATABASE")] };
  await expect(run(caller)).rejects.toMatchObject({ code: "GRANT_RESTRICTED" });
  await expect(cordon.exec({ skill: "books", command: ["true"], ...caller })).rejects.toMatchObject({
    code: "GRANT_RESTRICTED",
  });
});

test("a record cap cuts the result, and what was printed with it", async () => {
  const source =
    "def main(count):\n    rows = list(range(count))\n    print(rows)\n    return {'page': {'rows': rows}}\n";
  const { grant, run } = await withSkill({ resources: ["DATABASE"] }, { source });
  const streamed = [];
  const caller = {
    agent,
    grants: [await grant("DATABASE")],
    onOutput: (_, chunk) => void streamed.push(chunk),
  };
  expect((await run({ ...caller, input: { count: 100 } })).warnings.join()).not.toContain("left out");
  const receipt = await run({ ...caller, input: { count: 250 } });
  expect([receipt.output.page.rows.length, receipt.stdout, streamed]).toEqual([100, "", []]);
  expect(receipt.warnings.at(-1)).toContain("150 more");
});

test("a rate limit holds across parallel calls and fresh grants", async () => {
  const wait = stopClock();
  const { grant, run } = await withSkill({ resources: ["EMAIL"] });
  const caller = { agent, grants: [await grant("EMAIL")] };
  const calls = await Promise.allSettled(Array.from({ length: 12 }, () => run(caller)));
  expect(calls.flatMap(({ reason }) => reason?.code ?? [])).toEqual(["GRANT_RESTRICTED", "GRANT_RESTRICTED"]);
  wait(59);
  await expect(run({ agent, grants: [await grant("EMAIL")] })).rejects.toMatchObject({
    details: { retryAfterSeconds: 1 },
  });
  wait(1);
  expect((await run(caller)).ok).toBe(true);
});

test("a local-only grant takes away every host but this machine, and needs the sandbox", async () => {
  const { port } = await startServer();
  const local = `localhost:${port}`;
  const permissions = {
    resources: ["FILE_EXPORT"],
    network: [local, "files.example"],
    secrets: { DB_KEY: { hosts: ["files.example"] } },
  };
  const { grant, run } = await withSkill(permissions, { source: FETCH });
  const call = { agent, grants: [await grant("FILE_EXPORT")], input: { url: `http://${local}/` } };
  const { output, permissions: held } = await run(call);
  expect([output, held.network, held.secrets]).toEqual([200, [local], {}]);
  await expect(run({ ...call, level: 1 })).rejects.toMatchObject({ code: "GRANT_RESTRICTED" });
});

test("a local-only grant keeps a rule for this machine as a rule", async () => {
  const { host, url } = await startServer();
  const rule = `GET ${host}/a`;
  const permissions = { resources: ["FILE_EXPORT"], network: [rule, "GET files.example/**"] };
  const { grant, run } = await withSkill(permissions, { source: FETCH });
  const receipt = await run({ agent, grants: [await grant("FILE_EXPORT")], input: { url: `${url}/b` } });
  expect([receipt.permissions.network, receipt.denials[0].target]).toEqual([[rule], `GET ${host}/b`]);
});

test("a call is charged to its task by the size of its input and result", async () => {
  const { user, cordon, run } = await withSkill(undefined);
  await expect(run({ taskId: "t" })).rejects.toMatchObject({ code: "NOT_FOUND" });
  await cordon.guard.budgetInit({ taskId: "t", budget: 300 });
  const args = ["run", "books", "--input", '{"count":3}', "--agent", agent, "--task-id", "t", "--json"];
  // 11 characters in and 30 out.
  expect((await cli(user, args)).json.charge).toEqual({ taskId: "t", tokens: 160, remaining: 140 });
  expect(await cli(user, args)).toMatchObject({ code: 2, json: { error: { code: "BUDGET_EXCEEDED" } } });
  expect(await cordon.guard.budgetReport({ taskId: "t" })).toMatchObject({
    by_agent: { [agent]: 160 },
    by_operation: { skill_call: 160 },
    reservations: [],
  });
});

test("a call that never starts costs nothing", async () => {
  const { cordon, run } = await withSkill({
    network: ["api.example"],
    secrets: { UNSET: { hosts: ["api.example"] } },
  });
  await cordon.guard.budgetInit({ taskId: "t", budget: 300 });
  await expect(run({ taskId: "t" })).rejects.toMatchObject({ code: "REQUIREMENT_MISSING" });
  expect((await cordon.guard.budgetCheck({ taskId: "t" })).available_tokens).toBe(300);
});
