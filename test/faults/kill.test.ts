// SIGKILL at points that a seed chooses among all of a command's writes.
import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { skillMd } from "../supply/sources.js";
import { firstTimeUser, openFor, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { treeState } from "../support/tree-state.js";
import { journalledRun, killing } from "./killing.js";
import { CHANGE, FILES } from "./workspace-change.js";

const EXEC = ["exec", "--yes", "--", "sh", "-c", CHANGE];
const workspaceOf = ({ project }) => treeState(project);

test.each(["finished", "undone"])(
  "a run that is killed while it changes the workspace can be %s",
  async (way) => {
    const before = workspaceOf(scratchUser(FILES));
    await killing({
      ...{
        prepare: () => scratchUser(FILES),
        args: EXEC,
        within: "/project/|changes.json",
        look: workspaceOf,
      },
      check: async (user, after) => {
        expect([before, after]).toContainEqual(workspaceOf(user));
        const run = journalledRun(user);
        if (run && way === "finished") {
          expect((await user.cordon.apply(run)).conflicts).toEqual([]);
          expect(workspaceOf(user)).toEqual(after);
        }
        if (run) await user.cordon.undo(run);
        expect(workspaceOf(user)).toEqual(before);
      },
    });
  },
);

test("a file that was to become a folder is not lost between the two steps", async () => {
  await killing({
    prepare: () => scratchUser({ swap: "mine" }),
    args: ["exec", "--yes", "--", "sh", "-c", "rm swap; mkdir swap"],
    ...{ within: "/project/swap", kills: 10, look: workspaceOf },
    check: async (user) => {
      await user.cordon.undo(journalledRun(user));
      expect(workspaceOf(user)).toEqual({ swap: expect.stringMatching(/^file \d+ mine$/) });
    },
  });
});

test("an undo that is killed can be repeated", async () => {
  const prepare = async () => {
    const user = scratchUser(FILES);
    await (await openFor(user, { yes: true })).exec({ command: ["sh", "-c", CHANGE] });
    return user;
  };
  await killing({
    ...{ prepare, args: ["undo"], within: "/project/", look: workspaceOf },
    check: async (user, restored) => {
      expect((await user.cordon.undo(journalledRun(user))).conflicts).toEqual([]);
      expect(workspaceOf(user)).toEqual(restored);
    },
  });
});

test("a first run that is killed anywhere leaves a home in which the next one works", async () => {
  await killing({
    ...{
      prepare: () => firstTimeUser(),
      args: ["exec", "--yes", "--", "echo", "hello"],
      look: ({ stdout }) => stdout,
    },
    check: async ({ cordon }, printed) =>
      expect((await cordon.exec({ command: ["echo", "hello"] })).stdout).toBe(printed),
  });
});

const version = (number) => ({
  "vendor/one/SKILL.md": skillMd("one", `Version ${number}.`),
  "vendor/one/scripts/main.py": `print(${number})\n`,
});

async function installation({ project, cordon }) {
  const isThere = existsSync(join(project, ".agents/skills/one"));
  expect(existsSync(join(project, "cordon.lock"))).toBe(isThere);
  if (!isThere) return null;
  expect(await cordon.verify()).toMatchObject({ ok: true, skills: [{ name: "one" }] });
  return (await cordon.run({ skill: "one" })).output;
}

test("an add that is killed leaves the skill locked or absent, and can be repeated", async () => {
  const prepare = async () => {
    const user = scratchUser(version(1));
    await (await openFor(user)).close();
    return user;
  };
  await killing({
    ...{ prepare, args: ["add", "./vendor/one", "--yes"], look: installation },
    check: async (user) => {
      expect([null, 1]).toContain(await installation(user));
      await user.cordon.add("./vendor/one");
      expect(await installation(user)).toBe(1);
    },
  });
});

test("an update that is killed leaves one version whole, and the old one to go back to", async () => {
  const prepare = async () => {
    const user = scratchUser(version(1));
    await (await openFor(user, { yes: true })).add("./vendor/one");
    writeTree(user.project, version(2));
    return user;
  };
  await killing({
    ...{ prepare, args: ["update", "--yes"], look: installation },
    check: async (user) => {
      if ((await installation(user)) === 1) await user.cordon.update();
      expect(await installation(user)).toBe(2);
      rmSync(join(user.project, "vendor"), { recursive: true });
      await user.cordon.update({ rollback: true });
      expect(await installation(user)).toBe(1);
    },
  });
});

test("a handoff that is killed is charged, counted and logged together or not at all", async () => {
  const prepare = async () => {
    const user = scratchUser();
    await (await openFor(user)).guard.budgetInit({ taskId: "t" });
    return user;
  };
  const look = async ({ cordon }) => [
    (await cordon.guard.budgetCheck({ taskId: "t" })).used_tokens,
    (await cordon.audit({ event: "handoff_allowed" })).length,
  ];
  await killing({
    ...{ prepare, look, within: "^store$" },
    args: ["guard", "intercept-handoff", "-t", "t", "--from", "a", "--to", "b", "-m", "Go", "--key", "k"],
    check: async (user, once) => {
      expect([[0, 0], once]).toContainEqual(await look(user));
      await user.cordon.guard.interceptHandoff({ taskId: "t", from: "a", to: "b", message: "Go", key: "k" });
      expect([once[0] > 0, await look(user)]).toEqual([true, once]);
    },
  });
});

test("a blackboard commit that is killed is still pending or wholly made", async () => {
  const prepare = async () => {
    const user = scratchUser();
    const { blackboard } = await openFor(user);
    await blackboard.write({ key: "k", value: "old" });
    await blackboard.propose({ id: "c", key: "k", value: "new" });
    await blackboard.validate({ id: "c" });
    return user;
  };
  const look = async ({ cordon }) => (await cordon.blackboard.read({ key: "k" })).value;
  await killing({
    ...{ prepare, look, args: ["blackboard", "commit", "c"], within: "^store$" },
    check: async (user) => {
      if ((await look(user)) === "old") await user.cordon.blackboard.commit({ id: "c" });
      expect(await look(user)).toBe("new");
      expect(JSON.stringify(await user.cordon.blackboard.listPending({}))).not.toContain('"c"');
    },
  });
});
