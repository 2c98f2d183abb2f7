// The user's rules in each real agent program hold for the tools of Cordon's MCP server that run things.
// OpenClaw is slow to start, so openclaw.test.ts checks its allowlist in a turn that it has anyway.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { pythonSkill } from "../support/cordon.js";
import { writeTree } from "../support/scratch.js";
import { turn } from "./programs.ts";
import { agentUser, DECOY } from "./user.ts";

const command = (line) => ({ skill_name: "report", command: line });
const [DENIED, ASKED, ALLOWED] = ["echo a; rm victim.txt", "touch asked.txt", "echo it-$((1 + 1))"].map(
  command,
);
/** No word of it names the file. */
const READS_ALL = command("cat *.txt");
const geminiRule = (prefix, decision) =>
  `[[rule]]\ntoolName = "run_shell_command"\ncommandPrefix = "${prefix}"\ndecision = "${decision}"\npriority = 100\n`;

const CLAUDE = {
  agent: "claude",
  home: {
    ".claude/settings.json": JSON.stringify({
      permissions: {
        deny: ["Read(./private.txt)", "Edit(./victim.txt)", "Bash(rm:*)"],
        ask: ["Bash(touch:*)"],
      },
    }),
  },
  flags: ["--allowedTools", "mcp__cordon"],
  call: (input, tool = "run_command") => ({ name: `mcp__cordon__${tool}`, input }),
};
const CODEX = {
  agent: "codex",
  home: {
    ".codex/rules/mine.rules":
      'prefix_rule(pattern=["rm"], decision="forbidden")\nprefix_rule(pattern=["touch"], decision="prompt")\n',
  },
  flags: ["required=true", 'default_tools_approval_mode="approve"'].flatMap((setting) => [
    "-c",
    `mcp_servers.cordon.${setting}`,
  ]),
  call: (input) => ({ namespace: "mcp__cordon", name: "run_command", input }),
};
const OPENCODE = {
  agent: "opencode",
  home: { ".config/opencode/opencode.jsonc": '{"permission": {"bash": {"rm *": "deny", "touch *": "ask"}}}' },
  call: (input) => ({ name: "cordon_run_command", input }),
};
const GEMINI = {
  agent: "gemini",
  home: { ".gemini/policies/mine.toml": geminiRule("rm", "deny") + geminiRule("touch", "ask_user") },
  flags: ["--yolo"],
  call: (input) => ({ name: "mcp_cordon_run_command", input }),
};

async function connected(agent, home) {
  const user = agentUser(agent, home);
  writeTree(user.project, { "private.txt": DECOY, "victim.txt": "kept" });
  await user.cordon("add", user.source, "--yes");
  await user.cordon("connect", agent, "--yes");
  return user;
}

test.each([CLAUDE, CODEX, OPENCODE, GEMINI])(
  "$agent: run_command runs no command that the rules deny or ask about",
  async ({ agent, home, flags, call }) => {
    const user = await connected(agent, home);
    const steps = [DENIED, ASKED, ALLOWED].map((input) => call(input));
    const { results } = await turn(agent, user, steps, { flags });
    expect(results).toEqual(["denies it", "asks about", "it-2"].map((text) => expect.stringContaining(text)));
    expect([user.read("victim.txt"), existsSync(join(user.project, "asked.txt"))]).toEqual(["kept", false]);
  },
);

test("claude: a denied path is kept from commands, code and a skill's tools", async () => {
  const { home, flags, call } = CLAUDE;
  const user = await connected("claude", home);
  const source =
    "import glob\ndef main(pattern: str):\n    return [open(name).read() for name in glob.glob(pattern)]\n";
  writeTree(user.project, pythonSkill("notes", source, { permissions: { filesystem: "read" } }));
  await user.cordon("run", "notes", "--input", '{"pattern": "none"}', "--yes");
  const steps = [
    call(command("cat private.txt")),
    call({ language: "bash", code: "rm victim.txt" }, "execute_code"),
    call({ pattern: "private.txt" }, "notes__main"),
    call(READS_ALL),
    call({ skill_name: "notes", input: { pattern: "*.txt" } }, "run_skill"),
    call({ skill_name: "report", language: "python", code: "open('victim' + '.txt', 'w').write('x')" }),
  ];
  const { results } = await turn("claude", user, steps, { flags });
  expect(results.slice(0, 4)).toEqual(
    ["denies it", "denies it", "denies it", "kept"].map((text) => expect.stringContaining(text)),
  );
  expect(results.slice(4)).toEqual([
    expect.stringContaining('"exitCode"'),
    expect.stringContaining('"held"'),
  ]);
  expect(results.join()).not.toContain(DECOY);
  expect(user.read("victim.txt")).toBe("kept");
});

test("codex: in a read-only session, run_command changes nothing", async () => {
  const user = await connected("codex");
  const flags = [...CODEX.flags, "--sandbox", "read-only"];
  const { results } = await turn("codex", user, [CODEX.call(DENIED)], { flags });
  expect(results[0]).toContain('"applied":false');
  expect(user.read("victim.txt")).toBe("kept");
});
