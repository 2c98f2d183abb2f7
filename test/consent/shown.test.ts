// A request or a proposal shows what a yes grants, and the log says who gave it.
import { userInfo } from "node:os";
import { expect, test } from "vitest";
import { startConsole } from "../console/browser.js";
import { DOUBLE, draft, evolving, installed } from "../evolution/support.js";
import { connect, YES } from "../mcp/clients.js";
import { cli, openFor, plainSkill, pythonSkill, scratchCordon, scratchUser } from "../support/cordon.js";
import { scratchFolder } from "../support/scratch.js";
import { answering, atTerminal } from "../support/terminal.js";

const requestOf = (call) => call.then(expect.unreachable, (error) => error.details.requestId);
const TZ = { key: "env", value: "TZ" };

test("each refused command has its own request, and a yes says that it covers the others", async () => {
  const user = await scratchCordon(plainSkill("s"));
  const { cordon, project } = user;
  const first = await requestOf(cordon.exec({ skill: "s", command: ["ls"] }));
  const second = await requestOf(cordon.exec({ skill: "s", command: ["rm", "-r", "sample"] }));
  expect(await cordon.requests()).toMatchObject([
    { id: first, action: "ls", project },
    { id: second, action: "rm -r sample", project },
  ]);
  const { stdout } = await cli(user, ["approve", second]);
  expect(stdout).toMatch(/runs: rm -r sample\n.*other tools and commands too/s);
  expect(await cordon.requests()).toEqual([]);
});

test("a yes to one call is for the project that it showed, and shows the whole input", async () => {
  const files = pythonSkill("s", "def main(text): return 1", { tool: { requires_approval: true } });
  const user = await scratchCordon(files);
  const call = { skill: `${user.project}/.agents/skills/s`, input: { text: `${"a ".repeat(2_000)}the end` } };
  const id = await requestOf(user.cordon.run(call));
  expect((await cli(user, ["approve", id])).stdout).toContain("the end");
  const elsewhere = await openFor({ ...user, project: scratchFolder() });
  await expect(elsewhere.run(call)).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });
  expect(await user.cordon.run(call)).toMatchObject({ ok: true });
});

test("a yes in a dialog does not count after the request was rejected elsewhere", async () => {
  const files = pythonSkill("s", "def main(): return 1", { permissions: { env: ["TZ"] } });
  const user = await scratchCordon(files);
  const questions = [];
  async function answer({ message }) {
    if (questions.push(message) > 1) return { action: "cancel" };
    await user.cordon.reject((await user.cordon.requests())[0].id);
    await requestOf(user.cordon.run({ skill: "s" }));
    return YES;
  }
  const { call } = await connect(user, { answer });
  expect(await call("s__main")).toMatchObject({ ok: false });
  expect(await user.cordon.audit({ event: "execution_started" })).toEqual([]);
});

async function proposedChange() {
  const permissions = { env: ["TZ"] };
  const user = await evolving(installed({ permissions }));
  const request = await requestOf(user.cordon.run({ skill: "double" }));
  const proposal = await user.evolve.propose(draft({ permissions, code: `# changed\n${DOUBLE}` }));
  const printed = async () => (await cli(user, ["evolve", "show", proposal.id])).stdout;
  return { ...user, request, proposal, printed };
}

test("a proposal marks a permission that its skill declares and nobody approved", async () => {
  const { cordon, request, proposal, printed } = await proposedChange();
  expect(proposal).toMatchObject({
    tier: "high",
    permissions: { added: [], unapproved: [TZ], rejected: [] },
  });
  expect(await printed()).toContain("env=TZ (not yet approved)");
  await cordon.approve(request);
  expect(await printed()).not.toContain("env=TZ (");
});

test("a proposal marks a rejected permission, and a yes from before that no does not apply it", async () => {
  const { cordon, evolve, request, proposal, printed, code } = await proposedChange();
  await cordon.reject(request);
  expect(await printed()).toContain("env=TZ (rejected before)");
  await expect(evolve.approve(proposal.id, proposal.review)).rejects.toMatchObject({ code: "CONFLICT" });
  expect(code()).toBe(DOUBLE);
});

test("a permission of a rejected proposal is marked in the next one", async () => {
  const { evolve } = await evolving();
  const propose = (code) => evolve.propose(draft({ permissions: { env: ["TZ"] }, code }));
  await evolve.reject((await propose(DOUBLE)).id);
  expect((await propose(`# again\n${DOUBLE}`)).permissions.rejected).toEqual([TZ]);
});

test("a proposal that follows a rejection is not applied by the policy", async () => {
  const { cordon, evolve } = await evolving(installed());
  await cordon.reject(await requestOf(cordon.run({ skill: "double" })));
  expect(await evolve.propose(draft({ code: `# changed\n${DOUBLE}` }))).toMatchObject({ status: "waiting" });
});

async function approveInConsole(user, id) {
  const { ask } = await startConsole(user);
  await ask("approve", { id, shown: (await ask("request", { id })).shown }, "POST");
}

test.each([
  ["library", false, async (user, id) => (await openFor(user)).approve(id)],
  ["cli", false, (user, id) => cli(user, ["approve", id])],
  ["cli", false, (user, id) => cli(user, ["reject", id])],
  ["cli", true, (user, id) => atTerminal(user, ["cordon", "approve", id], answering("y"))],
  ["console", false, approveInConsole],
  ["mcp-dialog", true, async (user) => (await connect(user, { answer: () => YES })).call("s__main")],
])("an answer through %s is logged with personPresent: %s", async (channel, personPresent, answer) => {
  const user = scratchUser(pythonSkill("s", "def main(): return 1", { permissions: { env: ["TZ"] } }));
  const cordon = await openFor(user);
  await answer(user, await requestOf(cordon.run({ skill: "s" })));
  expect(await cordon.audit({ event: "confirmation_response" })).toMatchObject([
    { details: { decidedBy: { account: userInfo().username, channel, personPresent } } },
  ]);
});

test("allowing, revoking, trusting and storing a secret are logged with who did it", async () => {
  const user = await scratchCordon(plainSkill("s"));
  await user.cordon.allow("s", ["env=TZ"]);
  await user.cordon.revoke("s");
  await user.cordon.trust(".agents/skills/s");
  await cli(user, ["secret", "set", "KEY", "--host", "api.invalid"], "decoy-value");
  for (const event of ["permission_allowed", "permission_withdrawn", "confirmation_response", "secret_set"])
    expect(await user.cordon.audit({ event }), event).toMatchObject([
      { details: { decidedBy: { account: userInfo().username, personPresent: false } } },
    ]);
});
