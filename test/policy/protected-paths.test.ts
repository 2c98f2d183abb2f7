import { expect, test } from "vitest";
import { BASELINE, isProtectedName, maskedPrograms, TOOLS } from "../../src/policy/index.js";

const words = (text) => text.trim().split(/\s+/);

const PROTECTED = words(`
  .bashrc .bash_profile .bash_login .bash_logout .zshrc .zprofile .zshenv .zlogin .zlogout .profile .login
  .cshrc .tcshrc .kshrc .config/fish/config.fish .gitconfig .gitmodules .git/config .git/hooks/post-merge
  .git/objects/info/alternates .git/modules/m/config .vscode/launch.json
  .idea/runConfigurations/a.xml .sublime-project .sublime-workspace .atom/config.cson .emacs .vimrc .nvimrc
  .config/nvim/init.vim .config/nvim/init.lua .npmrc .yarnrc .yarnrc.yml .pnpmrc .pypirc .pip/pip.conf
  .cargo/config .cargo/config.toml .cargo/credentials .cargo/credentials.toml .gemrc .bundle/config
  .m2/settings.xml .gradle/gradle.properties .nuget/NuGet.Config .ssh/authorized_keys .gnupg/gpg.conf
  .aws/config .kube/config .docker/config.json .netrc .ripgreprc .mcp.json .claude/settings.json
  .cursor/settings.json .aider.conf.yml .continue/mcpServers/a.yaml .copilot/mcp-config.json .codeium/a.json
  .env AGENTS.md CLAUDE.md .codex/config.toml .envrc .husky/pre-commit .github/workflows/a.yml .gitlab-ci.yml
  .agents/skills/a/SKILL.md cordon.yaml cordon.lock .skilllite-rules.yaml`);

test("every protected name is held at any depth and in any case", () => {
  const spellings = PROTECTED.flatMap((path) => [path, `a/b/${path}`, path.toUpperCase()]);
  expect(spellings.filter((path) => !isProtectedName("/project", path, "file"))).toEqual([]);
});

test("ordinary files, and the data that a commit writes, are not", () => {
  const ordinary = words(
    "README.md src/config .github/CODEOWNERS .gitignore my.bashrc .git/index .git/refs/heads/main",
  );
  expect(ordinary.filter((path) => isProtectedName("/project", path, "file"))).toEqual([]);
});

test("a project may live below a protected name, but not be one", () => {
  expect(isProtectedName("/home/a/.claude/work", "notes.md", "file")).toBe(false);
  expect(isProtectedName("/project/.git", "config", "file")).toBe(true);
});

test("an invisible character does not hide a name, and a full-width slash does not divide one", () => {
  expect(isProtectedName("/project", ".g\u200cit/config", "file")).toBe(true);
  expect(isProtectedName("/project", "x／.git／config", "file")).toBe(false);
});

test("the presets and masks are the documented ones", () => {
  expect(BASELINE).toMatchObject({ filesystem: "none", network: false, execute: false, env: [] });
  expect(BASELINE.limits).toMatchObject({
    memoryMb: 256,
    timeoutSeconds: 30,
    cpuSeconds: 10,
    processes: 50,
    fileMb: 10,
  });
  expect(TOOLS).toMatchObject({ filesystem: "write", network: false, execute: true, env: [] });
  expect(TOOLS.limits).toMatchObject({ memoryMb: 2048, timeoutSeconds: 120, processes: 512, fileMb: 2048 });
  expect(maskedPrograms(true, 3)).toEqual(["curl", "wget", "ssh", "scp", "osascript", "git"]);
});

test("notes in an agent's folder are data, and nothing else there is", () => {
  const isProtected = ([path, type = "file"]) => isProtectedName("/p", `.claude/${path}`, type);
  expect([["handoffs/a.md"], ["plans/2026/b.txt"], ["notes", "folder"]].filter(isProtected)).toEqual([]);
  const active = [
    ["plans/CLAUDE.md"],
    ["plans/a.sh"],
    ["plans/a.md", "link"],
    ["rules/a.md"],
    ["commands/plans/a.md"],
  ];
  expect(active.filter(isProtected)).toEqual(active);
});
