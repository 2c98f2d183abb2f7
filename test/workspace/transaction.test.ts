// A run's changes arrive whole or not at all, whatever else is going on in the project.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { describe, expect, onTestFinished, test } from "vitest";
import { KILLER } from "../faults/killing.js";
import { modeVariables, WORKSPACE_MODES } from "../sandbox/harness.js";
import { cli, openFor, scratchUser, withoutScan } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { treeState } from "../support/tree-state.js";

const GIT = "git -c user.name=Test -c user.email=test@example.invalid";

async function setUp(files, mode = "auto", variables = {}) {
  const user = withoutScan(scratchUser(files, variables));
  Object.assign(user.env, modeVariables(user, mode));
  const cordon = await openFor(user, { yes: true });
  const at = (path) => join(user.project, path);
  return {
    ...{ ...user, user, cordon, at },
    sh: (script, options) => cordon.exec({ command: ["sh", "-c", script], ...options }),
    outside: (script) =>
      execFileSync("sh", ["-c", script], { cwd: user.project, env: user.env, encoding: "utf8" }),
    read: (path) => fs.readFileSync(at(path), "utf8"),
    names: (path = ".") => fs.readdirSync(at(path)).sort(),
    /** Runs the command that an error suggests. */
    follow: ({ fix }) => cli(user, fix.replace(/ +#.*/, "").split(" ").slice(1)),
  };
}

/** A program that keeps `app.db` open, and answers each statement with its rows. */
function openDatabase(project, journalMode) {
  const script = `import sqlite3, sys
db = sqlite3.connect("app.db", isolation_level=None)
for line in sys.stdin: print(db.execute(line).fetchall(), flush=True)`;
  const child = spawn("python3", ["-c", script], { cwd: project });
  onTestFinished(() => void child.kill("SIGKILL"));
  const answers = createInterface(child.stdout)[Symbol.asyncIterator]();
  const ask = (sql) => child.stdin.write(`${sql}\n`) && answers.next();
  const close = () => child.stdin.end() && once(child, "close");
  return ask(`pragma journal_mode=${journalMode}`)
    .then(() => ask("create table t(n)"))
    .then(() => ask("insert into t values (1)"))
    .then(() => ({ ask, close }));
}
const sql = (statement) =>
  `python3 -c 'import sqlite3; db = sqlite3.connect("app.db"); print(db.execute("${statement}").fetchall()); db.commit(); db.close()'`;

describe.each(WORKSPACE_MODES.filter((mode) => mode !== "premounted overlay"))("with %s", (mode) => {
  test.each(["wal", "delete"])(
    "a query costs an open %s database none of its commits",
    async (journalMode) => {
      const { project, sh, outside } = await setUp({}, mode);
      const program = await openDatabase(project, journalMode);
      expect(await sh(sql("select n from t"))).toMatchObject({ ok: true, stdout: "[(1,)]\n", changes: [] });
      await program.ask("insert into t values (2)");
      await program.close();
      expect(outside(sql("select n from t"))).toBe("[(1,), (2,)]\n");
    },
  );

  test("a write to an open database waits until it is closed", async () => {
    const { project, sh, outside, follow } = await setUp({}, mode);
    const program = await openDatabase(project, "delete");
    const { error } = await sh(sql("insert into t values (3)"));
    expect(error).toMatchObject({ code: "CONFLICT", message: expect.stringContaining("another program") });
    expect((await follow(error)).code).toBe(1);
    await program.close();
    expect((await follow(error)).code).toBe(0);
    expect(outside(sql("select n from t"))).toBe("[(1,), (3,)]\n");
  });

  test("a database is not replaced once its log has a later commit", async () => {
    const { project, cordon, sh, outside } = await setUp({}, mode);
    const program = await openDatabase(project, "wal");
    const { id, ok } = await sh(sql("insert into t values (3)"));
    await program.ask("insert into t values (2)");
    await program.close();
    expect([ok, (await cordon.apply(id)).changes]).toEqual([false, []]);
    expect(outside(sql("select n from t"))).toBe("[(1,), (2,)]\n");
  });

  test("a file that another program is writing is not replaced, even by force", async () => {
    const { cordon, sh, at, read, names, follow } = await setUp({ log: "one\n" }, mode);
    const writer = fs.openSync(at("log"), "a");
    const { id, held, error } = await sh("echo two >> log; echo > other");
    expect(held).toMatchObject([{ path: "log", reason: "busy" }]);
    expect((await cordon.apply(id, { force: true })).changes).toEqual([]);
    expect([read("log"), names()]).toEqual(["one\n", ["log"]]);
    fs.closeSync(writer);
    expect((await follow(error)).code).toBe(0);
    expect([read("log"), names()]).toEqual(["one\ntwo\n", ["log", "other"]]);
  });

  test.each([
    ["moved", "mv notes.md AGENTS.md"],
    ["moved and edited", "mv notes.md AGENTS.md; echo more >> AGENTS.md"],
  ])("a file that is %s to a protected name keeps its old one until that is accepted", async (_, script) => {
    const { sh, names, follow } = await setUp({ "notes.md": "Some notes\n" }, mode);
    const { ok, error } = await sh(`${script}; echo > other`);
    expect([ok, error.code, names()]).toEqual([false, "PROTECTED_PATH", ["notes.md", "other"]]);
    expect((await follow(error)).code).toBe(0);
    expect(names()).toEqual(["AGENTS.md", "other"]);
  });

  test("a folder keeps its files while the link that replaces it is held back", async () => {
    const { sh, names } = await setUp({ "dir/a": "a", "dir/b": "b" }, mode);
    const { changes, held } = await sh("rm -r dir; ln -s .. dir");
    expect([changes, held.length, names("dir")]).toEqual([[], 3, ["a", "b"]]);
  });

  test.each(["notes", "folder/notes"])(
    "%s, deleted by the user during the run, stays deleted",
    async (path) => {
      const { cordon, sh, at, read } = await setUp({ [path]: "old\n" }, mode);
      const onOutput = () => fs.rmSync(at(path));
      const { id, ok } = await sh(`echo new >> ${path}; echo > other; echo now`, { onOutput });
      expect([ok, fs.existsSync(at(path))]).toEqual([false, false]);
      await cordon.apply(id, { skipConflicts: true });
      expect([read("other"), fs.existsSync(at(path))]).toEqual(["\n", false]);
      await cordon.apply(id, { force: true });
      expect(read(path)).toBe("old\nnew\n");
    },
  );

  test("a rename that changes only the case is applied and undone", async () => {
    const files = { "a.md": "a", "b.md": "b", "dir/kept": "k", "dir/gone": "g", "dir/inner": "i" };
    const { cordon, project, sh, names, read } = await setUp(files, mode);
    const before = treeState(project);
    const script =
      "mv a.md A.md; mv b.md B.md; printf 2 >> B.md; mv dir x; mv x Dir; rm Dir/gone; mv Dir/inner Dir/Inner";
    expect((await sh(script)).error).toBeUndefined();
    expect([names(), names("Dir"), read("B.md")]).toEqual([["A.md", "B.md", "Dir"], ["Inner", "kept"], "b2"]);
    await cordon.undo();
    expect(treeState(project)).toEqual(before);
  });

  test("a run that commits is undone only while no later commit rests on it", async () => {
    const { cordon, sh, outside } = await setUp({ a: "a" }, mode);
    outside(`git init -q; git add .; ${GIT} commit -qm first`);
    const { id, error } = await sh(`echo b > b; git add b; ${GIT} commit -qm second`, {
      allow: ["execute=git"],
    });
    expect(error).toBeUndefined();
    const history = () => outside("git fsck --strict >&2 && git status --short && git log --all --format=%s");
    expect((await cordon.undo(id)).conflicts).toEqual([]);
    expect(history()).toBe("first\n");
    await cordon.redo(id);

    // The later commit is on another branch, so no file that the run wrote has changed.
    outside(`git branch later $(${GIT} commit-tree -p HEAD -m third HEAD^{tree})`);
    for (const force of [false, true]) expect((await cordon.undo(id, { force })).changes).toEqual([]);
    expect(history().split("\n").sort()).toEqual(["", "first", "second", "third"]);
  });

  test("of 30 runs that add to one file at once, each that succeeds is in it, and each other is kept", async () => {
    const { user, cordon, sh, read } = await setUp({ list: "" }, mode);
    await sh("true");
    const runs = await Promise.all(
      Array.from({ length: 30 }, (_, n) =>
        cli(user, ["exec", "--yes", "--json", "--", "sh", "-c", `echo ${n} >> list`]),
      ),
    );
    const succeeded = runs.flatMap(({ code }, n) => (code === 0 ? String(n) : []));
    expect(succeeded.length).toBeGreaterThan(0);
    expect(read("list").trim().split("\n").sort()).toEqual(succeeded.sort());
    for (const [n, { code, json }] of runs.entries()) {
      if (code === 0) continue;
      expect(json).toMatchObject({ ok: false, applied: false, error: { code: "CONFLICT" } });
      await cordon.apply(json.id, { force: true });
      expect(read("list").trim().split("\n").at(-1)).toBe(String(n));
    }
  }, 300_000);
});

test("runs that write different files at once are all applied", async () => {
  const { sh, names } = await setUp({});
  const receipts = await Promise.all([..."abcdefgh"].map((name) => sh(`mkdir -p out; echo > out/${name}`)));
  expect([receipts.flatMap(({ error }) => error ?? []), names("out").join("")]).toEqual([[], "abcdefgh"]);
});

test("an undo that meets a later edit changes nothing, and a forced one can be taken back", async () => {
  const { user, cordon, project, sh, read, follow } = await setUp({ a: "old", b: "old" });
  await sh("printf new > a; printf new > b");
  writeTree(project, { b: "mine" });
  const { code, json } = await cli(user, ["undo", "--json"]);
  expect([code, json.error.message, read("a")]).toEqual([1, expect.stringContaining("b was changed"), "new"]);
  expect([(await follow(json.error)).code, read("a"), read("b")]).toEqual([0, "old", "old"]);
  await cordon.redo();
  expect([read("a"), read("b")]).toEqual(["new", "mine"]);
});

test("a file that the user deletes after a kill is not brought back by the recovery", async () => {
  const { user, sh, at, names, read } = await setUp({ a: "old", b: "old" });
  const { id } = await sh("printf new > a; printf new > b", { dryRun: true });
  const env = { ...user.env, NODE_OPTIONS: KILLER, KILL_IN: "/new-\\d+,.*/project/b$", KILL_AT: "1" };
  await cli({ ...user, env }, ["apply", id]);
  expect([read("a"), read("b")]).toEqual(["new", "old"]);
  fs.rmSync(at("b"));
  await cli(user, ["list"]);
  expect([names(), read("a")]).toEqual([["a"], "old"]);
});

test("a large change is applied by another process, and its death leaves no half", async () => {
  const { user, sh, names, follow } = await setUp({});
  const { id } = await sh("for n in $(seq 300); do echo $n > $n.txt; done", { dryRun: true });
  const killer = `process.env.KILL_IN = "/project/150.txt$"; process.env.KILL_AT = "1";
    const once = ${JSON.stringify(join(user.root, "killed"))};
    if (process.send && !require("fs").existsSync(once)) {
      require("fs").mkdirSync(once);
      require(${KILLER.replace("--require ", "")});
    }`;
  const env = {
    ...user.env,
    NODE_OPTIONS: `--require ${join(writeTree(user.root, { "k.cjs": killer }), "k.cjs")}`,
  };
  const { code, json } = await cli({ ...user, env }, ["apply", id, "--json"]);
  expect([code, json.error.message]).toEqual([1, expect.stringContaining("SIGKILL")]);
  expect(names()).toHaveLength(300);
  expect((await follow(json.error)).code).toBe(0);
});

test("work that cannot be read is kept, and the run says where", async () => {
  const { sh, names } = await setUp({});
  const deep = `import os\nfor _ in range(30): os.mkdir("d" * 200); os.chdir("d" * 200)`;
  const { ok, error } = await sh(`echo work > result; python3 -c '${deep}'`);
  expect([ok, names()]).toEqual([false, []]);
  expect(fs.readFileSync(join(/kept in (\S+)\.$/.exec(error.message)[1], "result"), "utf8")).toBe("work\n");
});

test("past undoLimitMb the oldest runs are forgotten, and work that waits is not", async () => {
  const big = "x".repeat(700_000);
  const { cordon, user, sh } = await setUp({ a: big, b: big }, "auto", { CORDON_UNDO_LIMIT_MB: "1" });
  const waiting = await sh("echo > c", { dryRun: true });
  const [first, second] = [await sh("rm a"), await sh("rm b")];
  await cordon.close();
  const later = await openFor(user);
  await expect(later.undo(first.id)).rejects.toMatchObject({ code: "NOT_FOUND" });
  for (const result of [await later.undo(second.id), await later.apply(waiting.id)])
    expect(result.changes).toHaveLength(1);
});

test("clean frees what undo stores, and removes work that waits only when told to", async () => {
  const { user, sh } = await setUp({ a: "a" });
  const [done, waiting] = [await sh("rm a"), await sh("echo > c", { dryRun: true })];
  expect((await cli(user, ["clean", "--json"])).json).toMatchObject({
    removed: [done.id],
    waiting: [waiting.id],
  });
  expect((await cli(user, ["clean", "--waiting", "--json"])).json.removed).toEqual([waiting.id]);
  expect(fs.readdirSync(join(user.env.CORDON_HOME, "runs"))).toEqual([]);
});
