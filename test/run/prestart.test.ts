import { randomUUID } from "node:crypto";
import {
  appendFileSync,
  chmodSync,
  cpSync,
  existsSync,
  linkSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { describe, expect, test } from "vitest";
import { modeVariables } from "../sandbox/harness.js";
import { cli, openFor, plainSkill, scratchUser, withoutScan } from "../support/cordon.js";
import { processesWith } from "../support/processes.js";
import { writeTree } from "../support/scratch.js";

const SKILL = ".agents/skills/s";

/** A trusted skill that has run twice, so that a sandbox waits for its next command. */
async function setUp({ files, mode = "auto", variables } = {}) {
  const user = withoutScan(
    scratchUser({ ...plainSkill("s", { "job.sh": "echo one" }), ...files }, variables),
  );
  Object.assign(user.env, modeVariables(user, mode));
  const runs = join(user.env.CORDON_HOME, "runs");
  const waiting = () => readdirSync(runs).filter((name) => name.endsWith("-next"));
  const cordon = await openFor(user);
  /** `wasAhead` tells whether the command's write landed in the layers of a sandbox that had been waiting. */
  async function exec(line, options) {
    const [mark, stdin] = [randomUUID(), new PassThrough()];
    let wasAhead = false;
    const receipt = await cordon.exec({
      skill: "s",
      command: ["sh", "-c", `: >"$SKILL_DIR/${mark}"; echo >&2; read _; rm "$SKILL_DIR/${mark}"; ${line}`],
      stdin,
      onOutput() {
        const layers = waiting().flatMap((name) => [0, 1].map((n) => `${runs}/${name}/layer-${n}-upper`));
        wasAhead ||= layers.some((layer) => existsSync(join(layer, mark)));
        if (stdin.writable) stdin.end("\n input");
      },
      ...options,
    });
    return { ...receipt, wasAhead };
  }
  await exec("", { yes: true });
  await exec("");
  if (variables === undefined) await expect.poll(waiting, { timeout: 30_000 }).toHaveLength(1);
  return { ...user, cordon, exec, runs, waiting, at: (path) => join(user.project, path) };
}

test.each(["overlay", "premounted overlay"])(
  "with the mode %s, a sandbox that waited sees the project as it is now, and its changes can be undone",
  async (mode) => {
    const { exec, project, at, cordon } = await setUp({ mode, files: { old: "old", gone: "" } });
    writeTree(project, { old: "edited", added: "added" });
    rmSync(at("gone"));
    utimesSync(project, 1_000, 1_000);
    const receipt = await exec("stat -c %Y .; ls; cat old added - | tee made; rm added");
    expect(receipt).toMatchObject({
      ok: true,
      wasAhead: true,
      stdout: "1000\nadded\nold\neditedadded input",
    });
    expect([readFileSync(at("made"), "utf8"), existsSync(at("added"))]).toEqual(["editedadded input", false]);
    await cordon.undo(receipt.id);
    expect([existsSync(at("made")), existsSync(at("added"))]).toEqual([false, true]);
  },
);

describe("a sandbox that waits lets no change through", () => {
  test("a changed skill is asked about again, and then runs its new code", async () => {
    const { exec, project } = await setUp();
    writeTree(project, { [`${SKILL}/job.sh`]: "echo two" });
    await expect(exec(`sh ${SKILL}/job.sh`)).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });
    expect(await exec(`sh ${SKILL}/job.sh`, { yes: true })).toMatchObject({
      stdout: "two\n",
      wasAhead: false,
    });
  });

  test("an approval that was taken back stops the next command", async () => {
    const user = await setUp();
    expect(await cli(user, ["revoke", "s"])).toMatchObject({ code: 0 });
    await expect(user.exec("")).rejects.toMatchObject({ code: "APPROVAL_REQUIRED" });
  });

  test("a permission for one run is not in the next, and a lower limit holds", async () => {
    const { exec, root, home } = await setUp();
    const shared = writeTree(join(root, "shared"), { file: "DECOY" });
    for (const _ of [1, 2])
      expect((await exec(`cat ${shared}/file`, { read: [shared], yes: true })).stdout).toBe("DECOY");
    await expect.poll(() => processesWith(shared), { timeout: 30_000 }).not.toEqual([]);
    expect((await exec(`cat ${shared}/file`)).stdout).toBe("");
    appendFileSync(join(home, ".config/cordon/cordon.yaml"), "\nlimits: {fileMb: 1}\n");
    expect(await exec("head -c 2000000 /dev/zero >large")).toMatchObject({ ok: false, wasAhead: false });
  });

  test.each([
    ["appears", (at) => writeFileSync(at("deep/.env"), "DECOY")],
    [
      "is saved by rename",
      (at) => {
        writeFileSync(at("saved"), "DECOY");
        renameSync(at("saved"), at(".env"));
      },
    ],
    [
      "is unlinked and linked again",
      (at) => {
        linkSync(at(".env"), at("kept"));
        rmSync(at(".env"));
        renameSync(at("kept"), at(".env"));
      },
    ],
  ])("a secret that %s in a readable folder stays hidden", async (_, change) => {
    const { exec, root, runs } = await setUp();
    const shared = writeTree(join(root, "shared"), { ".env": "DECOY", "deep/plain": "plain" });
    const at = (path) => join(shared, path);
    const readAll = () => exec(`cd ${shared}; cat deep/plain .env deep/.env`, { read: [shared], yes: true });
    const hasMounts = () => processesWith(`${runs}/`).some((pid) => isCovering(pid, at(".env")));
    // The control: with no change, a sandbox that waited serves this command.
    await expect.poll(async () => (await readAll()).wasAhead, { timeout: 30_000 }).toBe(true);
    await expect.poll(hasMounts, { timeout: 30_000 }).toBe(true);
    change(at);
    expect(await readAll()).toMatchObject({ stdout: "plain", wasAhead: false });
  });

  test("a project that was replaced, or whose mode changed, is the one that the command gets", async () => {
    const { exec, project, at, waiting } = await setUp({ files: { file: "old" } });
    renameSync(project, `${project}.old`);
    cpSync(`${project}.old`, project, { recursive: true });
    writeTree(project, { file: "new" });
    expect(await exec("cat file")).toMatchObject({ stdout: "new", wasAhead: false });
    await exec("");
    await expect.poll(waiting, { timeout: 30_000 }).toHaveLength(2);
    chmodSync(project, 0o750);
    expect(await exec("stat -c %a .; : >made")).toMatchObject({ stdout: "750\n", wasAhead: false });
    expect([existsSync(at("made")), statSync(project).mode & 0o777]).toEqual([true, 0o750]);
  });
});

