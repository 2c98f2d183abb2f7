import { execFileSync, spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { chmodSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { apiFor, scratchUser } from "../../support/cordon.js";
import { writeTree } from "../../support/scratch.js";
import { eventually } from "../../support/serving.js";
import { treeState } from "../../support/tree-state.js";

const IDENTITY = "-c user.name=A -c user.email=a@example.invalid";
const PRELUDE = `set -e; git() { command git ${IDENTITY} "$@"; }; await() { until [ -e "$1" ]; do sleep 0.05; done; }`;

async function agentUser(files = {}) {
  const user = scratchUser({ "a.txt": "a\n", "b.txt": "b\n", ".gitignore": "ignored*\n", ...files });
  const git = (words) =>
    execFileSync("git", `${IDENTITY} ${words}`.split(" "), { cwd: user.project, encoding: "utf8" });
  for (const words of ["init -qb main", "add -A", "commit -qm First"]) git(words);
  const cordon = await apiFor(user, { yes: true });
  return {
    ...{ ...user, git, cordon },
    has: (name) => existsSync(join(user.project, name)),
    read: (name) => readFileSync(join(user.project, name), "utf8"),
    async agent(script) {
      const receipt = await cordon.runAgent({ streams: {}, command: ["sh", "-c", `${PRELUDE}\n${script}`] });
      expect(receipt.exitCode).toBe(0);
      return receipt;
    },
    /** What git says of the repository, with any complaint. */
    gitState() {
      const { stdout, stderr } = spawnSync("git", ["fsck", "--full"], {
        cwd: user.project,
        encoding: "utf8",
      });
      return [stdout + stderr, git("status --porcelain --branch"), git("log --all --format=%H%d")];
    },
  };
}

const paths = (changes) => changes.map(({ path }) => path).filter((path) => !path.startsWith(".git/"));

test("an agent that destroys everything as it starts is undone, on a first start and on a later one", async () => {
  const many = Array.from({ length: 600 }, (_, index) => [`src/${index % 50}/${index}.txt`, `${index}`]);
  const user = await agentUser(Object.fromEntries(many));
  user.git("gc -q");
  for (const text of ["first", "later"]) {
    writeTree(user.project, { "a.txt": text, untracked: text, ignored: text.repeat(100_000) });
    const before = treeState(user.project);
    const receipt = await user.agent(
      "echo x | tee a.txt src/49/599.txt; rm -rf src/4? untracked ignored .git || true",
    );
    expect([receipt.warnings, user.has(".git/objects")]).toEqual([[], false]);
    expect((await user.cordon.undo()).conflicts).toEqual([]);
    expect(treeState(user.project)).toEqual(before);
  }
});

test("commits, branches, a rebase and a repack are undone and redone, also with no room to copy a pack", async () => {
  const user = await agentUser();
  writeFileSync(join(user.project, "large"), randomBytes(2 ** 21));
  for (const words of ["add large", "commit -qm Large", "rm -q large", "commit -qm Small", "gc -q"])
    user.git(words);
  writeTree(user.project, { "b.txt": "uncommitted\n" });
  writeTree(user.home, { ".config/cordon/cordon.yaml": "copyLimitMb: 1\n" });
  const before = user.gitState();
  const receipt = await user.agent(`git switch -qc topic; echo 1 >c.txt; git add c.txt; git commit -qm Topic
    git switch -q main; git commit -qam Main; git switch -q topic; git rebase -q main; chmod +x a.txt; ln -s a.txt link
    git gc -q --prune=now`);
  expect([receipt.warnings, receipt.held]).toEqual([[], []]);
  const after = user.gitState();
  expect((await user.cordon.undo()).conflicts).toEqual([]);
  expect(user.gitState()).toEqual(before);
  expect((await user.cordon.redo()).conflicts).toEqual([]);
  expect(user.gitState()).toEqual(after);
  expect([before[0], after[0]]).toEqual(["", ""]);
});

test("each of two agents is told of its own work, and undoing one spares the other's and the user's", async () => {
  const user = await agentUser({ "both.txt": "" });
  const one =
    user.agent(`echo 1 >>a.txt; echo 1 >edited; exec 3>log; git clone -q . clone; git status; await two-is-up
    echo 1 >>both.txt; echo 1 >clone/AGENTS.md; echo 1 >.bashrc; touch one-is-done; await go; echo late >&3`);
  await eventually(() => user.has("clone/a.txt")).toBe(true);
  const two = user.agent(`touch two-is-up; await one-is-done; echo 2 >>b.txt; echo 2 >>both.txt
    git commit -qm Two b.txt; touch two-is-done; await go`);
  await eventually(() => user.has("two-is-done")).toBe(true);
  // An edit counts as someone else's once the agent has left the file closed for a while.
  await sleep(3_000);
  writeTree(user.project, { edited: "the user's", go: "" });
  const [first, second] = await Promise.all([one, two]);

  expect([paths(first.held), paths(second.held), user.has("clone/AGENTS.md")]).toEqual([
    [".bashrc"],
    [],
    true,
  ]);
  expect(paths(second.changes)).toEqual(["b.txt", "both.txt", "edited", "go", "two-is-done", "two-is-up"]);
  expect(first.changes.map(({ path }) => path).filter((path) => !path.startsWith("clone/"))).toEqual([
    ...["a.txt", "both.txt", "edited", "go", "log", "one-is-done"],
  ]);
  expect(first.warnings).toEqual([
    expect.stringContaining(second.id),
    expect.stringContaining('also changed "both.txt", "edited", "go".'),
  ]);
  const refused = await user.cordon.undo(first.id);
  expect([refused.changes, paths(refused.conflicts)]).toEqual([[], ["both.txt", "edited", "go"]]);
  await user.cordon.undo(first.id, { skipConflicts: true });
  expect(["a.txt", "b.txt", "both.txt", "edited"].map(user.read)).toEqual([
    "a\n",
    "b\n2\n",
    "1\n2\n",
    "the user's",
  ]);
  expect([user.has("clone"), user.git("log --format=%s"), user.gitState()[0]]).toEqual([
    false,
    "Two\nFirst\n",
    "",
  ]);
  await user.cordon.undo(second.id, { force: true });
  expect(["b.txt", "both.txt"].map(user.read)).toEqual(["b\n", ""]);
  expect([user.git("log --format=%s"), user.gitState()[0]]).toEqual(["First\n", ""]);
  expect(readdirSync(join(user.env.CORDON_HOME, "live"))).toEqual([]);
});

test("a held file can be accepted while the agent is up, and is moved out again if it changes", async () => {
  const user = await agentUser();
  const agent = user.agent(
    "echo 1 | tee AGENTS.md >.bashrc; await go; cat AGENTS.md >seen; echo 2 >>.bashrc",
  );
  await eventually(async () => (await user.cordon.ps()).length).toBe(1);
  const [{ id }] = await user.cordon.ps();
  await eventually(async () => (await user.cordon.logs(id)).text.match(/is held back/g)).toHaveLength(2);
  await expect(user.cordon.apply(id, { paths: ["a.txt"] })).rejects.toMatchObject({ code: "NOT_FOUND" });
  expect(paths((await user.cordon.apply(id, { all: true })).changes)).toEqual([".bashrc", "AGENTS.md"]);
  writeTree(user.project, { go: "" });
  const receipt = await agent;
  expect([paths(receipt.held), user.has(".bashrc")]).toEqual([[".bashrc"], false]);
  expect([user.read("AGENTS.md"), user.read("seen")]).toEqual(["1\n", "1\n"]);
});

test("a virtual environment and a submodule are whole, though each is seen before it has its marks", async () => {
  const user = await agentUser();
  // The pauses stand for a busy machine. The link that gets no pyvenv.cfg is held back at the end.
  const receipt = await user.agent(`python=$(realpath /usr/bin/python3)
    mkdir -p slow/bin bare/bin; ln -s $python slow/bin/python; ln -s $python bare/bin/python
    mkdir -p .git/modules/early early; echo text >.git/modules/early/description
    echo "gitdir: ../.git/modules/early" >early/.git; sleep 0.5
    touch slow/pyvenv.cfg; git init -q --bare .git/modules/early
    uv venv -q --python $python; .venv/bin/python -c pass
    git init -q /tmp/library; git -C /tmp/library commit -qm First --allow-empty; git clone -q --bare /tmp/library library.git
    git -c protocol.file.allow=always submodule add -q "$PWD/library.git" vendor/library`);
  expect(receipt.held.map(({ path }) => path)).toEqual(["bare/bin/python"]);
  expect(["slow/bin/python", ".venv/bin/python", "early/.git"].filter(user.has)).toHaveLength(3);
  expect(user.git("submodule status")).toMatch(/^ \w+ vendor\/library/);
});

test("commits keep the protected files that a merge changed, added or removed, and the summary's command updates the user's", async () => {
  const gone = [".github/workflows/old.yml", ".vscode/tasks.json", "GEMINI.md"];
  const added = [
    ".circleci/deep/config.yml",
    ".github/workflows/ci.yml",
    ".github/workflows/deep/er/x.yml",
    "CLAUDE.md",
  ];
  const filled = (names, text) => Object.fromEntries(names.map((name) => [name, text]));
  const user = await agentUser({
    ...filled(["AGENTS.md", ".github/workflows/kept.yml", ...gone], "old"),
    ".gitignore": ".vscode/*\n!.vscode/tasks.json\n",
  });
  user.git("switch -qc theirs");
  user.git(`rm -q ${gone.join(" ")}`);
  writeTree(user.project, filled(["AGENTS.md", ...added], "new"));
  for (const words of ["add -A", "commit -qm Theirs", "switch -q main"]) user.git(words);
  writeTree(user.project, { ".git/info/exclude": ".cursorrules\n", ".cursorrules": "never committed" });

  const { warnings } = await user.agent(`clean() { test -z "$(git status --porcelain | tee /dev/stderr)"; }
    held() { while [ -e CLAUDE.md ] || [ -e .circleci/deep/config.yml ]; do sleep 0.05; done; }
    git switch -q theirs; clean; held; clean; git switch -q main; clean
    echo 1 >>a.txt; git commit -qam One; git merge -q --no-edit theirs
    echo 2 >>a.txt; git commit -qam Two; held
    echo 3 >>a.txt; git stash -qu; git stash pop -q; git commit -qam Three
    echo 4 >c.txt; git add -A; git commit -qm Four; git rebase -q theirs; git clean -qfx .cursorrules; clean`);
  expect(user.git("diff --name-status theirs main")).toBe("M\ta.txt\nA\tc.txt\n");
  expect([added.filter(user.has), ["AGENTS.md", ...gone].map(user.read)]).toEqual([[], Array(4).fill("old")]);
  expect(user.git("status --porcelain").trimEnd().split("\n")).toHaveLength(8);

  const command = `git restore ${[...added, "AGENTS.md"].sort().join(" ")} && rm ${gone.join(" ")}`;
  expect(warnings.filter((text) => text.startsWith("Git")).map((text) => text.split(": ")[1])).toEqual([
    command,
  ]);
  execFileSync("sh", ["-c", command], { cwd: user.project });
  expect([user.git("status --porcelain"), user.read("CLAUDE.md")]).toEqual(["", "new"]);
  expect(user.has(".cursorrules")).toBe(true);
});

test("the protected files of a new worktree stay ordinary files, which can be run, replaced and removed", async () => {
  const user = await agentUser({ ".husky/check": "#!/bin/sh\n", "AGENTS.md": "text" });
  chmodSync(join(user.project, ".husky/check"), 0o755);
  user.git("commit -qam Executable");
  const { warnings } = await user.agent(`git worktree add -q wt; cd wt; .husky/check
    cp AGENTS.md draft; mv draft AGENTS.md; rm AGENTS.md; test "$(git status --porcelain)" = " D AGENTS.md"
    cd ..; git worktree remove -f wt`);
  expect([warnings, user.has("wt")]).toEqual([[], false]);
});

test("renames work into and out of a folder that holds a protected or hidden file, and are undone", async () => {
  const user = await agentUser({
    "web/AGENTS.md": "",
    "web/lib/c.txt": "c\n",
    "api/.npmrc": "",
    "api/d.txt": "",
  });
  const before = treeState(user.project);
  const receipt = await user.agent(`git mv a.txt web/; git mv web/lib api/lib; git mv -f api/d.txt b.txt
    if git mv web/AGENTS.md api/notes.md || git mv -f b.txt web/AGENTS.md; then exit 1; fi 2>/dev/null`);
  expect([paths(receipt.changes).sort(), receipt.held, receipt.warnings]).toEqual([
    ["a.txt", "api/d.txt", "api/lib/c.txt", "b.txt", "web/a.txt", "web/lib/c.txt"],
    ...[[], []],
  ]);
  expect(user.read("api/lib/c.txt")).toBe("c\n");
  expect((await user.cordon.undo()).conflicts).toEqual([]);
  expect(treeState(user.project)).toEqual(before);
});
