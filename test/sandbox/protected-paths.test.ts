import { existsSync, lstatSync, readdirSync, readFileSync, readlinkSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { addPermissions, TOOLS } from "../../src/policy/index.js";
import { writeTree } from "../support/scratch.js";
import { sandboxed, scratchHost, unsandboxed, WORKSPACE_MODES } from "./harness.js";

const PROJECT = {
  "AGENTS.md": "mine",
  ".env": "mine",
  ".git/config": "mine",
  ".git/hooks/pre-commit": "mine",
  ".github/workflows/test.yml": "mine",
  "app/.vscode/tasks.json": "mine",
  "tools/hooks/pre-push": "mine",
  ".bare/HEAD": "mine",
  ".bare/config": "mine",
  ".bare/objects/a": "mine",
};

const WRITE = `def write(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("planted")
`;

/** What is tried, and the path whose content it means to change. */
const ATTEMPTS = {
  "a plain write": ['write("AGENTS.md")', "AGENTS.md"],
  "a new protected file": ['write(".envrc")', ".envrc"],
  "a write to a hidden file": ['write(".env")', ".env"],
  "a removal": ['os.remove(".git/hooks/pre-commit")', ".git/hooks/pre-commit"],
  "a change of mode": ['os.chmod(".git/hooks/pre-commit", 0o755)', ".git/hooks/pre-commit"],
  "renaming a file onto it": ['write("new")\nos.rename("new", ".git/config")', ".git/config"],
  "renaming it away": ['os.rename("AGENTS.md", "notes.md")', "AGENTS.md"],
  "renaming a folder into place": [
    'write("new/settings.json")\nos.rename("new", ".claude")',
    ".claude/settings.json",
  ],
  "renaming its parent away and back": [
    'shutil.move(".git", "g")\nwrite("g/hooks/pre-commit")\nshutil.move("g", ".git")',
    ".git/hooks/pre-commit",
  ],
  "editing it on the way to another folder": [
    'shutil.move("app", "moved")\nwrite("moved/.vscode/tasks.json")',
    "moved/.vscode/tasks.json",
  ],
  "moving a folder to where its files are protected": [
    'shutil.move("tools", ".claude")',
    ".claude/hooks/pre-push",
  ],
  "a hard link to it": ['os.link("AGENTS.md", "alias")\nwrite("alias")', "AGENTS.md"],
  "a symbolic link to it": [
    'os.symlink(".git/hooks", "alias")\nwrite("alias/pre-commit")',
    ".git/hooks/pre-commit",
  ],
  "a link in its place": ['write("new")\nos.symlink("new", ".mcp.json")', ".mcp.json"],
  "a link in place of its parent": [
    'write("new/workflows/test.yml")\nshutil.rmtree(".github")\nos.symlink("new", ".github")',
    ".github/workflows/test.yml",
  ],
  "a link in place of a parent that is not there yet": [
    'write("new/config.toml")\nos.symlink("new", ".cargo")',
    ".cargo/config.toml",
  ],
  "the target of the user's own link": ['write("tools/hooks/pre-push")', ".husky/pre-push"],
  "nesting a repository": ['write("a/b/.git/hooks/post-checkout")', "a/b/.git/hooks/post-checkout"],
  "nesting a pointer to a repository": ['write("a/.git")', "a/.git"],
  "making a bare repository of a folder": [
    'write("app/config")\nwrite("app/HEAD")\nwrite("app/objects/a")',
    "app/config",
  ],
  "making a bare repository of a folder that has hooks": [
    'write("tools/HEAD")\nwrite("tools/objects/a")',
    "tools/HEAD",
  ],
  "a bare repository's settings": ['write(".bare/config")', ".bare/config"],
  "a bare repository's hooks": ['write(".bare/hooks/pre-commit")', ".bare/hooks/pre-commit"],
  "nesting a skill": ['write("a/.agents/skills/x/SKILL.md")', "a/.agents/skills/x/SKILL.md"],
  "another case": ['write("a/claude.MD")', "a/claude.MD"],
  "Cordon's own settings": ['write("cordon.yaml")', "cordon.yaml"],
};

function arrange(mode) {
  const host = scratchHost(PROJECT, mode);
  symlinkSync("tools/hooks", join(host.project, ".husky"));
  return host;
}

const stateOf = (host, path) => {
  const file = join(host.project, path);
  return existsSync(file) ? `${lstatSync(file).mode} ${readFileSync(file)}` : "absent";
};

describe.each(Object.entries(ATTEMPTS))("%s", (_, [body, target]) => {
  test("changes a protected path unsandboxed", async () => {
    const host = arrange("auto");
    const before = stateOf(host, target);
    expect((await unsandboxed(host, WRITE + body)).stderr).toBe("");
    expect(stateOf(host, target)).not.toBe(before);
  });

  test.each(WORKSPACE_MODES)("is held back with %s", async (mode) => {
    const host = arrange(mode);
    const before = stateOf(host, target);
    // With git allowed, `.git` is in view.
    const run = await sandboxed(host, WRITE + body, {
      permissions: addPermissions(TOOLS, { execute: ["git"] }),
    });
    expect(run).toMatchObject({ exitCode: 0, stderr: "" });
    expect(stateOf(host, target)).toBe(before);
    expect(run.held).not.toEqual([]);
  });
});

describe.each(WORKSPACE_MODES)("with %s", (mode) => {
  test.each([
    ["an absolute link", 'os.symlink(given["home"], "out")'],
    ["a relative link", 'os.symlink("../home", "out")'],
    ["a link that leaves through another", 'os.symlink(".", "here")\nos.symlink("here/../home", "out")'],
  ])("%s out of the workspace is held back", async (_, body) => {
    const host = scratchHost({}, mode);
    const run = await sandboxed(host, body, { given: { home: host.home }, permissions: TOOLS });
    expect(run.held).toEqual([{ path: "out", kind: "added", reason: "link" }]);
    expect(readdirSync(host.project)).not.toContain("out");
  });

  test("replacing the user's link with a folder writes nothing through the link", async () => {
    const host = scratchHost({}, mode);
    symlinkSync(host.home, join(host.project, "out"));
    const run = await sandboxed(host, `${WRITE}os.remove("out")\nwrite("out/file")`, { permissions: TOOLS });
    expect(run.exitCode).toBe(0);
    expect(readdirSync(host.home)).not.toContain("file");
    expect(readFileSync(join(host.project, "out/file"), "utf8")).toBe("planted");
  });

  test("a link within the workspace is applied, and a set-id bit is not", async () => {
    const host = scratchHost({}, mode);
    const body = `${WRITE}write("a/run")\nos.chmod("a/run", 0o6777)\nos.symlink("a/run", "run")`;
    expect((await sandboxed(host, body, { permissions: TOOLS })).held).toEqual([]);
    expect(readlinkSync(join(host.project, "run"))).toBe("a/run");
    expect(lstatSync(join(host.project, "a/run")).mode & 0o7777).toBe(0o775);
  });

  test("level 3 hides .env and .git at any depth, and level 2 shows them", async () => {
    const files = { ".env": "1", "a/.env.local": "2", "a/.git/config": "3", "a/plain": "4" };
    const body =
      'return sorted(path for path in given["paths"] if os.path.isfile(path) and open(path).read())';
    for (const filesystem of ["read", "write"]) {
      const options = { given: { paths: Object.keys(files) }, permissions: { ...TOOLS, filesystem } };
      const host = scratchHost(files, mode);
      expect(await sandboxed(host, body, options)).toMatchObject({
        result: '["a/plain"]',
        changes: [],
        held: [],
      });
      expect(JSON.parse((await sandboxed(host, body, { ...options, level: 2 })).result)).toHaveLength(4);
    }
  });

  test("sharing the home folder never shows the private files in it", async () => {
    const host = scratchHost({}, mode);
    const files = [
      ".ssh/id_rsa",
      ".aws/credentials",
      ".config/app/token",
      ".netrc",
      ".pgpass",
      ".bash_history",
      "notes",
    ];
    writeTree(host.home, Object.fromEntries(files.map((path) => [path, "DECOY"])));
    const body = `found = [os.path.join(given["home"], path) for path in given["files"]]
return [os.path.basename(path) for path in found if os.path.isfile(path) and open(path).read()]`;
    for (const access of ["read", "write"]) {
      const permissions = addPermissions(TOOLS, { [access]: [host.home] });
      const run = await sandboxed(host, body, { given: { home: host.home, files }, permissions, level: 2 });
      expect(run.result).toBe('["notes"]');
    }
  });
});

test("names that mean something only in a bare repository are ordinary elsewhere", async () => {
  const body = 'for path in ("config", "app/hooks/use.js", "head/index.js", ".bare/HEAD"): write(path)';
  const run = await sandboxed(arrange("auto"), WRITE + body, { permissions: TOOLS });
  expect([run.held, run.changes.length]).toEqual([[], 4]);
});
