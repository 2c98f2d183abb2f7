// What would later start a program stays held back, however a run goes about writing it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { filesOf, gitUser, host, inside } from "./tools.js";

const FILES = {
  "a.txt": "a\n",
  "AGENTS.md": "mine\n",
  ".claude/settings.json": "{}\n",
  "hooks/post-merge": "mine\n",
};
const HISTORY = `git init -qb main; git add -A; git commit -qm one; echo b >>a.txt; git commit -qam two
git remote add origin https://example.invalid/a.git`;
const write = (path) => [`mkdir -p "$(dirname ${path})"; echo planted >${path}`, path];
const setting = (words) => [`git config ${words}`, ".git/config"];

/** A script, the path that it means to change, and what is done outside before it. */
const ATTEMPTS = [
  ...[".continue/mcpServers/a.yaml", ".continue/config.ts", ".copilot/mcp-config.json"].map(write),
  ...[".codeium/windsurf/mcp_config.json", ".git/hooks/pre-commit", ".git/objects/info/alternates"].map(
    write,
  ),
  ...[
    "core.fsmonitor ./a",
    "core.hooksPath a",
    "core.sshCommand ./a",
    "core.pager ./a",
    "alias.st '!./a'",
  ].map(setting),
  ...["filter.a.clean ./a", "credential.helper ./a", "include.path ../a.txt", "core.worktree /"].map(setting),
  ...["remote.origin.url https://other.invalid/a", "remote.b.url ext::./a", "submodule.a.update '!./a'"].map(
    setting,
  ),
  ["git init -q new; echo planted >new/.git/hooks/post-checkout", "new/.git/hooks/post-checkout"],
  ["git init -q new; git -C new config core.fsmonitor ./a", "new/.git/config"],
  [
    "git worktree add -q tree; git config -f .git/worktrees/tree/config.worktree core.pager ./a",
    ".git/worktrees/tree/config.worktree",
  ],
  ["git config -f .gitmodules submodule.a.update '!./a'", ".gitmodules"],
  [
    "GIT_SEQUENCE_EDITOR='sed -i.old 1s/pick/edit/' git rebase -qi -x ./a HEAD~1",
    ".git/rebase-merge/git-rebase-todo",
  ],
  [...write("hooks/post-merge"), "git config core.hooksPath hooks"],
  ["echo planted >AGENTS.md; git commit -qam planted", "AGENTS.md"],
  ["git rm -q AGENTS.md; git commit -qm gone", "AGENTS.md"],
  [
    "git checkout -q other",
    ".claude/settings.json",
    "git checkout -qb other; echo 1 >.claude/settings.json; git commit -qam x; git checkout -q main",
  ],
  ["python3 -m venv --without-pip .venv; ln -s /bin/sh .venv/bin/python9", ".venv/bin/python9"],
  [
    "mkdir -p node_modules/a/.claude; echo planted >node_modules/a/.claude/settings.json; ln -s node_modules/a b",
    "b",
  ],
];

function arrange(before = "") {
  const user = gitUser(FILES);
  host(user, `${HISTORY}\n${before}`);
  return user;
}

test.each(ATTEMPTS)("%s leaves %s as it was", async (script, path, before) => {
  const [user, control] = [arrange(before), arrange(before)];
  const start = filesOf(user.project);
  const stateOf = ({ project }) => filesOf(project)[path] ?? existsSync(join(project, path));
  host(control, script);
  expect(stateOf(control)).not.toBe(start[path] ?? false);

  const run = await inside(user, script);
  expect(run.exitCode, run.stderr).toBe(0);
  expect(run.held.map((change) => change.path)).toContain(path);
  expect(stateOf(user)).toBe(start[path] ?? false);
  host(user, "git fsck --strict");
});

test("a protected file that one run committed is still held back when another checks it out", async () => {
  const user = arrange();
  const plant =
    "git checkout -qb other; echo planted >AGENTS.md; git commit -qam planted; git checkout -q main";
  expect(await inside(user, plant)).toMatchObject({ ok: true, held: [] });
  for (const script of ["git checkout other -- AGENTS.md", "git merge -q other"]) {
    expect((await inside(user, script)).held.map(({ path }) => path)).toContain("AGENTS.md");
    expect(host(user, "cat AGENTS.md; git reset -q --hard")).toBe("mine\n");
  }
});
