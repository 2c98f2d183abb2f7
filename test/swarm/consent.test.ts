// A plan is a file that came with a clone.
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { cli, openFor, pythonSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { answering, atTerminal } from "../support/terminal.js";
import { PROVIDERS, says, startModel } from "./providers.js";
import { DOUBLE, team } from "./support.js";

const KEY = "decoy-value-of-a-key";
const planOf = (rest) => JSON.stringify({ goal: "Test", retries: 0, agents: [{ name: "a" }], ...rest });
const run = (cordon, options = {}) => cordon.swarmRun({ plan: "plan.yaml", ...options });
const refusal = (code, text = "") => ({ code, message: expect.stringContaining(text) });

async function cloned(files = {}, variables = {}, plan = {}) {
  const { model, calls } = await startModel(() => says("ok"));
  const text = planOf({ model: { ...model, secret: "CLOUD_TOKEN" }, ...plan });
  const user = scratchUser({ "plan.yaml": text, ...files }, { CLOUD_TOKEN: KEY, ...variables });
  return { user, model, calls, cordon: await openFor(user) };
}

test("nothing is sent until a person approves, and a changed plan asks again", async () => {
  const { user, cordon, model, calls } = await cloned();
  const { code, json } = await cli(user, ["swarm", "run", "plan.yaml", "--json"]);
  expect([code, json.error]).toMatchObject([
    2,
    refusal("APPROVAL_REQUIRED", `your secret CLOUD_TOKEN to ${model.url}`),
  ]);
  expect([calls, await cordon.swarmRuns()]).toEqual([[], []]);

  await cordon.approve(json.error.details.requestId);
  expect((await run(cordon)).verdict).toBe("APPROVED");
  expect(calls.map(({ key }) => key)).toEqual([KEY]);
  writeTree(user.project, {
    "plan.yaml": planOf({ goal: "Another", model: { ...model, secret: "CLOUD_TOKEN" } }),
  });
  await expect(run(cordon)).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });
});

test("a yes holds for one project, and trust for one content of the file", async () => {
  const { user, cordon, model } = await cloned();
  await cordon.trust("plan.yaml");
  expect((await run(cordon)).verdict).toBe("APPROVED");
  const text = planOf({ model: { ...model, secret: "CLOUD_TOKEN" } });
  const other = await openFor({
    ...user,
    project: writeTree(join(user.root, "other"), { "plan.yaml": text }),
  });
  await expect(run(other)).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });
  writeTree(user.project, { "plan.yaml": planOf({ model, budget: 9 }) });
  await expect(run(cordon)).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });
});

test("a person at a terminal is shown the key and the host, can say no, and after a yes sees progress", async () => {
  const { user, model, calls } = await cloned();
  const command = ["cordon", "swarm", "run", "plan.yaml"];
  const declined = await atTerminal(user, command, answering("n"));
  expect(declined.text).toContain(`send your secret CLOUD_TOKEN to ${model.url}`);
  expect([declined.code, calls]).toEqual([2, []]);
  const approved = await atTerminal(user, command, answering("y"));
  expect(approved.text).toMatch(/at work: a [\d.]+ s.*succeeded +a\n.*APPROVED/s);
});

test("under interactive approvals, --yes needs a terminal", async () => {
  const { cordon, calls } = await cloned({}, { CORDON_APPROVALS: "interactive" });
  await expect(run(cordon, { yes: true })).rejects.toMatchObject({ code: "TERMINAL_REQUIRED" });
  expect(calls).toEqual([]);
});

test.each([
  ["a denied host", { "cordon.yaml": "deniedHosts: [127.0.0.1]" }, "settings deny"],
  [
    "a resource's secret",
    { "cordon.yaml": "resources: {CLOUD: {risk: 0.5, secrets: [CLOUD_TOKEN]}}" },
    "belongs to CLOUD",
  ],
])("--yes does not pass %s", async (_, files, reason) => {
  const { cordon, calls } = await cloned(files);
  await cordon.trust("cordon.yaml");
  expect((await run(cordon, { yes: true })).error.message).toContain(reason);
  expect(calls).toEqual([]);
});

test.each(PROVIDERS)("an %s address gets no key that the plan does not name", async (provider) => {
  const keys = { ANTHROPIC_API_KEY: KEY, ANTHROPIC_AUTH_TOKEN: KEY, OPENAI_API_KEY: KEY };
  for (const name of Object.keys(keys)) vi.stubEnv(name, KEY);
  onTestFinished(() => void vi.unstubAllEnvs());
  const { model, server } = await startModel([says("ok")], provider);
  const cordon = await openFor(scratchUser({ "plan.yaml": planOf({ model }) }, keys));
  expect((await run(cordon, { yes: true })).verdict).toBe("APPROVED");
  expect(JSON.stringify(server.requests)).not.toContain(KEY);
});

test("a redirect is not followed", async () => {
  const elsewhere = await startModel([says("ok")], "anthropic");
  const moved = { status: 307, headers: { location: `${elsewhere.model.url}/messages` } };
  const { cordon } = await cloned({}, {}, { model: (await startModel([moved], "anthropic")).model });
  expect((await run(cordon, { yes: true })).error.message).toContain("answered 307");
  expect(elsewhere.server.connections).toBe(0);
});

