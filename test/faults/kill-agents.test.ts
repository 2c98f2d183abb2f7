// SIGKILL during the commands that agents drive: swarms, proposals, the MCP server and the console.
import { once } from "node:events";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { startConsole } from "../console/browser.js";
import { installed, skillFiles, under } from "../evolution/support.js";
import { cli, openFor, pythonSkill, scratchUser, startCli } from "../support/cordon.js";
import { treeState } from "../support/tree-state.js";
import { DOUBLE } from "../swarm/support.js";
import { journalledRun, killing } from "./killing.js";
import { CHANGE, FILES } from "./workspace-change.js";

test("a swarm that is killed goes on to the same result, with nothing left reserved", async () => {
  const agents = ["a", "b"].map((name) => ({ name, skill: "double" }));
  const plan = JSON.stringify({ goal: "Test", strategy: "chain", input: { n: 1 }, retries: 0, agents });
  const prepare = async () => {
    const user = scratchUser({ ...DOUBLE, "plan.yaml": plan });
    await (await openFor(user)).close();
    return user;
  };
  const look = async ({ cordon }) => {
    const [{ id }, ...others] = await cordon.swarmRuns();
    const { verdict, result } = await cordon.swarmReport(id);
    const { used_tokens, reserved_tokens } = await cordon.guard.budgetCheck({ taskId: id });
    return { others, verdict, result, used_tokens, reserved_tokens };
  };
  await killing({
    ...{ prepare, look, args: ["swarm", "run", "plan.yaml", "--yes"], within: "^store$" },
    check: async (user, finished) => {
      expect(finished).toMatchObject({ verdict: "APPROVED", result: { n: 4 }, reserved_tokens: 0 });
      const [run] = await user.cordon.swarmRuns();
      if (!run?.verdict) await user.cordon.swarmRun({ plan: "plan.yaml", yes: true });
      expect(await look(user)).toEqual(finished);
    },
  });
});

const TRIPLE = under("draft", skillFiles({ code: "def main(n=1):\n    return n * 3\n" }));

async function proposing() {
  const user = scratchUser({ ...installed(), ...TRIPLE });
  await (await openFor(user)).close();
  return user;
}

/** What the skill gives once the next step has finished what was cut short, and whether that is on record. */
async function evolved({ cordon, project }) {
  await cordon.evolve.check();
  expect(readdirSync(join(project, ".agents/skills"))).toEqual(["double"]);
  const [proposal] = await cordon.evolve.list({ all: true });
  const { output } = await cordon.run({ skill: "double" });
  expect(output).toBe(proposal?.status === "applied" ? 3 : 2);
  return proposal;
}

test("a proposal that is killed is wholly applied or not at all, and can still be rolled back", async () => {
  await killing({
    ...{ prepare: proposing, look: evolved, args: ["evolve", "propose", "draft"] },
    check: async (user) => {
      const { evolve } = user.cordon;
      const { id } = (await evolved(user)) ?? (await evolve.propose(join(user.project, "draft")));
      expect(await evolved(user)).toMatchObject({ status: "applied" });
      await evolve.rollback(id);
      expect(await evolved(user)).toMatchObject({ status: "rolled_back" });
    },
  });
});

test("a rollback that is killed is finished, or can be repeated", async () => {
  const prepare = async () => {
    const user = await proposing();
    const { id } = await (await openFor(user)).evolve.propose(join(user.project, "draft"));
    return { ...user, id };
  };
  await killing({
    ...{ prepare, look: evolved, run: (user) => cli(user, ["evolve", "rollback", user.id]) },
    check: async (user) => {
      if ((await evolved(user)).status === "applied") await user.cordon.evolve.rollback(user.id);
      expect(await evolved(user)).toMatchObject({ status: "rolled_back" });
    },
  });
});

/** Stops a server once `work` is done, unless it was killed first. */
async function ending(child, work) {
  const ended = Promise.all([text(child.stderr), once(child, "close")]);
  await Promise.race([work, ended]);
  child.kill("SIGTERM");
  const [stderr, [code]] = await ended;
  return { stderr, code };
}

const workspaceOf = ({ project }) => treeState(project);

test("a tool call whose MCP server is killed can be undone", async () => {
  const source = `def main():
    for name in ["edited", "added", "was-folder/inner"]:
        with open(name, "w") as file:
            file.write("new")
`;
  const files = { ...FILES, ...pythonSkill("edit", source, { permissions: { filesystem: "write" } }) };
  const prepare = async () => {
    const user = scratchUser(files);
    await (await openFor(user)).allow("edit", ["filesystem=write"]);
    return user;
  };
  const run = (user) => {
    const child = startCli(user, ["mcp"]);
    const params = { name: "edit__main", arguments: {} };
    child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "tools/call", params })}\n`);
    return ending(child, once(child.stdout, "data"));
  };
  const before = workspaceOf(scratchUser(files));
  await killing({
    ...{ prepare, run, look: workspaceOf, within: "/project/|changes.json" },
    check: async (user, after) => {
      expect(after.added).toMatch(/new$/);
      for (const [path, state] of Object.entries(workspaceOf(user)))
        expect([before[path], after[path]]).toContain(state);
      if (journalledRun(user)) await user.cordon.undo(journalledRun(user));
      expect(workspaceOf(user)).toEqual(before);
    },
  });
});

test("an undo whose console is killed can be repeated", async () => {
  const prepare = async () => {
    const user = scratchUser(FILES);
    const { id } = await (await openFor(user, { yes: true })).exec({ command: ["sh", "-c", CHANGE] });
    return { ...user, id };
  };
  const run = async (user) => {
    const { child, ask } = await startConsole(user);
    return ending(
      child,
      ask("undo", { id: user.id }, "POST").catch(() => {}),
    );
  };
  const before = workspaceOf(scratchUser(FILES));
  await killing({
    ...{ prepare, run, look: workspaceOf, within: "/project/" },
    check: async (user, restored) => {
      expect((await user.cordon.undo(user.id)).conflicts).toEqual([]);
      expect([workspaceOf(user), restored]).toEqual([before, before]);
    },
  });
});
