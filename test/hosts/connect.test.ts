import { spawnSync } from "node:child_process";
import {
  chmodSync,
  existsSync,
  lstatSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import JSON5 from "json5";
import { parse as parseToml } from "smol-toml";
import { expect, test } from "vitest";
import { connect } from "../mcp/clients.js";
import { cli, plainSkill, scratchUser } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";

const OTHER_HOOK = { matcher: "Bash", hooks: [{ type: "command", command: "lint" }] };
const EXISTING = {
  claude: {
    ".claude.json":
      '{"numStartups":3,"mcpServers":{"other":{"command":"x","env":{"API_KEY":"decoy-value"}}}}',
    ".claude/settings.json": `\ufeff${JSON.stringify({ model: "m", hooks: { PreToolUse: [OTHER_HOOK] } }, null, "\t").replaceAll("\n", "\r\n")}`,
  },
  codex: {
    ".codex/config.toml": '# mine\r\nmodel = "m"\r\n\r\n[mcp_servers.other]\r\ncommand = "x"',
    ".codex/hooks.json": "",
  },
  cursor: {
    ".cursor/mcp.json":
      '{\n    // mine\n    "mcpServers": {\n        "other": {"url": "http://localhost:1"},\n    },\n}\n',
  },
  openclaw: {
    ".openclaw/openclaw.json":
      "{\n  // mine: it's here\n  agents: { defaults: { workspace: '~/work' } },\n  security: { note: 'a \"b\": c' },\n}\n",
  },
};

function userWith(files = {}) {
  const user = scratchUser();
  writeTree(user.home, files);
  const text = (path) => readFileSync(join(user.home, path), "utf8");
  const data = (path) =>
    JSON.parse(JSON.stringify((path.endsWith("toml") ? parseToml : JSON5.parse)(text(path) || "{}")));
  return { ...user, text, data, connect: (...words) => cli(user, ["connect", ...words]) };
}

test.each(Object.entries(EXISTING))(
  "connects %s, keeps what is there, and gives the same bytes back",
  async (host, files) => {
    const user = userWith(files);
    const paths = Object.keys(files);
    const before = paths.map(user.data);
    const unconfirmed = await user.connect(host);
    expect([unconfirmed.code, unconfirmed.stdout]).toEqual([2, expect.stringMatching(/^\+.*cordon/m)]);
    expect(unconfirmed.stdout).not.toContain("decoy-value");
    expect((await user.connect(host, "--dry-run", "--yes")).code).toBe(0);
    expect(paths.map(user.text)).toEqual(Object.values(files));

    expect((await user.connect(host, "--yes")).code).toBe(0);
    for (const [index, path] of paths.entries()) {
      const { hooks, ...rest } = before[index];
      expect(user.text(path)).toContain(".config/cordon/bin/cordon");
      expect(user.data(path)).toMatchObject(rest);
      if (hooks) expect(user.data(path).hooks.PreToolUse[0]).toEqual(OTHER_HOOK);
      expect(user.text(path).includes("mine")).toBe(files[path].includes("mine"));
    }
    expect((await user.connect(host, "--json")).json).toMatchObject({ changes: [], written: false });
    await user.connect(host, "--remove", "--yes");
    expect(paths.map(user.text)).toEqual(Object.values(files));
  },
);

test.each(Object.entries(EXISTING))(
  "takes only its own entries out of %s's files once they were edited",
  async (host, files) => {
    const user = userWith(files);
    const paths = Object.keys(files);
    const before = paths.map(user.data);
    await user.connect(host, "--yes");
    for (const path of paths) {
      const text = user.text(path);
      const edited = path.endsWith("toml")
        ? `${text}\n# later\n[added]\n`
        : text.replace("{", '{"added": {},');
      writeFileSync(join(user.home, path), edited);
    }
    await user.connect(host, "--remove", "--yes");
    expect(paths.map(user.data)).toEqual(before.map((data) => ({ ...data, added: {} })));
    if (host === "codex") expect(user.text(paths[0])).toContain("# later");
  },
);

test("leaves other programs' hooks alone, however like its own they look", async () => {
  const commands = ["node /opt/other/dist/cli.js hook claude-code", "node /opt/other/cli.js hook claude"];
  const theirs = { matcher: "Bash", hooks: commands.map((command) => ({ type: "command", command })) };
  const path = ".claude/settings.json";
  const user = userWith({ [path]: JSON.stringify({ hooks: { PreToolUse: [theirs] } }) });
  await user.connect("claude", "--yes");
  const [first, own] = user.data(path).hooks.PreToolUse;
  expect([first, own.matcher.split(/[(|]/)]).toEqual([theirs, expect.arrayContaining(["Bash", "Monitor"])]);
});

test("comes out of a file that was saved again on one line", async () => {
  const path = ".claude/settings.json";
  const user = userWith({ [path]: JSON.stringify({ hooks: { PreToolUse: [OTHER_HOOK] } }) });
  await user.connect("claude", "--yes");
  writeFileSync(join(user.home, path), JSON.stringify(user.data(path)));
  await user.connect("claude", "--remove", "--yes");
  expect(user.data(path)).toEqual({ hooks: { PreToolUse: [OTHER_HOOK] } });
});

test("keeps a server entry that the user wrote for Cordon over HTTP when disconnecting", async () => {
  const text = '{"mcpServers": {"cordon": {"url": "http://localhost:7411/mcp"}}}';
  const user = userWith({ ".cursor/mcp.json": text });
  expect((await user.connect("cursor", "--remove", "--yes")).code).toBe(0);
  expect(user.text(".cursor/mcp.json")).toBe(text);
});

test("what it writes for Claude Code starts the server and the hook", async () => {
  const user = userWith();
  await user.connect("claude", "--yes");
  const earlier = user.text(".claude/settings.json").replaceAll("hook claude", "hook claude --all");
  writeTree(user.home, { ".claude/settings.json": earlier });
  await user.connect("claude", "--yes");
  const { command, args } = user.data(".claude.json").mcpServers.cordon;
  const { toolNames } = await connect(user, { start: { command, args } });
  expect(await toolNames()).toContain("run_skill");

  const [group, ...others] = user.data(".claude/settings.json").hooks.PreToolUse;
  expect([others, group.hooks[0].command.includes("--all")]).toEqual([[], false]);
  const input = JSON.stringify({
    hook_event_name: "PreToolUse",
    tool_name: "Bash",
    tool_input: { command: "cordon trust ." },
  });
  const hook = (line) =>
    spawnSync("sh", ["-c", line], { input, env: user.env, cwd: user.project, encoding: "utf8" });
  expect(hook(group.hooks[0].command).stdout).toContain('"deny"');
  expect(hook(group.hooks[0].command.replace("bin/cordon", "bin/gone")).status).toBe(2);

  await user.connect("claude", "--remove", "--yes");
  expect(existsSync(join(user.home, ".claude.json"))).toBe(false);
  expect(user.text(".claude/settings.json")).not.toContain("cordon");
});

test("writes through a link, keeps the mode, and follows the host's own variable", async () => {
  const user = userWith({ "dotfiles/codex.toml": 'model = "m"\n', "moved/keep": "" });
  user.env.CODEX_HOME = join(user.home, "moved");
  chmodSync(join(user.home, "dotfiles/codex.toml"), 0o640);
  symlinkSync("../dotfiles/codex.toml", join(user.home, "moved/config.toml"));
  await user.connect("codex", "--yes");
  expect(lstatSync(join(user.home, "moved/config.toml")).isSymbolicLink()).toBe(true);
  expect(statSync(join(user.home, "dotfiles/codex.toml")).mode & 0o777).toBe(0o640);
  expect(user.data("dotfiles/codex.toml").mcp_servers.cordon.args).toContain("mcp");
});

test.each([
  ["claude", ".claude/settings.json", '{"hooks": '],
  ["claude", ".claude/settings.json", '{"hooks": {"PreToolUse": 3}}'],
  ["cursor", ".cursor/mcp.json", "[]"],
  ["cursor", ".cursor/mcp.json", '{"mcpServers": {}, "mcpServers": {}}'],
  ["cursor", ".cursor/mcp.json", '{"mcpServers": {"cordon": {"url": "http://localhost:7411/mcp"}}}'],
  ["codex", ".codex/config.toml", '[mcp_servers.cordon]\ncommand = "other"\nargs = ["serve"]'],
  ["codex", ".codex/config.toml", 'mcp_servers = { cordon = { command = "x" } }'],
  ["openclaw", ".openclaw/openclaw.json", '{security: {installPolicy: {exec: {command: "/bin/other"}}}}'],
])("writes nothing for %s when %s holds %s", async (host, path, text) => {
  const user = userWith({ [path]: text });
  const { code, stderr } = await user.connect(host, "--yes");
  expect([code, stderr, user.text(path)]).toEqual([1, expect.stringContaining(path), text]);
  expect(existsSync(join(user.home, ".claude.json"))).toBe(false);
});

test("sets interactive approvals on request, after which it needs a terminal itself", async () => {
  const user = userWith();
  await user.connect("claude", "--yes", "--interactive-approvals");
  expect(user.text(".config/cordon/cordon.yaml")).toMatch(/^trustedSources:.*\napprovals: interactive\n$/s);
  expect((await user.connect("claude", "--remove", "--yes", "--json")).json.error.code).toBe(
    "TERMINAL_REQUIRED",
  );
  expect(user.text(".claude/settings.json")).toContain("hook claude");
});

test.each(["claude", "codex", "cursor"])(
  "disconnecting %s leaves the home folder and the project as they were",
  async (host) => {
    const user = userWith(plainSkill("mine"));
    writeTree(user.project, plainSkill("ours"));
    const everything = () =>
      [user.home, user.project].map((folder) => readdirSync(folder, { recursive: true }).sort());
    const before = everything();
    expect((await user.connect(host, "--yes")).code).toBe(0);
    expect(everything()).not.toEqual(before);
    await user.connect(host, "--remove", "--yes");
    expect(everything()).toEqual(before);
  },
);

test("the launchers stay until the last agent is disconnected, in whichever folder it is", async () => {
  const user = userWith();
  const atWork = { ...user, env: { ...user.env, CLAUDE_CONFIG_DIR: join(user.home, "work") } };
  const launcher = join(user.home, ".config/cordon/bin/cordon");
  await cli(atWork, ["connect", "claude", "--yes"]);
  await user.connect("claude", "--yes");
  await user.connect("claude", "--remove", "--yes");
  expect(existsSync(launcher)).toBe(true);
  await cli(atWork, ["connect", "claude", "--remove", "--yes"]);
  expect(existsSync(launcher)).toBe(false);
});

test("replaces a hook and a server that name Node and Cordon by their own paths", async () => {
  const old = {
    matcher: "Bash",
    hooks: [{ type: "command", command: "/old/node /old/dist/cli.js hook claude || exit 2" }],
  };
  const user = userWith({
    ".claude/settings.json": JSON.stringify({ hooks: { PreToolUse: [old, OTHER_HOOK] } }),
    ".claude.json": JSON.stringify({
      mcpServers: { cordon: { command: "/old/node", args: ["/old/dist/cli.js", "mcp", "--agent", "a"] } },
    }),
  });
  await user.connect("claude", "--yes");
  expect(user.text(".claude/settings.json") + user.text(".claude.json")).not.toContain("/old/");
  expect(user.data(".claude/settings.json").hooks.PreToolUse.slice(1)).toEqual([OTHER_HOOK]);
  expect(user.data(".claude.json").mcpServers.cordon.args).toEqual(["mcp", "--agent", "a"]);
});

test("the rules that it adds name only the launcher, and the user's own stay", async () => {
  const own = { permissions: { allow: ["Bash(ls *)"], deny: ["Bash(rm *)"] } };
  const user = userWith({ ".claude/settings.json": JSON.stringify(own) });
  await user.connect("claude", "--yes");
  const launcher = join(user.home, ".config/cordon/bin/cordon-sandbox");
  const { hooks: _, ...rules } = user.data(".claude/settings.json");
  expect(rules).toEqual({
    permissions: {
      allow: ["Bash(ls *)", `Bash(${launcher} run *)`],
      ask: [`Bash(${launcher} ask *)`],
      deny: ["Bash(rm *)"],
    },
    sandbox: { excludedCommands: [`${launcher} *`] },
  });
});

test("a later hook of the user's keeps Codex's trust when Cordon's is taken out before it", async () => {
  const user = userWith();
  await user.connect("codex", "--yes");
  const { hooks } = user.data(".codex/hooks.json");
  const key = (group) => `${user.home}/.codex/hooks.json:pre_tool_use:${group}:0`;
  writeTree(user.home, {
    ".codex/hooks.json": JSON.stringify({
      hooks: { ...hooks, PreToolUse: [...hooks.PreToolUse, OTHER_HOOK] },
    }),
    ".codex/config.toml": `${user.text(".codex/config.toml")}\n[hooks.state."${key(1)}"]\ntrusted_hash = "sha256:theirs"\n`,
  });
  await user.connect("codex", "--remove", "--yes");
  expect(user.data(".codex/config.toml")).toEqual({
    hooks: { state: { [key(0)]: { trusted_hash: "sha256:theirs" } } },
  });
});
