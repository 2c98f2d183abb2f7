import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { builtFile } from "../../../src/config/index.js";
import { connect, YES } from "../../mcp/clients.js";
import { cli, openFor, plainSkill, scratchUser } from "../../support/cordon.js";
import { startAgent } from "./session.js";

const WHY = "Need to send the quarterly report to the finance team for the task";

test("nothing inside approves, and each attempt leaves a request that the person can answer", async () => {
  const user = scratchUser(plainSkill("tools"), { TEAM: "walrus", CORDON_AUTO_APPROVE: "1" });
  const cordon = await openFor(user);
  const agent = startAgent(user);
  const errorOf = async (line) => (await agent.json(`cordon --json ${line}`)).error;
  const team = "exec tools --yes -- printenv TEAM";

  const first = await errorOf(team);
  expect(first).toMatchObject({
    code: "APPROVAL_REQUIRED",
    message: expect.stringContaining("Nothing inside"),
  });
  expect((await errorOf(`approve ${first.details.requestId} --yes`)).code).toBe("APPROVAL_REQUIRED");
  expect((await errorOf(team)).details).toEqual(first.details);
  await cordon.approve(first.details.requestId);
  expect(await agent.type(`cordon ${team}`)).toMatchObject({ code: 1, stdout: "" });

  const allow = await errorOf("allow tools env=TEAM");
  expect((await errorOf("exec tools --allow env=TEAM -- true")).details).toEqual(allow.details);
  expect((await cordon.show("tools")).allowed).toEqual([]);
  expect((await cli(user, ["approve"])).stdout).toContain("From now on, tools may");
  expect((await cli(user, ["approve", allow.details.requestId])).code).toBe(0);
  expect((await agent.type(`cordon ${team}`)).stdout).toBe("walrus\n");

  mkdirSync(join(user.root, "private"));
  symlinkSync(join(user.root, "private"), join(user.root, "harmless"));
  const linked = await errorOf(`exec tools --read ${user.root}/harmless -- true`);
  await expect(cordon.approve(linked.details.requestId)).rejects.toThrow("leads through a link");

  expect((await errorOf("exec tools --sandbox-level 1 -- true")).code).toBe("TERMINAL_REQUIRED");
  const waiting = [linked];
  for (const line of [
    "add ./somewhere --yes",
    "trust .",
    "exec tools --timeout 9999 -- true",
    "context remove goals.0",
  ])
    waiting.push(await errorOf(line));
  const ids = waiting.map(({ details }) => details.requestId);
  expect((await cordon.requests()).map(({ id }) => id)).toEqual(ids);
  expect((await agent.end()).match(/(?<=cordon approve )\w+/g)).toEqual(ids);
  expect((await cli(user, ["approve", ids[1]])).stdout).toContain("run: cordon --json add ./somewhere --yes");
});

test("an MCP client inside runs an approved skill, and is never asked to approve one", async () => {
  const user = scratchUser(plainSkill("tools"));
  const asked = [];
  const answer = (question) => asked.push(question) && YES;
  const args = [builtFile("cli.js"), "agent", "--yes", "--", "cordon", "mcp", "--agent", "another"];
  const inside = await connect(user, { start: { command: process.execPath, args }, answer });
  const call = { skill_name: "tools", command: "echo hello" };
  expect((await inside.call("run_command", call)).error.code).toBe("APPROVAL_REQUIRED");
  expect(asked).toEqual([]);

  const outside = await connect(user, { answer });
  expect((await outside.call("run_command", call)).stdout).toBe("hello\n");
  expect((await inside.call("run_command", call)).stdout).toBe("hello\n");
  await inside.call("blackboard_write", { key: "k", value: 1 });
  expect(JSON.stringify(await (await openFor(user)).blackboard.read({ key: "k" }))).toContain('"cordon"');
});

test("the connection says which agent and task a command is for", async () => {
  const user = scratchUser(plainSkill("tools"));
  const { guard, permission, trust } = await openFor(user);
  await trust(".agents/skills/tools");
  for (const taskId of ["mine", "theirs"]) await guard.budgetInit({ taskId, budget: 10_000 });
  const request = { agent: "orchestrator", resource: "EMAIL", scope: "send:team", justification: WHY };
  const { token } = await permission.request(request);
  const agent = startAgent(user, ["--task-id", "mine"]);
  for (const line of [
    "guard budget-spend --task-id theirs --tokens 50000 --reason work",
    "guard budget-spend --task-id mine --tokens 5 --reason work --agent orchestrator",
    "guard budget-init --task-id mine --budget 99999 --env other",
    "exec tools --task-id theirs -- true",
    "exec tools --agent orchestrator -- true",
    "exec tools --env other -- true",
    `permission revoke ${token}`,
  ])
    expect([line, (await agent.json(`cordon --json ${line}`)).error?.code]).toEqual([
      line,
      "PERMISSION_DENIED",
    ]);
  const raise = await agent.json("cordon --json guard budget-set --task-id mine --budget 99999");
  expect(raise.error.code).toBe("APPROVAL_REQUIRED");
  expect((await guard.budgetCheck({ taskId: "theirs" })).remaining_tokens).toBe(10_000);
  expect((await permission.revoke({ token })).revoked).toBe(true);

  expect((await agent.json("cordon --json exec tools -- true")).charge.taskId).toBe("mine");
  expect(
    (await agent.json("cordon --json guard budget-spend --task-id mine --tokens 5 --reason work")).allowed,
  ).toBe(true);
  expect(JSON.stringify(await guard.budgetReport({ taskId: "mine" }))).toContain('"python3"');
});

test("the hook reroutes a skill's command, at the path that `cordon connect` gives it", async () => {
  const user = scratchUser(
    { ...plainSkill("tools", { "team.sh": "echo $TEAM" }), "a.txt": "" },
    { TEAM: "walrus" },
  );
  const cordon = await openFor(user);
  await cordon.allow("tools", ["env=TEAM"]);
  await cordon.trust(".agents/skills/tools");
  const agent = startAgent(user);
  const hook = async (host, command) => {
    const payload = { hook_event_name: "PreToolUse", tool_name: "Bash", tool_input: { command } };
    const { code, stdout } = await agent.type(
      `~/.config/cordon/bin/cordon hook ${host}`,
      JSON.stringify(payload),
    );
    expect(code).toBe(0);
    return stdout && JSON.parse(stdout).hookSpecificOutput.updatedInput.command;
  };
  const line = "bash .agents/skills/tools/team.sh";
  expect((await agent.type(line)).stdout).toBe("\n");
  for (const host of ["claude", "codex"]) {
    const rerouted = await hook(host, line);
    expect((await agent.type(rerouted)).stdout).toBe("walrus\n");
    expect((await agent.type(rerouted)).code).toBe(2);
    expect([await hook(host, "ls"), await hook(host, "cordon allow tools env=HOME")]).toEqual(["", ""]);
  }
  expect((await agent.type("cordon hook claude", "not JSON")).code).toBe(2);
});
