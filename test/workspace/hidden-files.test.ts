import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { modeVariables, WORKSPACE_MODES } from "../sandbox/harness.js";
import { cli } from "../support/cordon.js";
import { gitUser, host, inside, undo } from "./tools.js";

const PASSWORD = "https://me:DECOY@example.invalid/a.git";
const TOKEN = "registry=https://example.invalid/\n//example.invalid/:_authToken=DECOY\n";
const COMMIT = "git init -qb main; git add -A; git commit -qm one";

describe.each(WORKSPACE_MODES)("with %s", (mode) => {
  function arrange(files, script = COMMIT) {
    const user = gitUser({ "a.txt": "a\n", ...files });
    Object.assign(user.env, modeVariables(user, mode));
    host(user, script);
    return { ...user, read: (path) => readFileSync(join(user.project, path), "utf8") };
  }

  test.each([
    "git commit -qam two",
    "git add -A; git commit -qm two",
    "git stash -q; git stash pop -q; git commit -qam two",
  ])(
    "%s waits, and once applied leaves hidden files as they were committed, and the user's edits to them",
    async (command) => {
      const files = {
        ".env.example": "KEY=\n",
        ".env.test": "MODE=test\n",
        "app/prod.env": "KEY=\n",
        ".npmrc": "",
      };
      const user = arrange(
        files,
        `${COMMIT}; echo KEY=DECOY >app/prod.env; printf '${TOKEN}' >.npmrc; printf '${TOKEN}' >app/.npmrc`,
      );
      const run = await inside(user, `grep -rh DECOY . || true; echo b >>a.txt; ${command}`);
      expect(run, run.stderr).toMatchObject({ ok: false, applied: false, exitCode: 0, stdout: "", held: [] });
      expect(await cli(user, ["apply", run.id])).toMatchObject({ code: 0 });
      expect(host(user, "git show --format= --name-status")).toBe("M\ta.txt\n");
      expect(host(user, "git status -s")).toBe(" M .npmrc\n M app/prod.env\n?? app/.npmrc\n");
      expect(host(user, "git ls-files -t")).not.toMatch(/^S/m);
      expect([user.read("app/prod.env"), user.read(".npmrc")]).toEqual(["KEY=DECOY\n", TOKEN]);
    },
  );

  const EDITED = `${COMMIT}; echo KEY=DECOY >prod.env; echo b >>a.txt`;
  /** Runs each command of an error's fix. */
  async function followFix(user, { fix }) {
    for (const line of fix.replace(/ +#.*/, "").split(" && "))
      expect(await cli(user, line.split(" ").slice(1)), line).toMatchObject({ code: 0 });
  }

  test.each([
    "git commit -qam two",
    "git stash -q",
    "git reset -q --hard",
    "git checkout -q .",
    "sh save.sh",
  ])("%s fails while a hidden file has edits, and works after the fix", async (script) => {
    const user = arrange({ "prod.env": "KEY=\n", "save.sh": "git commit -qam two" }, EDITED);
    const run = await inside(user, script);
    expect(run).toMatchObject({
      ok: false,
      error: { message: expect.stringContaining("edits to prod.env") },
    });
    expect(host(user, "git status -s; git log --all --format=%s")).toBe(" M a.txt\n M prod.env\none\n");
    await followFix(user, run.error);
    expect(await inside(user, script)).toMatchObject({ ok: true });
    expect(host(user, "git status -s")).toBe("");
  });

  test.each(["git stash", "git add -A", "git reset --hard"])(
    "%s fails when only a hidden file has edits",
    async (script) => {
      const user = arrange({ "prod.env": "KEY=\n" }, `${COMMIT}; echo KEY=DECOY >prod.env`);
      expect(await inside(user, script)).toMatchObject({ ok: false, error: { code: "PROTECTED_PATH" } });
    },
  );

  test("git that only reads, or names other paths, is not disturbed by edits to a hidden file", async () => {
    const user = arrange({ "prod.env": "KEY=\n" }, EDITED);
    const script = `git status; git diff; git commit -qm 'fix: all.' a.txt; git checkout -qb other
echo c >c; git add c && git commit -qm three`;
    expect(await inside(user, script)).toMatchObject({ ok: true, warnings: [] });
    expect(host(user, "git status -s; git rev-list --count HEAD")).toBe(" M prod.env\n3\n");
  });

  test("only force overwrites a file that the run could not see", async () => {
    const user = arrange({ ".env": "KEY=DECOY", ".env.example": "KEY=" }, "true");
    const run = await inside(user, "cp -n .env.example .env", []);
    expect(run.error.message).toContain("could not see .env");
    expect(JSON.stringify([run.error, run.denials])).not.toContain("cordon apply");
    for (const word of [".env", "--all"]) expect((await cli(user, ["apply", run.id, word])).code).not.toBe(0);
    expect(user.read(".env")).toBe("KEY=DECOY");
    expect(await cli(user, ["apply", run.id, "--force", ".env"])).toMatchObject({ code: 0 });
    expect(user.read(".env")).toBe("KEY=");
  });

  test("the fix for an archive that lacks a hidden file leads to a whole one", async () => {
    const user = arrange({ "c/app.env": "KEY=DECOY", "c/b.env": "B=1", "c/main.js": "main" }, "true");
    const script = "tar czf c.tgz c && rm -rf c";
    const run = await inside(user, script, []);
    expect(JSON.stringify([run.error, run.denials])).not.toContain("cordon apply");
    await followFix(user, run.error);
    expect(await inside(user, script, [])).toMatchObject({ ok: true, warnings: [] });
    expect(host(user, "tar tzf c.tgz | sort")).toBe("c/\nc/app.env\nc/b.env\nc/main.js\n");
  });

  test("a copy of a folder with a hidden file gets a warning, and a copy into it none", async () => {
    const user = arrange({ "c/app.env": "KEY=DECOY" }, "true");
    expect((await inside(user, "cp -a c backup", [])).warnings).toEqual([
      expect.stringContaining('see "c/app.env"'),
    ]);
    expect((await inside(user, "cp a.txt c", [])).warnings).toEqual([]);
  });

  test("git works with a masked password, and its edits to the settings keep the real one", async () => {
    const user = arrange({}, `${COMMIT}; git remote add origin ${PASSWORD}`);
    const run = await inside(
      user,
      "git config user.name Other; git remote rename origin up; git remote get-url up; cat .git/config >copy",
    );
    expect(run).toMatchObject({
      ok: true,
      held: [],
      stdout: "https://me:cordon-hidden-1@example.invalid/a.git\n",
    });
    expect(host(user, "git remote get-url up; git config user.name")).toBe(`${PASSWORD}\nOther\n`);
    expect(user.read("copy")).not.toContain("DECOY");
    await undo(user, run);
    expect(host(user, "git remote get-url origin")).toBe(`${PASSWORD}\n`);
  });

  test.each([
    ["another host", "git remote add other $(git remote get-url origin | sed s/example/other/)"],
    ["a second name of the file", "git config user.name Other; ln .git/config copy"],
    ["a moved repository", "mkdir node_modules; mv .git node_modules/a"],
  ])("a masked password does not reach %s", async (_, script) => {
    const user = arrange({}, `${COMMIT}; git remote add origin ${PASSWORD}`);
    await inside(user, script);
    expect(host(user, "grep -r DECOY .")).toBe(`./.git/config:\turl = ${PASSWORD}\n`);
    expect(user.read(".git/config")).not.toContain("cordon-hidden");
  });

  const APP = { "app/main.js": "main\n", "app/.env": "KEY=DECOY\n", "app/.npmrc": TOKEN };

  test("hidden and masked files move with their folder, and back", async () => {
    const user = arrange(APP, "true");
    const run = await inside(user, "mv app source", []);
    expect(run).toMatchObject({ ok: true, held: [] });
    expect([user.read("source/.env"), user.read("source/.npmrc")]).toEqual([APP["app/.env"], TOKEN]);
    expect(existsSync(join(user.project, "app"))).toBe(false);
    await undo(user, run);
    expect([user.read("app/.env"), user.read("app/.npmrc")]).toEqual([APP["app/.env"], TOKEN]);
  });

  test.each([
    ["among packages", "mkdir node_modules; mv app node_modules/app", "app/.env"],
    ["out of the folder that marks it", "mv .aws plain", ".aws/credentials"],
  ])("a hidden file does not move %s", async (_, script, path) => {
    const user = arrange({ ...APP, ".aws/credentials": "DECOY", ".aws/notes": "notes" }, "true");
    const run = await inside(user, script, []);
    expect(run.held.map((change) => change.path)).toContain(path);
    expect(host(user, "grep -rl DECOY . | sort")).toBe("./.aws/credentials\n./app/.env\n./app/.npmrc\n");
  });

  test("a folder is emptied, and the removal of its hidden file waits", async () => {
    const user = arrange({ "dist/old.js": "old", "dist/.env": "KEY=DECOY" }, "true");
    const run = await inside(user, "rm -rf dist", []);
    expect(run.held).toContainEqual({ path: "dist/.env", kind: "deleted", reason: "hidden" });
    expect(host(user, "ls -A dist")).toBe(".env\n");
  });

  test("a run can make a file of a name that is kept for secrets", async () => {
    const user = arrange({}, "true");
    expect(await inside(user, "echo A=1 >.env.local; echo x >id_rsa; rm id_rsa", [])).toMatchObject({
      changes: [{ path: ".env.local", kind: "added" }],
      held: [],
    });
  });

  test("git works in a project that is a worktree of a repository elsewhere", async () => {
    const user = arrange(
      {},
      `${COMMIT}; mv .git ../main.git; git -C ../main.git config core.bare true
git -C ../main.git worktree add -q ../tree main; mv ../tree/.git .; git worktree repair 2>&1`,
    );
    const run = await inside(user, "echo b >>a.txt; git commit -qam two; touch ../main.git/hooks/pre-commit");
    expect(run.held, run.stderr).toMatchObject([{ path: expect.stringContaining("hooks/pre-commit") }]);
    expect(host(user, "git status -s; git log --format=%s")).toBe("two\none\n");
    await undo(user, run);
    expect(host(user, "git fsck --strict; git status -s; git log --format=%s")).toBe("one\n");
  });
});

test("a .git file does not bring a repository into view that does not name the project", async () => {
  const user = gitUser();
  host(user, "git init -q ../other; echo 'gitdir: ../other/.git' >.git");
  expect(await inside(user, "test -e ../other/.git/HEAD")).toMatchObject({ exitCode: 1 });
});
