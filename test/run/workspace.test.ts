import { execFileSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { modeVariables, WORKSPACE_MODES } from "../sandbox/harness.js";
import { openFor, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const FILES = {
  "keep.txt": "keep",
  "edit.txt": "old",
  "gone.txt": "gone",
  "dir/a.txt": "a",
  "dir/sub/b.txt": "b",
};
const EDITS = "printf new > edit.txt; rm gone.txt; mkdir 'né w'; printf made > 'né w/made.txt'";

/** Every entry under a folder, with each file's content. */
function treeOf(root) {
  const contentOf = (file) => (lstatSync(file).isFile() ? readFileSync(file, "utf8") : null);
  return Object.fromEntries(
    readdirSync(root, { recursive: true }).map((path) => [path, contentOf(join(root, path))]),
  );
}

describe.each(WORKSPACE_MODES)("with %s", (mode) => {
  async function setUp(variables = {}) {
    const user = scratchUser(FILES, variables);
    Object.assign(user.env, modeVariables(user, mode));
    const cordon = await openFor(user, { yes: true });
    const sh = (script, options) => cordon.exec({ command: ["sh", "-c", script], ...options });
    const read = (path) => readFileSync(join(user.project, path), "utf8");
    return { ...user, cordon, sh, read, before: treeOf(user.project) };
  }

  test("changes are applied and listed, and undo reverts them", async () => {
    const { cordon, sh, project, before } = await setUp();
    const receipt = await sh(EDITS);
    const help = () =>
      execFileSync(process.env.CORDON_BUBBLEWRAP ?? "bwrap", ["--help"], { encoding: "utf8" });
    const tooOld = mode === "overlay" && !help().includes("--overlay");
    expect(receipt.sandbox.workspace).toBe(tooOld ? "premounted overlay" : mode);
    expect(receipt.changes.toSorted((a, b) => a.path.localeCompare(b.path))).toEqual([
      { path: "edit.txt", kind: "modified" },
      { path: "gone.txt", kind: "deleted" },
      { path: "né w/made.txt", kind: "added" },
    ]);
    const { "gone.txt": _, ...rest } = before;
    expect(treeOf(project)).toEqual({ ...rest, "edit.txt": "new", "né w": null, "né w/made.txt": "made" });
    await cordon.undo();
    expect(treeOf(project)).toEqual(before);
    await expect(cordon.undo()).rejects.toMatchObject({ code: "NOT_FOUND" });
  });

  test("a dry run changes nothing until it is applied", async () => {
    const { cordon, sh, project, before, read } = await setUp();
    const { id, applied, changes } = await sh(EDITS, { dryRun: true });
    expect([applied, changes.length]).toEqual([false, 3]);
    expect(treeOf(project)).toEqual(before);
    expect((await cordon.apply(id)).changes).toEqual(changes);
    expect(read("edit.txt")).toBe("new");
  });

  test("a run that changes nothing leaves nothing, in the project or in Cordon's folder", async () => {
    const { cordon, sh, project, before, env } = await setUp();
    expect((await sh("cat keep.txt; echo x > t; rm t")).changes).toEqual([]);
    await cordon.close();
    expect(treeOf(project)).toEqual(before);
    expect(readdirSync(join(env.CORDON_HOME, "runs"))).toEqual([]);
  });

  test.each([
    ["moves a folder", "mv dir moved", { "moved/sub/b.txt": "b" }, ["dir"]],
    [
      "replaces a folder",
      "rm -r dir; mkdir dir; printf c > dir/c.txt",
      { "dir/c.txt": "c" },
      ["dir/a.txt", "dir/sub"],
    ],
    ["turns a folder into a file", "rm -r dir; printf f > dir", { dir: "f" }, ["dir/a.txt"]],
    [
      "turns a file into a folder",
      "rm edit.txt; mkdir edit.txt; printf f > edit.txt/f",
      { "edit.txt/f": "f" },
      [],
    ],
    ["locks what it wrote", "mkdir d; printf f > d/f; chmod 0 d/f d", { "d/f": "f" }, []],
    ["leaves a FIFO", "mkfifo pipe", {}, ["pipe"]],
  ])("a run that %s is applied and undone whole", async (_, script, present, absent) => {
    const { cordon, sh, project, before } = await setUp();
    const { id, ok } = await sh(`${script}; echo > marker`);
    expect(ok).toBe(true);
    const after = treeOf(project);
    expect(after).toMatchObject(present);
    expect(absent.filter((path) => path in after)).toEqual([]);
    expect((await cordon.undo(id)).conflicts).toEqual([]);
    expect(treeOf(project)).toEqual(before);
  });

  test("an edited script stays executable", async () => {
    const { sh, project } = await setUp();
    chmodSync(join(project, "edit.txt"), 0o750);
    await sh("echo more >> edit.txt");
    expect(lstatSync(join(project, "edit.txt")).mode & 0o777).toBe(0o750);
  });

  test.each([
    ["edited", "edit.txt", "printf theirs > edit.txt"],
    ["created", "new.txt", "printf theirs > new.txt"],
    ["edited, which the run removed,", "edit.txt", "rm edit.txt"],
  ])("a file that the user %s during the run is not overwritten", async (_, path, script) => {
    const { cordon, sh, project, read } = await setUp();
    const onOutput = () => writeFileSync(join(project, path), "mine");
    const { id, held, ok, applied, error } = await sh(`${script}; printf other > other.txt; echo now`, {
      onOutput,
    });
    expect([ok, applied, error.code]).toEqual([false, false, "CONFLICT"]);
    expect(held).toMatchObject([{ path, reason: "conflict" }]);
    expect([read(path), existsSync(join(project, "other.txt"))]).toEqual(["mine", false]);
    expect((await cordon.apply(id, { paths: [path] })).conflicts).toHaveLength(1);
    expect((await cordon.apply(id, { paths: [path], force: true })).changes).toHaveLength(2);
    await cordon.undo(id);
    expect(read(path)).toBe("mine");
  });

  test("neither apply nor undo overwrites a later edit", async () => {
    const { cordon, sh, project, read } = await setUp();
    const dry = await sh("echo dry > keep.txt", { dryRun: true });
    const real = await sh("echo real > edit.txt");
    writeTree(project, { "keep.txt": "mine", "edit.txt": "mine" });
    expect((await cordon.apply(dry.id)).conflicts).toMatchObject([{ path: "keep.txt" }]);
    expect((await cordon.undo(real.id)).conflicts).toMatchObject([{ path: "edit.txt" }]);
    expect([read("keep.txt"), read("edit.txt")]).toEqual(["mine", "mine"]);
  });

  test("a held change is accepted only by its path", async () => {
    const { cordon, sh, project } = await setUp();
    const { id, denials } = await sh(
      "mkdir -p .github/workflows; echo > .github/workflows/a.yml; echo > CLAUDE.md",
    );
    expect(denials).toContainEqual({
      kind: "write",
      target: "CLAUDE.md",
      fix: `cordon apply ${id} CLAUDE.md`,
    });
    expect((await cordon.apply(id)).changes).toEqual([]);
    await expect(cordon.apply(id, { paths: ["."] })).rejects.toMatchObject({ code: "NOT_FOUND" });
    expect(existsSync(join(project, ".github"))).toBe(false);
    await cordon.apply(id, { paths: [".github/workflows/a.yml"] });
    expect([".github/workflows/a.yml", "CLAUDE.md"].map((path) => existsSync(join(project, path)))).toEqual([
      true,
      false,
    ]);
  });

  test("what the host may later run is applied and called out", async () => {
    const { sh } = await setUp();
    const { changes } = await sh("echo > Makefile; echo > notes");
    expect(changes).toEqual([
      { path: "Makefile", kind: "added", review: true },
      { path: "notes", kind: "added" },
    ]);
  });

  test("--write and --read add host paths for one run", async () => {
    const { sh, root } = await setUp();
    const [from, to] = [writeTree(join(root, "from"), { f: "text" }), writeTree(join(root, "to"), {})];
    expect((await sh(`cp ${from}/f ${to}/f`, { read: [from], write: [to] })).changes).toEqual([
      { path: `${to}/f`, kind: "added" },
    ]);
    expect(readFileSync(`${to}/f`, "utf8")).toBe("text");
    expect((await sh(`echo > ${from}/f`, { read: [from] })).stderr).toMatch(/Read-only|not permitted/);
    expect((await sh(`cat ${from}/f`)).ok).toBe(false);
  });
});

test("a workspace over the copy limit is refused, with the setting to change", async () => {
  const variables = { CORDON_WORKSPACE_MODE: "copy", CORDON_COPY_LIMIT_MB: "1" };
  const cordon = await openFor(scratchUser({ big: "x".repeat(2 ** 21) }, variables), { yes: true });
  await expect(cordon.exec({ command: ["true"] })).rejects.toMatchObject({
    code: "LIMIT_EXCEEDED",
    fix: expect.stringContaining("copyLimitMb"),
  });
});

test.each(["home", "/"])("%s is never a workspace by default", async (folder) => {
  const user = scratchUser();
  const cordon = await openFor({ ...user, project: user[folder] ?? folder }, { yes: true });
  await expect(cordon.exec({ command: ["true"] })).rejects.toMatchObject({ code: "PROTECTED_PATH" });
});

test("undo gives a removed folder its mode back, whatever the umask", async () => {
  const user = scratchUser({ "shared/a": "a" });
  chmodSync(join(user.project, "shared"), 0o777);
  const cordon = await openFor(user, { yes: true });
  await cordon.exec({ command: ["rm", "-r", "shared"] });
  await cordon.undo();
  expect(statSync(join(user.project, "shared")).mode & 0o777).toBe(0o777);
});
