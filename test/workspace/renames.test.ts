// Renaming a folder in an overlay, which the kernel refuses until process 1 has replaced the folder.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, plainSkill } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { filesOf, gitUser, host, inside, outside } from "./tools.js";

const inOverlay = (files) => gitUser(files, { CORDON_WORKSPACE_MODE: "overlay" });
const rename = (from, to) => `python3 -c 'import os; os.rename("${from}", "${to}")'`;

test("a skill's script renames a folder with git mv and commits, from a subfolder, as the user", async () => {
  const script = 'git mv old new\ngit add -A\ngit commit -qm "Rename"\n';
  const user = inOverlay({ ...plainSkill("kit", { "move.sh": script }), "app/old/deep/a.txt": "a" });
  writeTree(user.home, {
    ".gitconfig": "[user]\nname = Sam\nemail = sam@a.invalid\n",
    ".config/git/ignore": "*.log\n",
  });
  host(user, "git init -q; git add -A; git commit -qm one; echo x >app/old/run.log");
  const start = filesOf(user.project);
  const words = ["exec", "kit", "--yes", "--json", "--allow", "execute=git", "--", "sh", "-e", "move.sh"];
  const { json: run } = await cli({ ...user, project: join(user.project, "app") }, words);
  expect(run, run.stderr).toMatchObject({ ok: true, held: [], denials: [] });
  expect(host(user, "git show --name-status --format='%an %ae'; git status -s; ls app app/new")).toBe(
    "Sam sam@a.invalid\n\nR100\tapp/old/deep/a.txt\tapp/new/deep/a.txt\napp:\nnew\n\napp/new:\ndeep\nrun.log\n",
  );
  expect((await cli(user, ["undo", run.id])).code).toBe(0);
  expect(filesOf(user.project)).toEqual(start);
});

test("a renamed folder keeps its modes, times, attributes and links", async () => {
  const user = inOverlay({ "old/a": "a", "old/shut/b": "b", "old/1": "digit" });
  const describe = (folder) => `cd ${folder}; find . -printf '%p %m %T@ %y %l\\n' | sort; stat -c %h a
    python3 -c 'import os; print(os.getxattr("shut", "user.note"))'`;
  const before = host(
    user,
    `mkdir old/empty; ln old/a old/twin; ln -s a old/link
    python3 -c 'import os; os.setxattr("old/shut", "user.note", b"7")'; chmod 555 old/shut; chmod 750 old
    ${describe("old")}`,
  );
  const run = await inside(user, rename("old", "new"));
  expect(run, run.stderr).toMatchObject({ ok: true, held: [] });
  expect(host(user, describe("new"))).toBe(before);
  expect(host(user, "ls -A; chmod 755 new/shut")).toBe(".agents\nnew\n");
});

test.each([
  ["onto a folder that is not empty", "full"],
  ["onto a file", "full/b"],
  ["into itself", "app/inner"],
  ["into a folder that is not there", "none/app"],
  ["out of the workspace", "/tmp/app"],
])("a rename %s fails, and changes nothing", async (_, to) => {
  const user = inOverlay({ "app/a": "a", "app/.env": "KEY=DECOY", "full/b": "b" });
  expect(await inside(user, rename("app", to))).toMatchObject({ exitCode: 1, changes: [], held: [] });
});

test("a rename shows no hidden file, which moves with its folder", async () => {
  const user = inOverlay({ "app/a": "a", "app/.env": "KEY=DECOY" });
  const run = await inside(user, `${rename("app", "new")}; grep -r DECOY . || true`);
  expect(run).toMatchObject({ ok: true, stdout: "" });
  expect(host(user, "grep -r DECOY .")).toBe("./new/.env:KEY=DECOY\n");
});

test.each([
  ["into a protected name", "plain", ".vscode"],
  ["out of one", ".claude", "other"],
])("a rename %s is held back, where outside it is done", async (_, from, to) => {
  const user = inOverlay({ "plain/tasks.json": "{}", ".claude/settings.json": "[]" });
  const start = filesOf(user.project);
  const run = await inside(user, rename(from, to));
  expect(run).toMatchObject({ exitCode: 0, ok: false, error: { code: "PROTECTED_PATH" } });
  expect(existsSync(join(user.project, ".vscode"))).toBe(false);
  expect(filesOf(user.project)).toMatchObject(start);
  expect(outside(user, `rm -rf ${to}; ${rename(from, to)}`).status).toBe(0);
});

test("a folder that cannot be moved whole is put back as it was", async () => {
  const names = ["a", "deep/b", "deep/er/c", "z/d"];
  const user = inOverlay(Object.fromEntries(names.map((name) => [`app/${name}`, name])));
  // This path fits under the folder's own name, and is too long under the spare name that it is first moved to.
  const room = 4090 - join(user.project, "app/deep").length;
  const long = Array.from({ length: room }, (_, at) => (at % 200 === 0 && at < room - 1 ? "/" : "x")).join(
    "",
  );
  host(user, `mkdir -p app/deep${long}`);
  const start = filesOf(user.project);
  const run = await inside(
    user,
    `${rename("app", "new")} || true; ls -A; cat ${names.map((name) => `app/${name}`).join(" ")}`,
  );
  expect(run.stderr).toContain("Invalid cross-device link");
  expect(run.stdout).toBe(`.agents\napp\n${names.join("")}`);
  expect(filesOf(user.project)).toEqual(start);
  expect(readFileSync(join(user.project, "app/a"), "utf8")).toBe("a");
});
