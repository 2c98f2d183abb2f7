// Each command runs twice from the same start and at the same path: outside the sandbox, and inside it.
import { expect, test } from "vitest";
import { filesOf, gitUser, host, inside, outside, undo } from "./tools.js";

const FILES = {
  "a.txt": "a\n",
  "AGENTS.md": "one\n",
  ".github/workflows/test.yml": "on: push\n",
  ".claude/settings.json": "{}\n",
  ".gitignore": ".env\nnode_modules\n.venv\n",
  ".env": "KEY=DECOY\n",
  ".env.example": "KEY=\n",
  ".env.test": "MODE=test\n",
  "app/main.js": "main\n",
  "app/AGENTS.md": "app\n",
  "app/.env": "KEY=DECOY in app\n",
  "package.json": '{"name":"p","version":"1.0.0","scripts":{"build":"echo built >out.txt"}}\n',
};

/** `topic` changes protected files, `clash` conflicts with `main`, and `bare` has no `app`. */
const HISTORY = `git init -qb main; git add -A; git commit -qm one
git checkout -qb topic; echo two >AGENTS.md; mkdir .vscode; echo {} >.vscode/tasks.json; git rm -qr .github
git add -A; git commit -qm two; echo t >t.txt; git add -A; git commit -qm three
git checkout -qb clash main; echo theirs >a.txt; git commit -qam clash
git checkout -qb bare main; git rm -qr app; git commit -qm bare
git checkout -q main; echo ours >a.txt; git commit -qam four; echo b >b.txt; git add -A; git commit -qm five`;

const LIBRARY = `git init -qb main library; cd library; mkdir -p .github/workflows; echo on >.github/workflows/a.yml
git add -A; git commit -qm one; cd ..; git clone -q --bare library library.git; rm -rf library`;
const SUBMODULE = `${LIBRARY}; git submodule add -q "$PWD/library.git" vendor/library; git commit -qm submodule`;
const PACKAGE = `mkdir -p package/.github/workflows package/.vscode; cd package
echo '{"name":"tool","version":"1.0.0","bin":"cli.js"}' >package.json; echo '#!/bin/sh' >cli.js
for name in .github/workflows/a.yml .vscode/tasks.json .travis.yml AGENTS.md HEAD; do echo x >$name; done
cd ..; tar czf tool.tgz package; rm -r package`;
const WHEEL = `python3 -c '
import zipfile
files = {"tool/__init__.py": "", "tool/AGENTS.md": "x", "tool-1.dist-info/RECORD": "",
  "tool-1.dist-info/METADATA": "Metadata-Version: 2.1\\nName: tool\\nVersion: 1\\n",
  "tool-1.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"}
with zipfile.ZipFile("tool-1-py3-none-any.whl", "w") as wheel:
  for name, text in files.items(): wheel.writestr(name, text)'`;
const VENV = "python3 -m venv --without-pip .venv";

