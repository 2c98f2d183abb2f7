import { createHmac } from "node:crypto";
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { cli, scratchCordon, scratchUser } from "../support/cordon.js";
import { handoff, logText, request } from "./support.js";

const AT = "2026-03-01T09:00:00.123456+00:00";
const KEY = "ab".repeat(32);
const json = (value) => JSON.stringify(value, null, 2);

function signed(digit, more = {}) {
  const grant = {
    ...{
      token: `grant_${digit.repeat(32)}`,
      agent_id: "data_analyst",
      resource_type: "DATABASE",
      scope: null,
    },
    ...{ granted_at: AT, expires_at: "2026-03-01T09:05:00.123456+00:00", restrictions: [], ...more },
  };
  const text = [
    grant.token,
    grant.agent_id,
    grant.resource_type,
    "",
    grant.expires_at,
    grant.granted_at,
  ].join("|");
  return { _sig: createHmac("sha256", Buffer.from(KEY, "hex")).update(text).digest("hex"), ...grant };
}

const GRANTS = [
  signed("1"),
  signed("2", { _sig: undefined }),
  signed("3", { _sig: "00" }),
  signed("4", { expires_at: "2099-01-01T00:00:00+00:00" }),
  signed("5", { expires_at: "soon" }),
];
const ENTRY = {
  key: "job:7",
  value: { n: 4, to: "ann@example.com", 名: "值" },
  source_agent: "cli",
  timestamp: AT,
  ttl: null,
};
const SPEND = {
  timestamp: AT,
  tokens: 155,
  reason: "Handoff",
  agent_id: "orchestrator",
  operation: "handoff",
  running_total: 155,
};
const BUDGET = {
  max_tokens: 1000,
  used_tokens: 155,
  remaining_tokens: 845,
  created_at: AT,
  description: "",
  spending_log: [SPEND],
  status: "active",
};
const CHANGE = {
  change_id: "c1",
  operation: "write",
  key: "job:7",
  value: 5,
  source_agent: "cli",
  ttl: null,
  proposed_at: AT,
  status: "pending",
};
const CONTEXT = {
  ...{
    project: { name: "Ledger", description: "", version: "" },
    goals: ["Ship"],
    stack: {},
    decisions: ["Plain text"],
  },
  ...{
    milestones: { completed: [], in_progress: [], planned: [] },
    banned_approaches: [],
    agents: { a: { role: "x" } },
    updated_at: AT,
  },
};
const board = (body) =>
  `# Swarm Blackboard\nLast Updated: ${AT}\n\n## Knowledge Cache\n<!-- Results -->\n${body}\n\n## Execution History`;

const FILES = {
  "swarm-blackboard.md": board(
    `### job:7\n${json(ENTRY)}\n\n### old\n${json({ ...ENTRY, key: "old", ttl: 1 })}`,
  ),
  "data/budget_tracking.json": json({ t: BUDGET, spent: { ...BUDGET, status: "exhausted" } }),
  "data/task_tracking.json": json({
    t: {
      ...{ created_at: AT, status: "active", artifacts_produced: 1 },
      handoffs: [
        { timestamp: AT, from: "orchestrator", to: "data_analyst", message_length: 22, has_artifact: true },
      ],
      validations: [{ timestamp: AT, agent_id: "data_analyst", valid: false, issues: ["EMPTY_OUTPUT"] }],
    },
  }),
  "data/agent_health.json": json({
    orchestrator: {
      first_seen: AT,
      last_heartbeat: AT,
      heartbeats: 1,
      failures: 0,
      current_task: "t",
      status: "active",
    },
    quiet: { first_seen: AT },
  }),
  "data/active_grants.json": json(Object.fromEntries(GRANTS.map((grant) => [grant.token, grant]))),
  "data/.signing_key": KEY,
  "data/audit_log.jsonl": [
    {
      timestamp: AT,
      action: "permission_request",
      details: { agent_id: "a", resource_type: "EMAIL", justification: "Mail ann@example.com" },
    },
    { timestamp: AT, action: "permission_granted", details: GRANTS[0] },
    { timestamp: AT, action: "audit_pruned", details: { throughSeq: 9 } },
  ]
    .map((entry) => `${JSON.stringify(entry)}\n`)
    .join(""),
  "data/project-context.json": json(CONTEXT),
  // The hash is Python's: sha256(json.dumps(ENTRY, sort_keys=True)).
  "data/pending_changes/c1.pending.json": json({ ...CHANGE, base_hash: "60146071cac5e159" }),
  "data/pending_changes/archive/c0.aborted.json": json({
    ...CHANGE,
    change_id: "c0",
    status: "aborted",
    base_hash: null,
  }),
  "data/dev/budget_tracking.json": json({ t: { ...BUDGET, max_tokens: 200 } }),
};

