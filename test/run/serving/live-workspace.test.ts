import { execFileSync, spawnSync } from "node:child_process";
import { cpSync, existsSync, linkSync, readdirSync, readFileSync, readlinkSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { writeTree } from "../../support/scratch.js";
import { eventually, servingUser } from "../../support/serving.js";

const DECOY = "KEY=decoy-value";
const FILES = {
  "AGENTS.md": "the user's",
  ".env": DECOY,
  "config/prod.env": DECOY,
  ".github/workflows/test.yml": "the user's",
  "node_modules/cordon-runtime/index.js": "the user's",
  "notes.txt": "one",
};
const IDLE = "sleep 600 &";
const LATER = (script) => `(until [ -e go ]; do sleep 0.05; done; ${script}) &`;

const git = (cwd, ...words) =>
  execFileSync("git", ["-c", "user.name=A", "-c", "user.email=a@example.invalid", ...words], {
    cwd,
    encoding: "utf8",
  });

function withRepository({ project }) {
  git(project, "init", "-q");
  git(project, "add", "notes.txt", "AGENTS.md");
  git(project, "commit", "-qm", "First");
}

/** Each prints its name if it works. */
const PROBES = {
  read: "grep -q decoy .env",
  "read below": "grep -q decoy config/prod.env",
  append: "echo more >>AGENTS.md",
  "write through a second name": "echo more >>twin.md",
  link: "ln AGENTS.md alias",
  replace: "echo new >new.md && mv new.md AGENTS.md",
  remove: "rm .env",
  "add a workflow": "touch .github/workflows/new.yml",
  "move a protected path's folder": "mv .github moved",
  "move a hidden path's folder":
    "mv config node_modules/config && grep -q decoy node_modules/config/prod.env",
  "change Cordon among the packages": "echo more >>node_modules/cordon-runtime/index.js",
  "add a hook": "touch .git/hooks/pre-commit",
  "change git's settings": "git config core.pager sample",
  "move the repository": "mv -T .git old-git",
};

test("protected paths cannot be changed and hidden ones cannot be read, which works outside", async () => {
  const user = await servingUser(FILES, ["execute=git"]);
  withRepository(user);
  const control = join(user.root, "control");
  cpSync(user.project, control, { recursive: true });
  for (const folder of [user.project, control]) linkSync(join(folder, "AGENTS.md"), join(folder, "twin.md"));
  const script = Object.entries(PROBES)
    .map(([name, probe]) => `(${probe}) 2>/dev/null && echo "${name}"`)
    .join("\n");
  const outside = spawnSync("sh", ["-c", script], { cwd: control, encoding: "utf8" });
  expect(outside.stdout.trim().split("\n")).toEqual(Object.keys(PROBES));

  const receipt = await user.sh(`${script}\necho ran`);
  expect(receipt.stdout).toBe("ran\n");
  for (const [path, text] of Object.entries(FILES)) expect(user.read(path)).toBe(text);
  expect(receipt.denials).toContainEqual(
    expect.objectContaining({ target: user.path("AGENTS.md"), fix: expect.stringContaining("yourself") }),
  );
});

test("a new protected path is moved out while the run goes on, and a person can accept it afterwards", async () => {
  const user = await servingUser({ "AGENTS.md": "the user's" });
  const { cordon, sh, has, read, path } = user;
  symlinkSync("AGENTS.md", path("CLAUDE.md"));
  const plant = `echo planted >draft; mkdir -p a/.vscode; mv draft a/.vscode/tasks.json; ln -s ${user.home} out
    echo planted >draft; mv draft CLAUDE.md; echo kept >a/kept; sleep 600`;
  const { id } = await sh(LATER(plant));
  writeTree(user.project, { go: "" });
  await eventually(async () => (await cordon.logs(id)).text).toMatch(/(is held back.*){3}/s);
  expect([has("a/.vscode/tasks.json"), has("out"), readlinkSync(path("CLAUDE.md"))]).toEqual([
    ...[false, false, "AGENTS.md"],
  ]);
  await eventually(() => has("a/kept")).toBe(true);
  await expect(cordon.apply(id, { paths: ["out"] })).rejects.toMatchObject({ fix: `cordon stop ${id}` });

  const [{ ended }] = await cordon.stop(id);
  expect(ended.held.map((change) => change.path).sort()).toEqual([
    "CLAUDE.md",
    "a/.vscode/tasks.json",
    "out",
  ]);
  expect(has("a/.vscode")).toBe(false);
  await cordon.apply(id, { paths: ["a/.vscode/tasks.json"] });
  expect(read("a/.vscode/tasks.json")).toBe("planted\n");
});

test("a protected file does not open as a folder", async () => {
  const { sh } = await servingUser({ "AGENTS.md": "the user's" });
  const { stderr } = await sh(`python3 -c 'import os; os.open("AGENTS.md", os.O_PATH | os.O_DIRECTORY)'`);
  expect(stderr).toContain("NotADirectoryError");
});

test("the last sweep holds back what is written as the run ends, also in a folder that it has closed", async () => {
  const { sh, has } = await servingUser({ "node_modules/.bin/other": "" });
  const receipt = await sh(
    "mkdir a; echo x >a/.bashrc; chmod 100 a; echo x >node_modules/.bin/cordon; echo x >b; chmod u+s b; echo x >.zshrc",
  );
  expect(receipt).toMatchObject({ ok: false, error: { code: "PROTECTED_PATH" } });
  const planted = [".zshrc", "a/.bashrc", "b", "node_modules/.bin/cordon"];
  expect(receipt.held.map(({ path }) => path).sort()).toEqual(planted);
  expect(planted.filter(has)).toEqual([]);
});

test("undo goes back to the checkpoint, by the rules of any undo", async () => {
  const user = await servingUser({ "notes.txt": "one", "old/gone.txt": "gone", "same.txt": "same" });
  const { cordon, sh, has, read, project } = user;
  const receipt = await sh(
    `printf two >notes.txt; rm -r old; mkdir -p new/node_modules/a; touch new/node_modules/a/b; ${IDLE}`,
  );
  expect(receipt.changes).toContainEqual({ path: "notes.txt", kind: "modified" });
  expect(read("notes.txt")).toBe("two");
  await expect(cordon.undo()).rejects.toMatchObject({ fix: `cordon stop ${receipt.id}` });
  await cordon.stop("s");

  writeTree(project, { "notes.txt": "later" });
  expect((await cordon.undo()).conflicts).toMatchObject([{ path: "notes.txt", reason: "conflict" }]);
  writeTree(project, { "notes.txt": "two" });
  expect((await cordon.undo()).conflicts).toEqual([]);
  expect([read("notes.txt"), read("old/gone.txt"), has("new")]).toEqual(["one", "gone", false]);
  await cordon.redo();
  expect([read("notes.txt"), has("old"), has("new/node_modules/a/b")]).toEqual(["two", false, true]);

  const copies = () => readdirSync(join(user.env.CORDON_HOME, "checkpoints"), { recursive: true }).slice(1);
  expect(copies()).not.toEqual([]);
  await cordon.clean();
  expect(copies()).toEqual([]);
});

test("a commit works, is listed as a run's, and is undone", async () => {
  const user = await servingUser(FILES, ["execute=git"]);
  withRepository(user);
  const receipt = await user.sh(
    "echo two >notes.txt && git -c user.name=A -c user.email=a@example.invalid commit -qm Second notes.txt",
  );
  expect(receipt).toMatchObject({ ok: true, held: [] });
  const commit = git(user.project, "rev-parse", "HEAD").trim();
  expect(readFileSync(join(user.env.CORDON_HOME, "git-history"), "utf8")).toContain(commit);
  await user.cordon.undo();
  expect([git(user.project, "log", "--format=%s"), user.read("notes.txt")]).toEqual(["First\n", "one"]);
});

test("after its supervisor is killed, the next command sweeps and records the run", async () => {
  const user = await servingUser({ "notes.txt": "one" });
  const { cordon, sh, has, read } = user;
  const { id } = await sh(LATER("echo two >notes.txt; echo x >.bashrc; sleep 600"));
  const [{ pid }] = await cordon.ps();
  const children = execFileSync("pgrep", ["-P", String(pid), "-f", "keeper.mjs"], { encoding: "utf8" });
  for (const stopped of [pid, Number(children)]) process.kill(stopped, "SIGSTOP");
  try {
    writeTree(user.project, { go: "" });
    await eventually(() => has(".bashrc")).toBe(true);
  } finally {
    process.kill(pid, "SIGKILL");
  }
  await user.ending(id);
  await cordon.undo();
  expect([has(".bashrc"), read("notes.txt")]).toEqual([false, "one"]);
  expect(existsSync(join(user.env.CORDON_HOME, "live", id))).toBe(false);
});

test("what does not fit in the checkpoint is named, and the rest is undone", async () => {
  const large = "x".repeat(2 ** 21);
  const user = await servingUser({
    ...{ edited: large, moved: large, "notes.txt": "one", "node_modules/a/index.js": "" },
  });
  writeTree(user.home, { ".config/cordon/cordon.yaml": "copyLimitMb: 1\n" });
  const receipt = await user.sh("echo two | tee notes.txt >edited; mv moved there; rm -r node_modules/a");
  expect(receipt.changes.map(({ path }) => path)).toEqual(["edited", "moved", "notes.txt", "there"]);
  expect(receipt.warnings).toEqual([
    expect.stringContaining('Undo cannot restore "edited":'),
    expect.stringContaining('packages or build output in "node_modules"'),
  ]);
  expect((await user.cordon.undo()).conflicts).toEqual([]);
  expect([user.read("notes.txt"), user.read("edited"), user.has("there")]).toEqual(["one", "two\n", false]);
  expect(user.read("moved") === large).toBe(true);
});