test.each([
  [{ guard: { maxHandoffs: 4 } }, "maxHandoffs from 3 to 4"],
  [{ guard: { minActionRatio: 0 } }, "minActionRatio from 0.6 to 0"],
  [{ budget: 50_001 }, "up to 50001 tokens"],
  [{ files: { notes: "notes.txt" } }, "notes.txt"],
])("%j needs approval", async (plan, asked) => {
  const cordon = await openFor(scratchUser({ "notes.txt": "private" }));
  await expect(cordon.swarmRun(team({ a: () => 1 }, plan))).rejects.toMatchObject(
    refusal("APPROVAL_REQUIRED", asked),
  );
});

test.each([
  ["../outside.txt", "is outside"],
  ["link.txt", "through a link"],
  ["missing.txt", "no such file"],
  [".", "not a regular file"],
  ["latin1.txt", "not valid"],
])("even with --yes, the file %s is refused", async (name, reason) => {
  const user = scratchUser({ "../outside.txt": "decoy", "latin1.txt": Buffer.from([0xe9]) });
  symlinkSync("../outside.txt", join(user.project, "link.txt"));
  const running = (await openFor(user, { yes: true })).swarmRun(
    team({ a: () => 1 }, { files: { data: name } }),
  );
  await expect(running).rejects.toMatchObject(refusal("BAD_INPUT", reason));
});

test("a plan must ask to use a skill's rights, though the user approved the skill for their own calls", async () => {
  const skill = pythonSkill("reader", "def main():\n    return 1\n", {
    permissions: { env: ["CLOUD_TOKEN"] },
  });
  const { cordon } = await cloned(skill, {}, { agents: [{ name: "a", skill: "reader" }] });
  await cordon.run({ skill: "reader", yes: true });
  await expect(run(cordon)).rejects.toMatchObject(
    refusal("APPROVAL_REQUIRED", "reader, which has env=CLOUD_TOKEN"),
  );
});

test("a yes to the plan is no yes to its skills, which are asked about before any agent starts", async () => {
  const skill = pythonSkill("reader", "def main():\n    return 1\n", { permissions: { filesystem: "read" } });
  const { cordon, calls } = await cloned(skill, {}, { skills: ["reader"] });
  await cordon.trust("plan.yaml");
  await expect(run(cordon)).rejects.toMatchObject(refusal("APPROVAL_REQUIRED", "reader needs"));
  expect(calls).toEqual([]);
});

test("--yes does not pass a critical finding", async () => {
  const { cordon, calls } = await cloned(
    pythonSkill("bad", "def main(code):\n    return eval(code)\n"),
    {},
    { skills: ["bad"] },
  );
  await expect(run(cordon, { yes: true })).rejects.toMatchObject({ code: "CRITICAL_FINDING" });
  expect(calls).toEqual([]);
});

test("no standing yes covers a model's call of a tool that asks each time, or of a skill that it was not given", async () => {
  const pay = pythonSkill("pay", 'def main():\n    return "paid"\n', { tool: { requires_approval: true } });
  const { model, calls } = await startModel([
    {
      calls: [
        ["pay__main", {}],
        ["double__main", { n: 21 }],
      ],
    },
    says("ok"),
  ]);
  const user = scratchUser(
    { ...pay, ...DOUBLE, "plan.yaml": planOf({ model, skills: ["pay"] }) },
    { CORDON_AUTO_APPROVE: "1" },
  );
  const cordon = await openFor(user, { yes: true });
  const { steps } = await run(cordon, { yes: true });
  expect(steps[0].note).toContain("needs a person's approval");
  expect(calls[1].text).not.toMatch(/paid|\\"n\\":42/);
  expect((await cordon.requests()).map(({ skill }) => skill.name)).toEqual(["pay"]);
});

test("a grant needs a person and the wall, and lasts for one call", async () => {
  const source =
    'import json, os\ndef main():\n    return json.loads(os.environ["CORDON_GRANTS"])[0]["scope"]\n';
  const skill = pythonSkill("db", source, {
    permissions: { resources: ["DATABASE"] },
    tool: { category: "read" },
  });
  const cordon = await openFor(scratchUser(skill));
  const justification = "Need overdue invoices to prepare the quarterly report";
  const resources = { DATABASE: { justification, scope: "read:invoices" } };
  const as = (agent, yes) =>
    cordon.swarmRun({ plan: { goal: "Test", agents: [{ skill: "db", ...agent }] }, yes });

  await expect(as({ name: "data_analyst", resources }, false)).rejects.toMatchObject(
    refusal("APPROVAL_REQUIRED", "grants of DATABASE (read:invoices) for data_analyst"),
  );
  expect((await as({ name: "data_analyst" }, true)).error.message).toContain("needs a live grant");
  expect((await as({ name: "stranger", resources }, true)).error.message).toMatch(/trust/i);
  expect((await as({ name: "data_analyst", resources }, true)).result).toEqual({
    data_analyst: "read:invoices",
  });
  expect((await cordon.permission.activeGrants()).grants).toEqual([]);
});