function thirtySecondsLater() {
  vi.useFakeTimers({ toFake: ["Date"], now: Date.parse(AT) + 30_000 });
  onTestFinished(() => void vi.useRealTimers());
}

test.each([
  ["as written", "data", (text) => text],
  ["with a BOM and CRLF", ".", (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`],
])("a Network-AI folder %s is imported whole, and work carries on", async (_, from, saved) => {
  thirtySecondsLater();
  const { cordon } = await scratchCordon(
    Object.fromEntries(Object.entries(FILES).map(([path, text]) => [path, saved(text)])),
  );
  const { guard, blackboard, permission } = cordon;
  expect(await cordon.importData(from)).toMatchObject({
    imported: [
      { env: null, tasks: 2, agents: 2, entries: 1, changes: 2, context: true, grants: 1, audit_entries: 3 },
      { env: "dev", tasks: 1 },
    ],
    warnings: [expect.stringContaining("4 of the grants")],
  });
  expect(await guard.interceptHandoff(handoff())).toMatchObject({ handoff_number: 2, remaining_budget: 690 });
  expect((await guard.budgetCheck({ taskId: "spent" })).status).toBe("EXHAUSTED");
  expect((await guard.budgetCheck({ taskId: "t", env: "dev" })).max_tokens).toBe(200);
  expect((await guard.supervisorReview({ taskId: "t" })).issues[0]).toBe("VALIDATION_FAILURES: data_analyst");
  expect((await guard.healthCheck({ agent: "quiet" })).reason).toBe("NO_HEARTBEAT");
  expect([await blackboard.snapshot(), await cordon.context.show()]).toEqual([{ "job:7": ENTRY }, CONTEXT]);
  expect((await blackboard.validate({ id: "c1" })).valid).toBe(true);
  // Network-AI does not sign the restrictions, so those that were edited out come back.
  expect((await permission.activeGrants()).grants).toMatchObject([
    { restrictions: ["read_only", "max_records:100"] },
  ]);
  expect(await permission.auditSummary()).toMatchObject({ total_requests: 1, total_grants: 1 });
  expect(await logText(cordon)).not.toMatch(/ann@|grant_1{32}/);
  expect((await cordon.verifyAudit()).ok).toBe(true);
});

test.each([
  ["data/task_tracking.json", FILES["data/task_tracking.json"].slice(0, 40), /task_tracking\.json: .*JSON/],
  ["data/agent_health.json", "", /agent_health\.json/],
  [
    "data/dev/budget_tracking.json",
    json({ t: { ...BUDGET, spending_log: [{ ...SPEND, tokens: -5 }] } }),
    /"t": spending_log\.0\.tokens/,
  ],
  ["data/budget_tracking.json", json({ t: { ...BUDGET, used_tokens: 9 } }), /not the sum/],
  ["data/budget_tracking.json", json({ t: { ...BUDGET, max_tokens: 100 } }), /more is used/],
  ["data/audit_log.jsonl", `${FILES["data/audit_log.jsonl"]}{"time`, /audit_log\.jsonl:4/],
  ["data/project-context.json", json({ ...CONTEXT, goals: "Ship" }), /goals/],
  ["data/project-context.json", Buffer.from([0x7b, 0xff]), /project-context\.json/],
  ["swarm-blackboard.md", board("### job:7\n{"), /swarm-blackboard\.md:6/],
  ["swarm-blackboard.md", board(`### other\n${json(ENTRY)}`), /not its heading/],
])("a corrupt %s (%#) is named, and nothing is imported", async (file, text, message) => {
  const { cordon } = await scratchCordon({ ...FILES, [file]: text });
  await expect(cordon.importData("data")).rejects.toMatchObject({
    code: "BAD_INPUT",
    message: expect.stringMatching(message),
  });
  expect([await cordon.blackboard.list(), await cordon.audit()]).toEqual([[], []]);
});

test("an import that would replace something changes nothing", async () => {
  const { cordon } = await scratchCordon(FILES);
  await cordon.guard.budgetInit({ taskId: "t", env: "dev" });
  await expect(cordon.importData("data")).rejects.toMatchObject({ code: "ALREADY_EXISTS" });
  expect(await cordon.blackboard.list()).toEqual([]);
});

test.each(["SKILL.md", "skill.md", "skill.yml"])(
  "a skill with a %s is not taken for Network-AI's data",
  async (manifest) => {
    const { cordon } = await scratchCordon({
      [`s/${manifest}`]: "",
      "s/project-context.json": json(CONTEXT),
    });
    for (const from of ["s", `s/${manifest}`])
      await expect(cordon.importData(from)).rejects.toMatchObject({ code: "NOT_FOUND" });
  },
);

test("what is exported can be imported again unchanged", async () => {
  thirtySecondsLater();
  const { cordon, project } = await scratchCordon(FILES);
  await cordon.importData("data");
  await cordon.guard.budgetInit({ taskId: "wide", maxHandoffs: 9 });
  await cordon.guard.budgetReserve({ taskId: "t", tokens: 50, reason: "Call", key: "step" });
  await cordon.blackboard.write({ key: "<a>[b]", value: "### x\n![a](b) <i>\u2028", path: "notes/team.md" });
  const { token } = await cordon.permission.request(request("EMAIL"));
  const { files } = await cordon.exportData("out");
  await expect(cordon.exportData("out")).rejects.toMatchObject({ code: "ALREADY_EXISTS" });
  expect([".", ".signing_key"].map((file) => statSync(join(project, "out", file)).mode & 0o777)).toEqual([
    0o700, 0o600,
  ]);
  const read = (folder, file) => readFileSync(join(folder, file), "utf8");
  expect(JSON.parse(read(project, "out/budget_tracking.json")).spent).toEqual(
    JSON.parse(json({ ...BUDGET, status: "exhausted" }).replaceAll("456+00:00", "Z")),
  );

  const second = await scratchCordon();
  expect((await second.cordon.importData(join(project, "out"))).warnings).toEqual([]);
  expect((await second.cordon.permission.validate({ token })).valid).toBe(true);
  expect((await second.cordon.exportData("out")).files).toEqual(files);
  for (const file of files.filter((name) => !/audit_log|grants|signing/.test(name))) {
    expect(read(second.project, `out/${file}`), file).toBe(read(project, `out/${file}`));
  }
});

test("the commands import a folder or one file, and can export without personal data", async () => {
  const user = scratchUser({ ...FILES, "team.md": `${FILES["swarm-blackboard.md"]}\nA note` });
  expect((await cli(user, ["import", "data"])).stdout).toContain("tasks 2");
  expect((await cli(user, ["import", "team.md", "--json"])).json.warnings).toEqual([
    expect.stringContaining("left out"),
  ]);
  expect((await cli(user, ["blackboard", "list", "--path", "team.md", "--json"])).json).toEqual(["job:7"]);
  expect((await cli(user, ["export", "out", "--redact"])).code).toBe(0);
  expect(readFileSync(join(user.project, "out/swarm-blackboard.md"), "utf8")).toContain('"to": "[REDACTED]"');
  expect(existsSync(join(user.project, "out/active_grants.json"))).toBe(false);
});
