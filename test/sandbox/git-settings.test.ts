import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { cli, openFor, scratchUser, withoutScan } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { host } from "../workspace/tools.js";

const GIT = ["--allow", "execute=git"];
const IDENTITY = '[user]\nname = "A \\"B\\" \\\\ #C"\nemail = home@a.invalid\n';

function arrange(homeFiles, projectFiles = {}) {
  const user = withoutScan(scratchUser({ "a.txt": "a\r\n", "notes.private": "DECOY", ...projectFiles }));
  host(user, "git init -q");
  writeTree(user.home, homeFiles);
  const run = (script, flags = GIT) => cli(user, ["exec", "--yes", ...flags, "--", "sh", "-ec", script]);
  return { user, run };
}

test.each([
  ["in their usual place", "", ".config/git/"],
  ["that settings name", "[core]\nexcludesFile = ~/my/ignore\nattributesFile = ~/my/attributes\n", "my/"],
])("git follows the user's identity, line endings and patterns %s", async (_, settings, folder) => {
  const { user, run } = arrange({
    ".gitconfig": `${IDENTITY}${settings}[includeIf "gitdir:**/.git"]\npath = work\n[includeIf "gitdir:/none/"]\npath = other\n`,
    work: "[user]\nemail = work@a.invalid\n[core]\nautocrlf = input\n",
    other: "[user]\nemail = other@a.invalid\n",
    [`${folder}ignore`]: "*.private\n",
    [`${folder}attributes`]: "*.txt marked\n",
  });
  const result = await run(
    "git clean -qf -e a.txt; git add -A; git commit -qm x; git check-attr marked a.txt",
  );
  expect(result, result.stderr).toMatchObject({ code: 0, stdout: "a.txt: marked: set\n" });
  expect(host(user, "git log --format='%an %ae'; git ls-files; git show HEAD:a.txt")).toBe(
    'A "B" \\ #C work@a.invalid\na.txt\na\n',
  );
  expect(existsSync(join(user.project, "notes.private"))).toBe(true);
});

test("git is given no credential, address or program, and the repository's settings win", async () => {
  const { user, run } = arrange({
    ".gitconfig": `${IDENTITY}signingKey = DECOY\n[credential]\nhelper = DECOY\n[url "https://DECOY@a.invalid"]
insteadOf = a\n[http]\nextraHeader = DECOY\n[alias]\nx = !DECOY\n[core]\npager = DECOY\nhooksPath = DECOY\n`,
  });
  host(user, "git config user.email local@a.invalid");
  const { stdout } = await run("git config --global a.b c; git config --list; git config user.email");
  expect(stdout).toMatch(/home@a.invalid.*\nlocal@a.invalid\n$/s);
  expect(stdout).not.toContain("DECOY");
});

test("a project cannot have a file of the host's read as patterns", async () => {
  const { user, run } = arrange({ secret: "DECOY" }, { included: "[core]\nexcludesFile = ~/secret\n" });
  const settings = `[include]\npath = ${user.project}/included\n[core]\nattributesFile = link\n`;
  writeTree(user.home, { ".gitconfig": settings });
  host(user, "git config core.excludesFile ~/secret; ln -s ~/secret link");
  host(user, 'mkdir -p ~/.config/git; ln -s "$PWD/link" ~/.config/git/ignore');
  const { stdout } = await run("cat /run/cordon/git/* link || true; git config core.attributesFile");
  expect(stdout).toMatch(/link\n$/);
  expect(stdout).not.toContain("DECOY");
});

test("broken settings stop git, and are not read for a run that may not start it", async () => {
  const { user, run } = arrange({ ".gitconfig": "[user\n" });
  expect((await run("true")).stderr).toMatch(/git settings could not be read.*\.gitconfig/);
  expect(await run("env | grep GIT_ || true", [])).toMatchObject({ code: 0, stdout: "" });
  const cordon = await openFor(user, { yes: true, level: 2 });
  const atLevel2 = await cordon.exec({ command: ["sh", "-c", "echo started; git status"] });
  expect(atLevel2.stdout).toBe("started\n");
  expect(atLevel2.stderr).toContain("your-git-settings-could-not-be-read");
});