/** A command, and what is done outside before it. */
const COMMANDS = [
  ["git init -q", "rm -rf .git"],
  ["git init -q --bare store.git"],
  ["git status --short"],
  ["echo c >>a.txt; git commit -qam more"],
  ["echo c >app/new.js; git add -A; git commit -qm more"],
  ["git commit -q --amend -m other"],
  ["git config user.name Other; git config pull.rebase true"],
  ["git remote add origin https://example.invalid/a.git"],
  ["git branch --track copy topic; git branch -D clash; git tag -am note v1"],
  ["git checkout -q topic"],
  ["git switch -q main", "git checkout -q topic"],
  ["git checkout -q bare"],
  ["git restore AGENTS.md", "echo edited >AGENTS.md"],
  ["git merge -q topic"],
  ["git merge -q clash"],
  ["git rebase -q topic"],
  ["git rebase -q clash"],
  ["echo both >a.txt; git add a.txt; git rebase --continue", "git rebase -q clash || true"],
  ["git rebase --abort", "git rebase -q clash || true"],
  ["GIT_SEQUENCE_EDITOR='sed -i.old 1s/pick/edit/' git rebase -qi HEAD~2"],
  ["git cherry-pick clash topic"],
  ["git revert --no-edit HEAD~1", "git checkout -q topic"],
  ["git reset -q --hard topic"],
  ["git stash -qu", "echo edited >a.txt; echo edited >AGENTS.md; echo new >new.txt"],
  ["git stash pop -q", "echo edited >AGENTS.md; git stash -q"],
  ["git clean -qfd", "mkdir junk; echo x >junk/x"],
  ["git mv app source"],
  ["git bisect start HEAD HEAD~2"],
  ["git gc -q"],
  ["git rm -q b.txt app/main.js"],
  ["git sparse-checkout set app .claude .agents .github"],
  ["git worktree add -q trees/topic topic"],
  ["git worktree remove trees/topic", "git worktree add -q trees/topic topic"],
  ["git worktree move trees/topic trees/other", "git worktree add -q trees/topic topic"],
  ["git clone -q library.git copy", LIBRARY],
  ["git push -q library.git main:other", LIBRARY],
  ['git submodule add -q "$PWD/library.git" vendor/library', LIBRARY],
  ["git submodule deinit -q vendor/library", SUBMODULE],
  ["git submodule update -q --init", `${SUBMODULE}; git submodule deinit -q vendor/library`],
  [VENV],
  ['.venv/bin/python -c \'import sys; open("prefix", "w").write(sys.prefix)\'', VENV],
  [
    ".venv/bin/pip install -q --no-index --no-compile --disable-pip-version-check ./tool-1-py3-none-any.whl",
    `${WHEEL}; python3 -m venv .venv`,
  ],
  ["rm -rf .venv", VENV],
  ["npm install ./tool.tgz", PACKAGE],
  ["npm ci", `${PACKAGE}; npm install ./tool.tgz`],
  ["npm uninstall tool", `${PACKAGE}; npm install ./tool.tgz`],
  ["rm -rf node_modules", `${PACKAGE}; npm install ./tool.tgz`],
  ["npm run build"],
  ["npm version patch"],
];

const stateOf = (user) => ({
  files: filesOf(user.project),
  git: outside(user, "git ls-files -st; git log --all --format=%H; GIT_OPTIONAL_LOCKS=0 git status -s")
    .stdout,
});

async function compare(command, before = "") {
  const user = gitUser(FILES);
  host(user, `${HISTORY}\n${before}\ncp -Rp . ../start`);
  const { status } = outside(user, command);
  const wanted = stateOf(user);
  host(user, "find . -mindepth 1 -delete; cp -Rp ../start/. .");
  const start = stateOf(user);

  const run = await inside(user, command);
  expect(run, run.stderr).toMatchObject({ ok: status === 0, exitCode: status, held: [] });
  expect(stateOf(user)).toEqual(wanted);

  if (run.changes.length > 0) await undo(user, run);
  expect(stateOf(user)).toEqual(start);
  host(user, "if [ -e .git ]; then git fsck --full --strict; fi");
}

const recordsPath = (row) => /venv|git (worktree|clone|submodule)/.test(row.join(" "));

test.each(COMMANDS.filter((row) => !recordsPath(row)))(
  "%s does what it does outside, and is undone",
  (command, before) => compare(command, before),
);

test.each(COMMANDS.filter(recordsPath))(
  "%s records the paths that it would outside, and is undone",
  (command, before) => compare(command, before),
);

test("git mv of a file and of a folder works in a workspace that is too large to copy", async () => {
  const user = gitUser({ ...FILES, large: "x".repeat(2 ** 21) }, { CORDON_COPY_LIMIT_MB: "1" });
  host(user, HISTORY);
  const run = await inside(user, "git mv a.txt c.txt; git mv app source");
  expect(run.ok, run.stderr).toBe(true);
  expect(host(user, "git status -s")).toBe(
    "R  a.txt -> c.txt\nR  app/AGENTS.md -> source/AGENTS.md\nR  app/main.js -> source/main.js\n",
  );
});