/** Whether the bubblewrap with this id has a child whose mounts cover `path`. */
function isCovering(pid, path) {
  try {
    const child = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim();
    return readFileSync(`/proc/${child}/mountinfo`, "utf8").includes(` ${path} `);
  } catch {
    return false;
  }
}

test("a sandbox that died while it waited is replaced, and closing leaves nothing", async () => {
  const { exec, cordon, runs, waiting } = await setUp();
  const [first] = waiting();
  await expect.poll(() => processesWith(`${runs}/${first}`).length, { timeout: 30_000 }).toBeGreaterThan(0);
  process.kill(-Math.min(...processesWith(`${runs}/${first}`).map(Number)), "SIGKILL");
  await expect.poll(waiting, { timeout: 30_000 }).toEqual([]);
  expect(await exec("echo done")).toMatchObject({ ok: true, stdout: "done\n", wasAhead: false });
  await expect.poll(waiting, { timeout: 30_000 }).toHaveLength(1);
  await cordon.close();
  expect([waiting(), processesWith(`${runs}/`)]).toEqual([[], []]);
});

test("it makes way for a command that needs the skill's home to be laid out differently", async () => {
  const user = await setUp();
  await user.exec("echo kept >~/note");
  await expect.poll(user.waiting, { timeout: 30_000 }).not.toEqual([]);
  const shared = writeTree(join(user.home, "shared"), { file: "shared" });
  const { stdout } = await user.exec("cat ~/note ~/shared/file", { read: [shared], yes: true });
  expect(stdout).toBe("kept\nshared");
});

test("it leaves no trace of a shared path in the home of a later command", async () => {
  const { exec, home } = await setUp();
  const read = [writeTree(join(home, "out"), { file: "shared" })];
  await expect
    .poll(async () => (await exec("", { read, yes: true })).wasAhead, { timeout: 30_000 })
    .toBe(true);
  await expect.poll(() => processesWith(read[0]), { timeout: 30_000 }).not.toEqual([]);
  expect((await exec("mkdir ~/out && echo own >~/out/file && cat ~/out/file")).stdout).toBe("own\n");
  // The folder that the waiting sandbox had mounted over has been replaced.
  expect(await exec("cat ~/out/file", { read, yes: true })).toMatchObject({
    stdout: "shared",
    wasAhead: false,
  });
});

test("with warmSandboxes at 0, none is started ahead", async () => {
  const { exec, runs } = await setUp({ variables: { CORDON_WARM_SANDBOXES: "0" } });
  await expect.poll(() => processesWith(`${runs}/`), { timeout: 30_000 }).toEqual([]);
  expect(await exec("")).toMatchObject({ ok: true, wasAhead: false });
});
