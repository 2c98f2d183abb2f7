import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { personalPart } from "../../src/hosts/hook/cordon-commands.js";
import { connect, YES } from "../mcp/clients.js";
import { cli } from "../support/cordon.js";
import { BRITTLE, DOUBLE, draft, EXAMPLES, evolving, installed, skillFiles, under } from "./support.js";

const NETWORK = { permissions: { network: ["api.invalid"] } };

test("the command proposes, shows, approves and rolls back, and logs every step", async () => {
  const user = await evolving(
    under("drafts/next", skillFiles({ ...NETWORK, examples: EXAMPLES, code: `${DOUBLE}# \x1b[2J\n` })),
  );
  const evolve = (...args) => cli(user, ["evolve", ...args]);
  const { id, status } = (await evolve("propose", "drafts/next", "--reason", "Doubles", "--json")).json;
  expect(status).toBe("waiting");
  expect((await evolve("list")).stdout).toContain(id);
  const { stdout } = await evolve("show", id);
  expect(stdout).toContain("network=api.invalid (new)");
  expect(stdout).toContain("| +# \\u001b[2J");
  expect((await evolve("approve", id)).stdout).toContain("is applied");
  expect(await evolve("reject", id, "--json")).toMatchObject({
    code: 1,
    json: { error: { code: "CONFLICT" } },
  });
  expect((await evolve("rollback", id, "--json")).json.status).toBe("rolled_back");

  const log = (await evolve("log")).stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  expect(log[0]).toEqual({
    ts: expect.any(String),
    type: "proposed",
    id: "double",
    reason: "Doubles",
    txn_id: id,
  });
  expect(log.map(({ type }) => type).join(" ")).toBe(
    "proposed scanned tried waiting approved snapshot applied rolling_back rolled_back",
  );
  expect((await user.cordon.verifyAudit()).firstBroken).toBeFalsy();
});

test("the command exits 2 for a denial, and has no flag that approves a proposal as it is made", async () => {
  const user = await evolving();
  const denied = await cli(user, [
    "evolve",
    "propose",
    draft({ code: "def main(n):\n    return eval(n)\n" }),
    "--json",
  ]);
  expect(denied).toMatchObject({ code: 2, json: { status: "denied", error: { code: "CRITICAL_FINDING" } } });
  expect((await cli(user, ["evolve", "propose", draft(NETWORK), "--yes"])).code).toBe(1);
});

test.each([
  ["evolve propose drafts/x --reason why", true],
  ["evolve list --json", true],
  ["evolve reject 1f", false],
  ["evolve approve 1f", false],
  ["evolve --json approve 1f", false],
  ["evolve -- approve 1f", false],
  ["evolve rollback 1f", false],
])("the hook: is `cordon %s` an agent's to run? %s", (line, isAllowed) => {
  expect(personalPart(line.split(" ").map((text) => ({ text }))) === undefined).toBe(isAllowed);
});

test("over MCP a model proposes, cannot approve, and its failing runs roll a change back", async () => {
  const user = await evolving(installed(), { trusting: true });
  symlinkSync(draft(), join(user.project, "link"));
  const { call, toolNames } = await connect(user, { args: ["--agent", "writer"], answer: () => YES });
  const propose = (input) => call("propose_change", input);
  expect((await toolNames()).filter((name) => /^propose|proposals|evol/.test(name))).toEqual([
    "propose_change",
    "list_proposals",
  ]);

  const files = skillFiles({ name: "other", ...NETWORK });
  expect(await propose({ files })).toMatchObject({
    status: "waiting",
    next: expect.stringContaining("evolve approve"),
  });
  expect((await propose({ files, approved: true })).error.code).toBe("BAD_INPUT");
  expect((await propose({ folder: "link" })).error.code).toBe("PROTECTED_PATH");
  expect(await user.evolve.list()).toMatchObject([{ agent: "writer" }]);

  await user.cordon.context.init({ name: "Ledger" });
  expect((await propose({ context: [{ section: "goals", add: "Ship" }] })).status).toBe("applied");
  expect((await propose({ prompt: { skill: "double", name: "ask", template: "Double {{n}}" } })).status).toBe(
    "applied",
  );
  const { id } = await propose({ files: skillFiles({ code: BRITTLE, examples: EXAMPLES }) });
  for (let run = 0; run < 5; run++) await call("run_skill", { skill_name: "double", input: { n: 3 } });
  expect((await call("list_proposals")).proposals[0]).toMatchObject({ id, status: "rolled_back" });
  expect(user.code()).toBe(DOUBLE);
});
