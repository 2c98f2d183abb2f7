// Stored files that are damaged, or that a newer Cordon wrote. test/store/open.test.ts has those that fail on opening.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { expect, test } from "vitest";
import { openCordon } from "../../src/index.js";
import { cli, firstTimeUser, openFor, plainSkill } from "../support/cordon.js";
import { scratchFolder } from "../support/scratch.js";
import { treeState } from "../support/tree-state.js";
import { AGENT_COMMANDS } from "./agent-commands.js";

const PAGE_BYTES = 4096;
const RELEASED = readFileSync(join(import.meta.dirname, "../fixtures/format-1/state/cordon.db"));

test("whichever page of the store is lost, a call gives the right answer or says to restore it", async () => {
  const user = firstTimeUser();
  const answers = async (bytes) => {
    const cordon = await openCordon({
      project: user.project,
      env: user.env,
      home: scratchFolder({ "cordon.db": bytes }),
    });
    try {
      const log = await cordon.verifyAudit();
      await cordon.guard.budgetInit({ taskId: "t" });
      await cordon.blackboard.write({ key: "k", value: 1 });
      return log;
    } finally {
      await cordon.close();
    }
  };
  const whole = await answers(RELEASED);
  let refusals = 0;
  for (let start = 0; start < RELEASED.length; start += PAGE_BYTES) {
    const outcome = await answers(Buffer.from(RELEASED).fill(0, start, start + PAGE_BYTES)).catch(
      (error) => error,
    );
    if (outcome instanceof Error) {
      expect(outcome, outcome.message).toMatchObject({
        code: "STORE_UNUSABLE",
        fix: expect.stringContaining("backup"),
      });
      refusals++;
    } else expect(outcome).toEqual(whole);
  }
  expect(refusals).toBeGreaterThan(10);
});

test.each([
  ["newer", (file) => new DatabaseSync(file).exec("pragma user_version = 999"), /newer Cordon[\s\S]*Upgrade/],
  ["corrupt", (file) => writeFileSync(file, RELEASED.subarray(0, 9000)), /malformed[\s\S]*backup/],
])("with a %s store a command runs nothing, and leaves the file alone", async (_, damage, message) => {
  const user = firstTimeUser();
  const file = join(scratchFolder({ "cordon.db": "" }), "cordon.db");
  damage(file);
  const before = readFileSync(file);
  const env = { ...user.env, CORDON_HOME: join(file, "..") };
  for (const args of [["exec", "--yes", "--", "touch", "ran"], ...AGENT_COMMANDS]) {
    const { code, stdout, stderr } = await cli({ ...user, env }, args);
    expect([code, stdout, stderr], args[0]).toEqual([1, "", expect.stringMatching(message)]);
  }
  expect([readdirSync(user.project), readFileSync(file).equals(before)]).toEqual([[], true]);
});

async function afterRun() {
  const user = firstTimeUser({ notes: "old" });
  const cordon = await openFor(user, { yes: true });
  const { id } = await cordon.exec({ command: ["sh", "-c", "echo new > notes"] });
  const damage = (name, text) => writeFileSync(join(user.env.CORDON_HOME, "runs", id, name), text);
  return { cordon, damage, notes: () => readFileSync(join(user.project, "notes"), "utf8") };
}

test("a run's journal that is damaged or newer is named as such", async () => {
  const { cordon, damage } = await afterRun();
  for (const [text, cause] of [
    ["", /changes.json, is damaged/],
    ["null", /damaged/],
    ['{"format":3}', /newer/],
  ]) {
    damage("changes.json", text);
    await expect(cordon.undo()).rejects.toMatchObject({
      code: "STORE_UNUSABLE",
      message: expect.stringMatching(cause),
    });
  }
});

test("undo does not put a damaged copy in a file's place", async () => {
  const { cordon, damage, notes } = await afterRun();
  damage("before-0", "");
  expect([(await cordon.undo()).conflicts, notes()]).toMatchObject([[{ path: "notes" }], "new\n"]);
});

test("caches that a power cut emptied are made again", async () => {
  const user = firstTimeUser(plainSkill("one", { "scripts/main.py": "print(1)\n" }));
  const run = async () => (await cli(user, ["run", "one", "--yes", "--json"])).json;
  await run();
  const cached = Object.entries(treeState(user.env.CORDON_HOME)).filter(
    ([path, state]) => state.startsWith("file") && !path.startsWith("cordon.db"),
  );
  expect(cached.length).toBeGreaterThan(3);
  for (const [path] of cached) writeFileSync(join(user.env.CORDON_HOME, path), "");
  expect(await run()).toMatchObject({ ok: true, output: 1 });
});
