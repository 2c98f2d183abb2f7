// A disk that is full or read-only.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { installed, skillFiles, under } from "../evolution/support.js";
import { connect } from "../mcp/clients.js";
import { archive, skillMd } from "../supply/sources.js";
import { firstTimeUser, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { treeState } from "../support/tree-state.js";
import { DOUBLE } from "../swarm/support.js";
import { AGENT_COMMANDS } from "./agent-commands.js";
import { smallDisk } from "./small-disk.js";
import { CHANGE, FILES } from "./workspace-change.js";

const FULL = {
  code: 1,
  error: {
    message: expect.stringMatching(/no space left|disk is full|disk I\/O/i),
    fix: expect.stringMatching(/^Free space/),
  },
};
const BIG_CHANGE = ["--yes", "--", "sh", "-c", `${CHANGE}; yes | head -c 100000 > big`];

/** A user with one of their folders on a small disk. */
async function withSmall(folderOf, files = {}) {
  // A small Cordon folder must also cope with filling its caches.
  const user = folderOf === cordonHome ? firstTimeUser(files) : scratchUser(files);
  const disk = await smallDisk(writeTree(folderOf(user), {}));
  const workspace = () => {
    const { filler: _, ...state } = treeState(disk.seen(user.project));
    return state;
  };
  return { ...user, disk, workspace, cordon: (...args) => disk.cli(user, ...args) };
}
const project = (user) => user.project;
const cordonHome = ({ env }) => env.CORDON_HOME;

test("a workspace that is too full for a run's changes gets none, and all once there is room", async () => {
  const { disk, cordon, workspace } = await withSmall(project, FILES);
  const before = workspace();
  disk.fill(16);
  const stopped = await cordon("exec", ...BIG_CHANGE);
  expect(stopped).toMatchObject(FULL);
  const { run } = stopped.error.details;
  expect(stopped.error.fix).toContain(`cordon apply ${run}`);
  expect(workspace()).toEqual(before);

  disk.empty();
  expect(await cordon("apply", run)).toMatchObject({ code: 0, conflicts: [] });
  expect(workspace().big).toContain("y\n".repeat(50_000));
  expect(await cordon("undo", run)).toMatchObject({ code: 0 });
  expect(workspace()).toEqual(before);
});

test("however little room Cordon's folder has, a run says so and the workspace can be had back", async () => {
  const { disk, cordon, workspace, env } = await withSmall(cordonHome, {
    ...FILES,
    edited: "old".repeat(100_000),
  });
  const before = workspace();
  await cordon("exec", "--yes", "--", "true");
  const runs = disk.seen(join(env.CORDON_HOME, "runs"));
  for (const leftKb of [0, 40, 100, 200, 300, 400]) {
    disk.fill(leftKb);
    const stopped = await cordon("exec", "--yes", "--", "sh", "-c", `set -e; ${CHANGE}`);
    disk.empty();
    if (leftKb === 0 || !stopped.ok) expect(stopped, JSON.stringify([leftKb, stopped])).toMatchObject(FULL);
    for (const id of readdirSync(runs)) await cordon("undo", id);
    expect(workspace()).toEqual(before);
  }
  expect(await cordon("audit", "verify")).toMatchObject({ code: 0 });
});

test("a first start on a full disk says so, and leaves nothing in the way of the next", async () => {
  const { disk, cordon } = await withSmall(cordonHome);
  for (const leftKb of [0, 20, 100]) {
    disk.fill(leftKb);
    expect(await cordon("blackboard", "write", "k", "1")).toMatchObject(FULL);
  }
  disk.empty();
  expect(await cordon("blackboard", "write", "k", "1")).toMatchObject({ code: 0 });
});

test("a write that does not fit in the store fails, and the earlier value stays", async () => {
  const { disk, cordon } = await withSmall(cordonHome);
  await cordon("blackboard", "write", "k", "kept");
  for (const leftKb of [0, 60]) {
    disk.fill(leftKb);
    expect(await cordon("blackboard", "write", "k", "x".repeat(120_000))).toMatchObject(FULL);
  }
  disk.empty();
  expect(await cordon("blackboard", "read", "k")).toMatchObject({ value: "kept" });
  expect(await cordon("audit", "verify")).toMatchObject({ code: 0 });
});

test("an update that does not fit leaves a locked version, and goes through once there is room", async () => {
  const { disk, cordon, root, project: folder } = await withSmall(project);
  const publish = (number) =>
    writeTree(join(root, "one"), { "SKILL.md": skillMd("one"), "scripts/main.py": `print(${number})\n` });
  await cordon("add", publish(1), "--yes");
  publish(2);
  for (const leftKb of [0, 8, 12]) {
    disk.fill(leftKb);
    expect(await cordon("update", "--yes")).toMatchObject(FULL);
    expect(await cordon("verify")).toMatchObject({ code: 0, skills: [{ name: "one" }] });
  }
  disk.empty();
  expect(await cordon("update", "--yes")).toMatchObject({ code: 0 });
  expect(await cordon("run", "one", "--yes")).toMatchObject({ output: 2 });
  expect(existsSync(disk.seen(join(folder, ".agents/.cordon/pending")))).toBe(false);
});

test("a swarm that runs out of room says so, and goes on once there is some", async () => {
  const agents = ["a", "b"].map((name) => ({ name, skill: "double" }));
  const plan = JSON.stringify({ goal: "Test", strategy: "chain", input: { n: 1 }, retries: 0, agents });
  const { disk, cordon } = await withSmall(cordonHome, { ...DOUBLE, "plan.yaml": plan });
  const swarm = () => cordon("swarm", "run", "plan.yaml", "--yes");
  await swarm();
  for (const leftKb of [0, 200, 400]) {
    disk.fill(leftKb);
    const stopped = await swarm();
    if (leftKb === 0 || stopped.code !== 0)
      expect(stopped, JSON.stringify([leftKb, stopped])).toMatchObject(FULL);
    disk.empty();
    expect(await swarm()).toMatchObject({ verdict: "APPROVED", result: { n: 4 } });
  }
  expect(await cordon("audit", "verify")).toMatchObject({ code: 0 });
});

test.each([
  ["the project", project, [0, 4]],
  ["Cordon's folder", cordonHome, [0, 100, 220]],
])(
  "a proposal that does not fit in %s leaves a whole skill, and can be made again",
  async (_, folder, rooms) => {
    const { disk, cordon, project: root } = await withSmall(folder, installed());
    let before = (await cordon("run", "double")).output;
    for (const leftKb of rooms) {
      writeTree(
        disk.seen(root),
        under("draft", skillFiles({ code: `def main():\n    return ${100 + leftKb}\n` })),
      );
      disk.fill(leftKb);
      const stopped = await cordon("evolve", "propose", "draft");
      if (leftKb === 0 || stopped.code !== 0)
        expect(stopped, JSON.stringify([leftKb, stopped])).toMatchObject(FULL);
      disk.empty();
      await cordon("evolve", "check");
      const { output } = await cordon("run", "double");
      expect([before, 100 + leftKb]).toContain(output);
      if (output === before) {
        const { id, status } = await cordon("evolve", "propose", "draft");
        if (status === "waiting") await cordon("evolve", "approve", id);
      }
      before = 100 + leftKb;
    }
    expect(await cordon("run", "double")).toMatchObject({ output: before });
  },
);

test("the MCP server reports a full disk, and serves again once there is room", async () => {
  const user = await withSmall(cordonHome, DOUBLE);
  const { call } = await connect(user, { start: user.disk.inside(user.project, ["mcp", "--coordination"]) });
  await call("blackboard_write", { key: "k", value: "kept" });
  user.disk.fill();
  expect(await call("blackboard_write", { key: "k", value: "lost" })).toMatchObject({ error: FULL.error });
  expect(await call("double__main", { n: 2 })).toMatchObject({ error: FULL.error });
  user.disk.empty();
  expect(await call("blackboard_read", { key: "k" })).toMatchObject({ value: "kept" });
  expect(JSON.stringify(await call("double__main", { n: 2 }))).toContain('{"n":4}');
  expect(await user.cordon("audit", "verify")).toMatchObject({ code: 0 });
});

test("an archive that does not fit in the temporary folder is not called damaged", async () => {
  const user = await withSmall(({ root }) => join(root, "tmp"));
  const file = archive("one.zip", [{ name: "SKILL.md", text: skillMd("one") }]);
  user.disk.fill();
  const env = { ...user.env, TMPDIR: join(user.root, "tmp") };
  expect(await user.disk.cli({ ...user, env }, "add", file, "--yes")).toMatchObject(FULL);
});

test("a read-only home is named with the way out, which works", async () => {
  const user = await withSmall(({ home }) => home, { "one/SKILL.md": skillMd("one") });
  const { CORDON_HOME: _, ...env } = user.env;
  const atHome = (...args) => user.disk.cli({ ...user, env }, ...args);
  const refusal = {
    code: 1,
    error: {
      code: "STORE_UNUSABLE",
      message: expect.stringMatching(/read-only/),
      fix: expect.stringContaining("CORDON_HOME"),
    },
  };
  user.disk.remount("ro");
  expect(await atHome("list")).toMatchObject(refusal);
  user.disk.remount("rw");
  await atHome("blackboard", "write", "k", "kept");
  user.disk.remount("ro");
  expect(await atHome("list")).toMatchObject({ skills: [] });
  expect(await atHome("exec", "--yes", "--", "touch", "ran")).toMatchObject(refusal);
  for (const args of AGENT_COMMANDS) expect(await atHome(...args), args[0]).toMatchObject(refusal);
  expect(user.workspace().ran).toBeUndefined();

  expect(await user.cordon("exec", "--yes", "--", "touch", "ran")).toMatchObject({ ok: true });
  expect(await user.cordon("add", "./one", "--yes", "--global")).toMatchObject({
    error: {
      message: expect.stringMatching(/read-only file system.*home/),
      fix: expect.stringContaining("write there"),
    },
  });
  user.disk.remount("rw");
  expect(await atHome("blackboard", "read", "k")).toMatchObject({ value: "kept" });
});
