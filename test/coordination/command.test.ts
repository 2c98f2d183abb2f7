import { expect, test } from "vitest";
import { inputOf, OPERATIONS } from "../../src/coordination/index.js";
import { cli, scratchUser } from "../support/cordon.js";
import { JUSTIFICATION } from "./support.js";

test("every operation's marks name fields that it has", () => {
  for (const op of Object.values(OPERATIONS).flatMap(Object.values)) {
    const marked = [op.identity, op.person, op.positional].flat().filter((name) => typeof name === "string");
    expect(Object.keys(inputOf(op).shape)).toEqual(expect.arrayContaining(marked));
    expect(Object.values(inputOf(op).shape).every((field) => field.description)).toBe(true);
  }
});

test.each([
  ["guard budget-check -t nope", 1, { initialized: false, error: { code: "NOT_FOUND" } }],
  ["guard check-handoff -t nope", 1, { exists: false, error: { code: "NOT_FOUND" } }],
  ["guard supervisor-review -t nope", 1, { verdict: "UNKNOWN_TASK" }],
  ["guard health-check -a nobody", 1, { healthy: false, reason: "UNKNOWN_AGENT" }],
  ["guard budget-spend -t t", 1, { error: { message: "guard budget-spend needs --tokens, --reason." } }],
  ["guard budget-spend -t t --tokens -5 --reason x", 1, { allowed: false, error: { code: "BAD_INPUT" } }],
  ["guard budget-init -t t --budget 1,000", 1, { error: { code: "BAD_INPUT" } }],
  ["guard validate-result -t t -a a --result {oops", 1, { error: { code: "BAD_INPUT" } }],
  ["blackboard delete nope", 1, { deleted: false }],
  ["blackboard write id 12345678901234567890", 0, { key: "id" }],
  ["context inject", 1, { error: { code: "NOT_FOUND" } }],
  ["permission request --agent a", 2, { error: { code: "BAD_INPUT" } }],
  ["permission request --nonsense", 2, { error: { code: "BAD_INPUT" } }],
  ["permission validate grant_nope", 1, { valid: false }],
  ["permission revoke grant_nope", 1, { revoked: false }],
])("cordon %s exits %d", async (words, code, json) => {
  expect(await cli(scratchUser(), [...words.split(" "), "--json"])).toMatchObject({ code, json });
});

test("the blackboard takes JSON or text, both forms of propose, and fails on a conflict", async () => {
  const user = scratchUser();
  const board = (...words) => cli(user, ["blackboard", "--json", ...words]);
  expect(await board("read", "k")).toMatchObject({ code: 1, stdout: "null\n" });
  expect((await board("write", "k", "plain words", "--ttl", "60", "--agent", "a")).json).toMatchObject({
    value: "plain words",
    ttl: 60,
    source_agent: "a",
  });
  await board("propose", "one", "k", '{"n": 1}');
  await board("propose", "two", 'k {"n": 2}');
  expect(await board("validate", "two")).toMatchObject({ code: 1, json: { valid: false, conflict: true } });
  for (const words of ["abort one", "validate two", "commit two"])
    expect((await board(...words.split(" "))).code).toBe(0);
  expect((await board("snapshot")).json.k.value).toEqual({ n: 2 });
  expect([(await board("list")).json, (await board("--env", "dev", "list")).json]).toEqual([["k"], []]);
});

test("context init has its own --version, and what is printed cannot control the terminal", async () => {
  const user = scratchUser();
  await cli(user, ["context", "init", "--name", "Ledger", "--version", "2"]);
  await cli(user, ["context", "update", "--section", "goals", "--add", "2026"]);
  expect(JSON.parse((await cli(user, ["context", "show"])).stdout)).toMatchObject({
    project: { version: "2" },
    goals: ["2026"],
  });
  expect((await cli(user, ["context", "inject"])).stdout).toContain("**Project:** Ledger v2\n");
  await cli(user, ["blackboard", "write", "k", "\u001b[2J\u009b"]);
  expect((await cli(user, ["blackboard", "read", "k"])).stdout).toContain(
    String.raw`value: "\u001b[2J\u009b"`,
  );
});

test("permission takes the flags of check_permission and revoke_token", async () => {
  const user = scratchUser();
  const permission = async (...words) => (await cli(user, ["permission", ...words, "--json"])).json;
  const { token } = await permission(
    "request",
    "-a",
    "orchestrator",
    "-r",
    "EMAIL",
    "-j",
    JUSTIFICATION,
    "-s",
    "send:team",
  );
  expect((await permission("request", "--active-grants", "--agent", "orchestrator")).total).toBe(1);
  expect((await permission("request", "--audit-summary", "--last", "1")).recent).toHaveLength(1);
  expect((await permission("validate", token)).grant).toMatchObject({ token, scope: "send:team" });
  expect((await permission("revoke", "--list-expired")).total_grants).toBe(1);
  expect((await permission("revoke", "--cleanup")).cleaned).toBe(0);
  expect((await permission("revoke", token)).revoked).toBe(true);
});
