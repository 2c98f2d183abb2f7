// A no takes effect, is remembered, and gives way only to a later yes.
import { userInfo } from "node:os";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { skillFiles } from "../evolution/support.js";
import { cli, openFor, pythonSkill, scratchCordon } from "../support/cordon.js";
import { scratchFolder, writeTree } from "../support/scratch.js";

const SOURCE = "def main(n=0):\n    return n\n";
const skill = (permissions = { env: ["TZ"] }, source = SOURCE) => pythonSkill("s", source, { permissions });
const requestOf = (call) => call.then(expect.unreachable, (error) => error.details.requestId);
const needsApproval = (call) => expect(call).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });
const succeeds = (call) => expect(call).resolves.toMatchObject({ ok: true });

async function asked(files = skill()) {
  const user = await scratchCordon(files);
  const run = (options = {}) => user.cordon.run({ skill: "s", ...options });
  return { ...user, run, id: await requestOf(run()) };
}

const WAYS_TO_APPROVE = {
  "its id": ({ cordon, id }) => cordon.approve(id),
  "--yes": ({ run }) => run({ yes: true }),
  allow: ({ cordon }) => cordon.allow("s", ["env=TZ"]),
  trust: ({ cordon }) => cordon.trust(".agents/skills/s"),
};

test.each(Object.entries(WAYS_TO_APPROVE))(
  "a request approved by %s stops waiting, and a late no stops the skill",
  async (_, approve) => {
    const user = await asked();
    const { cordon, run, id } = user;
    await approve(user);
    expect(await cordon.requests()).toEqual([]);
    await succeeds(run());
    await cordon.reject(id);
    await needsApproval(run());
    await needsApproval(cordon.exec({ skill: "s", command: ["true"] }));
  },
);

test.each(Object.entries(WAYS_TO_APPROVE))("a later yes by %s lifts a rejection", async (_, approve) => {
  const user = await asked();
  await user.cordon.reject(user.id);
  await approve({ ...user, id: await requestOf(user.run()) });
  await succeeds(user.run());
});

test("another process is told who rejected it, and the log says which yes overruled that", async () => {
  const user = await asked();
  const { username: account } = userInfo();
  expect((await cli(user, ["reject", user.id])).code).toBe(0);
  expect(await user.cordon.requests()).toEqual([]);
  const { stderr } = await cli(user, ["run", "s"]);
  expect(stderr).toContain(`This was rejected by ${account}`);
  expect((await cli(user, ["approve"])).stdout).toContain("rejected before");
  await user.run({ yes: true });
  const answers = await user.cordon.audit({ event: "confirmation_response" });
  expect(answers.find(({ details }) => details.approved).details).toMatchObject({
    by: "--yes",
    overrules: { account, channel: "cli" },
  });
});

test("a no at a prompt is remembered", async () => {
  const user = await scratchCordon(skill(), { ask: vi.fn(async () => false) });
  await expect(user.cordon.run({ skill: "s" })).rejects.toMatchObject({ code: "APPROVAL_DECLINED" });
  await expect((await openFor(user)).run({ skill: "s" })).rejects.toThrow("This was rejected");
});

test("auto-approval does not overrule a no, even after an edit", async () => {
  const { cordon, id, project, env } = await asked();
  await cordon.reject(id);
  const automatic = await openFor({ project, env: { ...env, CORDON_AUTO_APPROVE: "1" } });
  await needsApproval(automatic.run({ skill: "s" }));
  writeTree(project, skill({ env: ["TZ", "LANG"] }, `# edited\n${SOURCE}`));
  await needsApproval(automatic.run({ skill: "s" }));
  const { permissions } = (await cordon.requests()).at(-1);
  expect(permissions.filter(({ rejected }) => rejected)).toMatchObject([{ value: "TZ" }]);
  writeTree(project, skill({ env: ["LANG"] }));
  await succeeds(automatic.run({ skill: "s" }));
});

test("auto-approval does not approve a rejected skill by installing it", async () => {
  const { cordon, project, env } = await scratchCordon();
  const source = scratchFolder(skillFiles({ permissions: { env: ["TZ"] } }));
  await cordon.reject(await requestOf(cordon.run({ skill: source })));
  const automatic = await openFor({ project, env: { ...env, CORDON_AUTO_APPROVE: "1" } });
  expect((await automatic.add(source)).skills).toMatchObject([{ approved: false }]);
  await needsApproval(cordon.run({ skill: join(project, ".agents/skills/double") }));
});

test("a no to more access leaves what was approved before", async () => {
  const { cordon, run, id } = await asked(pythonSkill("s", SOURCE, { tool: { timeout_seconds: 100 } }));
  await cordon.approve(id);
  await cordon.reject(await requestOf(cordon.exec({ skill: "s", command: ["true"] })));
  await succeeds(run());
});

test("a no to one call takes back its yes, and leaves other calls alone", async () => {
  const { cordon, run, id } = await asked(pythonSkill("s", SOURCE, { tool: { requires_approval: true } }));
  const other = await requestOf(run({ input: { n: 1 } }));
  for (const one of [id, other]) await cordon.approve(one);
  await cordon.reject(id);
  await needsApproval(run());
  await succeeds(run({ input: { n: 1 } }));
});

test("a revoked approval does not bring back the request that it answered", async () => {
  const { cordon, run } = await asked();
  await run({ yes: true });
  await cordon.revoke("s");
  expect(await cordon.requests()).toEqual([]);
});
